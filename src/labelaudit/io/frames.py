"""Frames of pandas, dicts of columns, and frames of the other libraries that narwhals covers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from labelaudit.core.rows import Array
from labelaudit.core.strings import some_of
from labelaudit.io.arrow import edit_arrow, edit_column, pandas_column, plain_table, typed_column
from labelaudit.io.arrow_types import stored_label
from labelaudit.io.nested import nested_advice
from labelaudit.io.table import (
    Edits,
    Table,
    as_frame,
    chunk_rows,
    edit_pandas,
    edit_series,
    new_cells,
    renamed,
    row_width,
    rows_left,
)


class FrameTable(Table):
    """A table in memory."""

    def cells(self, column: str, rows: list[int]) -> list[Any]:
        """Some cells as they are stored, in Python's types."""
        return self.take(rows)[column].tolist()

    def _advice(self, wanted: str) -> str:
        return super()._advice(wanted) + nested_advice(self)


class PandasTable(FrameTable):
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


class DictTable(PandasTable):
    """A dict of columns. Its corrected copy is a dict too, of arrays where it had arrays."""

    def __init__(self, columns: Mapping[Any, Any]) -> None:
        made = {name: _as_column(name, cells) for name, cells in columns.items()}
        if len(set(map(len, made.values()))) > 1:
            lengths = [f"{name!r} has {len(cells):,}" for name, cells in made.items()]
            raise ValueError(f"The columns differ in length: {some_of(lengths, 8, ', ')}.")
        super().__init__(pd.DataFrame({name: x.reset_index(drop=True) for name, x in made.items()}))
        self._given = dict(columns)

    def edited(self, column: str, edits: Edits) -> dict[Any, Any]:
        result, rows = {}, rows_left(len(self.frame), edits)
        for own_name, (name, cells) in zip(self.columns, self._given.items(), strict=True):
            new = new_cells(edits) if own_name == column else {}
            if isinstance(cells, pd.Series):
                result[name] = edit_series(cells, new).iloc[rows]
            elif isinstance(cells, pa.Array | pa.ChunkedArray):
                result[name] = edit_column(pa.chunked_array(cells), new).take(rows)
            elif isinstance(cells, list | tuple | range):
                result[name] = [new.get(row, cells[row]) for row in rows.tolist()]
            else:
                array = np.asarray(cells)
                # Text of a fixed width would cut a longer label short.
                wider = np.result_type(array, np.array(list(new.values()))) if new else None
                array = array.astype(wider if new and array.dtype.kind == "U" else array.dtype)
                for row, label in new.items():
                    array[row] = label
                result[name] = array[rows]
        return result


class NarwhalsTable(FrameTable):
    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        super().__init__(frame.columns)
        self._native_frame = frame.to_native()
        is_arrow = frame.implementation.is_pyarrow()
        self.frame = nw.from_native(plain_table(self._native_frame)) if is_arrow else frame

    def cells(self, column: str, rows: list[int]) -> list[Any]:
        return _gather(self.frame, np.array(rows, int))[:, self.columns.index(column)].to_list()

    def like(self, frame: pd.DataFrame, positions: ArrayLike | None = None) -> Any:
        rows = _gather(self.frame, np.asarray([] if positions is None else positions, int))
        own = dict(zip(self.columns, rows.iter_columns(), strict=True))
        columns = {name: self._native(cells, own.get(name)) for name, cells in frame.items()}
        return nw.from_dict(columns, backend=self.frame.implementation).to_native()

    def edited(self, column: str, edits: Edits) -> Any:
        at = self.columns.index(column)
        if not self.frame.implementation.is_pyarrow():
            return _edit_frame(self.frame, at, edits)
        # narwhals' types do not tell all of Arrow's apart.
        new = new_cells(edits)
        return edit_arrow(self._native_frame, at, new, rows_left(len(self.frame), edits))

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


def _edit_frame(frame: nw.DataFrame[Any], column: int, edits: Edits) -> Any:
    """A copy of a frame, such as polars', with `edits` made to the column at that position."""
    labels = frame[:, column]
    new = new_cells(edits)
    if isinstance(labels.dtype, nw.Enum) and set(new.values()) - set(labels.dtype.categories):
        raise ValueError(f"A new label is not among the categories of {labels.name!r}.")
    if isinstance(labels.dtype, nw.Decimal):  # polars would round without a word
        field = pa.field(labels.name, _arrow_column(labels.head(0)).type)
        new = {row: stored_label(label, field)[0].as_py() for row, label in new.items()}
    values = [new.get(row, label) for row, label in enumerate(labels.to_list())]
    kind = None if labels.dtype == nw.Unknown else labels.dtype  # a column of nulls has no type
    labels = nw.new_series(labels.name, values, kind, backend=frame.implementation)
    return _gather(frame.with_columns(labels), rows_left(len(frame), edits)).to_native()


def _as_column(name: object, cells: Any) -> pd.Series:
    """A value of a dict as a column. Each row of a matrix is one cell, as in an embedding."""
    if isinstance(cells, pd.Series):
        return cells
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return pandas_column(pa.chunked_array(cells))
    if isinstance(cells, list | tuple | range):
        return typed_column(cells)
    if np.ndim(cells) == 0 or hasattr(cells, "toarray"):
        hint = " Pass a sparse matrix as features." * hasattr(cells, "toarray")
        raise TypeError(f"The dict's {name!r} is a {type(cells).__name__}, not a column.{hint}")
    array = np.asarray(cells)
    return pd.Series(array) if array.ndim == 1 else typed_column(array.reshape(len(array), -1))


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
