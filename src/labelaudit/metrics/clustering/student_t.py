"""The multivariate Student t as a code, whose heavy tails spare far rows a cluster of their own.

Lengths are in nats, and leave out the constant that every code of as many components shares.
"""

from typing import NamedTuple

import numpy as np

from labelaudit.core.rows import Array, square_lengths

DEGREES_OF_FREEDOM = 4
EM_STEPS = 3
MAX_LEVERAGE = 0.99


class Pooled(NamedTuple):
    """The covariance within clusters, and its degrees of freedom."""

    covariance: Array
    rows: float


class StudentT:
    """Fitted to rows Y by EM, as if `prior_rows` more had shown the pooled shape.

    `held_out` is the mean length of the rows' codes, each fitted without the row itself.
    """

    def __init__(self, Y: Array, pooled: Pooled, prior_rows: float, blur: Array) -> None:
        n, d = Y.shape
        rows = n - 1 + prior_rows
        squares = np.zeros(n)
        for _ in range(EM_STEPS):
            weights = _weights(squares)
            self.centre = weights @ Y / n
            offsets = Y - self.centre
            scatter = (offsets.T * weights) @ offsets
            shape = (scatter + prior_rows * pooled.covariance) / rows + blur
            self.whitener = whitener(shape)
            # What the blur adds to every squared distance, on average.
            self.blurring = np.sum(self.whitener * (blur @ self.whitener))
            squares = square_lengths(offsets @ self.whitener) + self.blurring

        # Without a row, the centre moves away from it, and the shape loses a term of rank one.
        # The row has a part in the pooled shape too.
        part = min((1 + prior_rows / pooled.rows) / rows, MAX_LEVERAGE)
        own = squares - self.blurring
        stretch = 1 / np.maximum(1 - weights / n, 1 - MAX_LEVERAGE)
        leverage = np.minimum(stretch * weights * own * part, MAX_LEVERAGE)
        fewer = 1 - part
        volumes = np.linalg.slogdet(shape)[1] + np.log1p(-leverage) - d * np.log(fewer)
        without = fewer * stretch**2 * own / (1 - leverage) + self.blurring
        self.held_out = np.mean(volumes / 2 + tail(without, d))
        self.fixed = self.held_out - np.mean(tail(squares, d))

    def lengths(self, Y: Array) -> Array:
        """Each row's code length. Over the fitted rows, their mean is `held_out`."""
        squares = square_lengths((Y - self.centre) @ self.whitener) + self.blurring
        return self.fixed + tail(squares, Y.shape[1])


def tail(squares: Array, d: int) -> Array:
    """The part of a row's length that grows with its squared Mahalanobis distance."""
    return (DEGREES_OF_FREEDOM + d) / 2 * np.log1p(squares / DEGREES_OF_FREEDOM)


def pool(clusters: list[Array], blur: Array) -> Pooled:
    """The covariance within clusters, with far rows weighted down as in a Student t."""
    offsets = np.concatenate([Y - Y.mean(axis=0) for Y in clusters])
    rows = max(len(offsets) - len(clusters), 1)
    covariance = offsets.T @ offsets / rows
    for _ in range(EM_STEPS - 1):
        squares = square_lengths(offsets @ whitener(covariance + blur))
        covariance = (offsets.T * _weights(squares)) @ offsets / rows
    return Pooled(covariance, rows)


def whitener(covariance: Array) -> Array:
    """A matrix A with Aᵀ·covariance·A = I."""
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def _weights(squares: Array) -> Array:
    """EM's weights for rows at these squared Mahalanobis distances, with a mean of 1."""
    weights = 1 / (DEGREES_OF_FREEDOM + squares)
    return weights / weights.mean()
