"""Make columns of the fields inside records and one-item lists, under dotted names.

A table is read so only if its label is such a field, or is qualified by another as Prodigy's is.
Any other table keeps its records whole, and so has the same rows in every format.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.strings import is_list, some_of
from labelaudit.io import annotation_tools as tools
from labelaudit.io.arrow import typed_column
from labelaudit.io.header import NameTest
from labelaudit.io.json_text import Steps
from labelaudit.io.table import Table

# A record with more keys than this maps data to data, as word counts do, and stays one cell.
MAX_FIELDS = 500
MAX_DEPTH = 20
# A field with more distinct values than this is not offered as a label.
MAX_CLASSES = 200
SAMPLE_ROWS = 2000
DIFFERING = "Rows with differing answers"

Leaves = list[tuple[Steps, Any]]


class NestedFields:
    """The fields of a table whose cells hold records. Complete once `survey` has seen its rows."""

    def __init__(self, columns: list[str], is_expected: NameTest) -> None:
        self._is_expected = cache(is_expected)
        self.top_level = columns
        self._found: dict[str, dict[str, bool]] = {name: {} for name in columns}  # True if lists
        self._questions: dict[str, set[str]] = defaultdict(set)
        self._example: tuple[Steps, Any] | None = None  # of a label
        self.label = self.holder = ""  # the expected field, and the column that it is in

    def survey(self, chunks: Iterable[pd.DataFrame]) -> None:
        nested = set()
        for chunk in chunks:
            for column, cells in chunk.items():
                if holds_records(cells) or self._is_expected(column):
                    nested.add(column)
                    self._survey_column(column, cells)
        self._sources: dict[str, str] = {}  # each new column's top-level one
        self._plural: set[str] = set()
        self._whole = set(self.top_level) - nested
        for column, found in self._found.items():
            if len(found) > MAX_FIELDS:
                found = {name: found[name] for name in found if name == self.label}
                self._whole |= set() if found else {column}
            for name in [column] if column in self._whole else found:
                if self._sources.setdefault(name, column) != column:
                    raise ValueError(f"Two fields have the name {name!r}. Rename one of them.")
                self._plural |= {name} if found.get(name) else set()
        own = set(tools.bookkeeping_columns([*self._sources, *self.top_level])) - {self.label}
        # What a tool keeps inside its records would bury the data, in a sheet and on the page.
        self.bookkeeping = [
            name
            for name in self._sources
            if name in own and (name in self._whole or tools.is_annotator(name))
        ]
        self.columns = [name for name in self._sources if name not in own] + self.bookkeeping
        self._check_one_question()

    @property
    def is_needed(self) -> bool:
        """Whether there is a label that the top-level columns do not show."""
        return bool(self.label) and not (self.label == self.holder and self.label in self._plural)

    def flatten(self, chunk: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        """A chunk with a column for each field, and notes on labels that were left out."""
        found = {
            column: [self._leaves(column, cell) for cell in chunk[column].tolist()]
            for column in {self._sources[name] for name in self.columns} - self._whole
        }
        columns: dict[str, pd.Series] = {}
        notes: list[str] = []
        for name in self.columns:
            if name in self._whole:
                columns[name] = chunk[name].reset_index(drop=True)
                continue
            rows = [leaves.get(name, []) for leaves in found[self._sources[name]]]
            if name == self.label:
                cells, notes = self._labels(rows, tools.is_declined(chunk, name))
            else:
                cells = [self._cell(name, leaves) for leaves in rows]
            columns[name] = typed_column(cells)
        return pd.DataFrame(columns), notes

    def answers(self, column: str, rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame | None:
        """`Table.answers`, from the rows as they are stored."""
        if column != self.label or self.label in self._plural or not self._in_list:
            return None
        found = [
            (position, tools.annotator_of(row, self.holder, steps), item)
            for position, row in enumerate(rows)
            for steps, value in self._leaves(self.holder, row.get(self.holder)).get(column, [])
            for item in _items(value)
        ]
        answers = pd.DataFrame(found, columns=["row", "annotator", "label"], dtype=object)
        return answers.astype({"row": np.int64})

    @property
    def _in_list(self) -> bool:
        """Whether the label is inside a list of annotations."""
        return self._example is not None and any(isinstance(s, int) for s in self._example[0])

    def changes(self, row: Mapping[str, Any], label: object) -> Leaves:
        """The values to set inside a row's `holder` cell, for it to have this label."""
        if tools.is_declined(pd.DataFrame([row]), self.label)[0]:
            raise ValueError("its answer is not 'accept', so it has no label to correct")
        cell = row.get(self.holder)
        leaves = self._leaves(self.holder, cell).get(self.label, [])
        if len(_answers(leaves)) > 1 and self.label in self._plural:
            raise ValueError("it has several answers that differ, and all would be replaced")
        filled = [(steps, old) for steps, old in leaves if _items(old)]
        assert self._example is not None
        usual_steps, usual = self._example
        if not filled and self._in_list:
            raise ValueError("it has no annotation that could hold a label")
        if self.label not in self._plural and filled:
            return [((*steps, 0) if is_list(old) else steps, label) for steps, old in filled]
        value = [label] if is_list(usual) and not is_list(label) else label
        return [(steps, value) for steps, _ in filled] or [_added(cell, usual_steps, value)]

    def _survey_column(self, column: str, cells: pd.Series) -> None:
        found = self._found[column]
        for cell in cells.tolist():
            for name, leaves in self._leaves(column, cell, note_questions=True).items():
                sizes = [len(_items(value)) for _, value in leaves]
                if not any(sizes):
                    continue
                if not self.label and self._is_expected(name):
                    self.label, self.holder = name, column
                    self._example = leaves[sizes.index(max(sizes))]
                # Several answers to the label's question are not a list of labels.
                several = (max(sizes) if name == self.label else sum(sizes)) > 1
                found[name] = several or found.get(name, False)

    def _leaves(self, column: str, cell: object, note_questions: bool = False) -> dict[str, Leaves]:
        """The values inside a cell, by their dotted names."""
        found: dict[str, Leaves] = defaultdict(list)

        def walk(name: str, steps: Steps, value: Any) -> None:
            if len(steps) < MAX_DEPTH and isinstance(value, dict):
                if tools.is_cancelled(value):
                    return
                if question := tools.question_of(value):
                    alias, kind = f"{column}.{question[0]}", question[1]
                    if self._is_expected(alias):
                        found[alias].append(((*steps, "value", kind), value["value"][kind]))
                        return
                    if note_questions:
                        self._questions[f"{name}.value.{kind}"].add(alias)
                for key, inner in value.items():
                    walk(f"{name}.{key}", (*steps, key), inner)
            elif len(steps) < MAX_DEPTH and _is_list_of_records(name, value):
                for index, inner in enumerate(value):
                    walk(name, (*steps, index), inner)
            else:
                found[name].append((steps, value))

        walk(column, (), cell)
        return found

    def _cell(self, name: str, leaves: Leaves) -> object:
        items = [item for _, value in leaves for item in _items(value)]
        if name in self.bookkeeping:
            return ", ".join(map(str, items)) or None
        return (items if name in self._plural else items[0]) if items else None

    def _labels(self, rows: list[Leaves], declined: Sequence[bool]) -> tuple[list[Any], list[str]]:
        answers = [[] if no else _answers(row) for row, no in zip(rows, declined, strict=True)]
        plural, notes = self.label in self._plural, []
        if any(len(found) > 1 for found in answers):
            notes.append(f"{DIFFERING} for {self.label!r} count as unlabelled.")
        if any(declined):
            notes.append("Rows whose answer is not 'accept' count as unlabelled.")
        return [(x[0] if plural else x[0][0]) if len(x) == 1 else None for x in answers], notes

    def _check_one_question(self) -> None:
        if len(questions := sorted(self._questions.get(self.label, ()))) > 1:
            names = " or ".join(map(repr, questions))
            raise ValueError(f"{self.label!r} holds answers to several questions. Name {names}.")

    def candidates(self, chunk: pd.DataFrame) -> list[str]:
        """The nested fields whose values are few and repeated, with the likeliest label first."""
        values: dict[str, list[str]] = defaultdict(list)
        for column in (name for name, cells in chunk.items() if holds_records(cells)):
            for cell in chunk[column].tolist():
                for name, leaves in self._leaves(column, cell, note_questions=True).items():
                    values[name] += [str(item) for _, x in leaves for item in _items(x)[:10]]
        names = [
            name
            for name, found in values.items()
            if 1 < len(set(found)) <= min(MAX_CLASSES, max(len(found) / 2, 2))
        ]
        own = set(tools.bookkeeping_columns([*values, *self.top_level]))
        names = [name for name in names if tools.is_answer(name) or name not in own]
        asked = {name: sorted(found) for name, found in self._questions.items() if len(found) > 1}
        names.sort(key=lambda name: not tools.is_answer(name))
        return [alias for name in names for alias in asked.get(name, [name])]


def nested_fields(table: Table, is_expected: NameTest, nested: set[str]) -> NestedFields | None:
    """The fields to read a table by, if its label needs that. See `nested_columns`."""
    expected = next(filter(is_expected, table.columns), None)
    qualified = expected is not None and tools.has_verdicts(table.columns, expected)
    if table.version == 1 or not (qualified or (expected in nested if expected else nested)):
        return None
    fields = NestedFields(table.columns, is_expected)
    fields.survey(table.chunks())
    if expected and not fields.label and (advice := nested_advice(table)):
        raise ValueError(f"Column {expected!r} holds records, not labels.{advice}")
    return fields if fields.is_needed else None


def nested_columns(chunk: pd.DataFrame, is_expected: NameTest) -> set[str]:
    """The columns that hold records, and the expected one also if it holds lists."""
    return {
        name
        for name, cells in chunk.items()
        if holds_records(cells) or (is_expected(name) and any(map(is_list, cells.tolist())))
    }


def nested_advice(table: Table) -> str:
    """A sentence that lists the nested fields which could be the label, if there are any."""
    rows = first_rows(table)
    names = NestedFields(table.columns, lambda name: False).candidates(rows)
    listed = some_of(list(map(repr, names)), 8, ", ")
    return f" Nested fields that could be the label: {listed}." if names else ""


def first_rows(table: Table, columns: list[str] | None = None) -> pd.DataFrame:
    chunks: Any = table.chunks(columns)
    with closing(chunks):
        return next(chunks, pd.DataFrame()).head(SAMPLE_ROWS)


def holds_records(cells: pd.Series) -> bool:
    if cells.dtype.kind != "O" or pd.api.types.infer_dtype(cells) == "string":
        return False
    return any(isinstance(cell, dict) or _is_list_of_records("", cell) for cell in cells.tolist())


def replaced(cell: Any, steps: Steps, value: object) -> Any:
    """A copy of a cell with one value inside it set."""
    if not steps:
        return value
    step, rest = steps[0], steps[1:]
    if isinstance(step, str):
        return {**cell, step: replaced(cell.get(step), rest, value)}
    return [*cell[:step], replaced(cell[step], rest, value), *cell[step + 1 :]]


def _added(cell: Any, steps: Steps, value: object) -> tuple[Steps, object]:
    """Where to put what, in a cell that may lack some of the records on the way to a value."""
    depth = 0
    while depth < len(steps) and isinstance(cell, dict):
        cell, depth = cell.get(steps[depth]), depth + 1
    if _items(cell):
        raise ValueError("it has another value in the place of the label")
    for step in reversed(steps[depth:]):
        value = {step: value}
    return steps[:depth], value


def _is_list_of_records(name: str, value: object) -> bool:
    return (
        is_list(value)
        and len(value) > 0
        and (isinstance(value[0], dict) or tools.lists_responses(name))
    )


def _items(value: Any) -> list[Any]:
    """The items of a list, or a single value as one item, or none for a gap."""
    if is_list(value):
        return value.tolist() if isinstance(value, np.ndarray) else list(value)
    return [] if value is None or value is pd.NA or value != value else [value]


def _answers(leaves: Leaves) -> list[list[Any]]:
    """The distinct answers in a row."""
    return list({repr(items): items for _, x in leaves if (items := _items(x))}.values())
