"""The plain method."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from labelaudit.core.rows import Array, Block, Rows, dense
from labelaudit.core.validation import check_cells
from labelaudit.detection import verdicts
from labelaudit.detection.detector import Judgement
from labelaudit.detection.exact import ExactCodes
from labelaudit.detection.findings import Findings, Labelled
from labelaudit.detection.noise import pair_totals
from labelaudit.detection.panel import Cases
from labelaudit.metrics.rates import measure_rates


class Plain:
    """The exact gain in ΔR, on the rows as given."""

    def fit(self, data: Labelled, eps: float | None, embeddings: Any, seed: int) -> Findings:
        rows, codes, k = data.rows, data.cases.codes, data.n_classes
        if data.cases.parts.any() or data.cases.outside.shape[1]:
            raise ValueError("groups and pred_probs need method='calibrated'.")
        inside, prepare = data.inside, partial(_as_given, rows.names)
        self.exact = ExactCodes(rows, codes, data.weights, k, eps, prepare, rows.shape[1])
        findings = self._judge(rows, codes, inside)
        found, self.shares = findings.judgement, self.exact.shares
        cheapest = np.where(found.log_odds > 0, found.alternative, codes)[inside]
        counts = pair_totals(cheapest, codes[inside], data.weights[inside], k) + 1e-12 * np.eye(k)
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

    def probabilities(self, names: Sequence[str] | None, block: Block) -> Array:
        return softmax(-np.log(2) * self.exact.moves.joining(_as_given(names, block)).T, axis=1)

    def score(self, rows: Rows, codes: Array, weights: Array) -> float:
        present = np.unique(codes[(codes >= 0) & (weights > 0)])
        if len(present) < 2:
            raise ValueError(
                "These rows hold one class, so their ΔR would be 0 whatever the features. "
                "Split with StratifiedKFold."
            )
        return measure_rates(rows, codes, present[-1] + 1, self.exact.rates.eps, weights).reduction

    def prepare(self, full: bool, names: Sequence[str] | None, block: Block) -> Array:
        return _as_given(names, block)

    def _judge(self, rows: Rows, codes: Array, inside: Array) -> Findings:
        return Findings.collect(rows, self._examine, codes, inside)

    def _examine(self, block: Block, codes: Array, inside: Array) -> tuple[Array, ...]:
        """The odds of a wrong label double with every bit that the best move saves."""
        gains, cheapest, costs = self.exact.best_moves(self.exact.prepare(block), codes, inside)
        nats = gains * self.exact.total * np.log(2)
        others = softmax(-np.log(2) * costs, axis=0).max(axis=0)
        confidence = others * np.where((codes >= 0) & (codes < len(costs)), expit(nats), 1)
        return gains, cheapest, *Judgement(nats, costs.argmin(axis=0), confidence, nats, 0 * nats)


def _as_given(names: Sequence[str] | None, block: Block) -> Array:
    check_cells(block, names)
    return dense(block)
