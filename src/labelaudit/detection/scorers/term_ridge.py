"""Ridge regression on every term of a sparse block, which long documents need.

An exact leave-one-out would cost n³. Instead a hash of its terms puts each row in a fold, and one
run of conjugate gradients on the dual problem fits the regressions of all folds side by side.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from labelaudit.core.hashing import term_keys
from labelaudit.core.rows import Array, Block, dense, stack
from labelaudit.detection.features.space import Features
from labelaudit.detection.scorers.protocol import Cost, Metadata, Opinion
from labelaudit.detection.scorers.ridge import score_fit
from labelaudit.targets.target import Target

FOLDS = 5
TOLERANCE = 1.0
# Stopping early only adds to the penalty, and later steps no longer change the ranking.
STEPS = 6
# The cost grows with the number of classes. With more, the components and naive Bayes must do.
MAX_OUTPUTS = 24


@dataclass(frozen=True)
class TermRidgeScorer:
    coefficients: Array  # (folds, terms, k)
    intercepts: Array  # (folds, k)

    names = ("term ridge", "log term ridge")
    cost = Cost.LOW

    def __call__(self, features: Features, metadata: Metadata) -> Opinion:
        return Opinion(partial(score_fit, self.predict(features.terms)))

    def predict(self, terms: Block) -> Array:
        folds = term_keys(terms) % np.uint64(len(self.intercepts))
        fitted = self.intercepts[folds]
        for fold, coefficients in enumerate(self.coefficients):
            fitted[folds == fold] += terms[folds == fold] @ coefficients
        return fitted


class TermRidgeFit:
    """Without `cross_fit`, there is one regression, for judging rows that are not in it."""

    def __init__(self, *, cross_fit: bool) -> None:
        self.n_folds = FOLDS if cross_fit else 1
        self.blocks: list[tuple[Block, Array, Array]] = []

    def add(self, features: Features, target: Target, weights: Array) -> None:
        used = weights > 0
        self.blocks.append((features.terms[used], dense(target.matrix()[used]), weights[used]))

    def merge(self, other: "TermRidgeFit") -> None:
        self.blocks += other.blocks

    def solve(self) -> TermRidgeScorer:
        blocks, targets, weights = zip(*self.blocks, strict=True)
        T, Y = sparse.csr_array(stack(blocks)), np.vstack(targets)
        folds = term_keys(T) % np.uint64(self.n_folds)
        teaches = (folds[:, None] != np.arange(self.n_folds)) | (self.n_folds == 1)
        W = np.concatenate(weights)[:, None] * teaches
        shares = W / np.maximum(W.sum(axis=0), 1e-12)
        # Everything below has a column for each fold and class.
        k = Y.shape[1]
        means = (shares.T @ Y).ravel().astype(T.dtype)
        centres = T.T @ shares.astype(T.dtype)
        root = np.repeat(np.sqrt(W), k, axis=1).astype(T.dtype)
        residual = (np.tile(Y.astype(T.dtype), self.n_folds) - means) * root
        dual = _conjugate_gradients(T, centres, root, residual) * root
        by_fold = zip(centres.T, np.split(dual, self.n_folds, axis=1), strict=True)
        coefficients = np.array([T.T @ a - np.outer(c, a.sum(axis=0)) for c, a in by_fold])
        intercepts = means.reshape(-1, k) - np.einsum("tf,ftk->fk", centres, coefficients)
        return TermRidgeScorer(coefficients, intercepts)


def _conjugate_gradients(T: Block, centres: Array, root: Array, residual: Array) -> Array:
    """α for each column, where (ZZᵀ + λI)α = residual and Z = root·(T − its fold's centre)."""
    k = root.shape[1] // centres.shape[1]
    # The centring is done on the rows' side, where the arrays are far smaller.
    toward = np.repeat(T @ centres, k, axis=1)
    squares = np.repeat(np.square(centres).sum(axis=0), k)
    direction, dual = residual.copy(), np.zeros_like(residual)
    size = np.square(residual).sum(axis=0)
    for _ in range(STEPS):
        weighted = direction * root
        image = T @ (T.T @ weighted)
        image -= (toward - squares) * weighted.sum(axis=0) + (toward * weighted).sum(axis=0)
        image = image * root + TOLERANCE * direction
        step = size / ((direction * image).sum(axis=0) + 1e-20)
        dual += step * direction
        residual = residual - step * image
        last, size = size, np.square(residual).sum(axis=0)
        direction = residual + size / (last + 1e-20) * direction
    return dual
