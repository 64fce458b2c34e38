"""A matrix seen as blocks of rows, and the three kinds of pass over them.

Arrays, memory maps, files and Dask collections differ only in where their blocks come from, so
everything else in the package is written against `Rows`.
"""

import threading
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from labelaudit.coding.threads import parallel_map, serial_blas

Array = NDArray[Any]
Block = Any  # a two-dimensional numpy array or a CSR matrix
R = TypeVar("R")

# Enough rows for efficient products, few enough for the intermediate results to stay in cache.
BLOCK_ROWS = 2048
BLOCK_CELLS = 1 << 22


class Accumulator(Protocol):
    """Statistics that take in blocks of rows, and merge with others of their kind."""

    def add(self, block: Block, /, *per_row: Any, **options: Any) -> None: ...

    def merge(self, other: Self) -> None: ...


A = TypeVar("A", bound=Accumulator)


class Rows:
    """The rows of one or more matrices, in order. None is copied or changed.

    A part is anything with a `shape` that gives a block when indexed by a slice or by positions.
    In each pass, `per_row` are arrays with an entry for every row; they are cut to match the
    blocks.
    """

    def __init__(self, parts: Sequence[Any], names: Sequence[str] | None = None) -> None:
        self.parts = parts
        self.names = names
        self.starts = np.cumsum([0, *(part.shape[0] for part in parts)])
        self.shape = (int(self.starts[-1]), int(parts[0].shape[1]))
        self.is_sparse = hasattr(parts[0], "nnz")

    def accumulate(self, start: Callable[[], A], *per_row: Array) -> A:
        """Add every block to statistics made by `start`, and return their merged total."""
        spans = self._spans()
        stopped = threading.Event()

        def add_up(share: Sequence[tuple[Any, slice, slice]]) -> A:
            total = start()
            for part, inside, overall in share:
                if stopped.is_set():
                    break
                total.add(part[inside], *(values[overall] for values in per_row))
            return total

        with serial_blas() as threads:
            # Fixed shares, so that rounding does not depend on which thread is quicker.
            shares = [spans[i::threads] for i in range(max(1, min(threads, len(spans))))]
            return merged(*parallel_map(add_up, shares, on_error=stopped.set))

    def collect(self, func: Callable[..., Sequence[Array]], *per_row: Array) -> list[Array]:
        """Call `func(block, *per_row)`, which gives arrays of per-row results, and join them."""
        results: list[Array] = []
        lock = threading.Lock()

        def fill(span: tuple[Any, slice, slice]) -> None:
            part, inside, overall = span
            found = func(part[inside], *(values[overall] for values in per_row))
            with lock:
                if not results:
                    results.extend(np.empty((self.shape[0], *a.shape[1:]), a.dtype) for a in found)
            for result, values in zip(results, found, strict=True):
                result[overall] = values

        parallel_map(fill, self._spans())
        return results

    def on_sample(self, positions: Array, func: Callable[[Block], R]) -> R:
        """Call `func` on the rows at `positions`, in that order, wherever the rows are kept."""
        ascending, order = np.unique(positions, return_inverse=True)
        pieces = [part[inside] for part, inside in self._locate(ascending)]
        return func(stack(pieces, order))

    def select(self, ascending: Array) -> "Rows":
        """Some of the rows, read only when a pass reaches them."""
        if len(ascending) == self.shape[0]:
            return self
        return Rows([_Selection(*found) for found in self._locate(ascending)], self.names)

    def kept(self) -> "Rows":
        """The same rows, made quick to pass over many times. For samples, which fit in memory."""
        return self

    def _locate(self, ascending: Array) -> list[tuple[Any, Array]]:
        cuts = np.searchsorted(ascending, self.starts)
        return [
            (part, ascending[low:high] - start)
            for part, start, low, high in zip(self.parts, self.starts, cuts, cuts[1:], strict=False)
            if high > low
        ]

    def _spans(self) -> list[tuple[Any, slice, slice]]:
        """Each block's part, its place in that part, and its place among all rows."""
        spans = []
        for part, start in zip(self.parts, self.starts, strict=False):
            n, d = part.shape
            width = getattr(part, "nnz", n * d) / max(n, 1)
            size = int(np.clip(BLOCK_CELLS / max(width, 1), 64, BLOCK_ROWS))
            cuts = np.linspace(0, n, -(-n // size) + 1).astype(int)
            for low, high in pairwise(cuts):
                spans.append((part, slice(low, high), slice(start + low, start + high)))
        return spans


class _Selection:
    def __init__(self, part: Any, positions: Array) -> None:
        self.part, self.positions = part, positions
        self.shape = (len(positions), part.shape[1])
        if hasattr(part, "nnz"):
            self.nnz = part.nnz * len(positions) / part.shape[0]

    def __getitem__(self, index: slice | Array) -> Block:
        return self.part[self.positions[index]]


def merged(first: A, *others: A) -> A:
    """Merge statistics into the first of them."""
    for other in others:
        first.merge(other)
    return first


def stack(pieces: Sequence[Block], order: Array | slice) -> Block:
    """Join blocks, and put their rows in `order`."""
    if len(pieces) == 1:
        whole = pieces[0]
    elif sparse.issparse(pieces[0]):
        whole = sparse.vstack(pieces, format="csr")
    else:
        whole = np.concatenate(pieces)
    return whole[order]


def dense(block: Block, dtype: Any = np.float64) -> Array:
    """The block as a numpy array. It may be the caller's own memory: never write to it."""
    return np.asarray(block.toarray() if sparse.issparse(block) else block, dtype=dtype)
