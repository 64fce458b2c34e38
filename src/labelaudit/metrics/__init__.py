"""Coding rates, and the scores that are built on them."""
