"""An ellipsoid for each class: the rank-one step of ΔR, with a ridge in place of ε.

A row z adds log(1 + q) to the log-determinant of a class, with q = zᵀ(G + λI)⁻¹z. In its own class,
where it has the weight w, q without the row is q/(1 − wq).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from labelaudit.core.rows import Array, square_lengths
from labelaudit.core.sorting import stable_order
from labelaudit.core.statistics import ClassStatistics, Gram, runs
from labelaudit.core.threads import parallel_map
from labelaudit.detection.features.space import Features, FeatureSpace
from labelaudit.detection.scorers.cholesky import inverse_factor
from labelaudit.detection.scorers.protocol import Cost, Metadata, Opinion
from labelaudit.targets.classes.class_target import ClassTarget

LINEAR_COLUMNS = 128
# All the ellipsoids of a scorer hold at most this many numbers; more classes get fewer columns.
CLASS_CELLS = 1 << 22
KERNEL_TOLERANCE = 0.04


def ellipsoid_name(tolerance: float, *, kernel: bool = False) -> str:
    return f"{'kernel ' * kernel}ellipsoids, λ={tolerance:.3g}"


@dataclass(frozen=True)
class EllipsoidScorer:
    factors: list[list[Array]]  # by class and tolerance
    tolerances: Sequence[float]
    n_columns: int
    kernel: bool

    cost = Cost.HIGH

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(ellipsoid_name(tolerance, kernel=self.kernel) for tolerance in self.tolerances)

    def __call__(self, features: Features, metadata: Metadata) -> Opinion:
        F = features.kernel if self.kernel else features.linear
        return Opinion(partial(self.score, F, metadata))

    def score(self, F: Array, metadata: Metadata, candidates: Array) -> list[Array]:
        """−log q at each tolerance."""
        F = np.ascontiguousarray(F[:, : self.n_columns])
        flat = candidates.ravel()
        order = stable_order(flat)
        members = order % len(F)
        lengths = square_lengths(F)[members]
        found = np.empty((len(self.tolerances), len(flat)), F.dtype)
        for code, span in runs(flat[order]):
            chosen = F.take(members[span], axis=0)
            for q, factor, tolerance in zip(
                found, self.factors[code], self.tolerances, strict=True
            ):
                q[span] = _square_image(chosen, factor)
                if factor.shape[1] < self.n_columns:  # the dual form: see `EllipsoidFit.solve`
                    q[span] = (lengths[span] - q[span]) / tolerance
        q = np.empty_like(found)
        q[:, order] = np.maximum(found, 1e-12)
        q = q.reshape(-1, *candidates.shape)
        # A row is in the statistics of its first candidate, unless a review has moved it.
        moved = (metadata.taught.codes != candidates[0]).any()
        own = slice(None) if moved else slice(1)
        left_out = metadata.left_out * (candidates[own] == metadata.taught.codes)
        q[:, own] /= np.maximum(1 - left_out * q[:, own], 1e-5)
        return list(-np.log(q))


class EllipsoidFit:
    """On the components at each of the `tolerances`, or else on the Nyström features."""

    def __init__(
        self, space: FeatureSpace, n_classes: int, tolerances: Sequence[float] | None = None
    ) -> None:
        self.dtype, self.kernel = space.prepare.dtype, tolerances is None
        self.tolerances = tolerances or [KERNEL_TOLERANCE]
        width = min(1 + len(space.variances), LINEAR_COLUMNS)
        if self.kernel and space.nystroem:
            width = space.nystroem.directions.shape[1]
        self.n_columns = min(width, int(np.sqrt(CLASS_CELLS / n_classes)))
        self.statistics = ClassStatistics(n_classes, self.n_columns)

    def add(self, features: Features, target: ClassTarget, weights: Array) -> None:
        F = features.kernel if self.kernel else features.linear
        self.statistics.add(F[:, : self.n_columns], target.codes, weights)

    def merge(self, other: "EllipsoidFit") -> None:
        self.statistics.merge(other.statistics)

    def solve(self) -> EllipsoidScorer:
        def factorise(gram: Gram) -> list[Array]:
            # With fewer rows Z than columns, λq = |z|² − |zᵀZᵀW|², where WWᵀ = (ZZᵀ + λI)⁻¹.
            Z, side = gram.few_rows(), gram.smaller_side()
            factors = [inverse_factor(side, t * np.eye(len(side))) for t in self.tolerances]
            return [(W if Z is None else Z.T @ W).astype(self.dtype, order="C") for W in factors]

        factors = parallel_map(factorise, self.statistics.grams)
        return EllipsoidScorer(factors, self.tolerances, self.n_columns, self.kernel)


def _square_image(Z: Array, factor: Array) -> Array:
    """|z·factor|² for each row. A square factor is triangular, so a quarter can be skipped."""
    half = len(factor) // 2
    if factor.shape[1] < len(factor) or half < 48 or len(Z) < 512:  # too small to gain by it
        return square_lengths(Z @ factor)
    top = square_lengths(Z[:, :half] @ factor[:half, :half])
    return top + square_lengths(Z @ factor[:, half:])
