"""Frames and file formats, each read in chunks and copied with changed labels."""
