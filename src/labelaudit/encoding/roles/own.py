"""The caller's own encoder, in place of the roles' encoders."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from labelaudit.core.hashing import matrix_keys
from labelaudit.core.rows import Array, Block
from labelaudit.encoding.marks import Marks
from labelaudit.encoding.number_style import NumberStyle
from labelaudit.encoding.roles.role import Column, ColumnEncoder


class OwnEncoder(ColumnEncoder):
    """The caller's transformer or function, given the usable columns with numbers parsed."""

    name = "the encoded columns"
    is_block = is_foreign = True

    def __init__(self, encoder: Any, columns: list[Column], sample: pd.DataFrame) -> None:
        from sklearn.base import clone  # slow to import

        self.columns = columns
        if hasattr(encoder, "fit"):
            encoder = clone(encoder, safe=False)
            encoder.fit(self._frame(sample))
        self.transform = getattr(encoder, "transform", encoder)
        if not callable(self.transform):
            raise TypeError("encoder must be a transformer, or a function of a pandas DataFrame.")
        self.width = self.read(sample.iloc[:2])[0].shape[1]

    @property
    def source(self) -> list[str]:
        return [column.name for column in self.columns]

    def read(self, chunk: pd.DataFrame) -> tuple[Block, Array]:
        block = self.transform(self._frame(chunk))
        block = block.tocsr() if sparse.issparse(block) else np.asarray(block, dtype=np.float64)
        if block.ndim != 2 or block.shape[0] != len(chunk):
            raise ValueError(
                f"encoder must give one row of features per row, but gave shape {block.shape} "
                f"for {len(chunk)} rows."
            )
        return block, matrix_keys(block)

    def marks(self, values: Block, keys: Array) -> Marks:
        return Marks.of(np.zeros_like(keys))  # its features are compared

    def _frame(self, chunk: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(
            {
                c.name: c.style.read(chunk[c.name])
                if isinstance(c.style, NumberStyle)
                else chunk[c.name]
                for c in self.columns
            },
            index=chunk.index,
        )
