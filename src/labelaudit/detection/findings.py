"""From what was measured of each row to what users act on: flags, suggestions and a ranking."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from labelaudit.core.records import Array, PerRow
from labelaudit.core.sorting import stable_order
from labelaudit.targets.classes.class_target import ClassTarget
from labelaudit.targets.target import Assessment, Target

LIKELY_WRONG = 0.65
# The log of how many times larger a class is, from which its size alone raises suspicion.
MUCH_COMMONER = 1.0
# Tukey's fence for "far out", on the logarithm of a row's code length.
OUTLIER_FENCE = 3.0


@dataclass(frozen=True)
class Measures(PerRow):
    """What a pass over the rows gives. Only classes have gains and costs other than 0."""

    gains: Array  # in ΔR, from the best move
    cost: Array  # bits in the cheapest class
    assessment: Assessment


@dataclass(frozen=True)
class RowFindings:
    """The per-row attributes of every auditor, with labels still encoded."""

    suspicion: Array
    flagged: Array
    likely_wrong: Array
    ranking: Array
    suggested_labels: Array
    alternative_labels: Array
    confidence: Array


@dataclass(frozen=True)
class Findings(RowFindings):
    """Those of classes."""

    gains: Array
    novelty: Array
    outliers: Array


@dataclass(frozen=True)
class ValueFindings(RowFindings):
    """Those of numbers and tags."""

    doubts: Assessment  # with what was expected of each row


@dataclass(frozen=True)
class FlagRules:
    """A label is flagged from these log odds on, if there is another to suggest."""

    bar: float
    checked: Any  # whether the features can check the labels

    def can_flag(self, target: Any) -> Array:
        return target.labelled & self.checked

    def apply(
        self, measures: Measures, target: Any, trusted: Any = np.False_, *, convinced: bool = True
    ) -> RowFindings:
        """No row is likely wrong unless the evidence has `convinced` the fit that some are."""
        found = measures.assessment
        log_odds = np.where(target.labelled & ~trusted, found.log_odds, -np.inf)
        flagged = (log_odds > self.bar) & (found.alternative != target.encoded) & self.checked
        return ValueFindings(**_per_row(found, target, log_odds, flagged, convinced), doubts=found)


@dataclass(frozen=True)
class ClassRules(FlagRules):
    """With what was learnt of the classes from the fitted rows."""

    checked: Array  # for each class
    shares: Array  # of the given labels
    too_rare: Array  # for each class: its rows get no suspicion
    cost_quartiles: Array

    def can_flag(self, target: ClassTarget) -> Array:
        return target.known & (self.checked & ~self.too_rare).take(target.codes, mode="clip")

    def apply(
        self, measures: Measures, target: Any, trusted: Any = np.False_, *, convinced: bool = True
    ) -> Findings:
        found, codes = measures.assessment, target.codes
        unknown = target.labelled & ~target.known
        judged = target.known & ~self.too_rare.take(codes, mode="clip") & ~trusted
        log_odds = np.select([judged, unknown], [found.log_odds, np.inf], -np.inf)
        flagged = judged & self.can_flag(target) & doubtful(found, codes, self.shares, self.bar)
        low, middle, high = self.cost_quartiles + 1  # a cost may be 0, which has no logarithm
        fence = max(high * (high / low) ** OUTLIER_FENCE, 2 * middle)
        return Findings(
            **_per_row(found, target, log_odds, flagged | unknown, convinced),
            gains=measures.gains,
            novelty=measures.cost + 1 - middle,
            outliers=measures.cost + 1 > fence,
        )


def _per_row(
    found: Assessment, target: Target, log_odds: Array, flagged: Array, convinced: bool
) -> dict[str, Array]:
    """The fields of `RowFindings`."""
    suspicion, replaced = expit(log_odds.astype(float)), flagged | ~target.labelled
    return {
        "suspicion": suspicion,
        "flagged": flagged,
        "likely_wrong": flagged & (suspicion > LIKELY_WRONG) & convinced,
        "ranking": stable_order(-log_odds),
        "suggested_labels": np.where(replaced, found.alternative, target.encoded),
        "alternative_labels": found.alternative,
        "confidence": np.where(replaced, found.confidence, 1 - suspicion),
    }


def doubtful(found: Assessment, codes: Array, shares: Array, bar: float) -> Array:
    """Rows with log odds above the `bar`, unless the other class is only more common."""
    log_shares = np.log(shares).astype(np.float32)
    commoner = log_shares[found.alternative] - log_shares.take(codes, mode="clip")
    only_common = (commoner > MUCH_COMMONER) & (found.preference < commoner)
    return found.log_odds > np.where(only_common, max(bar, 0), bar)


def quartiles(cost: Array) -> Array:
    return np.quantile(cost, [0.25, 0.5, 0.75])
