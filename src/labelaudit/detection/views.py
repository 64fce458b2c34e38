"""Views: ways of coding a row by class, each with an exact leave-one-out.

A view takes in blocks and merges like any statistics, is `finish`ed once, and then scores rows.
Tolerances λ are in units of the mean squared row length. `own` is the weight with which each row
is in the statistics, and so the weight to leave out.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from labelaudit.core.rows import Array, Block, dense
from labelaudit.core.statistics import ClassStatistics, Gram, class_sums, runs
from labelaudit.core.threads import parallel_map


class SharedEllipsoid:
    """One ellipsoid for all classes, which differ by their means: a ridge fit of the labels.

    With h the leverage of a row, its fit f without itself is (f − h·y)/(1 − h). Features come as
    a list of matrices side by side, so that a sparse one stays sparse.
    """

    def __init__(self, n_classes: int, penalty: Array) -> None:
        self.penalty = penalty
        self.gram = np.zeros(penalty.shape)
        self.sums = np.zeros((n_classes, len(penalty)))

    def add(self, parts: Sequence[Block], codes: Array, weights: Array) -> None:
        self.sums += np.hstack([class_sums(F, codes, len(self.sums), weights) for F in parts])
        root = np.sqrt(weights).astype(parts[0].dtype)[:, None]
        scaled = [(span, F * root) for span, F in _spans(parts)]
        for i, (rows, F) in enumerate(scaled):
            for columns, other in scaled[: i + 1]:
                self.gram[rows, columns] += dense(F.T @ other, None)

    def merge(self, other: "SharedEllipsoid") -> None:
        self.gram += other.gram
        self.sums += other.sums

    def finish(self, dtype: Any) -> None:
        root = inverse_root(self.gram, self.penalty)
        self.root: Array = root.astype(dtype)
        self.fit: Array = (root @ (root.T @ self.sums.T)).astype(dtype)
        del self.gram, self.sums, self.penalty

    def absorb(self, directions: Array) -> None:
        """From now on take the features before their product with `directions`, and so save it."""
        self.root, self.fit = directions @ self.root, directions @ self.fit

    def scores(self, parts: Sequence[Block], codes: Array, own: Array) -> Array:
        """(n, k) fitted class indicators."""
        fitted = _product(parts, self.fit)
        inside = np.flatnonzero(own)
        if len(inside):
            members = parts if len(inside) == len(own) else [F[inside] for F in parts]
            leverage = np.zeros(len(own), fitted.dtype)
            leverage[inside] = own[inside] * square_lengths(_product(members, self.root))
            np.minimum(leverage, 0.9999, out=leverage)
            fitted[inside, codes[inside]] -= leverage[inside]
            fitted /= 1 - leverage[:, None]
        return fitted


class ClassEllipsoids:
    """An ellipsoid for each class. A row adds log(1 + q) to its size, q = zᵀ(G + λI)⁻¹z.

    In the row's own class, q without the row is q/(1 − q).
    """

    def __init__(self, n_classes: int, n_columns: int, tolerances: Sequence[float]) -> None:
        self.n_columns, self.tolerances = n_columns, tolerances
        self.statistics = ClassStatistics(n_classes, n_columns)

    def add(self, F: Array, codes: Array, weights: Array) -> None:
        self.statistics.add(F[:, : self.n_columns], codes, weights)

    def merge(self, other: "ClassEllipsoids") -> None:
        self.statistics.merge(other.statistics)

    def finish(self, dtype: Any) -> None:
        def factorise(gram: Gram) -> list[Array]:
            # With fewer rows Z than columns, λq = |z|² − |zᵀZᵀW|², where WWᵀ = (ZZᵀ + λI)⁻¹.
            Z, side = gram.few_rows(), gram.smaller_side()
            roots = [inverse_root(side, t * np.eye(len(side))) for t in self.tolerances]
            return [(root if Z is None else Z.T @ root).astype(dtype) for root in roots]

        self.factors = parallel_map(factorise, self.statistics.grams)
        del self.statistics

    def scores(self, F: Array, candidates: Array, own: Array) -> Array:
        """(tolerances, s, n) values of −log q for (s, n) candidates, the row's own class first."""
        F = np.ascontiguousarray(F[:, : self.n_columns])
        flat = candidates.ravel()
        order = np.argsort(flat.astype(np.int16), kind="stable")
        members = order % len(F)
        lengths = square_lengths(F)[members]
        found = np.empty((len(self.tolerances), len(flat)), F.dtype)
        for code, span in runs(flat[order]):
            chosen = F.take(members[span], axis=0)
            for q, root, tolerance in zip(found, self.factors[code], self.tolerances, strict=True):
                q[span] = _square_image(chosen, root)
                if root.shape[1] < self.n_columns:
                    q[span] = (lengths[span] - q[span]) / tolerance
        q = np.empty_like(found)
        q[:, order] = np.maximum(found, 1e-12)
        q = q.reshape(-1, *candidates.shape)
        q[:, 0] /= np.maximum(1 - own * q[:, 0], 1e-5)
        return -np.log(q)


class TermFrequencies:
    """An adaptive code for each class over sparse terms: a term costs −log of its share there.

    A row is left out by taking its own terms off the counts of its class.
    """

    def __init__(self, n_classes: int, n_columns: int, smoothing: float) -> None:
        self.smoothing = smoothing
        self.counts = np.zeros((n_columns, n_classes))

    def add(self, F: Block, codes: Array, weights: Array) -> None:
        lengths = np.diff(F.indptr)
        cells = F.indices.astype(np.intp) * self.counts.shape[1] + np.repeat(codes, lengths)
        np.add.at(self.counts.ravel(), cells, F.data * np.repeat(weights, lengths))

    def merge(self, other: "TermFrequencies") -> None:
        self.counts += other.counts

    def finish(self, dtype: Any) -> None:
        # Smoothing in proportion to size makes an unseen term cost the same in every class.
        sizes = self.counts.sum(axis=0) + 1e-3
        self.floors = self.smoothing * sizes / sizes.mean()
        self.totals = sizes + self.floors * len(self.counts)
        self.counts += self.floors
        self.log_counts: Array = self.counts.astype(dtype, copy=False)
        np.log(self.log_counts, out=self.log_counts)
        del self.counts

    def scores(self, F: Block, codes: Array, own: Array) -> Array:
        """(n, k) negative code lengths, in nats."""
        n = len(codes)
        row = np.repeat(np.arange(n), np.diff(F.indptr))
        code, mass = codes[row], np.bincount(row, F.data, n)
        saved = F @ self.log_counts
        saved -= np.outer(mass, np.log(self.totals))
        counts = np.exp(self.log_counts[F.indices, code]) - own[row] * F.data
        without = np.bincount(row, F.data * np.log(np.maximum(counts, self.floors[code])), n)
        totals = np.maximum(self.totals[codes] - own * mass, self.floors[codes])
        saved[np.arange(n), codes] = without - mass * np.log(totals)
        return saved


def square_lengths(Z: Array) -> Array:
    return np.einsum("ij,ij->i", Z, Z)


def _square_image(Z: Array, root: Array) -> Array:
    """|z·root|² for each row. A large square root is triangular, so a quarter can be skipped."""
    half = len(root) // 2
    if root.shape[1] < len(root) or half < 48 or len(Z) < 512:
        return square_lengths(Z @ root)
    return square_lengths(Z[:, :half] @ root[:half, :half]) + square_lengths(Z @ root[:, half:])


def inverse_root(gram: Array, penalty: Array) -> Array:
    """An upper triangular W with WWᵀ = (G + P)⁻¹. Only the lower triangle of G is read."""
    total = gram + penalty
    # Sums of float32 products are uncertain by about this much, which the penalty must cover.
    total.flat[:: len(total) + 1] += 1e-6 * gram.diagonal()
    return _invert_lower(np.linalg.cholesky(total)).T


def _invert_lower(L: Array) -> Array:
    # By halves: numpy has no triangular inverse, and scipy's holds the GIL and its own BLAS.
    half = len(L) // 2
    if half < 24:
        return np.linalg.inv(L)
    inverse = np.zeros_like(L)
    inverse[:half, :half] = top = _invert_lower(L[:half, :half])
    inverse[half:, half:] = bottom = _invert_lower(L[half:, half:])
    inverse[half:, :half] = -bottom @ (L[half:, :half] @ top)
    return inverse


def _spans(parts: Sequence[Block]) -> list[tuple[slice, Block]]:
    ends = np.cumsum([F.shape[1] for F in parts])
    return [(slice(end - F.shape[1], end), F) for end, F in zip(ends, parts, strict=True)]


def _product(parts: Sequence[Block], matrix: Array) -> Array:
    first, *others = (F @ matrix[span] for span, F in _spans(parts))
    for more in others:
        first += more
    return first
