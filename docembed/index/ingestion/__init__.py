"""Changes to an index."""
