"""Compare a corrected Parquet file or folder with its input, as stored and not as audited."""

import filecmp
import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import types

from labelaudit.core.rows import Array
from labelaudit.core.strings import one_line
from labelaudit.io.arrow_types import map_leaves, stored_label
from labelaudit.io.parquet.parts import (
    PartFile,
    find_parts,
    int96_columns,
    list_files,
    open_part,
    read_batches,
)
from labelaudit.io.parquet.plan import PartPlan, folder_text, plan_parts
from labelaudit.io.table import Edits

# What old writers leave unsaid, and new ones say, about the same stored values.
REMARKS = ("is_from_converted_type", "force_set_converted_type")
UNSIGNED = {16: pa.uint16(), 32: pa.uint32(), 64: pa.uint64()}


def parquet_differences(
    root: Path, parts: list[PartFile], draft: Path, column: str, edits: Edits
) -> Iterator[str]:
    """Yield what is in `draft` that is not the input with `edits`."""
    plans = list(plan_parts(parts, column, edits))
    names = {path.relative_to(root) for path in list_files(root)}
    expected = names.union(*(plan.moves.values() for plan in plans))
    for name in sorted(expected ^ {path.relative_to(draft) for path in list_files(draft)}):
        yield f"the file {name} would be {'missing' if name in expected else 'added'}"
    for name in sorted(names - {plan.part.name for plan in plans}):
        if not filecmp.cmp(root / name, draft / name, shallow=False):
            yield f"the file {(root / name).name} would change, though no decision is about it"
    written = {part.name: part for part in find_parts(draft)}
    for plan in plans:
        yield from _part_differences(plan, written)


def _part_differences(plan: PartPlan, written: dict[Path, PartFile]) -> Iterator[str]:
    part, moved = plan.part, defaultdict(list)
    for row, name in plan.moves.items():
        moved[name].append(row)
        label = folder_text(part, plan.column, plan.edits[row])
        if written[name].folders != {**part.folders, plan.column: label}:
            yield f"row {part.start + row} would be in the wrong folder, {name.parent}"
    # Each file that is made from the part, and the part's rows that it must hold.
    copies = [(written[part.name], np.delete(np.arange(part.n_rows), plan.leaving()))]
    copies += [(written[name], np.array(rows)) for name, rows in moved.items()]
    for copy, rows in copies:
        yield from _layout_differences(plan, copy, len(rows))
    yield from _cell_differences(plan, copies, None, "us")
    if times := int96_columns(part.path):  # no one unit holds both their range and their precision
        for cell in _cell_differences(plan, copies, times, "ns"):
            yield f"{cell}, in the nanoseconds of an INT96 time"


def _layout_differences(plan: PartPlan, copy: PartFile, n_rows: int) -> Iterator[str]:
    if copy.n_rows != n_rows:
        yield f"{copy.path.name} would have {copy.n_rows:,} rows, not {n_rows:,}"
    if copy.schema.names != plan.schema.names:
        yield f"the columns would be {copy.schema.names}, not {plan.schema.names}"
    with open_part(plan.part.path) as old, open_part(copy.path) as new:
        for before, after in zip(old.schema, new.schema, strict=False):  # but for a column of ids
            gains_type = before.path == plan.column and _storage(before).endswith(" Null")
            if _storage(before) != _storage(after) and not gains_type:
                yield (
                    f"the column {before.path!r} would be stored as {_storage(after)}, not as "
                    f"{_storage(before)}"
                )
        footer = new.metadata.metadata or {}
    for before, after in zip(plan.schema, copy.schema, strict=True):
        if before != after or (before.metadata or {}) != (after.metadata or {}):
            yield f"the column {before.name!r} would change from {before} to {after}"
    for key in sorted({*footer, *plan.footer}):
        if footer.get(key) != plan.footer.get(key):
            yield f"the footer's key {key.decode(errors='replace')!r} would change"


def _storage(leaf: pq.ColumnSchema) -> str:
    """A column's physical type and its annotation, such as "INT32 Date"."""
    logical = json.loads(leaf.logical_type.to_json())
    if logical["Type"] == "None" or (logical.get("isSigned") and logical["bitWidth"] >= 32):
        return leaf.physical_type
    details = [f"{key}={value}" for key, value in logical.items() if key not in ("Type", *REMARKS)]
    return " ".join([leaf.physical_type, logical["Type"], *details])


def _cell_differences(
    plan: PartPlan, copies: list[tuple[PartFile, Array]], columns: list[str] | None, unit: str
) -> Iterator[str]:
    """Read the part once, beside the `copies` that share out its rows."""
    part = plan.part
    readers = [
        _RowReader(copy.path, columns, unit, whole=copy.name != part.name) for copy, _ in copies
    ]
    start = 0
    for old in read_batches(part.path, columns, unit):
        if plan.ids is not None and columns is None:
            ids = pa.array(plan.ids[start : start + len(old)], pa.int64())
            old = old.append_column(plan.schema[-1], ids)
        for reader, (_, rows) in zip(readers, copies, strict=True):
            here = rows[slice(*np.searchsorted(rows, [start, start + len(old)]))]
            if not len(here):
                continue
            kept = old if len(here) == len(old) else old.take(here - start)
            new = reader.read(len(here))
            for name, before, after in zip(
                old.column_names, kept.columns, new.columns, strict=True
            ):
                if name == plan.column:
                    before = _with_labels(before, here, plan.edits, new.field(name))
                if not _same(before, after):
                    at = _first_unequal(before, after)
                    yield (
                        f"row {part.start + here[at]}, column {name!r} would be "
                        f"{_shown(after, at)}, not {_shown(before, at)}"
                    )
        start += len(old)


class _RowReader:
    """Gives a file's rows in runs of any length. A `whole` file is read, and closed, at once."""

    def __init__(self, path: Path, columns: list[str] | None, unit: str, *, whole: bool) -> None:
        batches = read_batches(path, columns, unit)
        self._batches = iter(list(batches)) if whole else batches
        self._waiting: list[pa.Table] = []

    def read(self, n_rows: int) -> pa.Table:
        while sum(map(len, self._waiting)) < n_rows:
            self._waiting.append(next(self._batches))
        rows = pa.concat_tables(self._waiting)
        self._waiting = [rows.slice(n_rows)] if len(rows) > n_rows else []
        return rows.slice(0, n_rows)


def _with_labels(
    cells: pa.ChunkedArray, rows: Array, edits: Edits, field: pa.Field
) -> pa.ChunkedArray:
    """The label cells that these `rows` should have."""
    kind = map_leaves(field.type, _decoded)
    cells, pieces, done = cells.cast(kind), [], 0
    for at in np.flatnonzero(np.isin(rows, list(edits))).tolist():
        pieces += [*cells[done:at].chunks, stored_label(edits[rows[at]], field).cast(kind)]
        done = at + 1
    return pa.chunked_array(pieces + cells[done:].chunks, kind)


def _same(left: pa.ChunkedArray, right: pa.ChunkedArray) -> bool:
    return left.equals(right) or _bits(left).equals(_bits(right))


def _bits(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells in a form in which NaN equals NaN, and the numbering of categories does not count."""
    decoded = cells.cast(map_leaves(cells.type, _decoded))
    kind = map_leaves(decoded.type, lambda t: UNSIGNED[t.bit_width] if types.is_floating(t) else t)
    return pa.chunked_array([chunk.view(kind) for chunk in decoded.chunks], kind)


def _decoded(kind: pa.DataType) -> pa.DataType:
    if isinstance(kind, pa.BaseExtensionType):
        return map_leaves(kind.storage_type, _decoded)
    return kind.value_type if types.is_dictionary(kind) else kind


def _first_unequal(left: pa.ChunkedArray, right: pa.ChunkedArray) -> int:
    return bisect_left(
        range(len(left)), True, key=lambda n: not _same(left[: n + 1], right[: n + 1])
    )


def _shown(cells: pa.ChunkedArray, at: int) -> str:
    """In Arrow's own spelling, since not every value has one in Python."""
    text = cells[at : at + 1].cast(map_leaves(cells.type, _decoded)).combine_chunks().to_string()
    return one_line(text[1:-1], 60)
