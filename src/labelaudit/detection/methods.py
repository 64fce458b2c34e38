"""The two methods, calibrated and plain, behind one interface."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax

from labelaudit.coding.inputs import check_cells
from labelaudit.coding.rates import measure_rates
from labelaudit.coding.rows import Array, Block, Rows
from labelaudit.coding.threads import serial_blas
from labelaudit.detection import verdicts
from labelaudit.detection.detector import Detector, Judgement
from labelaudit.detection.exact import ExactCodes, as_given
from labelaudit.detection.examples import Examples
from labelaudit.detection.fitting import Fitted, Fitting
from labelaudit.detection.panel import Cases


@dataclass(frozen=True)
class Labelled:
    """Checked input. `judged` marks the rows that may be suspected."""

    rows: Rows
    cases: Cases
    n_classes: int
    weights: Array
    trusted: Array
    judged: Array

    @property
    def inside(self) -> Array:
        return (self.cases.codes >= 0) & (self.weights > 0)


class Findings(NamedTuple):
    """Per-row results, before any rule is applied."""

    gains: Array
    cost: Array  # bits in the cheapest class
    judgement: Judgement

    @classmethod
    def collect(cls, rows: Rows, func: Any, *per_row: Array) -> "Findings":
        gains, cost, *found = rows.collect(func, *per_row)
        return cls(gains, cost, Judgement(*found))


def entropy(shares: Array) -> float:
    return float(-shares @ np.log2(shares))


class Calibrated:
    """Leave-one-out views of prepared features, calibrated together with a model of the noise."""

    def fit(self, data: Labelled, eps: float | None, embeddings: Any, seed: int) -> Findings:
        rows, codes, k = data.rows, data.cases.codes, data.n_classes
        with serial_blas():
            examples = Examples(rows, codes, data.weights, seed)
            fitted = Fitting(rows, examples, data.cases, k, embeddings).run(data.trusted, eps)
            self.detector, self.informed = fitted.detector, fitted.informed
            self.space = space = self.detector.panels[0].space
            self.exact = ExactCodes(
                rows, codes, data.weights, k, fitted.eps, space.leading, space.n_leading
            )
            findings = self._judge_fitted(data, examples, fitted)
        found, evidence = findings.judgement, fitted.evidence
        self.shares, self.overlap = self.detector.shares, fitted.overlap
        self.noise_matrix = self.informed.calibration.noise_matrix()
        self.explained_bits, self.checkable = verdicts.explained_bits(
            evidence, entropy(self.shares)
        )
        self.checks = self.checkable & verdicts.checkable_classes(
            evidence, found, codes, data.judged, self.shares
        )
        return findings

    def _judge_fitted(self, data: Labelled, examples: Examples, fitted: Fitted) -> Findings:
        waiting = examples.of_row < 0
        waiting[examples.positions] = True
        copies = np.flatnonzero(~waiting)
        waiting[fitted.calibrated] = False
        examine = partial(_examine, fitted.bulk, self.exact)
        cases = data.cases._replace(own=fitted.own)
        findings = Findings.collect(data.rows, examine, data.inside, waiting, *cases)
        originals = examples.positions[examples.of_row[copies]]
        findings.judgement.fill(fitted.calibrated, fitted.judgement)
        for values in findings.judgement:
            values[copies] = values[originals]
        return findings

    def judge(self, rows: Rows, cases: Cases) -> Findings:
        informed = cases.outside.shape[1] > 0
        if informed and self.informed is self.detector:
            raise ValueError("pred_probs can be used for new rows only if fit was given them too.")
        examine = partial(_examine, self.informed if informed else self.detector, self.exact)
        everyone = np.ones(rows.shape[0], bool)
        return Findings.collect(
            rows, partial(_checked, examine, rows.names), ~everyone, everyone, *cases
        )

    def probabilities(self, rows: Rows) -> Array:
        return rows.collect(partial(_checked, self.detector.probabilities, rows.names))[0]

    def score(self, rows: Rows, codes: Array, weights: Array) -> float:
        judge = partial(_checked, self.detector.judge_block, rows.names)
        saved = Judgement(*rows.collect(judge, *Cases.new(codes))).saved
        # A class that the fit never saw has no code of its own, and saves nothing.
        saved = np.where(codes < len(self.shares), saved, 0)
        return float(np.average(saved, weights=weights * (codes >= 0)) / np.log(2))

    def prepare(self, rows: Rows, full: bool) -> Array:
        prepare = self.space.components if full else self.space.leading
        return rows.collect(partial(_checked, partial(_alone, prepare), rows.names))[0]


class Plain:
    """The exact gain in ΔR, on the rows as given."""

    def fit(self, data: Labelled, eps: float | None, embeddings: Any, seed: int) -> Findings:
        rows, codes, k = data.rows, data.cases.codes, data.n_classes
        if data.cases.parts.any() or data.cases.outside.shape[1]:
            raise ValueError("groups and pred_probs need method='calibrated'.")
        prepare = partial(as_given, rows.names)
        self.exact = ExactCodes(rows, codes, data.weights, k, eps, prepare, rows.shape[1])
        findings = self._judge(rows, codes, data.inside)
        found, self.shares = findings.judgement, self.exact.shares
        inside = data.inside
        cheapest = np.where(found.log_odds > 0, found.alternative, codes)[inside]
        pairs = np.bincount(cheapest * k + codes[inside], data.weights[inside], k * k)
        counts = pairs.reshape(k, k) + 1e-12 * np.eye(k)
        self.noise_matrix = counts / counts.sum(axis=1, keepdims=True)
        self.overlap = (counts / counts.sum(axis=0)).T
        # The information between a row's label and its cheapest class without it.
        lift = np.log2(np.maximum(self.noise_matrix, 1e-300) / self.shares)
        self.explained_bits = max(float((counts * lift).sum() / counts.sum()), 0.0)
        chance = self.shares @ counts.sum(axis=1)
        margin = verdicts.SIGNIFICANCE * np.sqrt(chance * (1 - chance / counts.sum()))
        self.checkable = bool(np.trace(counts) > chance + margin)
        self.checks = np.full(k, self.checkable)
        return findings

    def judge(self, rows: Rows, cases: Cases) -> Findings:
        if cases.outside.shape[1]:
            raise ValueError("pred_probs need method='calibrated'.")
        return self._judge(rows, cases.codes, cases.own > 0)

    def probabilities(self, rows: Rows) -> Array:
        return rows.collect(partial(_alone, self._probabilities))[0]

    def score(self, rows: Rows, codes: Array, weights: Array) -> float:
        present = np.unique(codes[(codes >= 0) & (weights > 0)])
        if len(present) < 2:
            raise ValueError(
                "These rows hold one class, so their ΔR would be 0 whatever the features. "
                "Split with StratifiedKFold."
            )
        return measure_rates(rows, codes, present[-1] + 1, self.exact.rates.eps, weights).reduction

    def prepare(self, rows: Rows, full: bool) -> Array:
        return rows.collect(partial(_alone, self.exact.prepare))[0]

    def _judge(self, rows: Rows, codes: Array, inside: Array) -> Findings:
        return Findings.collect(rows, self._examine, codes, inside)

    def _examine(self, block: Block, codes: Array, inside: Array) -> tuple[Array, ...]:
        """The odds of a wrong label double with every bit that the best move saves."""
        gains, cheapest, costs = self.exact.best_moves(self.exact.prepare(block), codes, inside)
        nats = gains * self.exact.total * np.log(2)
        others = softmax(-np.log(2) * costs, axis=0).max(axis=0)
        confidence = others * np.where((codes >= 0) & (codes < len(costs)), expit(nats), 1)
        return gains, cheapest, *Judgement(nats, costs.argmin(axis=0), confidence, nats, 0 * nats)

    def _probabilities(self, block: Block) -> Array:
        return softmax(-np.log(2) * self.exact.moves.joining(self.exact.prepare(block)).T, axis=1)


def _examine(
    detector: Detector,
    exact: ExactCodes,
    block: Block,
    inside: Array,
    wanted: Array,
    *per_row: Array,
) -> tuple[Array, ...]:
    """Every row's exact gain and cost, and the judgement of those that are `wanted`."""
    cases, features = Cases(*per_row), detector.panels[0].space(block)
    gains, cheapest, _ = exact.best_moves(features.leading, cases.codes, inside)
    cheapest += features.bits_beyond()
    if wanted.all():
        return gains, cheapest, *detector.judge(features, cases)
    found = Judgement.blank(len(wanted))
    if wanted.any():
        found.fill(wanted, detector.judge(features[wanted], cases.at(wanted)))
    return gains, cheapest, *found


def _checked(func: Any, names: Any, block: Block, *per_row: Array) -> Any:
    check_cells(block, names, allow_nan=True)
    return func(block, *per_row)


def _alone(func: Any, block: Block) -> tuple[Array]:
    return (func(block),)
