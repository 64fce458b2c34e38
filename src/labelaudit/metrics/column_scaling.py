"""The columns in which a representation is scored: free of units, and no more than its rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labelaudit.core.rows import Array, Block, dense
from labelaudit.core.validation import check_cells

COLUMNS_AT_ONCE = 2048


@dataclass(frozen=True)
class ColumnScaling:
    """Moves and scales each column."""

    origin: Array
    factor: Array

    def __call__(self, X: Array) -> Array:
        Z = X - self.origin
        Z *= self.factor
        return Z


def fit_scaling(names: Sequence[str] | None, sample: Block) -> ColumnScaling:
    """Divide each column by its variance over its mean absolute deviation.

    That is free of units, as standardising is, but does not blow up rare words or pixels.
    """
    check_cells(sample, names)
    origins, factors = [], []
    for start in range(0, sample.shape[1], COLUMNS_AT_ONCE):
        X = dense(sample[:, start : start + COLUMNS_AT_ONCE])
        Z = X - X[0]  # so that a constant column is exactly 0
        mean = Z.mean(axis=0)
        Z -= mean
        np.abs(Z, out=Z)
        origins.append(X[0] + mean)
        factors.append(Z.sum(axis=0) / np.maximum(np.einsum("ij,ij->j", Z, Z), 1e-300))
    return ColumnScaling(np.concatenate(origins), np.concatenate(factors))


def narrowed(scaling: ColumnScaling, names: Sequence[str] | None, block: Block) -> Array:
    """n rows in n columns, with the distances that they have after scaling."""
    check_cells(block, names)
    n, d = block.shape
    products = np.zeros((n, n))
    for start in range(0, d, COLUMNS_AT_ONCE):
        span = slice(start, start + COLUMNS_AT_ONCE)
        Z = ColumnScaling(scaling.origin[span], scaling.factor[span])(dense(block[:, span]))
        products += Z @ Z.T
    # Centred or repeated rows make the matrix singular.
    products[np.diag_indices(n)] += 1e-12 * np.trace(products) or 1
    return np.linalg.cholesky(products)
