"""Learn from a review which doubts are borne out.

The noise model takes mistakes for random, but people and rules repeat theirs. A Gaussian process
on the decisions corrects the log odds of the other rows: overall, along what was measured of
them, for each kind of mistake (such as a given class, or a pair of classes), and near the rows
that were decided. The posterior is Laplace's approximation.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import sklearn
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit, log_expit

from labelaudit.core.records import Array, PerRow
from labelaudit.core.rows import Block, sample_of
from labelaudit.detection.features.space import FeatureSpace
from labelaudit.detection.findings import Measures
from labelaudit.detection.model import Problem
from labelaudit.detection.near_copies import NearCopies
from labelaudit.detection.training_set import TrainingSet

# Prior variances of the corrections, in squared log odds.
OVERALL, BY_CLASS, BY_PAIR, NEARBY, BY_COPY = 3.0, 0.2, 0.2, 4.0, 16.0
# The same for slopes: along the log odds, overall and in each class, and along other measures.
BY_ODDS, BY_ODDS_IN_CLASS, BY_MEASURE = 0.05, 0.02, 0.15
# The width of "nearby", in squared distance. Prepared rows are about 2 apart.
WIDTH = 1.0
# The process takes so many decisions, and corrects so many of the most suspicious rows.
MAX_DECISIONS, MAX_CORRECTED = 2000, 30_000
# Log odds past this say little more, and one surprise there must not bend all the rest.
SURE = 12.0
NEWTON_STEPS = 8
# With so many decisions, half of a fall in the suspicion of the whole queue is believed.
OUTWEIGHS = 40
BATCH_ROWS = 2000


@dataclass(frozen=True)
class Suspects(PerRow):
    """Rows as the process sees them."""

    log_odds: Array
    measures: Array  # (n, m), standardised
    given: Array  # these two are `Target.mistakes`
    alternative: Array
    components: Array
    sketches: Array


def revise(problem: Problem, training: TrainingSet, measures: Measures) -> Array:
    """The log odds of all rows, corrected by the decisions on the trusted ones."""
    found = measures.assessment
    labelled = problem.target.labelled
    decided = sample_of(np.flatnonzero(problem.trusted & labelled), MAX_DECISIONS)
    others = np.flatnonzero(~problem.trusted & labelled)
    others = others[np.argsort(-found.log_odds[others], kind="stable")]
    top, rest = others[:MAX_CORRECTED], others[MAX_CORRECTED:]
    if not len(decided) or not len(top):
        return found.log_odds
    near = training.near_copies
    among_others = np.log(found.confidence + 1e-12) - log_expit(found.log_odds)
    more = [found.preference, found.explained, among_others, np.log1p(np.abs(measures.cost))]
    measured = np.nan_to_num(np.column_stack(more)).astype(float)
    standard = np.clip(sklearn.preprocessing.StandardScaler().fit_transform(measured), -4, 4)

    given, alternative = problem.metadata.target.mistakes(found)

    def doubts(positions: Array) -> Suspects:
        points = problem.rows.on_sample(positions, partial(_points, training.space, near))
        kinds = given[positions], alternative[positions]
        return Suspects(found.log_odds[positions], standard[positions], *kinds, *points)

    wrong = problem.corrected[decided]
    shifts = _corrections(doubts(decided), wrong, doubts(top), near.radius)
    # A few decisions may reorder the queue, but not empty it: reviewers err too.
    usual = np.median(shifts[: max(1, round(float(expit(found.log_odds[top]).sum())))])
    given_back = -min(usual, 0) * OUTWEIGHS / (OUTWEIGHS + len(decided))
    shifts = np.minimum(shifts + given_back, np.maximum(shifts, 0) if wrong.any() else 0)
    log_odds = found.log_odds.copy()
    log_odds[top] += shifts
    log_odds[rest] += np.median(shifts[-BATCH_ROWS:])
    return log_odds


def _points(space: FeatureSpace, near: NearCopies, block: Block) -> tuple[Array, Array]:
    return space.components(block), near.sketch(block)


def _corrections(decided: Suspects, wrong: Array, others: Suspects, copy_radius: float) -> Array:
    """What to add to the log odds of `others`, given which `decided` rows were `wrong`."""
    K = _covariance(decided, decided, copy_radius).astype(np.float64)
    start, shift = np.clip(decided.log_odds, -SURE, SURE), np.zeros(len(K))
    for _ in range(NEWTON_STEPS):
        chance = expit(start + shift)
        # A floor on the curvature damps the steps, and leaves the solution where it is.
        spread = np.maximum(chance * (1 - chance), 0.05)
        factor = cho_factor(K + np.diag(1 / spread), check_finite=False)
        pull = cho_solve(factor, shift + (wrong - chance) / spread)
        shift = K @ pull
    batches = (others[i : i + BATCH_ROWS] for i in range(0, len(others), BATCH_ROWS))
    return np.concatenate([_covariance(batch, decided, copy_radius) @ pull for batch in batches])


def _covariance(first: Suspects, second: Suspects, copy_radius: float) -> Array:
    odds = np.outer(*(np.clip(rows.log_odds, -SURE, SURE) for rows in (first, second)))
    K = OVERALL + BY_ODDS * odds + BY_MEASURE * first.measures @ second.measures.T
    for code in np.intersect1d(first.given, second.given):
        rows, columns = (np.flatnonzero(side.given == code) for side in (first, second))
        a, b = first[rows], second[columns]
        shared = BY_CLASS + BY_PAIR * (a.alternative[:, None] == b.alternative)
        shared += NEARBY * _closeness(a.components, b.components, WIDTH)
        shared += BY_COPY * _closeness(a.sketches, b.sketches, copy_radius**2 / 2)
        K[np.ix_(rows, columns)] += shared + BY_ODDS_IN_CLASS * odds[np.ix_(rows, columns)]
    return K


def _closeness(first: Array, second: Array, width: float) -> Array:
    """A Gaussian kernel. Without features, no row is near another."""
    if not first.shape[1]:
        return np.zeros((len(first), len(second)))
    return np.exp(
        -np.minimum(
            sklearn.metrics.pairwise.euclidean_distances(first, second, squared=True) / width, 30
        )
    )
