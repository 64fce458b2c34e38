"""Weigh the scores, and learn how labels go wrong, so that the given labels cost least."""

from dataclasses import replace

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit, softmax

from labelaudit.core.records import Array
from labelaudit.targets.classes.noise import Belief, ClassNoise, FlipModel, pair_totals
from labelaudit.targets.classes.plateau import Plateau
from labelaudit.targets.classes.shortlist import Scores, is_single
from labelaudit.targets.target import Assessment

# Gaussian priors. The noise rates are on a logit scale.
WEIGHT_PRECISION = 0.3
BIAS_PRECISION = 0.3
CLASS_RATE_SPREAD = 2.0
# The common rate has a beta prior: one label in ten is expected wrong, as firmly as if so many
# errors had been seen. That must not swamp a rare class, so it shrinks with one below this weight.
RATE_CENTRE = -1.5
PRIOR_ERRORS, RARE_WEIGHT = 3.0, 50.0
# The prior logit of a class's own rate rises, by at most so much, if another is over so many times
# as large.
MOST_HEAD_START, RARE_RATIO = 4.0, 10.0
NO_NOISE = -20.0
CLEAR_PLATEAU = 3.0  # nats
# Pseudo-errors per class that pull D toward uniform; the bits choose among them.
SHRINKAGES = np.array([1.0, 3, 10, 30, 100, 300])
ROUNDS = 3
FIRST_STEPS, LATER_STEPS = 15, 8
# Nats saved overstate the evidence for uneven noise, since overlap saves them too.
EVIDENCE_DISCOUNT = 3.0
PRICE_OF_DIRECTIONS = 0.5  # as a share of that of the rates


def calibrate(
    scores: Scores,
    weights: Array,
    counts: Array,
    checked: Array | None = None,
    coarse: bool = False,
) -> tuple[ClassNoise, Assessment]:
    """Fit to leave-one-out scores, and assess their rows.

    `counts` are the classes' weights. A class that is not `checked` is never suggested. With
    `coarse`, the scores come mostly from columns with few values.
    """
    likelihood = LabelLikelihood(scores, weights, counts)
    even, even_belief = likelihood.fit_even()
    shares = np.maximum(counts / counts.sum(), 1e-12)
    plateau = Plateau.of(even_belief.prior, likelihood.candidates, shares, weights, coarse)
    if plateau.nats > CLEAR_PLATEAU:  # the likelihood alone would take these errors for overlap
        likelihood.expect(plateau.contradicted, plateau.rows)
        even, even_belief = likelihood.fit_even()
    uneven, uneven_belief = likelihood.fit_uneven(even, even_belief)
    even_fit, uneven_fit = (
        float(weights @ np.log(belief.likelihood)) for belief in (even_belief, uneven_belief)
    )
    price = likelihood.price_of_rates(uneven, uneven_belief)
    saved = uneven_fit - even_fit - price
    # With more than two classes D has to be paid for as well.
    share = float(expit(saved / EVIDENCE_DISCOUNT - (len(counts) > 2)))
    # Free directions also fit what the scores get wrong about a pair of classes. That has a price.
    fits = (even_fit, uneven_fit, price * (1 + PRICE_OF_DIRECTIONS * (len(counts) > 2)))
    noise = ClassNoise(
        scores.names, (even, uneven), (1 - share, share), shares, checked, fits, plateau.nats
    )
    belief = noise.blend([even_belief, uneven_belief])
    if scores.bands.any():
        own_errors = uneven_belief.posterior[1:] * weights
        seeing = noise.blend([even.judge(scores), uneven.judge(scores, own_errors)])
        belief = seeing._replace(likelihood=belief.likelihood)
    return noise, noise.conclude(belief, scores, np.ones(len(weights), bool))


def recalibrate(noise: ClassNoise, scores: Scores, weights: Array) -> ClassNoise:
    """A quicker calibration of other scores, which keeps D from the likelier model."""
    model = noise.models[int(np.argmax(noise.mixture))]
    directions = model.directions(*model.support(scores.candidates))
    likelihood = LabelLikelihood(scores, weights, noise.shares)
    model, _ = likelihood.descend(likelihood.start, model, directions, FIRST_STEPS)
    return ClassNoise(scores.names, (model,), (1.0,), noise.shares, noise.checked)


class LabelLikelihood:
    """The nats of the given labels, as a function of the parameters, and its minimisation.

    A point is the scores' weights (each in units of its spread), the classes' biases, the logit of
    the common rate, and each class's offset from that logit.
    """

    def __init__(self, scores: Scores, weights: Array, counts: Array) -> None:
        self.pairs, self.scores = scores.candidates, scores.blind()
        self.candidates = self.scores.candidates
        self.weights = weights.astype(scores.values.dtype)
        self.total = max(float(weights.sum()), 1e-9)
        self.v, self.k = v, k = len(scores.values), len(counts)
        self.flat = self.scores.values.reshape(v, -1)
        self.spreads = np.sqrt(np.square(self.flat).mean(axis=1, dtype=float)) + 1e-6
        # Past one half, two classes could swap names.
        self.highest_rate = 0.5 if k == 2 else 0.7
        # Step sizes that make the problem about equally curved in every direction.
        rarity = np.maximum(counts / counts.sum(), 0.01) ** -0.5
        self.steps = np.concatenate([np.ones(v), rarity, [3], 3 * rarity])
        self.prior_errors = PRIOR_ERRORS * min(1, np.sort(counts)[-2] / RARE_WEIGHT)
        self.prior_trials = self.prior_errors / expit(RATE_CENTRE)
        # A rare class keeps the common rate low, but its own rows may well be missed.
        rarer = np.log(counts.max() / np.maximum(counts, 1e-9) / RARE_RATIO)
        self.head_start = np.clip(1.5 * rarer, 0, MOST_HEAD_START)
        self.precisions = np.repeat(
            [WEIGHT_PRECISION, BIAS_PRECISION, 0, CLASS_RATE_SPREAD**-2], [v, k, 1, k]
        )
        self.start = np.repeat([2 / v, 0, RATE_CENTRE, 0], [v, k, 1, k])

    def expect(self, errors: float, rows: float) -> None:
        """Add to the prior of the rate, as if so many of these rows were known to be wrong."""
        self.prior_errors += errors
        self.prior_trials += rows * self.highest_rate

    def fit_even(self) -> tuple[FlipModel, Belief]:
        """One rate for all classes, and errors that go anywhere alike."""
        model = self.model_at(self.start, FlipModel(*np.empty((4, 0))))
        directions = model.directions(*model.support(self.pairs))
        return self.descend(self.start, model, directions, FIRST_STEPS)

    def fit_at_rate(self, logit: float) -> Belief:
        """Even noise at a given rate, with the weights and biases that suit it best."""
        point = self.start.copy()
        point[self.v + self.k] = logit
        model = self.model_at(point, FlipModel(*np.empty((4, 0))))
        directions = model.directions(*model.support(self.pairs))
        return self.descend(point, model, directions, 3 * FIRST_STEPS, fixed_rate=True)[1]

    def fit_uneven(self, model: FlipModel, belief: Belief) -> tuple[FlipModel, Belief]:
        """A rate for each class. D is found by EM, in turn with the other parameters."""
        # Start with too much noise: from too little, the fit takes errors for overlap and stays.
        point, common = model.point.copy(), self.v + self.k
        point[common] = max(point[common], RATE_CENTRE)
        prior = belief.prior
        posterior = (prior == prior.max(axis=0)).astype(prior.dtype)
        model = replace(self.model_at(point, model), shrinkage=5.0)
        # Of two classes, an error can only go to the other: there is no D to find.
        for step in range(ROUNDS if self.k > 2 else 2):
            for _ in range(3 if step and self.k > 2 else 1):
                model = replace(model, errors=self._errors(posterior))
                support = model.support(self.pairs, posterior[1:] * self.weights)
                directions = model.directions(*support)
                posterior = model.belief(prior, self.candidates, directions).posterior
            if step and self.k > 2:
                model = replace(model, shrinkage=self._shrinkage(model, prior, support))
            directions = model.directions(*support)
            model, belief = self.descend(model.point, model, directions, LATER_STEPS)
            prior, posterior = belief.prior, belief.posterior
        return model, belief

    def price_of_rates(self, model: FlipModel, belief: Belief) -> float:
        """Nats to state each class's own rate: Laplace's approximation of the Occam factor."""
        offsets = model.point[-self.k :] / CLASS_RATE_SPREAD
        # An error tells about a quarter of what it would if it were known to be one.
        information = 0.25 * self._errors(belief.posterior).sum(axis=1) * CLASS_RATE_SPREAD**2
        return 0.5 * (offsets @ offsets + np.log1p(information).sum() * (1 - 1 / self.k))

    def descend(
        self, start: Array, like: FlipModel, directions: Array, steps: int, fixed_rate: bool = False
    ) -> tuple[FlipModel, Belief]:
        """Improve everything but D, by L-BFGS."""

        def scaled_loss(scaled: Array) -> tuple[float, Array]:
            nats, slope = self.loss(scaled * self.steps, like, directions)
            return nats / self.total, slope * self.steps / self.total

        # A negative weight could only exploit the leave-one-out, which tilts against a row's class.
        lowest = np.repeat([0, -np.inf], [self.v, 2 * self.k + 1])
        highest, common = np.full(len(lowest), np.inf), self.v + self.k
        if fixed_rate:
            lowest[common] = highest[common] = start[common] / self.steps[common]
        options = {"maxiter": steps, "ftol": 1e-6 if fixed_rate else 1e-5}
        found = minimize(
            scaled_loss,
            start / self.steps,
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(lowest, highest),
            options=options,
        )
        model = self.model_at(found.x * self.steps, like)
        return model, model.belief(model.prior(self.scores), self.candidates, directions)

    def loss(self, point: Array, like: FlipModel, directions: Array) -> tuple[float, Array]:
        """The nats of the labels and of the parameters' prior, and their gradient."""
        model = self.model_at(point, like)
        belief = model.belief(model.prior(self.scores), self.candidates, directions)
        pull = self.precisions * point
        nats = 0.5 * pull @ point - (self.weights * np.log(belief.likelihood)).sum(dtype=float)
        common, trials = self.v + self.k, self.prior_trials
        nats += trials * np.logaddexp(0, point[common]) - self.prior_errors * point[common]
        pull[common] = trials * expit(point[common]) - self.prior_errors
        return nats, self._slope(model, belief) + pull

    def model_at(self, point: Array, like: FlipModel) -> FlipModel:
        v, common = self.v, self.v + self.k
        offsets = point[common + 1 :] + (like.errors is not None) * self.head_start
        logits = np.maximum(point[common] + offsets, NO_NOISE)
        return replace(
            like,
            point=point,
            weights=point[:v] / self.spreads,
            biases=point[v:common],
            rates=self.highest_rate * expit(logits),
        )

    def _slope(self, model: FlipModel, belief: Belief) -> Array:
        k, rates, candidates = self.k, model.rates, self.candidates
        posterior = belief.posterior * self.weights
        # As for any softmax over a hidden class, a logit's slope is prior less posterior.
        excess = (belief.prior * self.weights - posterior).ravel()
        by_bias = np.bincount(candidates.ravel(), excess, k)
        # A kept label has the factor 1 − r and a lost one r, and dr/dlogit = r (1 − r/highest).
        kept = np.bincount(candidates[0], posterior[0], k)
        lost = np.bincount(candidates[1:].ravel(), posterior[1:].ravel(), k)
        by_rate = (kept * rates / (1 - rates) - lost) * (1 - rates / self.highest_rate)
        by_offset = by_rate * (model.errors is not None)  # even noise has no offsets
        by_weight = self.flat @ excess / self.spreads
        return np.concatenate([by_weight, by_bias, [by_rate.sum()], by_offset])

    def _errors(self, posterior: Array) -> Array:
        mass = posterior[1:] * self.weights * is_single(self.pairs, self.k)[1:]
        return pair_totals(self.pairs[1:], self.pairs[0], mass, self.k)

    def _shrinkage(self, model: FlipModel, prior: Array, support: tuple[Array, Array]) -> float:
        """The geometric mean of `SHRINKAGES`, weighted by their leave-one-out likelihood."""
        fits = []
        for shrinkage in SHRINKAGES:
            directions = replace(model, shrinkage=shrinkage).directions(*support)
            belief = model.belief(prior, self.candidates, directions)
            fits.append(self.weights @ np.log(belief.likelihood))
        return float(np.exp(softmax(fits) @ np.log(SHRINKAGES)))
