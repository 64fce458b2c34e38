"""The files of a Parquet table, and the values that their folders' names stand for."""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.parquet as pq

from labelaudit.io.arrow_types import without_views
from labelaudit.io.table import chunk_rows

SUFFIXES = (".parquet", ".pq", ".parq")
# In these tables a log says which files count. The others hold deleted or outdated rows.
TABLE_LOGS = {
    "_delta_log": "a Delta Lake table",
    ".hoodie": "a Hudi table",
    "metadata/*.metadata.json": "an Iceberg table",
    "snapshot/LATEST": "a Paimon table",
    "_spark_metadata": "the output of a Spark stream",
    "*/_orc_acid_version": "a transactional Hive table",
}


class PartFile(NamedTuple):
    """One Parquet file."""

    path: Path
    name: Path  # its path inside the table's folder; "." if it is the whole table
    start: int  # the position of its first row in the table
    n_rows: int
    schema: pa.Schema
    folders: dict[str, str | None]  # from the folders named `key=value` above it


def list_files(root: Path) -> list[Path]:
    """The files of a table, in order, without bookkeeping: names that start with . or _."""
    if not root.is_dir():
        return [root]
    import pyarrow.dataset as ds  # slow to import

    found = map(Path, ds.dataset(root, schema=pa.schema([])).files)  # a schema: no file is opened
    # Numbers in names count as numbers: part 2 comes before part 10.
    return sorted(found, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(20), p.as_posix()))


def find_parts(root: Path, *, by_suffix: bool = False) -> list[PartFile]:
    """The Parquet files at `root`. Unless `by_suffix`, their first bytes identify them too."""
    import pyarrow.dataset as ds  # slow to import

    paths = [
        path
        for path in list_files(root)
        if path == root or path.suffix.lower() in SUFFIXES or (not by_suffix and _is_parquet(path))
    ]
    if not paths:
        raise ValueError(f"The folder {root} has no Parquet files, and no images.")
    keys = filter(None, map(_key, paths[0].relative_to(root).parent.parts))
    # As text, so that the folders 01 and 1 stay apart.
    hive = ds.HivePartitioning(pa.schema(dict.fromkeys(keys, pa.string())))
    parts, start = [], 0
    for path in paths:
        name = path.relative_to(root)
        values = ds.get_partition_keys(hive.parse(name.as_posix()))
        folders = {key: values.get(key) for key in hive.schema.names}
        with open_part(path) as file:
            parts.append(
                PartFile(path, name, start, file.metadata.num_rows, file.schema_arrow, folders)
            )
        start += parts[-1].n_rows
    return parts


def open_part(path: Path, int96_unit: str = "us") -> pq.ParquetFile:
    """Open a file. Spark's INT96 times would overflow in nanoseconds, as 9999-12-31 does."""
    try:
        return pq.ParquetFile(
            path, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit=int96_unit
        )
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise ValueError(
            f"{path.name} is not a whole Parquet file, or is encrypted: {error}"
        ) from None


def read_batches(
    path: Path, columns: list[str] | None = None, int96_unit: str = "us"
) -> Iterator[pa.Table]:
    """Yield a file's rows in chunks, none of which spans two row groups."""
    with open_part(path, int96_unit) as file:
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            numbers = sum(group.column(at).num_values for at in range(group.num_columns))
            size = chunk_rows(max(numbers, group.total_byte_size / 8) / max(group.num_rows, 1))
            try:
                for batch in file.iter_batches(size, [number], columns):
                    rows = pa.Table.from_batches([batch])
                    plain = without_views(rows.schema)
                    yield rows if plain == rows.schema else rows.cast(plain)
            except (pa.ArrowException, OSError) as error:
                raise ValueError(f"Cannot read {path.name}: {error}") from None


def int96_columns(path: Path) -> list[str]:
    """The columns that hold INT96 times, at any depth."""
    with open_part(path, "us") as coarse, open_part(path, "ns") as fine:
        pairs = zip(coarse.schema_arrow, fine.schema_arrow, strict=True)
        return [field.name for field, other in pairs if field.type != other.type]


def in_folder(name: Path, key: str, value: str) -> Path:
    """A part's name, with the folder `key=value` in place of its own folder for that key."""
    folders = [
        f"{folder.partition('=')[0]}={quote(value, safe='')}" if _key(folder) == key else folder
        for folder in name.parent.parts
    ]
    return Path(*folders, name.name)


def _key(folder: str) -> str | None:
    return unquote(folder.partition("=")[0]) if "=" in folder else None


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def refuse_table_logs(root: Path) -> None:
    """Look in the folder, below it, and above it if it may be one partition of a table."""
    names = [path.relative_to(root) for path in list_files(root)]
    below = {root / folder for name in names for folder in name.parents}
    inner = takewhile(lambda p: "=" in p.name or p.name == "data", [root, *root.parents])
    for folder in sorted({root, *below, *(partition.parent for partition in inner)}):
        for pattern, kind in TABLE_LOGS.items():
            if any(folder.glob(pattern)):
                raise ValueError(
                    f"{folder} is {kind}, whose Parquet files may hold deleted rows. Load it with "
                    "its own library and pass the frame, or export it as plain Parquet."
                )
