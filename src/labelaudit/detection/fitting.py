"""Fit a `Detector` in two rounds, and judge every row without its own label.

The first round fits a sample. The second fits a larger one, with each example weighted by the
first round's belief in its label, so that wrong labels stop stretching the ellipsoids.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from labelaudit.coding.rows import Array, Rows
from labelaudit.coding.threads import parallel_map
from labelaudit.detection.calibration import Belief, calibrate
from labelaudit.detection.detector import (
    Cases,
    Detector,
    Judgement,
    as_scores,
    judgement,
    score_block,
)
from labelaudit.detection.examples import Examples
from labelaudit.detection.panel import Layout, Panel, Scores, Space

# Sample sizes in examples: a fixed number, or so many for each class if that is more.
PREPARATION_ROWS = 4000
CALIBRATION_ROWS, CALIBRATION_PER_CLASS = 6000, 20
STATISTICS_ROWS, STATISTICS_PER_CLASS = 30_000, 200
# Up to this many examples, float64 costs nothing that can be felt.
FLOAT64_ROWS = 300


class Evidence(NamedTuple):
    """Nats of each calibration example's label that the features explain.

    They come from the first round, where a row's own label cannot have reached its score.
    """

    codes: Array
    weights: Array
    saved: Array


class Fitted(NamedTuple):
    judgement: Judgement  # of every row
    detector: Detector  # for new rows
    informed: Detector  # for new rows that come with outside probabilities, if these rows did
    overlap: Array
    evidence: Evidence


@dataclass(frozen=True)
class _Sample:
    """Some examples, in the order of their rows."""

    examples: Array
    positions: Array
    weights: Array
    own: Array
    rows: Rows
    cases: Cases


class _Round(NamedTuple):
    detector: Detector
    scores: Scores  # of the calibration examples, in their own order
    belief: Belief


class Fitting:
    """Holds the samples of one fit. `eps`, if given, fixes the linear class ellipsoids' λ."""

    def __init__(
        self,
        rows: Rows,
        examples: Examples,
        cases: Cases,
        n_classes: int,
        embeddings: Any,
        eps: float | None,
    ) -> None:
        self.rows, self.examples, self.cases = rows, examples, cases
        self.counts = np.bincount(examples.codes, examples.weights, n_classes)
        self.n_parts = int(cases.parts.max()) + 1
        self.large = self._sample(max(STATISTICS_ROWS, STATISTICS_PER_CLASS * n_classes), None)
        self.small = self._sample(
            max(CALIBRATION_ROWS, CALIBRATION_PER_CLASS * n_classes), self.large
        )
        # The calibration sees the examples in their own order, so row order cannot affect it.
        self.order = np.argsort(self.small.examples)
        first = self.order[:PREPARATION_ROWS]
        learn_space = partial(
            Space,
            codes=self.small.cases.codes[first],
            weights=self.small.weights[first],
            embeddings=embeddings,
            dtype=np.float64 if len(examples) <= FLOAT64_ROWS else np.float32,
        )
        self.space = self.small.rows.on_sample(first, learn_space)
        self.layout = Layout(self.space, n_classes, eps, self.large.weights.sum() / n_classes)

    def run(self, trusted: Array) -> Fitted:
        small, large = self.small, self.large
        first = self._round(small, np.ones(len(small.examples)))
        trust = self._trust(first)
        trust[np.isin(large.examples, self.examples.of_row[trusted])] = 1
        last = self._round(large, trust)
        weights, shares = small.weights[self.order], last.detector.shares
        saved = judgement(first.scores, first.belief, True, shares).saved
        informed = detector = last.detector
        if self.n_parts > 1:
            informed = detector = replace(detector, panels=[self._panel(large, trust, None)])
        if self.cases.outside.shape[1]:
            scores = last.scores._replace(values=last.scores.values[:-1])
            detector = replace(detector, calibration=calibrate(scores, weights, self.counts)[0])
        evidence = Evidence(first.scores.candidates[0], weights, saved)
        overlap = _overlap(first.scores.candidates, first.belief.prior, weights, len(shares))
        return Fitted(self._judge_all(last, trust), detector, informed, overlap, evidence)

    def _sample(self, size: int, within: _Sample | None) -> _Sample:
        chosen, factors = self.examples.sample(size)
        by_row = np.argsort(self.examples.positions[chosen])
        chosen, factors = chosen[by_row], factors[by_row]
        positions = self.examples.positions[chosen]
        if within is None:
            rows = self.rows.select(positions).kept()
        else:
            rows = within.rows.select(np.searchsorted(within.positions, positions))
        weights, own = self.examples.weights[chosen] * factors, self.examples.own[chosen] * factors
        return _Sample(chosen, positions, weights, own, rows, self.cases.at(positions))

    def _panel(self, sample: _Sample, trust: Array, without: int | None) -> Panel:
        weights = sample.weights * trust * (sample.cases.parts != without)
        start = partial(Panel, self.layout)
        return sample.rows.accumulate(start, sample.cases.codes, weights).finish()

    def _own(self, sample: _Sample, trust: Array) -> Array:
        # With groups, a row is judged by a panel that it never entered.
        return (sample.own * trust * (self.n_parts == 1)).astype(np.float32)

    def _round(self, sample: _Sample, trust: Array) -> _Round:
        parts = [None] if self.n_parts == 1 else list(range(self.n_parts))
        panels = parallel_map(partial(self._panel, sample, trust), parts)
        own = self._own(sample, trust)[np.searchsorted(sample.positions, self.small.positions)]
        cases = self.small.cases._replace(own=own)
        found = self.small.rows.collect(partial(score_block, panels), *cases)
        scores = as_scores([array[self.order] for array in found])
        calibration, belief = calibrate(scores, self.small.weights[self.order], self.counts)
        shares = np.maximum(self.counts / self.counts.sum(), 1e-12)
        return _Round(Detector(panels, calibration, shares), scores, belief)

    def _trust(self, first: _Round) -> Array:
        """The first round's belief in the label of each example of the large sample."""
        inside = np.searchsorted(self.large.positions, self.small.positions[self.order])
        found = _complete(first, inside, self.large.rows, self.large.cases)
        return expit(-found.log_odds.astype(float))

    def _judge_all(self, last: _Round, trust: Array) -> Judgement:
        own = np.zeros_like(self.cases.own)
        own[self.large.positions] = self._own(self.large, trust)
        of_row = self.examples.of_row
        stand_ins = np.where(of_row >= 0, self.examples.positions[of_row], np.arange(len(own)))
        inside = self.small.positions[self.order]
        return _complete(last, inside, self.rows, self.cases._replace(own=own), stand_ins)


def _complete(
    fitted: _Round, inside: Array, rows: Rows, cases: Cases, stand_ins: Array | None = None
) -> Judgement:
    """Judge all rows, given that those at `inside` were in the calibration.

    A row with a stand-in other than itself is a copy, and takes that row's judgement.
    """
    known = judgement(fitted.scores, fitted.belief, True, fitted.detector.shares)
    n = rows.shape[0]
    waiting = np.ones(n, bool) if stand_ins is None else stand_ins == np.arange(n)
    waiting[inside] = False
    rest = np.flatnonzero(waiting)
    more = rows.select(rest).collect(fitted.detector.judge, *cases.at(rest)) if len(rest) else None
    whole = []
    for i, values in enumerate(known):
        joined = np.empty(n, values.dtype)
        joined[inside] = values
        if more is not None:
            joined[rest] = more[i]
        whole.append(joined if stand_ins is None else joined[stand_ins])
    return Judgement(*whole)


def _overlap(candidates: Array, prior: Array, weights: Array, n_classes: int) -> Array:
    """[given, c]: the mean probability of class c, from the features, among rows of each label."""
    pairs = (candidates[0] * n_classes + candidates).ravel()
    mass = np.bincount(pairs, (prior * weights).ravel(), n_classes**2).reshape(n_classes, -1)
    return mass / np.maximum(mass.sum(axis=1, keepdims=True), 1e-12)
