"""Write a corrected copy of a file, and make sure that nothing else in it has changed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from labelaudit.io.delimited import DelimitedTable
from labelaudit.io.excel import ExcelTable
from labelaudit.io.file import FileTable
from labelaudit.io.image_folder import ImageFolderTable
from labelaudit.io.json_file import JsonLinesTable, JsonTable
from labelaudit.io.parquet import ParquetTable
from labelaudit.io.read_back import line_differences, row_differences
from labelaudit.io.table import Edits


def write_corrected(table: FileTable, draft: Path, column: str, edits: Edits) -> None:
    """Write to `draft` a copy of the file that differs only by `edits` to `column`.

    The copy is read back and compared with the input. Any other difference is a `ValueError` that
    says where it is, and the caller must then discard the draft, as `atomic_path` does.
    """
    table.copy_to(draft, column, edits)
    try:
        difference = next(_differences(table, draft, column, edits), None)
    except ValueError as error:
        difference = f"it could not be read again ({str(error).rstrip('.')})"
    table.check_unchanged()
    if difference is not None:
        raise ValueError(
            f"Nothing was written, because the corrected copy of {table.name} would differ from it "
            f"by more than the decisions: {difference}."
        )


def _differences(table: FileTable, draft: Path, column: str, edits: Edits) -> Iterator[str]:
    if isinstance(
        table, ExcelTable | ParquetTable | ImageFolderTable
    ):  # these hold more than their cells
        yield from table.differences(draft, column, edits)
        return
    copy: Any = table.read_alike(draft)
    yield from row_differences(table, copy, column, edits)
    if isinstance(table, DelimitedTable | JsonLinesTable):
        yield from line_differences(table, copy, edits)
    if isinstance(table, JsonTable):
        yield from table.record_differences(copy, column, edits)
