"""Columns of Arrow and of Python values, as pandas columns; and edits to Arrow's."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from labelaudit.core.rows import Array
from labelaudit.io.arrow_types import without_views

# Integers from here on have more digits than a float.
EXACT_INTEGERS = 2.0**53


def pandas_column(cells: pa.ChunkedArray, as_numbers: bool = False) -> pd.Series:
    """An Arrow column in pandas. With `as_numbers`, text that is all plain numbers gives floats."""
    if types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    kind = cells.type
    is_text = types.is_string(kind) or types.is_large_string(kind)
    # A cast is slow to fail, so it is tried on a few cells first.
    if as_numbers and is_text and _floats(cells[:20]) is not None:
        numbers = _floats(cells)
        return cells.to_pandas() if numbers is None else numbers
    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    always = is_text or types.is_floating(kind) or types.is_temporal(kind)
    if always or ((is_list or types.is_primitive(kind)) and not cells.null_count):
        with suppress(pa.ArrowNotImplementedError):  # lists of UUIDs, for one
            return cells.to_pandas(date_as_object=False)
    if types.is_integer(kind):  # pyarrow would turn integers with gaps into floats
        return pd.Series(pd.array(cells.fill_null(0).to_numpy())).mask(cells.is_null().to_numpy())
    return typed_column(cells.to_pylist())


def typed_column(values: Iterable[object]) -> pd.Series:
    """Python values as a column of their common type. Gaps do not turn integers into floats."""
    cells = pd.Series(np.fromiter(values, dtype=object), dtype=object)
    kind = pd.api.types.infer_dtype(cells, skipna=True)
    gaps = cells.isna().any()
    dtype = {
        "integer": "Int64" if gaps else "int64",
        "boolean": "boolean" if gaps else "bool",
        "floating": "float64",
        "mixed-integer-float": "float64",
        "datetime": "datetime64[us]",
    }.get(kind, "object")
    try:
        return cells.astype(dtype)
    except (OverflowError, TypeError):  # integers beyond 64 bits
        return cells


def plain_table(table: pa.Table) -> pa.Table:
    """A table without the string and binary views from which Arrow cannot take rows."""
    schema = without_views(table.schema)
    return table if schema.equals(table.schema) else table.cast(schema)


def edit_arrow(table: pa.Table, column: int, new: Mapping[int, object], rows: Array) -> pa.Table:
    """These `rows` of a table, with `new` cells in the column at that position."""
    plain, labels = plain_table(table), table.field(column)
    cells = edit_column(plain[column], new)
    labels = labels if cells.type == plain[column].type else labels.with_type(cells.type)
    edited = plain.set_column(column, labels.with_type(cells.type), cells).take(rows)
    return edited.cast(table.schema.set(column, labels))


def edit_column(cells: pa.ChunkedArray, new: Mapping[int, object]) -> pa.ChunkedArray:
    """A column with `new` cells, by row. If it had no type for lack of values, it takes theirs."""
    if not new:
        return cells
    kind = cells.type
    try:
        if types.is_null(kind):
            added = pa.array(new.values())
            cells = cells.cast(added.type)
        elif types.is_dictionary(kind):
            added = pa.array(new.values(), kind.value_type).dictionary_encode().cast(kind)
        else:
            added = pa.array(new.values(), kind)
        order = np.arange(len(cells))
        order[list(new)] = len(cells) + np.arange(len(new))
        # With the old labels first, categories keep their order.
        return pa.chunked_array([*cells.chunks, added]).take(order)
    except (pa.ArrowException, OverflowError) as error:
        raise ValueError(f"A new label does not fit its column's type, {kind}: {error}") from None


def _floats(cells: pa.ChunkedArray) -> pd.Series | None:
    """Floats, with NaN for empty cells; None unless every other cell is like 12 or -1.5e3."""
    empty = pc.equal(cells, "")
    try:
        numbers = (pc.if_else(empty, None, cells) if pc.any(empty).as_py() else cells).cast("f8")
    except pa.ArrowInvalid:
        return None
    exact = pc.all(pc.less(pc.abs(numbers), EXACT_INTEGERS), min_count=0).as_py()
    return numbers.to_pandas() if exact else None
