"""Coordinates in which clusters are coded, free of the columns' units and origins."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from labelaudit.core.rows import Array, Rows
from labelaudit.core.statistics import NEGLIGIBLE, Totals, centred_scatter, check_size
from labelaudit.metrics.clustering.straightening import ColumnStraightener

# Detail finer than this share of the data's spread, in any direction, saves no bits.
RESOLUTION = 0.05
# Any split of the rows looks perfect in as many directions as there are rows.
ROWS_PER_DIRECTION = 5


@dataclass(frozen=True)
class Frame:
    """A linear map of the scaled columns, with the covariance of the blur after it."""

    columns: ColumnStraightener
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
        columns = rows.on_sample(sample, partial(ColumnStraightener, rows.names))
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


def inverse_root(covariance: Array) -> Array:
    """A matrix A with Aᵀ·covariance·A = I."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors / np.sqrt(values)
