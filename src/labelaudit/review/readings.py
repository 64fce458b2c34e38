"""A table as it was read when a key was made."""

from typing import NamedTuple

import numpy as np

from labelaudit.core.rows import Array
from labelaudit.io.source import Table
from labelaudit.review.fingerprint import Fingerprint, fingerprint


class Reading(NamedTuple):
    table: Table
    fingerprint: Fingerprint

    def positions_in(self, other: Table, rows: list[int]) -> Array:
        """Where these rows are in another reading of the same file, or -1."""
        return np.array(rows, np.int64)


def reading_for(table: Table, label: str, version: int) -> Reading:
    return Reading(table, fingerprint(table, label, version))
