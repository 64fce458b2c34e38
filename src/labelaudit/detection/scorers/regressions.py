"""The ridge regressions of Y, asked for their fits and not for scores of classes."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from labelaudit.core.rows import Array, Block
from labelaudit.detection.features.plain_columns import polynomial
from labelaudit.detection.features.space import Features, FeatureSpace
from labelaudit.detection.scorers.protocol import Metadata
from labelaudit.detection.scorers.ridge import (
    KERNEL_TOLERANCE,
    LINEAR_TOLERANCE,
    NormalEquations,
    Ridge,
)
from labelaudit.detection.scorers.term_ridge import TermRidgeFit, TermRidgeScorer
from labelaudit.targets.regressed import Fits
from labelaudit.targets.target import Target

# Factors on the penalties of the linear and the kernel features. One set of normal equations
# serves them all. Numbers can be far more precise than tags, and repay a closer fit. For tags the
# splines stay stiff, or two wrong rows at the end of a column would bend them to their side.
PENALTIES = {
    "number": ((1.0, 1.0), (0.03, 0.03), (1e5, 0.1), (10.0, 10.0)),
    "tags": ((10.0, 10.0), (30.0, 1.0)),
}
LINE_TOLERANCE, POLYNOMIAL_TOLERANCE = 1e-3, 0.03
# The plain columns on which the spread of numbers may depend, beside the leading components.
SPREAD_COLUMNS = 12
# The regression on all terms costs in proportion to the columns of Y.
MAX_TERM_OUTPUTS = 128


@dataclass(frozen=True)
class Regressions:
    ridges: list[Ridge]
    plain: list[Ridge]  # for numbers: a line and a polynomial in the plain columns
    terms: TermRidgeScorer | None
    worth: Array  # (plain columns, columns of Y) the variance that each alone explains in the line

    def score(self, features: Features, metadata: Metadata) -> Fits:
        parts, left_out, Y = _parts(features), metadata.left_out, metadata.taught.matrix()
        views = [ridge.predict(parts, Y, left_out) for ridge in self.ridges]
        if self.terms:
            views.append(self.terms.predict(features.terms))
        if not self.plain:
            nothing = np.zeros((len(left_out), 0))
            return Fits(np.stack(views, axis=1), *[nothing] * 5)
        plain = features.plain
        pairs = zip(self.plain, _plain_parts(features.space, plain), strict=True)
        line, curved = (ridge.predict([F], Y, left_out) for ridge, F in pairs)
        leading = np.hstack([features.leading, np.nan_to_num(plain[:, 1 : 1 + SPREAD_COLUMNS])])
        uncertainty = self.ridges[0].uncertainty(parts, left_out)
        gaps, lost = _gaps(features.space, plain), np.isnan(plain) @ self.worth[: plain.shape[1]]
        return Fits(
            np.stack([*views, line, curved], axis=1), line, uncertainty, leading, gaps, lost
        )


class RegressionsFit:
    def __init__(self, space: FeatureSpace, kind: str, n_outputs: int, *, grouped: bool) -> None:
        self.dtype, self.factors = space.prepare.dtype, PENALTIES[kind]
        splines = [space.splines.penalty] if space.splines else []
        self.linear = LINEAR_TOLERANCE * block_diag(1e-3, np.eye(len(space.variances)), *splines)
        n_kernel = space.nystroem.directions.shape[1] if space.nystroem else 0
        self.kernel = KERNEL_TOLERANCE * np.eye(n_kernel)
        self.equations = NormalEquations(len(self.linear) + n_kernel, n_outputs)
        examples = (
            _plain_parts(space, np.ones((1, 1 + len(space.plain.columns)))) if space.plain else []
        )
        self.plain = [NormalEquations(F.shape[1], n_outputs) for F in examples]
        has_terms = space.term_widths and n_outputs <= MAX_TERM_OUTPUTS
        self.terms = TermRidgeFit(cross_fit=not grouped) if has_terms else None
        self.space = space

    def add(self, block: Block, target: Target, weights: Array) -> None:
        features, Y = self.space(block), target.matrix()
        self.equations.add(_parts(features), Y.astype(self.dtype), weights)
        if self.plain:
            for equations, F in zip(
                self.plain, _plain_parts(self.space, features.plain), strict=True
            ):
                equations.add([F], Y, weights)
        if self.terms:
            self.terms.add(features, target, weights)

    def merge(self, other: "RegressionsFit") -> None:
        for ours, more in zip(
            [self.equations, *self.plain], [other.equations, *other.plain], strict=True
        ):
            ours.merge(more)
        if self.terms and other.terms:
            self.terms.merge(other.terms)

    def solve(self) -> Regressions:
        # The splines add up to the constant, so the rounding of their sums needs more cover.
        rounding = np.diag(2e-5 * self.equations.gram.diagonal())
        penalties = (
            block_diag(a * self.linear, b * self.kernel) + rounding for a, b in self.factors
        )
        pairs = zip(self.plain, (LINE_TOLERANCE, POLYNOMIAL_TOLERANCE), strict=False)
        plain = [equations.solve(t * np.eye(len(equations.gram)), float) for equations, t in pairs]
        return Regressions(
            [self.equations.solve(penalty, self.dtype) for penalty in penalties],
            plain,
            self.terms.solve() if self.terms else None,
            _worth(plain[0], self.plain[0].gram[0, 0]) if plain else np.empty((0, 0)),
        )


def _parts(features: Features) -> list[Block]:
    return [*features.additive, *([features.kernel] if features.space.nystroem else [])]


def _plain_parts(space: FeatureSpace, plain: Array) -> list[Array]:
    """Gaps are at the median, and marked, so that they do not bend the fit of the other rows."""
    filled, gaps = np.nan_to_num(plain), _gaps(space, plain)
    return [np.hstack([F, gaps]) for F in (filled, polynomial(filled))]


def _gaps(space: FeatureSpace, plain: Array) -> Array:
    assert space.plain is not None
    return np.isnan(plain[:, 1 + space.plain.gapped])


def _worth(line: Ridge, n_rows: float) -> Array:
    """How much the mean squared error would grow without each column."""
    inverse_diagonal = np.square(line.factor).sum(axis=1, keepdims=True)
    return line.coefficients**2 / inverse_diagonal / max(n_rows, 1e-12)
