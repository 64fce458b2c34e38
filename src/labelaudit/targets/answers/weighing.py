"""Weigh the scorers so that the items' answers cost least."""

import numpy as np
from scipy.optimize import minimize

from labelaudit.core.records import Array
from labelaudit.targets.answers.confusion import even_evidence, fit_confusions, normalised
from labelaudit.targets.answers.votes import Votes

PRECISION = 0.3  # of the Gaussian prior on weights and biases
STEPS = 10
# The scorers were weighed against answers, whose errors follow the features in part. The true
# classes are further apart than that makes them look.
SHARPEN = 1.2


def weigh_scores(scores: Array, votes: Votes, known: Array) -> tuple[Array, Array]:
    """The weights of (scorers, items, k) leave-one-out scores, and the biases of the classes."""
    v, _, k = scores.shape
    spreads = scores.reshape(v, -1).std(axis=1) + 1e-6
    scaled = scores / spreads[:, None, None]
    point = _descend(scaled, even_evidence(votes), np.repeat([1.5 / v, 0], [v, k]))
    evidence = fit_confusions(votes, _logits(scaled, point), known).evidence()
    point = SHARPEN * _descend(scaled, evidence, point)
    return (point[:v] / spreads).astype(np.float32), point[v:].astype(np.float32)


def _logits(scores: Array, point: Array) -> Array:
    point = point.astype(np.float32)
    return np.tensordot(point[: len(scores)], scores, 1) + point[len(scores) :]


def _descend(scores: Array, evidence: Array, start: Array) -> Array:
    v, n, k = scores.shape
    chances = normalised(evidence)

    def loss(point: Array) -> tuple[float, Array]:
        prior = normalised(_logits(scores, point))
        joint = prior * chances
        likelihood = joint.sum(axis=1)
        excess = prior - joint / likelihood[:, None]
        slope = np.append(scores.reshape(v, -1) @ excess.ravel(), excess.sum(axis=0))
        nats = 0.5 * PRECISION * point @ point - np.log(likelihood).sum(dtype=float)
        return nats / n, (slope + PRECISION * point) / n

    # A negative weight could only exploit the leave-one-out, which tilts against an item's class.
    bounds = [(0, None)] * v + [(None, None)] * k
    options = {"maxiter": STEPS}
    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
