"""A wrapper that clears what a call leaves behind."""
