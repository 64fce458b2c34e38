"""A matrix seen as blocks of rows, and the kinds of pass over them.

Arrays, memory maps, files and Dask collections differ only in where their blocks come from, so
everything else in the package is written against `Rows`.
"""

import threading
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from scipy import sparse

from labelaudit.core.records import Array, Results, allocate
from labelaudit.core.threads import parallel_map, serial_blas

Block = Any  # a two-dimensional numpy array or a CSR matrix; scipy has no types to check against
R = TypeVar("R")

# Threads hand the GIL over at every numpy call, so large blocks are quicker. Past `NARROW`
# columns a block is still a small share of the rows, to keep its intermediate results small.
BLOCK_ROWS = (2048, 8192)
BLOCK_SHARE = 1 / 6
BLOCK_CELLS = 1 << 22
NARROW = 128
# From this many rows on, two blocks on two threads are quicker than one.
SPLIT_ROWS = 800


class Accumulator(Protocol):
    """Statistics that take in blocks of rows, and merge with others of their kind."""

    def add(self, block: Block, /, *per_row: Any, **options: Any) -> None: ...

    def merge(self, other: Self) -> None: ...


A = TypeVar("A", bound=Accumulator)


class Sliceable(Protocol):
    """An array, a record or a target: anything with an entry for each row."""

    def __getitem__(self, index: slice, /) -> Any: ...


class _Span(NamedTuple):
    """Where a block is: its part, its place in that part, and its place among all rows."""

    part: Any
    inside: slice | int
    overall: slice

    def read(self, per_row: Sequence[Sliceable]) -> list[Any]:
        return [self.part[self.inside], *(values[self.overall] for values in per_row)]


class Rows:
    """The rows of one or more matrices, in order. None is copied or changed.

    A part is anything with a `shape` that gives a block when indexed by a slice or by positions.
    In each pass, `per_row` have an entry for every row; they are cut to match the
    blocks.
    """

    def __init__(self, parts: Sequence[Any], names: Sequence[str] | None = None) -> None:
        self.parts = parts
        self.names = names
        self.starts = np.cumsum([0, *(part.shape[0] for part in parts)])
        self.shape = (int(self.starts[-1]), int(parts[0].shape[1]))
        self.is_sparse = hasattr(parts[0], "nnz")

    def accumulate(self, start: Callable[[], A], *per_row: Sliceable) -> A:
        """Add every block to statistics made by `start`, and return their merged total."""
        spans = self._spans()
        stopped = threading.Event()

        def add_up(share: Sequence[_Span]) -> A:
            total = start()
            for span in share:
                if stopped.is_set():
                    break
                total.add(*span.read(per_row))
            return total

        with serial_blas() as threads:
            # Fixed shares, so that rounding does not depend on which thread is quicker.
            shares = [spans[i::threads] for i in range(max(1, min(threads, len(spans))))]
            return merged(*parallel_map(add_up, shares, on_error=stopped.set))

    def map(self, func: Callable[..., R], *per_row: Sliceable) -> list[R]:
        """Call `func(block, *per_row)` on each block."""
        return parallel_map(lambda span: func(*span.read(per_row)), self._spans())

    def collect(self, func: Callable[..., Results], *per_row: Sliceable) -> Results:
        """As `map`, for a `func` that gives an array or record of per-row results, joined."""
        results: list[Results] = []
        lock = threading.Lock()

        def fill(span: _Span) -> None:
            found = func(*span.read(per_row))
            with lock:
                if not results:
                    results.append(allocate(found, self.shape[0]))
            results[0][span.overall] = found  # type: ignore[assignment]

        parallel_map(fill, self._spans())
        return results[0]

    def on_sample(self, positions: Array, func: Callable[[Block], R]) -> R:
        """Call `func` on the rows at `positions`, in that order, wherever the rows are kept."""
        ascending, order = np.unique(positions, return_inverse=True)
        return func(self._take(ascending)[order])

    def select(self, ascending: Array) -> "Rows":
        """Some of the rows, as one part: its blocks, and so its rounding, ignore the chunking.

        For samples. Under Dask they gather on one worker; here they are read when needed.
        """
        if len(self.parts) == 1 and len(ascending) == self.shape[0]:
            return self
        return Rows([_Subset(self, ascending)], self.names)

    def converted(self, func: Callable[[Block], Any]) -> "Rows":
        """For a sample that is passed over often: its blocks as `func` gives them, made once.

        This is only a saving. Passes must still take plain blocks, which Dask keeps giving.
        """
        return _Converted(self, self.map(func))

    def _take(self, ascending: Array) -> Block:
        return stack([part[inside] for part, inside in self._locate(ascending)])

    def _locate(self, ascending: Array) -> list[tuple[Any, Array]]:
        cuts = np.searchsorted(ascending, self.starts)
        return [
            (part, ascending[low:high] - start)
            for part, start, low, high in zip(self.parts, self.starts, cuts, cuts[1:], strict=False)
            if high > low
        ]

    def _spans(self) -> list[_Span]:
        spans = []
        most = np.clip(self.shape[0] * BLOCK_SHARE, *BLOCK_ROWS)
        for part, start in zip(self.parts, self.starts, strict=False):
            n, d = part.shape
            width = getattr(part, "nnz", n * d) / max(n, 1)
            size = int(
                np.clip(BLOCK_CELLS / max(width, 1), 64, most if width > NARROW else BLOCK_ROWS[1])
            )
            count = -(-n // size)
            cuts = np.linspace(0, n, count + (count % 2 if n >= SPLIT_ROWS else 0) + 1).astype(int)
            for low, high in pairwise(cuts):
                spans.append(_Span(part, slice(low, high), slice(start + low, start + high)))
        return spans


class _Converted(Rows):
    def __init__(self, rows: Rows, blocks: list[Any]) -> None:
        super().__init__(rows.parts, rows.names)
        self.spans = [_Span(blocks, i, span.overall) for i, span in enumerate(rows._spans())]

    def _spans(self) -> list[_Span]:
        return self.spans


class _Subset:
    def __init__(self, rows: Rows, positions: Array) -> None:
        self.rows, self.positions = rows, positions
        self.shape = (len(positions), rows.shape[1])
        if rows.is_sparse:
            self.nnz = sum(part.nnz for part in rows.parts) * len(positions) / rows.shape[0]

    def __getitem__(self, index: slice | Array) -> Block:
        return self.rows._take(self.positions[index])


def is_dask(data: Any) -> bool:
    """Whether this is a Dask collection, without importing Dask."""
    return hasattr(data, "__dask_graph__")


def merged(first: A, *others: A) -> A:
    """Merge statistics into the first of them."""
    for other in others:
        first.merge(other)
    return first


def stack(pieces: Sequence[Block]) -> Block:
    """Join blocks of rows."""
    if len(pieces) == 1:
        return pieces[0]
    return sparse.vstack(pieces, format="csr") if sparse.issparse(pieces[0]) else np.vstack(pieces)


def dense(block: Block, dtype: Any = np.float64) -> Array:
    """The block as a numpy array. It may be the caller's own memory: never write to it."""
    return np.asarray(block.toarray() if sparse.issparse(block) else block, dtype=dtype)


def square_lengths(Z: Array) -> Array:
    return np.einsum("ij,ij->i", Z, Z)


def sample_of(positions: Array, size: int) -> Array:
    """At most `size` of the positions, ascending, and the same on every call."""
    if len(positions) <= size:
        return positions
    return np.sort(np.random.default_rng(0).choice(positions, size, replace=False))
