"""Classes: scorers of candidate classes, a model of their confusion, and exact gains in ΔR."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit, logit

from labelaudit.core.rows import Array, Block, Rows
from labelaudit.core.validation import checked
from labelaudit.detection import checkable
from labelaudit.detection.cascade import plan_stages
from labelaudit.detection.checkable import Check
from labelaudit.detection.detector import (
    SCORED_CELLS,
    CalibratedModel,
    Detector,
    Round,
    Stage,
)
from labelaudit.detection.exact import ExactCodes
from labelaudit.detection.findings import ClassRules, Measures, quartiles
from labelaudit.detection.item_priors import item_priors
from labelaudit.detection.model import ClassModel
from labelaudit.detection.near_copies import NEAR
from labelaudit.detection.recipes.recipe import Recipe
from labelaudit.detection.scorers import local_votes
from labelaudit.detection.scorers.ellipsoids import ellipsoid_name
from labelaudit.detection.scorers.ensemble import PRED_PROBS, Ensemble, EnsembleFit, Penalties
from labelaudit.detection.scorers.protocol import Metadata
from labelaudit.detection.verdict import CONVINCING, FAIR, STRONG, Queue, lone_error_nats
from labelaudit.targets.classes.class_target import ClassTarget
from labelaudit.targets.classes.evidence import NoiseEvidence
from labelaudit.targets.classes.noise import ClassNoise, pair_totals
from labelaudit.targets.classes.plateau import Plateau
from labelaudit.targets.classes.shortlist import Scores
from labelaudit.targets.target import Assessment

# The first round tries both; the second takes their mean, weighted as the calibration did.
TOLERANCES = (0.3, 3.0)
# The ridge penalties are scaled by this times the ratio of unexplained to explained nats.
RIDGE_SCALE, MAX_RIDGE_SCALE = 3.0, 30.0
# In standard errors.
CLEARLY = 3.0
# Suspicion is a fair chance under even noise, and rows are flagged from here. Uneven noise hides
# among the overlap and is underestimated, so there the bar falls toward half the mean suspicion.
EVEN_BAR, LOWEST_BAR = 0.1, 0.005
# Without evidence, at most this share of the rows is flagged, and none below this suspicion.
UNCONVINCED_SHARE, LONE_BAR = 0.04, 0.02


class ClassRecipe(Recipe):
    def scorers(self, first: Round | None) -> "partial[EnsembleFit]":
        space, k = self.training.space, self.sampled.n_classes
        return partial(EnsembleFit, space, k, self._penalties(first))

    def calibrate(
        self, ensembles: list[Ensemble], scores: Scores, trust: Array, check: Check | None
    ) -> tuple[Detector, Scores, Assessment]:
        # Neighbours can mimic noise as well as classes, so they count only if they clearly add.
        neighbours = local_votes.NAME
        smooth = scores.only(name for name in scores.names if name != neighbours)
        noise, assessment = self._fit_noise(smooth, check)
        if smooth is not scores and noise.would_gain(scores, neighbours, self.weights) > CLEARLY:
            noise, assessment = self._fit_noise(scores, check)
        else:
            ensembles = [ensemble.only({*smooth.names}) for ensemble in ensembles]
        return Detector(self.training.space, ensembles, noise), scores.only(noise.names), assessment

    def check(self, first: Round) -> Check:
        shares = first.detector.noise.shares
        return checkable.check_classes(first.assessment, self.sampled, self.weights, shares)

    def weigh(self, last: Round, dependence: float) -> tuple[NoiseEvidence, Queue]:
        # Loose sets of near-copies may be subgroups, which other subgroups confuse in uneven ways.
        loose = self.training.n_merged > 0 and self.training.near_copies.radius > NEAR
        noise, weights = last.detector.noise, self.weights
        evidence = NoiseEvidence.weigh(noise, last.scores, weights, dependence, only_even=loose)
        mean = np.average(expit(last.assessment.log_odds), weights=weights)
        # Where the classes overlap much, so low a bar would take in most of the overlap.
        fall = evidence.unevenness * np.clip((evidence.reach - FAIR) / (STRONG - FAIR), 0, 1)
        bar = logit(np.clip(mean / 2, LOWEST_BAR, EVEN_BAR) ** fall * EVEN_BAR ** (1 - fall))
        reach = evidence.reach_if_noisy  # with little overlap, doubts are few anyway
        lone_bar = logit(max(1 - reach, LONE_BAR)) if reach >= STRONG else np.inf
        return evidence, Queue(float(bar), UNCONVINCED_SHARE, reach, float(lone_bar))

    def rules(self, last: Round, check: Check, measures: Measures, bar: float) -> ClassRules:
        shares, costs = last.detector.noise.shares, quartiles(measures.cost[self.problem.inside])
        return ClassRules(bar, check.classes & check.possible, shares, self.problem.too_rare, costs)

    def rare_error_nats(self, last: Round, found: Assessment, positions: Array) -> float:
        if not len(positions):
            return 0.0
        found, codes = found[positions], self.problem.target.codes[positions]
        shares = last.detector.noise.shares
        against = found.preference - np.log(shares[found.alternative] / shares[codes])
        favoured = np.where(against > 0, found.alternative, codes)
        weights, coarse = np.ones(len(codes)), self.training.space.prepare.is_coarse
        plateau = Plateau.of_margins(np.abs(against), favoured, codes, weights, shares, coarse)
        return max(lone_error_nats(found.preference, len(shares) - 1), plateau.nats)

    def stages(self, fitted: Round, n_rows: int, bar: float) -> list[Stage]:
        is_worthwhile = n_rows >= 2 * len(self.weights)
        return plan_stages(fitted, self.sampled, self.weights, bar) if is_worthwhile else []

    def exact_codes(self, first: Round) -> ExactCodes:
        problem, space = self.problem, self.training.space
        (tolerance,) = self._penalties(first).tolerances
        eps = problem.eps or float(np.sqrt(tolerance / self._per_square_eps))
        return ExactCodes(
            problem.rows, problem.target, problem.weights, eps, space.leading, space.n_leading
        )

    def complete(
        self, model: CalibratedModel, first: Round, last: Round, check: Check, measures: Measures
    ) -> ClassModel:
        informed, noise, found = model.detector, model.detector.noise, model.verdict
        assert informed.exact and isinstance(found.evidence, NoiseEvidence)
        if PRED_PROBS in noise.names:  # new rows may come without the user's probabilities
            own_scores = last.scores.only(name for name in noise.names if name != PRED_PROBS)
            noise, _ = self._fit_noise(own_scores, check)
        by_shape = found.evidence.likelihood_nats < CONVINCING
        found = replace(found, by_exceptions=informed.space.prepare.is_coarse and by_shape)
        priors = None
        if check.possible:
            priors = item_priors(self.problem, self.training, last, measures.assessment)
        return CalibratedClassModel(
            **vars(replace(model, verdict=found, detector=replace(informed, noise=noise))),
            informed=informed,
            exact=informed.exact,
            noise_matrix=informed.noise.matrix(),
            overlap=self._overlap(first),
            priors=priors,
        )

    @property
    def _per_square_eps(self) -> float:
        """λ plays the part of n ε²/d, for n rows of a class in d columns."""
        large, space = self.training.large, self.training.space
        return large.weights.sum() / self.sampled.n_classes / space.n_leading

    def _penalties(self, first: Round | None) -> Penalties:
        """Those to try first, or those that the first round's calibration speaks for."""
        eps = self.problem.eps
        tried = TOLERANCES if eps is None else (eps**2 * self._per_square_eps,)
        if first is None:
            return Penalties(tried)
        noise = first.detector.noise
        # The tolerances' geometric mean, by their weights; the 0.1 settles it if both are 0.
        votes = [noise.score_weights()[ellipsoid_name(tolerance)] + 0.1 for tolerance in tried]
        tolerance = float(np.exp(np.average(np.log(tried), weights=votes)))
        explained = np.average(first.assessment.explained, weights=self.weights)
        unexplained = -noise.shares @ np.log(noise.shares) - explained
        scale = np.clip(RIDGE_SCALE * unexplained / max(explained, 1e-9), 1, MAX_RIDGE_SCALE)
        return Penalties((tolerance,), float(scale), final=True)

    def _fit_noise(self, scores: Scores, check: Check | None) -> tuple[ClassNoise, Assessment]:
        offered = None
        if check and check.possible and 2 <= check.classes.sum() < len(check.classes):
            offered = check.classes
        coarse = self.training.space.prepare.is_coarse
        return self.sampled.fit_noise(scores, self.weights, offered, coarse)

    def _overlap(self, first: Round) -> Array:
        """[given, c]: the mean probability of class c from the features, by given label."""
        candidates, prior = first.scores.candidates, first.detector.noise.belief(first.scores).prior
        mass = pair_totals(candidates[0], candidates, prior * self.weights, self.sampled.n_classes)
        return mass / np.maximum(mass.sum(axis=1, keepdims=True), 1e-12)


@dataclass(frozen=True)
class CalibratedClassModel(CalibratedModel, ClassModel):
    informed: Detector  # for rows that come with the user's probabilities, if the fitted ones did

    def measure(self, rows: Rows, metadata: Metadata) -> Measures:
        if not metadata.pred_probs.shape[1]:
            return self.detector.measure_new(rows, metadata)
        if PRED_PROBS not in self.informed.noise.names:
            raise ValueError("pred_probs can be used for new rows only if fit was given them too.")
        return self.informed.measure_new(rows, metadata)

    def probabilities(self, block: Block) -> Array:
        detector, k = self.detector, len(self.overlap)
        found, step = np.empty((block.shape[0], k)), max(1, SCORED_CELLS // k)
        for start in range(0, len(found), step):
            features = detector.space(block[start : start + step])
            # With class 0 as every row's own, the candidates come in the order of the classes.
            target = ClassTarget(np.arange(k), np.zeros(len(features.linear), np.int32))
            metadata = Metadata.of_new_rows(target)
            scores = detector.ensembles[0].score(features, metadata, every_class=True)
            found[start : start + step] = detector.noise.belief(scores).prior.T
        return found / found.sum(axis=1, keepdims=True)

    def score(self, rows: Rows, target: ClassTarget, weights: Array) -> float:
        """The mean of log₂ p(label | row)/p(label), over every class and not a shortlist."""
        noise = self.detector.noise
        # A class that the fit never saw has no code of its own, and saves nothing.
        lifts = np.vstack([noise.matrix().T / noise.shares[:, None], np.ones(target.n_classes)])

        def saved(block: Block, codes: Array) -> Array:
            return np.log2((self.probabilities(block) * lifts[codes]).sum(axis=1))

        found = rows.collect(checked(rows, saved), target.codes)
        return float(np.average(found, weights=weights * target.labelled))
