"""A Parquet file, or a folder of Parquet parts."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cache, reduce
from operator import and_
from pathlib import Path
from urllib.parse import unquote

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from numpy.typing import ArrayLike

from labelaudit.core.rows import Array
from labelaudit.io.file import FileTable
from labelaudit.io.frames import edit_frame
from labelaudit.io.table import Edits, Progress, chunk_rows, edits_within, unique_names

UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


class ParquetTable(FileTable):
    """Folders named `key=value` give their rows a column, as in Hive."""

    suffixes = (".parquet", ".pq", ".parq")

    def __init__(self, path: Path, progress: Progress | None) -> None:
        super().__init__(path, progress)
        self._parts = self._files()
        if not self._parts:
            raise ValueError(f"The folder {path} has no Parquet files.")
        self._counts = [self._open(part).metadata.num_rows for part in self._parts]
        schemas = [self._open(part).schema_arrow for part in self._parts]
        self._stored = [name for name in schemas[0].names if not UNNAMED_INDEX.fullmatch(name)]
        for part, schema in zip(self._parts, schemas, strict=True):
            odd = set(self._stored).symmetric_difference(schema.names)
            if odd := {name for name in odd if not UNNAMED_INDEX.fullmatch(name)}:
                raise ValueError(f"{part.name} and {self._parts[0].name} differ in {min(odd)!r}.")
        folders = self._parts[0].relative_to(self.path).parent.parts
        keys = [unquote(name.partition("=")[0]) for name in folders if "=" in name]
        # As text, so that the folders 01 and 1 stay apart.
        self._hive = ds.HivePartitioning(pa.schema(dict.fromkeys(keys, pa.string())))
        self._keys = [key for key in keys if key not in self._stored]
        self.columns = unique_names(self._stored + self._keys)

    @property
    def n_rows(self) -> int:
        return sum(self._counts)

    def places(self, positions: ArrayLike) -> Array:
        return np.asarray(positions, dtype=np.int64)

    def copy_to(self, draft: Path, column: str, edits: Edits) -> None:
        name = (self._stored + self._keys)[self.columns.index(column)]
        start = 0
        for part, length in zip(self._parts, self._counts, strict=True):
            self._copy_part(part, draft, name, edits_within(edits, start, length))
            start += length

    def _copy_part(self, part: Path, draft: Path, name: str, edits: Edits) -> None:
        target = draft / part.relative_to(self.path)
        if not edits:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(part, target)
            return
        file, start = self._open(part), 0
        codec = file.metadata.row_group(0).column(0).compression.replace("UNCOMPRESSED", "NONE")
        with ExitStack() as stack:

            @cache
            def writer(path: Path) -> pq.ParquetWriter:
                path.parent.mkdir(parents=True, exist_ok=True)
                opened = pq.ParquetWriter(path, file.schema_arrow, compression=codec)
                return stack.enter_context(opened)

            for rows in self._batches(part):
                within = edits_within(edits, start, len(rows))
                start += len(rows)
                if name in self._stored:
                    at = rows.schema.get_field_index(name)
                    rows = edit_frame(nw.from_native(rows), at, within).to_native()
                    writer(target).write_table(rows)
                    continue
                # The label is in the folder's name, so relabelled rows move to another folder.
                writer(target).write_table(rows.take(np.delete(np.arange(len(rows)), list(within))))
                for row, label in within.items():
                    if label is not None:
                        moved = draft / self._moved(part, name, str(label))
                        writer(moved).write_table(rows.slice(row, 1))

    def _moved(self, part: Path, key: str, label: str) -> Path:
        """The file for rows of `part` whose folder `key=...` changes to `key=label`."""
        values = {**self._folder_values(part), key: label}
        terms = (
            ds.field(k).is_null() if v is None else ds.field(k) == v for k, v in values.items()
        )
        folder, _ = self._hive.format(reduce(and_, terms))
        return Path(folder, f"{part.stem}-from-{self._parts.index(part)}{part.suffix}")

    def _blocks(self, columns: Sequence[str] | None) -> Iterator[pa.Table]:
        """Parquet is quick to read by column, so nothing is kept between passes."""
        self.check_unchanged()
        names = dict(zip(self.columns, self._stored + self._keys, strict=True))
        wanted = list(
            dict.fromkeys(self.columns if columns is None else columns or self.columns[:1])
        )
        done, total = 0, self.n_rows
        for part in self._parts:
            values = self._folder_values(part)
            stored = [names[name] for name in wanted if names[name] not in self._keys]
            for rows in self._batches(part, stored):
                for key in self._keys:
                    rows = rows.append_column(
                        key, pa.repeat(pa.scalar(values.get(key), pa.string()), len(rows))
                    )
                done += len(rows)
                self._report(done / total)
                yield rows.select([names[x] for x in wanted]).rename_columns(wanted)

    def _batches(self, part: Path, columns: list[str] | None = None) -> Iterator[pa.Table]:
        with self._open(part) as file:
            if not file.metadata.num_rows:
                return
            group = file.metadata.row_group(0)
            numbers = sum(group.column(at).num_values for at in range(group.num_columns))
            size = chunk_rows(max(numbers, group.total_byte_size / 8) / max(group.num_rows, 1))
            for batch in file.iter_batches(size, columns=columns):
                yield pa.Table.from_batches([batch])

    def _open(self, part: Path) -> pq.ParquetFile:
        try:
            return pq.ParquetFile(part, buffer_size=1 << 20, pre_buffer=False)
        except ValueError as error:
            raise ValueError(f"{part.name} is not a whole Parquet file: {error}") from None

    def _folder_values(self, part: Path) -> dict[str, str | None]:
        return ds.get_partition_keys(self._hive.parse(part.relative_to(self.path).as_posix()))

    def _files(self) -> list[Path]:
        if not self.path.is_dir():
            return [self.path]
        # With a schema given, no file is opened.
        found = map(Path, ds.dataset(self.path, schema=pa.schema([])).files)
        parts = [part for part in found if part.suffix.lower() in self.suffixes]
        # Numbers in names count as numbers: part 2 comes before part 10.
        return sorted(parts, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(20), p.as_posix()))
