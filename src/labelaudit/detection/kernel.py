"""Features in which a curved class is an ellipsoid, and the column weights they suggest."""

import numpy as np

from labelaudit.coding.rows import Array

LANDMARKS = 384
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
        self.among_landmarks = np.exp(-distances / self.width)
        self.slopes = np.ascontiguousarray(landmarks.T * (2 / self.width))
        self.heights = (squares / self.width).astype(landmarks.dtype)

    def __call__(self, Z: Array) -> Array:
        exponent = Z @ self.slopes
        exponent -= self.heights
        exponent -= np.einsum("ij,ij->i", Z, Z)[:, None] / self.width
        # The floor keeps later products away from slow subnormal numbers.
        return np.exp(np.maximum(exponent, -20, out=exponent), out=exponent)


class KernelMap:
    """Nyström features of the Gaussian kernel, strongest first, with a mean square length of 1."""

    def __init__(self, sample: Array) -> None:
        self.similarity = Similarity(sample[:LANDMARKS].copy())
        among = self.similarity.among_landmarks
        mean = among.mean(axis=0)
        values, vectors = np.linalg.eigh(among - mean - mean[:, None] + mean.mean())
        kept = np.flatnonzero(values > 1e-4)[::-1][:KERNEL_COLUMNS]
        self.n_columns = len(kept)
        scale = np.sqrt(values[kept] * values[kept].sum() / len(among))
        self.directions = (vectors[:, kept] / scale).astype(sample.dtype)
        self.mean = mean.astype(sample.dtype)

    def __call__(self, Z: Array) -> Array:
        near = self.similarity(Z)
        near -= self.mean
        return near @ self.directions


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
    near = similarity(Z)
    root = np.sqrt(weights)[:, None]
    centred = (near - np.average(near, axis=0, weights=weights)) * root
    normal = centred.T @ centred + 0.5 * similarity.among_landmarks
    normal[np.diag_indices_from(normal)] += 1e-6
    fit = np.linalg.solve(normal, centred.T @ (targets * root)).astype(Z.dtype)
    probes, near = Z[-RELEVANCE_PROBES:], near[-RELEVANCE_PROBES:]
    squares = [
        np.square(near @ (c[:, None] * similarity.landmarks) - (near @ c)[:, None] * probes).mean(0)
        for c in fit.T
    ]
    return [half.sum(axis=0, dtype=np.float64) for half in np.split(np.array(squares), 2)]
