"""The distinct labelled rows that a fit learns from, and samples of them.

Copies of a row are merged into one example, so leaving it out leaves out all of them. Examples
are ordered by a hash of their cells: samples then depend on neither row order nor chunking.
"""

from dataclasses import dataclass

import numpy as np

from labelaudit.core.records import PerRow
from labelaudit.core.rows import Array, Rows
from labelaudit.core.sorting import stable_order
from labelaudit.detection.scorers.protocol import Metadata

# When this share of distinct rows carry more than one label, identical rows are not copies but
# separate cases that the columns are too coarse to tell apart. They may vouch for each other.
COARSE_SHARE = 0.05
COARSE_ROWS = 3
# A sample holds this many examples of even the rarest class, if it has them.
CLASS_FLOOR = 40
# A weight of 0 would mean that the row is not in the statistics at all.
LEAST_TRUST = 1e-6
# A row and its copies weigh at most this many typical rows, or as much as the heaviest 1% do.
HEAVIEST = 20


@dataclass(frozen=True)
class Sample:
    """Some examples, in the order of their rows."""

    examples: Array
    positions: Array
    weights: Array
    own_weights: Array  # the part of its weight to leave out when an example is judged
    rows: Rows
    metadata: Metadata
    n_folds: int

    @property
    def order(self) -> Array:
        """The order of the examples' hashes, in which the order of the rows has no say."""
        return np.argsort(self.examples)

    @property
    def held_out(self) -> list[int | None]:
        """The fold that each fit leaves out. Without groups there is one fit, of all the rows."""
        return [None] if self.n_folds == 1 else list(range(self.n_folds))

    def weights_without(self, fold: int | None, trust: Array) -> Array:
        """What each example weighs in the fit that leaves out this fold."""
        return self.weights * trust * (self.metadata.folds != fold)

    def places(self, positions: Array) -> Array:
        """Where the rows at these positions are in the sample."""
        return np.searchsorted(self.positions, positions)

    def left_out(self, trust: Array) -> Array:
        # With groups, a row is judged by scorers that it never entered.
        return (self.own_weights * trust * (self.n_folds == 1)).astype(np.float32)


class Examples:
    """Distinct (row, label) pairs of positive weight, in a fixed pseudo-random order.

    Attributes
    ----------
    positions : the row that stands for each example
    strata, weights : its stratum, and the weight of all its copies (1 for a typical example)
    own_weights : the part of that weight to leave out when the example is judged
    of_row : for every row, its example, or -1
    n_distinct, n_conflicts : how many `keys` there are, and how many further labels they have
    """

    def __init__(
        self,
        rows: Rows,
        metadata: Metadata,
        weights: Array,
        keys: Array,
        own_keys: Array | None = None,
    ) -> None:
        """Rows with one key are copies; or near-copies, if `own_keys` tell them apart."""
        self.rows, self.metadata, codes = rows, metadata, metadata.target.codes
        order = np.flatnonzero((codes >= 0) & (weights > 0))
        order = order[np.argsort(keys[order])]
        keys = keys[order]
        repeats = keys[1:] == keys[:-1]
        tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
        within = order[tied] if own_keys is None else own_keys[order[tied]]
        order[tied] = order[tied][np.lexsort((within, codes[order[tied]], keys[tied]))]
        conflicts = repeats & (np.diff(codes[order]) != 0)
        first = np.append(True, ~repeats | conflicts)

        self.positions = order[first]
        self.strata = metadata.target.strata[self.positions]
        self.of_row = np.full(len(codes), -1)
        self.of_row[order] = np.cumsum(first) - 1
        totals = np.add.reduceat(weights[order], np.flatnonzero(first))
        self.n_distinct, self.n_conflicts = len(keys) - repeats.sum(), conflicts.sum()
        coarse = self.n_conflicts >= max(COARSE_ROWS, COARSE_SHARE * self.n_distinct)
        coarse &= own_keys is None
        if not coarse:
            totals = _capped(totals, np.cumsum(np.append(True, ~repeats)[first]) - 1)
        self.weights = totals / (np.median(weights[order]) if coarse else totals.mean())
        self.own_weights = np.minimum(self.weights, 1) if coarse else self.weights

    def sample(self, size: int, within: Sample | None = None) -> Sample:
        """About `size` examples. A smaller sample is part of every larger one, such as `within`."""
        chosen, factors = self._stratified(size)
        by_row = np.argsort(self.positions[chosen])
        chosen, factors = chosen[by_row], factors[by_row]
        positions = self.positions[chosen]
        rows = (
            within.rows.select(within.places(positions)) if within else self.rows.select(positions)
        )
        return Sample(
            examples=chosen,
            positions=positions,
            weights=self.weights[chosen] * factors,
            own_weights=self.own_weights[chosen] * factors,
            rows=rows,
            metadata=self.metadata[positions],
            n_folds=int(self.metadata.folds.max()) + 1,
        )

    def unassessed(self, assessed: Array) -> Array:
        """Which rows still need a look of their own: no copy does, nor an `assessed` position."""
        wanted = self.of_row < 0
        wanted[self.positions] = True
        wanted[assessed] = False
        return wanted

    def share_with_copies(self, found: PerRow) -> None:
        """Give every copy what was found for the row that stands for it."""
        is_copy = self.of_row >= 0
        is_copy[self.positions] = False
        found[is_copy] = found[self.positions[self.of_row[is_copy]]]

    def _stratified(self, size: int) -> tuple[Array, Array]:
        """The first examples of each class, and weights that undo `CLASS_FLOOR`."""
        n = len(self.positions)
        if n <= size:
            return np.arange(n), np.ones(n)
        counts = np.bincount(self.strata)
        fair, floor = counts * (size / n), min(CLASS_FLOOR, size / len(counts))
        quotas = np.ceil(np.minimum(counts, np.maximum(fair, floor))).astype(int)
        by_class = stable_order(self.strata)
        starts = np.cumsum(counts) - counts
        chosen = np.concatenate([by_class[s : s + q] for s, q in zip(starts, quotas, strict=True)])
        return chosen, (fair / np.maximum(quotas, 1))[self.strata[chosen]]


def _capped(totals: Array, rows: Array) -> Array:
    """The examples' weights, with no distinct row so heavy that the others stop mattering."""
    by_row = np.bincount(rows, totals)
    limit = max(HEAVIEST * np.median(by_row), np.quantile(by_row, 0.99, method="lower"))
    return totals * np.minimum(1, limit / by_row)[rows]
