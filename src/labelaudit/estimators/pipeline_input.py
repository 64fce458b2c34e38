"""Work with the X of a pipeline, which may be any table, without changing its kind."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from labelaudit.core.rows import Array

MAX_CATEGORIES = 256


def take_rows(data: Any, positions: Array) -> Any:
    """The rows of a frame, series, matrix, array or list at these positions."""
    table = nw.from_native(data, pass_through=True, eager_only=True, allow_series=True)
    if table is not data:
        return table[positions].to_native()
    if isinstance(data, list | tuple):
        return [data[position] for position in positions]
    if sparse.issparse(data):
        return data.tocsr()[positions]
    return (data if hasattr(data, "shape") else np.asarray(data))[positions]


def as_numbers(X: Any, remedy: str) -> Any:
    """X, with a frame's categories spread over 0/1 columns. Text is refused, with `remedy`."""
    if isinstance(X, list | tuple | np.ndarray | pd.Series) and isinstance(next(iter(X), 0), str):
        raise ValueError(f"X holds text, and numbers are needed. {remedy}")
    table = nw.from_native(X, pass_through=True, eager_only=True)
    if table is X or all(dtype.is_numeric() for dtype in table.schema.dtypes()):
        return X
    frame = pd.DataFrame({name: table.get_column(name).to_numpy() for name in table.columns})
    frame = frame.infer_objects()
    others = list(frame.select_dtypes(exclude="number"))
    for name in others:
        if frame[name].nunique() > MAX_CATEGORIES:
            raise ValueError(
                f"Column {name!r} is neither numbers nor a category: it has "
                f"{frame[name].nunique():,} distinct values. {remedy}"
            )
    return pd.get_dummies(frame, columns=others, dtype=float)
