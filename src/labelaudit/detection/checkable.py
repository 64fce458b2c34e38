"""Whether the features can check the labels at all, and those of each class.

The evidence is the nats of each label that the features explain in the first round, where a row's
own label cannot have reached its score.
"""

import numpy as np
from scipy.special import entr

from labelaudit.core.records import Array
from labelaudit.targets.classes.class_target import ClassTarget

# Features can check labels if they explain this share of the bits, by this many standard errors.
LEAST_EXPLAINED = 0.01
SIGNIFICANCE = 2.0


def entropy_bits(shares: Array) -> float:
    return float(entr(shares).sum() / np.log(2))


def explained_bits(explained: Array, weights: Array, shares: Array) -> tuple[float, bool]:
    """Label bits per row that the features explain, and whether that is enough to check them."""
    (mean,), (error,) = _means(explained, np.zeros(len(weights), int), weights, 1)
    label_bits = entropy_bits(shares)
    bits = float(np.clip(mean / np.log(2), 0, label_bits))
    return bits, bool(bits > LEAST_EXPLAINED * label_bits and mean > SIGNIFICANCE * error)


def recognised_classes(explained: Array, target: ClassTarget, weights: Array) -> Array:
    """Whether the features say anything at all for each class."""
    means, errors = _means(explained, target.codes, weights, target.n_classes)
    return means > SIGNIFICANCE * errors


def _means(values: Array, codes: Array, weights: Array, n_classes: int) -> tuple[Array, Array]:
    """Each class's mean, and its standard error. A weight above 1 counts as so many rows."""
    totals = np.maximum(np.bincount(codes, weights, n_classes), 1e-12)
    means = np.bincount(codes, weights * values, n_classes) / totals
    squares = np.minimum(weights, 1) * weights * (values - means[codes]) ** 2
    return means, np.sqrt(np.bincount(codes, squares, n_classes)) / totals
