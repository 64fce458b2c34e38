"""Leave-one-out ridge regression of any matrix Y: one ellipsoid that all labels share.

With weights w, the fit is f = zᵀA⁻¹ZᵀWY, where A = ZᵀWZ + P. Leaving row z out takes w·zzᵀ off A.
By the Sherman-Morrison formula its fit is then (f − h·y)/(1 − h), where h = w·zᵀA⁻¹z is its
leverage. So one factorisation gives the fit of every row without itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from scipy.linalg import block_diag

from labelaudit.core.rows import Array, Block, dense, square_lengths
from labelaudit.detection.features.space import Features, FeatureSpace
from labelaudit.detection.scorers.cholesky import inverse_factor
from labelaudit.detection.scorers.protocol import Cost, Metadata, Opinion, pick
from labelaudit.targets.target import Target

LINEAR_TOLERANCE = 2.0
KERNEL_TOLERANCE = 0.2


@dataclass(frozen=True)
class Ridge:
    """A fitted regression. Features are matrices side by side, so that a sparse one stays so."""

    factor: Array  # W, with WWᵀ = A⁻¹
    coefficients: Array

    def predict(self, parts: Sequence[Block], Y: Block, left_out: Array) -> Array:
        """The fit of each row, without the weight `left_out` that it has in the regression."""
        fitted = _product(parts, self.coefficients)
        inside = np.flatnonzero(left_out)
        if len(inside):
            members = parts if len(inside) == len(left_out) else [F[inside] for F in parts]
            leverage = np.zeros(len(left_out), fitted.dtype)
            leverage[inside] = left_out[inside] * square_lengths(_product(members, self.factor))
            np.minimum(leverage, 0.9999, out=leverage)  # rounding can take it past 1
            cells = sparse.coo_array(Y)
            fitted[cells.row, cells.col] -= leverage[cells.row] * cells.data
            fitted /= 1 - leverage[:, None]
        return fitted

    def uncertainty(self, parts: Sequence[Block], left_out: Array) -> Array:
        """zᵀA⁻¹z without the row: the variance of its fit, in units of that of the noise."""
        q = square_lengths(_product(parts, self.factor))
        return q / np.maximum(1 - left_out * q, 1e-4)


class NormalEquations:
    """ZᵀWZ and YᵀWZ, which add up over blocks of rows."""

    def __init__(self, n_columns: int, n_outputs: int) -> None:
        self.gram = np.zeros((n_columns, n_columns))
        self.moments = np.zeros((n_outputs, n_columns))

    def add(self, parts: Sequence[Block], Y: Block, weights: Array) -> None:
        root = np.sqrt(weights).astype(parts[0].dtype)[:, None]
        scaled, outputs = [(span, F * root) for span, F in _spans(parts)], (Y * root).T
        for i, (rows, F) in enumerate(scaled):
            self.moments[:, rows] += dense(outputs @ F, None)
            for columns, other in scaled[: i + 1]:
                self.gram[rows, columns] += dense(F.T @ other, None)

    def merge(self, other: "NormalEquations") -> None:
        self.gram += other.gram
        self.moments += other.moments

    def solve(self, penalty: Array, dtype: DTypeLike) -> Ridge:
        factor = inverse_factor(self.gram, penalty)
        coefficients = factor @ (factor.T @ self.moments.T)
        return Ridge(factor.astype(dtype, order="C"), coefficients.astype(dtype))


@dataclass(frozen=True)
class RidgeScorer:
    ridge: Ridge
    kernel: bool

    @property
    def names(self) -> tuple[str, ...]:
        return ("kernel ridge", "log kernel ridge") if self.kernel else ("ridge", "log ridge")

    @property
    def cost(self) -> Cost:
        return Cost.MEDIUM if self.kernel else Cost.LOW

    def __call__(self, features: Features, metadata: Metadata) -> Opinion:
        parts = [features.similarities] if self.kernel else features.additive
        fitted = self.ridge.predict(parts, metadata.taught.matrix(), metadata.left_out)
        return Opinion(partial(score_fit, fitted), screen=fitted)


def score_fit(fitted: Array, candidates: Array) -> list[Array]:
    """A regression's (n, k) fit of the class indicators, as two scores."""
    # The fit is a rough probability that may fall below 0. Bent smoothly upward from about 0.06,
    # its logarithm is a rough code length.
    fit = pick(fitted, candidates)
    positive = 0.5 * (fit + np.sqrt(fit**2 + 0.015))
    return [fit, np.log(positive + 0.003)]


class RidgeFit:
    """On the components and splines, or on the Nyström features. `scale` multiplies the penalty."""

    def __init__(self, space: FeatureSpace, n_outputs: int, scale: float, *, kernel: bool) -> None:
        self.dtype = space.prepare.dtype
        self.nystroem = space.nystroem if kernel else None
        if self.nystroem:
            penalty = KERNEL_TOLERANCE * np.eye(self.nystroem.directions.shape[1])
        else:
            splines = [space.splines.penalty] if space.splines else []
            penalty = LINEAR_TOLERANCE * block_diag(np.eye(1 + len(space.variances)), *splines)
        self.penalty = scale * penalty
        self.equations = NormalEquations(len(penalty), n_outputs)

    def add(self, features: Features, target: Target, weights: Array) -> None:
        parts = [features.kernel] if self.nystroem else features.additive
        self.equations.add(parts, target.matrix(), weights)

    def merge(self, other: "RidgeFit") -> None:
        self.equations.merge(other.equations)

    def solve(self) -> RidgeScorer:
        ridge = self.equations.solve(self.penalty, self.dtype)
        if self.nystroem:  # scoring can then start from the similarities, and save a product
            turn = self.nystroem.directions
            ridge = replace(
                ridge, factor=turn @ ridge.factor, coefficients=turn @ ridge.coefficients
            )
        return RidgeScorer(ridge, kernel=self.nystroem is not None)


def _spans(parts: Sequence[Block]) -> list[tuple[slice, Block]]:
    ends = np.cumsum([F.shape[1] for F in parts])
    return [(slice(end - F.shape[1], end), F) for end, F in zip(ends, parts, strict=True)]


def _product(parts: Sequence[Block], matrix: Array) -> Array:
    first, *others = (F @ matrix[span] for span, F in _spans(parts))
    for more in others:
        first += more
    return first
