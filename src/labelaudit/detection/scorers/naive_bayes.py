"""Multinomial naive Bayes on sparse terms: in a class, a term costs −log of its share there.

A row is left out by taking its own terms off the counts of its class.
"""

from dataclasses import dataclass

import numpy as np

from labelaudit.core.rows import Array, Block
from labelaudit.detection.features.space import Features, FeatureSpace
from labelaudit.detection.scorers.protocol import Cost, Metadata, Opinion, pick
from labelaudit.targets.classes.class_target import ClassTarget

# The pseudo-count of every term, in a class of the usual size. Rows have unit length.
SMOOTHING = 0.03
# Naive Bayes is far too sure of itself, so its odds are flattened before they choose candidates.
SCREEN_POWER = 0.2


@dataclass(frozen=True)
class NaiveBayesScorer:
    log_counts: Array  # (terms, k), smoothed
    floors: Array  # each class's pseudo-count
    totals: Array

    names = ("naive Bayes",)
    cost = Cost.LOW

    def __call__(self, features: Features, metadata: Metadata) -> Opinion:
        found = self.log_likelihoods(features.terms, metadata.taught.codes, metadata.left_out)
        screen = np.exp(SCREEN_POWER * (found - found.max(axis=1, keepdims=True)))
        return Opinion(lambda candidates: [pick(found, candidates)], screen)

    def log_likelihoods(self, F: Block, codes: Array, left_out: Array) -> Array:
        """(n, k) negative code lengths, in nats."""
        n = len(codes)
        row = np.repeat(np.arange(n), np.diff(F.indptr))
        code, mass = codes[row], np.bincount(row, F.data, n)
        found = F @ self.log_counts
        found -= np.outer(mass, np.log(self.totals))
        counts = np.exp(self.log_counts[F.indices, code]) - left_out[row] * F.data
        without = np.bincount(row, F.data * np.log(np.maximum(counts, self.floors[code])), n)
        totals = np.maximum(self.totals[codes] - left_out * mass, self.floors[codes])
        found[np.arange(n), codes] = without - mass * np.log(totals)
        return found


class NaiveBayesFit:
    def __init__(self, space: FeatureSpace, n_classes: int) -> None:
        self.dtype = space.prepare.dtype
        self.counts = np.zeros((sum(space.term_widths), n_classes))

    def add(self, features: Features, target: ClassTarget, weights: Array) -> None:
        F = features.terms
        lengths = np.diff(F.indptr)
        cells = F.indices.astype(np.intp) * target.n_classes + np.repeat(target.codes, lengths)
        np.add.at(self.counts.ravel(), cells, F.data * np.repeat(weights, lengths))

    def merge(self, other: "NaiveBayesFit") -> None:
        self.counts += other.counts

    def solve(self) -> NaiveBayesScorer:
        # Smoothing in proportion to size makes an unseen term cost the same in every class.
        sizes = self.counts.sum(axis=0) + 1e-3
        floors = SMOOTHING * sizes / sizes.mean()
        smoothed = np.add(self.counts, floors, dtype=self.dtype)
        totals = sizes + floors * len(self.counts)
        return NaiveBayesScorer(np.log(smoothed, out=smoothed), floors, totals)
