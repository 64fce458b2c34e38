"""Weigh the views, and learn how labels go wrong, so that the given labels cost the fewest bits."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit, softmax

from labelaudit.core.rows import Array
from labelaudit.detection.noise import Belief, NoiseModel, pair_totals
from labelaudit.detection.panel import Scores, is_single

# Gaussian priors. The noise rates are on a logit scale: about one label in ten is expected wrong.
WEIGHT_PRECISION = 0.3
BIAS_PRECISION = 0.3
RATE_CENTRE = -1.5
RATE_PRECISION = 3.0
CLASS_RATE_SPREAD = 2.0
# Pseudo-errors per class that pull D toward uniform; the bits choose among them.
SHRINKAGES = np.array([1.0, 3, 10, 30, 100, 300])
ROUNDS = 3
FIRST_STEPS, LATER_STEPS = 15, 8
# Nats saved overstate the evidence for uneven noise, since overlap saves them too.
EVIDENCE_DISCOUNT = 3.0
# However strong that evidence, even noise keeps this share of the log posterior: people's errors
# depend on the row, and a fit to them finds too little noise between some classes.
HEDGE = 0.25


@dataclass(frozen=True)
class Calibration:
    """Two noise models and their shares: even noise, and noise that depends on the class.

    Overlap between classes looks much like noise between them, so the second is believed only
    as far as the bits that it saves pay for its parameters.
    """

    models: tuple[NoiseModel, ...]
    shares: tuple[float, ...]

    def belief(self, scores: Scores) -> Belief:
        return self.blend([model.judge(scores) for model in self.models])

    def blend(self, beliefs: list[Belief]) -> Belief:
        if len(beliefs) == 1:
            return beliefs[0]
        prior, posterior, likelihood = (self._mean(a) for a in zip(*beliefs, strict=True))
        posterior = np.exp((1 - HEDGE) * np.log(posterior) + HEDGE * np.log(beliefs[0].posterior))
        return Belief(prior, posterior / posterior.sum(axis=0), likelihood)

    def reweigh(self, scores: Scores, weights: Array, counts: Array) -> "Calibration":
        """A quicker calibration of other views, which keeps D from the likelier model."""
        model = self.models[int(np.argmax(self.shares))]
        directions = model.directions(*model.support(scores.candidates))
        model, _ = _Fit(scores, weights, counts).descend(model, directions, FIRST_STEPS)
        return Calibration((model,), (1.0,))

    def view_weights(self) -> Array:
        return self._mean([model.weights for model in self.models])

    def noise_matrix(self) -> Array:
        return self._mean(model.matrix() for model in self.models)

    def _mean(self, arrays: Any) -> Any:
        return sum(share * array for share, array in zip(self.shares, arrays, strict=True))


def calibrate(scores: Scores, weights: Array, counts: Array) -> tuple[Calibration, Belief]:
    """Fit to leave-one-out scores. `counts` is the weight of each class's given labels."""
    fit = _Fit(scores, weights, counts)
    even, even_belief = fit.even_noise()
    uneven, belief, price = fit.uneven_noise(even, even_belief)
    saved = weights @ (np.log(belief.likelihood) - np.log(even_belief.likelihood)) - price
    # With more than two classes D has to be paid for as well.
    share = float(expit(saved / EVIDENCE_DISCOUNT - (len(counts) > 2)))
    calibration = Calibration((even, uneven), (1 - share, share))
    blind = [even_belief, belief]
    if not scores.bands.any():
        return calibration, calibration.blend(blind)
    seeing = calibration.blend([even.judge(scores), uneven.judge(scores, belief[1][1:] * weights)])
    return calibration, seeing._replace(likelihood=calibration.blend(blind).likelihood)


class _Fit:
    """Minimises the nats of the given labels.

    A point is the weights, the biases, the common rate, and each class's offset from that rate.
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
        self.centre = np.repeat([0, RATE_CENTRE, 0], [v + k, 1, k])
        self.precisions = np.repeat(
            [WEIGHT_PRECISION, BIAS_PRECISION, RATE_PRECISION, CLASS_RATE_SPREAD**-2], [v, k, 1, k]
        )
        self.point = self.centre + np.repeat([2 / v, 0], [v, 2 * k + 1])

    def even_noise(self) -> tuple[NoiseModel, Belief]:
        model = self._model(self.point, NoiseModel(np.empty(0), np.empty(0), np.empty(0)))
        return self.descend(model, model.directions(*model.support(self.pairs)), FIRST_STEPS)

    def uneven_noise(self, model: NoiseModel, belief: Belief) -> tuple[NoiseModel, Belief, float]:
        """Alternate between D and the rest. Also returns the price of the rates, in nats."""
        # Start with too much noise: from too little, the fit takes errors for overlap and stays.
        common = self.v + self.k
        self.point[common] = max(self.point[common], RATE_CENTRE)
        prior = belief.prior
        posterior = (prior == prior.max(axis=0)).astype(prior.dtype)
        model = replace(self._model(self.point, model), shrinkage=5.0)
        for step in range(ROUNDS if self.k > 2 else 2):
            for _ in range(3 if step and self.k > 2 else 1):
                model = replace(model, errors=self._errors(posterior))
                support = model.support(self.pairs, posterior[1:] * self.weights)
                posterior = model.belief(prior, self.candidates, model.directions(*support))[1]
            if step and self.k > 2:
                model = replace(model, shrinkage=self._shrinkage(model, prior, support))
            model, belief = self.descend(model, model.directions(*support), LATER_STEPS)
            prior, posterior = belief.prior, belief.posterior
        offsets = self.point[common + 1 :] / CLASS_RATE_SPREAD
        information = 0.25 * self._errors(posterior).sum(axis=1) * CLASS_RATE_SPREAD**2
        price = 0.5 * (offsets @ offsets + np.log1p(information).sum() * (1 - 1 / self.k))
        return model, belief, price

    def descend(
        self, model: NoiseModel, directions: Array, steps: int
    ) -> tuple[NoiseModel, Belief]:
        """Improve everything but D. Under even noise the classes share one rate."""

        def evaluate(point: Array) -> tuple[NoiseModel, Belief]:
            trial = self._model(point, model)
            return trial, trial.belief(trial.prior(self.scores), self.candidates, directions)

        def loss(scaled: Array) -> tuple[float, Array]:
            point = scaled * self.steps
            trial, belief = evaluate(point)
            pull = self.precisions * (point - self.centre)
            nats = -(self.weights * np.log(belief.likelihood)).sum(dtype=float)
            nats += 0.5 * pull @ (point - self.centre)
            return nats / self.total, (self._slope(trial, belief) + pull) * self.steps / self.total

        # A negative weight could only exploit the leave-one-out, which tilts against a row's class.
        bounds = Bounds(np.repeat([0, -np.inf], [self.v, 2 * self.k + 1]), np.inf)
        options = {"maxiter": steps, "ftol": 1e-5}
        start = self.point / self.steps
        found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        self.point = found.x * self.steps
        return evaluate(self.point)

    def _slope(self, model: NoiseModel, belief: Belief) -> Array:
        k, rates, candidates = self.k, model.rates, self.candidates
        posterior = belief.posterior * self.weights
        excess = (belief.prior * self.weights - posterior).ravel()
        by_bias = np.bincount(candidates.ravel(), excess, k)
        kept = np.bincount(candidates[0], posterior[0], k)
        lost = np.bincount(candidates[1:].ravel(), posterior[1:].ravel(), k)
        by_rate = (kept * rates / (1 - rates) - lost) * (1 - rates / self.highest_rate)
        by_offset = by_rate * (model.errors is not None)
        return np.concatenate(
            [self.flat @ excess / self.spreads, by_bias, [by_rate.sum()], by_offset]
        )

    def _errors(self, posterior: Array) -> Array:
        mass = posterior[1:] * self.weights * is_single(self.pairs, self.k)[1:]
        return pair_totals(self.pairs[1:], self.pairs[0], mass, self.k)

    def _shrinkage(self, model: NoiseModel, prior: Array, support: tuple[Array, Array]) -> float:
        fits = []
        for shrinkage in SHRINKAGES:
            directions = replace(model, shrinkage=shrinkage).directions(*support)
            fits.append(self.weights @ np.log(model.belief(prior, self.candidates, directions)[2]))
        return float(np.exp(softmax(fits) @ np.log(SHRINKAGES)))

    def _model(self, point: Array, like: NoiseModel) -> NoiseModel:
        v, common = self.v, self.v + self.k
        rates = self.highest_rate * expit(np.maximum(point[common] + point[common + 1 :], -20))
        return NoiseModel(
            point[:v] / self.spreads, point[v:common], rates, like.errors, like.shrinkage
        )
