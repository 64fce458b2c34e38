"""What a fit says of the labels as a whole, and how long a queue that warrants."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, gammaincinv, logit, logsumexp

from labelaudit.core.records import Array
from labelaudit.targets.classes.evidence import NoiseEvidence

Finding = Literal["wrong labels", "no evidence", "cannot check"]

# Odds of 20 to 1. About 1 clean table in 50 gives so many nats by chance.
CONVINCING = 3.0
# Labels leave no room for noise at this mean suspicion, if they are this many.
NO_ROOM, MANY_ROWS = 0.015, 5000
# Without evidence, at most this share of the rows is flagged.
UNCONVINCED_SHARE, SLOWEST_GROWTH = 0.04, 0.2
# Suspicion is a fair chance under even noise, and rows are flagged from here. Uneven noise hides
# among the overlap and is underestimated, so there the bar falls toward half the mean suspicion.
EVEN_BAR, LOWEST_BAR = 0.1, 0.005
# The reach from which a check is strong, and fair.
STRONG, FAIR = 0.75, 0.4


@dataclass(frozen=True)
class CountBound:
    """As `NoiseEvidence`, for numbers and tags.

    Random mistakes at some rate would have left `reach` times that share contradicted.
    """

    nats: float
    reach: float
    dependence: float
    contradicted: float  # the share of the labels that are
    n_rows: int

    @property
    def reach_if_noisy(self) -> float:
        return self.reach

    @property
    def highest_rate(self) -> float:
        # The upper end of a 95% interval for a Poisson count.
        count = gammaincinv(self.contradicted * self.n_rows + 1, 0.975)
        return float(min(1, count / self.n_rows / max(self.reach, 1e-9)))


Evidence = NoiseEvidence | CountBound


@dataclass(frozen=True)
class Verdict:
    finding: Finding
    nats: float  # of evidence for wrong labels
    reach: float  # the share of random mistakes that the features would contradict
    recognition: Array  # for each class, the share of its label's bits that the features explain
    evidence: Evidence | None = None
    n_merged: int = 0  # rows that counted as near-copies of another
    by_exceptions: bool = False  # any evidence is only that columns of few values have exceptions
    n_excused: int = 0  # rows that lost their flag only because a review kept others like them

    @property
    def strength(self) -> str:
        return "strong" if self.reach >= STRONG else "fair" if self.reach >= FAIR else "weak"

    @property
    def highest_rate(self) -> float:
        """The highest rate of random mistakes that is not ruled out."""
        return self.evidence.highest_rate if self.evidence else 1.0


def find(checkable: bool, convinced: bool, flagged: Array) -> Finding:
    if not checkable:
        return "cannot check"
    return "wrong labels" if convinced and flagged.any() else "no evidence"


def lone_error_nats(against: Array, n_ways: int) -> float:
    """The log Bayes factor for exactly one wrong label, from the nats `against` each."""
    return float(logsumexp(against) - np.log(len(against) * n_ways)) if len(against) else 0.0


def flag_bar(log_odds: Array, weights: Array, evidence: NoiseEvidence) -> float:
    """The log odds from which a row is worth a look."""
    uneven_bar = np.clip(np.average(expit(log_odds), weights=weights) / 2, LOWEST_BAR, EVEN_BAR)
    # Where the classes overlap much, so low a bar would take in most of the overlap.
    fall = evidence.unevenness * np.clip((evidence.reach - FAIR) / (STRONG - FAIR), 0, 1)
    return float(logit(uneven_bar**fall * EVEN_BAR ** (1 - fall)))


def warranted_bar(
    bar: float,
    lone_bar: float,
    log_odds: Array,
    nats: float,
    reach: float,
    *,
    new_rows: bool = False,
) -> float:
    """The `bar`, moved so that the queue is as long as the evidence warrants."""
    # Where the labels speak against noise and leave no room for it, any flag would be chance.
    if (
        not new_rows
        and nats < 0
        and len(log_odds) >= MANY_ROWS
        and expit(log_odds).mean() < NO_ROOM
    ):
        bar = np.inf
    if nats < CONVINCING:
        bar = min(bar, lone_bar)
    # Chance evidence floods a queue only where the features reach little, so there it grows slowly.
    growth = max(nats - CONVINCING * (1 - reach**2), 0) * (SLOWEST_GROWTH + reach)
    share = UNCONVINCED_SHARE * np.exp(min(growth, 10))
    if share >= 1 or not len(log_odds):
        return bar
    return max(bar, float(np.quantile(log_odds, 1 - share, method="lower")))
