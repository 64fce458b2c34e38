"""CSV and TSV files. Every cell is text, exactly as written."""

import csv
import io
import re
import shutil
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.io.cells import Cells, best_dtypes, stored
from labelaudit.io.table import Edits, Progress, unique_names
from labelaudit.io.text_file import (
    BLOCK_CHARS,
    HEAD_ROWS,
    MAX_CELL_CHARS,
    TextTable,
    extent,
    find_header,
    table_width,
)

SEPARATORS = "\t;,|"


class Record(NamedTuple):
    """One row's cells and lines. It is `literal` if its quotes are text like any other."""

    cells: list[str]
    lines: list[str]
    literal: bool = False


class DelimitedTable(TextTable):
    """Blocks of one-line rows go to pandas' parser, and all others to the `csv` module."""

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
        # The limit is process-wide, so it is only ever raised.
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARS))
        with self._open() as file:
            lines = self._head(file)
        if not "".join(lines).strip(SEPARATORS + " \r\n"):
            raise ValueError(f"{self.name} is empty.")
        self.sep = sep or _find_separator(lines, is_expected)
        self.spaced = False
        records = list(self._records(iter(lines)))
        rows = [record.cells for record in records]
        at = find_header(rows, is_expected)
        header, body = rows[at], rows[at + 1 :]
        self.spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
        if self.spaced:
            header = next(self._records(iter(records[at].lines))).cells
        self.columns = unique_names(header[: table_width(header, body)])
        self._top_lines = sum(len(record.lines) for record in records[: at + 1])
        self._fields = max(map(len, [header, *body]))

    def copy_to(self, draft: Path, column: str, edits: Edits) -> None:
        rows, at, field = sorted(edits), 1, self.columns.index(column)
        with self._copying(draft) as (file, copy):
            lines = _Lines(iter(file))
            for row, line in zip(rows, self.places(rows).tolist(), strict=True):
                copy.writelines(islice(lines, line - at))
                record = next(self._records(lines))
                at = line + len(record.lines)
                if edits[row] is not None:
                    copy.write(self._relabelled(record, field, str(edits[row])))
            copy.writelines(lines.returned)
            shutil.copyfileobj(file, copy)

    def _head(self, file: TextIO) -> list[str]:
        lines: list[str] = []
        size = 0
        while len(lines) < HEAD_ROWS and size < BLOCK_CHARS and (line := self._line(file)):
            lines.append(line)
            size += len(line)
        return lines

    def _read(self) -> Iterator[tuple[Cells, Array, float]]:
        size = int(np.clip(4000 * len(self.columns), BLOCK_CHARS, 8 * BLOCK_CHARS))
        line = self._top_lines + 1
        dtypes: list[Any] = []
        with self._open() as file:
            for _ in range(self._top_lines):
                file.readline()
            while text := file.read(size) + self._line(file):
                if not dtypes:
                    sample = islice(self._records(_split(text[:500_000])), 2000)
                    dtypes = best_dtypes([record.cells for record in sample], len(self.columns))
                block = self._parse_simple(text, dtypes)
                if block is None:
                    block, starts = self._parse_any(text, file, line, dtypes)
                else:
                    starts = line + np.arange(len(block) + 1)
                line, used = int(starts[-1]), block.filled_rows()
                block = block if len(used) == len(block) else block.take(used)
                yield block, starts[used], self._share(file)

    def _parse_simple(self, text: str, dtypes: list[Any]) -> Cells | None:
        """Parse a block in which every line is a row that fits the header, or return None."""
        if not self.sep.isascii() or "\0" in text:
            return None
        if "\r" in text and text.count("\r") != text.count("\r\n"):
            return None
        if len(text) > MAX_CELL_CHARS and max(map(len, text.split("\n"))) > MAX_CELL_CHARS:
            return None
        width, names = len(self.columns), range(self._fields)
        # pandas lets the first row be of any length, so that row is a blank one.
        top = self.sep.join(f"c{at}" for at in names) + "\n\n"
        try:
            chunk = pd.read_csv(
                io.BytesIO((top + text).encode()),
                sep=self.sep,
                dtype={**dict.fromkeys(names, object), **dict(enumerate(dtypes))},
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=self.spaced,
                low_memory=False,
            )
        except pd.errors.ParserError:
            return None
        if len(chunk) - 1 != text.count("\n") + (not text.endswith("\n")):
            return None
        if (chunk.iloc[:, width:] != "").any(axis=None):
            return None
        columns = [stored(chunk[f"c{at}"], dtype) for at, dtype in enumerate(dtypes)]
        if too_long := [at for at, cells in enumerate(columns) if cells is None]:
            for at in too_long:
                dtypes[at] = object
            return self._parse_simple(text, dtypes)
        return Cells({name: cells[1:] for name, cells in zip(self.columns, columns, strict=True)})

    def _parse_any(
        self, text: str, file: TextIO, line: int, dtypes: list[Any]
    ) -> tuple[Cells, Array]:
        """Parse a block, reading on if it ends inside a cell. Give each row's first line too."""
        lines = _Lines(iter(lambda: self._line(file), ""), list(_split(text)))
        width, rows, starts = len(self.columns), [], [line]
        for cells, raw, literal in self._records(lines):
            if max(map(len, raw)) > MAX_CELL_CHARS and max(map(len, cells)) > MAX_CELL_CHARS:
                raise ValueError(
                    f"{self.name}, line {starts[-1]}: a cell is over the limit of "
                    f"{MAX_CELL_CHARS:,} characters."
                )
            if literal and not extent(cells) <= width <= len(cells):
                raise ValueError(f"{self.name}, line {starts[-1]}: a quote is not closed properly.")
            if len(cells) > width and extent(cells) > width:
                raise ValueError(
                    f"{self.name}, line {starts[-1]}: {extent(cells)} cells, but the header has "
                    f"{width}. Put quotes around cells that hold {self.sep!r}, or name the "
                    "separator."
                )
            if len(raw) > 2 and width > 1 and {r.count(self.sep) for r in raw} == {width - 1}:
                warnings.warn(
                    f"{self.name}, line {starts[-1]}: a quoted cell runs over {len(raw)} lines "
                    "that each look like a row. If they are rows, remove the stray quote.",
                    stacklevel=2,
                )
            rows.append(cells if len(cells) == width else (cells + [""] * width)[:width])
            starts.append(starts[-1] + len(raw))
            if not lines.returned:
                break
        columns = zip(self.columns, np.array(rows, dtype=object).T, dtypes, strict=True)
        kept = {
            name: pd.Categorical(cells) if dtype == "category" else cells
            for name, cells, dtype in columns
        }
        return Cells(kept), np.array(starts)

    def _records(self, source: Iterator[str]) -> Iterator[Record]:
        lines = source if isinstance(source, _Lines) else _Lines(source)
        taken: list[str] = []

        def noted() -> Iterator[str]:
            for line in lines:
                taken.append(line)
                yield line

        options: dict[str, Any] = {"delimiter": self.sep, "skipinitialspace": self.spaced}
        while True:
            try:
                for cells in csv.reader(noted(), strict=True, **options):
                    yield Record(cells, taken.copy())
                    taken.clear()
                return
            except csv.Error:  # a stray quote must not swallow the rows after it
                lines.give_back(taken[1:])
                yield Record(taken[0].rstrip("\r\n").split(self.sep), taken[:1], literal=True)
                taken.clear()

    def _relabelled(self, record: Record, field: int, label: str) -> str:
        """The record's text with one field replaced, quoted if it was or has to be."""
        text = "".join(record.lines)
        body = text.rstrip("\r\n")
        end = text[len(body) :]
        body += self.sep * (field + 1 - len(record.cells))
        sep, space = re.escape(self.sep), " *" * self.spaced
        cell = f"[^{sep}]*" if record.literal else f'(?:"(?:[^"]|"")*+")?+[^{sep}]*'
        found: Any = re.match(f"(?:{space}{cell}{sep}){{{field}}}{space}({cell})", body)
        if re.search(f'[{sep}"\r\n]', label) or (found[1][:1] == '"' and not record.literal):
            label = '"' + label.replace('"', '""') + '"'
        return body[: found.start(1)] + label + body[found.end(1) :] + end


class _Lines:
    """Lines that can be given back to be read again."""

    def __init__(self, rest: Iterator[str], first: list[str] | None = None) -> None:
        self.rest = rest
        self.returned = deque(first or ())

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        return self.returned.popleft() if self.returned else next(self.rest)

    def give_back(self, lines: list[str]) -> None:
        self.returned.extendleft(reversed(lines))


def _split(text: str) -> Iterator[str]:
    return iter(io.StringIO(text, newline=""))


def _find_separator(lines: list[str], is_expected: Callable[[str], bool]) -> str:
    """The separator that shows the expected column, or else splits the most rows alike."""
    # Long lines are cut, to stay under the limit on cells whatever the separator.
    lines = [line[:100_000] for line in lines]
    if hint := re.fullmatch(r"sep=(.)\s*", lines[0]):
        return hint[1]

    def merit(sep: str) -> tuple[bool, float, int]:
        rows = [row for row in csv.reader(lines, delimiter=sep) if extent(row)] or [[""]]
        width, count = Counter(map(len, rows)).most_common(1)[0]
        named = any(is_expected(cell.strip()) for row in rows for cell in row)
        return named, count / len(rows) if width > 1 else 0, width

    return max(SEPARATORS, key=merit)
