"""What a fit to a table starts from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.encoding.roles.role import Column
from labelaudit.io.table import Table
from labelaudit.targets.answers.layout import Answers
from labelaudit.targets.classes.class_target import ClassTarget


def no_report(stage: str, share: float | None) -> None:
    """The progress hook of a job that nobody watches."""


@dataclass(frozen=True)
class Job:
    """The caller's input, read and checked."""

    table: Table
    label: str
    sample: pd.DataFrame
    columns: list[Column]
    free: set[str]  # the columns whose role the caller has not set
    features: Any
    encoder: Any
    text_model: Any
    groups: ClassTarget | None
    weights: Array | None
    auditor: Any
    report: Callable[[str, float | None], None]
    answers: Answers | None = None  # if the table's rows are their items

    @property
    def sampled(self) -> Array:
        return self.sample.index.to_numpy()

    @property
    def is_plain(self) -> bool:
        return getattr(self.auditor, "method", "") == "plain"

    @property
    def can_group(self) -> bool:
        """Whether a column may be taken for the groups."""
        return self.groups is None and not self.is_plain

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"report": no_report}
