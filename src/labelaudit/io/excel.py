"""One worksheet of an xlsx workbook. Formulas count as their stored results."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from labelaudit.core.extras import require
from labelaudit.core.rows import Array
from labelaudit.io.arrow import typed_column
from labelaudit.io.file import FileTable
from labelaudit.io.table import Edits, Progress, chunk_rows, nearest, unique_names
from labelaudit.io.text_file import HEAD_ROWS, extent, find_header, is_blank

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.worksheet.worksheet import Worksheet


class ExcelTable(FileTable):
    suffixes = (".xlsx", ".xlsm")
    place_name = "sheet row"

    def __init__(
        self,
        path: Path,
        progress: Progress | None,
        sheet: str | None,
        is_expected: Callable[[str], bool],
    ) -> None:
        super().__init__(path, progress)
        with self._open() as book:
            names = [page.title for page in book.worksheets]
            if sheet is not None and sheet not in names:
                raise ValueError(f"{self.name} has no sheet {sheet!r}. {nearest(sheet, names)}")
            heads = {
                name: list(islice(_rows(book[name]), HEAD_ROWS))
                for name in ([sheet] if sheet else names)
            }
        headers = {
            name: find_header(rows, is_expected)
            for name, rows in heads.items()
            if any(map(extent, rows))
        }
        if not headers:
            raise ValueError(f"{self.name} is empty.")
        named = (
            name
            for name, at in headers.items()
            if any(is_expected(str(cell).strip()) for cell in heads[name][at])
        )
        self.sheet = next(named, next(iter(headers)))
        self._top_rows = headers[self.sheet] + 1
        rows = heads[self.sheet][self._top_rows - 1 :]
        # A table need not start in column A. Notes to the right of its header are no part of it.
        self._left = min(
            next(at for at, cell in enumerate(row) if not is_blank(cell))
            for row in rows
            if extent(row)
        )
        self.columns = unique_names(rows[0][self._left : extent(rows[0])])

    def copy_to(self, draft: Path, column: str, edits: Edits) -> None:
        from labelaudit.io.excel_edit import copy_workbook  # needs openpyxl, which is optional

        by_row = dict(zip(self.places(list(edits)).tolist(), edits.values(), strict=True))
        number = self._left + self.columns.index(column) + 1
        copy_workbook(self.path, draft, self.sheet, number, by_row)

    def _read(self) -> Iterator[tuple[pd.DataFrame, Array, float | None]]:
        width = len(self.columns)
        with self._open() as book:
            total = book[self.sheet].max_row
            cut = (
                (number, (*row, *[None] * (self._left + width))[self._left : self._left + width])
                for number, row in enumerate(_rows(book[self.sheet]), 1)
                if number > self._top_rows
            )
            filled = (item for item in cut if extent(item[1]))
            while batch := list(islice(filled, chunk_rows(20 * width))):
                places, rows = zip(*batch, strict=True)
                columns = map(typed_column, zip(*rows, strict=True))
                chunk = pd.DataFrame(dict(zip(self.columns, columns, strict=True)))
                yield chunk, np.array(places), min(1, places[-1] / total) if total else None

    @contextmanager
    def _open(self) -> Iterator["Workbook"]:
        openpyxl = require("openpyxl", "excel", "Reading xlsx")
        try:
            with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
                book = openpyxl.load_workbook(self.path, read_only=True, data_only=True)
            with closing(book):
                yield book
        except (BadZipFile, KeyError, ParseError) as error:
            raise ValueError(
                f"{self.name} is not a whole xlsx workbook, or has a password ({error})."
            ) from None


def _rows(sheet: "Worksheet") -> Iterator[tuple[object, ...]]:
    sheet.reset_dimensions()  # some programs state a size that would cut the rows short
    return sheet.iter_rows(values_only=True)
