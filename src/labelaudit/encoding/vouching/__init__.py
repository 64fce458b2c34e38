"""Columns that would vouch for the labels, right or wrong."""
