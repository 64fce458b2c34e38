"""What the labels as a whole say about noise: whether there is any, and how much could hide.

Where classes overlap, any rate of noise explains the labels about as well as none, and the fitted
rate is only its prior. A likelihood ratio against no noise at all tells the two situations apart.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit

from labelaudit.core.records import Array
from labelaudit.targets.classes.calibration import NO_NOISE, LabelLikelihood
from labelaudit.targets.classes.noise import ClassNoise
from labelaudit.targets.classes.shortlist import Scores, rank_bands

# The features contradict a label if they favour the true class by these odds, class sizes aside.
CONTRADICTS = 10.0
# A rate is ruled out if it costs this many nats more than the best one: a 95% profile interval.
RULED_OUT, BISECTIONS = 1.92, 6
# Clean labels next to never give so many nats.
BY_CHANCE = 5.0


@dataclass(frozen=True)
class NoiseEvidence:
    """From the leave-one-out scores of a calibration sample."""

    nats: float  # saved by the noise model, against no noise
    likelihood_nats: float  # the same, leaving aside the shape of the classes
    unevenness: float  # the share of them that even noise does not save
    reach: float  # the share of random mistakes that the features would contradict
    reach_if_noisy: float
    rate: float  # of even noise
    likelihood: LabelLikelihood  # of the scores as even noise weighs them
    dependence: float  # how many rows count as one

    @classmethod
    def weigh(
        cls,
        noise: ClassNoise,
        scores: Scores,
        weights: Array,
        dependence: float = 1.0,
        *,
        only_even: bool = False,
    ) -> "NoiseEvidence":
        """`dependence` is above 1 where rows go wrong together, as those of a group may."""
        # With no noise the scores may be scaled, but not weighed afresh: bounded ones could then
        # stand in for the noise.
        counts = noise.shares * weights.sum()
        fits = [LabelLikelihood(scores.summed(m.weights), weights, counts) for m in noise.models]
        cleans = [fit.fit_at_rate(NO_NOISE) for fit in fits]
        clean_even, clean_uneven = (float(weights @ np.log(c.likelihood)) for c in cleans)
        even = (noise.fits[0] - clean_even) / dependence
        uneven = (noise.fits[1] - max(clean_even, clean_uneven)) / dependence - noise.fits[2]
        uneven = even if only_even else uneven
        likelihood_nats = max(even, uneven)
        if noise.plateau > 0:
            even = max(even, noise.plateau / dependence)
        nats = max(even, uneven)
        reach = _reach(noise.models[1].prior(scores.blind()), fits[0], noise.shares)
        return cls(
            nats=nats,
            likelihood_nats=likelihood_nats,
            unevenness=max(nats - max(even, 0), 0) / (max(nats, 0) + BY_CHANCE),
            # Noise that may not be there makes the classes look further apart than they are.
            reach=reach if nats > BY_CHANCE else _reach(cleans[0].prior, fits[0], noise.shares),
            reach_if_noisy=reach,
            rate=float(noise.models[0].rates[0]),
            likelihood=fits[0],
            dependence=dependence,
        )

    @cached_property
    def highest_rate(self) -> float:
        """The highest rate of random mistakes that the labels do not rule out."""
        fit = self.likelihood

        def nats(rate: float) -> float:
            belief = fit.fit_at_rate(logit(rate / fit.highest_rate))
            return -float(fit.weights @ np.log(belief.likelihood.astype(float))) / self.dependence

        high = 0.99 * fit.highest_rate
        low = min(max(self.rate, 1 / fit.total), high)
        limit = min(nats(low), nats(low / 2), nats(low / 100)) + RULED_OUT
        low /= 2
        for _ in range(BISECTIONS):
            middle = float(np.sqrt(low * high))
            low, high = (low, middle) if nats(middle) > limit else (middle, high)
        return high


def dependence(log_odds: Array, groups: Array) -> float:
    """The design effect: how much more the groups' doubts vary than independent rows' would.

    By ranks, so that a few groups which are really wrong do not count as chance.
    """
    excess = np.argsort(np.argsort(log_odds)) - (len(log_odds) - 1) / 2
    by_group = np.bincount(np.unique(groups, return_inverse=True)[1], excess)
    return max(1.0, float(by_group @ by_group / max(float(excess @ excess), 1e-12)))


def _reach(prior: Array, fit: LabelLikelihood, shares: Array) -> float:
    """Each candidate is the true class in turn, and every other class the wrong label."""
    sizes = rank_bands(fit.k)[1].astype(prior.dtype)[:, None]
    lifts = prior / sizes / shares.astype(prior.dtype).take(fit.candidates)
    caught = sum(
        truth * (sizes * (lifts * CONTRADICTS < lift)).sum(axis=0)
        for truth, lift in zip(prior, lifts, strict=True)
    )
    return float(np.average(caught, weights=fit.weights)) / (fit.k - 1)
