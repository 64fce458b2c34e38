"""What goes into a fit, and the fitted model that comes out beside its findings."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Generic

import numpy as np

from labelaudit.core.rows import Array, Block, Rows
from labelaudit.detection.exact import ExactCodes
from labelaudit.detection.features.preprocessing import Blocks
from labelaudit.detection.findings import ClassRules, FlagRules, Measures, RowFindings
from labelaudit.detection.near_copies import NearCopies
from labelaudit.detection.scorers.protocol import Metadata, T
from labelaudit.detection.verdict import Verdict
from labelaudit.targets.answers.layout import Answers


@dataclass(frozen=True)
class Problem(Generic[T]):
    """Checked input, and the options of the fit."""

    rows: Rows
    metadata: Metadata[T]
    weights: Array
    trusted: Array
    reviewed: bool  # the trusted rows were in doubt, and `metadata.target` has their labels then
    groups: Array | None
    embeddings: Blocks
    seed: int
    # Only classes have the rest.
    too_rare: Array = field(default_factory=lambda: np.zeros(0, bool))
    eps: float | None = None
    answers: Answers | None = None  # if the rows are items, and their labels a first consensus

    @property
    def target(self) -> T:
        return self.metadata.taught

    @property
    def inside(self) -> Array:
        """The rows that the fit learns from."""
        return self.target.labelled & (self.weights > 0)

    @property
    def corrected(self) -> Array:
        """The rows whose label a review has changed."""
        return self.target.labelled & (self.metadata.target.encoded != self.target.encoded)


@dataclass(frozen=True)
class Model(ABC):
    """A fitted method. It holds nothing for each row, so it is cheap to send to a worker."""

    rules: FlagRules
    explained_bits: float
    verdict: Verdict
    near_copies: NearCopies | None
    importance: dict[int, float]  # by column of X; of a block, under its first

    def audit(self, rows: Rows, metadata: Metadata) -> RowFindings:
        """The findings for rows that were not in the fit."""
        return self.rules.apply(self.measure(rows, metadata), metadata.target)

    @abstractmethod
    def measure(self, rows: Rows, metadata: Metadata) -> Measures: ...

    @abstractmethod
    def score(self, rows: Rows, target: Any, weights: Array) -> float: ...

    @abstractmethod
    def prepare(self, block: Block, *, full: bool) -> Array:
        """The features on which the rates are exact, or with `full` all of them."""


@dataclass(frozen=True)
class ClassModel(Model):
    rules: ClassRules
    exact: ExactCodes
    noise_matrix: Array  # [true, given]
    overlap: Array  # [given, class]: the mean probability of each class, from the features alone
    # With `Problem.answers`, the items' logits, until the crowd has taken them over.
    priors: Array | None = field(default=None, kw_only=True)

    @abstractmethod
    def probabilities(self, block: Block) -> Array:
        """(n, k) probabilities of the true class."""
