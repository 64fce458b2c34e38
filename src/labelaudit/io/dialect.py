"""From the lines of a CSV file to cells, and back.

pyarrow's tokeniser gives every cell its value, in reading and in patching. The rest is particular
to this product, which must tell a row's lines, survive stray quotes and short rows, and replace
one cell. Its patterns only propose where cells lie: pyarrow has to agree.
"""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

MAX_CELL_CHARS = 10_000_000


class CsvRow(NamedTuple):
    """A row's lines, and its cells as written. If it is `literal`, its quotes are plain text."""

    lines: list[str]
    cells: list[str]
    literal: bool

    @property
    def unquoted(self) -> list[str]:
        """The cells, near enough to tell a header or an empty cell."""
        return [cell.strip().strip('"') for cell in self.cells]


class Dialect:
    """How a file writes its rows.

    It is `spaced` if a space follows each separator. With `backslashes`, a quote inside quotes may
    have one before it, as R writes it.
    """

    def __init__(self, sep: str, spaced: bool = False, backslashes: bool = False) -> None:
        self.sep, self.spaced, self.backslashes = sep, spaced, backslashes
        # pyarrow takes only ASCII, so the unit separator stands in for any other character.
        self._delimiter = sep if sep.isascii() else "\x1f"
        sep, opening = re.escape(sep), ' *"' if spaced else '"'
        inside = r'(?:[^"\\]++|\\"?|"")*+' if backslashes else '(?:[^"]++|"")*+'
        cell = f'(?:{opening}{inside}"|(?!{opening}))[^{sep}]*+'
        self._cell = re.compile(f"{sep}({cell})")
        self._ends_in_quotes = re.compile(f"(?:{cell}{sep})*+{opening}{inside}")
        self._continues_quotes = re.compile(f'{inside}(?:" *(?:[{sep}\r\n]|$)|$)')
        self._text_after_quotes = re.compile(f'{opening}{inside}".', re.DOTALL)

    def rows(
        self,
        lines: list[str],
        more: Callable[[], str] = str,
        is_literal: Callable[[CsvRow], bool] | None = None,
    ) -> Iterator[CsvRow]:
        """Group lines into rows. If they end inside quotes, `more` is called for each next line.

        `is_literal` tells the rows whose first line is a row of its own, with its quotes as text.
        """
        at = 0
        while at < len(lines):
            row = self._row(lines, at, more)
            if is_literal and '"' in lines[at] and not row.literal and is_literal(row):
                row = self.literal(lines[at])
            at += len(row.lines)
            yield row

    def parse_lines(self, text: str, width: int) -> pa.Table | None:
        """The quick way, for text whose every line is a row of `width` cells. None for other."""
        too_long = len(text) > MAX_CELL_CHARS and max(map(len, text.split("\n"))) > MAX_CELL_CHARS
        odd_quotes = (self.spaced and '"' in text) or (self.backslashes and '\\"' in text)
        if too_long or odd_quotes or self.sep != self._delimiter:
            return None
        text += "" if text.endswith(("\r", "\n")) else "\n"
        n_lines = text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
        try:
            table = self._tokenise(text, width)
        except pa.ArrowInvalid:
            return None
        if self.spaced:
            table = pa.table([pc.utf8_ltrim(cells, " ") for cells in table], table.column_names)
        return table if len(table) == n_lines else None

    def parse_rows(self, rows: Sequence[CsvRow], width: int) -> pa.Table:
        """The values of rows, each cut or padded to `width` cells."""
        lines = []
        for _, cells, literal in rows:
            if literal or self.spaced or self.backslashes:
                cells = list(map(_quoted if literal else self._standard, cells))
            lines.append(self._delimiter.join(cells[:width] + [""] * (width - len(cells))) + "\n")
        return self._tokenise("".join(lines), width)

    def values(self, row: CsvRow) -> list[str]:
        return [cells[0].as_py() for cells in self.parse_rows([row], len(row.cells))]

    def relabelled(self, row: CsvRow, field: int, label: str) -> str:
        """The row's text with one cell replaced, which must read back as exactly that."""
        padding = [""] * (field + 1 - len(row.cells))
        cells = row.cells + padding
        old = cells[field].lstrip(" ") if self.spaced and not row.literal else cells[field]
        in_quotes = set(label) & {self.sep, *'"\r\n'} or (old[:1] == '"' and not row.literal)
        new = _quoted(label, '\\"' if self.backslashes else '""') if in_quotes else label
        cells[field] = cells[field].removesuffix(old) + new
        text = self.sep.join(cells) + row.lines[-1][len(row.lines[-1].rstrip("\r\n")) :]
        lines = split_lines(text)
        new_rows = list(map(self.literal, lines) if row.literal else self.rows(lines))
        # Standard cells that part as before mean the same, and tokenising one row is slow.
        if not (row.literal or self.backslashes) and new_rows == [CsvRow(lines, cells, False)]:
            return text
        expected = self.values(row) + padding
        expected[field] = label
        if list(map(self.values, new_rows)) != [expected]:
            raise ValueError("a stray quote in the row would change its other cells")
        return text

    def literal(self, line: str) -> CsvRow:
        return CsvRow([line], line.rstrip("\r\n").split(self.sep), literal='"' in line)

    def breaks_rules(self, row: CsvRow) -> bool:
        """Whether a cell goes on after its closing quote."""
        return any(map(self._text_after_quotes.match, row.cells))

    def _standard(self, cell: str) -> str:
        cell = cell.lstrip(" ") if self.spaced else cell
        return cell.replace('\\"', '""') if self.backslashes and cell.startswith('"') else cell

    def _row(self, lines: list[str], at: int, more: Callable[[], str]) -> CsvRow:
        line = lines[at]
        if '"' in line and (own := self._lines_of_row(lines, at, more)):
            return CsvRow(own, self._cell.findall(self.sep + "".join(own).rstrip("\r\n")), False)
        return self.literal(line)

    def _lines_of_row(self, lines: list[str], at: int, more: Callable[[], str]) -> list[str]:
        """The lines of the row that starts `at`, or none if it has a quote that never closes."""
        end, size, last = at + 1, 0, lines[at]
        while self._ends_in_quotes.fullmatch(last):
            if end == len(lines) and (line := more()):
                lines.append(line)
            ended = end == len(lines) or size > MAX_CELL_CHARS
            if ended or not self._continues_quotes.match(lines[end]):
                return []
            end, size, last = end + 1, size + len(lines[end]), '"' + lines[end]
        return lines[at:end]

    def _tokenise(self, text: str, width: int) -> pa.Table:
        # An empty row on each side: the first keeps a leading U+FEFF from being taken for a
        # byte-order mark, and the last goes missing if a quote is left open.
        data = f"\r\n{text}\r\n".encode()
        names = list(map(str, range(width)))
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
            csv.ParseOptions(delimiter=self._delimiter, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
        return table[1:-1]


def split_lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def _quoted(text: str, inner_quote: str = '""') -> str:
    return '"' + text.replace('"', inner_quote) + '"'
