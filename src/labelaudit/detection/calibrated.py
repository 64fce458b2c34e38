"""The default method: leave-one-out scorers, calibrated together with a model of the noise."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit

from labelaudit.core.rows import Array, Block, Rows
from labelaudit.core.validation import checked
from labelaudit.detection import checkable
from labelaudit.detection.detector import Detector
from labelaudit.detection.exact import ExactCodes
from labelaudit.detection.features.preprocessing import Preprocessor
from labelaudit.detection.features.space import FeatureSpace
from labelaudit.detection.findings import Findings, FlagRules, Measures, doubtful, quartiles
from labelaudit.detection.model import Model, Problem
from labelaudit.detection.rounds import Round, fit_ensemble, fit_round
from labelaudit.detection.sampling import Examples, Sample
from labelaudit.detection.scorers.ensemble import PRED_PROBS, Penalties
from labelaudit.detection.scorers.protocol import Metadata
from labelaudit.targets.classes.class_target import ClassTarget
from labelaudit.targets.target import Assessment

# Sample sizes in examples: a fixed number, or so many for each class if that is more.
CALIBRATION_ROWS, CALIBRATION_PER_CLASS = 6000, 20
STATISTICS_ROWS, STATISTICS_PER_CLASS = 1 << 15, 200
# Enough rows for the landmarks and the components' variances.
LANDMARK_ROWS = 1000
# Up to this many examples, float64 costs nothing that can be felt.
FLOAT64_ROWS = 300
# The first round tries both; the second takes their mean, weighted as the calibration did.
TOLERANCES = (0.3, 3.0)


def fit_calibrated(problem: Problem) -> tuple[Model, Findings]:
    """Fit in two rounds, and judge every row."""
    rows, target, k = problem.rows, problem.target, problem.target.n_classes

    # Samples of the distinct rows: a large one for the scorers, and part of it to calibrate them.
    examples = Examples(rows, problem.metadata, problem.weights, problem.seed)
    large = examples.sample(max(STATISTICS_ROWS, STATISTICS_PER_CLASS * k))
    small = examples.sample(max(CALIBRATION_ROWS, CALIBRATION_PER_CLASS * k), within=large)

    space = _fit_space(problem, small, large)
    small = replace(small, rows=small.rows.converted(space))
    large = small if len(large.positions) == len(small.positions) else large

    # The first round trusts every label. λ plays the part of n ε²/d for n rows in d columns.
    per_square_eps = large.weights.sum() / k / space.n_leading
    tolerances = TOLERANCES if problem.eps is None else (problem.eps**2 * per_square_eps,)
    first = fit_round(space, Penalties(tolerances), small, np.ones(len(small.positions)), small)

    # The second weighs each label by the first's belief in it, so that wrong ones stop teaching.
    trust = expit(-_log_odds(first, large).astype(float))
    trust[np.isin(large.examples, examples.of_row[problem.trusted])] = 1
    second = fit_round(space, first.better_penalties(), large, trust, small)

    # Every row gets its exact gain in ΔR, and an assessment.
    eps = problem.eps or float(np.sqrt(second.penalties.tolerances[0] / per_square_eps))
    exact = ExactCodes(rows, target, problem.weights, eps, space.leading, space.n_leading)
    measures = _measure_fitted(problem, examples, second, exact, large, trust)

    # A class is not checked if it would be flagged wholesale only because nothing sets it apart.
    shares, explained = second.detector.noise.shares, first.assessment.explained
    bits, can_check = checkable.explained_bits(explained, first.weights, shares)
    sampled = small.metadata.target[small.order]
    recognised = checkable.recognised_classes(explained, sampled, first.weights)
    doubted = doubtful(measures.assessment, target.codes, shares) & ~problem.trusted
    classes_checked = can_check & (
        recognised | (target.counts(doubted) <= target.counts(~problem.trusted) / 2)
    )
    rules = FlagRules(
        shares, problem.too_rare, classes_checked, quartiles(measures.cost[problem.inside])
    )

    # New rows are in no group, and may come without the user's probabilities.
    informed = second.detector
    if large.n_folds > 1:
        informed = replace(
            informed, ensembles=[fit_ensemble(space, second.penalties, large, trust, None)]
        )
    noise = informed.noise
    if PRED_PROBS in noise.names:
        own_scores = second.scores.only(name for name in noise.names if name != PRED_PROBS)
        noise, _ = sampled.fit_noise(own_scores, second.weights)
    model = CalibratedModel(
        exact=exact,
        rules=rules,
        noise_matrix=informed.noise.matrix(),
        overlap=first.overlap(),
        explained_bits=bits,
        checkable=can_check,
        detector=replace(informed, noise=noise),
        informed=informed,
    )
    return model, rules.apply(measures, target, problem.trusted)


@dataclass(frozen=True)
class CalibratedModel(Model):
    detector: Detector
    informed: Detector  # for rows that come with the user's probabilities, if the fitted ones did

    def measure(self, rows: Rows, metadata: Metadata) -> Measures:
        detector = self.informed if metadata.pred_probs.shape[1] else self.detector
        if metadata.pred_probs.shape[1] and PRED_PROBS not in detector.noise.names:
            raise ValueError("pred_probs can be used for new rows only if fit was given them too.")
        everyone = np.ones(rows.shape[0], bool)
        measure = checked(rows, partial(_measure, detector, self.exact))
        return rows.collect(measure, metadata, ~everyone, everyone)

    def probabilities(self, block: Block) -> Array:
        return self.detector.probabilities(block)

    def score(self, rows: Rows, target: ClassTarget, weights: Array) -> float:
        """The mean of log₂ p(label | row)/p(label)."""
        noise = self.detector.noise
        # A class that the fit never saw has no code of its own, and saves nothing.
        lifts = np.vstack([noise.matrix().T / noise.shares[:, None], np.ones(target.n_classes)])

        def saved(block: Block, codes: Array) -> Array:
            return np.log2((self.probabilities(block) * lifts[codes]).sum(axis=1))

        found = rows.collect(checked(rows, saved), target.codes)
        return float(np.average(found, weights=weights * target.labelled))

    def prepare(self, block: Block, *, full: bool) -> Array:
        space = self.detector.space
        return space.components(block) if full else space.leading(block)


def _fit_space(problem: Problem, small: Sample, large: Sample) -> FeatureSpace:
    first = small.order[:CALIBRATION_ROWS]
    dtype = np.float64 if len(large.positions) <= FLOAT64_ROWS else np.float32
    target, weights = small.metadata.target[first], small.weights[first]
    fit = partial(Preprocessor.fit, target, weights, problem.embeddings, dtype)
    prepare = small.rows.on_sample(first, fit)
    landmarks = large.places(small.positions[first[:LANDMARK_ROWS]])
    return FeatureSpace.fit(prepare, large.rows, landmarks, target.n_classes)


def _log_odds(first: Round, large: Sample) -> Array:
    """The first round's log odds that each label of the large sample is wrong."""
    log_odds = np.full(len(large.positions), np.nan)
    log_odds[large.places(first.sample.positions[first.sample.order])] = first.assessment.log_odds
    rest = np.flatnonzero(np.isnan(log_odds))
    if len(rest):
        assess = first.detector_for(len(log_odds)).assess
        log_odds[rest] = large.rows.select(rest).collect(assess, large.metadata[rest]).log_odds
    return log_odds


def _measure_fitted(
    problem: Problem,
    examples: Examples,
    last: Round,
    exact: ExactCodes,
    large: Sample,
    trust: Array,
) -> Measures:
    """Measure the rows of the fit. Copies, and rows that calibrated it, are not assessed again."""
    wanted = examples.of_row < 0
    wanted[examples.positions] = True
    copies = np.flatnonzero(~wanted)
    calibrated = last.sample.positions[last.sample.order]
    wanted[calibrated] = False
    left_out = np.zeros(len(wanted), np.float32)
    left_out[large.positions] = large.left_out(trust)
    measure = partial(_measure, last.detector_for(len(examples.positions)), exact)
    metadata = replace(problem.metadata, left_out=left_out)
    measures = problem.rows.collect(measure, metadata, problem.inside, wanted)
    measures.assessment[calibrated] = last.assessment
    measures.assessment[copies] = measures.assessment[examples.positions[examples.of_row[copies]]]
    return measures


def _measure(
    detector: Detector,
    exact: ExactCodes,
    block: Block,
    metadata: Metadata,
    inside: Array,
    wanted: Array,
) -> Measures:
    """Every row's exact gain and cost, and the assessment of those that are `wanted`."""
    features = detector.space(block)
    gains, cheapest, _ = exact.best_moves(features.leading, metadata.target, inside)
    cheapest += features.bits_beyond()
    if wanted.all():
        return Measures(gains, cheapest, detector.assess(features, metadata))
    found = Assessment.blank(len(wanted))
    if wanted.any():
        found[wanted] = detector.assess(features[wanted], metadata[wanted])
    return Measures(gains, cheapest, found)
