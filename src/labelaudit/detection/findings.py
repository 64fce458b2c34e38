"""From what was measured of each row to what users act on: flags, suggestions and a ranking."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from labelaudit.core.records import Array, PerRow
from labelaudit.targets.classes.class_target import ClassTarget
from labelaudit.targets.target import Assessment

LIKELY_WRONG = 0.65
# Any row more likely wrong than right is flagged. So is one above this suspicion that is cheaper
# in another class: people err on ambiguous rows, where a model of random flips is too trusting.
WORTH_A_LOOK = 0.1
# In nearly clean data suspicion stays low, so these odds from the features alone lower that bar.
PLAINLY_CHEAPER, LOWER_BAR = 4.0, 0.02
# Leaving one row out of a class this small leaves too little to judge it by.
TOO_RARE = 2
# Tukey's fence for "far out", on the logarithm of a row's code length.
OUTLIER_FENCE = 3.0


@dataclass(frozen=True)
class Measures(PerRow):
    """What a pass over the rows gives."""

    gains: Array  # in ΔR, from the best move
    cost: Array  # bits in the cheapest class
    assessment: Assessment


@dataclass(frozen=True)
class Findings:
    """The auditor's per-row attributes, with labels as class numbers."""

    suspicion: Array
    flagged: Array
    likely_wrong: Array
    ranking: Array
    suggested_labels: Array
    alternative_labels: Array
    confidence: Array
    gains: Array
    novelty: Array
    outliers: Array


@dataclass(frozen=True)
class FlagRules:
    """The rules, with what they learnt from the fitted rows."""

    shares: Array  # of the given labels
    too_rare: Array  # for each class: its rows get no suspicion
    checked: Array  # for each class: the features can check its labels
    cost_quartiles: Array

    def apply(
        self, measures: Measures, target: ClassTarget, trusted: Array | None = None
    ) -> Findings:
        found, codes = measures.assessment, target.codes
        unknown = target.labelled & ~target.known
        judged = target.known & ~self.too_rare.take(codes, mode="clip")
        if trusted is not None:
            judged &= ~trusted
        log_odds = np.select([judged, unknown], [found.log_odds, np.inf], -np.inf)
        suspicion = expit(log_odds.astype(float))
        judged &= self.checked.take(codes, mode="clip")
        flagged = unknown | (judged & doubtful(found, codes, self.shares))
        replaced = flagged | ~target.labelled
        low, middle, high = self.cost_quartiles + 1  # a cost may be 0, which has no logarithm
        fence = max(high * (high / low) ** OUTLIER_FENCE, 2 * middle)
        return Findings(
            suspicion=suspicion,
            flagged=flagged,
            likely_wrong=flagged & (suspicion > LIKELY_WRONG),
            ranking=np.argsort(-log_odds, kind="stable"),
            suggested_labels=np.where(replaced, found.alternative, codes),
            alternative_labels=found.alternative,
            confidence=np.where(replaced, found.confidence, 1 - suspicion),
            gains=measures.gains,
            novelty=measures.cost + 1 - middle,
            outliers=measures.cost + 1 > fence,
        )


def doubtful(found: Assessment, codes: Array, shares: Array) -> Array:
    """Rows that are worth a look, if their class can be checked."""
    # The other class must be cheaper in the features, not only more common.
    log_shares = np.log(shares).astype(np.float32)
    commoner = log_shares[found.alternative] - log_shares.take(codes, mode="clip")
    margin = found.preference - np.maximum(commoner, 0)
    bar = np.where(margin > np.log(PLAINLY_CHEAPER), LOWER_BAR, WORTH_A_LOOK)
    return (found.log_odds > 0) | ((margin > 0) & (found.log_odds > logit(bar)))


def quartiles(cost: Array) -> Array:
    return np.quantile(cost, [0.25, 0.5, 0.75])
