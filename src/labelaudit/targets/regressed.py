"""What numbers and tags share: they are judged by regressions of Y, with no classes to compare."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

from labelaudit.core.records import Array, PerRow
from labelaudit.targets.target import Target


@dataclass(frozen=True)
class Fits(PerRow):
    """What the regressions expect of each row, each without that row."""

    views: Array  # (n, regressions, columns of Y)
    line: Array  # (n, columns of Y) from the plain number columns, or (n, 0)
    uncertainty: Array  # the variance of a fit, in units of that of the noise
    leading: Array  # the leading features


@dataclass(frozen=True)
class Doubts(PerRow):
    """What a noise model says about each row. Each kind of label adds what it expected."""

    log_odds: Array  # that the given label is wrong
    preference: Array  # nats by which the features alone speak against it
    explained: Array  # nats of the given label that the features explain
    confidence: Array  # in the alternative
    trust: Array  # the weight that the row deserves in the next round


class Noise(Protocol):
    """A calibration of the fits, with a model of how labels go wrong."""

    @property
    def bar(self) -> float:
        """The log odds from which a row is worth a look, if there is evidence of noise."""

    def assess(self, fits: Fits, target: Any) -> Doubts:
        """Assess rows that did not calibrate it."""

    def evidence(self, fits: Fits, target: Any, weights: Array) -> float:
        """The nats that it saves on the rows that did, against a model without wrong labels."""

    def assess_own(self, fits: Fits, target: Any) -> Doubts:
        """Assess the rows that calibrated it, as if they had these labels."""

    def predict(self, fits: Fits) -> Array:
        """The expected numbers, or the probability of each tag."""


class RegressedTarget(Target, Protocol):
    n_rounds: ClassVar[int]  # of fitting, each with the trust that the last one gave

    def parse_more(self, labels: Any, n_rows: int) -> Self:
        """Encode other rows' labels as these were."""

    def first_trust(self) -> Array:
        """Each row's weight in the first round, when only its label is known."""

    def fit_noise(self, fits: Fits, weights: Array, trust: Array) -> Noise:
        """Calibrate the fits. `trust` is each row's weight in the regressions."""

    def alternatives(self, doubts: Any) -> Array:
        """The encoded label that each row would get if its own were wrong or missing."""
