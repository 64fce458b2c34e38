"""Features in which a curved class is an ellipsoid, and the column weights they suggest."""

import numpy as np
from scipy.linalg import block_diag

from labelaudit.core.rows import Array

LANDMARKS = 383
KERNEL_COLUMNS = 255
# The kernel's width, in median squared distances between rows.
WIDTH = 1.8
# Slopes count as real only beyond this multiple of what shuffled labels give.
CAUTION = 1.5
RELEVANCE_ROUNDS = 2
RELEVANCE_LANDMARKS = 256
RELEVANCE_PROBES = 600
RELEVANCE_OUTPUTS = 12


class Similarity:
    """exp(−|z − l|²/s) between rows z and landmarks l."""

    def __init__(self, landmarks: Array) -> None:
        self.landmarks = landmarks
        exact = landmarks.astype(np.float64)
        squares = np.einsum("ij,ij->i", exact, exact)
        distances = np.maximum(squares[:, None] + squares - 2 * exact @ exact.T, 0)
        apart = distances[::4][distances[::4] > 1e-9]
        self.width = WIDTH * float(np.median(apart)) if len(apart) else 1.0
        self.longest = squares.max()
        self.among_landmarks = np.exp(-distances / self.width)
        # With 1 and |z|² as two more columns of z, the whole exponent is one product.
        form = np.vstack([2 * exact.T, -squares, -np.ones(len(exact))]) / self.width
        self.form = np.pad(form, ((0, 0), (1, 0))).astype(landmarks.dtype)

    def __call__(self, Z: Array) -> Array:
        """(n, 1 + landmarks): a column of ones, then the similarities."""
        squares = np.einsum("ij,ij->i", Z, Z)
        exponent = np.column_stack([Z, np.ones_like(squares), squares]) @ self.form
        # A floor keeps later products away from slow subnormal numbers.
        if 2 * (squares.max(initial=0) + self.longest) > 40 * self.width:
            np.maximum(exponent, -40, out=exponent)
        return np.exp(exponent, out=exponent)


class KernelMap:
    """Nyström features of the Gaussian kernel, strongest first, with a mean square length of 1.

    They are `similarity(Z) @ directions`, after a first feature that is constant.
    """

    def __init__(self, sample: Array, constant: float) -> None:
        self.similarity = Similarity(sample[:LANDMARKS].copy())
        among = self.similarity.among_landmarks
        mean = among.mean(axis=0)
        values, vectors = np.linalg.eigh(among - mean - mean[:, None] + mean.mean())
        kept = np.flatnonzero(values > 1e-4)[::-1][:KERNEL_COLUMNS]
        scale = np.sqrt(values[kept] * values[kept].sum() / len(among))
        directions = block_diag(constant, vectors[:, kept] / scale)
        directions[0] -= mean @ directions[1:]  # the column of ones also does the centring
        self.directions = directions.astype(sample.dtype)


def relevance(Z: Array, codes: Array, weights: Array, blocks: Array) -> Array:
    """A factor for each column: how steeply a smooth fit of the labels rises along it.

    Columns with the same number in `blocks` share one factor. A fit of shuffled labels shows how
    uneven the slopes are by chance, and the factors are evened out by as much; otherwise they
    would carry each row's own label past the leave-one-out.
    """
    rng = np.random.default_rng(0)
    n_classes = codes.max() + 1
    targets = np.eye(n_classes, min(n_classes, RELEVANCE_OUTPUTS))
    if n_classes > RELEVANCE_OUTPUTS:
        targets = rng.standard_normal(targets.shape)
    targets = targets[:, 1:] if n_classes == 2 else targets
    targets = np.hstack([targets[codes], targets[rng.permutation(codes)]])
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
    similarity = Similarity(Z[:RELEVANCE_LANDMARKS])
    near = similarity(Z)[:, 1:]
    root = np.sqrt(weights).astype(Z.dtype)[:, None]
    centred = (near - (weights / weights.sum()).astype(Z.dtype) @ near) * root
    normal = centred.T @ centred + 0.5 * similarity.among_landmarks
    normal[np.diag_indices_from(normal)] += 1e-6 + 1e-5 * normal.diagonal()
    fit = np.linalg.solve(normal, centred.T @ (targets * root).astype(Z.dtype)).astype(Z.dtype)
    probes, near = Z[-RELEVANCE_PROBES:], near[-RELEVANCE_PROBES:]
    squares = [
        np.square(near @ (c[:, None] * similarity.landmarks) - (near @ c)[:, None] * probes).mean(0)
        for c in fit.T
    ]
    return [half.sum(axis=0, dtype=np.float64) for half in np.split(np.array(squares), 2)]
