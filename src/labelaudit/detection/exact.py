"""Plain ΔR and each row's best exact move, for the auditor."""

from collections.abc import Callable
from functools import partial

import numpy as np

from labelaudit.core.rows import Array, Block, Rows
from labelaudit.core.statistics import Gathering
from labelaudit.metrics.moves import Moves
from labelaudit.metrics.rates import rates_of
from labelaudit.targets.classes.class_target import ClassTarget

# Every class's code is held at once, to classify new rows.
MAX_CELLS = 1 << 28


class ExactCodes:
    """The rates and moves of labelled rows, after `prepare` maps each block to `width` columns.

    With weights, a move carries one unit of weight, or the smallest weight if that is less.
    """

    def __init__(
        self,
        rows: Rows,
        target: ClassTarget,
        weights: Array,
        eps: float | None,
        prepare: Callable[[Block], Array],
        width: int,
    ) -> None:
        n_classes, sides = target.n_classes, np.minimum(target.counts(), width)
        if (sides.sum() + min(rows.shape)) * width > MAX_CELLS:
            raise ValueError(
                f"method='plain' cannot hold the codes of {n_classes:,} classes in {width:,} "
                "columns. Reduce the columns, or use method='calibrated'."
            )
        self.prepare = prepare
        weights = weights / min(1, weights[weights > 0].min())
        start = partial(Gathering, prepare, slice(0, n_classes), width)
        statistics = rows.accumulate(start, target.codes, weights).statistics
        self.rates = rates_of(statistics.pooled(), [statistics], eps)
        self.moves = Moves(statistics, width / self.rates.eps**2)
        self.shares = np.maximum(statistics.counts / statistics.counts.sum(), 1e-12)
        self.total = statistics.counts.sum()

    def best_moves(
        self, Z: Array, target: ClassTarget, inside: Array
    ) -> tuple[Array, Array, Array]:
        """For prepared rows: the gain in ΔR, the bits in the cheapest class, and all (k, n) costs.

        The cost of a row's own class is given as infinite. `inside` marks rows that are in the
        statistics; any other is judged as if it had just joined its class. With no label, the
        gain is 0.
        """
        costs = self.moves.joining(Z)
        codes, labelled = target.codes, np.flatnonzero(target.known)
        staying = self.moves.leaving(Z, np.where(inside, codes, -1))[labelled]
        staying = np.where(inside[labelled], staying, costs[codes[labelled], labelled])
        costs[codes[labelled], labelled] = np.inf
        cheapest = costs.min(axis=0)
        gains = np.zeros(len(Z))
        gains[labelled] = (staying - cheapest[labelled]) / self.total
        cheapest[labelled] = np.minimum(cheapest[labelled], staying)
        return gains, cheapest, costs
