"""Whether the features can check the labels at all, and those of each class.

The evidence is the nats of each label that the features explain in the first round, where a row's
own label cannot have reached its score.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from labelaudit.core.records import Array
from labelaudit.targets.classes.class_target import ClassTarget
from labelaudit.targets.target import TOO_RARE, Assessment

# Features can check labels if they explain this share of the bits, by this many standard errors.
LEAST_EXPLAINED = 0.01
SIGNIFICANCE = 2.0
# A class is no class to the features if they explain under this share of what they usually do.
UNRECOGNISED = 0.15


@dataclass(frozen=True)
class Check:
    bits: float  # of each label that the features explain
    possible: bool  # that is enough to check the labels
    classes: Array  # for each class: its labels can be checked
    recognition: Array  # and the share of their bits that the features explain


def entropy_bits(shares: Array) -> float:
    return float(entr(shares).sum() / np.log(2))


def check_values(found: Assessment, weights: Array) -> Check:
    """The entropy of numbers and tags is no yardstick, so one nat stands in for it."""
    nats, possible = _explained(found, weights, LEAST_EXPLAINED)
    return Check(nats / np.log(2), possible, np.empty(0, bool), np.empty(0))


def check_classes(found: Assessment, target: ClassTarget, weights: Array, shares: Array) -> Check:
    """A class that nothing sets apart, such as "other", would be flagged wholesale or never."""
    nats, possible = _explained(found, weights, LEAST_EXPLAINED * entr(shares).sum())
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
    return Check(min(float(nats / np.log(2)), entropy_bits(shares)), possible, checked, recognition)


def _explained(found: Assessment, weights: Array, least: float) -> tuple[float, bool]:
    (mean,), (error,) = _means(found.explained, np.zeros(len(weights), int), weights, 1)
    return max(float(mean), 0.0), bool(mean > max(least, SIGNIFICANCE * error))


def _means(values: Array, codes: Array, weights: Array, n_classes: int) -> tuple[Array, Array]:
    """Each class's mean, and its standard error. A weight above 1 counts as so many rows."""
    totals = np.maximum(np.bincount(codes, weights, n_classes), 1e-12)
    means = np.bincount(codes, weights * values, n_classes) / totals
    squares = np.minimum(weights, 1) * weights * (values - means[codes]) ** 2
    return means, np.sqrt(np.bincount(codes, squares, n_classes)) / totals
