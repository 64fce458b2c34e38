"""What the page and the plots read of an audit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from labelaudit.core.records import Array
from labelaudit.io.table import Table
from labelaudit.review.sheet_reading import Sheet


@dataclass(frozen=True)
class Topic:
    """A list of rows to review, such as the queue or the outliers."""

    name: str
    n_rows: int  # in the whole table
    sets: list[list[int]]  # the first of those rows. Each set gets one decision
    stamp: Callable[[list[str]], list[str]] = list  # adds to keys what an estimate needs
    rivals: dict[int, list[int]] = field(default_factory=dict)  # alike, but labelled otherwise


@dataclass(frozen=True)
class Twins:
    """The rows of a reference that some rows repeat."""

    table: Table
    found: pd.DataFrame  # the `position` and `label` of each twin, by the position of its copy


class AuditView(Protocol):
    """`Audit` is one, and documents these."""

    table: Table
    name: str
    label: str
    n_rows: int
    kind: str
    auditor: Any  # of that kind
    given: Array
    suggested: Array
    alternatives: Array
    ignored: list[str]
    earlier: list[Sheet]
    inputs: list[Path | None]

    @property
    def classes(self) -> pd.DataFrame: ...

    @property
    def columns(self) -> pd.DataFrame: ...

    @property
    def annotators(self) -> pd.DataFrame: ...

    def answers_with(self, positions: Any) -> pd.DataFrame: ...

    def summary(self) -> dict[str, Any]: ...

    def worst(self, n: int | None = None) -> Array: ...

    def topics(self, wanted: Array, length: int, n_checked: int) -> list[Topic]: ...

    def twins(self, positions: Array) -> Twins | None: ...

    def results(self, positions: Any = None) -> pd.DataFrame: ...

    def data(self, positions: Any) -> pd.DataFrame: ...

    def features(self, positions: Any, *, full: bool = False) -> Array: ...

    def similar(self, positions: Any, n: int = 3) -> pd.DataFrame: ...
