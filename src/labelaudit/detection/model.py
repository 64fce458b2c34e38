"""What goes into a fit, and the fitted model that comes out beside its findings."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from labelaudit.core.rows import Array, Block, Rows
from labelaudit.detection.exact import ExactCodes
from labelaudit.detection.features.preprocessing import Blocks
from labelaudit.detection.findings import Findings, FlagRules, Measures
from labelaudit.detection.near_copies import NearCopies
from labelaudit.detection.scorers.protocol import Metadata
from labelaudit.detection.verdict import Verdict
from labelaudit.targets.answers.layout import Answers
from labelaudit.targets.classes.class_target import ClassTarget


@dataclass(frozen=True)
class Problem:
    """Checked input, and the options of the fit."""

    rows: Rows
    metadata: Metadata
    weights: Array
    trusted: Array
    reviewed: bool  # the trusted rows were in doubt, and `metadata.target` has their labels then
    groups: Array | None
    too_rare: Array  # for each class
    eps: float | None
    embeddings: Blocks
    seed: int
    answers: Answers | None = None  # if the rows are items, and their labels a first consensus

    @property
    def target(self) -> ClassTarget:
        return self.metadata.taught

    @property
    def inside(self) -> Array:
        """The rows that the fit learns from."""
        return self.target.labelled & (self.weights > 0)


@dataclass(frozen=True)
class Model(ABC):
    """A fitted method. It holds nothing for each row, so it is cheap to send to a worker."""

    exact: ExactCodes
    rules: FlagRules
    noise_matrix: Array  # [true, given]
    overlap: Array  # [given, class]: the mean probability of each class, from the features alone
    explained_bits: float
    verdict: Verdict
    near_copies: NearCopies | None
    importance: dict[int, float]  # by column of X; of a block, under its first
    # With `Problem.answers`, the items' logits, until the crowd has taken them over.
    priors: Array | None = field(default=None, kw_only=True)

    def audit(self, rows: Rows, metadata: Metadata) -> Findings:
        """The findings for rows that were not in the fit."""
        return self.rules.apply(self.measure(rows, metadata), metadata.target)

    @abstractmethod
    def measure(self, rows: Rows, metadata: Metadata) -> Measures: ...

    @abstractmethod
    def probabilities(self, block: Block) -> Array:
        """(n, k) probabilities of the true class."""

    @abstractmethod
    def score(self, rows: Rows, target: ClassTarget, weights: Array) -> float: ...

    @abstractmethod
    def prepare(self, block: Block, *, full: bool) -> Array:
        """The features on which the rates are exact, or with `full` all of them."""
