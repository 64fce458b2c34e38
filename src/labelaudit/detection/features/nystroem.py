"""Nyström features of a Gaussian kernel, in which a curved class is an ellipsoid.

scikit-learn's `Nystroem` neither centres nor orders its features, and the scorers need both: they
take the leading ones, with tolerances in units of their length.
"""

import numpy as np
from scipy.linalg import block_diag

from labelaudit.core.rows import Array

# With the constant column these are 384 and 256, sizes that suit BLAS.
LANDMARKS = 383
KERNEL_COLUMNS = 255
# The kernel's width, in median squared distances between rows.
WIDTH = 1.8


class GaussianKernel:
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
            np.clip(exponent, -40, 1, out=exponent)
        return np.exp(exponent, out=exponent)


class NystroemMap:
    """Nyström features of the Gaussian kernel, strongest first, with a mean square length of 1.

    They are `kernel(Z) @ directions`, after a first feature that is constant.
    """

    def __init__(self, sample: Array, constant: float) -> None:
        self.kernel = GaussianKernel(sample[:LANDMARKS].copy())
        among = self.kernel.among_landmarks
        mean = among.mean(axis=0)
        # Kernel PCA of the landmarks: the eigenvectors of their doubly centred similarities.
        values, vectors = np.linalg.eigh(among - mean - mean[:, None] + mean.mean())
        kept = np.flatnonzero(values > 1e-4)[::-1][:KERNEL_COLUMNS]
        scale = np.sqrt(values[kept] * values[kept].sum() / len(among))
        directions = block_diag(constant, vectors[:, kept] / scale)
        directions[0] -= mean @ directions[1:]  # the column of ones also does the centring
        self.directions = directions.astype(sample.dtype)
