"""Checksums that tie a decision to its row, and to the table that the row was in."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.io.source import Table
from labelaudit.review import hashes, hashes_v1

VERSION = 2
HASHES = {1: hashes_v1, 2: hashes}
PRIME = (1 << 31) - 1


class Fingerprint:
    """The hashes of a table's rows, and checksums of every run of rows from the first.

    A checksum is the sum of the rows' hashes, and their sum weighted by position, modulo a prime.
    As in an error-correcting code, the two together tell which row was changed, added or removed.

    `cells` hashes each row without its label. `values` and `spellings` hash its label, and only
    the second tells 01 from 1. `labels` is the spelling where the column has two of that value,
    and else the value, so that a frame which parsed 01 as 1 still agrees with its file.
    """

    def __init__(self, table: Table, label: str, version: int = VERSION) -> None:
        hash_chunk = partial(_hash_chunk, label, version)
        chunks = table.for_keys.map(hash_chunk, numbers={*table.columns} - {label})
        empty = np.empty(0, np.uint64), np.empty(0, np.uint32), np.empty(0, np.uint32)
        self.cells, self.values, self.spellings = map(
            np.concatenate, zip(empty, *chunks, strict=True)
        )
        self.labels = _telling_hashes(self.values, self.spellings)
        self._rows = (hashes.mix_bits(self.cells ^ self.labels) % np.uint64(PRIME)).astype(np.int64)
        weighted = self._rows * np.arange(len(self._rows)) % PRIME
        self._sums = np.append(0, np.cumsum(self._rows) % PRIME)
        self._moments = np.append(0, np.cumsum(weighted) % PRIME)

    def has_label(self, rows: Array, code: int) -> Array:
        """Whether these rows have the label with this hash, of either kind."""
        return (self.values[rows] == code) | (self.spellings[rows] == code)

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


def fingerprint(table: Table, label: str, version: int = VERSION) -> Fingerprint:
    """The table's fingerprint, which is computed once."""
    name = f"{version}:{label}"
    if name not in table.fingerprints:
        table.fingerprints[name] = Fingerprint(table, label, version)
    return table.fingerprints[name]


def label_hashes(labels: Iterable[Any], version: int = VERSION) -> tuple[Array, Array]:
    """The hashes of labels by value and by spelling, as in a `Fingerprint`."""
    return HASHES[version].hash_labels(pd.Series(list(labels), dtype=object))


def _hash_chunk(label: str, version: int, chunk: pd.DataFrame) -> tuple[Array, Array, Array]:
    scheme = HASHES[version]
    return scheme.hash_cells(chunk.drop(columns=label)), *scheme.hash_labels(chunk[label])


def _telling_hashes(values: Array, spellings: Array) -> Array:
    written = spellings != values  # a blank is no spelling
    distinct = pd.DataFrame({"value": values, "spelling": spellings})[written].drop_duplicates()
    shared = distinct["value"][distinct["value"].duplicated()]
    return np.where(np.isin(values, shared), spellings, values)
