"""The model of how a row's true class, and then its given label, come about.

p(true class | row) = softmax(Σ weight·score + bias). A row of class c is mislabelled at a rate
r_c, and then gets label g with probability D[c, g].

Arrays are (s, n): for n rows, s candidate classes with the given one first.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labelaudit.core.rows import Array
from labelaudit.detection.panel import Scores, is_single, rank_bands


class Belief(NamedTuple):
    prior: Array  # from the features alone
    posterior: Array  # with the given label too
    likelihood: Array  # (n,) probability of the given label


@dataclass(frozen=True)
class NoiseModel:
    """One setting of all the parameters."""

    weights: Array
    biases: Array
    rates: Array
    # (k, k) expected counts of [true, given] errors, or None if they go anywhere alike.
    errors: Array | None = None
    shrinkage: float = 1.0

    def prior(self, scores: Scores) -> Array:
        values, candidates, _ = scores
        dtype, k = values.dtype, len(self.biases)
        logits = self.weights.astype(dtype) @ values.reshape(len(values), -1)
        logits = logits.reshape(candidates.shape)
        logits += self.biases.astype(dtype).take(candidates)
        if len(candidates) < k:
            logits += np.log(rank_bands(k)[1], dtype=dtype)[:, None]
        logits -= logits.max(axis=0)
        np.exp(np.maximum(logits, -40, out=logits), out=logits)
        return np.divide(logits, logits.sum(axis=0), out=logits)

    def support(self, candidates: Array, own: Array | float = 0.0) -> tuple[Array, Array]:
        """Errors from each other candidate to the given label and to any, less the row's `own`."""
        if self.errors is None:
            return np.zeros(()), np.zeros(())
        counts = self.errors.take(candidates[1:] * len(self.rates) + candidates[0])
        totals = self.errors.sum(axis=1).take(candidates[1:])
        # A band is no one class: its errors go anywhere alike.
        single = is_single(candidates, len(self.rates))[1:]
        return single * np.maximum(counts - own, 0), single * np.maximum(totals - own, 0)

    def directions(self, counts: Array, totals: Array) -> Array:
        """D[candidate, given], shrunk toward uniform."""
        shares = (counts + self.shrinkage / (len(self.rates) - 1)) / (totals + self.shrinkage)
        return shares.astype(np.float32)

    def belief(self, prior: Array, candidates: Array, directions: Array) -> Belief:
        joint = self.rates.astype(prior.dtype).take(candidates)
        joint[0] = 1 - joint[0]
        joint[1:] *= directions
        joint *= prior
        likelihood = joint.sum(axis=0)
        return Belief(prior, np.divide(joint, likelihood, out=joint), likelihood)

    def judge(self, scores: Scores, own: Array | float = 0.0) -> Belief:
        """The belief about rows, which added `own` to the counts of errors."""
        directions = self.directions(*self.support(scores.candidates, own))
        return self.belief(self.prior(scores), scores.candidates, directions)

    def matrix(self) -> Array:
        """T[true, given]."""
        k = len(self.rates)
        shares = np.full((k, k), self.shrinkage / (k - 1))
        if self.errors is not None:
            shares += self.errors
        np.fill_diagonal(shares, 0)
        shares *= (self.rates / shares.sum(axis=1))[:, None]
        np.fill_diagonal(shares, 1 - self.rates)
        return shares


def pair_totals(rows: Array, columns: Array, values: Array, n_classes: int) -> Array:
    """Add values up in a (k, k) table."""
    cells = (rows * n_classes + columns).ravel()
    return np.bincount(cells, values.ravel(), n_classes**2).reshape(n_classes, n_classes)
