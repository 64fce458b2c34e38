"""What a correction makes of each Parquet file: where its rows go, its schema and its footer.

Schema and footer are the input's, with two exceptions. A label column that holds only nulls has no
type, and must get one. And pandas stores an index of evenly spaced ids as a note in the footer,
which cannot say that a row has gone: it becomes a column, as any other index is.
"""

import base64
import json
from bisect import bisect_right
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from labelaudit.io.arrow_types import stored_label
from labelaudit.io.parquet.parts import PartFile, in_folder, open_part
from labelaudit.io.table import Edits

ARROW_SCHEMA, PANDAS = b"ARROW:schema", b"pandas"


class PartPlan(NamedTuple):
    """How one part is rewritten. Rows count from the start of the part."""

    part: PartFile
    column: str
    edits: Edits
    moves: dict[int, Path]  # if folders are named for the label, each relabelled row's new file
    schema: pa.Schema
    footer: dict[bytes, bytes]
    ids: range | None  # of the input's rows, if the schema has gained a last column for them

    def leaving(self) -> list[int]:
        """The rows that are dropped or moved."""
        return sorted(row for row, new in self.edits.items() if new is None or row in self.moves)


def plan_parts(parts: list[PartFile], column: str, edits: Edits) -> Iterator[PartPlan]:
    """Yield a plan for each part that cannot simply be copied."""
    shares: list[dict[int, object]] = [{} for _ in parts]
    for row, label in sorted(edits.items()):
        number = bisect_right(parts, row, key=lambda part: part.start) - 1
        shares[number][row - parts[number].start] = label
    by_folder = column in parts[0].folders
    rows_leave = any(label is None or by_folder for label in edits.values())
    # Parts in different folders often share a name, and earlier corrections left such names.
    taken = {part.name.name for part in parts}
    for number, (part, own) in enumerate(zip(parts, shares, strict=True)):
        ids = _range_ids(parts, part) if rows_leave else None
        if not own and ids is None:
            continue
        labels = {row: label for row, label in own.items() if label is not None}
        moves = {}
        if by_folder:
            numbers = count(number, len(parts))
            names = (f"{part.name.stem}-from-{n}{part.name.suffix}" for n in numbers)
            name = part.name.with_name(next(name for name in names if name not in taken))
            for row, label in labels.items():
                moves[row] = in_folder(name, column, folder_text(part, column, label))
        typed = _typed_label(parts, part, column, labels)
        schema, footer = _layout(part, typed, with_ids=ids is not None)
        yield PartPlan(part, column, own, moves, schema, footer, ids)


def folder_text(part: PartFile, column: str, label: object) -> str:
    """A label as it is spelt in the name of a folder."""
    if column not in part.schema.names or isinstance(label, str | float):
        return str(label)
    return stored_label(label, part.schema.field(column)).cast(pa.string())[0].as_py()


def _typed_label(
    parts: list[PartFile], part: PartFile, column: str, labels: Edits
) -> pa.Field | None:
    """The label's new field, if it gets its first values in this part."""
    if not labels or column not in part.schema.names or part.schema.field(column).type != pa.null():
        return None
    fields = (other.schema.field(column) for other in parts)
    inferred = part.schema.field(column).with_type(pa.array(labels.values()).type)
    return next((field for field in fields if field.type != pa.null()), inferred)


def _layout(
    part: PartFile, typed: pa.Field | None, *, with_ids: bool
) -> tuple[pa.Schema, dict[bytes, bytes]]:
    with open_part(part.path) as file:
        footer = dict(file.metadata.metadata or {})
    # Under such a name, the ids are no column of the table, to pandas or to labelaudit.
    names = (f"__index_level_{number}__" for number in count())
    id_field = pa.field(next(name for name in names if name not in part.schema.names), pa.int64())
    if with_ids:
        footer[PANDAS] = _with_index_column(part.schema.pandas_metadata, id_field.name)

    def changed(schema: pa.Schema) -> pa.Schema:
        if typed is not None:
            schema = schema.set(schema.get_field_index(typed.name), typed)
        if with_ids:
            notes = {**(schema.metadata or {}), PANDAS: footer[PANDAS]}
            schema = schema.append(id_field).with_metadata(notes)
        return schema

    if ARROW_SCHEMA in footer and (typed is not None or with_ids):
        stored = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(footer[ARROW_SCHEMA])))
        footer[ARROW_SCHEMA] = base64.b64encode(changed(stored).serialize())
    return changed(part.schema), footer


def _range_ids(parts: list[PartFile], part: PartFile) -> range | None:
    """The ids that the footer gives a part's rows, if they say more than the rows' positions."""
    levels = (part.schema.pandas_metadata or {}).get("index_columns", [])
    if len(levels) != 1 or not isinstance(levels[0], dict):
        return None
    ids = range(levels[0]["start"], levels[0]["stop"], levels[0]["step"])
    # The parts of a folder are often slices of one frame, and so start anywhere.
    if levels[0]["name"] is None and (len(parts) > 1 or ids == range(len(ids))):
        return None
    if len(ids) == parts[-1].start + parts[-1].n_rows:  # every part has the whole table's range
        return ids[part.start : part.start + part.n_rows]
    return ids if len(ids) == part.n_rows else None


def _with_index_column(notes: dict, field_name: str) -> bytes:
    column = {
        "name": notes["index_columns"][0]["name"],
        "field_name": field_name,
        "pandas_type": "int64",
        "numpy_type": "int64",
        "metadata": None,
    }
    changed = {"index_columns": [field_name], "columns": [*notes["columns"], column]}
    return json.dumps({**notes, **changed}).encode()
