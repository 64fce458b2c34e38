"""Whether the features can check the labels at all, and those of each class.

The evidence is the nats of each label that the features explain in the first round, where a row's
own label cannot have reached its score.
"""

import numpy as np
from scipy.special import entr

from labelaudit.core.records import Array
from labelaudit.detection.findings import TOO_RARE
from labelaudit.targets.classes.class_target import ClassTarget
from labelaudit.targets.target import Assessment

# Features can check labels if they explain this share of the bits, by this many standard errors.
LEAST_EXPLAINED = 0.01
SIGNIFICANCE = 2.0
# A class is no class to the features if they explain under this share of what they usually do.
UNRECOGNISED = 0.15


def entropy_bits(shares: Array) -> float:
    return float(entr(shares).sum() / np.log(2))


def explained_bits(explained: Array, weights: Array, shares: Array) -> tuple[float, bool]:
    """Label bits per row that the features explain, and whether that is enough to check them."""
    (mean,), (error,) = _means(explained, np.zeros(len(weights), int), weights, 1)
    label_bits = entropy_bits(shares)
    bits = float(np.clip(mean / np.log(2), 0, label_bits))
    return bits, bool(bits > LEAST_EXPLAINED * label_bits and mean > SIGNIFICANCE * error)


def explained_nats(explained: Array, weights: Array, least: float) -> tuple[float, bool]:
    """The same in nats, for labels whose own entropy is no yardstick."""
    (mean,), (error,) = _means(explained, np.zeros(len(weights), int), weights, 1)
    return max(float(mean), 0.0), bool(mean > max(least, SIGNIFICANCE * error))


def check_classes(
    found: Assessment, target: ClassTarget, weights: Array, shares: Array
) -> tuple[Array, Array]:
    """Which classes can be checked, and the share of each label's bits that the features explain.

    A class that nothing sets apart, such as "other", would be flagged wholesale or not at all.
    """
    means, errors = _means(found.explained, target.codes, weights, target.n_classes)
    surprises = np.maximum(-np.log(shares), 1e-9)
    recognition = means / surprises
    doubted = target.counts(weights * (found.log_odds > 0)) > target.counts(weights) / 2
    usual = np.average(recognition, weights=shares)
    stands_out = (means + SIGNIFICANCE * errors) / surprises < UNRECOGNISED * usual
    unseen = means <= SIGNIFICANCE * errors
    checked = ~(
        (unseen & doubted) | (stands_out & (target.counts() > TOO_RARE) & (target.n_classes > 2))
    )
    return checked, recognition


def _means(values: Array, codes: Array, weights: Array, n_classes: int) -> tuple[Array, Array]:
    """Each class's mean, and its standard error. A weight above 1 counts as so many rows."""
    totals = np.maximum(np.bincount(codes, weights, n_classes), 1e-12)
    means = np.bincount(codes, weights * values, n_classes) / totals
    squares = np.minimum(weights, 1) * weights * (values - means[codes]) ** 2
    return means, np.sqrt(np.bincount(codes, squares, n_classes)) / totals
