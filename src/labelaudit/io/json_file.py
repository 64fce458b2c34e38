"""JSON files: an array of objects, or JSON Lines with one object on each line."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.core.strings import one_line
from labelaudit.io.arrow import typed_column
from labelaudit.io.header import NameTest
from labelaudit.io.json_text import array_items, with_value
from labelaudit.io.nested import (
    Leaves,
    NestedFields,
    nested_advice,
    nested_columns,
    nested_fields,
    replaced,
)
from labelaudit.io.table import Edits, Progress, unique_names
from labelaudit.io.text_file import BLOCK_CHARS, TextTable

Record = dict[str, Any]
SUFFIXES = (".jsonl", ".ndjson", ".json")
SHAPES = "Save the rows as an array of objects, or as one object on each line"


def json_table(
    path: Path, progress: Progress | None, encoding: str | None, is_expected: NameTest, version: int
) -> "JsonTable":
    """The table that suits a file's content, since tools give either shape either name."""
    table: JsonTable = JsonLinesTable(path, progress, encoding, version)
    if table.starts_with("["):
        table = JsonArrayTable(path, progress, encoding, version)
    table.find_columns(is_expected)
    return table


class JsonTable(TextTable):
    """The columns are the keys of all records, so finding them reads the file."""

    def __init__(
        self, path: Path, progress: Progress | None, encoding: str | None, version: int
    ) -> None:
        super().__init__(path, progress, encoding, version)
        self._keys: dict[str, str] = {}  # as written, by the name of their column
        self._fields: NestedFields | None = None

    @property
    def bookkeeping(self) -> list[str]:
        return self._fields.bookkeeping if self._fields else super().bookkeeping

    def starts_with(self, bracket: str) -> bool:
        with self._open() as file:
            return file.read(10_000).lstrip().startswith(bracket)

    def find_columns(self, is_expected: NameTest) -> None:
        found = self.map(lambda chunk: (chunk.shape[1], nested_columns(chunk, is_expected)))
        if not found or not self.columns:
            raise ValueError(f"{self.name} is empty.")
        if found[0][0] != len(self.columns):
            self._kept = None  # early chunks lack the keys that came later
        nested = {name for _, names in found for name in names}
        if self.n_rows == 1 and nested and set(filter(is_expected, self.columns)) <= nested:
            raise ValueError(f"{self.name} is a single JSON object. {SHAPES}.")
        self._fields = nested_fields(self, is_expected, nested)
        if self._fields:
            self.records, self.columns, self._kept = self.columns, self._fields.columns, None

    def answers(self, column: str) -> pd.DataFrame | None:
        if self._fields is None:
            return None
        with self._open() as file:
            records = (record for record, _, _ in self._records(file))
            rows = ({name: row.get(key) for name, key in self._keys.items()} for row in records)
            return self._fields.answers(column, rows)

    def record_differences(self, copy: "JsonTable", column: str, edits: Edits) -> Iterator[str]:
        """Yield the records of `copy` that differ by more than `edits`, in any field at all."""
        with self._open() as old_file, copy._open() as new_file:
            new_texts = copy._texts(new_file)
            for row, old in enumerate(self._texts(old_file)):
                if row not in edits:
                    same = old == next(new_texts)
                elif edits[row] is not None:
                    wanted = json.loads(old)
                    for steps, value in self._changes(wanted, column, edits[row]):
                        wanted = replaced(wanted, steps, value)
                    same = json.dumps(wanted) == json.dumps(json.loads(next(new_texts)))
                else:
                    continue
                if not same:
                    place = f"{self.place_name} {self.places([row])[0]}"
                    yield f"{place} would change outside its label"

    def _records(self, file: TextIO) -> Iterator[tuple[Record, int, int]]:
        """Yield each record, its place, and the length of its text."""
        raise NotImplementedError

    def _texts(self, file: TextIO) -> Iterator[str]:
        """Yield the text of each record, in a file that has been read."""
        raise NotImplementedError

    def _advice(self, wanted: str) -> str:
        return super()._advice(wanted) + nested_advice(self)

    def _read(self) -> Iterator[tuple[pd.DataFrame, Array, float]]:
        rows, places, size = [], [], 0
        with self._open() as file:
            for record, place, length in self._records(file):
                rows.append(record)
                places.append(place)
                size += length
                if size > BLOCK_CHARS:
                    yield self._frame(rows), np.array(places), self._share(file)
                    rows, places, size = [], [], 0
        if rows:
            yield self._frame(rows), np.array(places), 1.0

    def _frame(self, rows: list[Record]) -> pd.DataFrame:
        keys = dict.fromkeys([*self._keys.values(), *(key for row in rows for key in row)])
        self._keys = dict(zip(unique_names(keys), keys, strict=True))
        cells = {name: [row.get(key) for row in rows] for name, key in self._keys.items()}
        columns = {name: typed_column(values) for name, values in cells.items()}
        frame = pd.DataFrame(columns, index=pd.RangeIndex(len(rows)))
        if self._fields is None:
            self.columns = list(self._keys)
            return frame
        frame, notes = self._fields.flatten(frame)
        self.note(*notes)
        return frame

    def _changes(self, record: Record, column: str, label: object) -> Leaves:
        if self._fields is None or column != self._fields.label:
            key = self._keys[column]
            changes: Leaves = [((), None if label is pd.NA else label)]
        else:
            key = self._keys[self._fields.holder]
            row = {name: record.get(key) for name, key in self._keys.items()}
            changes = self._fields.changes(row, label)
        # One 2.0 makes floats of a whole column, but its other labels are written as integers.
        if type(record.get(key)) is int and isinstance(label, float) and label.is_integer():
            changes = [((), int(label))] if self.version > 1 else changes
        return [((key, *steps), value) for steps, value in changes]

    def _relabelled(self, text: str, column: str, label: object) -> str:
        escape = text.isascii() or not self.encoding.startswith("utf")
        for steps, value in self._changes(json.loads(text), column, label):
            text = with_value(text, steps, value, escape=escape)
        return text


class JsonLinesTable(JsonTable):
    def _records(self, file: TextIO) -> Iterator[tuple[Record, int, int]]:
        for number, line in enumerate(iter(partial(self._line, file), ""), 1):
            if line.strip():
                yield self._parse(line, number), number, len(line)

    def _texts(self, file: TextIO) -> Iterator[str]:
        return filter(str.strip, file)

    def _edited(self, lines: list[str], line: int, column: str, label: object) -> str:
        text = "" if label is None else self._relabelled(lines[0], column, label)
        return text + "".join(lines[1:])

    def _parse(self, line: str, number: int) -> Record:
        try:
            if isinstance(row := json.loads(line), dict):
                return row
            problem = "not an object"
        except (ValueError, RecursionError) as error:
            problem = getattr(error, "msg", str(error))
        where = f"{self.name}, line {number} is not JSON Lines"
        raise ValueError(f"{where}: {problem}, in {one_line(line, 40)!r}. {SHAPES}.")


class JsonArrayTable(JsonTable):
    place_name = "record"

    def _records(self, file: TextIO) -> Iterator[tuple[Record, int, int]]:
        gaps: list[int] = []
        lengths: list[int] = []
        try:
            for record, gap, length in array_items(file):
                if not isinstance(record, dict):
                    raise ValueError(f"not an object. {SHAPES}")
                gaps.append(gap)
                lengths.append(length)
                yield record, len(gaps), length
        except UnicodeError:
            raise
        except (ValueError, RecursionError) as error:
            raise self._error(len(gaps) + 1, f"cannot read the JSON array: {error}") from None
        self._gaps, self._sizes = gaps, lengths

    def _texts(self, file: TextIO) -> Iterator[str]:
        return (text for _, text in self._gaps_and_texts(file))

    def _gaps_and_texts(self, file: TextIO) -> Iterator[tuple[str, str]]:
        for gap, length in zip(self._gaps, self._sizes, strict=True):
            yield file.read(gap), file.read(length)

    def _pieces_of_copy(self, file: TextIO, column: str, edits: Edits) -> Iterator[tuple[str, str]]:
        any_kept = False
        for row, (gap, old) in enumerate(self._gaps_and_texts(file)):
            label = edits.get(row)
            kept = row not in edits or label is not None
            # The first gap opens the array. Any other is a comma, which only kept records need.
            yield gap, gap if row == 0 or (kept and any_kept) else ""
            any_kept |= kept
            if label is None:
                yield old, old if kept else ""
                continue
            with self._writing(row + 1, label):
                new = self._relabelled(old, column, label)
            yield old, new
