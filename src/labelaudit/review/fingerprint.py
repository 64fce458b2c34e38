"""Hashes that tie a decision to its row, and to the table that the row was in.

Stored review sheets hold these hashes, so nothing here may change within a version of their
format. Cells are hashed by value: a CSV file, the frame read from it and its Parquet copy agree.
"""

import re
from collections.abc import Iterable
from functools import partial
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.io.arrow import EXACT_INTEGERS
from labelaudit.io.source import Table

PRIME = (1 << 31) - 1
# Text that CSV readers take for a gap or a truth value.
GAPS = ["", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NULL", "null", "None"]
WORDS = {
    **dict.fromkeys(GAPS, ""),
    **{spell(word): word for word in ("true", "false") for spell in (str, str.title, str.upper)},
}
NUMBER = re.compile(r"\s*[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|inf)\s*", re.ASCII)
# Parsers and spreadsheets disagree on the last bits of a fraction; 11 digits are kept.
NOISY_BITS = 16


class Fingerprint:
    """The hashes of a table's rows, and checksums of every run of rows from the first.

    A checksum is the sum of the rows' hashes, and their sum weighted by position, modulo a prime.
    As in an error-correcting code, the two together tell which row was changed, added or removed.
    """

    def __init__(self, table: Table, label: str) -> None:
        found = table.map(partial(_hash_chunk, label), numbers=set(table.columns))
        self.cells = np.concatenate([np.empty(0, np.uint64), *(cells for cells, _ in found)])
        self.labels = np.concatenate([np.empty(0, np.uint32), *(labels for _, labels in found)])
        self._rows = (_mix(self.cells ^ self.labels) % np.uint64(PRIME)).astype(np.int64)
        weighted = self._rows * np.arange(len(self._rows)) % PRIME
        self._sums = np.append(0, np.cumsum(self._rows) % PRIME)
        self._moments = np.append(0, np.cumsum(weighted) % PRIME)

    def checksum(self, n_rows: int) -> int:
        """The checksum of the first `n_rows` rows, or -1 if there are fewer."""
        if n_rows > len(self._rows):
            return -1
        return int(self._sums[n_rows]) << 32 | int(self._moments[n_rows])

    def first_difference(self, checksums: dict[int, int]) -> tuple[int, int] | None:
        """The rows between which this table first differs from another, or None if it does not.

        `checksums` are the other table's, by number of rows. The last covers all its rows.
        """
        agreed = 0
        for n_rows, checksum in sorted(checksums.items()):
            if self.checksum(n_rows) != checksum:
                row = self._single_difference(agreed, n_rows, checksum)
                last = min(n_rows - 1, len(self._rows))
                return (agreed, last) if row is None else (row, row)
            agreed = n_rows
        return (agreed, agreed) if len(self._rows) > agreed else None

    def _single_difference(self, start: int, n: int, checksum: int) -> int | None:
        """The row that explains the checksum of `n` rows by being changed, removed or added."""
        total, moment = checksum >> 32, checksum & 0xFFFFFFFF
        sums, moments, size = self._sums, self._moments, len(self._rows)
        at = np.arange(start, min(n, size + 1))
        residues = []
        if n <= size:
            change = (total - sums[n]) % PRIME
            residues.append(moments[n] + at * change - moment)
        if n - 1 <= size:  # the rows after a removed one have each moved up a place
            removed = (total - sums[n - 1]) % PRIME
            residues.append(moments[n - 1] + at * removed + sums[n - 1] - sums[at] - moment)
        if n + 1 <= size:
            later = sums[n + 1] - sums[at + 1]
            residues.append(moments[n + 1] - at * self._rows[at] - later - moment)
        fits = [row for residue in residues for row in at[residue % PRIME == 0].tolist()]
        return min(fits, default=None)


def fingerprint(table: Table, label: str) -> Fingerprint:
    """The table's fingerprint, which is computed once."""
    if label not in table.fingerprints:
        table.fingerprints[label] = Fingerprint(table, label)
    return table.fingerprints[label]


def hash_text(text: str) -> int:
    return crc32(text.encode("utf-8", "surrogatepass"))


def hash_labels(labels: Iterable[Any]) -> Array:
    """Hash labels by value, as `Fingerprint.labels` does."""
    return _hash_column(pd.Series(list(labels), dtype=object)).astype(np.uint32)


def _hash_chunk(label: str, chunk: pd.DataFrame) -> tuple[Array, Array]:
    """Each row's hash without its label, whatever the order of columns, and its label's."""
    total = np.zeros(len(chunk), np.uint64)
    for name, cells in chunk.items():
        if name != label:
            total += _mix(_hash_column(cells) ^ np.uint64(hash_text(name)))
    return total, _hash_column(chunk[label]).astype(np.uint32)


def _hash_column(cells: pd.Series) -> Array:
    if cells.dtype.kind in "iuf":
        numbers = cells.to_numpy(dtype=float, na_value=np.nan)
        if cells.dtype.kind == "f" or not (np.abs(numbers) >= EXACT_INTEGERS).any():
            return _hash_numbers(numbers)
    if cells.dtype.kind == "M":
        times = pd.DatetimeIndex(cells).as_unit("us")
        return np.where(times.isna(), np.uint64(0), _mix(times.asi8.view(np.uint64)))
    try:
        codes, distinct = pd.factorize(cells)
    except (TypeError, NotImplementedError):  # lists or objects
        return np.fromiter(map(_hash_nested, cells.tolist()), np.uint64, len(cells))
    return np.append(_hash_values(distinct.tolist()), np.uint64(0))[codes]


def _hash_values(values: list[Any]) -> Array:
    """Hash values by their text, or as numbers if that is what the text is."""
    spelt = [value if type(value) is str else _spell(value) for value in values]
    texts = np.array(list(map(WORDS.get, spelt, spelt)), dtype=object)
    numeric = np.fromiter(map(bool, map(NUMBER.fullmatch, texts)), bool, len(texts))
    numbers = texts[numeric].astype(float)
    hashes = np.zeros(len(texts), np.uint64)
    hashes[numeric] = _hash_numbers(numbers)
    # Long identifiers have more digits than a float.
    for at in np.flatnonzero(numeric)[np.abs(numbers) >= EXACT_INTEGERS]:
        numeric[at] = not texts[at].strip("+- ").isdigit()
    hashes[~numeric] = _mix(np.fromiter(map(hash_text, texts[~numeric]), np.uint64))
    return hashes


def _spell(value: Any) -> str:
    return "" if value is None or value is pd.NA or value is pd.NaT else str(value)


def _hash_nested(cell: Any) -> int:
    if not isinstance(cell, list | tuple | np.ndarray):
        return int(_hash_values([cell])[0])
    try:
        return crc32(np.ascontiguousarray(cell, dtype="<f4").data)
    except (TypeError, ValueError):
        return hash_text("\0".join(map(str, cell)))


def _hash_numbers(numbers: Array) -> Array:
    bits = (numbers + 0.0).view(np.uint64)  # the sum turns -0.0 into 0.0
    shift = np.uint64(NOISY_BITS)
    rounded = (bits + np.uint64(1 << (NOISY_BITS - 1))) >> shift << shift
    hashes = _mix(np.where(numbers == np.floor(numbers), bits, rounded) + np.uint64(1))
    return np.where(np.isnan(numbers), np.uint64(0), hashes)


def _mix(bits: Array) -> Array:
    """The finaliser of SplitMix64: one to one, and every bit depends on all others."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
