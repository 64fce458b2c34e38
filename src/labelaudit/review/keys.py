"""The key that ties a decision to a row of the data. docs/review-format.md describes it."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.core.strings import label_text
from labelaudit.encoding.label_reading import KINDS
from labelaudit.io.source import Table
from labelaudit.review.fingerprint import VERSION, fingerprint, label_hashes
from labelaudit.review.hashes import hash_text

KEY = re.compile(r"la(\d+)((?:-[0-9a-f]+)+)")
# The numbers in a key of each version.
LENGTHS = {1: 8, 2: 13}


class Key(NamedTuple):
    """What a decision is about. It is written as text that no spreadsheet takes for a number."""

    version: int
    row: int
    cells: int  # hash of the row without its label
    given: int  # hash of its label
    suggested: int  # hash of the exact text of the label that "accept" stands for
    column: int  # hash of the label column's name
    so_far: int  # checksum of the table up to and including this row
    n_rows: int
    whole: int  # checksum of the table
    # Version 1 ends here.
    suggested_value: int = 0  # hash of that label's value, for a table that spells it otherwise
    # These two tell whether one of several identical rows has been dropped or relabelled since.
    copies: int = 0  # the rows with these cells
    label_copies: int = 0  # those of them with this label
    kind: int = 0  # of the label: its place in `KINDS`
    draw: int = 0  # its place in the ranking, and in a sample: see spot_check/draw.py
    shown: int = 0  # if its answers differ: both hashes of the one that "keep" stands for
    layout: tuple[int, ...] = ()  # the table's, if it has a column for each annotator

    def __str__(self) -> str:
        *numbers, last = self[1 : 1 + LENGTHS[self.version]]
        numbers += [self.shown, *self.layout, last] if self.shown or self.layout else [last]
        return f"la{self.version}" + "".join(f"-{number:x}" for number in numbers)

    @property
    def state(self) -> tuple[int, int, int, int]:
        """What all keys of one table share."""
        return self.version, self.column, self.n_rows, self.whole

    @classmethod
    def parse(cls, text: str) -> "Key":
        found = KEY.fullmatch(text.strip().lower())
        version = int(found[1]) if found else 0
        if version > VERSION:
            raise ValueError(f"the sheet has format version {version}; upgrade labelaudit")
        parts = [int(part, 16) for part in found[2].split("-")[1:]] if found else []
        shown, *layout = parts[LENGTHS[2] - 1 : -1] or [0]
        del parts[LENGTHS[2] - 1 : -1]
        whole = len(parts) == LENGTHS.get(version) and not max(parts[:12]) >> 64
        if not (whole and parts[0] < parts[6] < 1 << 40):
            raise ValueError("the key is missing or damaged; leave that column as it was written")
        return cls(version, *parts)._replace(shown=shown, layout=tuple(layout))  # type: ignore[arg-type]


def row_keys(
    table: Table,
    label: str,
    positions: Any,
    suggested: Iterable[Any],
    kind: str = "class",
    given: Iterable[Any] | None = None,
) -> list[str]:
    """The keys of the rows at `positions`, for which "accept" means the `suggested` labels.

    A row whose answers differ has no label in the table. There, "keep" means the `given` one.
    """
    found = fingerprint(table, label)
    rows, labels, n_rows = np.asarray(positions, np.int64), list(suggested), len(found.cells)
    values = label_hashes(labels)[0].tolist()
    shown = {}
    if given is not None and kind == "class":
        by_value, by_spelling = (codes.tolist() for codes in label_hashes(given))
        for row, value, spelling in zip(rows.tolist(), by_value, by_spelling, strict=True):
            shown[row] = 0 if found.spellings[row] else spelling << 32 | value
    copies, label_copies = _counts(found.cells, rows), _counts(found.cells ^ found.labels, rows)
    keys = (
        Key(
            version=VERSION,
            row=row,
            cells=int(found.cells[row]),
            given=int(found.labels[row]),
            suggested=hash_text(label_text(new)),
            column=hash_text(label),
            so_far=found.checksum(row + 1),
            n_rows=n_rows,
            whole=found.checksum(n_rows),
            suggested_value=value,
            copies=copies[row],
            label_copies=label_copies[row],
            kind=KINDS.index(kind),
            shown=shown.get(row, 0),
            layout=table.layout,
        )
        for row, new, value in zip(rows.tolist(), labels, values, strict=True)
    )
    return list(map(str, keys))


def _counts(hashes: Array, rows: Array) -> dict[int, int]:
    """How often the hash of each of these rows occurs."""
    every = pd.Series(hashes)
    wanted = every.iloc[rows]
    return wanted.map(every[every.isin(wanted)].value_counts()).to_dict()
