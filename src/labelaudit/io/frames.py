"""Frames of pandas, and of the other libraries that narwhals covers."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.io.table import (
    Edits,
    Table,
    chunk_rows,
    edit_pandas,
    renamed,
    rows_left,
    typed_column,
)


def frame_table(frame: Any) -> Table:
    """The kind of `Table` that suits a frame."""
    if isinstance(frame, pd.DataFrame):
        return PandasTable(frame)
    if nw.dependencies.is_dask_dataframe(frame):
        from labelaudit.io.dask_frame import DaskTable  # Dask is optional

        return DaskTable(frame)
    wrapped = nw.from_native(frame, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        wrapped = wrapped.collect()
    if not isinstance(wrapped, nw.DataFrame):
        raise TypeError(
            f"Expected a pandas, polars, pyarrow or Dask table or a path, got "
            f"{type(frame).__name__}. For arrays, use RateReductionAuditor."
        )
    return NarwhalsTable(wrapped)


class PandasTable(Table):
    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__(frame.columns)
        self.frame = frame.copy(deep=False)

    def like(self, frame: pd.DataFrame, positions: Any = None) -> pd.DataFrame:
        index = self.frame.index
        return frame.set_axis(index if positions is None else index.take(positions))

    def edited(self, column: str, edits: Edits) -> pd.DataFrame:
        return edit_pandas(self.frame, self.columns.index(column), edits).copy()

    def take(self, positions: Any) -> pd.DataFrame:
        positions = np.asarray(positions, dtype=np.int64)
        return renamed(self.frame.iloc[positions], self.columns).set_axis(positions)

    def _blocks(self, columns: Sequence[str] | None) -> Iterator[pd.DataFrame]:
        size = chunk_rows(_width(self.frame.head(1)))
        for start in range(0, len(self.frame), size):
            yield renamed(self.frame.iloc[start : start + size], self.columns)


class TypedRows:
    """Rows of a polars or pyarrow frame, converted to pandas only as far as they are wanted."""

    def __init__(self, rows: nw.DataFrame[Any], names: Sequence[str]) -> None:
        self.rows, self.names = rows, names

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: Array) -> "TypedRows":
        # Older versions of polars cannot gather no rows.
        return TypedRows(self.rows[positions] if len(positions) else self.rows.head(0), self.names)

    def columns(self) -> dict[str, nw.Series[Any]]:
        return dict(zip(self.names, self.rows.iter_columns(), strict=True))

    def frame(
        self, names: Sequence[str] | None = None, numbers: Collection[str] = ()
    ) -> pd.DataFrame:
        """Convert by column, which needs no pyarrow for polars and keeps integers with gaps."""
        own = self.columns()
        wanted = {name: _pandas_column(own[name]) for name in (own if names is None else names)}
        return pd.DataFrame(wanted, index=pd.RangeIndex(len(self)), copy=False)


class NarwhalsTable(Table):
    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        super().__init__(frame.columns)
        self.frame = frame

    def like(self, frame: pd.DataFrame, positions: Any = None) -> Any:
        backend, own = self.frame.implementation, {}
        if positions is not None:
            own = TypedRows(self.frame, self.columns).take(np.asarray(positions, int)).columns()
        columns = {
            name: own[name]
            if name in own and _is_copy(cells, own[name])
            else _native_column(name, cells, backend)
            for name, cells in frame.items()
        }
        native = {name: column.to_native() for name, column in columns.items()}
        return nw.from_dict(native, backend=backend).to_native()

    def edited(self, column: str, edits: Edits) -> Any:
        return edit_frame(self.frame, self.columns.index(column), edits).to_native()

    def _blocks(self, columns: Sequence[str] | None) -> Iterator[TypedRows]:
        size = chunk_rows(_width(TypedRows(self.frame.head(1), self.columns).frame()))
        for start in range(0, len(self.frame), size):
            yield TypedRows(self.frame[start : start + size], self.columns)


def edit_frame(frame: nw.DataFrame[Any], column: int, edits: Edits) -> nw.DataFrame[Any]:
    """A copy of a polars or pyarrow frame with `edits` made to the column at that position."""
    labels = frame[:, column]
    values = labels.to_list()
    for row, label in edits.items():
        values[row] = values[row] if label is None else label
    if frame.implementation.is_pyarrow():  # narwhals' types do not tell all of Arrow's apart
        table = frame.to_native()
        new = table.set_column(column, table.field(column), _arrow_like(table[column], values))
        frame = nw.from_native(new, eager_only=True)
    else:
        if isinstance(labels.dtype, nw.Enum) and set(values) - {None, *labels.dtype.categories}:
            raise ValueError(f"A new label is not among the categories of {labels.name!r}.")
        new = nw.new_series(labels.name, values, labels.dtype, backend=frame.implementation)
        frame = frame.with_columns(new)
    return TypedRows(frame, frame.columns).take(rows_left(len(frame), edits)).rows


def _arrow_like(old: Any, values: list[Any]) -> Any:
    """`values` in the type of an Arrow column. Categories keep their order."""
    import pyarrow as pa

    if not pa.types.is_dictionary(old.type):
        return pa.array(values, old.type)
    known = [value for chunk in old.chunks for value in chunk.dictionary.to_pylist()]
    distinct = dict.fromkeys(value for value in known + values if value is not None)
    codes = {value: code for code, value in enumerate(distinct)}
    return pa.DictionaryArray.from_arrays(
        pa.array(map(codes.get, values), old.type.index_type),
        pa.array(list(distinct), old.type.value_type),
        ordered=old.type.ordered,
    )


def _pandas_column(column: nw.Series[Any]) -> pd.Series:
    dtype = column.dtype
    if dtype.is_integer() or dtype == nw.Boolean:
        if not column.null_count():
            return pd.Series(column.to_numpy())
        filled = pd.array(column.fill_null(0 if dtype.is_integer() else False).to_numpy())
        return pd.Series(filled).mask(column.is_null().to_numpy())
    if dtype.is_float() or dtype in (nw.Datetime, nw.Date, nw.Duration):
        if zone := getattr(dtype, "time_zone", None):
            utc = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
            return pd.Series(utc.to_numpy()).dt.tz_localize("UTC").dt.tz_convert(zone)
        return pd.Series(column.to_numpy())
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return pd.Series(column.cast(nw.String).to_numpy(), dtype=object)
    if dtype in (nw.List, nw.Array) and not column.null_count():
        return pd.Series(np.fromiter(column.to_numpy(), dtype=object), dtype=object)
    return typed_column(column.to_list())


def _native_column(name: str, cells: pd.Series, backend: Any) -> nw.Series[Any]:
    if isinstance(cells.dtype, np.dtype) and cells.dtype != object and not cells.hasnans:
        return nw.new_series(name, cells.to_numpy(), backend=backend)
    values = cells.astype(object).where(cells.notna(), None).tolist()
    # narwhals names its numeric types as pandas does, with a capital.
    name_of_type = str(cells.dtype).replace("float", "Float")
    dtype = getattr(nw, name_of_type, None) if cells.dtype.kind in "iuf" else None
    if cells.dtype.kind == "O" and cells.isna().all():
        dtype = nw.String
    return nw.new_series(name, values, dtype, backend=backend)


def _is_copy(cells: pd.Series, source: nw.Series[Any]) -> bool:
    """Whether a column holds the source's own cells, and not a result of the same name."""
    if source.dtype.is_nested():
        return cells.isna().all() or not all(map(pd.api.types.is_scalar, cells))
    return _pandas_column(source).astype(object).equals(cells.astype(object).reset_index(drop=True))


def _width(head: pd.DataFrame) -> int:
    """The numbers in a row, counting those inside embeddings."""
    cells = head.to_numpy(dtype=object).flat
    return sum(len(cell) if isinstance(cell, list) else getattr(cell, "size", 1) for cell in cells)
