"""A Dask frame, whose rows stay on the workers."""

from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import date
from functools import partial
from itertools import accumulate, pairwise
from zlib import crc32

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.utils import has_known_categories
from dask.delayed import Delayed
from numpy.typing import ArrayLike

from labelaudit.core.dask_order import SteadyParts
from labelaudit.core.rows import Array
from labelaudit.io.table import (
    Edits,
    R,
    Table,
    as_frame,
    edit_pandas,
    edits_within,
    new_categories,
    new_cells,
    renamed,
)


class DaskTable(Table):
    """Each partition is a chunk, and stays on the workers. Chunks may be empty."""

    is_dask = True

    def __init__(self, frame: dd.DataFrame) -> None:
        super().__init__(frame.columns)
        self.frame = frame
        self._steady = SteadyParts(frame.to_delayed(), _as_numbers)

    def delayed(self, func: Callable[..., object], *per_row: Array) -> list[Delayed]:
        """As `map`, but each result is a Dask `delayed` that is not yet computed."""
        # One copy of the function in the graph, and Dask does not look inside it.
        job = dask.delayed(partial(_on_partition, func, self.columns), traverse=False)
        parts = self._spans() if per_row else [(part, slice(0)) for part in self._steady.parts]
        return [job(part, *(values[span] for values in per_row)) for part, span in parts]

    def map(
        self,
        func: Callable[..., R],
        *per_row: Array,
        columns: Sequence[str] | None = None,
        numbers: Collection[str] = (),
    ) -> list[R]:
        found = self._steady.compute(self.delayed(partial(_with_length, func, columns), *per_row))
        self._lengths = [length for length, _ in found]
        return [result for _, result in found]

    def like(
        self, frame: pd.DataFrame, positions: ArrayLike | None = None
    ) -> pd.DataFrame | dd.DataFrame:
        """A Dask frame for all rows, and a pandas one for a selection."""
        if positions is not None:
            ascending, order = np.unique(np.asarray(positions, np.int64), return_inverse=True)
            found = dask.compute(*(part.index[rows] for part, rows in self._locate(ascending)))
            index = found[0].append(list(found[1:])) if found else self.frame._meta.index
            return frame.set_axis(index[order])
        parts = [
            dask.delayed(pd.DataFrame.set_axis)(frame.iloc[span], part.index)
            for part, span in self._spans()
        ]
        return self._from_parts(parts, frame.iloc[:0].set_axis(self.frame._meta.index))

    def edited(self, column: str, edits: Edits) -> dd.DataFrame:
        at = self.columns.index(column)
        labels = self.frame._meta.iloc[:, at]
        # Known categories must be the same in every partition.
        known = isinstance(labels.dtype, pd.CategoricalDtype) and has_known_categories(labels)
        unseen = new_categories(labels, new_cells(edits)) if known else []
        parts = [
            dask.delayed(_edited)(
                part, at, edits_within(edits, span.start, span.stop - span.start), unseen
            )
            for part, span in self._spans()
        ]
        # Dask would otherwise turn lists, bytes, dates and decimals into text.
        with dask.config.set({"dataframe.convert-string": False}):
            return self._from_parts(parts, _edited(self.frame._meta, at, {}, unseen))

    def _blocks(self, columns: Sequence[str] | None) -> Iterator[pd.DataFrame]:
        """Bring the partitions to the client, one at a time."""
        return (renamed(part.compute(), self.columns) for part, _ in self._spans())

    def _pieces(self, ascending: Array) -> Iterator[pd.DataFrame]:
        found = dask.compute(*(part.take(rows) for part, rows in self._locate(ascending)))
        return (renamed(piece, self.columns) for piece in found)

    def _from_parts(self, parts: list[Delayed], meta: pd.DataFrame) -> dd.DataFrame:
        divisions = self.frame.divisions
        known = None not in divisions and len(divisions) == len(parts) + 1
        return dd.from_delayed(parts, meta, divisions if known else None, verify_meta=False)

    def _locate(self, ascending: Array) -> Iterator[tuple[Delayed, Array]]:
        for part, span in self._spans():
            low, high = np.searchsorted(ascending, [span.start, span.stop])
            if high > low:
                yield part, ascending[low:high] - span.start

    def _spans(self) -> list[tuple[Delayed, slice]]:
        """Each partition, and its place among all rows."""
        spans = [slice(*ends) for ends in pairwise(accumulate(self.lengths, initial=0))]
        return list(zip(self._steady.parts, spans, strict=True))


def _as_numbers(part: pd.DataFrame, rows: Array) -> Array:
    """These rows' floats as they are, and hashes of their other plain cells."""
    cells = part.iloc[rows].to_numpy(dtype=object)
    return np.frompyfunc(_as_number, 1, 1)(cells).astype(float)


def _as_number(cell: object) -> float:
    if isinstance(cell, float):
        return cell
    return crc32(ascii(cell).encode()) if isinstance(cell, str | int | date) else 0


def _edited(part: pd.DataFrame, column: int, edits: Edits, categories: list) -> pd.DataFrame:
    if categories:
        part = part.copy(deep=False)
        part.isetitem(column, part.iloc[:, column].cat.add_categories(categories))
    return edit_pandas(part, column, edits)


def _on_partition(
    func: Callable[..., R], names: list[str], part: pd.DataFrame, *per_row: Array
) -> R:
    return func(renamed(part, names).reset_index(drop=True), *per_row)


def _with_length(
    func: Callable[..., R], columns: Sequence[str] | None, chunk: pd.DataFrame, *per_row: Array
) -> tuple[int, R]:
    return len(chunk), func(as_frame(chunk, columns), *per_row)
