"""From judgements to what users act on: suspicion, flags, suggestions and a ranking."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from labelaudit.core.rows import Array
from labelaudit.detection.detector import Judgement

LIKELY_WRONG = 0.65
# Any row more likely wrong than right is flagged. So is one above this suspicion that is cheaper
# in another class: people err on ambiguous rows, where a model of random flips is too trusting.
WORTH_A_LOOK = 0.1
# In nearly clean data suspicion stays low, so these odds from the features alone lower that bar.
PLAINLY_CHEAPER, LOWER_BAR = 4.0, 0.02
# Leaving one row out of a class this small leaves too little to judge it by.
TOO_RARE = 2
# Features can check labels if they explain this share of the bits, by this many standard errors.
LEAST_EXPLAINED = 0.01
SIGNIFICANCE = 2.0
# Tukey's fence for "far out", on the logarithm of a row's code length.
OUTLIER_FENCE = 3.0


class Evidence(NamedTuple):
    """Nats of each calibration example's label that the features explain.

    They come from the first round, where a row's own label cannot have reached its score.
    """

    codes: Array
    weights: Array
    saved: Array


class Verdicts(NamedTuple):
    suspicion: Array
    flagged: Array
    likely_wrong: Array
    ranking: Array
    suggested: Array
    confidence: Array


def decide(found: Judgement, codes: Array, judged: Array, shares: Array, checks: Array) -> Verdicts:
    """Apply the rules. `judged` marks the rows that may be suspected at all.

    `checks` says, for each class, whether the features can check its labels.
    """
    log_odds = np.where(judged, found.log_odds, -np.inf)
    suspicion = expit(log_odds.astype(float))
    open_to_doubt = judged & np.append(checks, True)[codes]
    flagged = open_to_doubt & doubtful(found, codes, shares)
    replaced = flagged | (codes < 0) | (codes >= len(shares))
    return Verdicts(
        suspicion=suspicion,
        flagged=flagged,
        likely_wrong=flagged & (suspicion > LIKELY_WRONG),
        ranking=np.argsort(-log_odds, kind="stable"),
        suggested=np.where(replaced, found.alternative, codes),
        confidence=np.where(replaced, found.confidence, 1 - suspicion),
    )


def doubtful(found: Judgement, codes: Array, shares: Array) -> Array:
    """Rows that are worth a look, if their class can be checked."""
    # The other class must be cheaper in the features, not only more common.
    log_shares = np.log(shares).astype(np.float32)
    commoner = log_shares[found.alternative] - log_shares[np.clip(codes, 0, len(shares) - 1)]
    margin = found.preference - np.maximum(commoner, 0)
    bar = np.where(margin > np.log(PLAINLY_CHEAPER), LOWER_BAR, WORTH_A_LOOK)
    return (found.log_odds > 0) | ((margin > 0) & (found.log_odds > logit(bar)))


def explained_bits(evidence: Evidence, label_bits: float) -> tuple[float, bool]:
    """Label bits per row that the features explain, and whether that is enough to check them."""
    (mean,), (error,) = _means(evidence._replace(codes=np.zeros_like(evidence.codes)), 1)
    bits = float(np.clip(mean / np.log(2), 0, label_bits))
    return bits, bool(bits > LEAST_EXPLAINED * label_bits and mean > SIGNIFICANCE * error)


def checkable_classes(
    evidence: Evidence, found: Judgement, codes: Array, judged: Array, shares: Array
) -> Array:
    """False for a class that would be flagged wholesale only because nothing sets it apart."""
    k = len(shares)
    means, errors = _means(evidence, k)
    doubted = np.bincount(codes[judged], doubtful(found, codes, shares)[judged], k)
    return (means > SIGNIFICANCE * errors) | (doubted <= 0.5 * np.bincount(codes[judged], None, k))


def novelty_limits(novelty: Array) -> tuple[float, float]:
    """The code length of a typical row, and the length past which a row fits no class."""
    low, middle, high = np.quantile(novelty, [0.25, 0.5, 0.75]) + 1
    return float(middle - 1), float(max(high * (high / low) ** OUTLIER_FENCE, 2 * middle) - 1)


def _means(evidence: Evidence, n_classes: int) -> tuple[Array, Array]:
    """Each class's mean explained nats, and its standard error."""
    codes, weights, saved = evidence
    totals = np.maximum(np.bincount(codes, weights, n_classes), 1e-12)
    means = np.bincount(codes, weights * saved, n_classes) / totals
    squares = np.minimum(weights, 1) * weights * (saved - means[codes]) ** 2
    return means, np.sqrt(np.bincount(codes, squares, n_classes)) / totals
