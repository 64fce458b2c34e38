"""Principal components of blocks of like columns, such as embeddings, pixels or term weights."""

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from sklearn.utils.extmath import randomized_range_finder

from labelaudit.core.rows import Array, Block, square_lengths

# Up to this side an exact eigendecomposition is as quick as a randomised one.
EXACT_SIDE = 1024
# A row may be this many times longer than the 99th percentile before it is shortened.
LONGEST = 3.0
# A mean of up to so many times the spread costs no precision that matters, if it comes off late.
NEAR_ORIGIN = 10.0


def leading_directions(Z: Block, count: int) -> Array:
    """Up to `count` principal directions, (d, r), scaled to give rows a mean square length of 1.

    Z is centred already, or else sparse.
    """
    n, d = Z.shape
    basis = None
    if d > EXACT_SIDE or d > n or sparse.issparse(Z):
        # A few spare directions make the leading ones accurate, and one is for the mean.
        basis = randomized_range_finder(Z.T, size=min(count + 16, n, d), n_iter=2, random_state=0)
        Z = Z @ basis
        Z -= Z.mean(axis=0)
    values, vectors = np.linalg.eigh((Z.T @ Z).astype(np.float64))
    kept = np.flatnonzero(values > 1e-6 * values.max(initial=0))[::-1][:count]
    directions = vectors[:, kept] / np.sqrt(values[kept].sum() / n)
    return np.ascontiguousarray(directions if basis is None else basis @ directions, Z.dtype)


def typical_rows(X: Array) -> Array:
    """X without the rows that lie wildly far from the rest."""
    middle = np.nan_to_num(X[np.argsort(X.sum(axis=1))[len(X) // 2]])
    reach = np.fmax.reduce(np.abs(X - middle), axis=1, initial=0)
    limit = LONGEST * np.quantile(reach, 0.98, method="lower")
    return X[reach <= limit] if 0 < limit < reach.max() else X


def column_means(X: Array) -> Array:
    """Means that pass over gaps; 0 for a column that has only gaps."""
    present = ~np.isnan(X)
    return X.sum(axis=0, dtype=np.float64, where=present) / np.maximum(present.sum(axis=0), 1)


class DensePCA:
    """Centres a block, gives it one common scale, and keeps its leading components."""

    def __init__(self, sample: Array, count: int, dtype: DTypeLike) -> None:
        sample = typical_rows(sample)
        self.dtype = dtype
        self.mean = column_means(sample)
        centred = np.nan_to_num(self._centred(sample), copy=False)
        self.unit = float(max(centred.max(), -centred.min())) or 1.0
        centred /= self.unit
        self.directions = leading_directions(centred.astype(dtype, copy=False), count)
        lengths = np.linalg.norm(centred[:500] @ self.directions, axis=1)
        self.longest = LONGEST * max(float(np.quantile(lengths, 0.99)), 1)
        offset = np.linalg.norm(self.mean / self.unit)
        spread = np.linalg.norm(centred[:500], axis=1).mean()
        self.is_plain = 1e-9 < self.unit < 1e9 and offset <= NEAR_ORIGIN * spread

    def transform(self, X: Array, count: int | None) -> Array:
        """One product will do for most rows, and saves three passes over their cells."""
        if not self.is_plain:
            return self._guarded(X, count)
        directions = self.directions[:, :count] / self.unit
        with np.errstate(all="ignore"):
            Z = X.astype(self.dtype, copy=False) @ directions
            Z -= self.mean.astype(self.dtype) @ directions
            odd = ~(square_lengths(Z) <= self.longest**2)
        if odd.any():
            Z[odd] = self._guarded(X[odd], count)
        return Z

    def _guarded(self, X: Array, count: int | None) -> Array:
        """For rows with gaps, rows far out, and extreme units."""
        centred = self._centred(X)
        centred /= self.unit
        np.clip(centred, -1e6, 1e6, out=centred)
        directions = self.directions[:, :count]
        Z = centred.astype(self.dtype, copy=False) @ directions
        gaps = np.isnan(Z[:, :1]).any(axis=1)
        if gaps.any():
            Z[gaps] = np.nan_to_num(centred[gaps]) @ directions
        lengths = np.sqrt(square_lengths(Z))
        far = lengths > self.longest
        Z[far] *= self.longest / lengths[far, None]
        return Z

    def _centred(self, X: Array) -> Array:
        # A large offset must come off in the data's own precision.
        return X - self.mean.astype(np.result_type(X.dtype, self.dtype))


class TermPCA:
    """Orders the columns of a sparse block by frequency, and finds their leading components."""

    MAX_TERMS = 1 << 20
    MAX_REDUCED = 1 << 13  # only the commonest terms shape the components

    def __init__(self, sample: Block, count: int, dtype: DTypeLike) -> None:
        self.dtype = dtype
        frequency = np.bincount(sample.indices, minlength=sample.shape[1])
        self.columns = np.argsort(-frequency, kind="stable")[: self.MAX_TERMS].copy()
        self.n_recurring = int(np.clip(np.count_nonzero(frequency > 1), 1, self.MAX_REDUCED))
        terms = self.terms(sample)[:, : self.n_recurring]
        mean = np.asarray(terms.mean(axis=0), dtype).ravel()
        self.directions = leading_directions(terms, count)
        self.shift = mean @ self.directions

    def terms(self, X: Block) -> Block:
        """Rows of unit length, with the commonest columns first."""
        cells = np.nan_to_num(X.data.astype(np.float64), copy=False)
        row = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
        lengths = np.sqrt(np.bincount(row, cells * cells, X.shape[0]))
        cells /= np.where(lengths > 0, lengths, 1)[row]
        unit = sparse.csr_array((cells.astype(self.dtype), X.indices, X.indptr), X.shape)
        return unit[:, self.columns]

    def transform(self, terms: Block, count: int | None) -> Array:
        return terms[:, : self.n_recurring] @ self.directions[:, :count] - self.shift[:count]
