"""Student's t, for values that were rounded to a step."""

import numpy as np
from scipy.special import gammaln, stdtr

from labelaudit.core.records import Array

# Over an interval this narrow the density is as good as even, and costs far less.
NARROW = 0.5


def log_density(z: Array, tails: float) -> Array:
    constant = gammaln((tails + 1) / 2) - gammaln(tails / 2) - np.log(tails * np.pi) / 2
    return constant - (tails + 1) / 2 * np.log1p(z**2 / tails)


def between(low: Array, high: Array, tails: float) -> Array:
    """The probability of each interval."""
    middle, width = np.abs(low + high) / 2, np.maximum(high - low, 1e-12)
    found = np.exp(log_density(middle, tails)) * width
    wide = np.flatnonzero(width > NARROW * np.maximum(1, middle / tails))
    middle, half = middle[wide], width[wide] / 2
    found[wide] = stdtr(tails, half - middle) - stdtr(tails, -half - middle)
    return found


def best_nats(z: Array, weights: Array, tails: float) -> float:
    """The log likelihood of these tails, once the spread has had a step toward them."""
    squares = z**2
    factor = weights @ ((tails + 1) * squares / (tails + squares)) / (weights.sum() + 1e-300)
    factor = max(factor, 1e-3) ** ((tails + 3) / tails / 2)
    return float(weights @ (log_density(z / factor, tails) - np.log(factor)))
