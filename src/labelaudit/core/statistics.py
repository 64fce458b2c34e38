"""Class statistics that add up: those of blocks merge into those of the whole."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse

from labelaudit.core.rows import Array, Block, Rows, dense
from labelaudit.core.sorting import stable_order
from labelaudit.core.validation import check_cells

# Classes are taken in batches whose statistics fit in this many bytes, so k·d² is never held.
BATCH_BYTES = 1 << 27
# A Gram matrix of this side takes 0.5 GB, and about a minute to factorise.
MAX_SIDE = 8192


class Gram:
    """ZᵀZ for the rows Z added so far.

    While there are fewer rows than columns the rows themselves are kept: they take less room,
    and ZZᵀ has the same spectrum.
    """

    def __init__(self, n_columns: int) -> None:
        self.n_columns = n_columns
        self._summed: Array | None = None
        self._waiting: list[Array] = []
        self._n_waiting = 0

    def add(self, Z: Array) -> None:
        if len(Z) >= self.n_columns:
            self._sum(Z.T @ Z)
            return
        self._waiting.append(Z.copy())  # a view would keep its whole block alive
        self._n_waiting += len(Z)
        if self._n_waiting >= self.n_columns:
            self.matrix()

    def merge(self, other: "Gram") -> None:
        if other._summed is not None:
            self._sum(other._summed)
        for Z in other._waiting:
            self.add(Z)

    def matrix(self) -> Array:
        """The (d, d) matrix, in float64."""
        if self._waiting or self._summed is None:
            Z = self._rows()
            self._sum(Z.T @ Z)
            self._waiting, self._n_waiting = [], 0
        assert self._summed is not None
        return self._summed

    def few_rows(self) -> Array | None:
        """Z in float64, if it still has fewer rows than columns."""
        return self._rows() if self._summed is None else None

    def smaller_side(self) -> Array:
        """ZᵀZ or ZZᵀ, whichever is smaller. Their non-zero eigenvalues are the same."""
        Z = self.few_rows()
        return self.matrix() if Z is None else Z @ Z.T

    def spectrum(self) -> tuple[Array, Array]:
        """Eigenvalues (r,) and eigenvectors (d, r); any that are left out have eigenvalue 0."""
        Z = self.few_rows()
        if Z is None:
            values, vectors = np.linalg.eigh(self.matrix())
            return np.maximum(values, 0), vectors
        vectors, singular, _ = np.linalg.svd(Z.T, full_matrices=False)
        return singular**2, vectors

    def _sum(self, product: Array) -> None:
        if self._summed is None:
            self._summed = product.astype(np.float64)
        else:
            self._summed += product

    def _rows(self) -> Array:
        # In float64, so that the sum does not depend on which rows waited together.
        return np.concatenate([np.empty((0, self.n_columns)), *self._waiting])


class ClassStatistics:
    """For each class, the weight, the sum and the Gram matrix of its rows.

    Rows whose class number is negative or whose weight is 0 are passed over.
    """

    def __init__(self, n_classes: int, n_columns: int) -> None:
        self.counts = np.zeros(n_classes)
        self.sums = np.zeros((n_classes, n_columns))
        self.grams = [Gram(n_columns) for _ in range(n_classes)]

    def add(self, Z: Array, codes: Array, weights: Array | None = None) -> None:
        used = np.flatnonzero(codes >= 0 if weights is None else (codes >= 0) & (weights > 0))
        order = used[stable_order(codes[used])]
        shares = np.ones(len(order)) if weights is None else weights[order]
        members, ascending = Z[order], codes[order]
        self.sums += class_sums(members, ascending, len(self.counts), shares)
        if weights is not None:
            members *= np.sqrt(shares).astype(Z.dtype)[:, None]
        for code, span in runs(ascending):
            self.grams[code].add(members[span])
        self.counts += np.bincount(ascending, shares, len(self.counts))

    def merge(self, other: "ClassStatistics") -> None:
        self.counts += other.counts
        self.sums += other.sums
        for gram, more in zip(self.grams, other.grams, strict=True):
            gram.merge(more)

    def pooled(self) -> "ClassStatistics":
        """The statistics of all the rows, as one class."""
        whole = ClassStatistics(1, self.sums.shape[1])
        whole.counts[0], whole.sums[0] = self.counts.sum(), self.sums.sum(axis=0)
        for gram in self.grams:
            whole.grams[0].merge(gram)
        return whole


class Totals:
    """The statistics of all labelled rows after `scale`, and the sum of each class's."""

    def __init__(
        self, scale: Callable[[Array], Array], shape: tuple[int, int], names: Sequence[str] | None
    ) -> None:
        self.scale, self.names = scale, names
        self.whole, self.sums = ClassStatistics(1, shape[1]), np.zeros(shape)

    def add(self, block: Block, codes: Array) -> None:
        Z = self.scale(as_given(self.names, block))
        self.whole.add(Z, np.minimum(codes, 0))
        present, places = np.unique(codes, return_inverse=True)
        sums = class_sums(Z, places, len(present), np.ones(len(Z)))
        self.sums[present[present >= 0]] += sums[present >= 0]

    def merge(self, other: "Totals") -> None:
        self.whole.merge(other.whole)
        self.sums += other.sums


def class_sums(Z: Block, codes: Array, n_classes: int, weights: Array) -> Array:
    """(k, d) weighted sums of each class's rows."""
    n = len(codes)
    members = sparse.csc_array((weights.astype(Z.dtype), codes, np.arange(n + 1)), (n_classes, n))
    return dense(members @ Z)


def runs(ascending: Array) -> Iterator[tuple[int, slice]]:
    """Each value of a sorted array, with the span that it fills."""
    cuts = [0, *(np.flatnonzero(np.diff(ascending)) + 1).tolist(), len(ascending)]
    for low, high in pairwise(cuts if len(ascending) else []):
        yield int(ascending[low]), slice(low, high)


def class_batches(
    rows: Rows,
    codes: Array,
    n_classes: int,
    transform: Callable[[Array], Array] = np.asarray,
    n_columns: int | None = None,
    weights: Array | None = None,
) -> Iterator[tuple[slice, ClassStatistics]]:
    """Yield spans of class numbers with their float64 statistics, in one pass for each span.

    `transform` maps each dense block to `n_columns` new columns first.
    """
    d = rows.shape[1] if n_columns is None else n_columns
    sides = np.minimum(np.bincount(codes[codes >= 0], minlength=n_classes), d)
    check_size(rows.shape, sides.max(), d)
    per_row = [codes] if weights is None else [codes, weights]
    for _, span in runs((np.cumsum(sides) - sides) * d * 8 // BATCH_BYTES):
        start = partial(Gathering, lambda block: transform(as_given(rows.names, block)), span, d)
        yield span, rows.accumulate(start, *per_row).statistics


def check_size(shape: tuple[int, int], side: int, d: int) -> None:
    """Refuse a Gram matrix of d columns, and of this smaller side, that is too large."""
    if side > MAX_SIDE or side * d > 4 * MAX_SIDE**2:
        raise ValueError(
            f"Exact rates of {shape[0]:,} rows by {d:,} columns need too much memory: the "
            f"smaller side may be {MAX_SIDE:,} at most, and the matrix {4 * MAX_SIDE**2:,} cells "
            "if that side is the rows. Reduce the columns first, for example with TruncatedSVD."
        )


class Gathering:
    """The `statistics` of the classes in `span`, after `prepare` maps each block to d columns."""

    def __init__(self, prepare: Callable[[Block], Array], span: slice, d: int) -> None:
        self.prepare, self.span = prepare, span
        self.statistics = ClassStatistics(span.stop - span.start, d)

    def add(self, block: Block, codes: Array, weights: Array | None = None) -> None:
        inside = (codes >= self.span.start) & (codes < self.span.stop)
        if not inside.all():
            block, codes = block[inside], codes[inside]
            weights = None if weights is None else weights[inside]
        self.statistics.add(self.prepare(block), codes - self.span.start, weights)

    def merge(self, other: "Gathering") -> None:
        self.statistics.merge(other.statistics)


def as_given(names: Sequence[str] | None, block: Block) -> Array:
    """A block as a dense array, unless it holds NaN or infinity."""
    check_cells(block, names)
    return dense(block)
