"""Net rate reduction, the score of a clustering."""
