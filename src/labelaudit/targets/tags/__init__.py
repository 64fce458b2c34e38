"""Several tags for each row."""
