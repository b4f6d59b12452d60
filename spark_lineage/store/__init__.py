"""Where events are kept, and the index that folds them into current edges."""
