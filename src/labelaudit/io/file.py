"""What every table on disk has in common."""

from collections.abc import Iterator, Sequence
from copy import copy
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from labelaudit.core.rows import Array
from labelaudit.core.series import concatenated
from labelaudit.io.table import Batch, Edits, Progress, Table, edit_pandas, plain_columns, row_width

# A file whose parsed chunks fit in this many bytes is parsed once.
KEEP_BYTES = 500_000_000


class FileTable(Table):
    """A table on disk. Its chunks stay in memory between passes if they are small enough.

    An audit makes four or five passes, so this spares it most of the cost of parsing.
    """

    path: Path
    suffixes: ClassVar[tuple[str, ...]] = ()

    def __init__(self, path: Path, progress: Progress | None) -> None:
        super().__init__([])
        self.path = path.absolute()
        self.name = path.name
        self.progress = progress
        self._kept: list[Batch] | None = None
        self._too_large = False
        self._places: Array | None = None
        self._opened = self._stamp()

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"progress": None}

    def places(self, positions: ArrayLike) -> Array:
        if self._places is None:
            self.map(len, columns=[])
        return np.asarray(self._places)[super().places(positions)]

    def edited(self, column: str, edits: Edits) -> pd.DataFrame:
        whole = concatenated(self.map(plain_columns))
        return edit_pandas(whole, self.columns.index(column), edits)

    def copy_to(self, draft: Path, column: str, edits: Edits) -> None:
        """Write a copy of the file that differs only by `edits` to `column`."""
        raise NotImplementedError

    def read_alike(self, path: Path) -> "FileTable":
        """A copy of this file, read with the same header and dialect. Its chunks are not kept."""
        other = copy(self)
        FileTable.__init__(other, path, None)
        other.columns, other._too_large = self.columns, True
        return other

    def has_changed(self) -> bool:
        return self._stamp() != self._opened

    def check_unchanged(self) -> None:
        if self.has_changed():
            raise ValueError(f"{self.name} has changed since it was opened. Audit it again.")

    def _read(self) -> Iterator[tuple[Batch, Array, float | None]]:
        """Yield each chunk, the places of its rows, and the share of the file read so far."""
        raise NotImplementedError

    def _blocks(self, columns: Sequence[str] | None) -> Iterator[Batch]:
        if self._kept is not None:
            yield from self._kept
            return
        self.check_unchanged()
        kept: list[Batch] = []
        size, places = 0.0, [np.empty(0, np.int64)]
        for chunk, where, share in self._read():
            places.append(where)
            size += 0 if self._too_large else _bytes_of(chunk)
            # Judged by the first tenth, so that a large file does not fill the budget in vain.
            self._too_large |= size > KEEP_BYTES * min(1, 10 * (share or 1))
            kept = [] if self._too_large else [*kept, chunk]
            self._report(share)
            yield chunk
        self.check_unchanged()
        self._places = np.concatenate(places)
        self._kept = None if self._too_large else kept

    def _report(self, share: float | None) -> None:
        if self.progress:
            self.progress(f"Reading {self.name}", share)

    def _files(self) -> list[Path]:
        return [self.path]

    def _stamp(self) -> list[tuple[int, int]]:
        return [(stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, self._files())]


def _bytes_of(block: Batch) -> int:
    if isinstance(block, pa.Table):
        return block.get_total_buffer_size()
    in_lists = (row_width(block) - block.shape[1]) * len(block)
    return block.memory_usage(deep=True).sum() + 24 * in_lists  # pandas omits Python's floats
