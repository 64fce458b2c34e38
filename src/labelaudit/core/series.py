"""Two steps on pandas columns, in forms that are quiet in pandas 2 as well as 3."""

import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd

from labelaudit.core.records import Array


def factorized(column: pd.Series, *, keep_gaps: bool = False) -> tuple[Array, Any]:
    """As `pd.factorize`, but the values are an array: an index cannot hold float16."""
    is_numpy = type(column.array) is pd.arrays.NumpyExtensionArray
    cells = column.to_numpy() if is_numpy else column.array
    return pd.factorize(cells, use_na_sentinel=not keep_gaps)


def concatenated(pieces: Sequence[Any], **options: bool) -> Any:
    """As `pd.concat`. Either type will do for a column that is empty in some pieces."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return pd.concat(pieces, **options)
