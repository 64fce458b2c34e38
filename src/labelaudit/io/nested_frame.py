"""A table in memory whose label is inside a record or a one-item list."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from labelaudit.io.frames import FrameTable
from labelaudit.io.header import NameTest
from labelaudit.io.nested import NestedFields, first_rows, nested_columns, nested_fields, replaced
from labelaudit.io.table import Edits, Table


def with_nested_label(table: Table, is_expected: NameTest) -> Table:
    """The table by its nested fields if the expected column is one, and otherwise as it is."""
    if not isinstance(table, FrameTable):
        return table
    expected = list(filter(is_expected, table.columns))
    nested = nested_columns(first_rows(table, expected or None), is_expected)
    fields = nested_fields(table, is_expected, nested)
    return table if fields is None else NestedFrameTable(table, fields)


class NestedFrameTable(Table):
    def __init__(self, table: FrameTable, fields: NestedFields) -> None:
        super().__init__(fields.columns)
        self._table, self._fields = table, fields
        self.records = fields.top_level

    @property
    def bookkeeping(self) -> list[str]:
        return self._fields.bookkeeping

    def like(self, frame: pd.DataFrame, positions: ArrayLike | None = None) -> Any:
        return self._table.like(frame, positions)

    def answers(self, column: str) -> pd.DataFrame | None:
        rows = (row for chunk in self._table.chunks() for row in chunk.to_dict("records"))
        return self._fields.answers(column, rows)

    def edited(self, column: str, edits: Edits) -> Any:
        holder, new_cells = self._fields.holder, dict(edits)
        rows = [row for row, label in edits.items() if label is not None]
        records = self._table.take(rows).to_dict("records")
        for row, record, cell in zip(rows, records, self._table.cells(holder, rows), strict=True):
            try:
                changes = self._fields.changes(record, edits[row])
            except ValueError as error:
                raise ValueError(f"Row {row}: cannot write {edits[row]!r}: {error}.") from None
            for steps, value in changes:
                cell = replaced(cell, steps, value)
            new_cells[row] = cell
        return self._table.edited(holder, new_cells)

    def _blocks(self, columns: Sequence[str] | None) -> Iterator[pd.DataFrame]:
        for chunk in self._table.chunks():
            frame, notes = self._fields.flatten(chunk)
            self.note(*notes)
            yield frame
