"""Text files, and the header of a grid of cells that a person has laid out."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median_low
from typing import Any, TextIO

from charset_normalizer import from_bytes

from labelaudit.io.file import FileTable
from labelaudit.io.table import Progress

MAX_CELL_CHARS = 10_000_000
MAX_LINE_CHARS = 50_000_000
BLOCK_CHARS = 8_000_000
HEAD_ROWS = 200
TITLE_ROWS = 20
BOM = "\ufeff"
SAMPLE_BYTES = 1 << 20
# Left to choose among all code pages, the detector takes short Western files for Cyrillic ones.
NARROW = ["utf_8", "cp1252"]
WIDE = ["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
WIDE_MARKS = (codecs.BOM_LE, codecs.BOM_BE)


class TextTable(FileTable):
    """A file of lines. Line ends and a byte-order mark are kept, so that a copy is exact."""

    place_name = "line"

    def __init__(self, path: Path, progress: Progress | None, encoding: str | None) -> None:
        super().__init__(path, progress)
        try:
            codec = codecs.lookup(encoding).name if encoding else None
        except LookupError:
            raise ValueError(f"Unknown encoding {encoding!r}. Try utf-8 or cp1252.") from None
        # These codecs would add a mark to a copy, or change its byte order.
        self.encoding = {"utf-8-sig": "utf-8", "utf-16": "", "utf-32": ""}.get(codec or "", codec)
        self.encoding = self.encoding or _detect_encoding(path)

    @contextmanager
    def _open(self, copy: TextIO | None = None) -> Iterator[TextIO]:
        """Open the file just past its byte-order mark, which is passed on to `copy`."""
        try:
            with self.path.open(encoding=self.encoding, newline="") as file:
                if file.read(1) != BOM:
                    file.seek(0)
                elif copy:
                    copy.write(BOM)
                yield file
        except UnicodeDecodeError as error:
            near = error.object[max(0, error.start - 15) : error.end + 15]
            raise ValueError(
                f"{self.name} is not {self.encoding} text, near {near!r}. Name its encoding."
            ) from None

    @contextmanager
    def _copying(self, draft: Path) -> Iterator[tuple[TextIO, TextIO]]:
        """Open the file, and a copy of it to be written."""
        try:
            with (
                draft.open("w", encoding=self.encoding, newline="") as copy,
                self._open(copy) as file,
            ):
                yield file, copy
        except UnicodeEncodeError as error:
            raise ValueError(
                f"A new label has {error.object[error.start : error.end]!r}, which the encoding "
                f"of {self.name} ({self.encoding}) cannot hold."
            ) from None

    def _line(self, file: TextIO) -> str:
        line = file.readline(MAX_LINE_CHARS)
        if len(line) == MAX_LINE_CHARS:
            raise ValueError(f"{self.name} has a line over the limit of {len(line):,} characters.")
        return line

    def _share(self, file: TextIO) -> float:
        return file.buffer.tell() / max(self._opened[0][0], 1)


def find_header(rows: Sequence[Sequence[Any]], is_expected: Callable[[str], bool]) -> int:
    """The index of the header among the first rows of a file, below any title or notes."""
    filled = [[str(cell).strip() for cell in row if not is_blank(cell)] for row in rows]
    used = [index for index, cells in enumerate(filled) if cells]
    if not used:
        raise ValueError("The file is empty.")
    typical = median_low(len(filled[index]) for index in used[len(used) // 2 :])
    wide = [index for index in used if 2 * len(filled[index]) > typical]
    first = next((index for index in wide if extent(rows[index]) >= typical), wide[0])
    named = [index for index in wide if any(map(is_expected, filled[index]))]
    if not named or named[0] <= first:
        return named[0] if named else first
    # Further down, a name that recurs or stands among numbers is a value and not a header.
    among_numbers = any(cell.lstrip("-").replace(".", "").isdigit() for cell in filled[named[0]])
    return first if among_numbers or len(named) > 1 or named[0] > first + TITLE_ROWS else named[0]


def table_width(header: Sequence[Any], body: Sequence[Sequence[Any]]) -> int:
    """The columns of a table, without empty ones at its right."""
    return max(extent(header), min(len(header), max(map(extent, body), default=0)))


def extent(row: Sequence[Any]) -> int:
    """The length of a row up to its last filled cell."""
    return next((n for n in range(len(row), 0, -1) if not is_blank(row[n - 1])), 0)


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _detect_encoding(path: Path) -> str:
    with path.open("rb") as file:
        sample = file.read(SAMPLE_BYTES)
        wide = sample.startswith(WIDE_MARKS) or 4 * sample.count(0) > len(sample)
        while not wide and sample.isascii():  # plain ASCII says nothing about the rest
            if not (sample := file.read(SAMPLE_BYTES)):
                return "utf_8"
        sample += b"" if wide else file.readline(MAX_LINE_CHARS)
    choices = ["utf_16", "utf_32", *WIDE] if wide else NARROW
    matches = from_bytes(sample, cp_isolation=choices, threshold=0.5 if wide else 100)
    found = [name for match in matches for name in match.could_be_from_charset]
    if not found:
        raise ValueError(
            f"{path.name} is not UTF-8, UTF-16 or Windows-1252 text. Name its encoding."
        )
    if found[0] in ("utf_16", "utf_32"):
        return found[0] + ("_le" if sample.startswith(codecs.BOM_LE) else "_be")
    return "utf_8" if "utf_8" in found else found[0]
