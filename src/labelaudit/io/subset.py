"""Some rows of a table, as a table."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from labelaudit.core.rows import Array
from labelaudit.io.table import Table


class SubsetTable(Table):
    def __init__(self, table: Table, ascending: Array) -> None:
        super().__init__(table.columns)
        self.name, self.path = table.name, table.path
        self._table, self._positions = table, ascending

    @property
    def n_rows(self) -> int:
        return len(self._positions)

    def chunks(
        self, columns: Sequence[str] | None = None, numbers: Collection[str] = ()
    ) -> Iterator[pd.DataFrame]:
        for chunk in self._table.chunks(columns, numbers):
            low, high = np.searchsorted(self._positions, [chunk.index.start, chunk.index.stop])
            if high > low:
                rows = chunk.take(self._positions[low:high] - chunk.index.start)
                yield rows.set_axis(pd.RangeIndex(low, high))

    def take(self, positions: ArrayLike) -> pd.DataFrame:
        positions = np.asarray(positions, dtype=np.int64)
        return self._table.take(self._positions[positions]).set_axis(positions)
