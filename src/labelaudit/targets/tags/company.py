"""What a row's other tags say about each of its tags, with the row itself left out.

Two views: a regression of each tag's residual on those of the others, and how often the row's very
set of tags occurs with the tag and without it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from labelaudit.core.records import Array

# Rows' worth of ridge on the residuals' covariance, and so much more for each tag.
PENALTY, PENALTY_PER_TAG = 10.0, 1.0
# The pseudo-count of a set of tags.
SMOOTHING = 0.5


@dataclass(frozen=True)
class Company:
    precision: Array  # of the residuals
    keys: Array  # a random number for each tag; their sum is the key of a set
    sets: pd.Index
    counts: Array  # of each set, and then 0 for any other

    @classmethod
    def fit(cls, Y: Array, residuals: Array, weights: Array) -> "Company":
        k, scaled = Y.shape[1], residuals * np.sqrt(weights, dtype=np.float32)[:, None]
        gram = (scaled.T @ scaled).astype(float)
        ridge = (PENALTY + PENALTY_PER_TAG * k) * gram.diagonal() / weights.sum() + 0.5
        keys = np.random.default_rng(0).integers(1 << 50, size=(k,))
        places, sets = pd.factorize(_set_keys(Y, keys))
        counts = np.append(np.bincount(places, weights), 0)
        precision = np.linalg.inv(gram + np.diag(ridge)).astype(np.float32)
        return cls(precision, keys, pd.Index(sets), counts)

    def shifts(self, residuals: Array, own: Array | None, left_out: Array) -> Array:
        """(n, k) residuals that the other tags lead one to expect.

        With a precision P, that of tag j is rⱼ − (Pr)ⱼ/Pⱼⱼ. The row's `own` residuals, which are
        in P with the weight `left_out`, come out of it by the Sherman-Morrison formula.
        """
        pulls, diagonal = residuals @ self.precision, self.precision.diagonal()
        if own is not None:
            u = pulls if own is residuals else own @ self.precision
            gain = left_out / np.maximum(1 - left_out * np.einsum("ij,ij->i", u, own), 1e-4)
            gain = gain.astype(np.float32)[:, None]
            diagonal = diagonal + gain * u**2
            pulls = pulls + gain * np.einsum("ij,ij->i", u, residuals)[:, None] * u
        return residuals - pulls / diagonal

    def set_odds(self, Y: Array, tags: Array, own: Array | None, left_out: Array) -> Array:
        """For the (n, m) `tags`: the log of how much commoner the row's set is with each."""
        given, has = _set_keys(Y, self.keys)[:, None], np.take_along_axis(Y, tags, axis=1)
        keys = np.hstack([given, given + np.where(has, -1, 1) * self.keys[tags]])
        counts = self.counts[self.sets.get_indexer(keys.ravel())].reshape(keys.shape)
        if own is not None:
            counts -= left_out[:, None] * (keys == _set_keys(own, self.keys)[:, None])
        logs = np.log(np.maximum(counts, 0) + SMOOTHING)
        return np.where(has, 1, -1) * (logs[:, :1] - logs[:, 1:])


def _set_keys(Y: Array, keys: Array) -> Array:
    rows, tags = np.nonzero(Y)
    found = np.zeros(len(Y), np.int64)
    np.add.at(found, rows, keys[tags])
    return found
