"""Check what callers pass as features and weights."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from labelaudit.core.rows import Array, Block, R, Rows, is_dask


def as_rows(X: Any) -> Rows:
    """See an array, sparse matrix, memory map, DataFrame or Dask collection as `Rows`."""
    if isinstance(X, Rows):
        return X
    columns = getattr(X, "column_names", getattr(X, "columns", None))
    names = None if columns is None else [str(name) for name in columns]
    if is_dask(X):
        from labelaudit.core.dask_rows import DaskRows

        if X.ndim != 2:
            raise ValueError(f"Expected a 2D array of rows and columns, got {X.ndim}D.")
        rows = DaskRows.from_array(X if names is None else X.to_dask_array(lengths=True), names)
        if 0 in rows.shape:
            raise ValueError(f"X is empty: its shape is {rows.shape}.")
        return rows
    from sklearn.utils import check_array  # slow to import

    try:
        X = check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X")
        if X.dtype.kind not in "biuf":
            X = X.astype(np.float64, casting="unsafe" if X.dtype == object else "safe")
    except (ValueError, np.exceptions.DTypePromotionError) as error:
        if isinstance(error, ValueError) and "string" not in str(error):
            raise
        raise ValueError(
            f"X must hold only numbers ({error}). For a table with categories, dates or text, "
            "use labelaudit.audit(table, label)."
        ) from None
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return Rows([X], names)


def check_cells(block: Block, names: Sequence[str] | None, *, allow_nan: bool = False) -> None:
    """Refuse infinity, and NaN unless allowed, naming the first column that holds one."""
    cells = block.data if sparse.issparse(block) else block
    if cells.dtype.kind != "f" or np.isfinite(cells).all():
        return
    faults = [(np.isinf, "infinity"), (np.isnan, "NaN")]
    for is_fault, fault in faults[:1] if allow_nan else faults:
        bad = is_fault(cells)
        if bad.any():
            column = (block.indices[bad] if sparse.issparse(block) else bad.nonzero()[1]).min()
            name = column if names is None else repr(names[column])
            raise ValueError(f"Column {name} of X contains {fault}. Replace it, or drop its rows.")


def checked(rows: Rows, func: Callable[..., R]) -> Callable[..., R]:
    """`func` for a pass over the rows, which first refuses a block that holds infinity."""
    return partial(_check_and_call, rows.names, func)


def _check_and_call(
    names: Sequence[str] | None, func: Callable[..., R], block: Block, *per_row: Any
) -> R:
    check_cells(block, names, allow_nan=True)
    return func(block, *per_row)


def as_weights(sample_weight: Any, n_rows: int) -> Array:
    """One finite weight of at least 0 for each row."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero; at least one weight must be positive.")
    return weights
