"""Coordinates in which clusters are coded, free of the columns' units and origins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from labelaudit.core.rows import Array, Block, Rows, dense
from labelaudit.core.statistics import ClassStatistics, check_size, class_sums
from labelaudit.core.validation import check_cells
from labelaudit.metrics.clustering.straightening import Columns

# Detail finer than this share of the data's spread, in any direction, saves no bits.
RESOLUTION = 0.05
# Any split of the rows looks perfect in as many directions as there are rows.
ROWS_PER_DIRECTION = 5
# Variance below this share of a column's is rounding.
NEGLIGIBLE = 1e-8


@dataclass(frozen=True)
class Frame:
    """A linear map of the scaled columns, with the covariance of the blur after it."""

    columns: Columns
    mean: Array
    axes: Array
    blur: Array

    def __call__(self, X: Array) -> Array:
        Z = self.columns(X) @ self.axes
        Z -= self.mean @ self.axes
        return Z

    def then(self, axes: Array) -> "Frame":
        return Frame(self.columns, self.mean, self.axes @ axes, axes.T @ self.blur @ axes)


class Whitening:
    """Two frames for clustered rows, found in one pass.

    `principal` has the principal axes of the scaled columns, longest first. In `within`, the
    clusters' pooled covariance is I and that of all rows is diag(`total`), both with the blur.
    """

    def __init__(self, rows: Rows, codes: Array, n_clusters: int, sample: Array) -> None:
        n, d = rows.shape
        check_size(rows.shape, min(n, d), d)
        columns = rows.on_sample(sample, partial(Columns, rows.names))
        found = rows.accumulate(partial(Totals, columns, (n_clusters, d), rows.names), codes)
        mean = found.whole.sums[0] / n
        basis, scatter = centred_scatter(found.whole, 0)
        variances, axes = np.linalg.eigh(scatter / n)
        kept = np.flatnonzero(variances > NEGLIGIBLE)[::-1][: max(2, n // ROWS_PER_DIRECTION)]
        variances, axes = variances[kept], axes[:, kept] if basis is None else basis @ axes[:, kept]
        blur = (axes.T * columns.blur) @ axes + np.diag(RESOLUTION**2 * variances)
        self.principal = Frame(columns, mean, axes, blur)

        counts = np.bincount(codes, minlength=n_clusters)
        centres = (found.sums / counts[:, None] - mean) @ axes
        white = inverse_root(np.diag(variances) + blur)
        centres = centres @ white
        between, turn = np.linalg.eigh((centres.T * counts / n) @ centres)
        self.total = 1 / (1 - between)
        self.within = self.principal.then(white @ turn * np.sqrt(self.total))


class Totals:
    """The statistics of all labelled rows after `scale`, and the sum of each class's."""

    def __init__(
        self, scale: Callable[[Array], Array], shape: tuple[int, int], names: Sequence[str] | None
    ) -> None:
        self.scale, self.names = scale, names
        self.whole, self.sums = ClassStatistics(1, shape[1]), np.zeros(shape)

    def add(self, block: Block, codes: Array) -> None:
        check_cells(block, self.names)
        Z = self.scale(dense(block))
        self.whole.add(Z, np.minimum(codes, 0))
        present, places = np.unique(codes, return_inverse=True)
        sums = class_sums(Z, places, len(present), np.ones(len(Z)))
        self.sums[present[present >= 0]] += sums[present >= 0]

    def merge(self, other: "Totals") -> None:
        self.whole.merge(other.whole)
        self.sums += other.sums


def sample_of(positions: Array, size: int) -> Array:
    """At most `size` of the positions, ascending, and the same on every call."""
    if len(positions) <= size:
        return positions
    return np.sort(np.random.default_rng(0).choice(positions, size, replace=False))


def centred_scatter(statistics: ClassStatistics, code: int) -> tuple[Array | None, Array]:
    """A class's scatter about its mean; with few rows, in a basis (d, r) of their span."""
    gram, count, total = statistics.grams[code], statistics.counts[code], statistics.sums[code]
    if count >= gram.n_columns:
        return None, gram.matrix() - np.outer(total, total / count)
    values, basis = gram.spectrum()
    total = total @ basis
    values, turn = np.linalg.eigh(np.diag(values) - np.outer(total, total / count))
    spanned = values > NEGLIGIBLE * count
    return basis @ turn[:, spanned], np.diag(values[spanned])


def inverse_root(covariance: Array) -> Array:
    """A matrix A with Aᵀ·covariance·A = I."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors / np.sqrt(values)
