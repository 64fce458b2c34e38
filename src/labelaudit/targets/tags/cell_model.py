"""A logistic regression of cells that are seen through noise, fitted by Fisher scoring."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import lsq_linear
from scipy.special import expit

from labelaudit.core.records import Array

PENALTY = 0.05
# The prior puts this share of the given tags wrong in each way, with the weight of so many.
PRIOR_SHARE, PRIOR_CELLS = 0.03, 2.0
HIGHEST_RATE, LEAST_CHANCE = 0.45, 1e-6
BEND = 0.004
STEPS, CONVERGED = 25, 0.1


@dataclass(frozen=True)
class CellModel:
    """Only the first `n_free` weights may be negative: others could undo the leave-one-out."""

    n_free: int
    weights: Array
    rates: Array  # at which a tag is left off, and at which one is given that does not apply

    @classmethod
    def blank(cls, n_free: int) -> "CellModel":
        return cls(n_free, np.zeros(0), np.zeros(2))

    def logits(self, terms: Array) -> Array:
        """The log odds that each tag applies."""
        return np.clip(np.tensordot(self.weights.astype(terms.dtype), terms, 1), -30, 30)

    def chances(self, terms: Array, given: Array) -> Array:
        """The probability of each cell as it was given."""
        missing, extra = self.rates.tolist()
        applies = expit(self.logits(terms) * np.where(given, np.float32(1), np.float32(-1)))
        return np.where(given, extra, missing) + (1 - missing - extra) * applies + LEAST_CHANCE

    def fitted(
        self, terms: Array, given: Array, weights: Array, *, noisy: bool = True
    ) -> "CellModel":
        terms, given, weights = terms.reshape(len(terms), -1), given.ravel(), weights.ravel()
        odds = (weights @ given + 1) / (weights @ ~given + 1)
        usual = np.minimum(PRIOR_SHARE * np.array([1, odds]), 0.1)
        model = self
        if not len(self.weights):  # each tag as likely as its share
            model = replace(self, weights=np.eye(len(terms))[1], rates=usual)
        model = model if noisy else replace(model, rates=np.zeros(2))
        cost = model._cost(terms, given, weights, usual)
        for _ in range(STEPS):
            step = model._step(terms, given, weights, usual)
            for size in (1, 0.5, 0.2, 0.05):
                tried = model._moved(size * step)
                if (saved := cost - tried._cost(terms, given, weights, usual)) > 0:
                    model, cost = tried, cost - saved
                    break
            if saved < CONVERGED:
                break
        return model

    def evidence(self, terms: Array, given: Array, weights: Array) -> float:
        """The nats that the noise saves."""
        clean = self.fitted(terms, given, weights, noisy=False)
        return float(
            (weights * np.log(self.chances(terms, given) / clean.chances(terms, given))).sum()
        )

    def _cost(self, terms: Array, given: Array, weights: Array, usual: Array) -> float:
        cost = PENALTY / 2 * self.weights @ self.weights - weights @ np.log(
            self.chances(terms, given)
        )
        if self.rates.any():  # a gamma prior on each
            cost += PRIOR_CELLS * (self.rates / usual - np.log(self.rates)).sum()
        return float(cost)

    def _step(self, terms: Array, given: Array, weights: Array, usual: Array) -> Array:
        """The change in the weights, and in the logarithms of the rates."""
        (missing, extra), applies = self.rates.tolist(), expit(self.logits(terms))
        seen = np.clip(extra + (1 - missing - extra) * applies, LEAST_CHANCE, 1 - LEAST_CHANCE)
        root = np.sqrt(weights.astype(np.float32) / (seen * (1 - seen)))
        slopes = np.empty((len(terms) + 2, len(root)), np.float32)
        np.multiply(terms, (1 - missing - extra) * applies * (1 - applies) * root, out=slopes[:-2])
        slopes[-2], slopes[-1] = -missing * applies * root, extra * (1 - applies) * root
        prior = np.append(np.full(len(terms), PENALTY), PRIOR_CELLS * self.rates / usual + 1)
        information = (slopes @ slopes.T).astype(float)
        information += np.diag(prior + 1e-5 * information.diagonal())
        gradient = (slopes @ ((given - seen) * root)).astype(float)
        gradient[:-2] -= PENALTY * self.weights
        gradient[-2:] += PRIOR_CELLS * (1 - self.rates / usual) * self.rates.any()
        lowest = np.append(-self.weights - 1e-12, [-1.5, -1.5])
        highest = np.append(np.full(len(terms), np.inf), [1.5, 1.5])
        lowest[: self.n_free] = -np.inf
        factor = np.linalg.cholesky(information)
        return lsq_linear(factor.T, np.linalg.solve(factor, gradient), (lowest, highest), "bvls").x

    def _moved(self, step: Array) -> "CellModel":
        rates = np.minimum(self.rates * np.exp(step[-2:]), HIGHEST_RATE)
        return replace(self, weights=self.weights + step[:-2], rates=rates)


def soft_logit(fit: Array) -> Array:
    """A fit is a rough probability that may leave 0 to 1, so it is bent smoothly back first."""
    yes, no = fit, 1 - fit
    return np.log((yes + np.sqrt(yes**2 + BEND)) / (no + np.sqrt(no**2 + BEND)))
