"""Blocks of rows, threads, mergeable statistics and checks of input."""
