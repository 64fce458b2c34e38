"""From the raw columns of a table to features, and from features back to reasons."""
