"""The model of how a row's true class, and then its given label, come about.

p(true class | row) = softmax(Σ weight·score + bias). A row of class c is mislabelled at a rate
r_c, and then gets label g with probability D[c, g].

Arrays are (s, n): for n rows, s candidate classes with the given one first.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from labelaudit.core.records import Array
from labelaudit.targets.classes.shortlist import Scores, is_single, rank_bands
from labelaudit.targets.target import Assessment, Target

# However strong the evidence for uneven noise, even noise keeps this share of the log posterior:
# people's errors depend on the row, and a fit to them finds too little noise between some classes.
HEDGE = 0.25
# A score that moves the logits by less than this, in the root mean square, makes no difference.
NEGLIGIBLE = 0.02


class Belief(NamedTuple):
    """Probabilities of each row's true class."""

    prior: Array  # from the features alone
    posterior: Array  # with the given label too
    likelihood: Array  # (n,) probability of the given label


@dataclass(frozen=True)
class FlipModel:
    """One setting of all the parameters."""

    point: Array  # the next three, as the optimiser sees them
    weights: Array  # of the scores
    biases: Array
    rates: Array
    # (k, k) expected counts of [true, given] errors, or None if they go anywhere alike.
    errors: Array | None = None
    shrinkage: float = 1.0  # pseudo-errors per class that pull D toward uniform

    def prior(self, scores: Scores) -> Array:
        values, candidates = scores.values, scores.candidates
        dtype, k = values.dtype, len(self.biases)
        logits = self.weights.astype(dtype) @ values.reshape(len(values), -1)
        logits = logits.reshape(candidates.shape)
        logits += self.biases.astype(dtype).take(candidates)
        if len(candidates) < k:  # a candidate counts once for each class in its band
            logits += np.log(rank_bands(k)[1], dtype=dtype)[:, None]
        logits -= logits.max(axis=0)
        # The floor keeps later products away from slow subnormal numbers.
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


@dataclass(frozen=True)
class ClassNoise:
    """A mixture of even noise and of noise that depends on the class.

    Overlap between classes looks much like noise between them, so the second is believed only
    as far as the bits that it saves pay for its parameters.
    """

    names: tuple[str, ...]  # of the scores that it weighs
    models: tuple[FlipModel, ...]  # even noise first
    mixture: tuple[float, ...]
    shares: Array  # of the given labels
    checked: Array | None = None  # the classes that a row may be said to belong to; None for all
    fits: tuple[float, ...] = ()  # each model's log likelihood, and the second's price in nats
    plateau: float = 0.0  # nats of evidence from the shape of the classes

    def belief(self, scores: Scores) -> Belief:
        scores = scores.only(self.names)
        return self.blend([model.judge(scores) for model in self.models])

    def blend(self, beliefs: list[Belief]) -> Belief:
        if len(beliefs) == 1:
            return beliefs[0]
        posterior = self._mean(belief.posterior for belief in beliefs)
        posterior = np.exp((1 - HEDGE) * np.log(posterior) + HEDGE * np.log(beliefs[0].posterior))
        return Belief(
            prior=self._mean(belief.prior for belief in beliefs),
            posterior=posterior / posterior.sum(axis=0),
            likelihood=self._mean(belief.likelihood for belief in beliefs),
        )

    def assess(self, scores: Scores, target: Target) -> Assessment:
        return self.conclude(self.belief(scores), scores, target.known)

    def conclude(self, belief: Belief, scores: Scores, known: Array) -> Assessment:
        """Where the label is not `known`, the first candidate is any class."""
        prior, posterior, likelihood = belief
        posterior = np.where(known, posterior, prior)
        if self.checked is not None:
            barred = ~self.checked.take(scores.candidates)
            barred[0, known] = False
            posterior = np.where(barred, 1e-30, posterior)
            posterior /= posterior.sum(axis=0)
        choices = np.where(is_single(scores.candidates, len(self.shares)), posterior, -1)
        choices[0, known] = -1
        best = choices.argmax(axis=0) * len(known) + np.arange(len(known))
        return Assessment(
            log_odds=np.log(posterior[1:].sum(axis=0) / posterior[0], dtype=np.float32),
            alternative=scores.candidates.take(best).astype(np.int32),
            confidence=choices.take(best).astype(np.float32),
            preference=np.log(prior.take(best) / prior[0], dtype=np.float32),
            explained=np.log(likelihood / self.shares[scores.candidates[0]], dtype=np.float32),
        )

    def pruned(self) -> "ClassNoise":
        """For assessing only: without the scores whose weights are negligible."""
        effects = np.max([model.point[: len(self.names)] for model in self.models], axis=0)
        kept = effects >= min(NEGLIGIBLE, effects.max())
        models = tuple(replace(model, weights=model.weights[kept]) for model in self.models)
        return replace(self, names=tuple(compress(self.names, kept)), models=models)

    def would_gain(self, scores: Scores, name: str, weights: Array) -> float:
        """A score test: the slope of the likelihood along one more score, in standard errors."""
        scores = scores.blind()
        prior, posterior, _ = self.belief(scores)
        slopes = weights * ((posterior - prior) * scores.only([name]).values[0]).sum(axis=0)
        return float(slopes.sum() / max(np.linalg.norm(slopes), 1e-12))

    def score_weights(self) -> dict[str, float]:
        weights = self._mean(model.weights for model in self.models)
        return dict(zip(self.names, weights.tolist(), strict=True))

    def matrix(self) -> Array:
        """T[true, given]."""
        return self._mean(model.matrix() for model in self.models)

    def _mean(self, arrays: Iterable[Array]) -> Array:
        first, *others = (w * array for w, array in zip(self.mixture, arrays, strict=True))
        return sum(others, first)


def pair_totals(rows: Array, columns: Array, values: Array, n_classes: int) -> Array:
    """Add values up in a (k, k) table."""
    cells = (rows * n_classes + columns).ravel()
    return np.bincount(cells, values.ravel(), n_classes**2).reshape(n_classes, n_classes)
