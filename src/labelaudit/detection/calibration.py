"""Weigh the views, and learn how labels go wrong, so that the given labels cost the fewest bits.

The model: p(true class | row) = softmax(Σ weight·score + bias). A row of class c is mislabelled
at a rate r_c, and then gets label g with probability D[c, g].
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from labelaudit.coding.rows import Array
from labelaudit.detection.panel import Scores, rank_bands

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


class Belief(NamedTuple):
    """Arrays of shape (s, n) over each row's candidate classes, the given one first."""

    prior: Array  # from the features alone
    posterior: Array  # with the given label too
    likelihood: Array  # (n,) probability of the given label


@dataclass(frozen=True)
class NoiseModel:
    """One setting of all the parameters."""

    weights: Array
    biases: Array
    rates: Array
    errors: Array  # [c, g] expected count of rows of class c with label g, off the diagonal
    shrinkage: float = 1.0

    def prior(self, values: Array, candidates: Array) -> Array:
        dtype = values.dtype
        logits = np.tensordot(self.weights.astype(dtype), values, 1)
        logits += self.biases.astype(dtype)[candidates]
        if len(candidates) < len(self.biases):
            logits += np.log(rank_bands(len(self.biases))[1], dtype=dtype)[:, None]
        logits -= logits.max(axis=0)
        np.exp(np.maximum(logits, -40, out=logits), out=logits)
        return np.divide(logits, logits.sum(axis=0), out=logits)

    def directions(self, candidates: Array, own: Array | float = 0.0) -> Array:
        """D[candidate, given] for the other candidates, without each row's `own` share of it."""
        counts = np.maximum(self.errors[candidates[1:], candidates[0]] - own, 0)
        totals = np.maximum(self.errors.sum(axis=1)[candidates[1:]] - own, 0)
        return (counts + self.shrinkage / (len(self.rates) - 1)) / (totals + self.shrinkage)

    def belief(self, prior: Array, candidates: Array, directions: Array) -> Belief:
        joint = self.rates.astype(prior.dtype)[candidates]
        joint[0] = 1 - joint[0]
        joint[1:] *= directions
        joint *= prior
        likelihood = joint.sum(axis=0)
        return Belief(prior, np.divide(joint, likelihood, out=joint), likelihood)

    def matrix(self) -> Array:
        """T[true, given]."""
        k = len(self.rates)
        shares = self.errors + self.shrinkage / (k - 1)
        np.fill_diagonal(shares, 0)
        shares *= (self.rates / shares.sum(axis=1))[:, None]
        np.fill_diagonal(shares, 1 - self.rates)
        return shares


@dataclass(frozen=True)
class Calibration:
    """Two noise models and their shares: even noise, and noise that depends on the class.

    Overlap between classes looks much like noise between them, so the second is believed only
    as far as the bits that it saves pay for its parameters.
    """

    models: tuple[NoiseModel, ...]
    shares: tuple[float, ...]

    def belief(self, scores: Scores) -> Belief:
        values, candidates = scores
        return self.blend(
            [
                m.belief(m.prior(values, candidates), candidates, m.directions(candidates))
                for m in self.models
            ]
        )

    def blend(self, beliefs: list[Belief]) -> Belief:
        if len(beliefs) == 1:
            return beliefs[0]
        prior, posterior, likelihood = (self.average(a) for a in zip(*beliefs, strict=True))
        posterior = np.exp((1 - HEDGE) * np.log(posterior) + HEDGE * np.log(beliefs[0].posterior))
        return Belief(prior, posterior / posterior.sum(axis=0), likelihood)

    def reweigh(
        self, scores: Scores, weights: Array, counts: Array
    ) -> tuple["Calibration", Belief]:
        """A quicker calibration of other views, which keeps D from the likelier model."""
        index = int(np.argmax(self.shares))
        model = self.models[index]
        directions, spread = model.directions(scores.candidates), index * CLASS_RATE_SPREAD
        model, belief = _Fit(scores, weights, counts).descend(
            model, directions, spread, FIRST_STEPS
        )
        return Calibration((model,), (1.0,)), belief

    def average(self, arrays: Any) -> Any:
        return sum(share * array for share, array in zip(self.shares, arrays, strict=True))

    def view_weights(self) -> Array:
        return self.average([model.weights for model in self.models])

    def noise_matrix(self) -> Array:
        return self.average([model.matrix() for model in self.models])


def calibrate(scores: Scores, weights: Array, counts: Array) -> tuple[Calibration, Belief]:
    """Fit to leave-one-out scores. `counts` is the weight of each class's given labels."""
    fit = _Fit(scores, weights, counts)
    even, even_belief = fit.even_noise()
    uneven, belief, price = fit.uneven_noise(even, even_belief)
    saved = weights @ (np.log(belief.likelihood) - np.log(even_belief.likelihood)) - price
    share = float(expit(saved / EVIDENCE_DISCOUNT - (len(counts) > 2)))
    calibration = Calibration((even, uneven), (1 - share, share))
    return calibration, calibration.blend([even_belief, belief])


class _Fit:
    """Minimises the nats of the given labels over weights, biases and rates, for a fixed D."""

    def __init__(self, scores: Scores, weights: Array, counts: Array) -> None:
        self.values, self.candidates = scores
        self.weights = weights.astype(self.values.dtype)
        self.total = max(float(weights.sum()), 1e-9)
        self.spreads = np.sqrt(np.square(self.values).mean(axis=(1, 2), dtype=float)) + 1e-6
        v, k = len(self.values), len(counts)
        self.k, self.cuts = k, np.cumsum([v, k, 1])
        # Past one half, two classes could swap names.
        self.highest_rate = 0.5 if k == 2 else 0.7
        shares = np.maximum(counts / counts.sum(), 1e-9)
        # Step sizes that make the problem about equally curved in every direction.
        rarity = np.minimum(1 / np.sqrt(shares), 10)
        self.steps = np.concatenate([np.ones(v), rarity, [3], 3 * rarity])
        self.point = np.concatenate([np.full(v, 2 / v), np.zeros(k), [RATE_CENTRE], np.zeros(k)])

    def even_noise(self) -> tuple[NoiseModel, Belief]:
        model = NoiseModel(np.empty(0), np.empty(0), np.zeros(self.k), np.zeros((self.k, self.k)))
        return self.descend(model, model.directions(self.candidates), 0.0, FIRST_STEPS)

    def uneven_noise(self, model: NoiseModel, belief: Belief) -> tuple[NoiseModel, Belief, float]:
        """Alternate between D and the rest. Also returns the price of the rates, in nats."""
        # Start with too much noise: from too little, the fit takes errors for overlap and stays.
        self.point[self.cuts[1]] = max(self.point[self.cuts[1]], RATE_CENTRE)
        prior = belief.prior
        posterior = (prior == prior.max(axis=0)).astype(prior.dtype)
        model = replace(self._model(self.point, model), shrinkage=5.0)
        for step in range(ROUNDS if self.k > 2 else 2):
            for _ in range(3 if step else 1):
                own = posterior[1:] * np.minimum(self.weights, 1)
                model = replace(model, errors=self._errors(posterior))
                directions = model.directions(self.candidates, own)
                posterior = model.belief(prior, self.candidates, directions).posterior
            if step:
                model = replace(model, shrinkage=self._shrinkage(model, prior, own))
                directions = model.directions(self.candidates, own)
            model, belief = self.descend(model, directions, CLASS_RATE_SPREAD, LATER_STEPS)
            prior, posterior = belief.prior, belief.posterior
        offsets = self.point[self.cuts[2] :] / CLASS_RATE_SPREAD
        information = 0.25 * self._errors(posterior).sum(axis=1) * CLASS_RATE_SPREAD**2
        price = 0.5 * (offsets @ offsets + np.log1p(information).sum() * (1 - 1 / self.k))
        return model, belief, price

    def _errors(self, posterior: Array) -> Array:
        pairs = (self.candidates[1:] * self.k + self.candidates[0]).ravel()
        counts = np.bincount(pairs, (posterior[1:] * self.weights).ravel(), self.k**2)
        return counts.reshape(self.k, self.k)

    def _shrinkage(self, model: NoiseModel, prior: Array, own: Array) -> float:
        fits = []
        for shrinkage in SHRINKAGES:
            directions = replace(model, shrinkage=shrinkage).directions(self.candidates, own)
            fits.append(self.weights @ np.log(model.belief(prior, self.candidates, directions)[2]))
        return float(np.exp(softmax(fits) @ np.log(SHRINKAGES)))

    def _model(self, point: Array, model: NoiseModel) -> NoiseModel:
        weights, biases, common, offsets = np.split(point, self.cuts)
        rates = self.highest_rate * expit(np.clip(common + offsets, -20, 20))
        return replace(model, weights=weights / self.spreads, biases=biases, rates=rates)

    def descend(
        self, model: NoiseModel, directions: Array, rate_spread: float, iterations: int
    ) -> tuple[NoiseModel, Belief]:
        directions = directions.astype(self.values.dtype)
        v, k, flat = self.cuts[0], self.k, self.candidates.ravel()
        precisions = np.repeat(
            [WEIGHT_PRECISION, BIAS_PRECISION, RATE_PRECISION, (rate_spread or 1) ** -2],
            [v, k, 1, k],
        )
        centre = np.zeros(len(precisions))
        centre[v + k] = RATE_CENTRE

        def evaluate(point: Array) -> tuple[NoiseModel, Belief]:
            trial = self._model(point, model)
            prior = trial.prior(self.values, self.candidates)
            return trial, trial.belief(prior, self.candidates, directions)

        def loss(scaled: Array) -> tuple[float, Array]:
            point = scaled * self.steps
            trial, (prior, posterior, likelihood) = evaluate(point)
            posterior *= self.weights
            excess = (prior * self.weights - posterior).ravel()
            kept = np.bincount(self.candidates[0], posterior[0], k)
            lost = np.bincount(flat[len(likelihood) :], posterior[1:].ravel(), k)
            rates = trial.rates
            by_rate = (kept * rates / (1 - rates) - lost) * (1 - rates / self.highest_rate)
            by_weight = self.values.reshape(v, -1) @ excess / self.spreads
            by_offset = by_rate * (rate_spread > 0)
            slope = np.concatenate(
                [by_weight, np.bincount(flat, excess, k), [by_rate.sum()], by_offset]
            )
            pull = precisions * (point - centre)
            nats = 0.5 * pull @ (point - centre) - (self.weights * np.log(likelihood)).sum(
                dtype=float
            )
            return nats / self.total, (slope + pull) * self.steps / self.total

        # A negative weight could only exploit the leave-one-out, which tilts against a row's class.
        bounds = [(0, None)] * v + [(None, None)] * (2 * k + 1)
        options = {"maxiter": iterations, "ftol": 1e-6}
        found = minimize(
            loss,
            self.point / self.steps,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options=options,
        )
        self.point = found.x * self.steps
        return evaluate(self.point)
