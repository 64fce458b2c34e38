"""The calibrated method for numbers and tags, whose noise models take the regressions' fits."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit

from labelaudit.core.records import allocate, concatenate
from labelaudit.core.rows import Array, Block, Rows
from labelaudit.core.threads import parallel_map
from labelaudit.core.validation import checked
from labelaudit.detection import checkable, verdict
from labelaudit.detection.features.space import FeatureSpace
from labelaudit.detection.findings import LIKELY_WRONG, RowFindings
from labelaudit.detection.model import Problem
from labelaudit.detection.near_copies import NearCopies
from labelaudit.detection.sampling import LEAST_TRUST, Sample
from labelaudit.detection.scorers.protocol import Metadata
from labelaudit.detection.scorers.regressions import Regressions, RegressionsFit
from labelaudit.detection.training_set import TrainingSet
from labelaudit.detection.verdict import Verdict
from labelaudit.targets.classes.evidence import CONTRADICTS, dependence
from labelaudit.targets.regressed import Doubts, Fits, Noise, RegressedTarget

# Without evidence of wrong labels, at most this share of the rows is flagged.
UNCONVINCED_SHARE = 0.02
# The features can check the labels if they explain so many nats a row.
LEAST_EXPLAINED = 0.01


@dataclass(frozen=True)
class RegressedFindings(RowFindings):
    doubts: Doubts


@dataclass(frozen=True)
class Assessor:
    """With groups there are regressions for each fold, fitted without that fold."""

    space: FeatureSpace
    regressions: list[Regressions]

    def fits(self, block: Block, metadata: Metadata) -> Fits:
        features = self.space(block)
        if len(self.regressions) == 1:
            return self.regressions[0](features, metadata)
        members = [np.flatnonzero(metadata.folds == fold) for fold in range(len(self.regressions))]
        pairs = zip(self.regressions, members, strict=True)
        pieces = [fold(features[rows], metadata[rows]) for fold, rows in pairs if len(rows)]
        return concatenate(pieces)[np.argsort(np.concatenate(members))]

    def assess(self, noise: Noise, block: Block, metadata: Metadata) -> Doubts:
        return noise.assess(self.fits(block, metadata), metadata.taught)


@dataclass(frozen=True)
class RegressedModel:
    """It holds nothing for each row of the table, so it is cheap to send to a worker."""

    assessor: Assessor
    noise: Noise
    bar: float  # the log odds from which a row is flagged
    explained_bits: float
    verdict: Verdict
    near_copies: NearCopies
    importance: dict[int, float]

    def doubts(self, rows: Rows, target: RegressedTarget) -> Doubts:
        """Assess rows that were not in the fit."""
        assess = checked(rows, partial(self.assessor.assess, self.noise))
        return rows.collect(assess, Metadata.of_new_rows(target))

    def audit(self, rows: Rows, target: RegressedTarget) -> RegressedFindings:
        convinced = self.verdict.nats >= verdict.CONVINCING
        return _findings(self.doubts(rows, target), target, target.labelled, self.bar, convinced)

    def predict(self, block: Block, unlabelled: RegressedTarget) -> Array:
        return self.noise.predict(self.assessor.fits(block, Metadata.of_new_rows(unlabelled)))

    def prepare(self, block: Block, *, full: bool) -> Array:
        space = self.assessor.space
        return space.components(block) if full else space.leading(block)


def fit_regressed(
    problem: Problem[RegressedTarget], *, found_some: bool
) -> tuple[RegressedModel, RegressedFindings]:
    """Fit in rounds, each weighing the labels by the last one's trust, and judge every row."""
    training, target = TrainingSet.draw(problem), problem.target
    large, small, space = training.large, training.small, training.space
    sampled, weights = small.metadata.taught[small.order], small.weights[small.order]
    calibrated = small.positions[small.order]
    places = large.places(calibrated)
    sure = np.isin(large.examples, training.examples.of_row[problem.trusted])

    trust = large.metadata.taught.first_trust()
    for number in range(target.n_rounds):
        trust = np.where(sure, 1, np.maximum(trust, LEAST_TRUST))
        assessor = _fit_assessor(space, large, trust)
        left_out = large.left_out(trust)
        metadata = replace(small.metadata, left_out=left_out[large.places(small.positions)])
        fits = concatenate(small.rows.map(assessor.fits, metadata))[small.order]
        noise = sampled.fit_noise(fits, weights, trust[places])
        own = noise.assess_own(fits, sampled)
        if number == 0:  # no row's label has yet reached its own fit, through the others' trust
            nats_explained, can_check = checkable.explained_nats(
                own.explained, weights, LEAST_EXPLAINED
            )
        if number < target.n_rounds - 1:
            if len(places) < len(trust):
                assess = partial(assessor.assess, noise)
                trust = large.rows.collect(assess, replace(large.metadata, left_out=left_out)).trust
            trust[places] = own.trust

    doubts = _assess_fitted(problem, training, assessor, noise, left_out, own)
    nats = noise.evidence(fits, sampled, weights)
    if problem.groups is not None:
        nats /= dependence(own.log_odds, problem.groups[calibrated])
    judged = target.labelled & ~problem.trusted
    odds = doubts.log_odds[judged & problem.inside]
    unsampled = judged & problem.inside & ~np.isin(training.examples.of_row, small.examples)
    nats = max(nats, _lone_error_nats(doubts.log_odds[unsampled]))
    if found_some:  # a person has, which settles it
        nats = max(nats, verdict.CONVINCING)
    convinced = nats >= verdict.CONVINCING
    bar = _bar(noise.bar, odds, convinced) if can_check else np.inf
    findings = _findings(doubts, target, judged, bar, convinced)

    mistaken = sampled.with_mistakes(np.arange(len(sampled)), np.random.default_rng(0))
    reach = can_check * _contradicted(noise.assess_own(fits, mistaken), weights)
    bound = verdict.CountBound(_contradicted(own, weights), len(weights), reach)
    finding = verdict.find(can_check, convinced, findings.flagged)
    if large.n_folds > 1:  # new rows are in no group
        assessor = Assessor(space, [_fit_regressions(space, large, trust, None)])
    model = RegressedModel(
        assessor=assessor,
        noise=noise,
        bar=bar,
        explained_bits=nats_explained / np.log(2),
        verdict=Verdict(finding, nats, reach, np.empty(0), bound, training.n_merged),
        near_copies=training.near_copies,
        importance=space.prepare.importance,
    )
    return model, findings


def _fit_assessor(space: FeatureSpace, sample: Sample, trust: Array) -> Assessor:
    fit = partial(_fit_regressions, space, sample, trust)
    return Assessor(space, parallel_map(fit, sample.held_out))


def _fit_regressions(
    space: FeatureSpace, sample: Sample, trust: Array, without: int | None
) -> Regressions:
    target = sample.metadata.taught
    weights = sample.weights_without(without, trust)
    start = partial(
        RegressionsFit, space, target.kind, target.n_outputs, grouped=without is not None
    )
    return sample.rows.accumulate(start, target, weights).solve()


def _assess_fitted(
    problem: Problem,
    training: TrainingSet,
    assessor: Assessor,
    noise: Noise,
    left_out: Array,
    own: Doubts,
) -> Doubts:
    """Every row's doubts. Copies, and rows that calibrated the fit, are not assessed again."""
    examples, small = training.examples, training.small
    calibrated = small.positions[small.order]
    found = allocate(own, len(problem.weights))
    found[calibrated] = own
    wanted = examples.unassessed(calibrated)
    if wanted.any():
        weights = np.zeros(len(wanted), np.float32)
        weights[training.large.positions] = left_out
        metadata = replace(problem.metadata, left_out=weights)
        assess = partial(_assess_wanted, partial(assessor.assess, noise), own[:1])
        found[wanted] = problem.rows.collect(assess, metadata, wanted)[wanted]
    examples.share_with_copies(found)
    return found


def _assess_wanted(
    assess: "partial[Doubts]", like: Doubts, block: Block, metadata: Metadata, wanted: Array
) -> Doubts:
    found = allocate(like, len(wanted))
    if wanted.any():
        found[wanted] = assess(block[wanted], metadata[wanted])
    return found


def _lone_error_nats(log_odds: Array) -> float:
    """The evidence from the worst of the rows that the sample did not hold."""
    return float(log_odds.max(initial=-np.inf) - np.log(max(len(log_odds), 1)))


def _bar(bar: float, log_odds: Array, convinced: bool) -> float:
    if convinced or not len(log_odds):
        return bar
    return max(bar, float(np.quantile(log_odds, 1 - UNCONVINCED_SHARE, method="higher")))


def _contradicted(doubts: Doubts, weights: Array) -> float:
    return float(np.average(doubts.preference > np.log(CONTRADICTS), weights=weights))


def _findings(
    doubts: Doubts, target: RegressedTarget, judged: Array, bar: float, convinced: bool
) -> RegressedFindings:
    log_odds = np.where(judged, doubts.log_odds, -np.inf)
    suspicion, alternatives = expit(log_odds), target.alternatives(doubts)
    flagged = (log_odds > bar) & (alternatives != target.encoded)
    replaced = flagged | ~target.labelled
    return RegressedFindings(
        suspicion=suspicion,
        flagged=flagged,
        likely_wrong=flagged & (suspicion > LIKELY_WRONG) & convinced,
        ranking=np.argsort(-log_odds, kind="stable"),
        suggested_labels=np.where(replaced, alternatives, target.encoded),
        alternative_labels=alternatives,
        confidence=np.where(replaced, doubts.confidence, 1 - suspicion),
        doubts=doubts,
    )
