"""Judge rows with fitted views and their calibration."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labelaudit.coding.rows import Array, Block
from labelaudit.detection.calibration import Belief, Calibration
from labelaudit.detection.panel import Panel, Scores, rank_bands


class Judgement(NamedTuple):
    """What the features and the noise model say about each row."""

    log_odds: Array  # that the given label is wrong
    alternative: Array  # the likeliest other class; the likeliest of all if there is no label
    confidence: Array  # in the alternative
    preference: Array  # nats by which the features alone prefer the alternative
    saved: Array  # nats of the given label that the features explain
    novelty: Array


class Cases(NamedTuple):
    """What goes with each row into a pass."""

    codes: Array
    own: Array  # its weight in the statistics
    parts: Array  # the part of the groups that it is in
    outside: Array  # (n, k) probabilities from the user's model, or (n, 0)

    @classmethod
    def new(cls, codes: Array, outside: Array | None = None) -> "Cases":
        """For rows that are in no statistics and no group."""
        n = len(codes)
        outside = np.empty((n, 0)) if outside is None else outside
        return cls(codes, np.zeros(n, np.float32), np.zeros(n, np.int8), outside)

    def at(self, index: Array) -> "Cases":
        return Cases(*(values[index] for values in self))


@dataclass(frozen=True)
class Detector:
    """Fitted views with their calibration.

    With groups there is a panel for each part of the groups, fitted without that part.
    """

    panels: list[Panel]
    calibration: Calibration
    shares: Array  # of the given labels

    def judge(self, block: Block, *per_row: Array) -> Judgement:
        cases = Cases(*per_row)
        scores = as_scores(score_block(self.panels, block, *cases))
        belief = self.calibration.belief(scores)
        # A row with no label was scored as if of class 0: only its prior means anything.
        labelled = (cases.codes >= 0) & (cases.codes < len(self.shares))
        belief.posterior[:, ~labelled] = belief.prior[:, ~labelled]
        return judgement(scores, belief, labelled, self.shares)

    def probabilities(self, block: Block) -> tuple[Array]:
        """(n, k) probabilities of the true class, from the features alone."""
        n = block.shape[0]
        scores = self.panels[0].scores(block, np.zeros(n, int), np.zeros(n), shortlist=False)
        found = np.empty((n, len(self.shares)))
        np.put_along_axis(found, scores.candidates.T, self.calibration.belief(scores).prior.T, 1)
        return (found / found.sum(axis=1, keepdims=True),)


def score_block(panels: list[Panel], block: Block, *per_row: Array) -> list[Array]:
    """Score each row with the panel of its part. The arrays have rows first, as passes need."""
    cases = Cases(*per_row)
    known = (cases.codes >= 0) & (cases.codes < panels[0].n_classes)
    cases = cases._replace(codes=np.where(known, cases.codes, 0))

    def score(panel: Panel, block: Block, cases: Cases) -> list[Array]:
        outside = cases.outside if cases.outside.shape[1] else None
        return [array.T for array in panel.scores(block, cases.codes, cases.own, outside)]

    if len(panels) == 1:
        return score(panels[0], block, cases)
    members = [np.flatnonzero(cases.parts == part) for part in range(len(panels))]
    pieces = [
        score(p, block[m], cases.at(m)) for p, m in zip(panels, members, strict=True) if len(m)
    ]
    order = np.argsort(np.concatenate(members))
    return [np.concatenate(arrays)[order] for arrays in zip(*pieces, strict=True)]


def as_scores(rows_first: list[Array]) -> Scores:
    return Scores(*(np.ascontiguousarray(array.T) for array in rows_first))


def judgement(scores: Scores, belief: Belief, labelled: Array | bool, shares: Array) -> Judgement:
    prior, posterior, likelihood = belief
    sizes = rank_bands(len(shares))[1][:, None].astype(prior.dtype)
    choices = posterior / sizes
    choices[0] = np.where(labelled, -1, choices[0])
    best = choices.argmax(axis=0), np.arange(len(likelihood))
    found = Judgement(
        log_odds=np.log(posterior[1:].sum(axis=0)) - np.log(posterior[0]),
        alternative=scores.candidates[best],
        confidence=choices[best],
        preference=np.log(prior[best] / sizes[best[0], 0] / prior[0]),
        saved=np.log(likelihood / shares[scores.candidates[0]]),
        novelty=scores.novelty,
    )
    return Judgement(*(a.astype(np.int32 if a.dtype.kind == "i" else np.float32) for a in found))
