"""Whether there is a gap around a cluster, judged by its rows' nearest neighbours.

Cutting up any group that is not quite an ellipsoid saves some bits. Such a cut passes between
close neighbours, which a gap between two groups does not.
"""

import numpy as np

from labelaudit.core.rows import Array, square_lengths

NEIGHBOURS = 5
# Squared distances that differ by less are equal but for rounding.
TIE = 1e-7
ROWS_AT_ONCE = 128


def separation(members: Array, others: Array) -> float:
    """The share of the members' neighbours that are members too, from 0 at chance to 1.

    Copies of a row are not its neighbours: they would put a gap around every rounded value.
    """
    size, rows = len(members), np.concatenate([members, others])
    count = min(NEIGHBOURS, size - 1)
    lengths, inside = square_lengths(rows), 0.0
    for start in range(0, size, ROWS_AT_ONCE):
        queries = members[start : start + ROWS_AT_ONCE]
        squares = -2 * queries @ rows.T
        squares += lengths
        squares += square_lengths(queries)[:, None]
        squares[squares < TIE] = np.inf
        reach = np.partition(squares, count - 1, axis=1)[:, [count - 1]]
        near = squares <= reach + TIE
        inside += np.sum(near[:, :size].sum(axis=1) / near.sum(axis=1))
    chance = size / len(rows)
    return max(inside / size - chance, 0) / (1 - chance) if len(others) else 0.0
