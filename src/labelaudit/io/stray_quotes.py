"""Tell two stray quotes, with rows or cells between them, from the quotes around one cell.

By the rules of CSV they are the same. But programs that never quote a cell, as is usual for TSV,
write `"Great film` in one row and `12"` in a later one.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from labelaudit.io.dialect import CsvRow, Dialect
from labelaudit.io.header import NUMBER


class StrayQuotes:
    """Judges rows by the other `lines` of their block."""

    def __init__(self, dialect: Dialect, width: int, lines: list[str]) -> None:
        self.dialect, self.width, self.lines = dialect, width, lines

    def may_join(self, row: CsvRow) -> bool:
        """Whether the row's quotes join what would otherwise be whole rows."""
        joins = len(row.lines) > 1 or len(row.cells) < self.width
        return joins and self.width > 1 and all(len(x) == self.width for x in self._split(row))

    def join(self, row: CsvRow) -> bool:
        """Whether they do, as far as the lines' cells look like those of their columns."""
        if not self.may_join(row):
            return False
        misfits = len(row.cells) != self.width
        if misfits and len(row.lines) > 1:
            return True
        if (misfits or self.dialect.sep == "\t") and not self._quotes_elsewhere:
            return True  # rows are seldom short, and text seldom holds a tab
        fits, full = list(map(self._fitting_cells, self._split(row))), len(self._usual)
        # A quoted text has one fitting cell for each column, and rows have one on every line.
        if 2 * sum(fits) <= full * (len(fits) + 1) and not min(fits) == full > 0:
            return False
        # A comma and one more fitting cell can be chance, in a file that does quote its cells.
        return sum(fits) > 2 or not self._quotes_elsewhere

    def _fitting_cells(self, cells: list[str]) -> int:
        return sum(_kind(cells[at]) in usual for at, usual in self._usual.items())

    @cached_property
    def _usual(self) -> dict[int, set[str]]:
        """The values of each column that holds mostly numbers or repeats, in unquoted rows."""
        rows = [line.split(self.dialect.sep) for line in self.lines if '"' not in line]
        columns = zip(*(row for row in rows if len(row) == self.width), strict=True)
        counts = [Counter(filter(None, map(_kind, cells))) for cells in columns]
        return {
            at: set(seen) for at, seen in enumerate(counts) if 0 < 2 * len(seen) <= seen.total()
        }

    @cached_property
    def _quotes_elsewhere(self) -> bool:
        return any(
            len(row.cells) == self.width and any(len(x) != self.width for x in self._split(row))
            for row in self.dialect.rows(self.lines)
        )

    def _split(self, row: CsvRow) -> Iterator[list[str]]:
        return (line.split(self.dialect.sep) for line in row.lines if line.rstrip("\r\n"))


def _kind(cell: str) -> str:
    """A cell's value, with all numbers as one."""
    return "0" if NUMBER.fullmatch(cell := cell.strip()) else cell
