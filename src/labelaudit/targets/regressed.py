"""What numbers and tags share: they are judged by regressions of Y, with no classes to compare."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import pandas as pd

from labelaudit.core.records import Array, Index, PerRow, concatenate
from labelaudit.targets.target import Assessment


@dataclass(frozen=True)
class Fits(PerRow):
    """What the regressions expect of each row, each without that row."""

    views: Array  # (n, regressions, columns of Y)
    line: Array  # (n, columns of Y) from the plain number columns, or (n, 0)
    uncertainty: Array  # the variance of a fit, in units of that of the noise
    leading: Array  # the leading features
    gaps: Array  # marks the gaps in the plain columns that often have some
    lost: Array  # (n, columns of Y) the variance that the row's gaps add to the line's error

    @classmethod
    def join(cls, pieces: Sequence["Fits"], order: Array) -> "Fits":
        """The fits of several blocks of rows, with the rows then taken in this order."""
        return concatenate(pieces)[order]


class Noise(Protocol):
    """A calibration of the fits, with a model of how labels go wrong."""

    @property
    def bar(self) -> float:
        """The log odds from which a row is worth a look, if there is evidence of noise."""

    def assess(self, fits: Fits, target: Any) -> Assessment:
        """Assess rows that did not calibrate it."""

    def evidence(self, fits: Fits, target: Any, weights: Array) -> float:
        """The nats that it saves on the rows that did, against a model without wrong labels."""

    def assess_own(self, fits: Fits, target: Any) -> Assessment:
        """Assess the rows that calibrated it."""

    def preference(self, fits: Fits, target: Any) -> Array:
        """The nats by which the features would speak against those rows, with these labels."""

    def predict(self, fits: Fits) -> Array:
        """The expected numbers, or the probability of each tag."""


@dataclass(frozen=True)
class RegressedTarget:
    """The part of a `Target` that numbers and tags share. Their `fit_noise` gives a `Noise`."""

    encoded: Array  # a missing value for a row without a label
    n_strata: ClassVar[int] = 1

    def __len__(self) -> int:
        return len(self.encoded)

    def __getitem__(self, index: Index) -> Self:
        return self.with_encoded(self.encoded[index])

    def with_encoded(self, encoded: Array) -> Self:
        return replace(self, encoded=encoded)

    @property
    def labelled(self) -> Array:
        return pd.notna(self.encoded)

    known = labelled

    @property
    def strata(self) -> Array:
        return np.zeros(len(self), np.int8)
