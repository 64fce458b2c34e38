"""What every kind of label provides, and what its noise model says about a row."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import pandas as pd

from labelaudit.core.records import Array, Index, PerRow
from labelaudit.core.rows import Block


@dataclass(frozen=True)
class Assessment(PerRow):
    """What the features and the noise model say about each row, before any rule is applied."""

    log_odds: Array  # that the given label is wrong
    alternative: Array  # the likeliest other label; the likeliest of all if none is given
    confidence: Array  # in the alternative
    preference: Array  # nats by which the features alone prefer the alternative
    explained: Array  # nats of the given label that the features explain

    @classmethod
    def blank(cls, n_rows: int) -> "Assessment":
        types = {f.name: np.int32 if f.name == "alternative" else np.float32 for f in fields(cls)}
        return cls(**{name: np.zeros(n_rows, dtype) for name, dtype in types.items()})


class Target(Protocol):
    """The labels of some rows, encoded. Code that takes a `Target` serves every kind of label."""

    kind: ClassVar[str]

    def __len__(self) -> int: ...

    def __getitem__(self, index: Index) -> Self: ...

    @property
    def labelled(self) -> Array:
        """Whether each row has a label."""

    def matrix(self) -> Block:
        """Y, the labels as the numbers that a ridge regression fits. It is 0 without a label."""

    def sketch(self, max_columns: int) -> Array:
        """Y, or as much of it as a few dense columns hold."""

    def fit_noise(self, scores: Any, weights: Array) -> tuple[Any, Assessment]:
        """The noise model that best explains these labels, given leave-one-out scores."""

    def show(self, encoded: Array) -> pd.Series:
        """Encoded labels, such as suggestions, in the caller's own form."""

    def typed_labels(self) -> Any:
        """What reads a reviewer's answers, as labels to write back."""
