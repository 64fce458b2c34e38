"""A Parquet file, or a folder of Parquet parts."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from labelaudit.core.rows import Array
from labelaudit.io.file import FileTable
from labelaudit.io.parquet.part_check import parquet_differences
from labelaudit.io.parquet.parts import (
    SUFFIXES,
    PartFile,
    find_parts,
    list_files,
    read_batches,
    refuse_table_logs,
)
from labelaudit.io.parquet.rewrite import copy_parquet
from labelaudit.io.table import Edits, Progress, unique_names

UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
# Row groups are joined up to this size, since every chunk has a fixed cost.
SMALL_CHUNK_BYTES = 1 << 20


class ParquetTable(FileTable):
    """Folders named `key=value` give their rows a column, as in Hive."""

    suffixes = SUFFIXES

    def __init__(self, path: Path, progress: Progress | None, version: int = 2) -> None:
        super().__init__(path, progress)
        # Version-1 keys were made from exactly the files with a suffix, and from overflowed times.
        if version > 1 and self.path.is_dir():
            refuse_table_logs(self.path)
        self._parts = find_parts(self.path, by_suffix=version == 1)
        self._int96_unit = "ns" if version == 1 else "us"
        first = self._parts[0]
        self._stored = _data_columns(first)
        for part in self._parts:
            if odd := set(self._stored).symmetric_difference(_data_columns(part)):
                raise ValueError(f"{part.path.name} and {first.path.name} differ in {min(odd)!r}.")
        keys = [key for key in first.folders if key not in self._stored]
        self.columns = unique_names(self._stored + keys)
        self._names = dict(zip(self.columns, self._stored + keys, strict=True))

    @property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self._parts)

    def places(self, positions: ArrayLike) -> Array:
        return np.asarray(positions, dtype=np.int64)

    def copy_to(self, draft: Path, column: str, edits: Edits) -> None:
        copy_parquet(self.path, self._parts, draft, self._names[column], edits)

    def differences(self, draft: Path, column: str, edits: Edits) -> Iterator[str]:
        """Yield what is in `draft` that is not this table with `edits`."""
        return parquet_differences(self.path, self._parts, draft, self._names[column], edits)

    def _advice(self, wanted: str) -> str:
        holder = next((name for name in self.columns if wanted.startswith(f"{name}.")), None)
        if holder is None:
            return super()._advice(wanted)
        return (
            f"A field inside a Parquet column, here {holder!r}, is not supported. Load the file "
            "with pandas.read_parquet and audit the frame, or save it as JSON Lines."
        )

    def _blocks(self, columns: Sequence[str] | None) -> Iterator[pa.Table]:
        """Parquet is quick to read by column, so nothing is kept between passes."""
        self.check_unchanged()
        wanted = list(dict.fromkeys(self.columns if columns is None else columns))
        wanted = wanted or self.columns[:1]  # to count the rows
        names = [self._names[name] for name in wanted]
        stored = set(self._stored).intersection(names)
        done, total = 0, self.n_rows
        for part in self._parts:
            for rows in _joined(self._batches(part, list(stored))):
                cells = [
                    rows[name]
                    if name in stored
                    else pa.repeat(pa.scalar(part.folders[name], pa.string()), len(rows))
                    for name in names
                ]
                done += len(rows)
                self._report(done / total)
                yield pa.table(cells, wanted)

    def _batches(self, part: PartFile, stored: list[str]) -> Iterator[pa.Table]:
        if stored:
            return read_batches(part.path, stored, self._int96_unit)
        return iter([pa.table({"": pa.nulls(part.n_rows)})])  # Arrow forgets rows without columns

    def _files(self) -> list[Path]:
        return list_files(self.path)


def _data_columns(part: PartFile) -> list[str]:
    names = part.schema.names
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"{part.path.name} has two columns named {repeated!r}. Rename one.")
    return [name for name in names if not UNNAMED_INDEX.fullmatch(name)]


def _joined(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    waiting, size = [], 0
    for rows in batches:
        waiting.append(rows)
        size += rows.get_total_buffer_size() + len(rows)  # nulls take no space
        if size >= SMALL_CHUNK_BYTES:
            yield pa.concat_tables(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.concat_tables(waiting)
