"""Combine the caller's choices of columns with what a sample of the rows shows."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.auditing.label_column import Labels
from labelaudit.encoding.leaks import LeakCheck
from labelaudit.encoding.roles import USED_ROLES, Column, find_role
from labelaudit.io.source import Table

SAMPLE_ROWS = 20_000
MIN_SAMPLE_ROWS = 2_000
SAMPLE_CELLS = 4_000_000


def draw_sample(table: Table) -> pd.DataFrame:
    """Rows from all over the table. Which ones depends on its shape alone, not on its chunks."""
    size = np.clip(SAMPLE_CELLS // len(table.columns), MIN_SAMPLE_ROWS, SAMPLE_ROWS)
    chosen = np.random.default_rng(0).choice(table.n_rows, min(size, table.n_rows), replace=False)
    return table.take(np.sort(chosen))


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
    ) -> None:
        self.names = table.columns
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
            chosen, why = set(map(table.column, _listed(columns))), "not among the chosen columns"
        left_out = dict.fromkeys(set(self.names) - chosen - set(self.asked), why)
        left_out |= dict.fromkeys(map(table.column, _listed(ignore)), "as asked")
        self.settled = {name: Column(name, "ignored", why) for name, why in left_out.items()}
        self.settled |= {
            name: Column(name, role, "as asked")
            for name, role in reserved.items()
            if name not in self.asked
        }

    def decide(
        self, sample: pd.DataFrame, label: str, labels: Labels, day_first: bool | None
    ) -> tuple[list[Column], list[str]]:
        """Every column's role, in the table's order, and notes for the caller."""

        def find(name: str, decimal: str = ".") -> Column:
            asked = self.asked.get(name)
            return find_role(sample[name], day_first=day_first, asked=asked, decimal=decimal)

        found = {name: find(name) for name in self.names if name not in self.settled}
        # Beside a column of 12,5, a column of 2.668 is in thousands.
        styles = {name: column.style for name, column in found.items() if column.role == "number"}
        if any(style.decimal == "," for style in styles.values()):
            found |= {name: find(name, ",") for name, style in styles.items() if style.either}
        for name in self.declared & found.keys() - self.asked.keys():
            if found[name].role == "number":
                found[name] = Column(name, "category", "numbers stored as categories")
        unasked = [column for name, column in found.items() if name not in self.asked]
        reviewed, notes = LeakCheck(sample, label, labels).review(unasked)
        found |= self.settled | {column.name: column for column in reviewed}
        return [found[name] for name in self.names], notes


def _declared_categories(table: Table) -> set[str]:
    """The columns of a pandas or Dask frame whose type says that their values have no order."""
    kinds = getattr(getattr(table, "frame", None), "dtypes", ())
    return {
        name
        for name, kind in zip(table.columns, kinds, strict=False)
        if isinstance(kind, pd.CategoricalDtype) and not kind.ordered
    }


def _listed(names: Any) -> list[Any]:
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
