"""Copy a Parquet file or folder with some labels changed and some rows dropped."""

import inspect
import json
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from labelaudit.io.arrow_types import stored_label, without_views
from labelaudit.io.parquet.parts import (
    PartFile,
    int96_columns,
    list_files,
    open_part,
    read_batches,
)
from labelaudit.io.parquet.plan import PartPlan, plan_parts
from labelaudit.io.table import Edits, edits_within

CODECS = ("SNAPPY", "GZIP", "BROTLI", "LZ4", "ZSTD")
# Older versions of pyarrow offer fewer. If one is missed, the check of the copy names the column.
WRITER_OPTIONS = inspect.signature(pq.ParquetWriter).parameters


def copy_parquet(root: Path, parts: list[PartFile], draft: Path, column: str, edits: Edits) -> None:
    """Write the parts that change, and copy every other file as it is."""
    plans = {plan.part.path: plan for plan in plan_parts(parts, column, edits)}
    for path in list_files(root):
        target = draft / path.relative_to(root)
        target.parent.mkdir(parents=True, exist_ok=True)
        if path not in plans:
            shutil.copyfile(path, target)
            continue
        try:
            _rewrite(plans[path], draft)
        except pa.ArrowException as error:
            raise ValueError(f"Cannot write a corrected copy of {path.name}: {error}") from None


def _rewrite(plan: PartPlan, draft: Path) -> None:
    unit = _int96_unit(plan.part)
    schema = _writing_schema(plan, unit)
    leaving, moved = np.array(plan.leaving(), int), defaultdict(list)
    with _writer(draft / plan.part.name, plan, schema) as writer:
        if len(leaving) == plan.part.n_rows:  # some readers fail on a file without a row group
            writer.write_table(schema.empty_table())
        for start, rows in _edited_batches(plan, schema, unit):
            gone = leaving[(leaving >= start) & (leaving < start + len(rows))]
            staying = np.delete(np.arange(len(rows)), gone - start)
            if len(staying):
                writer.write_table(rows.take(staying) if len(gone) else rows)
            for row in gone.tolist():
                if row in plan.moves:
                    moved[plan.moves[row]].append(rows.take([row - start]))
    for name, pieces in moved.items():
        with _writer(draft / name, plan, schema) as writer:
            writer.write_table(pa.concat_tables(pieces))


def _writing_schema(plan: PartPlan, unit: str) -> pa.Schema:
    with open_part(plan.part.path, unit) as file:
        times = {name: file.schema_arrow.field(name) for name in int96_columns(plan.part.path)}
    return without_views(pa.schema([times.get(field.name, field) for field in plan.schema]))


def _edited_batches(plan: PartPlan, schema: pa.Schema, unit: str) -> Iterator[tuple[int, pa.Table]]:
    """Yield each chunk's first position, and all its rows, with their new labels."""
    at, start = schema.get_field_index(plan.column), 0
    new = {row: label for row, label in plan.edits.items() if label is not None and at >= 0}
    labels = _new_labels(new.values(), schema[at]) if new else None
    sources = {row: number for number, row in enumerate(new)}
    for rows in read_batches(plan.part.path, None, unit):
        columns = rows.columns
        if labels is not None:
            here = edits_within(sources, start, len(rows))
            columns[at] = _relabelled(columns[at], labels, here, plan.column)
        if plan.ids is not None:
            columns.append(pa.array(plan.ids[start : start + len(rows)], pa.int64()))
        yield start, pa.Table.from_arrays(columns, schema=schema)
        start += len(rows)


def _new_labels(labels: Iterable[object], field: pa.Field) -> pa.Array:
    cells = pa.concat_arrays([stored_label(label, field) for label in labels])
    if not pa.types.is_dictionary(field.type):
        return cells
    # polars lists the values of an Enum here, each after its length, and cannot read any other.
    for key, listed in (field.metadata or {}).items():
        if key.startswith(b"_PL_ENUM_VALUES"):
            for value in cells.cast(pa.binary()).to_pylist():
                if b"%d;%s" % (len(value), value) not in listed:
                    raise ValueError(
                        f"The column {field.name!r} is a polars Enum without {value.decode()!r}."
                    )
    return cells.cast(field.type)


def _relabelled(old: pa.ChunkedArray, labels: pa.Array, sources: Edits, column: str) -> pa.Array:
    """`old`, with the cell at each key of `sources` taken from that position of `labels`."""
    order = np.arange(len(old))
    order[list(sources)] = [len(old) + source for source in sources.values()]
    chunks = [pa.nulls(len(old), labels.type)] if pa.types.is_null(old.type) else old.chunks
    try:  # with the old labels first, categories keep their order
        return pa.concat_arrays([*chunks, labels]).take(order)
    except pa.ArrowInvalid:
        raise ValueError(
            f"The column {column!r} is of type {old.type}, which has no room for a new category."
        ) from None


def _int96_unit(part: PartFile) -> str:
    """Microseconds reach every date. Nanoseconds are used only if some time needs them."""
    if columns := int96_columns(part.path):
        readings = (read_batches(part.path, columns, unit) for unit in ("us", "ns"))
        for coarse, fine in zip(*readings, strict=True):
            # For a distant date, both sides overflow alike.
            if not coarse.cast(fine.schema, safe=False).equals(fine):
                return "ns"
    return "us"


def _writer(path: Path, plan: PartPlan, schema: pa.Schema) -> pq.ParquetWriter:
    """A writer that stores each type as the input does, where pyarrow offers the choice."""
    with open_part(plan.part.path) as file:
        leaves = [
            (leaf.physical_type, json.loads(leaf.logical_type.to_json())) for leaf in file.schema
        ]
        codec = file.metadata.row_group(0).column(0).compression if file.num_row_groups else ""
    wanted = {
        "use_deprecated_int96_timestamps": any(physical == "INT96" for physical, _ in leaves),
        "store_decimal_as_integer": any(
            logical["Type"] == "Decimal" and physical.startswith("INT")
            for physical, logical in leaves
        ),
        "write_time_adjusted_to_utc": any(
            logical["Type"] == "Time" and logical["isAdjustedToUTC"] for _, logical in leaves
        ),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = pq.ParquetWriter(
        path,
        schema,
        compression=codec if codec in CODECS else "NONE",
        use_compliant_nested_type=False,  # the items of lists keep the name that they have
        store_schema=False,  # the footer has the input's own
        **{name: choice for name, choice in wanted.items() if name in WRITER_OPTIONS},
    )
    if plan.footer:
        writer.add_key_value_metadata(plan.footer)
    return writer
