"""The steps of the calibrated fit that depend on the kind of label."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from labelaudit.core.records import Array
from labelaudit.detection.checkable import Check
from labelaudit.detection.detector import CalibratedModel, Detector, Round, Stage
from labelaudit.detection.exact import ExactCodes
from labelaudit.detection.findings import FlagRules, Measures
from labelaudit.detection.model import Model, Problem
from labelaudit.detection.training_set import TrainingSet
from labelaudit.detection.verdict import Evidence, Queue
from labelaudit.targets.target import Assessment


class Recipe(ABC):
    """`sampled` and `weights` are those of the calibration sample, in the order of its scores."""

    def __init__(self, problem: Problem, training: TrainingSet) -> None:
        self.problem, self.training, small = problem, training, training.small
        self.sampled, self.weights = small.metadata.target[small.order], small.weights[small.order]

    @abstractmethod
    def scorers(self, first: Round | None) -> Callable[..., Any]:
        """What starts the scorers' statistics, in the first round or after it."""

    @abstractmethod
    def calibrate(
        self, ensembles: list[Any], scores: Any, trust: Array, check: Check | None
    ) -> tuple[Detector, Any, Assessment]:
        """Fit the noise model. Also give the scores that it uses, and its view of the sample."""

    @abstractmethod
    def check(self, first: Round) -> Check: ...

    @abstractmethod
    def weigh(self, last: Round, dependence: float) -> tuple[Evidence, Queue]:
        """The evidence for wrong labels, and the queue that it may warrant."""

    @abstractmethod
    def rules(self, last: Round, check: Check, measures: Measures, bar: float) -> FlagRules: ...

    @abstractmethod
    def rare_error_nats(self, last: Round, found: Assessment, positions: Array) -> float:
        """The evidence, in these rows, of errors so few that a sample would seldom hold one."""

    def stages(self, fitted: Round, n_rows: int, bar: float) -> list[Stage]:
        """A quick way to settle rows below the `bar`, if there are enough to repay it."""
        return []

    def exact_codes(self, first: Round) -> ExactCodes | None:
        return None

    def complete(
        self, model: CalibratedModel, first: Round, last: Round, check: Check, measures: Measures
    ) -> Model:
        """The model, with what only this kind of label has."""
        return model
