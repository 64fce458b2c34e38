"""Parsed rows of a text file, kept in a form that is quick to make and small.

Making a Python string of every cell costs several times as much as parsing the file. So columns
that repeat are categoricals, and short cells stay as bytes until someone asks for them.
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array

PACKED_BYTES = 32
PACKED = f"S{PACKED_BYTES}"
# Integers from here on have more digits than a float.
EXACT_INTEGERS = 2.0**53
EXACT_DIGITS = 15


class Cells:
    """Columns of text by name: categoricals, arrays of UTF-8 bytes, or arrays of strings."""

    def __init__(self, columns: dict[str, Any]) -> None:
        self.columns = columns

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def take(self, rows: Array) -> "Cells":
        return Cells({name: cells[rows] for name, cells in self.columns.items()})

    def frame(
        self, names: Sequence[str] | None = None, numbers: Collection[str] = ()
    ) -> pd.DataFrame:
        """The columns in `names`. Those in `numbers` are floats where that is quicker."""
        series = {}
        for name in self.columns if names is None else names:
            cells = self.columns[name]
            if cells.dtype.kind == "S":
                floats = _plain_numbers(cells) if name in numbers else None
                cells = _decoded(cells) if floats is None else floats
            series[name] = pd.Series(cells, dtype=cells.dtype, copy=False)
        return pd.DataFrame(series, index=pd.RangeIndex(len(self)), copy=False)

    def filled_rows(self) -> Array:
        """The positions of the rows that have anything but spaces in them."""
        blank = np.arange(len(self))
        for cells in self.columns.values():
            if not len(blank):
                break
            if isinstance(cells, pd.Categorical):
                blank = blank[_is_blank(cells.categories)[cells.codes[blank]]]
            else:
                blank = blank[_is_blank(cells[blank])]
        return np.delete(np.arange(len(self)), blank)


def best_dtypes(rows: Sequence[Sequence[str]], width: int) -> list[Any]:
    """How to parse each column, judged by some rows."""
    dtypes: list[Any] = []
    for at in range(width):
        distinct = {row[at] for row in rows if len(row) > at}
        if len(distinct) <= 0.75 * len(rows):
            dtypes.append("category")
        else:
            short = max(len(cell.encode()) for cell in distinct) < PACKED_BYTES - 4
            dtypes.append(PACKED if short else object)
    return dtypes


def stored(cells: pd.Series, dtype: Any) -> Any:
    """A parsed column as `Cells` keeps it, or None if a cell was too long for `dtype`."""
    if dtype != PACKED:
        return cells.array if dtype == "category" else cells.to_numpy(dtype=object)
    packed = np.asarray(cells, dtype=PACKED)
    longest = np.char.str_len(packed).max(initial=1)
    return packed.astype(f"S{longest}") if longest < PACKED_BYTES else None


def _is_blank(cells: Any) -> Array:
    if cells.dtype.kind == "S":
        return np.char.strip(cells) == b""
    return np.array([not text.strip() for text in cells.tolist()], dtype=bool)


def _decoded(packed: Array) -> Array:
    return np.array(list(map(bytes.decode, packed.tolist())), dtype=object)


def _plain_numbers(packed: Array) -> Array | None:
    """Floats, with NaN for empty cells; None unless every other cell is like 12 or -1.5e3."""
    unusual = packed.tobytes().translate(None, b"\x000123456789.-")
    if unusual.translate(None, b"+eE"):
        return None
    if not unusual and packed.itemsize <= EXACT_DIGITS:
        return _short_decimals(packed)
    filled, numbers = packed != b"", np.full(len(packed), np.nan)
    try:
        numbers[filled] = packed[filled].astype(float)
    except ValueError:
        return None
    return None if (np.abs(numbers) >= EXACT_INTEGERS).any() else numbers


def _short_decimals(packed: Array) -> Array | None:
    """`_plain_numbers` for short cells of digits, points and minus signs, a character at a time.

    The digits and the power of ten are both exact, so their quotient is rounded as `float` would.
    """
    chars = np.ascontiguousarray(packed[:, None].view(np.uint8).T)
    points, digits, filled = chars == ord("."), chars >= ord("0"), chars[0] != 0
    misplaced = (chars[1:] == ord("-")).any() or (points.sum(axis=0, dtype=np.uint8) > 1).any()
    if misplaced or (filled != digits.any(axis=0)).any():
        return None
    numbers, decimals = np.zeros(len(packed)), np.zeros(len(packed), np.uint8)
    past_point = np.zeros(len(packed), bool)
    for char, is_digit, is_point in zip(chars, digits, points, strict=True):
        numbers *= 1 + np.uint8(9) * is_digit
        numbers += (char & 15) * is_digit
        past_point |= is_point
        decimals += is_digit & past_point
    numbers /= (10 ** np.arange(EXACT_DIGITS, dtype=np.int64)).astype(float)[decimals]
    numbers *= 1 - np.int8(2) * (chars[0] == ord("-"))
    numbers[~filled] = np.nan
    return numbers
