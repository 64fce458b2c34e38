"""Target encoding: describe a value by the mean of Y in the other rows that have it.

This serves columns with too many values for a 0/1 feature each: towns, products, and numbers that
are really codes. scikit-learn's `TargetEncoder` folds by position, so a row's copies would lend it
its own label, and its features would depend on the chunks.
"""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from labelaudit.core.rows import Array
from labelaudit.core.statistics import class_sums
from labelaudit.detection.features.splines import COLUMN_KNOTS

FOLDS = 8
MAX_OUTPUTS = 16
# Rows' worth of shrinkage, which keeps a rare value near what is expected of it.
PRIOR_ROWS = 2
# One row among so many hardly moves the mean, and folds would only add noise to it.
MANY_ROWS = 200
NEIGHBOURS = 3


class TargetEncoder:
    """The mean of a centred Y for each level; 0 for NaN and for a level that the sample lacks.

    A row's mean comes from other folds, and its fold from the hash of its values, so neither its
    own label nor that of an identical row reaches its features.

    A level may give a number almost `exactly`. Then a rare one is shrunk only as far as its rows
    scatter, and one without other rows is a gap, since 0 would pass for a confident estimate.
    """

    def __init__(self, levels: Array, Y: Array, keys: Array, *, exactly: bool = False) -> None:
        known = ~np.isnan(levels)
        places, distinct = pd.factorize(levels[known])
        self.levels, self.width, size = pd.Index(distinct), Y.shape[1], len(distinct) + 1
        sums, counts = _totals(_folds(keys[known]) * size + places, FOLDS * size, Y[known])
        sums, counts = sums.reshape(FOLDS, size, -1), counts.reshape(FOLDS, -1, 1)
        folded = counts.sum(axis=0) < MANY_ROWS
        others = counts.sum(axis=0) - folded * counts
        prior = (
            _prior_rows(sums.sum(axis=0), counts.sum(axis=0), Y[known]) if exactly else PRIOR_ROWS
        )
        self.table = ((sums.sum(axis=0) - folded * sums) / (others + prior)).astype(np.float32)
        if prior < PRIOR_ROWS:
            self.table[others[:, :, 0] == 0] = np.nan

    def __call__(self, levels: Array, keys: Array) -> Array:
        return self.table[_folds(keys), self.levels.get_indexer(levels)]


def spikiness(numbers: Array, Y: Array) -> float:
    """By how many standard errors the exact numbers say more about Y than their size."""
    known = ~np.isnan(numbers)
    values, levels = np.unique(numbers[known], return_inverse=True)
    # The auditor follows fewer values by itself. Means beside that would let it work out the
    # labels of a row's own fold.
    if not COLUMN_KNOTS < len(values) <= len(levels) / 5:
        return 0.0
    targets = Y[known]
    sums, counts = _totals(levels, len(values), targets)
    runs, sizes = (sliding_window_view(a, NEIGHBOURS, axis=0).sum(axis=2) for a in (sums, counts))
    inner = slice(NEIGHBOURS, -NEIGHBOURS)
    below, above = slice(-NEIGHBOURS - 1), slice(NEIGHBOURS + 1, None)
    # Under any trend or step, a value's mean lies between those just below and just above it.
    means = (sums / counts)[inner]
    sides = np.sort([(runs / sizes)[side] for side in (below, above)], axis=0)
    beyond = means - np.clip(means, *sides)
    chance = targets.var(axis=0).sum() * (
        1 / counts[inner] + 1 / np.minimum(sizes[below], sizes[above])
    )
    # By chance each term is about ½: half of the values do lie between their neighbours.
    excess = (np.square(beyond) / chance).sum() - len(means) / 2
    return float(excess / np.sqrt(len(means)))


def _prior_rows(sums: Array, counts: Array, Y: Array) -> float:
    """The variance within levels over that between them, up to the usual shrinkage."""
    freedom, total = len(Y) - np.count_nonzero(counts), np.square(Y).sum()
    if freedom < FOLDS:
        return PRIOR_ROWS
    within = (total - (np.square(sums) / np.maximum(counts, 1)).sum()) / freedom
    return float(np.clip(within / max(total / len(Y) - within, 1e-12), 1e-3, PRIOR_ROWS))


def _totals(cells: Array, n_cells: int, targets: Array) -> tuple[Array, Array]:
    sums = class_sums(targets, cells, n_cells, np.ones(len(cells)))
    return sums, np.bincount(cells, minlength=n_cells)[:, None]


def _folds(keys: Array) -> Array:
    return (keys % np.uint64(FOLDS)).astype(np.intp)
