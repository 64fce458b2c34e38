"""Find columns that would vouch for the labels, right or wrong.

A column made from the label repeats its mistakes, and an audit that trusted it would come back
empty. A strong honest feature must stay, so agreement alone is not enough: a copy has the
label's own values, or is named after it, or is all but perfect.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from labelaudit.core.rows import Array, Block
from labelaudit.core.strings import fold
from labelaudit.encoding.cell_text import MOSTLY, distinct_texts, fold_all
from labelaudit.encoding.roles.role import Column, name_words
from labelaudit.targets.classes.class_target import ClassTarget

COPY = "copy of label"

# The share of the mistakes of always guessing the largest class that a copy must avoid.
RELATED_COPY = 0.5
UNRELATED_COPY = 0.95
# An honest feature is seldom without exception over this many rows.
CONVINCING_ROWS = 100
# Two columns can share these values without being related.
_COMMON_VALUES = frozenset(["yes", "no", "y", "n", "t", "f", "true", "false", "low", "high"])
_ADVICE = "If the labels were made from it, or it from them, ignore it: it hides their mistakes."


class LeakCheck:
    """Compares columns with the labels, on the labelled rows of a sample."""

    def __init__(self, sample: pd.DataFrame, label: str, target: ClassTarget) -> None:
        self.sample, self.codes = sample[target.labelled], target.codes[target.labelled]
        self.label_words = set(name_words(label))
        self.names = [fold(name) for name in target.names]
        self.sizes = target.counts()
        self.by_class = np.argsort(self.codes, kind="stable")
        self.in_runs = np.count_nonzero(np.diff(self.codes)) < 2 * len(self.names)

    def review(self, columns: Sequence[Column]) -> tuple[list[Column], list[str]]:
        """The columns with the leaking ones left out, and notes on those that may leak."""
        reviewed, notes = {}, []
        follow: dict[str, Block] = {}
        for column in columns:
            reviewed[column.name] = column
            if not column.used or column.role == "embedding":
                continue
            cells = self.sample[column.name]
            numbers = column.style.read(cells) if column.style else None
            table, values = self._crosstab(cells, numbers)
            if why := self._why_copy(column, table, values):
                reviewed[column.name] = Column(column.name, COPY, why)
            elif numbers is not None and self._follows_order(numbers):
                why = "follows the order of the rows, which are sorted by label"
                reviewed[column.name] = Column(column.name, "id", why)
            elif table is not None and (table.getnnz(axis=0) <= 1).all():
                follow[column.name] = table
            elif numbers is not None and self._separates(numbers):
                notes.append(f"{column.name!r} alone separates the classes. {_ADVICE}")
            elif column.role == "text" and self._names_label(cells):
                notes.append(f"{column.name!r} contains the label in every row. {_ADVICE}")
        for name in self._made_from_label(follow):
            why = "has one value for each class, without exception"
            reviewed[name] = replace(reviewed[name], role=COPY, why=why)
        return list(reviewed.values()), notes

    def _crosstab(self, cells: pd.Series, numbers: Array | None) -> tuple[Block, list[str]]:
        """Counts by value and class, and the values; no table if values seldom repeat."""
        if numbers is None:
            codes, texts = distinct_texts(cells)
            merged, values = pd.factorize(fold_all(texts))
            codes = merged[codes]
        else:
            codes, values = pd.factorize(numbers, use_na_sentinel=False)
        if len(values) > max(len(codes) / 5, min(len(codes) / 2, len(self.names) + 1)):
            return None, []
        shape = (len(values), len(self.names))
        table = sparse.csr_matrix((np.ones(len(codes), dtype=int), (codes, self.codes)), shape)
        if numbers is None:
            return table, list(values)
        return table, ["" if np.isnan(value) else f"{value:g}" for value in values]

    def _why_copy(self, column: Column, table: Block, values: list[str]) -> str | None:
        if table is None:
            return None
        filled = [i for i, value in enumerate(values) if value]
        table, values = table[filled], [values[i] for i in filled]
        n_rows = int(table.sum())
        guess_errors = n_rows - table.sum(axis=0).max()
        if guess_errors == 0:
            return None
        cells = sparse.coo_matrix(table)
        pairs = zip(cells.row, cells.col, cells.data, strict=True)
        same = sum(n for row, col, n in pairs if values[row] == self.names[col])
        if self._distinctive() and n_rows - same <= (1 - RELATED_COPY) * guess_errors:
            return f"repeats the label{_except(n_rows - same, n_rows)}"
        counts = table.toarray()
        errors = n_rows - int(counts[linear_sum_assignment(counts, maximize=True)].sum())
        related = self._named_after_label(column.name)
        if errors <= (1 - (RELATED_COPY if related else UNRELATED_COPY)) * guess_errors:
            return f"is the label under other names{_except(errors, n_rows)}"
        if column.role != "number" and (table.getnnz(axis=1) <= 1).all():
            return "each of its values belongs to one class, without exception"
        return None

    def _distinctive(self) -> bool:
        return not any(name in _COMMON_VALUES or name.isdigit() for name in self.names)

    def _named_after_label(self, name: str) -> bool:
        words = set(name_words(name))
        return bool(self.label_words) and (self.label_words <= words or "label" in words)

    def _made_from_label(self, tables: dict[str, Block]) -> list[str]:
        """Of the columns that are constant within each class, those that cannot be chance."""
        varied = {name: t for name, t in tables.items() if np.count_nonzero(t.sum(axis=1)) > 1}
        by_class = [np.ravel(t.argmax(axis=0))[self.sizes > 0] for t in varied.values()]
        if len(set(zip(*by_class, strict=True))) == np.count_nonzero(self.sizes):
            return list(varied)  # together they spell out the class, as one-hot columns do
        return [
            name
            for name, table in varied.items()
            if table.sum() - table.sum(axis=1).max() >= CONVINCING_ROWS
            or self._named_after_label(name)
        ]

    def _follows_order(self, numbers: Array) -> bool:
        known = numbers[~np.isnan(numbers)]
        if not self.in_runs or len(known) < max(len(numbers) / 2, 4 * len(self.names)):
            return False
        rises, falls = np.mean(np.diff(known) > 0), np.mean(np.diff(known) < 0)
        if rises + falls < 0.2 or min(rises, falls) > (1 - MOSTLY) * (rises + falls):
            return False
        # A measurement repeated over time also rises step by step, but keeps starting again.
        ranks = np.argsort(np.argsort(known))
        return bool(abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) >= MOSTLY)

    def _names_label(self, cells: pd.Series) -> bool:
        pairs = zip(cells.tolist(), self.codes.tolist(), strict=True)
        return self._distinctive() and all(self.names[code] in fold(cell) for cell, code in pairs)

    def _separates(self, numbers: Array) -> bool:
        if np.isnan(numbers).mean() > 1 - MOSTLY:
            return False
        starts = (np.cumsum(self.sizes) - self.sizes)[self.sizes > 0]
        low, high = (f.reduceat(numbers[self.by_class], starts) for f in (np.fmin, np.fmax))
        order = np.argsort(low)
        return len(low) > 1 and bool((high[order][:-1] < low[order][1:]).all())


def _except(errors: int, n_rows: int) -> str:
    return f", except in {errors:,} of {n_rows:,} rows compared" if errors else ""
