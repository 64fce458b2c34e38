"""Linear splines of the key number columns, so that a ridge fit can follow thresholds."""

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from labelaudit.core.rows import Array, Block

# Numbers are rounded to this many cells, so that their knots are found without a search.
CELLS = 1 << 14
QUANTILE_KNOTS = 9
# Knots at recurring values: in one column, and in all.
COLUMN_KNOTS, VALUE_KNOTS = 160, 480
# A value recurs if this many rows have it.
RECURRING = 20
# Prior spreads: of the whole rise of all curves together, and of a jump at one recurring value.
RISE = 4.0
JUMP = 2.5


class LinearSplines:
    """Writes each number as weights on its two nearest knots.

    Knots lie at quantiles and, in a column whose values mostly recur (counts, prices, codes), at
    those values. `penalty` is the inverse covariance of the heights at the knots: a random walk,
    plus a jump of its own for each recurring value.
    """

    def __init__(self, numbers: Array) -> None:
        self.lowest = numbers.min(axis=0)
        self.scales = (CELLS - 1) / np.maximum(numbers.max(axis=0) - self.lowest, 1e-6)
        cells = self._cells(numbers)
        tallies = [np.bincount(column, minlength=CELLS) for column in cells.T]
        room = _fair_share([int((tally > 0).sum()) for tally in tallies if _recurs(tally)])
        places, precisions, start = [], [], 0
        for tally in tallies:
            knots, covariance = _knots(tally, room * _recurs(tally), len(tallies))
            place = np.interp(np.arange(CELLS), knots, np.arange(len(knots)))
            places.append(start + np.minimum(place, len(knots) - 1.001))
            precisions.append(np.linalg.inv(covariance))
            start += len(knots)
        self.places = np.concatenate(places).astype(numbers.dtype)
        self.penalty = block_diag(*precisions)

    def __call__(self, numbers: Array) -> Block:
        n, width = numbers.shape
        place = self.places.take(self._cells(numbers) + CELLS * np.arange(width))
        below = np.floor(place)
        place -= below
        indices = np.hstack([below, below + 1]).astype(np.int32).ravel()
        rows = np.arange(n + 1, dtype=np.int32) * (2 * width)
        shares = np.hstack([1 - place, place]).ravel()
        return sparse.csr_array((shares, indices, rows), (n, len(self.penalty)))

    def _cells(self, numbers: Array) -> Array:
        return np.clip((numbers - self.lowest) * self.scales + 0.5, 0, CELLS - 1).astype(np.intp)


def _knots(tally: Array, n_values: int, n_curves: int) -> tuple[Array, Array]:
    """The cells that get a knot, and the prior covariance of the curve's heights there."""
    filled, levels = np.flatnonzero(tally), np.linspace(0, 1, QUANTILE_KNOTS)
    of_rows = np.searchsorted(np.cumsum(tally), levels * (tally.sum() - 1), side="right")
    # Quantiles of the distinct values reach into a tail that a common value would hide.
    of_values = filled[(levels * (len(filled) - 1)).astype(int)]
    marks = np.unique([*of_rows, *of_values, 0, CELLS - 1])
    common = filled[np.argsort(-tally[filled], kind="stable")[:n_values]]
    knots = np.union1d(marks, common)
    along = np.interp(knots, marks, np.linspace(0, 1, len(marks)))
    # The covariance of a random walk along the column, about its own middle.
    walk = (1 - np.abs(along[:, None] - along)) * RISE**2 / (2 * n_curves)
    return knots, walk + np.diag(JUMP**2 * np.isin(knots, common) + 1e-4)


def _recurs(counts: Array) -> bool:
    """Whether values that could have a knot each make up most of a column."""
    commonest = np.sort(counts[counts >= RECURRING])[-COLUMN_KNOTS:]
    return bool(commonest.sum() > counts.sum() / 2)


def _fair_share(needs: list[int]) -> int:
    """The most knots that one column may have, when those that need fewer leave the rest."""
    left = VALUE_KNOTS
    for served, need in enumerate(sorted(min(need, COLUMN_KNOTS) for need in needs)):
        if need * (len(needs) - served) > left:
            return min(left // (len(needs) - served), COLUMN_KNOTS)
        left -= need
    return COLUMN_KNOTS
