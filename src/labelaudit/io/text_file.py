"""Text files, and the header of a grid of cells that a person has laid out."""

import codecs
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import dropwhile, islice
from pathlib import Path
from statistics import median_low
from typing import TextIO

import chardet
import numpy as np

from labelaudit.io.file import FileTable
from labelaudit.io.table import Edits, Progress

MAX_LINE_CHARS = 50_000_000
BLOCK_CHARS = 8_000_000
HEAD_ROWS = 200
TITLE_ROWS = 20
BOM = "\ufeff"
PAGE_BYTES = 4096
SAMPLE_BYTES = 200_000
# What Windows and spreadsheets write. Thai is left out: a lone "é" would be taken for it.
ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "cp932", "cp949", "gb18030", "big5", "euc-jp", "koi8-r"),
    *(f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")),
    *(f"cp{page}" for page in range(1250, 1259)),
]


class TextTable(FileTable):
    """A file of lines. Line ends and a byte-order mark are kept, so that a copy is exact."""

    place_name = "line"

    def __init__(self, path: Path, progress: Progress | None, encoding: str | None) -> None:
        super().__init__(path, progress)
        try:
            self.encoding = _exact_codec(path, encoding or _detect_encoding(path))
        except LookupError:
            raise ValueError(f"Unknown encoding {encoding!r}. Try utf-8 or cp1252.") from None

    def copy_to(self, draft: Path, column: str, edits: Edits) -> None:
        starts, at = self.places(np.arange(self.n_rows)), 1
        with draft.open("w", encoding=self.encoding, newline="") as copy, self._open(copy) as file:
            for row, label in sorted(edits.items()):
                copy.writelines(islice(file, starts[row] - at))
                length = starts[row + 1] - starts[row] if row + 1 < len(starts) else None
                lines = list(islice(file, length))
                try:
                    copy.write(self._edited(lines, column, label))
                except ValueError as error:
                    raise self._error(starts[row], f"cannot write {label!r}: {error}") from None
                at = starts[row] + len(lines)
            shutil.copyfileobj(file, copy)

    def _edited(self, lines: list[str], column: str, label: object) -> str:
        """The lines of a row and the blank ones after it, with a new label or without the row."""
        raise NotImplementedError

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

    def _line(self, file: TextIO) -> str:
        line = file.readline(MAX_LINE_CHARS)
        if len(line) == MAX_LINE_CHARS:
            raise ValueError(f"{self.name} has a line over the limit of {len(line):,} characters.")
        return line

    def _error(self, line: int, problem: str) -> ValueError:
        return ValueError(f"{self.name}, line {line}: {problem}.")

    def _share(self, file: TextIO) -> float:
        return file.buffer.tell() / max(self._opened[0][0], 1)


def find_header(rows: Sequence[Sequence[object]], is_expected: Callable[[str], bool]) -> int:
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


def extent(row: Sequence[object]) -> int:
    """The length of a row up to its last filled cell."""
    return next((n for n in range(len(row), 0, -1) if not is_blank(row[n - 1])), 0)


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _detect_encoding(path: Path) -> str:
    """Ask chardet, about the part of the file where it stops being plain ASCII."""
    with path.open("rb") as file:
        pages = iter(partial(file.read, PAGE_BYTES), b"")
        telling = dropwhile(lambda page: page.isascii() and 0 not in page, pages)
        # A little more than chardet examines, so that it allows for a character cut in two.
        sample = b"".join(islice(telling, SAMPLE_BYTES // PAGE_BYTES + 1))
    found = chardet.detect(sample, max_bytes=SAMPLE_BYTES, include_encodings=ENCODINGS)
    if found["encoding"] is None:
        raise ValueError(f"{path.name} does not look like text. Name its encoding if it is.")
    return found["encoding"]


def _exact_codec(path: Path, encoding: str) -> str:
    """The codec under which a copy gets no new byte-order mark, and no other byte order."""
    codec = codecs.lookup(encoding).name.removesuffix("-sig")
    if codec not in ("utf-16", "utf-32"):
        return codec
    with path.open("rb") as file:
        return codec + ("-be" if file.read(2).startswith((codecs.BOM_BE, b"\0")) else "-le")
