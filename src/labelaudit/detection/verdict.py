"""What a fit says of the labels as a whole, and how long a queue that warrants."""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from scipy.special import expit, gammaincinv, logsumexp

from labelaudit.core.records import Array
from labelaudit.targets.classes.evidence import NoiseEvidence

Finding = Literal["wrong labels", "no evidence", "cannot check"]

# Odds of 20 to 1. About 1 clean table in 50 gives so many nats by chance.
CONVINCING = 3.0
# Labels leave no room for noise at this mean suspicion, if they are this many.
NO_ROOM, MANY_ROWS = 0.015, 5000
# The queue grows by at least this share for each nat of evidence.
SLOWEST_GROWTH = 0.2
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
    def highest_rate(self) -> float:
        # The upper end of a 95% interval for a Poisson count.
        count = gammaincinv(self.contradicted * self.n_rows + 1, 0.975)
        return float(min(1, count / self.n_rows / max(self.reach, 1e-9)))


class RateBound(Protocol):
    @property
    def highest_rate(self) -> float: ...


Evidence = NoiseEvidence | CountBound


@dataclass(frozen=True)
class Verdict:
    finding: Finding
    nats: float  # of evidence for wrong labels
    reach: float  # the share of random mistakes that the features would contradict
    recognition: Array  # for each class, the share of its label's bits that the features explain
    evidence: RateBound | None = None
    n_merged: int = 0  # rows that counted as near-copies of another
    by_exceptions: bool = False  # any evidence is only that columns of few values have exceptions
    n_excused: int = 0  # rows that lost their flag only because a review kept others like them
    queue: "Queue | None" = None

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


@dataclass(frozen=True)
class Queue:
    """How long the queue of flagged rows may be."""

    bar: float  # the log odds from which a row is worth a look
    share: float  # of the rows, without evidence
    reach: float
    lone_bar: float = np.inf  # a lower bar that holds without evidence

    def warranted_bar(self, log_odds: Array, nats: float, *, new_rows: bool = False) -> float:
        """The bar, moved so that the queue is as long as the evidence warrants."""
        # Where the labels speak against noise and leave no room for it, any flag would be chance.
        no_room = nats < 0 and len(log_odds) >= MANY_ROWS and expit(log_odds).mean() < NO_ROOM
        bar = np.inf if no_room and not new_rows else self.bar
        if nats < CONVINCING:
            bar = min(bar, self.lone_bar)
        # Chance evidence floods a queue only where features reach little, so it grows slowly there.
        growth = max(nats - CONVINCING * (1 - self.reach**2), 0) * (SLOWEST_GROWTH + self.reach)
        share = self.share * np.exp(min(growth, 10))
        if share >= 1 or not len(log_odds):
            return bar
        cut = np.quantile(log_odds, 1 - share, method="lower")
        if new_rows and nats >= CONVINCING:  # a share of a tiny batch must not come to no row
            cut = min(cut, np.nextafter(log_odds.max(), -np.inf, dtype=np.float32))
        return max(bar, float(cut))
