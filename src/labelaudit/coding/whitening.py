"""Coordinates in which clusters are coded, free of the columns' units and origins."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from labelaudit.coding.inputs import check_cells
from labelaudit.coding.rows import Array, Block, Rows, dense
from labelaudit.coding.statistics import ClassStatistics, check_size

# Detail finer than this share of the data's spread, in any direction, saves no bits.
RESOLUTION = 0.05
# Any split of the rows looks perfect in as many directions as there are rows.
ROWS_PER_DIRECTION = 5
# Cells are clipped this many times the width of the central 98% beyond it.
FENCE = 3
# Variance below this share of a column's is rounding.
NEGLIGIBLE = 1e-8
COLUMNS_AT_ONCE = 256


class Columns:
    """Centres and scales columns, and knows how finely each can be measured.

    A column of few values looks perfectly flat inside a cluster, which would save any number of
    bits. So a column whose values hold H bits is blurred by a share 4⁻ᴴ of its variance, and can
    save H bits at most: splitting on a 0/1 column saves just what its labels cost.
    """

    def __init__(self, names: Any, sample: Block) -> None:
        check_cells(sample, names)
        starts = range(0, sample.shape[1], COLUMNS_AT_ONCE)
        parts = [_describe(dense(sample[:, i : i + COLUMNS_AT_ONCE])) for i in starts]
        self.low, self.high, self.origin, self.factor, self.blur = np.hstack(parts)

    def __call__(self, X: Array) -> Array:
        Z = np.minimum(X, self.high)
        np.maximum(Z, self.low, out=Z)
        Z -= self.origin
        Z *= self.factor
        return Z


def _describe(X: Array) -> Array:
    """For each column: its two fences, its mean, the factor that scales it, and its blur."""
    n = len(X)
    cells = np.array(X.T, order="C")
    cells.sort()
    bottom, top = cells[:, -(-n // 100) % n], cells[:, -1 - (-(-n // 100) % n)]
    reach = np.where(top > bottom, FENCE * (top - bottom), np.inf)
    low, high = bottom - reach, top + reach
    np.clip(cells, low[:, None], high[:, None], out=cells)

    fresh = np.ones(cells.shape, bool)
    fresh[:, 1:] = cells[:, 1:] != cells[:, :-1]
    entropy = np.full(len(cells), np.log(n))
    for column in np.flatnonzero(~fresh.all(axis=1)):
        ties = np.diff(np.flatnonzero(fresh[column]), append=n)
        ties = ties[ties > 1]
        entropy[column] -= ties @ np.log(ties) / n
    blur = np.minimum(np.exp(-2 * entropy), 1)

    origin, width = cells.mean(axis=1), cells[:, -1] - cells[:, 0]
    varies = width > 0
    cells -= origin[:, None]
    cells /= np.where(varies, width, 1)[:, None]  # so that squares cannot overflow
    spread = width * np.sqrt(np.einsum("ij,ij->i", cells, cells) / n)
    factor = np.divide(np.sqrt(1 - blur), spread, out=np.zeros(len(cells)), where=varies)
    return np.array([low, high, origin, factor, blur])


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
        found = rows.accumulate(partial(_Totals, columns, n_clusters, rows.names), codes)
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


class _Totals:
    """The statistics of all the scaled rows, and each cluster's sum."""

    def __init__(self, columns: Columns, n_clusters: int, names: Any) -> None:
        self.columns, self.names = columns, names
        self.whole = ClassStatistics(1, len(columns.origin))
        self.sums = np.zeros((n_clusters, len(columns.origin)))

    def add(self, block: Block, codes: Array) -> None:
        check_cells(block, self.names)
        Z = self.columns(dense(block))
        self.whole.add(Z, np.zeros_like(codes))
        present, places = np.unique(codes, return_inverse=True)
        self.sums[present] += sparse.csr_array((np.ones(len(Z)), (places, np.arange(len(Z))))) @ Z

    def merge(self, other: "_Totals") -> None:
        self.whole.merge(other.whole)
        self.sums += other.sums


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
