"""Assess rows with fitted scorers and a noise model."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from labelaudit.core.rows import Array, Block
from labelaudit.detection.features.space import Features, FeatureSpace
from labelaudit.detection.scorers.ensemble import Ensemble
from labelaudit.detection.scorers.protocol import Metadata
from labelaudit.targets.classes.class_target import ClassTarget
from labelaudit.targets.classes.noise import ClassNoise
from labelaudit.targets.classes.shortlist import Scores
from labelaudit.targets.target import Assessment

# Rows times classes that are scored at once when every class is wanted.
SCORED_CELLS = 1 << 20


class Shortcut(NamedTuple):
    """A noise model for the quick scorers, and the log odds below which they settle a row."""

    noise: ClassNoise
    limit: float


@dataclass(frozen=True)
class Detector:
    """With groups there is an ensemble for each fold, fitted without that fold."""

    space: FeatureSpace
    ensembles: list[Ensemble]
    noise: ClassNoise
    shortcut: Shortcut | None = None

    def assess(self, block: Block | Features, metadata: Metadata) -> Assessment:
        features, known = self.space(block), metadata.target.known
        if self.shortcut is None:
            return self.noise.assess(
                score_rows(self.space, self.ensembles, features, metadata), known
            )
        quick = [ensemble.quick() for ensemble in self.ensembles]
        found = Detector(self.space, quick, self.shortcut.noise).assess(features, metadata)
        unsettled = np.flatnonzero((found.log_odds > self.shortcut.limit) | ~known)
        if len(unsettled):
            in_full = replace(self, shortcut=None)
            found[unsettled] = in_full.assess(features[unsettled], metadata[unsettled])
        return found

    def probabilities(self, block: Block) -> Array:
        """(n, k) probabilities of the true class, from the features alone."""
        k = len(self.noise.shares)
        found, step = np.empty((block.shape[0], k)), max(1, SCORED_CELLS // k)
        for start in range(0, len(found), step):
            features = self.space(block[start : start + step])
            # With class 0 as every row's own, the candidates come in the order of the classes.
            target = ClassTarget(np.arange(k), np.zeros(len(features.linear), np.int32))
            scores = self.ensembles[0].score(
                features, Metadata.of_new_rows(target), every_class=True
            )
            found[start : start + step] = self.noise.belief(scores).prior.T
        return found / found.sum(axis=1, keepdims=True)


def score_rows(
    space: FeatureSpace,
    ensembles: list[Ensemble],
    block: Block | Features,
    metadata: Metadata,
    *,
    every_class: bool = False,
) -> Scores:
    """Score each row with the ensemble of its fold; as of class 0, if it has no known label."""
    features = space(block)
    target, taught = (t.with_codes(t.codes * t.known) for t in (metadata.target, metadata.taught))
    metadata = replace(metadata, target=target, taught=taught)
    if len(ensembles) == 1:
        return ensembles[0].score(features, metadata, every_class=every_class)
    members = [np.flatnonzero(metadata.folds == fold) for fold in range(len(ensembles))]
    pieces = [
        ensemble.score(features[rows], metadata[rows], every_class=every_class)
        for ensemble, rows in zip(ensembles, members, strict=True)
        if len(rows)
    ]
    return Scores.join(pieces, np.argsort(np.concatenate(members)))
