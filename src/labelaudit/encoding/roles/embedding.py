"""The role "embedding"."""

from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.hashing import matrix_keys
from labelaudit.core.rows import Array
from labelaudit.core.strings import is_list
from labelaudit.encoding.cell_text import FEW_VALUES, PROBE
from labelaudit.encoding.roles.role import Column, ColumnEncoder, ColumnSample, Context


class EmbeddingEncoder(ColumnEncoder):
    """Lists of numbers of one length, as they are."""

    is_block = True

    @staticmethod
    def recognise(cells: ColumnSample) -> Column | None:
        length = _common_length(cells.column) if cells.column.dtype.kind == "O" else 0
        return Column(cells.name, "embedding", f"lists of {length} numbers") if length else None

    def __init__(self, column: Column, context: Context) -> None:
        self.name, self.width = column.name, _common_length(context.sample[column.name])

    def read(self, cells: pd.Series) -> tuple[Array, Array]:
        block = np.full((len(cells), self.width), np.nan, dtype=np.float32)
        for i, cell in enumerate(cells.tolist()):
            if (vector := _read_vector(cell)) is None:
                continue
            if len(vector) != self.width:
                raise ValueError(
                    f"Column {self.name!r} holds lists of {self.width} numbers, but one of "
                    f"{len(vector)} at position {cells.index[i]}. Correct it, or ignore the column."
                )
            block[i] = vector
        if np.isinf(block).any():
            raise ValueError(f"Column {self.name!r} contains infinity. Replace it.")
        return block, matrix_keys(block)


def _common_length(column: pd.Series) -> int:
    """The length of the first filled cells, if most are lists and all those agree; or else 0."""
    filled = column.dropna().iloc[:PROBE].tolist()
    probe = [cell for cell in filled if not isinstance(cell, str) or cell][:FEW_VALUES]
    lengths = [len(vector) for cell in probe if (vector := _read_vector(cell)) is not None]
    return lengths[0] if 2 * len(lengths) > len(probe) and len(set(lengths)) == 1 else 0


def _read_vector(cell: Any) -> Array | None:
    """A list of numbers, or one written as "[0.1, 0.2]"; None for anything else."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        cell = cell.translate(str.maketrans("[],", "   ")).split()
    try:
        return np.asarray(cell, dtype=np.float32).ravel() if is_list(cell) and len(cell) else None
    except (TypeError, ValueError):
        return None
