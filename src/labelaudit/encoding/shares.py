"""Describe a value by the classes that it goes with in other rows.

This serves columns with too many values for a 0/1 feature each: towns, products, and numbers that
are really codes.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from labelaudit.core.rows import Array
from labelaudit.core.statistics import class_sums
from labelaudit.detection.curves import COLUMN_KNOTS
from labelaudit.targets.classes import MISSING

FOLDS = 8
MAX_COLUMNS = 16
# Rows' worth of shrinkage, which keeps a rare value near what is expected of it.
PRIOR_ROWS = 2
# One row among so many hardly moves the shares, and folds would only add noise to them.
MANY_ROWS = 200
NEIGHBOURS = 3


class ClassShares:
    """The class shares of each level, where level -1 is any value that the sample lacks.

    A row's shares come from other folds, and its fold from the hash of its values, so neither its
    own label nor that of an identical row reaches its features.
    """

    def __init__(self, levels: Array, codes: Array, keys: Array, n_levels: int) -> None:
        known = (codes != MISSING) & (levels >= 0)
        targets = _targets(codes)[known]
        cells = _folds(keys[known]) * (n_levels + 1) + levels[known]
        sums, counts = _totals(cells, FOLDS * (n_levels + 1), targets)
        sums, counts = sums.reshape(FOLDS, n_levels + 1, -1), counts.reshape(FOLDS, -1, 1)
        own = counts.sum(axis=0) < MANY_ROWS
        others = counts.sum(axis=0) - own * counts
        self.table = ((sums.sum(axis=0) - own * sums) / (others + PRIOR_ROWS)).astype(np.float32)
        self.width = self.table.shape[2]

    def __call__(self, levels: Array, keys: Array) -> Array:
        return self.table[_folds(keys), levels]


def spikiness(numbers: Array, codes: Array) -> float:
    """By how many standard errors the exact numbers say more about the class than their size."""
    known = (codes != MISSING) & ~np.isnan(numbers)
    values, levels = np.unique(numbers[known], return_inverse=True)
    # The auditor follows fewer values by itself. Shares beside that would let it work out the
    # labels of a row's own fold.
    if not COLUMN_KNOTS < len(values) <= len(levels) / 5:
        return 0.0
    targets = _targets(codes)[known]
    sums, counts = _totals(levels, len(values), targets)
    runs, sizes = (sliding_window_view(a, NEIGHBOURS, axis=0).sum(axis=2) for a in (sums, counts))
    inner, below, above = (
        slice(NEIGHBOURS, -NEIGHBOURS),
        slice(-NEIGHBOURS - 1),
        slice(NEIGHBOURS + 1, None),
    )
    # Under any trend or step, a value's shares lie between those just below and just above it.
    means, sides = (
        (sums / counts)[inner],
        np.sort([(runs / sizes)[s] for s in (below, above)], axis=0),
    )
    beyond = means - np.clip(means, *sides)
    chance = targets.var(axis=0).sum() * (
        1 / counts[inner] + 1 / np.minimum(sizes[below], sizes[above])
    )
    # By chance each term is about ½: half of the values do lie between their neighbours.
    excess = (np.square(beyond) / chance).sum() - len(means) / 2
    return float(excess / np.sqrt(len(means)))


def _targets(codes: Array) -> Array:
    """Each row's class as a centred vector; with many classes, a fixed random one."""
    n_classes = max(int(codes.max()) + 1, 2)
    directions = np.eye(n_classes)[:, 1:] if n_classes == 2 else np.eye(n_classes, MAX_COLUMNS)
    if n_classes > MAX_COLUMNS:
        directions = np.random.default_rng(0).standard_normal((n_classes, MAX_COLUMNS))
    targets = directions[codes, :n_classes]
    return targets - targets[codes != MISSING].sum(axis=0) / max(np.sum(codes != MISSING), 1)


def _totals(cells: Array, n_cells: int, targets: Array) -> tuple[Array, Array]:
    sums = class_sums(targets, cells, n_cells, np.ones(len(cells)))
    return sums, np.bincount(cells, minlength=n_cells)[:, None]


def _folds(keys: Array) -> Array:
    return (keys % np.uint64(FOLDS)).astype(np.intp)
