"""The principal components in which clusters are coded, free of the columns' units and origins."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigh

from labelaudit.core.rows import Array, Block, dense
from labelaudit.metrics.clustering.straightening import ColumnStraightener

# Detail finer than this share of the data's spread, in any direction, saves no bits.
RESOLUTION = 0.05
# Further components add little but chance, and each lets a split save a little more.
USUAL_COMPONENTS = 24
# But among many unrelated columns no component leads, and clusters may lie along any. So those
# with this share of the first one's variance are kept too.
COMPARABLE = 0.3
MAX_COMPONENTS = 64
# Any split of the rows looks perfect in as many directions as there are rows.
ROWS_PER_COMPONENT = 5
# Variance below this share of a column's is rounding.
NEGLIGIBLE = 1e-8


class Projection:
    """PCA of the straightened columns, fitted on a sample. The longest component comes first.

    `blur` is the covariance of the detail that is ignored. It is added to every cluster's.
    """

    def __init__(self, names: Sequence[str] | None, sample: Block) -> None:
        self.columns = ColumnStraightener(names, sample)
        most = np.clip(sample.shape[0] // ROWS_PER_COMPONENT, 2, MAX_COMPONENTS)
        variances, axes = _principal_axes(self.columns(dense(sample)), most)
        kept = max(USUAL_COMPONENTS, np.sum(variances > COMPARABLE * variances.max(initial=0)))
        variances, self.axes = variances[:kept], axes[:, :kept]
        rounding = (self.axes.T * self.columns.blur) @ self.axes
        self.blur = rounding + np.diag(RESOLUTION**2 * variances)

    def __call__(self, block: Block) -> Array:
        return self.columns(dense(block)) @ self.axes


def _principal_axes(Z: Array, most: int) -> tuple[Array, Array]:
    """The largest variances of centred rows, and their axes, from the smaller Gram matrix."""
    n, d = Z.shape
    gram = Z.T @ Z if d <= n else Z @ Z.T
    side = len(gram)
    squares, vectors = eigh(gram, subset_by_index=[max(side - most, 0), side - 1])
    kept = np.flatnonzero(squares > NEGLIGIBLE * n)[::-1]
    squares, vectors = squares[kept], vectors[:, kept]
    return squares / n, vectors if d <= n else Z.T @ vectors / np.sqrt(squares)
