"""What one column of a sample says about the labels, taken alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from labelaudit.core.records import Array
from labelaudit.encoding.cell_text import FEW_VALUES, distinct_texts, fold_all
from labelaudit.encoding.roles.role import Column
from labelaudit.encoding.vouching.impurity import LEAST_EXPECTED, Impurity, in_bins

# A column that is filled for one class alone matters if it is filled for this share of it.
PARTLY_FILLED = 0.25
# A column that leaves 3% of the variance of the labels' ranks is just suspect.
RISING = 12.0
# Rows with one label agree on a value if this share of them have it.
AGREEING = 0.8
# Values are dense at a threshold if so many rows on each side span at most so many usual widths.
NEARBY, DENSE = 3, 4.0


@dataclass(frozen=True)
class Profile:
    column: Column
    codes: Array  # of the labels
    cells: Array  # each row's place in `values`
    values: Array  # folded texts, or numbers
    numbers: Array | None
    ranks: Array | None = None  # of labels that are numbers, whose `codes` are only bands

    @classmethod
    def of(
        cls, column: Column, cells: pd.Series, codes: Array, ranks: Array | None = None
    ) -> "Profile":
        if column.style:
            numbers = column.style.read(cells)
            places, values = pd.factorize(numbers, use_na_sentinel=False)
            return cls(column, codes, places, values, numbers, ranks)
        places, texts = distinct_texts(cells)
        # Folding is slow, and would find few repeats among cells that mostly differ.
        spelt = fold_all(texts) if len(texts) <= len(places) / 2 + 1 else np.array(texts, object)
        places, values = pd.factorize(spelt[places])
        return cls(column, codes, places, values, None, ranks)

    @property
    def is_discrete(self) -> bool:
        """Whether its values are names, not the points of a scale."""
        if self.numbers is None:
            return len(self.values) <= max(len(self.cells) / 2, 2)
        return len(self.values) <= self.codes.max(initial=0) + 2

    @property
    def has_many_values(self) -> bool:
        return len(self.values) >= max(FEW_VALUES, 3 * (self.codes.max(initial=0) + 1))

    @cached_property
    def by_value(self) -> Impurity:
        return Impurity.of(self.cells, self.codes)

    @cached_property
    def by_size(self) -> Impurity:
        if self.numbers is None or len(self.values) <= FEW_VALUES:
            return self.by_value
        return Impurity.of(in_bins(self.numbers), self.codes)

    @cached_property
    def filled(self) -> Array:
        """The rows that are neither empty nor, in a column without gaps, 0."""
        if self.numbers is None:
            return (self.values != "")[self.cells]
        gaps = np.isnan(self.numbers)
        return ~gaps if gaps.any() else self.numbers != 0

    @cached_property
    def by_form(self) -> float:
        """The least impurity that no measurement would have: of a class, by the column's values
        or its blanks; or of the column by the label, as when it is a coarser form of it."""
        found = [1.0 if self.ranks is None else self._along(self.ranks)]
        if 0 < self.filled.sum() < len(self.filled):
            blanks = self.filled.astype(int)
            found += [*Impurity.of(blanks, self.codes).by_class]
            found += [Impurity.of(self.codes, blanks).overall]
        if self.is_discrete:
            found += [*self.by_value.by_class, self.by_value.overall]
            found += [Impurity.of(self.codes, self.cells).overall]
            filled = self.filled | (self.numbers == 0)
            found += [Impurity.of(self.cells[filled], self.codes[filled]).overall]
        return float(min(found))

    def _along(self, ranks: Array) -> float:
        """How nearly it follows from labels that are numbers: in steps, or rising with them."""
        extra, by_chance = _extra_changes(self.cells[np.argsort(ranks, kind="stable")])
        in_steps = extra / by_chance if by_chance >= LEAST_EXPECTED else 1.0
        # Equal labels often share an honest column's value, as a distance names a route. Only a
        # copy also keeps its value from one label to the next.
        commonest, shares = _commonest(self.cells, ranks)
        extra, by_chance = _extra_changes(commonest)
        extra += 2 * int(np.count_nonzero(shares < AGREEING))  # to the other value, and back
        if by_chance >= LEAST_EXPECTED:
            in_steps = max(in_steps, extra / by_chance)
        if self.numbers is None or len(self.values) <= FEW_VALUES:
            return float(in_steps)
        correlation = pd.Series(self.numbers).corr(pd.Series(ranks), method="spearman")
        # A law of nature may have no exception either, so this is never 0.
        return float(np.fmin(in_steps, 0.01 + RISING * (1 - correlation**2)))

    @cached_property
    def one_sided(self) -> float:
        """How seldom it is filled outside one class, over how seldom it would be by chance."""
        counts, sizes = np.bincount(self.codes, self.filled), np.bincount(self.codes)
        most = counts.argmax()
        expected = counts.sum() * (1 - sizes[most] / sizes.sum())
        if expected < 2 * LEAST_EXPECTED or counts[most] < PARTLY_FILLED * sizes[most]:
            return 1.0
        return float((counts.sum() - counts[most]) / expected)

    @property
    def is_cut(self) -> bool:
        """Whether the labels change at thresholds where its values are dense, as under a rule."""
        if self.numbers is None:
            return False
        order = np.argsort(self.numbers)[: np.count_nonzero(~np.isnan(self.numbers))]
        values, cuts = self.numbers[order], np.flatnonzero(np.diff(self.codes[order]))
        if not 0 < len(cuts) <= self.codes.max() or len(values) <= 4 * NEARBY:
            return False
        widths = values[2 * NEARBY :] - values[: -2 * NEARBY]
        across = widths[np.clip(cuts - NEARBY, 0, len(widths) - 1)]
        return bool(np.median(across) <= DENSE * widths[NEARBY:-NEARBY].mean())


def _extra_changes(cells: Array) -> tuple[int, float]:
    """How often the value changes, beyond the once that each needs; and how often by chance."""
    sizes = np.bincount(cells)
    needed = np.count_nonzero(sizes) - 1
    by_chance = len(cells) - sizes @ sizes / len(cells)
    return int(np.count_nonzero(np.diff(cells)) - needed), float(by_chance - needed)


def _commonest(cells: Array, ranks: Array) -> tuple[Array, Array]:
    """The commonest value of each label, in the labels' order, and its share of the rows."""
    k = cells.max() + 1
    pairs, counts = np.unique(ranks.astype(np.int64) * k + cells, return_counts=True)
    labels = pairs // k
    starts = np.unique(labels, return_index=True)[1]
    best = np.lexsort((-counts, labels))[starts]
    return pairs[best] % k, counts[best] / np.add.reduceat(counts, starts)
