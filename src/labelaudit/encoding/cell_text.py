"""The cells of a column of any type, as text."""

import numpy as np
import pandas as pd

from labelaudit.core.records import Array
from labelaudit.core.series import factorized
from labelaudit.core.strings import fold, is_list

# A column is of a kind if this share of its cells is, and has few values up to this number.
MOSTLY = 0.9
FEW_VALUES = 20
# Cells looked at to learn how a column is written.
PROBE = 500
# In a column of numbers or dates these stand for a gap. Labels and categories keep them.
GAP_WORDS = frozenset(
    ["", "-", "--", ".", "?", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "unknown"]
)


def distinct_texts(column: pd.Series) -> tuple[Array, list[str]]:
    """Each row's place in a list of the distinct cells as text, which ends with "" for gaps."""
    try:
        codes, values = factorized(column)
    except (TypeError, NotImplementedError):  # lists and records cannot be hashed
        codes, values = pd.factorize(np.array([_as_text(v) for v in column.tolist()], dtype=object))
    texts = [value if type(value) is str else _as_text(value) for value in values.tolist()]
    return np.where(codes < 0, len(texts), codes), [*texts, ""]


def fold_all(texts: list[str]) -> Array:
    return np.array([fold(text) for text in texts], dtype=object)


def _as_text(cell: object) -> str:
    if is_list(cell):
        return " ".join(map(str, cell))
    if cell is None or cell is pd.NA:
        return ""
    if isinstance(cell, float):
        # pandas turns whole numbers into floats beside a gap; other libraries do not.
        return "" if np.isnan(cell) else str(cell).removesuffix(".0")
    return str(cell)
