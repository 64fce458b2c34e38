"""CSV and TSV files. Every cell is text, exactly as written."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelaudit.core.rows import Array
from labelaudit.io.dialect import MAX_CELL_CHARS, CsvRow, Dialect, split_lines
from labelaudit.io.table import Progress, unique_names
from labelaudit.io.text_file import BLOCK_CHARS, HEAD_ROWS, TextTable, extent, find_header

SEPARATORS = "\t;,|"


class DelimitedTable(TextTable):
    """Blocks whose every line is a row are parsed whole. Others are first cut into rows."""

    def __init__(
        self,
        path: Path,
        progress: Progress | None,
        encoding: str | None,
        sep: str | None,
        is_expected: Callable[[str], bool],
    ) -> None:
        super().__init__(path, progress, encoding)
        sep = {"\\t": "\t", "tab": "\t"}.get(sep or "", sep)
        if sep is not None and (len(sep) != 1 or sep in '"\r\n'):
            raise ValueError(f"The separator must be one character, such as ';', not {sep!r}.")
        with self._open() as file:
            lines = split_lines(file.read(BLOCK_CHARS) + self._line(file))[:HEAD_ROWS]
        if not "".join(lines).strip(SEPARATORS + " \r\n"):
            raise ValueError(f"{self.name} is empty.")
        self.sep = sep or _find_separator(lines, is_expected)
        rows = list(Dialect(self.sep).rows(lines))
        cells = [_unquoted(row) for row in rows]
        at = find_header(cells, is_expected)
        spaced = len(cells[at]) > 1 and all(cell.startswith(" ") for cell in rows[at].cells[1:])
        self.dialect = Dialect(self.sep, spaced)
        header = next(self.dialect.rows(rows[at].lines))
        # Empty columns at the right are no part of the table.
        width = min(len(header.cells), max(map(extent, cells[at:])))
        self.columns = unique_names(self.dialect.values(header)[:width])
        self._top_lines = sum(len(row.lines) for row in rows[: at + 1])
        self._fields = max(width, len(cells[-1]))

    def _edited(self, lines: list[str], column: str, label: object) -> str:
        row, field = next(self.dialect.rows(lines)), self.columns.index(column)
        text = "" if label is None else self.dialect.relabelled(row, field, str(label))
        return text + "".join(lines[len(row.lines) :])

    def _read(self) -> Iterator[tuple[pa.Table, Array, float]]:
        width, line = len(self.columns), self._top_lines + 1
        # A block has a cost for each column, so wide tables get longer ones.
        size = int(np.clip(4000 * width, BLOCK_CHARS, 8 * BLOCK_CHARS))
        with self._open() as file:
            for _ in range(self._top_lines):
                file.readline()
            while text := file.read(size) + self._line(file):
                table = self.dialect.parse_lines(text, self._fields)
                if table is None or len(_filled_rows(table.columns[width:])):
                    rows = list(self.dialect.rows(split_lines(text), partial(self._line, file)))
                    starts = np.cumsum([line, *(len(row.lines) for row in rows)])
                    for row, start in zip(rows, starts.tolist(), strict=False):
                        self._check(row, start)
                    table = self.dialect.parse_rows(rows, width)
                else:
                    starts = line + np.arange(len(table) + 1)
                table = pa.table(table.columns[:width], self.columns)
                line, used = int(starts[-1]), _filled_rows(table.columns)
                table = table if len(used) == len(table) else table.take(used)
                yield table, starts[used], self._share(file)

    def _check(self, row: CsvRow, line: int) -> None:
        width = len(self.columns)
        filled = extent(_unquoted(row)) if len(row.cells) > width else 0
        if max(map(len, row.cells)) > MAX_CELL_CHARS:
            raise self._error(line, f"a cell is over the limit of {MAX_CELL_CHARS:,} characters")
        if row.literal and not filled <= width <= len(row.cells):
            raise self._error(line, "a quote is not closed properly")
        if filled > width:
            remedy = f"Put quotes around cells that hold {self.sep!r}, or name the separator"
            raise self._error(line, f"{filled} cells, but the header has {width}. {remedy}")
        if len(row.lines) > 2 and {x.count(self.sep) + 1 for x in row.lines} == {width} != {1}:
            warnings.warn(
                f"{self.name}, line {line}: a quoted cell runs over {len(row.lines)} lines that "
                "each look like a row. If they are rows, remove the stray quote.",
                stacklevel=2,
            )


def _unquoted(row: CsvRow) -> list[str]:
    """A row's cells, near enough to tell a header or an empty cell."""
    return [cell.strip().strip('"') for cell in row.cells]


def _filled_rows(columns: list[pa.ChunkedArray]) -> Array:
    """The positions of the rows that have anything but spaces in them."""
    blank = every = np.arange(len(columns[0]) if columns else 0)
    for cells in columns:
        if len(blank):
            blank = blank[pc.equal(pc.utf8_trim_whitespace(cells.take(blank)), "").to_numpy()]
    return np.delete(every, blank)


def _find_separator(lines: list[str], is_expected: Callable[[str], bool]) -> str:
    """The separator that shows the expected column, or else splits the most rows alike."""
    if hint := re.fullmatch(r"sep=(.)\s*", lines[0]):
        return hint[1]

    def merit(sep: str) -> tuple[bool, float, int]:
        rows = list(filter(extent, map(_unquoted, Dialect(sep).rows(lines)))) or [[""]]
        width, count = Counter(map(len, rows)).most_common(1)[0]
        named = any(is_expected(cell.strip()) for row in rows for cell in row)
        return named, count / len(rows) if width > 1 else 0, width

    return max(SEPARATORS, key=merit)
