"""Make sure that a Dask collection has the same rows, in the same order, in every pass.

Each pass computes the collection again, and labels and results are matched to rows by position.
Rows that moved in between would be judged by other rows' labels.
"""

from collections.abc import Callable, Sequence

import dask
import numpy as np
from dask.delayed import Delayed
from dask.typing import DaskCollection
from dask.utils import key_split

from labelaudit.core.rows import Array, Block

# Tasks of the shuffles that join rows in the order of their arrival: on disk, and between workers.
UNORDERED_TASKS = ("shuffle-partition", "shuffle-transfer", "hash-join-transfer")
# Of each part, this many evenly spaced rows are compared.
PROBED_ROWS = 32
# A share of the probed values' range. Sums computed twice, as on a GPU, differ by far less.
TOLERANCE = 0.01
REMEDY = (
    "Call .persist() on it, before taking labels or features from it, or write it to Parquet and "
    "read that."
)


class SteadyParts:
    """The parts of a collection. After one pass, a part that comes out differently is an error.

    `describe` turns some rows of a part into numbers, with a row for each.
    """

    def __init__(self, parts: Sequence[Delayed], describe: Callable[[Block, Array], Array]) -> None:
        self.parts = list(parts)
        refuse_shuffled(dask.delayed(list)(self.parts))
        self._describe = describe
        self._guarded = False

    def compute(self, results: Sequence[Delayed]) -> list:
        """Compute a pass over all the parts. The first one also notes what they hold."""
        if self._guarded:
            return list(dask.compute(*results))
        probes = [dask.delayed(_probe)(part, self._describe) for part in self.parts]
        found, seen = dask.compute(list(results), probes)
        self.parts = [
            dask.delayed(_unchanged)(part, self._describe, before)
            for part, before in zip(self.parts, seen, strict=True)
        ]
        self._guarded = True
        return found


def refuse_shuffled(collection: DaskCollection) -> None:
    """Refuse a collection that is known not to keep its order, without computing it."""
    names = set(map(key_split, collection.__dask_graph__()))
    if any(task in name for name in names for task in UNORDERED_TASKS):
        raise ValueError(
            "This Dask collection comes from a shuffle (merge, set_index, sort_values or the "
            f"like), so its rows are in another order each time it is computed. {REMEDY}"
        )


def _probe(part: Block, describe: Callable[[Block, Array], Array]) -> tuple[int, Array]:
    length = part.shape[0]
    rows = np.linspace(0, length - 1, min(length, PROBED_ROWS)).astype(int)
    return length, np.nan_to_num(describe(part, rows), posinf=0, neginf=0)


def _unchanged(
    part: Block, describe: Callable[[Block, Array], Array], before: tuple[int, Array]
) -> Block:
    (length, values), (old_length, old_values) = _probe(part, describe), before
    if length == old_length == 0:
        return part
    if length != old_length or not np.allclose(
        values, old_values, atol=TOLERANCE * np.ptp(old_values, axis=0)
    ):
        raise ValueError(
            "This Dask collection gave other rows, or another order of rows, when it was computed "
            f"again. {REMEDY}"
        )
    return part
