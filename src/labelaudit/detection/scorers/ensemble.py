"""The scorers that suit a data set, fitted and asked together."""

from collections.abc import Set
from dataclasses import dataclass, replace

import numpy as np

from labelaudit.core.rows import Array, Block
from labelaudit.detection.features.space import Features, FeatureSpace
from labelaudit.detection.scorers.ellipsoids import EllipsoidFit
from labelaudit.detection.scorers.local_votes import NeighbourFit
from labelaudit.detection.scorers.naive_bayes import NaiveBayesFit
from labelaudit.detection.scorers.protocol import Cost, Metadata, Opinion, Scorer, ScorerFit, pick
from labelaudit.detection.scorers.ridge import RidgeFit
from labelaudit.detection.scorers.term_ridge import MAX_OUTPUTS, TermRidgeFit
from labelaudit.targets.classes.class_target import ClassTarget
from labelaudit.targets.classes.shortlist import Scores, choose_candidates

PRED_PROBS = "pred_probs"


@dataclass(frozen=True)
class Penalties:
    """How strongly the scorers are regularised."""

    tolerances: tuple[float, ...]  # of the linear class ellipsoids
    ridge_scale: float = 1.0  # a factor on the penalties of the ridge regressions
    final: bool = False  # whether this is the last round, which has the costly scorers too


class EnsembleFit:
    """The statistics of every scorer. To add a scorer, list its fit here."""

    def __init__(
        self, space: FeatureSpace, n_classes: int, penalties: Penalties, *, grouped: bool
    ) -> None:
        self.space = space
        self.fits: list[ScorerFit] = [
            RidgeFit(space, n_classes, penalties.ridge_scale, kernel=False),
            EllipsoidFit(space, n_classes, penalties.tolerances),
        ]
        if space.term_widths:
            self.fits.append(NaiveBayesFit(space, n_classes))
        if space.term_widths and penalties.final and n_classes <= MAX_OUTPUTS:
            self.fits.append(TermRidgeFit(cross_fit=not grouped))
        if penalties.final:
            self.fits.append(NeighbourFit(space, n_classes))
        if space.nystroem:
            self.fits.append(RidgeFit(space, n_classes, penalties.ridge_scale, kernel=True))
            self.fits.append(EllipsoidFit(space, n_classes))

    def add(self, block: Block, target: ClassTarget, weights: Array) -> None:
        features = self.space(block)
        for fit in self.fits:
            fit.add(features, target, weights)

    def merge(self, other: "EnsembleFit") -> None:
        for fit, more in zip(self.fits, other.fits, strict=True):
            fit.merge(more)

    def solve(self) -> "Ensemble":
        return Ensemble([*(fit.solve() for fit in self.fits), PredProbsScorer()])


class PredProbsScorer:
    """The user's own out-of-sample probabilities, if the rows come with them."""

    names = (PRED_PROBS,)
    cost = Cost.LOW

    def __call__(self, features: Features, metadata: Metadata) -> Opinion:
        given = metadata.pred_probs
        if not given.shape[1]:
            return Opinion(lambda candidates: [])
        # The floor keeps a model that is sure and wrong from deciding alone.
        return Opinion(lambda chosen: [np.log(pick(given, chosen) + 1e-3)], given)


@dataclass(frozen=True)
class Ensemble:
    scorers: list[Scorer]

    def only(self, names: Set[str]) -> "Ensemble":
        """The scorers that give these scores."""
        return Ensemble([scorer for scorer in self.scorers if not names.isdisjoint(scorer.names)])

    def score(self, features: Features, metadata: Metadata, *, every_class: bool = False) -> Scores:
        """Score each row's candidate classes; as of class 0, if it has no known label."""
        target, taught = (
            t.with_codes(t.codes * t.known) for t in (metadata.target, metadata.taught)
        )
        metadata = replace(metadata, target=target, taught=taught)
        opinions = [scorer(features, metadata) for scorer in self.scorers]
        screens = [opinion.screen for opinion in opinions if opinion.screen is not None]
        candidates, bands = choose_candidates(
            screens, target.codes, target.n_classes, every_class=every_class
        )
        named: dict[str, Array] = {}
        for scorer, opinion in zip(self.scorers, opinions, strict=True):
            named.update(zip(scorer.names, opinion.score(candidates), strict=False))
        values = np.array(list(named.values()), features.linear.dtype)
        values -= values.mean(axis=1, keepdims=True)  # only differences between classes count
        return Scores(tuple(named), values, candidates, bands)
