"""Open a frame, a file or a folder as a `Table`."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import narwhals as nw
import pandas as pd

from labelaudit.io import json_file
from labelaudit.io.compression import compression_of
from labelaudit.io.delimited import DelimitedTable
from labelaudit.io.excel import ExcelTable
from labelaudit.io.foreign import refuse_by_content, refuse_by_suffix
from labelaudit.io.frames import DictTable, NarwhalsTable, PandasTable
from labelaudit.io.header import NameTest, check_header
from labelaudit.io.hugging_face import DatasetTable, is_dataset
from labelaudit.io.image_folder.folder import LABEL, ImageFolderTable
from labelaudit.io.image_folder.listing import HIDDEN, Listing
from labelaudit.io.nested_frame import with_nested_label
from labelaudit.io.parquet import ParquetTable
from labelaudit.io.table import Progress, Table

__all__ = ["LABEL", "Progress", "Table", "label_column", "open_table"]


def open_table(
    source: object,
    *,
    encoding: str | None = None,
    sep: str | None = None,
    sheet: str | None = None,
    header: int | None = None,
    progress: Progress | None = None,
    expect: str | Callable[[str], bool] | None = None,
    version: int = 2,
) -> Table:
    """Return a view of `source` that is read in chunks.

    Parameters
    ----------
    source : frame, path or Table
        A pandas, polars, pyarrow or Dask frame; a dict of columns; a Hugging Face dataset; a CSV,
        TSV, xlsx, Parquet or JSON file; or a folder of Parquet parts, or of images.
    encoding, sep : str, optional
        For text files. Detected by default.
    sheet : str, optional
        The worksheet of a workbook. By default, the first that has the `expect` column.
    header : int or False, optional
        The line or worksheet row of the header, counted from 1. With False there is none, and the
        columns are named `column 1`, `column 2` and so on. Detected by default.
    progress : callable, optional
        Called as `progress(stage, share)` while a file is read, with a share from 0 to 1.
    expect : str or callable, optional
        The name of a column, or a test for one, that tells the header from a title above it.
        If it is a nested field, the columns are all the nested fields, under dotted names.
    version : {1, 2}, default=2
        With 1, the rows, names and cells are those that version-1 review sheets were made from,
        even if `source` is a `Table` that was opened otherwise.
    """
    if isinstance(source, Table):
        if source.version <= version or source.origin is None:
            return source
        options: dict[str, Any] = source.read_options | {"progress": progress, "expect": expect}
        return open_table(source.origin, version=version, **options)
    check_header(header)
    is_expected = _name_test(expect)
    asked: dict[str, Any] = {"encoding": encoding, "sep": sep, "sheet": sheet, "header": header}
    if isinstance(source, str | os.PathLike):
        table = _file_table(Path(source).expanduser(), progress, is_expected, version, **asked)
        table.read_options = {name: x for name, x in asked.items() if x not in (None, "")}
        table.origin = table.path
    else:
        table = _frame_table(source)
        table.version = version
        if expect is not None and (nested := with_nested_label(table, is_expected)) is not table:
            table, nested.origin = nested, source
    table.version = version
    return table


def _name_test(expect: str | NameTest | None) -> NameTest:
    if callable(expect):
        return expect
    return lambda name: expect is not None and name.casefold() == str(expect).strip().casefold()


def _frame_table(frame: object) -> Table:
    if isinstance(frame, pd.DataFrame):
        return PandasTable(frame)
    if is_dataset(frame):
        return DatasetTable(frame)
    if isinstance(frame, Mapping):
        if frame and all(map(is_dataset, frame.values())):
            raise TypeError(f"Choose one split of the dataset, as in data[{next(iter(frame))!r}].")
        return DictTable(frame)
    if nw.dependencies.is_dask_dataframe(frame):
        from labelaudit.io.dask_frame import DaskTable  # Dask is optional

        return DaskTable(frame)
    wrapped = nw.from_native(frame, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        wrapped = wrapped.collect()
    if not isinstance(wrapped, nw.DataFrame):
        raise TypeError(
            "Expected a pandas, polars, pyarrow or Dask table, a dict of columns, a Hugging Face "
            f"dataset or a path, got {type(frame).__name__}. For arrays, use RateReductionAuditor."
        )
    return NarwhalsTable(wrapped)


def _folder_table(
    path: Path, progress: Progress | None, is_expected: NameTest, version: int
) -> Table:
    """Where there are both, Parquet files that have the expected column count, and else images."""
    listing = Listing.of(path)
    if not listing.stamps or version == 1:
        return ParquetTable(path, progress, version)
    names = (parts[-1].lower() for parts, why in listing.others.items() if why != HIDDEN)
    if any(name.endswith(ParquetTable.suffixes) for name in names):
        with suppress(ValueError):
            if any(map(is_expected, (table := ParquetTable(path, progress, version)).columns)):
                return table
    return ImageFolderTable(listing, progress)


def label_column(table: Table) -> str:
    """The column of labels, where the caller has named none."""
    if not isinstance(table, ImageFolderTable):
        raise TypeError(
            f"Name the column of labels in {table.name} (label, --label). Only a folder of images "
            "needs none."
        )
    return LABEL


def _file_table(
    path: Path,
    progress: Progress | None,
    is_expected: NameTest,
    version: int,
    *,
    encoding: str | None,
    sep: str | None,
    sheet: str | None,
    header: int | None,
) -> Table:
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    if not (path.is_file() or path.is_dir()):
        raise ValueError(f"{path} is a pipe or a device. Save the table to a file first.")
    if path.is_dir():
        return _folder_table(path, progress, is_expected, version)
    suffix = (Path(path.stem) if compression_of(path) else path).suffix.lower()
    refuse_by_suffix(path, suffix, version)
    if compression_of(path) and suffix in ParquetTable.suffixes + ExcelTable.suffixes:
        raise ValueError(f"Unpack {path.name} first, or drop {path.suffix} if it is not packed.")
    if suffix in ParquetTable.suffixes:
        return ParquetTable(path, progress, version)
    if suffix in ExcelTable.suffixes:
        return ExcelTable(path, progress, sheet, is_expected, version, header)
    if suffix in json_file.SUFFIXES:
        return json_file.json_table(path, progress, encoding, is_expected, version)
    # Any text can be taken for CSV, so other formats are looked for only if that leads nowhere.
    try:
        table = DelimitedTable(path, progress, encoding, sep, is_expected, header, version)
    except ValueError:
        refuse_by_content(path)
        raise
    if version > 1 and not any(map(is_expected, table.columns)):
        refuse_by_content(path)
    return table
