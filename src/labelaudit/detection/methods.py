"""The two methods, calibrated and plain, behind one interface."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from labelaudit.coding.inputs import check_cells
from labelaudit.coding.rates import measure_rates
from labelaudit.coding.rows import Array, Block, Rows
from labelaudit.coding.threads import serial_blas
from labelaudit.detection import verdicts
from labelaudit.detection.detector import Cases, Judgement
from labelaudit.detection.exact import ExactCodes, as_given
from labelaudit.detection.examples import Examples
from labelaudit.detection.fitting import Fitting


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
    judgement: Judgement
    gains: Array


def entropy(shares: Array) -> float:
    return float(-shares @ np.log2(shares))


class Calibrated:
    """Leave-one-out views of prepared features, calibrated together with a model of the noise."""

    def fit(self, data: Labelled, eps: float | None, embeddings: Any, seed: int) -> Findings:
        rows, codes, k = data.rows, data.cases.codes, data.n_classes
        with serial_blas():
            examples = Examples(rows, codes, data.weights, seed)
            fitting = Fitting(rows, examples, data.cases, k, embeddings, eps)
            found, self.detector, self.informed, self.overlap, evidence = fitting.run(data.trusted)
            self.space = fitting.space
            del examples, fitting
            eps = eps or self.detector.panels[0].tolerance(self.detector.calibration.view_weights())
            prepare, width = self.space.leading, self.space.n_leading
            self.exact = ExactCodes(rows, codes, data.weights, k, eps, prepare, width)
            (gains,) = rows.collect(self.exact.gains, codes, data.inside)
        self.shares = self.detector.shares
        self.noise_matrix = self.informed.calibration.noise_matrix()
        self.explained_bits, self.checkable = verdicts.explained_bits(
            evidence, entropy(self.shares)
        )
        self.checks = self.checkable & verdicts.checkable_classes(
            evidence, found, codes, data.judged, self.shares
        )
        return Findings(found, gains)

    def judge(self, rows: Rows, cases: Cases) -> Findings:
        informed = cases.outside.shape[1] > 0
        if informed and self.informed is self.detector:
            raise ValueError("pred_probs can be used for new rows only if fit was given them too.")
        judge = partial(_checked, (self.informed if informed else self.detector).judge, rows.names)
        found = Judgement(*rows.collect(judge, *cases))
        return Findings(found, *rows.collect(self.exact.gains, cases.codes, cases.own > 0))

    def probabilities(self, rows: Rows) -> Array:
        return rows.collect(partial(_checked, self.detector.probabilities, rows.names))[0]

    def score(self, rows: Rows, codes: Array, weights: Array) -> float:
        judge = partial(_checked, self.detector.judge, rows.names)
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
        return rows.collect(self.exact.probabilities)[0]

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
        found = Judgement(*rows.collect(self.exact.judge, codes, inside))
        return Findings(found, found.log_odds / (self.exact.total * np.log(2)))


def _checked(func: Any, names: Any, block: Block, *per_row: Array) -> Any:
    check_cells(block, names, allow_nan=True)
    return func(block, *per_row)


def _alone(func: Any, block: Block) -> tuple[Array]:
    return (func(block),)
