"""Combine the caller's choices of columns with what a sample of the rows shows."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.encoding.number_style import NumberStyle
from labelaudit.encoding.roles.image import without_extra, without_paths
from labelaudit.encoding.roles.registry import find_role
from labelaudit.encoding.roles.role import USED_ROLES, Column, ImageSource
from labelaudit.encoding.vouching.plain_cases import names_annotator
from labelaudit.io.frames import FrameTable
from labelaudit.io.image_cells import held_size
from labelaudit.io.parquet import ParquetTable
from labelaudit.io.source import Table

SAMPLE_ROWS = 20_000
MIN_SAMPLE_ROWS = 2_000
SAMPLE_CELLS = 4_000_000
# For a table that holds images.
SAMPLE_BYTES, MIN_IMAGE_ROWS = 300_000_000, 200


def draw_sample(table: Table) -> pd.DataFrame:
    """Rows from all over the table. Which ones depends on its size alone, not on its chunks."""
    size = np.clip(SAMPLE_CELLS // len(table.columns), MIN_SAMPLE_ROWS, SAMPLE_ROWS)
    if isinstance(table, FrameTable | ParquetTable) and table.n_rows > MIN_IMAGE_ROWS:
        held = sum(map(held_size, table.take([0]).to_numpy(object).flat))
        size = min(size, max(SAMPLE_BYTES // max(held, 1), MIN_IMAGE_ROWS))
    chosen = np.random.default_rng(0).choice(table.n_rows, min(size, table.n_rows), replace=False)
    return table.take(np.sort(chosen))


def decimal_beside(table: Table, label: str) -> str | None:
    """The decimal mark that the table's other columns show, if any does."""
    sample = draw_sample(table)
    find = partial(find_role, asked=None, day_first=None, decimal=".")
    images = ImageSource(table.image_files)
    found = (find(sample[name], images=images) for name in table.columns if name != label)
    return _shown_mark(c.style for c in found if isinstance(c.style, NumberStyle))


def _shown_mark(styles: Iterable[NumberStyle]) -> str | None:
    marks = {style.decimal for style in styles if style.marked and not style.either}
    return "," if "," in marks else next(iter(marks), None)


class Selection:
    """The caller's choices, checked against the table's columns before any row is read.

    `reserved` gives the role of the label column, and of any that holds groups or weights.
    """

    def __init__(
        self,
        table: Table,
        reserved: Mapping[str, str],
        *,
        columns: Any,
        ignore: Any,
        roles: Mapping[Any, str] | None,
        has_features: bool,
        image_model: Any = None,
    ) -> None:
        self.names = table.columns
        self.images = ImageSource(table.image_files, image_model)
        self.declared = _declared_categories(table)
        self.asked = {table.column(name): role for name, role in (roles or {}).items()}
        for name, role in self.asked.items():
            if role not in USED_ROLES:
                raise ValueError(
                    f"roles gives {name!r} the role {role!r}. Choose from {', '.join(USED_ROLES)}; "
                    "to leave a column out, use ignore."
                )
            if reserved.get(name) == "label":
                raise ValueError(f"{name!r} is the label, so roles cannot make it a feature.")
        chosen = set() if has_features else set(self.names)
        why = "features are used instead"
        if columns is not None:
            chosen, why = set(_columns_under(table, columns)), "not among the chosen columns"
        left_out = set(self.names) - chosen - set(self.asked)
        self.settled = {name: Column(name, "ignored", why) for name in left_out}
        for name in set(table.bookkeeping) - set(self.asked) if columns is None else ():
            self.settled[name] = Column(name, "id", "kept by the annotation tool")
        for name in _columns_under(table, ignore):
            self.settled[name] = Column(name, "ignored", "as asked", private=True)
        private = {name for name, column in self.settled.items() if column.private}
        self.spoken_for = {*private, *self.asked, *reserved}
        self.reserve(reserved)

    @property
    def reserved_or_ignored(self) -> list[str]:
        """The columns that the caller has given another use than as a feature, or none."""
        return [
            name for name, c in self.settled.items() if c.private or c.role not in ("ignored", "id")
        ]

    def reserve(self, roles: Mapping[str, str], why: str = "as asked") -> None:
        self.settled |= {
            name: Column(name, role, why) for name, role in roles.items() if name not in self.asked
        }

    def decide(self, sample: pd.DataFrame, day_first: bool | None) -> list[Column]:
        """Every column's role, in the table's order."""

        def find(name: str, decimal: str = ".") -> Column:
            return find_role(sample[name], self.asked.get(name), day_first, decimal, self.images)

        found = {name: find(name) for name in self.names if name not in self.settled}
        # Beside a column of 12,5, a column of 2.668 is in thousands.
        styles = {name: c.style for name, c in found.items() if isinstance(c.style, NumberStyle)}
        if _shown_mark(styles.values()) == ",":
            found |= {name: find(name, ",") for name, style in styles.items() if style.either}
        for name in self.declared & found.keys() - self.asked.keys():
            if found[name].role == "number":
                found[name] = Column(name, "category", "numbers stored as categories")
        for name in found.keys() - self.asked.keys():
            if names_annotator(found[name]):
                found[name] = Column(
                    name, "annotator", "as a feature it would excuse their mistakes"
                )
        found |= self._unasked(without_paths(found, sample))
        found |= self._unasked(without_extra(found)) if self.images.model is None else {}
        found |= self.settled
        return [found[name] for name in self.names]

    def _unasked(self, columns: dict[str, Column]) -> dict[str, Column]:
        return {name: column for name, column in columns.items() if name not in self.asked}


def _declared_categories(table: Table) -> set[str]:
    """The columns of a pandas or Dask frame whose type says that their values have no order."""
    kinds = getattr(getattr(table, "frame", None), "dtypes", ())
    return {
        name
        for name, kind in zip(table.columns, kinds, strict=False)
        if isinstance(kind, pd.CategoricalDtype) and not kind.ordered
    }


def _columns_under(table: Table, names: Any) -> list[str]:
    return [column for name in listed_names(names) for column in table.columns_under(name)]


def listed_names(names: Any) -> list[Any]:
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
