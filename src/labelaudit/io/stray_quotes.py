"""Tell two stray quotes, with rows or cells between them, from the quotes around one cell.

By the rules of CSV they are the same. But programs that never quote a cell, as is usual for TSV,
write `"Great film` in one row and `12"` in a later one.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import ge

from labelaudit.io.dialect import CsvRow, Dialect
from labelaudit.io.header import NUMBER

# Up to this many distinct numbers are codes, among which another number would stand out.
MAX_CODES = 20
ANY_NUMBER = " number"  # the space keeps it apart from every cell
DOUBLED_QUOTES = re.compile(r'"[^"]*+(?:""[^"]*+)+"')


class StrayQuotes:
    """Judges rows by the other `lines` of their block."""

    def __init__(self, dialect: Dialect, width: int, lines: list[str]) -> None:
        self.dialect, self.width, self.lines = dialect, width, lines

    def join(self, row: CsvRow) -> bool:
        """Whether the row's quotes are strays that join whole rows, or cells of one."""
        if not self._may_join(row):
            return False
        if len(row.cells) != self.width and (len(row.lines) > 1 or not self._quotes_elsewhere):
            return True
        # A separator and one more fitting cell can be chance, in a file that does quote its cells.
        fits = self._evidence(row)
        return fits > 2 or (fits > 0 and not self._quotes_elsewhere)

    def is_doubtful(self, row: CsvRow) -> bool:
        """Whether a row of several lines, which `join` let pass, might still be several rows."""
        several = len(row.lines) > 1 and self._may_join(row)
        return several and (self._evidence(row) > 0 or not self._quotes_elsewhere)

    def _may_join(self, row: CsvRow) -> bool:
        joins = len(row.lines) > 1 or len(row.cells) < self.width
        return joins and self.width > 1 and all(len(x) == self.width for x in self._split(row))

    def _evidence(self, row: CsvRow) -> int:
        """How many cells of the row's lines fit their columns, or 0 if too few do for rows."""
        lines, full = list(self._split(row)), len(self._usual)
        fits = list(map(self._fitting_cells, lines))
        # A cell with the stray quote in it cannot be expected to fit.
        expected = [sum('"' not in cells[at] for at in self._usual) for cells in lines]
        all_fit = min(fits) > 0 and all(map(ge, fits, expected))
        # A quoted text has one fitting cell for each column, and rows have one on every line.
        like_rows = 2 * sum(fits) > full * (len(fits) + 1) or all_fit
        return sum(fits) if like_rows else 0

    def _fitting_cells(self, cells: list[str]) -> int:
        return sum(
            not usual.isdisjoint({cells[at].strip(), _kind(cells[at])})
            for at, usual in self._usual.items()
        )

    @cached_property
    def _usual(self) -> dict[int, set[str]]:
        """The values of each column that holds mostly numbers or repeats, in unquoted rows."""
        rows = [line.split(self.dialect.sep) for line in self.lines if '"' not in line]
        columns = zip(*(row for row in rows if len(row) == self.width), strict=True)
        return {at: usual for at, cells in enumerate(columns) if (usual := _usual_values(cells))}

    @cached_property
    def _quotes_elsewhere(self) -> bool:
        """Whether some row has quotes that it needs."""
        return any(
            any(len(cells) != self.width for cells in self._split(row))
            or (len(row.lines) == 1 and any(map(DOUBLED_QUOTES.fullmatch, row.cells)))
            for row in self.dialect.rows(self.lines)
            if len(row.cells) == self.width
        )

    def _split(self, row: CsvRow) -> Iterator[list[str]]:
        return (line.split(self.dialect.sep) for line in row.lines if line.rstrip("\r\n"))


def _usual_values(cells: Sequence[str]) -> set[str]:
    """A column's few values, or else those with all its numbers as one, if they repeat."""
    filled = list(filter(None, map(str.strip, cells)))
    values = set(filled)
    if 2 * len(values) > min(len(filled), 2 * MAX_CODES):
        values = set(map(_kind, values))
    return values if 2 * len(values) <= len(filled) else set()


def _kind(cell: str) -> str:
    return ANY_NUMBER if NUMBER.fullmatch(cell := cell.strip()) else cell
