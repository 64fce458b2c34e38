"""Arrow types, as far as reading, editing and comparing tables needs them changed."""

from collections.abc import Callable
from decimal import Decimal

import pandas as pd
import pyarrow as pa
from pyarrow import types

LARGE_FOR_VIEW = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def map_leaves(kind: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """A type with `change` made to every type inside its lists, maps and structs."""
    if isinstance(kind, pa.BaseExtensionType) or not kind.num_fields:
        return change(kind)
    inner = [kind.field(at) for at in range(kind.num_fields)]
    inner = [field.with_type(map_leaves(field.type, change)) for field in inner]
    if types.is_struct(kind):
        return pa.struct(inner)
    if types.is_map(kind):
        return pa.map_(*inner[0].type, keys_sorted=kind.keys_sorted)
    if types.is_fixed_size_list(kind):
        return pa.list_(inner[0], kind.list_size)
    if types.is_large_list(kind):
        return pa.large_list(inner[0])
    return pa.list_(inner[0]) if types.is_list(kind) else kind


def without_views(schema: pa.Schema) -> pa.Schema:
    """Arrow cannot take rows from string or binary views. Parquet stores them as any others."""

    def large(kind: pa.DataType) -> pa.DataType:
        is_view = types.is_string_view(kind) or types.is_binary_view(kind)
        return LARGE_FOR_VIEW[kind] if is_view else kind

    return pa.schema([field.with_type(map_leaves(field.type, large)) for field in schema])


def stored_label(label: object, field: pa.Field) -> pa.Array:
    """A label as the one cell of a column, or an error if the column cannot hold it."""
    kind = without_views(pa.schema([field]))[0].type
    plain = kind.value_type if types.is_dictionary(kind) else kind
    exact = plain if types.is_integer(plain) and type(label) is int else None
    # From a float, Arrow would round to the column's decimals without a word.
    value = Decimal(str(label)) if types.is_decimal(plain) and isinstance(label, float) else label
    try:
        return pa.array([None if value is pd.NA else value], exact).cast(plain)
    except (pa.ArrowException, OverflowError):
        raise ValueError(
            f"The column {field.name!r} is of type {plain}, which cannot hold the label {label!r}."
        ) from None
