"""The mathematics on arrays: blocks of rows, class statistics and rates."""
