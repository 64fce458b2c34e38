"""Turn labels into class numbers and back, in the caller's own values and dtype."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from labelaudit.core.rows import Array
from labelaudit.core.validation import is_dask

MISSING = -1


@dataclass(frozen=True)
class Classes:
    """The distinct labels, sorted: a numpy array, or a pandas one if the caller's was."""

    values: Any

    def __len__(self) -> int:
        return len(self.values)

    def decode(self, codes: Array) -> Any:
        """The labels for class numbers."""
        return self.values.take(codes)

    def encode(self, labels: Any, n_rows: int) -> Array:
        """Class numbers for more labels: `MISSING` for none, `len(self)` for an unknown one."""
        classes, codes = encode_labels(labels, n_rows)
        known = {label: code for code, label in enumerate(self.values.tolist())}
        table = [known.get(label, len(self)) for label in classes.values.tolist()]
        return np.array([*table, MISSING], dtype=np.int32)[codes]


def encode_labels(labels: Any, n_rows: int, name: str = "y") -> tuple[Classes, Array]:
    """Return the classes and each row's class number, `MISSING` where it has no label."""
    values = _as_vector(labels, name)
    if len(values) != n_rows:
        raise ValueError(
            f"Inconsistent numbers of samples: X has {n_rows} rows but {name} has {len(values)}."
        )
    codes, distinct = pd.factorize(values)
    if isinstance(values, np.ndarray):
        distinct = distinct.astype(values.dtype)
    plain = np.asarray(distinct)
    try:
        order = np.argsort(plain, kind="stable")
    except TypeError:  # numbers mixed with text
        order = np.argsort(plain.astype(str), kind="stable")
    renumber = np.append(np.argsort(order), MISSING).astype(np.int32)
    return Classes(distinct.take(order)), renumber[codes]


def require_labels(codes: Array) -> None:
    """Refuse missing labels, for the quantities that are defined only without them."""
    missing = np.flatnonzero(codes == MISSING)
    if len(missing):
        raise ValueError(
            f"{len(missing)} rows have no label (the first is row {missing[0]}). Drop them first."
        )


def _as_vector(labels: Any, name: str) -> Any:
    if labels is None:
        raise ValueError(f"This requires {name} to be passed, but the target {name} is None.")
    if is_dask(labels):
        labels = labels.compute()
    if isinstance(labels, pd.Series | pd.Index):
        labels = labels.to_numpy() if isinstance(labels.dtype, np.dtype) else labels.array
    if isinstance(labels, pd.api.extensions.ExtensionArray):
        return labels
    for to_list in ("to_list", "to_pylist"):  # polars and pyarrow turn integers with gaps to floats
        if hasattr(labels, to_list) and _has_gaps(labels):
            labels = getattr(labels, to_list)()
    values = np.asarray(labels)
    if isinstance(labels, list | tuple) and values.dtype.kind in "Uf":
        # numpy would turn ["a", nan] and ["a", 1] into text, and round integers beside a NaN.
        mixed = np.asarray(labels, dtype=object)
        if pd.api.types.infer_dtype(mixed.ravel(), skipna=False) not in ("string", "floating"):
            values = mixed
    if values.ndim == 2 and values.shape[1] == 1:
        warnings.warn(
            f"A column-vector y was passed when a 1d array was expected; {name} is flattened.",
            DataConversionWarning,
            stacklevel=4,
        )
        values = values.ravel()
    if values.ndim != 1:
        raise ValueError(f"{name} should be a 1d array of one label per row, got {values.shape}.")
    return values


def _has_gaps(column: Any) -> bool:
    gaps = getattr(column, "null_count", 0)
    return bool(gaps() if callable(gaps) else gaps)
