"""Numbers and tags: ridge regressions of Y, whose fits the target's own noise model calibrates."""

import math
from functools import partial

import numpy as np

from labelaudit.core.records import Array
from labelaudit.detection import checkable
from labelaudit.detection.checkable import Check
from labelaudit.detection.detector import Detector, Round
from labelaudit.detection.findings import FlagRules, Measures
from labelaudit.detection.recipes.recipe import Recipe
from labelaudit.detection.scorers.regressions import Regressions, RegressionsFit
from labelaudit.detection.verdict import CountBound, Queue, lone_error_nats
from labelaudit.targets.classes.evidence import CONTRADICTS
from labelaudit.targets.regressed import Fits
from labelaudit.targets.target import Assessment

# Without evidence, at most this share of the rows is flagged.
UNCONVINCED_SHARE = 0.02
# The reach is the share caught of about so many random mistakes, so that chance moves it little.
TRIED_MISTAKES = 1000


class ValueRecipe(Recipe):
    def scorers(self, first: Round | None) -> "partial[RegressionsFit]":
        target = self.problem.target
        return partial(RegressionsFit, self.training.space, target.kind, target.n_outputs)

    def calibrate(
        self, ensembles: list[Regressions], scores: Fits, trust: Array, check: Check | None
    ) -> tuple[Detector, Fits, Assessment]:
        small = self.training.small
        # A label that a review has replaced is judged, but teaches nothing.
        stands = ~self.problem.corrected[small.positions[small.order]]
        noise = self.sampled.fit_noise(scores, self.weights, trust * stands)
        detector = Detector(self.training.space, ensembles, noise)
        return detector, scores, noise.assess_own(scores, self.sampled)

    def check(self, first: Round) -> Check:
        return checkable.check_values(first.assessment, self.weights)

    def weigh(self, last: Round, dependence: float) -> tuple[CountBound, Queue]:
        noise, n = last.detector.noise, len(self.weights)
        rng, n_draws = np.random.default_rng(0), math.ceil(TRIED_MISTAKES / max(n, 50))
        mistaken = (self.sampled.with_mistakes(np.arange(n), rng) for _ in range(n_draws))
        caught = [self._contradicted(noise.preference(last.scores, drawn)) for drawn in mistaken]
        evidence = CountBound(
            nats=noise.evidence(last.scores, self.sampled, self.weights) / dependence,
            reach=float(np.mean(caught)),
            dependence=dependence,
            contradicted=self._contradicted(last.assessment.preference),
            n_rows=n,
        )
        return evidence, Queue(noise.bar, UNCONVINCED_SHARE, evidence.reach)

    def rules(self, last: Round, check: Check, measures: Measures, bar: float) -> FlagRules:
        return FlagRules(bar, check.possible)

    def rare_error_nats(self, last: Round, found: Assessment, positions: Array) -> float:
        # The noise model has already weighed the rows of the sample.
        unsampled = np.setdiff1d(positions, self.training.small.positions, assume_unique=True)
        return lone_error_nats(found.log_odds[unsampled], 1)

    def _contradicted(self, preference: Array) -> float:
        return float(np.average(preference > np.log(CONTRADICTS), weights=self.weights))
