"""Fit a `Detector` in two rounds.

The first round fits a sample. The second fits a larger one, with each example weighted by the
first round's belief in its label, so that wrong labels stop stretching the ellipsoids.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from labelaudit.core.rows import Array, Block, Rows
from labelaudit.core.threads import parallel_map
from labelaudit.detection.calibration import calibrate
from labelaudit.detection.detector import Detector, Judgement, Shortcut, judgement, score
from labelaudit.detection.examples import Examples
from labelaudit.detection.noise import Belief, pair_totals
from labelaudit.detection.panel import Cases, Layout, Panel, Scores
from labelaudit.detection.space import Space
from labelaudit.detection.verdicts import WORTH_A_LOOK, Evidence

# Sample sizes in examples: a fixed number, or so many for each class if that is more.
CALIBRATION_ROWS, CALIBRATION_PER_CLASS = 6000, 20
STATISTICS_ROWS, STATISTICS_PER_CLASS = 1 << 15, 200
# Up to this many examples, float64 costs nothing that can be felt.
FLOAT64_ROWS = 300
# The first round tries both; the second takes their mean, weighted as the calibration did.
TOLERANCES = (0.3, 3.0)
STIFFNESS, MAX_STIFFNESS = 3.0, 30.0
# The share of rows worth a look that the quick views may settle by mistake.
SHORTCUT_MISSES = 0.005


class Fitted(NamedTuple):
    bulk: Detector  # for the rows of the fit, left out by the weights `own`
    own: Array
    calibrated: Array  # the rows that the calibration has judged already
    judgement: Judgement  # of those rows
    detector: Detector  # for new rows
    informed: Detector  # for new rows that come with outside probabilities, if these rows did
    eps: float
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
    judgement: Judgement


class Fitting:
    """Holds the samples of one fit."""

    def __init__(
        self, rows: Rows, examples: Examples, cases: Cases, n_classes: int, embeddings: Any
    ) -> None:
        self.rows, self.examples, self.cases = rows, examples, cases
        self.counts = np.bincount(examples.codes, examples.weights, n_classes)
        self.shares = np.maximum(self.counts / self.counts.sum(), 1e-12)
        self.n_parts = int(cases.parts.max()) + 1
        self.large = self._sample(max(STATISTICS_ROWS, STATISTICS_PER_CLASS * n_classes), None)
        size = max(CALIBRATION_ROWS, CALIBRATION_PER_CLASS * n_classes)
        self.small = self._sample(size, self.large)
        # The calibration sees the examples in their own order, so row order cannot affect it.
        self.order = np.argsort(self.small.examples)
        self.weights = self.small.weights[self.order]
        first = self.order[:CALIBRATION_ROWS]
        learn_space = partial(
            Space,
            codes=self.small.cases.codes[first],
            weights=self.small.weights[first],
            n_classes=n_classes,
            embeddings=embeddings,
            dtype=np.float64 if len(examples) <= FLOAT64_ROWS else np.float32,
        )
        self.space = self.small.rows.on_sample(first, learn_space)
        self.space.learn_curves(self.large.rows)
        self.small = replace(self.small, rows=self.small.rows.converted(self.space))
        if len(self.large.examples) == len(self.order):
            self.large = self.small

    def run(self, trusted: Array, eps: float | None) -> Fitted:
        """`eps`, if given, fixes the tolerance of the linear class ellipsoids."""
        small, large, k = self.small, self.large, len(self.counts)
        # λ plays the part of n ε²/d for a class of n rows in d columns.
        per_square_eps = large.weights.sum() / k / self.space.n_leading
        layout = Layout(self.space, k, TOLERANCES if eps is None else (eps**2 * per_square_eps,))
        trust, tolerance, overlap, evidence = self._first_round(layout)
        trust[np.isin(large.examples, self.examples.of_row[trusted])] = 1

        layout = replace(layout, tolerances=(tolerance,), stiffness=self._stiffness(evidence))
        last = self._round(layout, large, trust)
        informed = detector = last.detector
        if self.n_parts > 1:
            informed = detector = replace(
                detector, panels=[self._panel(layout, large, trust, None)]
            )
        if self.cases.outside.shape[1]:
            scores = last.scores._replace(values=last.scores.values[1:])
            detector = replace(
                detector, calibration=calibrate(scores, self.weights, self.counts)[0]
            )
        own = np.zeros_like(self.cases.own)
        own[large.positions] = self._own(large, trust)
        return Fitted(
            bulk=self._for_many(last, len(self.examples)),
            own=own,
            calibrated=small.positions[self.order],
            judgement=last.judgement,
            detector=detector,
            informed=informed,
            eps=eps or float(np.sqrt(tolerance / per_square_eps)),
            overlap=overlap,
            evidence=evidence,
        )

    def _first_round(self, layout: Layout) -> tuple[Array, float, Array, Evidence]:
        """Belief in each label of the large sample, the chosen λ, the overlap and the evidence."""
        large = self.large
        first = self._round(layout, self.small, np.ones(len(self.order)))
        log_odds = np.full(len(large.examples), np.nan)
        inside = np.searchsorted(large.positions, self.small.positions[self.order])
        log_odds[inside] = first.judgement.log_odds
        rest = np.flatnonzero(np.isnan(log_odds))
        if len(rest):
            judge = self._for_many(first, len(log_odds)).judge_block
            log_odds[rest] = large.rows.select(rest).collect(judge, *large.cases.at(rest))[0]
        start = first.detector.panels[0].n_quick(self.cases.outside)
        votes = first.detector.calibration.view_weights()[start : start + len(layout.tolerances)]
        tolerance = float(np.exp(np.average(np.log(layout.tolerances), weights=votes + 0.1)))
        candidates = first.scores.candidates
        overlap = _overlap(candidates, first.belief.prior * self.weights, len(self.counts))
        evidence = Evidence(candidates[0], self.weights, first.judgement.saved)
        return expit(-log_odds), tolerance, overlap, evidence

    def _stiffness(self, evidence: Evidence) -> float:
        """A ridge fit needs more tolerance the less of the labels it can explain."""
        explained = np.average(evidence.saved, weights=evidence.weights)
        ratio = -self.shares @ np.log(self.shares) / max(explained, 1e-9) - 1
        return float(np.clip(STIFFNESS * ratio, 1, MAX_STIFFNESS))

    def _sample(self, size: int, within: _Sample | None) -> _Sample:
        chosen, factors = self.examples.sample(size)
        by_row = np.argsort(self.examples.positions[chosen])
        chosen, factors = chosen[by_row], factors[by_row]
        positions = self.examples.positions[chosen]
        if within is None:
            rows = self.rows.select(positions)
        else:
            rows = within.rows.select(np.searchsorted(within.positions, positions))
        weights, own = self.examples.weights[chosen] * factors, self.examples.own[chosen] * factors
        return _Sample(chosen, positions, weights, own, rows, self.cases.at(positions))

    def _panel(self, layout: Layout, sample: _Sample, trust: Array, without: int | None) -> Panel:
        weights = sample.weights * trust * (sample.cases.parts != without)
        return sample.rows.accumulate(partial(Panel, layout), sample.cases.codes, weights).finish()

    def _own(self, sample: _Sample, trust: Array) -> Array:
        # With groups, a row is judged by a panel that it never entered.
        return (sample.own * trust * (self.n_parts == 1)).astype(np.float32)

    def _round(self, layout: Layout, sample: _Sample, trust: Array) -> _Round:
        parts = [None] if self.n_parts == 1 else list(range(self.n_parts))
        panels = parallel_map(partial(self._panel, layout, sample, trust), parts)
        own = self._own(sample, trust)[np.searchsorted(sample.positions, self.small.positions)]
        cases = self.small.cases._replace(own=own)
        found = self.small.rows.collect(partial(_scores_by_row, panels), *cases)
        scores = Scores(*(np.ascontiguousarray(array[self.order].T) for array in found))
        calibration, belief = calibrate(scores, self.weights, self.counts)
        detector = Detector(panels, calibration, self.shares)
        return _Round(detector, scores, belief, judgement(scores, belief, self.shares))

    def _for_many(self, fitted: _Round, n_rows: int) -> Detector:
        """The detector, with a shortcut if there are enough rows to repay calibrating one."""
        if n_rows < 2 * len(self.order):
            return fitted.detector
        n_quick = fitted.detector.panels[0].n_quick(self.cases.outside)
        quick = fitted.scores._replace(values=fitted.scores.values[:n_quick])
        calibration = fitted.detector.calibration.reweigh(quick, self.weights, self.counts)
        odds, bar = judgement(quick, calibration.belief(quick), self.shares)[0], logit(WORTH_A_LOOK)
        worth = np.append(odds[fitted.judgement.log_odds > bar], bar)
        limit = min(np.quantile(worth, SHORTCUT_MISSES, method="lower"), bar)
        return replace(fitted.detector, shortcut=Shortcut(calibration, float(limit)))


def _scores_by_row(panels: list[Panel], block: Block, *per_row: Array) -> list[Array]:
    return [array.T for array in score(panels, panels[0].space(block), Cases(*per_row))]


def _overlap(candidates: Array, prior: Array, n_classes: int) -> Array:
    """[given, c]: the mean probability of class c, from the features, among rows of each label."""
    mass = pair_totals(candidates[0], candidates, prior, n_classes)
    return mass / np.maximum(mass.sum(axis=1, keepdims=True), 1e-12)
