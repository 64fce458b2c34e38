"""One worksheet of an xlsx workbook. Formulas count as their stored results.

The modules that open a workbook need openpyxl, which is optional, so they are imported when used.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from labelaudit.core.extras import require
from labelaudit.core.rows import Array
from labelaudit.core.strings import nearest
from labelaudit.io.arrow import typed_column
from labelaudit.io.excel.escapes import unescape_text
from labelaudit.io.file import FileTable
from labelaudit.io.header import HEAD_ROWS, extent, find_header, is_blank, lacks_header
from labelaudit.io.table import Edits, Progress, chunk_rows, unique_names

if TYPE_CHECKING:
    from openpyxl import Workbook

    from labelaudit.io.excel.book import SheetArea

Cells = list[object]


class ExcelTable(FileTable):
    suffixes = (".xlsx", ".xlsm")
    place_name = "sheet row"

    def __init__(
        self,
        path: Path,
        progress: Progress | None,
        sheet: str | None,
        is_expected: Callable[[str], bool],
        version: int = 2,
        header: int | None = None,
    ) -> None:
        super().__init__(path, progress)
        # Version-1 keys were made with no regard to hidden sheets, merged cells or escaped text.
        self._as_shown = version > 1
        with self._open() as book:
            names = [page.title for page in book.worksheets]
            hidden = {page.title for page in book.worksheets if page.sheet_state != "visible"}
            if sheet is not None and sheet not in names:
                raise ValueError(f"{self.name} has no sheet {sheet!r}. {nearest(sheet, names)}")
            choices = sorted(names, key=lambda name: self._as_shown and name in hidden)
            heads = {
                name: list(islice(self._rows(book, name), (header or 0) + HEAD_ROWS))
                for name in ([sheet] if sheet else choices)
            }
        headers = {
            name: find_header(rows, is_expected, version) if header is None else max(header - 1, 0)
            for name, rows in heads.items()
            if any(map(extent, rows[header - 1 : header] if header else rows))
        }
        if not headers:
            raise ValueError(f"{self.name} is empty{f' in row {header}' if header else ''}.")
        named = (
            name
            for name, at in headers.items()
            if any(is_expected(str(cell).strip()) for cell in heads[name][at])
        )
        self.sheet_names, self.expected_sheets = names, list(named)
        self.sheet = next(iter(self.expected_sheets or headers))
        if sheet is None and len(names) > 1:
            kind = "hidden worksheet" if self.sheet in hidden else "worksheet"
            self.note(f"Read the {kind} {self.sheet!r}. For another, pass sheet= (--worksheet).")
        self._top_rows = headers[self.sheet] + 1
        rows = heads[self.sheet][self._top_rows - 1 :]
        # A table need not start in column A. Notes to the right of its header are no part of it.
        self._left = min(
            next(at for at, cell in enumerate(row) if not is_blank(cell))
            for row in rows
            if extent(row)
        )
        rows = [row[self._left :] for row in rows]
        where = f"{self.name}, row {self._top_rows}"
        detect = header is None and version > 1
        if header is False or (detect and lacks_header(rows, is_expected, where)):
            self._top_rows -= 1
            self.detected_options = {"header": False}
            self.columns = unique_names([None] * max(map(extent, rows)))
        else:
            self.columns = unique_names(rows[0][: extent(rows[0])])

    def copy_to(self, draft: Path, column: str, edits: Edits) -> None:
        from labelaudit.io.excel.patch import copy_workbook

        copy_workbook(self.path, draft, self._area(column), self._by_sheet_row(edits))

    def differences(self, draft: Path, column: str, edits: Edits) -> Iterator[str]:
        """Yield what is in `draft` that is not this workbook with `edits`."""
        from labelaudit.io.excel.book_check import workbook_differences

        return workbook_differences(self.path, draft, self._area(column), self._by_sheet_row(edits))

    def shows_percent(self, column: str) -> bool:
        first, at = int(self.places([0])[0]), self._area(column).label
        with self._open() as book:
            rows = book[self.sheet].iter_rows(first, first + HEAD_ROWS, at, at)
            formats = [cell.number_format for (cell,) in rows if cell.value is not None]
        # A quoted or escaped sign is only printed, and does not scale the number.
        return any("%" in re.sub(r'"[^"]*"|\\.', "", text) for text in formats)

    def _area(self, column: str) -> "SheetArea":
        from labelaudit.io.excel.book import SheetArea

        columns = range(self._left + 1, self._left + 1 + len(self.columns))
        return SheetArea(self.sheet, columns, columns[self.columns.index(column)])

    def _by_sheet_row(self, edits: Edits) -> Edits:
        labels = edits.values() if self._as_shown else map(_unescaped, edits.values())
        return dict(zip(self.places(list(edits)).tolist(), labels, strict=True))

    def _read(self) -> Iterator[tuple[pd.DataFrame, Array, float | None]]:
        with self._open() as book:
            total = book[self.sheet].max_row
            body = self._body(book)
            while batch := list(islice(body, chunk_rows(20 * len(self.columns)))):
                places, rows = zip(*batch, strict=True)
                columns = map(typed_column, zip(*rows, strict=True))
                chunk = pd.DataFrame(dict(zip(self.columns, columns, strict=True)))
                yield chunk, np.array(places), min(1, places[-1] / total) if total else None

    def _body(self, book: "Workbook") -> Iterator[tuple[int, Cells]]:
        """Yield the table's filled rows and their numbers. Merged cells fill each of their rows."""
        width, merges = len(self.columns), self._merges()
        shared: dict[int, tuple[int, object]] = {}  # by column: a block's last row, and its value
        numbered = enumerate(self._rows(book, self.sheet), 1)
        for number, row in islice(numbered, self._top_rows, None):
            cells = row[self._left : self._left + width]
            cells += [None] * (width - len(cells))
            if not extent(cells):
                continue
            shared.update((at, (last, cells[at])) for at, last in merges.get(number, ()))
            for at, (last, value) in shared.items():
                if number <= last and cells[at] is None:
                    cells[at] = value
            yield number, cells

    def _merges(self) -> dict[int, list[tuple[int, int]]]:
        """By first row, the column in the table and the last row of each block of merged cells."""
        from labelaudit.io.excel.book import merged_ranges

        merges = defaultdict(list)
        for block in merged_ranges(self.path, self.sheet) if self._as_shown else ():
            at = block.min_col - 1 - self._left
            if 0 <= at < len(self.columns):
                merges[block.min_row].append((at, block.max_row))
        return merges

    def _rows(self, book: "Workbook", sheet: str) -> Iterator[Cells]:
        page = book[sheet]
        page.reset_dimensions()  # some programs state a size that would cut the rows short
        for row in page.iter_rows(values_only=True):
            yield list(map(_unescaped, row) if self._as_shown else row)

    def _open(self) -> AbstractContextManager["Workbook"]:
        require("openpyxl", "excel", "Reading xlsx")
        from labelaudit.io.excel.book import open_book

        return open_book(self.path, exact=self._as_shown)


def _unescaped(cell: object) -> object:
    return unescape_text(cell) if isinstance(cell, str) else cell
