"""Who gave which answer to which item, and where in the input each answer is."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from labelaudit.core.records import Array
from labelaudit.targets.answers.confusion import first_consensus
from labelaudit.targets.answers.votes import Votes
from labelaudit.targets.classes.class_target import MISSING, ClassTarget

# Every item has a probability for every class, and every annotator a count.
MAX_CELLS = 100_000_000


@dataclass(frozen=True)
class Answers:
    """A row of the input holds one answer, several or none. Items are numbered as they appear."""

    given: ClassTarget  # each answer's class, as in the input
    annotators: ClassTarget  # each answer's annotator, `MISSING` for one without a name
    rows: Array  # each answer's row, ascending
    item_of_row: Array
    first_rows: Array  # of each item
    item_names: ClassTarget | None
    known: Array  # each item's class if a person has verified it, and else `MISSING`
    # Each answer's class as its annotator gave it, or `MISSING` if it is to teach nothing.
    counted: Array

    @classmethod
    def of_rows(cls, target: ClassTarget, who: ClassTarget, items: ClassTarget | None) -> Self:
        """For an answer in each row. A row whose item is missing is an item of its own."""
        rows, numbers = np.flatnonzero(target.labelled), np.arange(len(target))
        if items is not None:
            numbers = pd.factorize(np.where(items.labelled, items.codes, ~numbers))[0]
        first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))
        known, given = np.full(len(first_rows), MISSING, np.int32), target[rows]
        names = None if items is None else items[first_rows]
        return cls(given, who[rows], rows, numbers, first_rows, names, known, given.codes)

    @property
    def n_items(self) -> int:
        return len(self.first_rows)

    @property
    def n_cells(self) -> int:
        return max(self.n_items, self.annotators.n_classes) * self.given.n_classes

    @cached_property
    def items(self) -> Array:
        """Each answer's item."""
        return self.item_of_row[self.rows]

    @cached_property
    def votes(self) -> Votes:
        if self.n_cells > MAX_CELLS:
            raise ValueError(
                f"{self.n_items:,} items in {self.given.n_classes:,} classes are too many to "
                f"weigh their annotators: the limit is {MAX_CELLS:,} items times classes."
            )
        used = self.counted != MISSING
        sizes = (self.n_items, self.annotators.n_classes + 1, self.given.n_classes)
        return Votes.count(self.items[used], self.annotators.codes[used], self.counted[used], sizes)

    def item_labels(self) -> ClassTarget:
        """The labels that the scorers learn from, on which the features have had no say."""
        if np.count_nonzero(self.votes.sizes) < 2:
            raise ValueError("All answers are to one item; an audit needs two or more.")
        codes = np.where(self.known == MISSING, first_consensus(self.votes), self.known)
        answered = self.votes.by_item.tocsc()
        sizes = self.given.with_codes(codes).counts()
        # A fit needs two classes, even if one was outvoted everywhere.
        for code in np.flatnonzero(sizes == 0) if np.count_nonzero(sizes) < 2 else ():
            codes[answered.indices[answered.indptr[code] : answered.indptr[code + 1]][:1]] = code
        return self.given.with_codes(codes)

    def item_means(self, per_row: Array) -> Array:
        return np.bincount(self.item_of_row, per_row) / np.bincount(self.item_of_row)

    def of_items(self, items: Array) -> list[Array]:
        """The answers to each of these items."""
        order, starts = self._by_item
        return [order[starts[item] : starts[item + 1]] for item in items.tolist()]

    @cached_property
    def _by_item(self) -> tuple[Array, Array]:
        sizes = np.bincount(self.items, minlength=self.n_items)
        return np.argsort(self.items, kind="stable"), np.append(0, np.cumsum(sizes))
