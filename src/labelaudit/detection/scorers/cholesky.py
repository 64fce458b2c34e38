"""The factorisation that ridge regression and the class ellipsoids share."""

import numpy as np
from scipy.linalg.lapack import dtrtri

from labelaudit.core.records import Array


def inverse_factor(gram: Array, penalty: Array) -> Array:
    """An upper triangular W with WWᵀ = (G + P)⁻¹. Only the lower triangle of G is read."""
    total = gram + penalty
    # Sums of float32 products are uncertain by about this much, which the penalty must cover.
    total.flat[:: len(total) + 1] += 1e-6 * gram.diagonal()
    return dtrtri(np.linalg.cholesky(total).T)[0] if len(total) else total
