"""Compare and shorten the text of cells."""

import unicodedata

import numpy as np


def fold(value: object) -> str:
    """A value's spelling without regard to case, spacing or how its letters are stored."""
    return " ".join(unicodedata.normalize("NFKC", encodable(str(value))).casefold().split())


def encodable(text: str) -> str:
    """Text without the half characters that a cut-off emoji leaves, which pandas refuses."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def shorten(text: str, length: int) -> str:
    """`text`, ending in an ellipsis if it had to be cut."""
    return text if len(text) <= length else text[: length - 1] + "…"


def one_line(text: str, length: int) -> str:
    """`text` on one line of at most `length` characters."""
    return shorten(" ".join(text.split()), length)


def is_list(cell: object) -> bool:
    return isinstance(cell, list | tuple | np.ndarray)
