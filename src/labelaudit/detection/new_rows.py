"""Judge a batch of new rows as a whole, by a model that was fitted to others.

The model's odds hold for the rate of wrong labels and the mix of classes that it was fitted to.
A clean training set says nothing of how clean a test set is, so both are estimated again.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, log_expit, logit

from labelaudit.core.records import Array
from labelaudit.detection.verdict import CONVINCING, lone_error_nats
from labelaudit.targets.classes.evidence import RULED_OUT

# The log odds of the rates that are tried, and the step to which rows' odds are rounded.
RATES, STEP = np.linspace(-16, 4, 201), 0.02
SURE = 40.0
# How far the log odds of a batch's rate are expected to be from those of the fitted rows.
SPREAD = 2.5
# A mix of classes is shrunk toward the fitted one by so many rows.
PRIOR_ROWS, EM_STEPS = 20, 30
# The share of random labels that is allowed for when two mixes are compared.
FLOOR = 0.05


@dataclass(frozen=True)
class BatchRate:
    """The likelihood of each rate of wrong labels in a batch."""

    log_odds: Array  # of its rows, at the usual rate; infinite where a review has decided
    usual: float  # the log odds of the rate among the fitted rows
    n_fitted: int
    fit_convinced: bool

    @classmethod
    def weigh(cls, log_odds: Array, fitted: Array, fitted_nats: float) -> "BatchRate":
        """`fitted` is the suspicion of the fitted rows."""
        usual = float(logit((fitted.sum() + 1) / (len(fitted) + 2)))
        return cls(np.clip(log_odds, -SURE, SURE), usual, len(fitted), fitted_nats >= CONVINCING)

    @cached_property
    def shift(self) -> float:
        """What to add to the rows' log odds."""
        prior = -0.5 * np.square((RATES - self.usual) / SPREAD)
        return float(RATES[np.argmax(self._likelihoods + prior)] - self.usual)

    @property
    def saved(self) -> float:
        """The nats that the batch's own rate saves against the usual one."""
        own, usual = np.interp([self.usual + self.shift, self.usual], RATES, self._likelihoods)
        return float(own - usual) * self._dependence

    @cached_property
    def nats(self) -> float:
        """The evidence for wrong labels.

        A fit that found none has a rate all the same, which stands for the overlap of the classes.
        """
        least = 0 if self.fit_convinced else np.searchsorted(RATES, self.usual)
        overall = self._likelihoods[least:].max() - self._likelihoods[least]
        return max(float(overall), lone_error_nats(self.log_odds - self.usual, 1))

    @cached_property
    def highest_rate(self) -> float:
        """The highest rate of random mistakes that the labels do not rule out."""
        return float(expit(RATES[self._likelihoods >= self._likelihoods.max() - RULED_OUT][-1]))

    @cached_property
    def _likelihoods(self) -> Array:
        steps, counts = np.unique(np.round(self.log_odds / STEP), return_counts=True)
        ratios = steps * STEP - self.usual
        found = np.logaddexp(log_expit(-RATES)[:, None], log_expit(RATES)[:, None] + ratios)
        return found @ counts / self._dependence

    @property
    def _dependence(self) -> float:
        """The fit's own error is the same in every row, so a large batch counts for less."""
        return 1 + len(self.log_odds) / max(self.n_fitted, 1)


def class_lifts(probabilities: Array, codes: Array, fitted_shares: Array) -> Array:
    """The log of how much commoner each class is in a batch than among the fitted rows.

    The features give one estimate, by expectation maximisation, and the labels another. Shifted
    features mislead the first and wrong labels the second, so both must agree. Rows that were
    chosen by their features have another mix too, but need no lifts, and are explained no better.
    """
    k = len(fitted_shares)

    def lifts(counts: Array) -> Array:
        return np.log((counts / fitted_shares + PRIOR_ROWS) / (counts.sum() + PRIOR_ROWS))

    def lifted(logs: Array) -> Array:
        weighed = probabilities * np.exp(logs)
        return weighed / weighed.sum(axis=1, keepdims=True)

    def likelihood(logs: Array) -> float:
        return float(np.log(lifted(logs)[np.arange(len(codes)), codes] + FLOOR / k).sum())

    none = by_features = np.zeros(k)
    for _ in range(EM_STEPS):
        by_features = lifts(lifted(by_features).sum(axis=0))
    agreed = np.median([by_features, lifts(np.bincount(codes, minlength=k)), none], axis=0)
    return max(none, agreed, key=likelihood)
