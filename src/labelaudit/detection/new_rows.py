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
    n_fitted: float
    fit_convinced: bool
    by_mix: float = 0.0  # the nats that another mix of labels saves, with no more wrong ones

    @classmethod
    def weigh(cls, log_odds: Array, fitted: Array, fitted_nats: float) -> "BatchRate":
        """`fitted` is the suspicion of the fitted rows."""
        usual = float(logit((fitted.sum() + 1) / (len(fitted) + 2)))
        return cls(np.clip(log_odds, -SURE, SURE), usual, len(fitted), fitted_nats >= CONVINCING)

    @cached_property
    def shift(self) -> float:
        """What to add to the rows' log odds."""
        prior = -0.5 * np.square((RATES - self.usual) / SPREAD)
        return float(RATES[np.argmax(self._in_any_mix + prior)] - self.usual)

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
        overall = self._in_any_mix[least:].max() - self._in_any_mix[least]
        return max(float(overall), lone_error_nats(self.log_odds - self.usual, 1))

    @cached_property
    def highest_rate(self) -> float:
        """The highest rate of random mistakes that the labels do not rule out."""
        return float(expit(RATES[self._likelihoods >= self._likelihoods.max() - RULED_OUT][-1]))

    @cached_property
    def _in_any_mix(self) -> Array:
        """A higher rate than usual must explain the labels better than another mix does."""
        no_higher = np.arange(len(RATES)) <= np.searchsorted(RATES, self.usual)
        return self._likelihoods + no_higher * self.by_mix / self._dependence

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


@dataclass(frozen=True)
class Mix:
    """How much commoner each class is in a batch than among the fitted rows. Lifts are logs."""

    probabilities: Array  # of each class, for some of the batch's rows
    codes: Array  # their labels
    fitted_shares: Array

    def lifts(self) -> Array:
        """The features give one estimate and the labels another.

        Shifted features mislead the first and wrong labels the second, so both must agree. Rows
        that were chosen by their features have another mix too, but need no lifts, and are
        explained no better.
        """
        none = np.zeros(len(self.fitted_shares))
        agreed = np.median([self._by_features(), self._by_labels(), none], axis=0)
        return max(none, agreed, key=self._of_labels)

    def saved_by_choice(self, lifts: Array) -> float:
        """The nats that it saves against these `lifts` if the rows were chosen by their labels.

        Those of a balanced test set are. Weak features cannot confirm such a mix, but strong ones
        can contradict it. Each free share costs a nat.
        """
        chosen = self._by_labels()
        saved = self._of_labels(chosen) - self._of_labels(lifts)
        contradicted = self._of_features(self._by_features()) - self._of_features(chosen)
        return max(saved - max(contradicted, 0) - (len(chosen) - 1), 0.0)

    @property
    def imbalance(self) -> float:
        """How many fitted rows count as one, since the batch leans on classes that had few."""
        shares = np.bincount(self.codes, minlength=len(self.fitted_shares)) / len(self.codes)
        return float(shares @ np.exp(self._by_labels()))

    def _by_labels(self) -> Array:
        return self._lifts_of(np.bincount(self.codes, minlength=len(self.fitted_shares)))

    def _by_features(self) -> Array:
        """By expectation maximisation."""
        lifts = np.zeros(len(self.fitted_shares))
        for _ in range(EM_STEPS):
            lifts = self._lifts_of(self._lifted(lifts).sum(axis=0))
        return lifts

    def _lifts_of(self, counts: Array) -> Array:
        return np.log((counts / self.fitted_shares + PRIOR_ROWS) / (counts.sum() + PRIOR_ROWS))

    def _lifted(self, lifts: Array) -> Array:
        weighed = self.probabilities * np.exp(lifts)
        return weighed / weighed.sum(axis=1, keepdims=True)

    def _of_labels(self, lifts: Array) -> float:
        """Their log likelihood, given the features."""
        given = self._lifted(lifts)[np.arange(len(self.codes)), self.codes]
        return float(np.log(given + FLOOR / len(lifts)).sum())

    def _of_features(self, lifts: Array) -> float:
        return float(np.log(self.probabilities @ np.exp(lifts)).sum())
