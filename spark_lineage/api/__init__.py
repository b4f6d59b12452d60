"""The public calls on a store. Each resolves `store=` and `as_of=` here, once, and asks an Index."""
