"""Views: ways of coding a row by class, each with an exact rank-one leave-one-out.

A view takes in blocks and merges like any statistics, is `finish`ed once, and then scores rows.
Scores are higher for a cheaper class, and come at several tolerances λ, in units of the mean
squared row length. `own` is the weight with which each row is in the statistics, to be left out.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from labelaudit.coding.rows import Array, Block, dense
from labelaudit.coding.statistics import ClassStatistics, Gram, runs
from labelaudit.coding.threads import parallel_map


def class_sums(F: Block, codes: Array, weights: Array, n_classes: int) -> Array:
    """(k, m) weighted sums of each class's rows."""
    n = len(codes)
    members = sparse.csc_array((weights.astype(F.dtype), codes, np.arange(n + 1)), (n_classes, n))
    return dense(members @ F)


class SharedEllipsoid:
    """One ellipsoid for all classes, which differ by their means: a ridge fit of the labels.

    With h the leverage of a row, its fit f without itself is (f − h·y)/(1 − h).
    """

    def __init__(self, n_classes: int, n_columns: int, tolerance: float) -> None:
        self.tolerance = tolerance
        self.gram = np.zeros((n_columns, n_columns))
        self.sums = np.zeros((n_classes, n_columns))

    def add(self, F: Block, codes: Array, weights: Array) -> None:
        self.sums += class_sums(F, codes, weights, len(self.sums))
        weighted = F * np.sqrt(weights).astype(F.dtype)[:, None]
        self.gram += dense(weighted.T @ weighted, None)

    def merge(self, other: "SharedEllipsoid") -> None:
        self.gram += other.gram
        self.sums += other.sums

    def finish(self, dtype: Any) -> None:
        root = inverse_root(self.gram, self.tolerance)
        self.root, self.fit = root.astype(dtype), (root @ (root.T @ self.sums.T)).astype(dtype)
        del self.gram, self.sums

    def scores(self, F: Block, codes: Array, own: Array) -> Array:
        """(n, k) fitted class indicators."""
        fitted = F @ self.fit
        inside = np.flatnonzero(own)
        if len(inside):
            whitened = (F if len(inside) == len(own) else F[inside]) @ self.root
            leverage = np.zeros(len(own), fitted.dtype)
            leverage[inside] = own[inside] * np.einsum("ij,ij->i", whitened, whitened)
            np.minimum(leverage, 0.9999, out=leverage)
            fitted[inside, codes[inside]] -= leverage[inside]
            fitted /= 1 - leverage[:, None]
        return fitted


class ClassEllipsoids:
    """An ellipsoid for each class. A row adds log(1 + q) to its size, q = zᵀ(G + λI)⁻¹z.

    In the row's own class, q without the row is q/(1 − q).
    """

    def __init__(self, n_classes: int, n_columns: int, tolerances: Sequence[float]) -> None:
        self.tolerances = np.array(tolerances)
        self.statistics = ClassStatistics(n_classes, n_columns)

    def add(self, F: Array, codes: Array, weights: Array) -> None:
        self.statistics.add(F, codes, weights)

    def merge(self, other: "ClassEllipsoids") -> None:
        self.statistics.merge(other.statistics)

    def finish(self, dtype: Any) -> None:
        def factorise(gram: Gram) -> tuple[Array, Array]:
            values, vectors = gram.spectrum()
            inverses = 1 / (values[:, None] + self.tolerances)
            if len(values) < gram.n_columns:  # the rest of the row's length counts 1/λ
                inverses -= 1 / self.tolerances
            return vectors.astype(dtype), inverses.astype(dtype)

        self.factors = parallel_map(factorise, self.statistics.grams)
        self.counts = self.statistics.counts
        del self.statistics

    def distances(self, F: Array, candidates: Array, own: Array) -> Array:
        """(tolerances, s, n) values of q for (s, n) candidates, the first being the row's class."""
        flat = candidates.ravel()
        order = np.argsort(flat.astype(np.int16), kind="stable")
        members = order % len(F)
        outside = (np.einsum("ij,ij->i", F, F)[:, None] / self.tolerances).astype(F.dtype)
        found = np.empty((len(flat), len(self.tolerances)), F.dtype)
        for code, span in runs(flat[order]):
            vectors, inverses = self.factors[code]
            along = F.take(members[span], axis=0) @ vectors
            np.matmul(np.square(along, out=along), inverses, out=found[span])
            if len(inverses) < F.shape[1]:
                found[span] += outside[members[span]]
        q = np.empty((len(self.tolerances), len(flat)), F.dtype)
        q[:, order] = np.maximum(found, 1e-12).T
        q = q.reshape(-1, *candidates.shape)
        q[:, 0] /= np.maximum(1 - own * q[:, 0], 1e-5)
        return q


def inverse_root(gram: Array, tolerance: float) -> Array:
    """An upper triangular W with W Wᵀ = (G + λI)⁻¹."""
    # Sums of float32 products are uncertain by about this much, which λ must cover.
    ridge = max(tolerance, 1e-7 * np.trace(gram))
    return _invert_lower(np.linalg.cholesky(gram + ridge * np.eye(len(gram)))).T


def _invert_lower(L: Array) -> Array:
    # By halves: numpy has no triangular inverse, and scipy's holds the GIL and its own BLAS.
    half = len(L) // 2
    if half < 32:
        return np.linalg.inv(L)
    inverse = np.zeros_like(L)
    inverse[:half, :half] = top = _invert_lower(L[:half, :half])
    inverse[half:, half:] = bottom = _invert_lower(L[half:, half:])
    inverse[half:, :half] = -bottom @ (L[half:, :half] @ top)
    return inverse
