"""Assess rows with fitted scorers and a noise model, for any kind of label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from labelaudit.core.records import allocate
from labelaudit.core.rows import Array, Block, Rows
from labelaudit.core.validation import checked
from labelaudit.detection.exact import ExactCodes
from labelaudit.detection.features.space import Features, FeatureSpace
from labelaudit.detection.findings import Measures
from labelaudit.detection.model import Model
from labelaudit.detection.sampling import Sample
from labelaudit.detection.scorers.protocol import Metadata
from labelaudit.targets.classes.noise import ClassNoise
from labelaudit.targets.target import Assessment

# Rows times classes that are scored at once when every class is wanted.
SCORED_CELLS = 1 << 20


class Stage(NamedTuple):
    """One step of a cascade. It settles the rows whose log odds are at most `limit`."""

    names: frozenset[str]  # of the scores to ask for
    noise: ClassNoise
    limit: float


@dataclass(frozen=True)
class Detector:
    """With groups there is an ensemble for each fold, fitted without that fold."""

    space: FeatureSpace
    ensembles: list[Any]  # each an `Ensemble` for a `ClassNoise`, or `Regressions` for a `Noise`
    noise: Any
    stages: Sequence[Stage] = ()  # a quicker way to nearly the same assessment
    exact: ExactCodes | None = None

    def assess(self, block: Block | Features, metadata: Metadata) -> Assessment:
        features, target = self.space(block), metadata.target
        if not self.stages:
            scores = score_rows(self.space, self.ensembles, features, metadata)
            return self.noise.assess(scores, target)
        stage, *later = self.stages
        ensembles = [ensemble.only(stage.names) for ensemble in self.ensembles]
        found = Detector(self.space, ensembles, stage.noise).assess(features, metadata)
        unsettled = np.flatnonzero((found.log_odds > stage.limit) | ~target.known)
        if later and len(unsettled):
            rest = replace(self, stages=later)
            found[unsettled] = rest.assess(features[unsettled], metadata[unsettled])
        return found

    def measure(
        self, block: Block, metadata: Metadata, inside: Array, wanted: Array, like: Any = None
    ) -> Measures:
        """Every row's exact gain and cost. Rows not `wanted` get a blank assessment `like` this."""
        gains = cost = np.zeros(len(wanted))
        if self.exact:
            block = self.space(block)
            gains, cost, _ = self.exact.best_moves(block.leading, metadata.taught, inside)
            cost += block.bits_beyond()
        if wanted.all():
            return Measures(gains, cost, self.assess(block, metadata))
        found = allocate(like, len(wanted))
        if wanted.any():
            found[wanted] = self.assess(block[wanted], metadata[wanted])
        return Measures(gains, cost, found)

    def predict(self, block: Block, metadata: Metadata) -> Array:
        """The expected numbers, or the probability of each tag."""
        return self.noise.predict(score_rows(self.space, self.ensembles, block, metadata))

    def measure_new(self, rows: Rows, metadata: Metadata) -> Measures:
        everyone = np.ones(rows.shape[0], bool)
        return rows.collect(checked(rows, self.measure), metadata, ~everyone, everyone)


@dataclass(frozen=True)
class Round:
    """A detector, with the scores and assessment of its calibration sample, in hash order."""

    detector: Detector
    trust: Array  # in each label of the sample that the scorers were fitted to
    left_out: Array  # the weight that each row of the problem has in them
    sample: Sample
    scores: Any  # `Scores` of classes, or `Fits`
    assessment: Assessment

    @property
    def positions(self) -> Array:
        return self.sample.positions[self.sample.order]


@dataclass(frozen=True)
class CalibratedModel(Model):
    detector: Detector

    def measure(self, rows: Rows, metadata: Metadata) -> Measures:
        return self.detector.measure_new(rows, metadata)

    def score(self, rows: Rows, target: Any, weights: Array) -> float:
        explained = self.measure(rows, Metadata.of_new_rows(target)).assessment.explained
        return float(np.average(explained, weights=weights * target.labelled) / np.log(2))

    def prepare(self, block: Block, *, full: bool) -> Array:
        space = self.detector.space
        return space.components(block) if full else space.leading(block)


def score_rows(
    space: FeatureSpace,
    ensembles: list[Any],
    block: Block | Features,
    metadata: Metadata,
    **options: bool,
) -> Any:
    """Score each row with the ensemble of its fold."""
    features = space(block)
    if len(ensembles) == 1:
        return ensembles[0].score(features, metadata, **options)
    members = [np.flatnonzero(metadata.folds == fold) for fold in range(len(ensembles))]
    pieces = [
        ensemble.score(features[rows], metadata[rows], **options)
        for ensemble, rows in zip(ensembles, members, strict=True)
        if len(rows)
    ]
    return pieces[0].join(pieces, np.argsort(np.concatenate(members)))
