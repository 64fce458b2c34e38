"""Choose the rows that a fit learns from, and learn the features from them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from labelaudit.core.hashing import matrix_keys, mix
from labelaudit.core.rows import Array, Block
from labelaudit.core.validation import checked
from labelaudit.detection.features.preprocessing import Preprocessor
from labelaudit.detection.features.space import FeatureSpace
from labelaudit.detection.model import Problem
from labelaudit.detection.near_copies import LABELLED_APART, NearCopies
from labelaudit.detection.sampling import Examples, Sample

# Sample sizes in examples: a fixed number, or so many for each class if that is more.
CALIBRATION_ROWS, CALIBRATION_PER_CLASS = 6000, 20
STATISTICS_ROWS, STATISTICS_PER_CLASS = 1 << 15, 200
# Enough rows for the landmarks and the components' variances.
LANDMARK_ROWS = 1000
# Up to this many examples, float64 costs nothing that can be felt.
FLOAT64_ROWS = 300
# With fewer sets of near-copies than this for each class, they are its own clusters.
LEAST_SETS = 10


@dataclass(frozen=True)
class TrainingSet:
    examples: Examples
    large: Sample  # for the scorers' statistics
    small: Sample  # a part of that, to calibrate them
    space: FeatureSpace
    near_copies: NearCopies
    n_merged: int  # rows that count as a copy of another, though they differ a little

    @classmethod
    def draw(cls, problem: Problem) -> "TrainingSet":
        rows = problem.rows
        keys = rows.collect(checked(rows, partial(matrix_keys, seed=problem.seed)))
        examples = Examples(rows, problem.metadata, problem.weights, keys)
        large, small, prepare, near = _sample(problem, examples)
        n_merged = 0
        if near.common and problem.groups is None and (merged := _merge(problem, near, keys)):
            n_merged, examples = examples.n_distinct - merged.n_distinct, merged
            large, small, prepare, _ = _sample(problem, examples)
        landmarks = large.places(small.positions[small.order[:LANDMARK_ROWS]])
        space = FeatureSpace.fit(prepare, large.rows, landmarks, problem.target.n_outputs)
        if problem.target.kind == "number":
            space = small.rows.on_sample(small.order[:LANDMARK_ROWS], space.with_plain_columns)
        small = replace(small, rows=small.rows.converted(space))
        large = small if len(large.positions) == len(small.positions) else large
        return cls(examples, large, small, space, near, int(n_merged))


def _sample(
    problem: Problem, examples: Examples
) -> tuple[Sample, Sample, Preprocessor, NearCopies]:
    n_outputs, n_strata = problem.target.n_outputs, problem.target.n_strata
    large = examples.sample(max(STATISTICS_ROWS, STATISTICS_PER_CLASS * n_outputs))
    small = examples.sample(max(CALIBRATION_ROWS, CALIBRATION_PER_CLASS * n_strata), within=large)
    first = small.order[:CALIBRATION_ROWS]
    dtype = np.float64 if len(large.positions) <= FLOAT64_ROWS else np.float32
    target, weights = small.metadata.taught[first], small.weights[first]
    fit = partial(
        _fit_to_sample,
        partial(Preprocessor.fit, target, weights, problem.embeddings, dtype),
        small.metadata.target[first].codes,
    )
    return large, small, *small.rows.on_sample(first, fit)


def _fit_to_sample(
    fit: "partial[Preprocessor]", codes: Array, sample: Block
) -> tuple[Preprocessor, NearCopies]:
    prepare = fit(sample)
    return prepare, NearCopies.fit(prepare, sample, codes)


def _merge(problem: Problem, near: NearCopies, keys: Array) -> Examples | None:
    """The examples if near-copies count as copies, or None if they should not."""
    sets = near.link(problem.rows.collect(near.sketch))
    shared = np.full(sets.max() + 1, keys.max())
    np.minimum.at(shared, sets, keys)
    # The least of many hashes is small, and would put large sets into every sample.
    merged = Examples(
        problem.rows,
        problem.metadata,
        problem.weights,
        mix(shared, shared >> np.uint64(7))[sets],
        keys,
    )
    n_sets = np.count_nonzero(np.bincount(sets[problem.inside]) > 1)
    apart = merged.n_conflicts > LABELLED_APART * n_sets
    return None if apart or merged.n_distinct < LEAST_SETS * problem.target.n_strata else merged
