"""Write a corrected copy of a file."""

from pathlib import Path

from labelaudit.io.file import FileTable
from labelaudit.io.table import Edits


def write_corrected(table: FileTable, draft: Path, column: str, edits: Edits) -> None:
    """Write to `draft` a copy of the file that differs only by `edits` to `column`."""
    table.copy_to(draft, column, edits)
    table.check_unchanged()
