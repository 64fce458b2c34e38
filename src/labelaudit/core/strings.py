"""Compare and shorten the text of cells."""

import unicodedata
from difflib import get_close_matches
from typing import Any, TypeGuard

import numpy as np
import pandas as pd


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


def label_name(label: object, length: int) -> str:
    """A label on one line. A long one loses its middle, since labels often share their start."""
    text, head = " ".join(str(label).split()), length // 3
    return text if len(text) <= length else f"{text[:head]}…{text[head + 1 - length :]}"


def is_list(cell: object) -> TypeGuard[Any]:
    return isinstance(cell, list | tuple | np.ndarray)


def nearest(wanted: str, names: list[str]) -> str:
    """A sentence that offers the names closest to a misspelt one."""
    by_case = {name.casefold(): name for name in names}
    close = [by_case[name] for name in get_close_matches(wanted.casefold(), by_case)]
    if close:
        return f"Did you mean {' or '.join(map(repr, close))}?"
    listed = ", ".join(repr(name[:40]) for name in names[:12])
    return f"Choose from {listed}{', ...' if len(names) > 12 else '.'}"


def label_text(label: object) -> str:
    """A label as it is written in a sheet."""
    if isinstance(label, set | frozenset):
        return str(sorted(label, key=str))
    if is_list(label):
        return str(label.tolist() if isinstance(label, np.ndarray) else list(label))
    return "" if label is None or label is pd.NA or label != label else str(label)


def same_label(new: object, old: object) -> bool:
    """Whether a cell already has a label. One of float32 is written shorter than it is stored."""
    return label_text(new.item() if isinstance(new, np.floating) else new) == label_text(old)


def some_of(items: list[str], n: int, separator: str) -> str:
    """The first `n` items, and how many more there are."""
    return separator.join(items[:n]) + (f" and {len(items) - n:,} more" if len(items) > n else "")
