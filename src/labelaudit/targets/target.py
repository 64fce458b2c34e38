"""What every kind of label provides, and what its noise model says about a row."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from labelaudit.core.records import Array, Index, PerRow
from labelaudit.core.rows import Block

if TYPE_CHECKING:
    from labelaudit.targets.classes.class_target import ClassTarget

# Leaving out one row of a class or tag this rare leaves too little to judge it by.
TOO_RARE = 2


@dataclass(frozen=True)
class Assessment(PerRow):
    """What the features and the noise model say about each row, before any rule is applied."""

    log_odds: Array  # that the given label is wrong
    alternative: Array  # the likeliest other label, encoded; the likeliest of all if none is given
    confidence: Array  # in the alternative
    preference: Array  # nats by which the features alone prefer the alternative
    explained: Array  # nats of the given label that the features explain

    @property
    def trust(self) -> Array:
        """The weight that each label deserves in the next round."""
        return expit(-self.log_odds.astype(float))


class Target(Protocol):
    """The labels of some rows, encoded. Code that takes a `Target` serves every kind of label."""

    kind: ClassVar[str]
    second_round: ClassVar[bool]  # whether a refit with doubtful labels weighed down repays

    def __len__(self) -> int: ...

    def __getitem__(self, index: Index) -> Self: ...

    @property
    def codes(self) -> Array:
        """A number for each row, the same for equal labels, and -1 without a label."""

    @property
    def labelled(self) -> Array:
        """Whether each row has a label."""

    @property
    def known(self) -> Array:
        """Whether it has one that the fit can judge."""

    @property
    def encoded(self) -> Array:
        """Each row's label as findings hold it: a class number, a float or a tuple of tags."""

    def with_encoded(self, encoded: Array) -> Self: ...

    @property
    def n_outputs(self) -> int:
        """The number of columns of Y."""

    @property
    def n_strata(self) -> int: ...

    @property
    def strata(self) -> Array:
        """Each labelled row's stratum. A sample holds some rows of even the smallest."""

    def matrix(self) -> Block:
        """Y, the labels as the numbers that a ridge regression fits. It is 0 without a label."""

    def sketch(self, max_columns: int) -> Array:
        """Y, or as much of it as a few dense columns hold."""

    def as_classes(self, encoded: Array | None = None) -> "ClassTarget":
        """These labels, or other `encoded` ones, in classes of like labels."""

    def with_mistakes(self, positions: Array, rng: np.random.Generator) -> Self:
        """These labels, with random mistakes in some labelled rows."""

    def parse_more(self, labels: Any, n_rows: int) -> Self:
        """Encode other rows' labels as these were."""

    def first_trust(self) -> Array:
        """Each row's weight in the first round, when only its label is known."""

    def mistakes(self, found: Any) -> tuple[Array, Array]:
        """The kind of each suspected mistake, and its subkind, as numbers."""

    def show(self, encoded: Array) -> pd.Series:
        """Encoded labels, such as suggestions, in the caller's own form."""
