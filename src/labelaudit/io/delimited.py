"""CSV and TSV files. Every cell is text, exactly as written."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelaudit.core.rows import Array
from labelaudit.core.strings import label_text, some_of
from labelaudit.io.dialect import MAX_CELL_CHARS, CsvRow, Dialect, split_lines
from labelaudit.io.header import HEAD_ROWS, NO_HEADER, NameTest, extent, find_header, lacks_header
from labelaudit.io.row_names import has_row_names
from labelaudit.io.stray_quotes import StrayQuotes
from labelaudit.io.table import Progress, unique_names
from labelaudit.io.text_file import BLOCK_CHARS, TextTable

SEPARATORS = "\t;,|"
MOST_ROWS = 0.9


class DelimitedTable(TextTable):
    """Blocks whose every line is a row are parsed whole. Others are first cut into rows."""

    def __init__(
        self,
        path: Path,
        progress: Progress | None,
        encoding: str | None,
        sep: str | None,
        is_expected: NameTest,
        header: int | None,
        version: int,
    ) -> None:
        sep = {"\\t": "\t", "tab": "\t", "space": " "}.get(sep or "", sep)
        if sep is not None and (len(sep) != 1 or sep in '"\r\n'):
            raise ValueError(f"The separator must be one character, such as ';', not {sep!r}.")
        super().__init__(path, progress, encoding, version)
        self._top_lines = header - 1 if header else 0
        self._literal_lines: set[int] = set()  # of the rows whose quotes are plain text
        lines = self._head()
        if hint := re.fullmatch(r"sep=(.)\s*", lines[0]):
            sep = sep or hint[1]
            if not header and len(lines) > 1:
                self._top_lines, lines = 1, lines[1:]
        self.sep = sep or _find_separator(lines, is_expected, version, self.name)
        self._lay_out(lines, is_expected, header)

    def _head(self) -> list[str]:
        with self._open() as file:
            for _ in islice(iter(partial(self._line, file), ""), self._top_lines):
                pass
            lines: list[str] = []
            size = 0
            while len(lines) < HEAD_ROWS and size <= BLOCK_CHARS and (line := self._line(file)):
                lines.append(line)
                size += len(line)
        if not "".join(lines).strip(SEPARATORS + " \r\n"):
            below = f" from line {self._top_lines + 1} on" if self._top_lines else ""
            raise ValueError(f"{self.name} is empty{below}.")
        return lines

    def _lay_out(self, lines: list[str], is_expected: NameTest, header: int | None) -> None:
        """Find the dialect, the columns and the line of the first row."""
        modern = self.version > 1
        spaced = modern and _has_spaced_quotes(lines, self.sep)
        backslashes = modern and self.sep == " "
        trial = Dialect(self.sep, spaced, backslashes)
        is_literal = None if modern else trial.breaks_rules
        rows = list(trial.rows(lines, str, is_literal))
        cells = [row.unquoted for row in rows]
        at = find_header(cells, is_expected, self.version) if header is None else 0
        # Above rows with names, the header is too short to be found without the expected name.
        start = at if any(map(is_expected, cells[at])) else 0
        skipped = sum(len(row.lines) for row in rows[:start])
        as_r = list(Dialect(self.sep, spaced, backslashes=True).rows(lines[skipped:]))
        where = f"{self.name}, line {self._top_lines + skipped + 1}"
        row_names = modern and header is not False and has_row_names(as_r, is_expected, where)
        if row_names:
            self.note(f"The first column of {self.name} has no heading, and was read as row names.")
            at, backslashes = start, True
            rows[at:], cells[at:] = as_r, [row.unquoted for row in as_r]
        self._top_lines += sum(len(row.lines) for row in rows[:at])
        if header is None and modern and not row_names:
            where = f"{self.name}, line {self._top_lines + 1}"
            header = False if lacks_header(cells[at:], is_expected, where) else None
        self._header = header
        spaced |= len(cells[at]) > 1 and all(cell.startswith(" ") for cell in rows[at].cells[1:])
        self.dialect = Dialect(self.sep, spaced, backslashes)
        names = self.dialect.values(next(self.dialect.rows(rows[at].lines, str, is_literal)))
        if header is False:
            names = [""] * max(map(len, cells[at:]))
            self.note(f"{self.name} was read without a header.")
            self.detected_options = {"sep": self.sep, "header": False}
        elif not extent(names):
            raise self._error(self._top_lines + 1, "the header is empty")
        else:
            names = [""] * row_names + names
            self._top_lines += len(rows[at].lines)
        # Empty columns at the right are no part of the table.
        width = min(len(names), max(extent(names) * row_names, *map(extent, cells[at:])))
        self.columns = unique_names(names[:width])
        self._fields = max(width, *map(len, cells[at:] if self.version == 1 else cells[-1:]))

    def _advice(self, wanted: str) -> str:
        advice = super()._advice(wanted)
        may_lack_header = self._header is None and not advice.startswith("Did you mean")
        return f"{advice} {NO_HEADER}" if may_lack_header else advice

    def _edited(self, lines: list[str], line: int, column: str, label: object) -> str:
        literal = line in self._literal_lines
        row = self.dialect.literal(lines[0]) if literal else next(self.dialect.rows(lines))
        field = self.columns.index(column)
        text = "" if label is None else self.dialect.relabelled(row, field, label_text(label))
        return text + "".join(lines[len(row.lines) :])

    def _read(self) -> Iterator[tuple[pa.Table, Array, float]]:
        width, line, literal_lines = len(self.columns), self._top_lines + 1, set()
        # A block has a cost for each column, so wide tables get longer ones.
        size = int(np.clip(4000 * width, BLOCK_CHARS, 8 * BLOCK_CHARS))
        with self._open() as file:
            for _ in range(self._top_lines):
                file.readline()
            while text := file.read(size) + self._line(file):
                strict = self.version == 1 and not self._was_read_leniently(text)
                table = None if strict else self.dialect.parse_lines(text, self._fields)
                if table is None or len(_filled_rows(table.columns[width:])):
                    rows, starts = self._rows(text, partial(self._line, file), line, strict)
                    literal_lines.update(starts[:-1][[row.literal for row in rows]].tolist())
                    table = self.dialect.parse_rows(rows, width)
                else:
                    starts = line + np.arange(len(table) + 1)
                table = pa.table(table.columns[:width], self.columns)
                line, used = int(starts[-1]), _filled_rows(table.columns)
                table = table if len(used) == len(table) else table.take(used)
                yield table, starts[used], self._share(file)
        self._literal_lines = literal_lines
        if literal_lines:
            lines = some_of([str(line) for line in sorted(literal_lines)], 3, ", ")
            self.note(f"Stray quotes in {self.name} were read as text, on line {lines}.")

    def _rows(
        self, text: str, more: Callable[[], str], line: int, strict: bool
    ) -> tuple[list[CsvRow], Array]:
        """The rows of a block that starts at `line`, and the line of each and of the next."""
        lines = split_lines(text)
        strays = StrayQuotes(self.dialect, len(self.columns), lines)
        is_literal = self.dialect.breaks_rules if strict else None
        rows = list(self.dialect.rows(lines, more, strays.join if self.version > 1 else is_literal))
        starts = np.cumsum([line, *(len(row.lines) for row in rows)])
        for row, start in zip(rows, starts.tolist(), strict=False):
            self._check(row, start)
            if strays.is_doubtful(row):
                warnings.warn(
                    f"{self.name}, line {start}: a quoted cell runs over {len(row.lines)} lines "
                    "that each look like a row. If they are rows, remove the stray quote.",
                    stacklevel=2,
                )
        return rows, starts

    def _was_read_leniently(self, text: str) -> bool:
        """Version-1 keys took `"a"b` as `ab` in a block of plain rows, and as written in others."""
        if not self.sep.isascii() or "\0" in text or text.count("\r") != text.count("\r\n"):
            return False
        return '"' not in text or all(
            len(row.lines) == 1 and not row.literal and len(row.cells) <= self._fields
            for row in self.dialect.rows(split_lines(text))
        )

    def _check(self, row: CsvRow, line: int) -> None:
        width = len(self.columns)
        filled = extent(row.unquoted) if len(row.cells) > width else 0
        if max(map(len, row.cells)) > MAX_CELL_CHARS:
            raise self._error(line, f"a cell is over the limit of {MAX_CELL_CHARS:,} characters")
        if row.literal and not filled <= width <= len(row.cells):
            raise self._error(line, "a quote is not closed properly")
        if filled > width:
            remedy = (
                f"Quote cells that hold {self.sep!r}, name the separator, or complete the header"
            )
            norm = "the first rows have" if self._header is False else "the header has"
            raise self._error(line, f"{filled} cells, but {norm} {width}. {remedy}")


def _filled_rows(columns: list[pa.ChunkedArray]) -> Array:
    """The positions of the rows that have anything but spaces in them."""
    blank = every = np.arange(len(columns[0]) if columns else 0)
    for cells in columns:
        if len(blank):
            blank = blank[pc.equal(pc.utf8_trim_whitespace(cells.take(blank)), "").to_numpy()]
    return np.delete(every, blank)


def _has_spaced_quotes(lines: list[str], sep: str) -> bool:
    """Whether a space follows each separator, also before a quoted cell: `1, "Smith, J"`."""
    if sep == " " or not any(f'{sep} "' in line for line in lines):
        return False
    rows = list(Dialect(sep, spaced=True).rows(lines))
    return all(cell[:1] in " " for row in rows[len(rows) // 2 :] for cell in row.cells[1:])


def _find_separator(lines: list[str], is_expected: NameTest, version: int, name: str) -> str:
    """The separator that shows the expected column, or else splits the most rows alike."""

    @cache
    def merit(sep: str) -> tuple[bool, float, int]:
        rows = [row.unquoted for row in Dialect(sep).rows(lines)]
        rows = list(filter(extent, rows)) or [[""]]
        width, count = Counter(map(len, rows)).most_common(1)[0]
        named = any(is_expected(cell.strip()) for row in rows for cell in row)
        return named, count / len(rows) if width > 1 else 0, width

    best = max(SEPARATORS, key=merit)
    if version > 1 and not merit(best)[0]:
        # Texts and vectors can all have as many commas, but they hardly ever hold tabs.
        if merit("\t")[1] > MOST_ROWS:
            return "\t"
        if best == "," and (rival := next((sep for sep in ";|" if merit(sep)[1] == 1), None)):
            raise ValueError(
                f"Both ',' and {rival!r} split the rows of {name} evenly. Name its separator with "
                "sep= (--sep)."
            )
    # Spaces, as R writes them, are tried last: any line of text has some.
    if version > 1 and not merit(best)[0] and best not in lines[0]:
        names = next(Dialect(" ").rows(lines[:1]))
        all_quoted = all(re.fullmatch('"[^"]*"', cell) for cell in names.cells)
        if len(names.cells) > 1 and (all_quoted or any(map(is_expected, names.cells))):
            return " " if all_quoted or merit(" ")[1] > MOST_ROWS else best
    return best
