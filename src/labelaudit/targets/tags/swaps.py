"""One tag given in place of another, where nearly every row has at most one.

There a wrong tag vouches for itself: with it no other is expected, and without it the row would be
bare. So these rows are judged as classes too, with "no tag" as one of them.
"""

from dataclasses import dataclass

import numpy as np

from labelaudit.core.records import Array
from labelaudit.targets.classes.calibration import calibrate
from labelaudit.targets.classes.evidence import BY_CHANCE, NoiseEvidence
from labelaudit.targets.classes.noise import ClassNoise
from labelaudit.targets.classes.shortlist import Scores, choose_candidates
from labelaudit.targets.tags.cell_model import soft_logit
from labelaudit.targets.target import TOO_RARE, Assessment

# With fewer such rows than this, tags do not exclude each other.
LEAST_SHARE = 0.8
NO_TAG = -1


@dataclass(frozen=True)
class _TagClasses:
    tags: Array  # the tag of each class, ascending, or `NO_TAG`
    shares: Array
    spreads: Array  # of the residuals

    @classmethod
    def fit(cls, tags: Array, views: Array, Y: Array, weights: Array) -> "_TagClasses":
        Y = np.column_stack([Y, ~Y.any(axis=1)])[:, tags]
        squares = np.square(Y - _class_fits(tags, views).mean(axis=0))
        total = weights.sum()
        return cls(tags, weights @ Y / total, np.sqrt((weights @ squares + 1) / total))

    def score(self, views: Array, Y: Array) -> tuple[Array, Scores]:
        """The rows that have a class, and their scores."""
        given = _only_tag(Y)
        rows = np.flatnonzero((Y.sum(axis=1) <= 1) & np.isin(given, self.tags))
        fitted, codes = _class_fits(self.tags, views[rows]), np.searchsorted(self.tags, given[rows])
        candidates, bands = choose_candidates(
            list(fitted), codes, len(self.tags), every_class=False
        )
        chosen = fitted[:, np.arange(len(rows)), candidates]
        sharp = (chosen.mean(axis=0) - self.shares[candidates]) / self.spreads[candidates]
        values = np.array([*chosen, *soft_logit(chosen), sharp], np.float32)
        values -= values.mean(axis=1, keepdims=True)
        return rows, Scores(tuple(map(str, range(len(values)))), values, candidates, bands)


@dataclass(frozen=True)
class Swaps:
    classes: _TagClasses
    noise: ClassNoise
    nats: float  # of evidence
    own: Assessment  # of the fitted rows that have a class

    @classmethod
    def fit(cls, views: Array, Y: Array, weights: Array) -> "Swaps | None":
        """None if the tags are not like classes, or if nothing shows that any were swapped."""
        single = Y.sum(axis=1) <= 1
        tags, sizes = np.unique(_only_tag(Y[single]), return_counts=True)
        tags = tags[sizes > TOO_RARE]
        if np.average(single, weights=weights) < LEAST_SHARE or np.sum(tags != NO_TAG) < 2:
            return None
        classes = _TagClasses.fit(tags, views, Y, weights)
        rows, scores = classes.score(views, Y)
        weights = weights[rows]
        noise, own = calibrate(scores, weights, np.bincount(scores.candidates[0], weights))
        nats = NoiseEvidence.weigh(noise, scores, weights).nats
        return cls(classes, noise, nats, own) if nats >= BY_CHANCE else None

    def assess(self, views: Array, Y: Array, *, own: bool) -> tuple[Array, Assessment, Array]:
        """The rows that have a class, their assessment, and the tags to take off and put on."""
        (rows, scores), found = self.classes.score(views, Y), self.own
        if not own and len(rows):
            found = self.noise.conclude(self.noise.belief(scores), scores, np.ones(len(rows), bool))
        found = found[: len(rows)]
        codes = np.column_stack([scores.candidates[0], found.alternative])
        return rows, found, self.classes.tags[codes]


def _only_tag(Y: Array) -> Array:
    return np.where(Y.any(axis=1), Y.argmax(axis=1), NO_TAG)


def _class_fits(tags: Array, views: Array) -> Array:
    """(regressions, n, classes)."""
    none = np.prod(1 - np.clip(views, 0, 1), axis=2, keepdims=True)
    return np.concatenate([views, none], axis=2)[:, :, tags].swapaxes(0, 1)
