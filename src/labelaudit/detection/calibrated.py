"""The default method: leave-one-out scorers, calibrated together with a model of the noise."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit, logit

from labelaudit.core.rows import Array, Block, Rows
from labelaudit.core.validation import checked
from labelaudit.detection import checkable, cut_off, feedback, verdict
from labelaudit.detection.detector import Detector
from labelaudit.detection.exact import ExactCodes
from labelaudit.detection.findings import Findings, FlagRules, Measures, quartiles
from labelaudit.detection.item_priors import item_priors
from labelaudit.detection.model import Model, Problem
from labelaudit.detection.near_copies import NEAR
from labelaudit.detection.rounds import Round, fit_ensemble, fit_round
from labelaudit.detection.sampling import LEAST_TRUST, Sample
from labelaudit.detection.scorers.ensemble import PRED_PROBS, Penalties
from labelaudit.detection.scorers.protocol import Metadata
from labelaudit.detection.training_set import TrainingSet
from labelaudit.detection.verdict import Verdict
from labelaudit.targets.classes.class_target import ClassTarget
from labelaudit.targets.classes.evidence import NoiseEvidence, dependence
from labelaudit.targets.target import Assessment

# The first round tries both; the second takes their mean, weighted as the calibration did.
TOLERANCES = (0.3, 3.0)


def fit_calibrated(problem: Problem) -> tuple[Model, Findings]:
    """Fit in two rounds, and judge every row."""
    rows, target, k = problem.rows, problem.target, problem.target.n_classes
    training = TrainingSet.draw(problem)
    large, small, space = training.large, training.small, training.space

    # The first round trusts every label. λ plays the part of n ε²/d for n rows in d columns.
    per_square_eps = large.weights.sum() / k / space.n_leading
    tolerances = TOLERANCES if problem.eps is None else (problem.eps**2 * per_square_eps,)
    first = fit_round(space, Penalties(tolerances), small, np.ones(len(small.positions)), small)

    # There no row's label has reached its own scores, so it shows what the features can check.
    shares, sampled = first.detector.noise.shares, small.metadata.target[small.order]
    bits, can_check = checkable.explained_bits(first.assessment.explained, first.weights, shares)
    classes, recognition = checkable.check_classes(first.assessment, sampled, first.weights, shares)
    offered = classes if can_check and 2 <= classes.sum() < k else None

    # The second weighs each label by the first's belief in it, so that wrong ones stop teaching.
    trust = np.maximum(expit(-_log_odds(first, large).astype(float)), LEAST_TRUST)
    trust[np.isin(large.examples, training.examples.of_row[problem.trusted])] = 1
    second = fit_round(space, first.better_penalties(), large, trust, small, offered)

    # The evidence for noise sets the bar for flags.
    evidence = _weigh(problem, training, second)
    bar = verdict.flag_bar(second.assessment.log_odds, second.weights, evidence)

    # Every row gets its exact gain in ΔR, and an assessment.
    eps = problem.eps or float(np.sqrt(second.penalties.tolerances[0] / per_square_eps))
    exact = ExactCodes(rows, target, problem.weights, eps, space.leading, space.n_leading)
    detector = second.detector_for(len(training.examples.positions), bar)
    measures = _measure_fitted(problem, training, second, detector, exact, trust)
    rules = FlagRules(
        shares, problem.too_rare, classes & can_check, quartiles(measures.cost[problem.inside]), bar
    )
    rules, findings, nats, n_excused = _judge(problem, training, measures, rules, evidence)

    priors = (
        item_priors(problem, training, second, trust, measures.assessment) if can_check else None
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
        noise, _ = sampled.fit_noise(own_scores, second.weights, offered, space.prepare.is_coarse)
    finding = verdict.find(can_check, nats >= verdict.CONVINCING, findings.flagged)
    reach = evidence.reach * can_check
    by_exceptions = space.prepare.is_coarse and evidence.likelihood_nats < verdict.CONVINCING
    model = CalibratedModel(
        exact=exact,
        rules=rules,
        noise_matrix=informed.noise.matrix(),
        overlap=first.overlap(),
        explained_bits=bits,
        verdict=Verdict(
            finding, nats, reach, recognition, evidence, training.n_merged, by_exceptions, n_excused
        ),
        near_copies=training.near_copies,
        importance=space.prepare.importance,
        detector=replace(informed, noise=noise),
        informed=informed,
        priors=priors,
    )
    return model, findings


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


def _weigh(problem: Problem, training: TrainingSet, last: Round) -> NoiseEvidence:
    together = 1.0
    if problem.groups is not None:
        groups = problem.groups[last.sample.positions[last.sample.order]]
        together = dependence(last.assessment.log_odds, groups)
    # Loose sets of near-copies may be subgroups, which other subgroups confuse in uneven ways.
    loose = training.n_merged > 0 and training.near_copies.radius > NEAR
    noise = last.detector.noise
    return NoiseEvidence.weigh(noise, last.scores, last.weights, together, only_even=loose)


def _judge(
    problem: Problem,
    training: TrainingSet,
    measures: Measures,
    rules: FlagRules,
    evidence: NoiseEvidence,
) -> tuple[FlagRules, Findings, float, int]:
    """The rules for new rows, the findings, the nats, and how many flags a review lifted."""
    target, found = problem.target, measures.assessment
    is_open = problem.inside & ~problem.trusted & (rules.checked & ~rules.too_rare)[target.codes]
    nats = evidence.nats
    if nats < verdict.CONVINCING:
        distinct = training.examples.positions[is_open[training.examples.positions]]
        coarse = training.space.prepare.is_coarse
        rare = verdict.rare_error_nats(
            found[distinct], target.codes[distinct], rules.shares, coarse
        )
        rare /= evidence.dependence
        nats = rare if rare >= verdict.CONVINCING else nats
    corrected = problem.metadata.target.codes != target.codes
    for_new_rows = rules
    if corrected.any():  # a person has found some, which settles it
        nats = max(nats, verdict.CONVINCING)
    else:
        odds, reach = found.log_odds[is_open], evidence.reach_if_noisy
        warranted = partial(verdict.warranted_bar, rules.bar, odds, nats, reach)
        for_new_rows = replace(rules, bar=warranted(new_rows=True))
        rules = replace(rules, bar=warranted())
    convinced = nats >= verdict.CONVINCING
    findings = rules.apply(measures, target, problem.trusted, convinced=convinced)
    if not (problem.reviewed and problem.trusted.any()):
        return for_new_rows, findings, nats, 0
    sampled = cut_off.spans_ranking(found.log_odds[problem.trusted], found.log_odds[is_open])
    found.log_odds[:] = feedback.revise(problem, training, measures)
    found.alternative[corrected] = problem.metadata.target.codes[corrected]
    if sampled:
        rules = replace(rules, bar=max(rules.bar, cut_off.best_bar(found.log_odds[is_open])))
    revised = rules.apply(measures, target, problem.trusted, convinced=convinced)
    return for_new_rows, revised, nats, max(int(findings.flagged.sum() - revised.flagged.sum()), 0)


def _log_odds(first: Round, large: Sample) -> Array:
    """The first round's log odds that each label of the large sample is wrong."""
    log_odds = np.full(len(large.positions), np.nan)
    log_odds[large.places(first.sample.positions[first.sample.order])] = first.assessment.log_odds
    rest = np.flatnonzero(np.isnan(log_odds))
    if len(rest):
        assess = first.detector_for(len(log_odds), logit(verdict.EVEN_BAR)).assess
        log_odds[rest] = large.rows.select(rest).collect(assess, large.metadata[rest]).log_odds
    return log_odds


def _measure_fitted(
    problem: Problem,
    training: TrainingSet,
    last: Round,
    detector: Detector,
    exact: ExactCodes,
    trust: Array,
) -> Measures:
    """Measure the rows of the fit. Copies, and rows that calibrated it, are not assessed again."""
    examples, large = training.examples, training.large
    calibrated = last.sample.positions[last.sample.order]
    wanted = examples.unassessed(calibrated)
    left_out = np.zeros(len(wanted), np.float32)
    left_out[large.positions] = large.left_out(trust)
    measure = partial(_measure, detector, exact)
    metadata = replace(problem.metadata, left_out=left_out)
    measures = problem.rows.collect(measure, metadata, problem.inside, wanted)
    measures.assessment[calibrated] = last.assessment
    examples.share_with_copies(measures.assessment)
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
    gains, cheapest, _ = exact.best_moves(features.leading, metadata.taught, inside)
    cheapest += features.bits_beyond()
    if wanted.all():
        return Measures(gains, cheapest, detector.assess(features, metadata))
    found = Assessment.blank(len(wanted))
    if wanted.any():
        found[wanted] = detector.assess(features[wanted], metadata[wanted])
    return Measures(gains, cheapest, found)
