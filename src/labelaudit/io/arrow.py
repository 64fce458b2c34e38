"""Columns of Arrow and of Python values, as pandas columns."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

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


def _floats(cells: pa.ChunkedArray) -> pd.Series | None:
    """Floats, with NaN for empty cells; None unless every other cell is like 12 or -1.5e3."""
    empty = pc.equal(cells, "")
    try:
        numbers = (pc.if_else(empty, None, cells) if pc.any(empty).as_py() else cells).cast("f8")
    except pa.ArrowInvalid:
        return None
    exact = pc.all(pc.less(pc.abs(numbers), EXACT_INTEGERS), min_count=0).as_py()
    return numbers.to_pandas() if exact else None
