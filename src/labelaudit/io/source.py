"""Open a frame, a file or a folder as a `Table`."""

import os
from collections.abc import Callable
from pathlib import Path

from labelaudit.io.delimited import DelimitedTable
from labelaudit.io.excel import ExcelTable
from labelaudit.io.frames import frame_table
from labelaudit.io.json_lines import JsonLinesTable
from labelaudit.io.parquet import ParquetTable
from labelaudit.io.table import Progress, Table

__all__ = ["Progress", "Table", "open_table"]

UNREADABLE = {
    *(".xls", ".xlsb", ".ods", ".numbers", ".feather", ".arrow", ".npy", ".npz", ".pkl"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip"),
}


def open_table(
    source: object,
    *,
    encoding: str | None = None,
    sep: str | None = None,
    sheet: str | None = None,
    progress: Progress | None = None,
    expect: str | Callable[[str], bool] | None = None,
) -> Table:
    """Return a view of `source` that is read in chunks.

    Parameters
    ----------
    source : frame, path or Table
        A pandas, polars, pyarrow or Dask frame; a CSV, TSV, xlsx, Parquet or JSON Lines file; or
        a folder of Parquet parts.
    encoding, sep : str, optional
        For text files. Detected by default.
    sheet : str, optional
        The worksheet of a workbook. By default, the first that has the `expect` column.
    progress : callable, optional
        Called as `progress(stage, share)` while a file is read, with a share from 0 to 1.
    expect : str or callable, optional
        The name of a column, or a test for one, that tells the header from a title above it.
    """
    if isinstance(source, Table):
        return source
    if not isinstance(source, str | os.PathLike):
        return frame_table(source)
    path = Path(source).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    if not (path.is_file() or path.is_dir()):
        raise ValueError(f"{path} is a pipe or a device. Save the table to a file first.")

    def is_expected(name: str) -> bool:
        if callable(expect):
            return expect(name)
        return expect is not None and name.casefold() == str(expect).strip().casefold()

    suffix = path.suffix.lower()
    if path.is_dir() or suffix in ParquetTable.suffixes:
        table: Table = ParquetTable(path, progress)
    elif suffix in ExcelTable.suffixes:
        table = ExcelTable(path, progress, sheet, is_expected)
    elif suffix in JsonLinesTable.suffixes:
        table = JsonLinesTable(path, progress, encoding)
    elif suffix in UNREADABLE:
        formats = "CSV, TSV, xlsx, Parquet or JSON Lines"
        raise ValueError(f"Cannot read {suffix} files. Save {path.name} as {formats}.")
    else:
        table = DelimitedTable(path, progress, encoding, sep, is_expected)
    asked = {"encoding": encoding, "sep": sep, "sheet": sheet}
    table.read_options = {name: value for name, value in asked.items() if value}
    return table
