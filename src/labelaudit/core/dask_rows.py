"""The passes of `Rows`, run by Dask on the chunks where they are."""

import copy
from collections.abc import Callable, Sequence
from operator import getitem
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.delayed import Delayed
from scipy import sparse

from labelaudit.core.dask_order import SteadyParts
from labelaudit.core.records import Results, concatenate
from labelaudit.core.rows import A, Array, Block, R, Rows, Sliceable, merged, stack
from labelaudit.core.threads import serial_blas, working_alone

MERGE_FAN_IN = 8


class DaskRows(Rows):
    """Rows held as Dask `delayed` blocks of known lengths, on the scheduler now in force.

    Only statistics and per-row results come back to the client.
    """

    def __init__(
        self,
        blocks: Sequence[Delayed],
        lengths: Sequence[int],
        n_columns: int,
        names: Sequence[str] | None = None,
    ) -> None:
        filled = [block for block, length in zip(blocks, lengths, strict=True) if length]
        self._steady = SteadyParts(filled, _row_sums)
        self.names = names
        self.starts = np.cumsum([0, *(length for length in lengths if length)])
        self.shape = (int(self.starts[-1]), n_columns)
        # Blocks may be sparse; that is not known until a worker reads one.
        self.is_sparse = True

    @property
    def parts(self) -> list[Delayed]:  # type: ignore[override]
        return self._steady.parts

    @classmethod
    def from_array(cls, X: da.Array, names: Sequence[str] | None = None) -> "DaskRows":
        """Wrap a two-dimensional Dask array, however it is chunked."""
        if np.isnan(X.shape).any():
            X = X.copy().compute_chunk_sizes()
        X = X.rechunk({1: -1})
        rows = cls(list(X.to_delayed().ravel()), X.chunks[0], X.shape[1], names)
        rows.is_sparse = sparse.issparse(meta_from_array(X))
        return rows

    def accumulate(self, start: Callable[[], A], *per_row: Sliceable) -> A:
        totals = self._on_parts(Rows.accumulate, start, per_row)
        while len(totals) > 1:
            totals = [
                dask.delayed(_merged_copy)(*totals[i : i + MERGE_FAN_IN])
                for i in range(0, len(totals), MERGE_FAN_IN)
            ]
        return self._steady.compute(totals)[0]

    def map(self, func: Callable[..., R], *per_row: Sliceable) -> list[R]:
        by_part = self._steady.compute(self._on_parts(Rows.map, func, per_row))
        return [result for results in by_part for result in results]

    def collect(self, func: Callable[..., Results], *per_row: Sliceable) -> Results:
        return concatenate(self.map(func, *per_row))

    def on_sample(self, positions: Array, func: Callable[[Block], R]) -> R:
        ascending, order = np.unique(positions, return_inverse=True)
        sample = dask.delayed(getitem)(self._take(ascending), order)
        return dask.delayed(_call)(_shared(func), sample).compute()

    def select(self, ascending: Array) -> Rows:
        return DaskRows(
            [self._take(ascending).persist()], [len(ascending)], self.shape[1], self.names
        )

    def converted(self, func: Callable[[Block], Any]) -> Rows:
        return self

    def _take(self, ascending: Array) -> Delayed:
        return dask.delayed(stack)([part[inside] for part, inside in self._locate(ascending)])

    def _on_parts(
        self, method: Callable, job: Callable, per_row: Sequence[Sliceable]
    ) -> list[Delayed]:
        shared = _shared(job)
        return [
            dask.delayed(_on_part)(
                method, shared, part, self.names, *(a[low:high] for a in per_row)
            )
            for part, low, high in zip(self.parts, self.starts, self.starts[1:], strict=False)
        ]


def _row_sums(block: Block, rows: Array) -> Array:
    """A number for each of these rows. Columns differ in weight, so that one-hot rows differ."""
    if block.dtype.kind not in "biuf":  # the pass itself says what is wrong with such a block
        return np.zeros(len(rows))
    if sparse.issparse(block):
        cells = sparse.coo_array(block.tocsr()[rows])
        return np.bincount(cells.row, cells.data * np.cos(cells.col), len(rows))
    values = np.nan_to_num(np.asarray(block[rows], float), posinf=0, neginf=0)
    return values @ np.cos(np.arange(block.shape[1]))


def _shared(job: Callable) -> Delayed:
    """One copy of a job and its model in the graph, however many tasks use it."""
    return dask.delayed(_Job(job), traverse=False)


class _Job:
    """Keeps Dask from looking inside a callable, or taking it for a task."""

    def __init__(self, run: Callable) -> None:
        self.run = run


def _call(job: _Job, block: Block) -> Any:
    with serial_blas():
        return job.run(block)


def _on_part(
    method: Callable[..., R], job: _Job, block: Block, names: Sequence[str] | None, *per_row: Array
) -> R:
    with serial_blas(), working_alone():
        return method(Rows([block], names), job.run, *per_row)


def _merged_copy(first: A, *others: A) -> A:
    # A task must leave its inputs alone: it runs again if its worker is lost.
    return merged(copy.deepcopy(first), *others)
