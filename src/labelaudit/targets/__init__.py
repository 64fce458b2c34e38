"""What a label is: one type for each kind, which owns all that depends on that kind."""
