"""The code of one cluster: a Student t, bent along an arc if that is shorter."""

import numpy as np

from labelaudit.core.rows import Array
from labelaudit.metrics.clustering.arcs import fit_arc
from labelaudit.metrics.clustering.student_t import Pooled, StudentT

# The weight of the pooled shape, in units of the rows that a shape of its own needs.
PRIOR_STRENGTHS = (0.1, 1, 10)


class ClusterCode:
    """Fitted to rows Y. Leave-one-out chooses how far its shape is shrunk towards `pooled`."""

    def __init__(self, Y: Array, pooled: Pooled, blur: Array) -> None:
        strengths = np.multiply(PRIOR_STRENGTHS, Y.shape[1] + 2)
        fits = [StudentT(Y, pooled, strength, blur) for strength in strengths]
        self.ellipsoid = min(fits, key=lambda fit: fit.held_out)
        self.arc = fit_arc(Y, blur)

    def lengths(self, Y: Array) -> Array:
        """Each row's code length, in nats."""
        lengths = self.ellipsoid.lengths(Y)
        return lengths if self.arc is None else lengths - self.arc.savings(Y)
