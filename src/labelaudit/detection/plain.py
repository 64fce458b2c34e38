"""The plain method: the exact gain in ΔR, on the rows as given."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit, softmax

from labelaudit.core.rows import Array, Block, Rows
from labelaudit.core.statistics import as_given
from labelaudit.detection.checkable import SIGNIFICANCE
from labelaudit.detection.exact import ExactCodes
from labelaudit.detection.findings import ClassRules, Findings, Measures, quartiles
from labelaudit.detection.model import ClassModel, Problem
from labelaudit.detection.scorers.protocol import Metadata
from labelaudit.detection.verdict import Verdict, find
from labelaudit.metrics.rates import measure_rates
from labelaudit.targets.classes.class_target import ClassTarget
from labelaudit.targets.classes.noise import pair_totals
from labelaudit.targets.target import Assessment


def fit_plain(problem: Problem) -> tuple[ClassModel, Findings]:
    rows, target, inside, k = problem.rows, problem.target, problem.inside, problem.target.n_classes
    if problem.metadata.folds.any() or problem.metadata.pred_probs.shape[1]:
        raise ValueError("groups and pred_probs need method='calibrated'.")
    prepare = partial(as_given, rows.names)
    exact = ExactCodes(rows, target, problem.weights, problem.eps, prepare, rows.shape[1])
    measures = rows.collect(partial(_measure, exact), target, inside)

    # Each row's cheapest class without it stands in for its true class.
    found, codes = measures.assessment[inside], target.codes[inside]
    cheapest = np.where(found.log_odds > 0, found.alternative, codes)
    counts = pair_totals(cheapest, codes, problem.weights[inside], k) + 1e-12 * np.eye(k)
    noise_matrix = counts / counts.sum(axis=1, keepdims=True)
    lift = np.log2(np.maximum(noise_matrix, 1e-300) / exact.shares)
    # The two must agree more often than chance would have it.
    chance = exact.shares @ counts.sum(axis=1)
    margin = SIGNIFICANCE * np.sqrt(chance * (1 - chance / counts.sum()))
    checkable = bool(np.trace(counts) > chance + margin)

    costs = quartiles(measures.cost[inside])
    rules = ClassRules(0.0, np.full(k, checkable), exact.shares, problem.too_rare, costs)
    findings = rules.apply(measures, target, problem.trusted)
    # With no model of noise there is no evidence to weigh: a row that is cheaper elsewhere counts.
    agreement = np.diag(counts) / counts.sum(axis=0)
    reach = checkable * float(agreement @ exact.shares)
    model = PlainModel(
        exact=exact,
        rules=rules,
        noise_matrix=noise_matrix,
        overlap=(counts / counts.sum(axis=0)).T,
        explained_bits=max(float((counts * lift).sum() / counts.sum()), 0.0),
        verdict=Verdict(find(checkable, True, findings.flagged), np.nan, reach, agreement),
        near_copies=None,
        importance={},
    )
    return model, findings


@dataclass(frozen=True)
class PlainModel(ClassModel):
    def measure(self, rows: Rows, metadata: Metadata) -> Measures:
        if metadata.pred_probs.shape[1]:
            raise ValueError("pred_probs need method='calibrated'.")
        return rows.collect(partial(_measure, self.exact), metadata.target, metadata.left_out > 0)

    def probabilities(self, block: Block) -> Array:
        return softmax(-np.log(2) * self.exact.moves.joining(self.exact.prepare(block)).T, axis=1)

    def score(self, rows: Rows, target: ClassTarget, weights: Array) -> float:
        if np.count_nonzero(target.counts(weights)) < 2:
            raise ValueError(
                "These rows hold one class, so their ΔR would be 0 whatever the features. "
                "Split with StratifiedKFold."
            )
        return measure_rates(rows, target, self.exact.rates.eps, weights).reduction

    def prepare(self, block: Block, *, full: bool) -> Array:
        return self.exact.prepare(block)


def _measure(exact: ExactCodes, block: Block, target: ClassTarget, inside: Array) -> Measures:
    """The odds of a wrong label double with every bit that the best move saves."""
    gains, cheapest, costs = exact.best_moves(exact.prepare(block), target, inside)
    nats = gains * exact.total * np.log(2)
    among_others = softmax(-np.log(2) * costs, axis=0).max(axis=0)
    assessment = Assessment(
        log_odds=nats,
        alternative=costs.argmin(axis=0),
        confidence=among_others * np.where(target.known, expit(nats), 1),
        preference=nats,
        explained=np.zeros(len(nats)),
    )
    return Measures(gains, cheapest, assessment)
