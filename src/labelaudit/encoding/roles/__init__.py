"""One module for each role of a column: how it is recognised, encoded and explained."""
