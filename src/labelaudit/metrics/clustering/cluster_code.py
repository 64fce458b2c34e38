"""The length of a cluster's code, with its centre and its ellipsoid paid for.

Everything is in nats, in the `within` frame of a `Whitening`, and leaves out the ½ log 2π for each
cell that every code shares. A cluster's mean is sent first, then its rows' differences, whose
length is the negative log marginal likelihood under an inverse-Wishart prior.
"""

from functools import cached_property

import numpy as np
from scipy.special import gammaln

from labelaudit.core.rows import Array
from labelaudit.core.statistics import ClassStatistics, centred_scatter
from labelaudit.metrics.clustering.whitening import Whitening

# The prior expects the pooled covariance times a scale, as firmly as if it had seen so many rows.
SCALES = 2.0 ** np.arange(-6, 4.1, 0.5)[:, None]
STRENGTHS = np.array([1, 3, 10, 30, 100, 300, 1e3, 1e4, 1e6])
# The prior variance of a centre, in units of the variance of all rows.
CENTRE_SPREADS = 4.0 ** np.arange(-6, 2)[:, None]
# The pooled covariance follows from the centres, and so shares their luck. Keeping their prior
# this many times wider than their sampling variance charges for that.
LEAST_CENTRE_SPREAD = 10


class Ellipsoid:
    """One cluster's code. `saved` is what its rows save over the code of all rows."""

    def __init__(self, statistics: ClassStatistics, code: int, whitening: Whitening) -> None:
        count, total, blur = statistics.counts[code], whitening.total, whitening.within.blur
        self.centre, self.total = statistics.sums[code] / count, total
        self.basis, scatter = centred_scatter(statistics, code)
        if self.basis is None:
            self.scatter, squares = scatter + (count - 1) * blur, np.diag(scatter)
        else:
            self.scatter = scatter + (count - 1) * self.basis.T @ blur @ self.basis
            squares = np.square(self.basis) @ np.diag(scatter)
        # The blur outside the rows' span is spread evenly over the directions there.
        outside = len(total) - len(scatter)
        rest = (count - 1) * np.trace(blur) - np.trace(self.scatter - scatter)
        values = np.append(np.linalg.eigvalsh(self.scatter), np.full(outside, rest) / outside)
        shape_cost, self.variances = _differences(values, count - 1)

        squares = squares + count * (self.centre**2 + np.diag(blur))
        together = 0.5 * (count * np.log(total) + squares / total).sum()
        self.saved = together - shape_cost - _centre(self.centre, count, total, np.diag(blur))

    @cached_property
    def axes(self) -> Array:
        axes = np.linalg.eigh(self.scatter)[1]
        return axes if self.basis is None else self.basis @ axes

    def savings(self, Z: Array) -> Array:
        """What each row saves under the fitted ellipsoid, up to a constant."""
        offsets, rank = Z - self.centre, len(self.scatter)
        along = np.square(offsets @ self.axes)
        own = along @ (1 / self.variances[:rank])
        if rank < Z.shape[1]:
            own += (np.square(offsets).sum(axis=1) - along.sum(axis=1)) / self.variances[-1]
        return 0.5 * (np.square(Z) @ (1 / self.total) - own)


def _differences(values: Array, m: float) -> tuple[float, Array]:
    """The cost of m differences whose scatter has these eigenvalues, and the fitted variances."""
    d = len(values)
    freedom, prior = STRENGTHS + d + 1, SCALES * STRENGTHS
    halves = (freedom[:, None] - np.arange(d)) / 2
    costs = (
        (gammaln(halves) - gammaln(halves + m / 2)).sum(axis=1)
        + m * d / 2 * np.log(prior / 2)
        + (freedom + m) / 2 * np.log1p(values / prior[..., None]).sum(axis=2)
    )
    scale, strength = np.unravel_index(costs.argmin(), costs.shape)
    return costs.min(), (values + prior[scale, strength]) / (m + STRENGTHS[strength])


def _centre(centre: Array, count: float, total: Array, blur: Array) -> float:
    variances = 1 + np.maximum(count * CENTRE_SPREADS, LEAST_CENTRE_SPREAD) * total
    return 0.5 * (np.log(variances) + (count * centre**2 + blur) / variances).sum(axis=1).min()
