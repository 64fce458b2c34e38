"""A second code for curved clusters: along and across an arc of an ellipse.

One ellipsoid wastes most of its room on a crescent or a ring, so cutting such a cluster into
pieces would save bits. The arc gives the uncut cluster that saving. Lengths are in nats.
"""

import math

import numpy as np

from labelaudit.core.rows import Array, square_lengths
from labelaudit.metrics.clustering.student_t import StudentT, pool, tail

MIN_ROWS = 20
# Arcs are sought among this many principal components.
COMPONENTS = 8
# The numbers that an arc needs beyond those of an ellipsoid.
PARAMETERS = 4
# The ellipse is at most about four times as long as it is wide.
MAX_SQUASH = 0.9


class Arc:
    """The arc that follows rows Y, in the plane of their two longest axes.

    `saved` is the mean saving over an ellipsoid, after the arc itself is paid for.
    """

    def __init__(self, Y: Array, blur: Array) -> None:
        n, blur = len(Y), blur[:COMPONENTS, :COMPONENTS]
        self.mean = Y[:, :COMPONENTS].mean(axis=0)
        offsets = Y[:, :COMPONENTS] - self.mean
        covariance = offsets.T @ offsets / n + blur
        values, vectors = np.linalg.eigh(covariance)
        self.plane = vectors[:, -2:] / np.sqrt(values[-2:])
        U, blur = offsets @ self.plane, self.plane.T @ blur @ self.plane
        self.hub, self.rounding = _fit_ellipse(U)
        self.blur = np.trace(self.rounding.T @ blur @ self.rounding) / 2

        points = self._points(U)
        self.heading = np.exp(-1j * np.angle(points.mean()))
        radii, angles = np.abs(points), np.angle(points * self.heading)
        self.radius, self.thickness = radii.mean(), radii.var() + self.blur
        self.sweep = np.mean(angles**2) + self.blur / (self.radius**2 + self.blur)
        # A whole ring is cheaper with every angle equally likely.
        self.closed = self.sweep > 2 * np.pi / math.e
        self.saved = self._constant() - np.mean(np.log(radii**2 + self.blur)) / 2
        # The price of the parameters, as in the BIC, and what fitting them gains by luck.
        self.saved -= PARAMETERS * (np.log(n) / 2 + 1) / n
        # What heavy tails save over a Gaussian, whose length here is 1, the cluster has already.
        self.saved -= max(1 - StudentT(U, pool([U], blur), 0, blur).held_out, 0)
        self.offset = self.saved - self._varying(Y).mean()

    def savings(self, Y: Array) -> Array:
        """What each row saves over the ellipsoid."""
        return self.offset + self._varying(Y)

    def _varying(self, Y: Array) -> Array:
        U = (Y[:, :COMPONENTS] - self.mean) @ self.plane
        points = self._points(U)
        radii = np.abs(points)
        costs = np.log(radii**2 + self.blur) + (radii - self.radius) ** 2 / self.thickness
        if not self.closed:
            costs += np.angle(points * self.heading) ** 2 / self.sweep
        return tail(square_lengths(U), 2) - costs / 2

    def _points(self, U: Array) -> Array:
        """Complex coordinates in which the ellipse is a circle about 0."""
        return (U - self.hub) @ self.rounding @ np.array([1, 1j])

    def _constant(self) -> float:
        sweep = min(self.sweep, 2 * np.pi / math.e)
        return np.linalg.slogdet(self.rounding)[1] - np.log(self.thickness * sweep) / 2


def fit_arc(Y: Array, blur: Array) -> Arc | None:
    """The arc of rows Y, if it saves more than it costs."""
    if len(Y) < MIN_ROWS or Y.shape[1] < 2:
        return None
    arc = Arc(Y, blur)
    return arc if arc.saved > 0 else None


def _fit_ellipse(U: Array) -> tuple[Array, Array]:
    """Its centre and the map that makes it a circle, by least squares on uᵀQu + bᵀu + c = 0."""
    x, y = U.T
    lines = np.column_stack([x, y, np.ones(len(U))])
    squashes = np.column_stack([x * x - y * y, 2 * x * y])
    squash = _regress(np.hstack([squashes, lines]), -(x * x + y * y))[:2]
    squash *= MAX_SQUASH / max(np.hypot(*squash), MAX_SQUASH)
    form = np.array([[1 + squash[0], squash[1]], [squash[1], 1 - squash[0]]])
    slope = _regress(lines, -(x * x + y * y) - squashes @ squash)[:2]
    return np.linalg.solve(form, -slope / 2), np.linalg.cholesky(form)


def _regress(A: Array, target: Array) -> Array:
    # The small ridge settles rows of few distinct values, through which many ellipses pass.
    return np.linalg.solve(A.T @ A + 1e-4 * len(A) * np.eye(A.shape[1]), A.T @ target)
