"""Questions asked of a store."""
