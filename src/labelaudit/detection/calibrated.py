"""The default method."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from labelaudit.core.rows import Array, Block, Rows
from labelaudit.core.threads import serial_blas
from labelaudit.core.validation import check_cells
from labelaudit.detection import verdicts
from labelaudit.detection.detector import Detector, Judgement
from labelaudit.detection.exact import ExactCodes
from labelaudit.detection.examples import Examples
from labelaudit.detection.findings import Findings, Labelled, entropy
from labelaudit.detection.fitting import Fitted, Fitting
from labelaudit.detection.panel import Cases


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

    def probabilities(self, names: Sequence[str] | None, block: Block) -> Array:
        return _checked(self.detector.probabilities, names, block)

    def score(self, rows: Rows, codes: Array, weights: Array) -> float:
        names, lifts = rows.names, self.detector.calibration.noise_matrix().T / self.shares[:, None]
        # A class that the fit never saw has no code of its own, and saves nothing.
        lifts = np.vstack([lifts, np.ones(len(lifts))])

        def saved(block: Block, given: Array) -> tuple[Array]:
            return (np.log2((self.probabilities(names, block) * lifts[given]).sum(axis=1)),)

        return float(np.average(rows.collect(saved, codes)[0], weights=weights * (codes >= 0)))

    def prepare(self, full: bool, names: Sequence[str] | None, block: Block) -> Array:
        return _checked(self.space.components if full else self.space.leading, names, block)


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
