"""The options of `audit`, as the caller gave them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd

from labelaudit.io.source import LABEL, Progress, label_column, open_table
from labelaudit.io.table import Table


@dataclass(frozen=True)
class Options:
    kind: str
    annotator: Any
    item: Any
    columns: Sequence[Any] | None
    ignore: Sequence[Any]
    roles: Mapping[Any, str] | None
    features: Any
    encoder: Any
    text_model: Any
    image_model: Any
    pred_probs: Any
    groups: Any
    sample_weight: Any
    decisions: Any
    merge_labels: bool
    missing_labels: Sequence[Any] | None
    day_first: bool | None
    auditor: Any
    random_state: int | None
    encoding: str | None
    sep: str | None
    sheet: str | None
    header: int | None
    progress: Progress | None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        return cls(**{field.name: arguments[field.name] for field in fields(cls)})

    def open(self, source: Any, label: Any) -> tuple[Table, list[Any]]:
        """The table, and the names of its label columns."""
        listed = isinstance(label, list | np.ndarray | pd.Series | pd.Index)
        names = list(label) if listed else [label]
        distinct = 0 < len(names) == len(set(map(str, names)))
        if isinstance(label, np.ndarray | pd.Series) or not distinct:
            raise TypeError(
                "label must be the name of a column. Add the labels to the table first."
            )
        table = open_table(
            source,
            encoding=self.encoding,
            sep=self.sep,
            sheet=self.sheet,
            header=self.header,
            progress=self.progress,
            expect=LABEL if label is None else str(names[0]),
        )
        return table, [label_column(table)] if label is None else names
