"""What every scorer provides.

A `ScorerFit` takes in blocks of rows and merges like any statistics, and is then solved for a
`Scorer`. Tolerances λ are in units of the mean squared row length.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from labelaudit.core.records import Array, PerRow
from labelaudit.detection.features.space import Features
from labelaudit.targets.classes.class_target import ClassTarget
from labelaudit.targets.target import Target

T = TypeVar("T", bound=Target)


@dataclass(frozen=True)
class Metadata(PerRow, Generic[T]):
    """What goes with each row into a pass."""

    target: T  # the labels to judge
    taught: T  # those in the scorers' statistics, which differ where a review corrected
    left_out: Array  # its weight in the scorers' statistics, and so the weight to leave out
    folds: Array  # the fold of its group
    pred_probs: Array  # (n, k) from the user's model, or (n, 0)

    @classmethod
    def of_new_rows(cls, target: T, pred_probs: Array | None = None) -> "Metadata[T]":
        """For rows that are in no statistics and no group."""
        n = len(target)
        pred_probs = np.empty((n, 0)) if pred_probs is None else pred_probs
        return cls(target, target, np.zeros(n, np.float32), np.zeros(n, np.int8), pred_probs)


class Opinion(NamedTuple):
    """What one scorer says of a block of rows."""

    # Takes (s, n) candidate classes, and gives (s, n) scores for each of the scorer's names.
    score: Callable[[Array], Sequence[Array]]
    # (n, k) rough probabilities that help to choose the candidates, if they are cheap to have.
    screen: Array | None = None


class Cost(IntEnum):
    """Of scoring a row. The costlier scorers need not see rows that are plainly right."""

    LOW = 0
    MEDIUM = 1
    HIGH = 2


class Scorer(Protocol):
    @property
    def names(self) -> tuple[str, ...]:
        """Of the scores that it gives."""

    @property
    def cost(self) -> Cost: ...

    def __call__(self, features: Features, metadata: Metadata) -> Opinion: ...


class ScorerFit(Protocol):
    def add(self, features: Features, target: ClassTarget, weights: Array) -> None: ...

    def merge(self, other: Self) -> None: ...

    def solve(self) -> Scorer: ...


def pick(by_class: Array, candidates: Array) -> Array:
    """The (s, n) entries of an (n, k) array for the candidates."""
    n, k = by_class.shape
    return by_class.take(candidates + k * np.arange(n))
