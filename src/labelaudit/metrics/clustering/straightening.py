"""Put columns on one footing, so that what a single column does is not taken for clusters."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, xlogy

from labelaudit.core.rows import Array, Block, dense
from labelaudit.core.validation import check_cells

# Cells are clipped this many times the width of the central 98% beyond it.
FENCE = 3
# A column's skew is read this many standard deviations either side of its median, as the σ of a
# log-normal. A tail gives like readings, where separate clusters give unlike ones.
SKEW_DEPTHS = np.array([0.7, 1.3, 1.9])
LEAST_SKEW = 0.25
SKEW_AGREEMENT = 2.5
# A split on a column's repeated values saves at most this share of what its labels cost.
REFUND = 0.75
COLUMNS_AT_ONCE = 256


class ColumnStraightener:
    """Straightens skewed columns, clips wild cells, and centres and scales. Fitted on a sample.

    `blur` is the share of each column's variance that is added as noise. A column of few values
    looks perfectly flat inside a cluster, which would save any number of bits. With the blur,
    splitting on a 0/1 column, or on a column's zeros, saves less than its labels cost.
    """

    def __init__(self, names: Sequence[str] | None, sample: Block) -> None:
        check_cells(sample, names)
        starts = range(0, sample.shape[1], COLUMNS_AT_ONCE)
        found = np.hstack([_describe(dense(sample[:, i : i + COLUMNS_AT_ONCE])) for i in starts])
        self.pole, self.unit, self.low, self.high, self.origin, self.factor, self.blur = found

    def __call__(self, X: Array) -> Array:
        Z = np.minimum(_straighten(X, self.pole, self.unit), self.high)
        np.maximum(Z, self.low, out=Z)
        Z -= self.origin
        Z *= self.factor
        return Z


def _describe(X: Array) -> Array:
    cells = np.array(X.T, order="C")
    cells.sort()
    blur = _blur(cells)
    pole, unit = _tails(cells)
    cells = _straighten(cells.T, pole, unit).T

    bottom, top = _either_end(cells, 0.01)
    reach = np.where(top > bottom, FENCE * (top - bottom), np.inf)
    low, high = bottom - reach, top + reach
    np.clip(cells, low[:, None], high[:, None], out=cells)

    origin, width = cells.mean(axis=1), cells[:, -1] - cells[:, 0]
    cells -= origin[:, None]
    cells /= np.where(width > 0, width, 1)[:, None]  # so that squares cannot overflow
    spread = width * np.sqrt(np.einsum("ij,ij->i", cells, cells) / len(X))
    factor = np.divide(np.sqrt(1 - blur), spread, out=np.zeros(len(cells)), where=width > 0)
    return np.array([pole, unit, low, high, origin, factor, blur])


def _either_end(cells: Array, share: float | Array) -> tuple[Array, Array]:
    """The cells of each sorted column that lie this share of the way in from its two ends."""
    depth = np.ceil(share * (cells.shape[1] - 1)).astype(int)
    return cells[:, depth], cells[:, -1 - depth]


def _blur(cells: Array) -> Array:
    """A blur b lets a row save ½ log(1/b) at most. Make that no more than the column holds."""
    n = cells.shape[1]
    fresh = np.ones(cells.shape, bool)
    fresh[:, 1:] = cells[:, 1:] != cells[:, :-1]
    entropy, commonest = np.full(len(cells), np.log(n)), np.full(len(cells), 1 / n)
    for column in np.flatnonzero(~fresh.all(axis=1)):
        ties = np.diff(np.flatnonzero(fresh[column]), append=n)
        ties = ties[ties > 1]
        entropy[column] -= ties @ np.log(ties) / n
        commonest[column] = ties.max() / n
    # Nor may the rows with the commonest value save more than it costs to mark them.
    marking = -np.log(commonest) - xlogy(1 - commonest, 1 - commonest) / commonest
    return np.exp(-2 * REFUND * np.clip(entropy, 0, marking))


def _tails(cells: Array) -> tuple[Array, Array]:
    """For each skewed column, the origin and unit of its logarithm. Others get the unit 0."""
    median = np.mean(_either_end(cells, 0.5), axis=0)
    bottoms, tops = _either_end(cells, ndtr(-SKEW_DEPTHS))
    below, above = median[:, None] - bottoms, tops - median[:, None]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        readings = np.log(above / below) / SKEW_DEPTHS
        skew = readings[:, -1]
        agree = np.abs(np.log(readings / skew[:, None])).max(axis=1) < np.log(SKEW_AGREEMENT)
        skewed = agree & (np.abs(skew) > LEAST_SKEW)
        distance = above[:, -1] / np.expm1(skew * SKEW_DEPTHS[-1])
        unit = np.abs(distance) * np.exp(-3 * np.abs(skew))
    return np.where(skewed, median - distance, 0), np.where(skewed, unit, 0)


def _straighten(X: Array, pole: Array, unit: Array) -> Array:
    skewed = np.flatnonzero(unit)
    if len(skewed):
        # arcsinh is a logarithm that stays finite at the pole and beyond it.
        X = X.copy(order="K")
        X[:, skewed] = np.arcsinh((X[:, skewed] - pole[skewed]) / unit[skewed])
    return X
