"""Estimate how many labels are wrong, from a sample that a person checks."""
