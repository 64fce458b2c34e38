"""Decide from a sample of rows what each column is, and say why.

The values count, not the type they are stored in, so a CSV file and a frame of any library
that hold the same table get the same roles.
"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.core.strings import fold
from labelaudit.encoding.text import SYLLABLE
from labelaudit.encoding.values import (
    GAP_WORDS,
    DateStyle,
    NumberStyle,
    distinct_texts,
    holds_numbers,
    looks_like_date,
    read_vector,
)

USED_ROLES = ("number", "category", "date", "text", "embedding")

MOSTLY = 0.9
FEW_VALUES = 20
# Cells looked at to learn how a column is written.
PROBE = 500

_ID_WORDS = frozenset(
    ["id", "ids", "uid", "uuid", "guid", "key", "idx", "index", "row", "rowid", "rownames", "no"]
)


@dataclass(frozen=True)
class Column:
    """What was decided about a column. `style` is how to read it: for an embedding, its length."""

    name: str
    role: str
    why: str
    style: Any = None

    @property
    def used(self) -> bool:
        return self.role in USED_ROLES


class Cells:
    """A sample of one column, indexed by row position, as its distinct spellings."""

    def __init__(self, column: pd.Series) -> None:
        self.column = column
        self.name = str(column.name)
        self.codes, self.texts = distinct_texts(column)
        self.counts = np.bincount(self.codes, minlength=len(self.texts))
        probe = np.linspace(0, len(column) - 1, min(len(column), PROBE)).astype(int)
        # Evenly spaced rows miss a sparsely filled column, and the first values a sorted one.
        chosen = dict.fromkeys([*self.codes[probe].tolist(), *range(min(len(self.texts), PROBE))])
        spelt = {code: fold(self.texts[code]) for code in chosen}
        self.probe = {code: text for code, text in spelt.items() if text not in GAP_WORDS}

    def share(self, test: Any) -> float:
        """The share of the filled cells whose folded text passes a test."""
        if not self.probe:
            return 0.0
        passed = [bool(test(text)) for text in self.probe.values()]
        return float(np.average(passed, weights=self.counts[list(self.probe)]))


def name_words(name: str) -> list[str]:
    """The words of a name such as `customerID`, `Row No.` or `label_2`."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def find_role(
    column: pd.Series, *, day_first: bool | None, asked: str | None = None, decimal: str = "."
) -> Column:
    """The role of a column, from a sample indexed by row position, or the one that was `asked`."""
    found = _find(column, day_first, asked, decimal)
    if asked is None:
        return found
    if found.role != asked:
        raise ValueError(f"roles makes {found.name!r} {asked!r}, but no cell can be read that way.")
    return Column(found.name, asked, f"as asked; {found.why}", found.style)


def _find(column: pd.Series, day_first: bool | None, asked: str | None, decimal: str) -> Column:
    name = str(column.name)
    if asked in (None, "number") and holds_numbers(column):
        return _number_column(name, NumberStyle().read(column), column.index, NumberStyle(), asked)
    if asked in (None, "embedding") and (found := _embedding(column)):
        return found
    cells = Cells(column)
    if asked in (None, "number") and (found := _written_number(cells, asked, decimal)):
        return found
    if asked in (None, "date") and (found := _date(cells, day_first, asked)):
        return found
    return _words(cells, asked)


def _embedding(column: pd.Series) -> Column | None:
    filled = column.dropna()
    probe = [cell for cell in filled.iloc[:PROBE].tolist() if not isinstance(cell, str) or cell]
    lengths = [len(v) for cell in probe[:FEW_VALUES] if (v := read_vector(cell)) is not None]
    if 2 * len(lengths) <= len(probe[:FEW_VALUES]) or min(lengths) != max(lengths):
        return None
    return Column(str(column.name), "embedding", f"lists of {lengths[0]} numbers", lengths[0])


def _written_number(cells: Cells, asked: str | None, decimal: str) -> Column | None:
    style = NumberStyle.of(list(cells.probe.values()), decimal)
    words = [text for text in cells.probe.values() if np.isnan(style.read_cell(text))]
    n_numbers = len(cells.probe) - len(words)
    if n_numbers == 0:
        return None
    if asked is None:
        if cells.share(re.compile(r"0\d+").fullmatch) > 1 - MOSTLY:
            return None  # leading zeros mark codes
        # However frequent, a word or two among many numbers is somebody's way to write a gap.
        few_words = len(set(words)) <= 2 and n_numbers >= FEW_VALUES / 2
        if not few_words and cells.share(set(words).__contains__) > 1 - MOSTLY:
            return None
    found = _number_column(cells.name, style.read(cells.column), cells.column.index, style, asked)
    if not found.used:
        return found
    why = found.why + (", with a decimal comma" if style.decimal == "," else "")
    why += f"; words such as {words[0][:20]!r} count as gaps" if words else ""
    return Column(cells.name, "number", why, style)


def _number_column(
    name: str, numbers: Array, positions: Any, style: NumberStyle, asked: str | None
) -> Column:
    present = ~np.isnan(numbers)
    values = np.unique(numbers[present])
    if len(values) == 0 or (asked is None and len(values) == 1 and present.all()):
        return _constant(name, len(values))
    if asked is None and (values == np.round(values)).all():
        why = _why_row_number(name, numbers[present], np.asarray(positions)[present], values)
        if why:
            return Column(name, "id", why)
    why = f"numbers from {values[0]:.10g} to {values[-1]:.10g}"
    return Column(name, "number", why + ("" if present.all() else ", with gaps"), style)


def _why_row_number(name: str, numbers: Array, positions: Array, values: Array) -> str | None:
    """Why these whole numbers only name rows; None if they may measure something."""
    if why := _why_named_id(name, len(values), len(numbers)):
        return why
    if len(numbers) < FEW_VALUES:
        return None
    steps = np.diff(numbers)
    if np.mean(np.abs(steps) == np.diff(positions)) >= MOSTLY:
        return "counts the rows"
    # Measurements packed as closely as row numbers would repeat, about as often as random draws.
    low, high = np.quantile(values, [0.25, 0.75])
    chance_repeats = len(numbers) ** 2 / (4 * (high - low) + len(numbers))
    if chance_repeats >= FEW_VALUES / 2 and len(numbers) - len(values) <= chance_repeats / 10:
        return "closely packed whole numbers that hardly repeat, as row numbers are"
    return None


def _why_named_id(name: str, n_values: int, n_filled: int) -> str | None:
    words = name_words(name)
    if words and words[0] != "unnamed" and words[-1] not in _ID_WORDS and words[0] != "id":
        return None
    if n_values >= MOSTLY * n_filled:
        return "named like an id, and different in almost every row"
    if words and words[-1].endswith("id") and n_values > max(FEW_VALUES, n_filled / 10):
        return "named like an id; if it ties related rows together, pass it as groups"
    return None


def _date(cells: Cells, day_first: bool | None, asked: str | None) -> Column | None:
    if asked is None and cells.share(looks_like_date) < MOSTLY:
        return None
    style = DateStyle.of(cells.texts, day_first)
    days = style.read(cells.column)
    known = days[~np.isnan(days)]
    if len(known) == 0:
        return None
    if asked is None and len(known) == len(days) and np.ptp(known) == 0:
        return _constant(cells.name, 1)
    first, last = (np.datetime64(int(np.floor(day)), "D") for day in (known.min(), known.max()))
    return Column(cells.name, "date", f"dates from {first} to {last}", style)


def _words(cells: Cells, asked: str | None) -> Column:
    """Tell categories, free text and ids apart."""
    spellings = {fold(cells.texts[code]) for code in np.flatnonzero(cells.counts)}
    n_values = len(spellings - {""})
    n_filled = sum(int(n) for n, text in zip(cells.counts, cells.texts, strict=True) if text)
    category = Column(cells.name, "category", f"{n_values:,} different values")
    text = Column(cells.name, "text", f"{n_values:,} different texts")
    if asked is not None:
        return text if asked == "text" else category
    if len(spellings) == 1:
        return _constant(cells.name, n_values)
    if why := _why_named_id(cells.name, n_values, n_filled):
        return Column(cells.name, "id", why)
    phrases = cells.share(lambda cell: cell.count(" ") >= 2 or len(SYLLABLE.findall(cell)) >= 5)
    if phrases > 0.5 and n_values > min(2 * FEW_VALUES, n_filled / 2):
        return text
    if n_values <= max(n_filled / 2, FEW_VALUES / 2):
        return category
    if cells.share(lambda cell: " " not in cell and re.search(r"[\d/\\@]", cell)) > 0.5:
        return Column(cells.name, "id", "codes, addresses or paths that seldom repeat")
    return text


def _constant(name: str, n_values: int) -> Column:
    return Column(name, "constant", "the same in every row seen" if n_values else "empty")
