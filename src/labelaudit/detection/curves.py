"""A free curve for each key number column, so that a linear fit can follow thresholds."""

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from labelaudit.coding.rows import Array, Block

QUANTILE_KNOTS = 9
# Knots at recurring values: in one column, and in all.
COLUMN_KNOTS, VALUE_KNOTS = 160, 480
# Prior spreads: of the whole rise of all curves together, and of a jump at one recurring value.
RISE = 4.0
JUMP = 1.5


class Curves:
    """Writes each number as weights on its two nearest knots.

    Knots lie at quantiles and, in a column whose values mostly recur (counts, prices, codes), at
    those values. `penalty` is the inverse covariance of the heights at the knots: a random walk,
    plus a jump of its own for each recurring value.
    """

    def __init__(self, numbers: Array) -> None:
        columns = [np.unique(column, return_counts=True) for column in numbers.T]
        recurring = [_recurs(counts) for _, counts in columns]
        room = _fair_share([len(v) for (v, _), r in zip(columns, recurring, strict=True) if r])
        self.knots, precisions = [], [np.empty((0, 0))]
        for column, (values, counts), recurs in zip(numbers.T, columns, recurring, strict=True):
            # Quantiles of the distinct values reach into a tail that a common value would hide.
            levels = np.linspace(0, 1, QUANTILE_KNOTS)
            marks = np.unique([np.quantile(v, levels, method="lower") for v in (column, values)])
            marks = marks if len(marks) > 1 else np.append(marks, marks + 1)
            common = values[np.argsort(-counts, kind="stable")[: room * recurs]]
            knots = np.union1d(marks, common).astype(np.float64)
            along = np.interp(knots, marks, np.linspace(0, 1, len(marks)))
            walk = (1 - np.abs(along[:, None] - along)) * RISE**2 / (2 * len(columns))
            precisions.append(
                np.linalg.inv(walk + np.diag(JUMP**2 * np.isin(knots, common) + 1e-4))
            )
            self.knots.append(knots)
        self.penalty = block_diag(*precisions)

    def __call__(self, numbers: Array) -> Block:
        n, width = numbers.shape
        indices = np.empty((n, width, 2), np.int32)
        shares = np.empty((n, width, 2), numbers.dtype)
        start = 0
        for j, knots in enumerate(self.knots):
            place = np.interp(numbers[:, j], knots, np.arange(start, start + len(knots)))
            start += len(knots)
            indices[:, j, 0] = below = np.minimum(place.astype(np.int32), start - 2)
            shares[:, j, 1] = place - below
        indices[:, :, 1] = indices[:, :, 0] + 1
        shares[:, :, 0] = 1 - shares[:, :, 1]
        rows = np.arange(n + 1, dtype=np.int32) * (2 * width)
        return sparse.csr_array((shares.ravel(), indices.ravel(), rows), (n, len(self.penalty)))


def _recurs(counts: Array) -> bool:
    """Whether values that could have a knot each make up most of a column."""
    commonest = np.sort(counts)[-COLUMN_KNOTS:]
    return bool(commonest[commonest > 1].sum() > counts.sum() / 2)


def _fair_share(needs: list[int]) -> int:
    """The most knots that one column may have, when those that need fewer leave the rest."""
    left = VALUE_KNOTS
    for served, need in enumerate(sorted(min(need, COLUMN_KNOTS) for need in needs)):
        if need * (len(needs) - served) > left:
            return min(left // (len(needs) - served), COLUMN_KNOTS)
        left -= need
    return COLUMN_KNOTS
