"""Frames of pandas, and of the other libraries that narwhals covers."""

from collections.abc import Iterator, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from labelaudit.core.rows import Array
from labelaudit.io.arrow import pandas_column
from labelaudit.io.table import (
    Edits,
    Table,
    as_frame,
    chunk_rows,
    edit_pandas,
    renamed,
    row_width,
    rows_left,
)


def frame_table(frame: object) -> Table:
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

    def like(self, frame: pd.DataFrame, positions: ArrayLike | None = None) -> pd.DataFrame:
        index = self.frame.index
        return frame.set_axis(index if positions is None else index.take(positions))

    def edited(self, column: str, edits: Edits) -> pd.DataFrame:
        return edit_pandas(self.frame, self.columns.index(column), edits).copy()

    def take(self, positions: ArrayLike) -> pd.DataFrame:
        positions = np.asarray(positions, dtype=np.int64)
        return renamed(self.frame.iloc[positions], self.columns).set_axis(positions)

    def _blocks(self, columns: Sequence[str] | None) -> Iterator[pd.DataFrame]:
        size = chunk_rows(row_width(self.frame))
        for start in range(0, len(self.frame), size):
            yield renamed(self.frame.iloc[start : start + size], self.columns)


class NarwhalsTable(Table):
    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        super().__init__(frame.columns)
        self.frame = frame

    def like(self, frame: pd.DataFrame, positions: ArrayLike | None = None) -> Any:
        rows = _gather(self.frame, np.asarray([] if positions is None else positions, int))
        own = dict(zip(self.columns, rows.iter_columns(), strict=True))
        columns = {name: self._native(cells, own.get(name)) for name, cells in frame.items()}
        return nw.from_dict(columns, backend=self.frame.implementation).to_native()

    def edited(self, column: str, edits: Edits) -> Any:
        return edit_frame(self.frame, self.columns.index(column), edits).to_native()

    def _blocks(self, columns: Sequence[str] | None) -> Iterator[pa.Table]:
        size = chunk_rows(row_width(as_frame(self._in_arrow(self.frame.head(1)))))
        for start in range(0, len(self.frame), size):
            yield self._in_arrow(self.frame[start : start + size])

    def _native(self, cells: pd.Series, source: nw.Series[Any] | None) -> object:
        """A column in the frame's library: the `source` column itself, if it is a copy of that."""
        if source is not None and len(source) == len(cells) and _is_copy(cells, source):
            return source.to_native()
        untyped = cells.dtype == object and cells.isna().all()
        column = pa.table({"x": pa.array(cells, pa.string() if untyped else None)})
        return nw.from_arrow(column, backend=self.frame.implementation)[:, 0].to_native()

    def _in_arrow(self, rows: nw.DataFrame[Any]) -> pa.Table:
        return pa.table(list(map(_arrow_column, rows.iter_columns())), self.columns)


def edit_frame(frame: nw.DataFrame[Any], column: int, edits: Edits) -> nw.DataFrame[Any]:
    """A copy of a polars or pyarrow frame with `edits` made to the column at that position."""
    labels = frame[:, column]
    new = {row: label for row, label in edits.items() if label is not None}
    if frame.implementation.is_pyarrow():  # narwhals' types do not tell all of Arrow's apart
        table, order = frame.to_native(), np.arange(len(frame))
        order[list(new)] = len(frame) + np.arange(len(new))
        # With the old labels first, categories keep their order.
        both = pa.chunked_array([*table[column].chunks, pa.array(new.values(), table[column].type)])
        frame = nw.from_native(table.set_column(column, table.field(column), both.take(order)))
    elif isinstance(labels.dtype, nw.Enum) and set(new.values()) - set(labels.dtype.categories):
        raise ValueError(f"A new label is not among the categories of {labels.name!r}.")
    else:
        values = [new.get(row, label) for row, label in enumerate(labels.to_list())]
        labels = nw.new_series(labels.name, values, labels.dtype, backend=frame.implementation)
        frame = frame.with_columns(labels)
    return _gather(frame, rows_left(len(frame), edits))


def _gather(frame: nw.DataFrame[Any], positions: Array) -> nw.DataFrame[Any]:
    return frame[positions] if len(positions) else frame.head(0)  # older polars cannot gather none


def _arrow_column(cells: nw.Series[Any]) -> pa.ChunkedArray:
    if cells.dtype in (nw.Object, nw.Int128):  # polars' own types
        return pa.chunked_array([[x if x is None else str(x) for x in cells]], pa.string())
    return cells.to_frame().to_arrow()[0]


def _is_copy(cells: pd.Series, source: nw.Series[Any]) -> bool:
    """Whether a column holds the source's own cells, and not a result of the same name."""
    if source.dtype.is_nested():
        return cells.isna().all() or not all(map(pd.api.types.is_scalar, cells))
    own = pandas_column(_arrow_column(source))
    return own.astype(object).equals(cells.astype(object).reset_index(drop=True))
