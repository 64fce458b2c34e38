"""Numbers as labels."""
