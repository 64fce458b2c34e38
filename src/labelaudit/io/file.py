"""What every table on disk has in common."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.io.cells import Cells
from labelaudit.io.table import (
    Block,
    Edits,
    Progress,
    Table,
    edit_pandas,
    plain_columns,
)

# A file whose parsed chunks fit in this many bytes is parsed once.
KEEP_BYTES = 500_000_000


class FileTable(Table):
    """A table on disk. Its chunks stay in memory between passes if they are small enough."""

    path: Path
    suffixes: ClassVar[tuple[str, ...]] = ()

    def __init__(self, path: Path, progress: Progress | None) -> None:
        super().__init__([])
        self.path = path.absolute()
        self.name = path.name
        self.progress = progress
        self._kept: list[Block] | None = None
        self._too_large = False
        self._places: Array | None = None
        self._opened = self._stamp()

    def places(self, positions: Any) -> Array:
        if self._places is None:
            self.map(len, columns=[])
        return np.asarray(self._places)[super().places(positions)]

    def edited(self, column: str, edits: Edits) -> pd.DataFrame:
        whole = pd.concat(self.map(plain_columns))
        return edit_pandas(whole, self.columns.index(column), edits)

    def copy_to(self, draft: Path, column: str, edits: Edits) -> None:
        """Write a copy of the file that differs only by `edits` to `column`."""
        raise NotImplementedError

    def has_changed(self) -> bool:
        return self._stamp() != self._opened

    def check_unchanged(self) -> None:
        if self.has_changed():
            raise ValueError(f"{self.name} has changed since it was opened. Audit it again.")

    def _read(self) -> Iterator[tuple[Block, Array, float | None]]:
        """Yield each chunk, the places of its rows, and the share of the file read so far."""
        raise NotImplementedError

    def _blocks(self, columns: Sequence[str] | None) -> Iterator[Block]:
        if self._kept is not None:
            yield from self._kept
            return
        self.check_unchanged()
        kept: list[Block] = []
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


def _bytes_of(block: Block) -> float:
    """The memory that a block holds. That of Python objects is estimated from some of them."""
    total = 0.0
    for _, cells in block.columns.items() if isinstance(block, Cells) else block.items():
        total += cells.nbytes
        if cells.dtype == object and len(cells):
            some = np.asarray(cells)[:: 1 + len(cells) // 50]
            total += len(cells) * sum(map(_object_bytes, some)) / len(some)
    return total


def _object_bytes(cell: Any) -> int:
    inside = 32 * len(cell) if isinstance(cell, list | dict) else getattr(cell, "nbytes", 0)
    return sys.getsizeof(cell) + inside
