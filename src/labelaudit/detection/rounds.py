"""One round of a fit: fit the scorers, score a sample without itself, and calibrate on that."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from labelaudit.core.records import Array
from labelaudit.core.threads import parallel_map
from labelaudit.detection.detector import Detector, Shortcut, score_rows
from labelaudit.detection.features.space import FeatureSpace
from labelaudit.detection.sampling import Sample
from labelaudit.detection.scorers import local_votes
from labelaudit.detection.scorers.ellipsoids import ellipsoid_name
from labelaudit.detection.scorers.ensemble import Ensemble, EnsembleFit, Penalties
from labelaudit.targets.classes.calibration import recalibrate
from labelaudit.targets.classes.noise import pair_totals
from labelaudit.targets.classes.shortlist import Scores
from labelaudit.targets.target import Assessment

# The ridge penalties are scaled by this times the ratio of unexplained to explained nats.
RIDGE_SCALE, MAX_RIDGE_SCALE = 3.0, 30.0
# The share of rows worth a look that the quick scorers may settle by mistake.
SHORTCUT_MISSES = 0.005
# In standard errors.
CLEARLY = 3.0


@dataclass(frozen=True)
class Round:
    """A detector, with the scores and assessment of its calibration sample, in hash order."""

    detector: Detector
    penalties: Penalties
    sample: Sample
    scores: Scores
    assessment: Assessment

    @property
    def weights(self) -> Array:
        return self.sample.weights[self.sample.order]

    def better_penalties(self) -> Penalties:
        """The penalties that this round's calibration speaks for."""
        noise, tried = self.detector.noise, self.penalties.tolerances
        # The tolerances' geometric mean, by their weights; the 0.1 settles it if both are 0.
        votes = [noise.score_weights()[ellipsoid_name(tolerance)] + 0.1 for tolerance in tried]
        tolerance = float(np.exp(np.average(np.log(tried), weights=votes)))
        explained = np.average(self.assessment.explained, weights=self.weights)
        unexplained = -noise.shares @ np.log(noise.shares) - explained
        scale = np.clip(RIDGE_SCALE * unexplained / max(explained, 1e-9), 1, MAX_RIDGE_SCALE)
        return Penalties((tolerance,), float(scale), final=True)

    def overlap(self) -> Array:
        """[given, c]: the mean probability of class c from the features, by given label."""
        noise, candidates = self.detector.noise, self.scores.candidates
        prior = noise.belief(self.scores).prior
        mass = pair_totals(candidates[0], candidates, prior * self.weights, len(noise.shares))
        return mass / np.maximum(mass.sum(axis=1, keepdims=True), 1e-12)

    def detector_for(self, n_rows: int, bar: float) -> Detector:
        """The detector, with a shortcut for log odds below `bar` if there are rows to repay it."""
        sample, detector = self.sample, self.detector
        if n_rows < 2 * len(sample.positions):
            return detector
        probe = partial(score_rows, detector.space, [detector.ensembles[0].quick()])
        row = np.zeros(1, int)
        quick = sample.rows.on_sample(row, partial(probe, metadata=sample.metadata[row]))
        scores = self.scores.only(quick.names)
        noise = recalibrate(detector.noise, scores, self.weights)
        odds = noise.assess(scores, np.ones(len(sample.positions), bool)).log_odds
        worth = np.append(odds[self.assessment.log_odds > bar], bar)
        limit = min(np.quantile(worth, SHORTCUT_MISSES, method="lower"), bar)
        return replace(detector, shortcut=Shortcut(noise, float(limit)))


def fit_round(
    space: FeatureSpace,
    penalties: Penalties,
    fitted: Sample,
    trust: Array,
    calibrated: Sample,
    checked: Array | None = None,
) -> Round:
    """Fit the scorers to one sample, with weights times `trust`, and calibrate on a part of it."""
    ensembles = parallel_map(
        partial(fit_ensemble, space, penalties, fitted, trust), fitted.held_out
    )
    left_out = fitted.left_out(trust)[fitted.places(calibrated.positions)]
    metadata = replace(calibrated.metadata, left_out=left_out)
    pieces = calibrated.rows.map(partial(score_rows, space, ensembles), metadata)
    order = calibrated.order
    scores = Scores.join(pieces, order)
    weights = calibrated.weights[order]
    fit_noise, coarse = metadata.target[order].fit_noise, space.prepare.is_coarse
    calibrate = partial(fit_noise, weights=weights, checked=checked, coarse=coarse)
    # Neighbours can mimic noise as well as classes, so they count only if they clearly add.
    smooth = scores.only(name for name in scores.names if name != local_votes.NAME)
    noise, assessment = calibrate(smooth)
    if smooth is not scores and noise.would_gain(scores, local_votes.NAME, weights) > CLEARLY:
        noise, assessment = calibrate(scores)
    else:
        ensembles = [ensemble.without(local_votes.NeighbourScorer) for ensemble in ensembles]
    detector = Detector(space, ensembles, noise)
    return Round(detector, penalties, calibrated, scores.only(noise.names), assessment)


def fit_ensemble(
    space: FeatureSpace, penalties: Penalties, sample: Sample, trust: Array, without: int | None
) -> Ensemble:
    """The scorers, fitted to the sample `without` one fold."""
    target = sample.metadata.taught
    weights = sample.weights_without(without, trust)
    start = partial(EnsembleFit, space, target.n_classes, penalties, grouped=without is not None)
    return sample.rows.accumulate(start, target, weights).solve()
