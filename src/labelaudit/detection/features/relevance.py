"""How much each column should count: the steeper a fit of the labels along it, the more."""

import numpy as np

from labelaudit.core.records import Array
from labelaudit.detection.features.nystroem import GaussianKernel

# Slopes count as real only beyond this multiple of what shuffled labels give.
CAUTION = 1.5
RELEVANCE_ROUNDS = 2
RELEVANCE_LANDMARKS = 256
RELEVANCE_PROBES = 600
# Columns of Y that are worth fitting; each costs a gradient at every probe.
RELEVANCE_OUTPUTS = 12


def relevance(Z: Array, Y: Array, weights: Array, blocks: Array) -> Array:
    """A factor for each column: how steeply a smooth fit of Y rises along it.

    Columns with the same number in `blocks` share one factor. A fit of shuffled labels shows how
    uneven the slopes are by chance, and the factors are evened out by as much; otherwise they
    would carry each row's own label past the leave-one-out.
    """
    targets = np.hstack([Y, np.random.default_rng(0).permutation(Y)])
    variances = np.einsum("ij,ij->j", Z, Z).astype(np.float64) + 1e-12
    factors = np.ones(Z.shape[1])
    for _ in range(RELEVANCE_ROUNDS):
        slopes, chance = _squared_slopes(Z * factors.astype(Z.dtype), targets, weights)
        slopes, chance = (
            (np.bincount(blocks, s * variances) / np.bincount(blocks, variances))[blocks]
            for s in (slopes, chance)
        )
        if not slopes.any():
            break
        doubt = min(1.0, CAUTION * np.square(chance).sum() / np.square(slopes).sum())
        factors = np.sqrt(factors * ((1 - doubt) * slopes / slopes.mean() + doubt))
    return factors / np.sqrt(np.average(factors**2, weights=variances))


def _squared_slopes(Z: Array, targets: Array, weights: Array) -> list[Array]:
    """Mean squared gradients of a kernel ridge fit, for each half of the targets."""
    similarity = GaussianKernel(Z[:RELEVANCE_LANDMARKS])
    near = similarity(Z)[:, 1:]
    root = np.sqrt(weights).astype(Z.dtype)[:, None]
    centred = (near - (weights / weights.sum()).astype(Z.dtype) @ near) * root
    normal = centred.T @ centred + 0.5 * similarity.among_landmarks
    normal[np.diag_indices_from(normal)] += 1e-6 + 1e-5 * normal.diagonal()
    fit = np.linalg.solve(normal, centred.T @ (targets * root).astype(Z.dtype)).astype(Z.dtype)
    probes, near = Z[-RELEVANCE_PROBES:], near[-RELEVANCE_PROBES:]
    # The gradient of Σ c·exp(−|z − l|²/s) is Σ c·exp(…)·(l − z), up to a factor.
    squares = [
        np.square(near @ (c[:, None] * similarity.landmarks) - (near @ c)[:, None] * probes).mean(0)
        for c in fit.T
    ]
    return [half.sum(axis=0, dtype=np.float64) for half in np.split(np.array(squares), 2)]
