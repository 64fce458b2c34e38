"""Which rows of one or two encoded tables repeat each other, whatever their labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from labelaudit.auditing.copy_links import CopyLinks
from labelaudit.auditing.identical_rows import identity_keys
from labelaudit.auditing.restamped_rows import restamped_links
from labelaudit.core.neighbour_search import linked_sets
from labelaudit.core.rows import Array
from labelaudit.encoding.encoded_table import EncodedTable


@dataclass(frozen=True)
class Copies:
    """Numbers for the rows of a table, and after them for those of its reference."""

    cells: Array  # the same for identical rows
    sets: Array  # the same for near-copies too
    n_own: int

    @classmethod
    def find(cls, own: EncodedTable, reference: EncodedTable | None = None) -> "Copies":
        tables = [own] if reference is None else [own, reference]
        keys = identity_keys(tables)
        unread = np.concatenate([table.unread() for table in tables])
        keys[unread] = np.flatnonzero(unread)  # such a row is a copy of none
        # In the order of the hashes, so that the order of the rows has no say.
        _, distinct, cells = np.unique(keys, return_index=True, return_inverse=True)
        compared = distinct[~unread[distinct]]
        links = CopyLinks(tables, compared).find()
        if reference is not None:
            # Of identical rows in both tables, the reference's stands for them.
            last = np.zeros(len(distinct), np.intp)
            np.maximum.at(last, cells, np.arange(len(cells)))
            links = np.hstack([links, restamped_links(own, reference, last[cells[compared]])])
        return cls(cells, linked_sets(len(distinct), *cells[links])[cells], len(own.keys))

    @cached_property
    def twins(self) -> Array:
        """The reference's row that each row repeats, if possible an identical one; or -1."""
        identical, near = (self._first_in_reference(found) for found in (self.cells, self.sets))
        return np.where(identical >= 0, identical, near)

    @cached_property
    def is_identical(self) -> Array:
        """Whether each row is the same as its twin, or without one as another row of the table."""
        own = self.cells[: self.n_own]
        as_twin = own == self.cells[np.where(self.twins >= 0, self.n_own + self.twins, 0)]
        return np.where(self.twins >= 0, as_twin, np.bincount(own)[own] > 1)

    @property
    def repeated_in_reference(self) -> float:
        """The share of the reference's rows that repeat another of its rows."""
        sets = self.sets[self.n_own :]
        return float(np.mean(np.bincount(sets)[sets] > 1))

    def table(self) -> pd.DataFrame:
        """The `group` and `match` of the rows that have a copy, by position."""
        positions = np.flatnonzero(np.bincount(self.sets)[self.sets[: self.n_own]] > 1)
        found = {
            "group": pd.factorize(self.sets[positions])[0] + 1,
            "match": np.where(self.is_identical[positions], "identical", "near-identical"),
            "in_reference": self.twins[positions] >= 0,
        }
        return pd.DataFrame(found, index=positions).sort_values("group", kind="stable")

    def _first_in_reference(self, numbers: Array) -> Array:
        found, firsts = np.unique(numbers[self.n_own :], return_index=True)
        first = np.full(numbers.max() + 1, -1)
        first[found] = firsts
        return first[numbers[: self.n_own]]
