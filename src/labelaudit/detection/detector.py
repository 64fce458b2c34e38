"""Judge rows with fitted views and their calibration."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from labelaudit.core.rows import Array, Block
from labelaudit.detection.calibration import Calibration
from labelaudit.detection.noise import Belief
from labelaudit.detection.panel import Cases, Panel, Scores, is_single
from labelaudit.detection.space import Features

# Rows times classes that are scored at once when every class is wanted.
SCORED_CELLS = 1 << 20


class Judgement(NamedTuple):
    """What the features and the noise model say about each row."""

    log_odds: Array  # that the given label is wrong
    alternative: Array  # the likeliest other class; the likeliest of all if there is no label
    confidence: Array  # in the alternative
    preference: Array  # nats by which the features alone prefer the alternative
    saved: Array  # nats of the given label that the features explain

    @classmethod
    def blank(cls, n: int) -> "Judgement":
        return cls(
            *(np.zeros(n, np.int32 if f == "alternative" else np.float32) for f in cls._fields)
        )

    def fill(self, index: Array | slice, found: "Judgement") -> "Judgement":
        for values, more in zip(self, found, strict=True):
            values[index] = more
        return self


class Shortcut(NamedTuple):
    """A calibration of the quick views, and the log odds below which they settle a row alone."""

    calibration: Calibration
    limit: float


@dataclass(frozen=True)
class Detector:
    """Fitted views with their calibration.

    With groups there is a panel for each part of the groups, fitted without that part.
    """

    panels: list[Panel]
    calibration: Calibration
    shares: Array  # of the given labels
    shortcut: Shortcut | None = None

    def judge_block(self, block: Block, *per_row: Array) -> Judgement:
        return self.judge(self.panels[0].space(block), Cases(*per_row))

    def judge(self, features: Features, cases: Cases) -> Judgement:
        if self.shortcut is None:
            return self._judge(self.calibration, score(self.panels, features, cases), cases.codes)
        quick = score(self.panels, features, cases, quick=True)
        found = self._judge(self.shortcut.calibration, quick, cases.codes)
        unsettled = np.flatnonzero((found.log_odds > self.shortcut.limit) | (cases.codes < 0))
        if len(unsettled):
            closer = replace(self, shortcut=None).judge(features[unsettled], cases.at(unsettled))
            found.fill(unsettled, closer)
        return found

    def probabilities(self, block: Block) -> Array:
        """(n, k) probabilities of the true class, from the features alone."""
        step = max(1, SCORED_CELLS // len(self.shares))
        starts = range(0, block.shape[0], step)
        return np.vstack([self._probabilities(block[start : start + step]) for start in starts])

    def _probabilities(self, block: Block) -> Array:
        panel, cases = self.panels[0], Cases.new(np.zeros(block.shape[0], int))
        features = panel.space(block)
        scores = panel.scores(features, cases, shortlist=False)
        found = np.empty(scores.candidates.shape[::-1])
        np.put_along_axis(found, scores.candidates.T, self.calibration.belief(scores).prior.T, 1)
        return found / found.sum(axis=1, keepdims=True)

    def _judge(self, calibration: Calibration, scores: Scores, codes: Array) -> Judgement:
        belief = calibration.belief(scores)
        # A row with no known label was scored as if of class 0: only its prior means anything.
        labelled = scores.candidates[0] == codes
        belief.posterior[:, ~labelled] = belief.prior[:, ~labelled]
        return judgement(scores, belief, self.shares, labelled)


def score(panels: list[Panel], features: Features, cases: Cases, *, quick: bool = False) -> Scores:
    """Score each row with the panel of its part."""
    codes = np.where((cases.codes >= 0) & (cases.codes < panels[0].n_classes), cases.codes, 0)
    cases = cases._replace(codes=codes)
    if len(panels) == 1:
        return panels[0].scores(features, cases, quick=quick)
    members = [np.flatnonzero(cases.parts == part) for part in range(len(panels))]
    pieces = [
        panel.scores(features[m], cases.at(m), quick=quick)
        for panel, m in zip(panels, members, strict=True)
        if len(m)
    ]
    order = np.argsort(np.concatenate(members))
    return Scores(*(np.concatenate(a, -1).take(order, -1) for a in zip(*pieces, strict=True)))


def judgement(
    scores: Scores, belief: Belief, shares: Array, labelled: Array | bool = True
) -> Judgement:
    prior, posterior, likelihood = belief
    n = len(likelihood)
    choices = np.where(is_single(scores.candidates, len(shares)), posterior, -1)
    choices[0] = np.where(labelled, -1, choices[0])
    best = choices.argmax(axis=0) * n + np.arange(n)
    found = Judgement(
        log_odds=np.log(posterior[1:].sum(axis=0)) - np.log(posterior[0]),
        alternative=scores.candidates.take(best),
        confidence=choices.take(best),
        preference=np.log(prior.take(best) / prior[0]),
        saved=np.log(likelihood / shares[scores.candidates[0]]),
    )
    return Judgement.blank(n).fill(slice(None), found)
