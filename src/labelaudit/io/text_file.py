"""Text files: their encoding and compression, and copies that differ only where they must."""

import codecs
import io
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import dropwhile, islice, takewhile
from pathlib import Path
from typing import BinaryIO, TextIO

import chardet
import numpy as np

from labelaudit.core.strings import label_text
from labelaudit.io.compression import DAMAGE, compression_of, through
from labelaudit.io.file import FileTable
from labelaudit.io.table import Edits, Progress

MAX_LINE_CHARS = 50_000_000
BLOCK_CHARS = 8_000_000
BOM = "\ufeff"
PAGE_BYTES = 4096
SAMPLE_BYTES = 200_000
UNICODE = [
    *("ascii", "utf-8", "utf-8-sig"),
    *(f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")),
]
# What Windows and spreadsheets write. Thai is left out: a lone "é" would be taken for it.
SINGLE_BYTE = ["koi8-r", *(f"cp{page}" for page in range(1250, 1259))]
LEGACY = ["cp932", "cp949", "gb18030", "big5", "euc-jp", *SINGLE_BYTE]
# By the version of the review sheet whose keys must fit the text.
ENCODINGS = {1: [*UNICODE, "cp1252"], 2: UNICODE + LEGACY}
# A lone £ or ² fits many code pages about equally, and this is by far the commonest.
PRIORS: dict[str | None, float] = {"Windows-1252": 0.005}


class TextTable(FileTable):
    """A file of lines. Line ends and a byte-order mark are kept, so that a copy is exact."""

    place_name = "line"

    def __init__(
        self, path: Path, progress: Progress | None, encoding: str | None, version: int
    ) -> None:
        super().__init__(path, progress)
        self.version, self.compression = version, compression_of(path)
        try:
            self.encoding = self._exact_codec(encoding or self._detect_encoding())
        except LookupError:
            raise ValueError(f"Unknown encoding {encoding!r}. Try utf-8 or cp1252.") from None
        # Any bytes are text in these, so nothing shows a wrong guess. Version 1 made no guesses.
        self._is_doubtful = not encoding and version > 1 and self.encoding in SINGLE_BYTE
        if self.encoding != "utf-8":
            doubt = "" if encoding else " If its letters look wrong, name its encoding."
            self.note(f"{self.name} was read as {self.encoding} text.{doubt}")

    def copy_to(self, draft: Path, column: str, edits: Edits) -> None:
        self.check_new_labels(edits)
        # Text is not encoded again, since some encodings can spell one character in two ways.
        with (
            self.open_bytes() as source,
            self._open() as file,
            draft.open("wb") as stored,
            through(self.compression, stored) as copy,
        ):
            pieces = self._pieces_of_copy(file, column, edits)
            if file.tell():
                copy.write(source.read(len(BOM.encode(self.encoding))))
            for old, new in pieces:
                copy.write(self._spliced(source.read(len(old.encode(self.encoding))), old, new))
            shutil.copyfileobj(source, copy)

    @contextmanager
    def open_bytes(self) -> Iterator[BinaryIO]:
        """Open the bytes of the text, which are unpacked if the file is compressed."""
        with self._unpacked() as (_, file):
            yield file

    def check_new_labels(self, edits: Edits) -> None:
        """Refuse a label whose bytes depend on a guess. One that the file holds keeps its own."""
        labels = {text for text in map(label_text, edits.values()) if not text.isascii()}
        if not (labels and self._is_doubtful):
            return
        for chunk in self.chunks():
            labels -= {cell for cell in chunk.to_numpy(object).flat if isinstance(cell, str)}
        if labels:
            raise ValueError(
                f"The new label {min(labels)!r} could come out garbled, since the encoding of "
                f"{self.name} was only guessed. If its letters look right in the review, add "
                f"--encoding {self.encoding} (encoding=). If not, audit again with the right one."
            )

    def _pieces_of_copy(self, file: TextIO, column: str, edits: Edits) -> Iterator[tuple[str, str]]:
        """Yield the text up to the last edit, piece by piece, as it is and as it is to be."""
        starts, at = self.places(np.arange(self.n_rows)), 1
        for row, label in sorted(edits.items()):
            untouched = islice(file, starts[row] - at)
            while text := "".join(islice(untouched, 1000)):
                yield text, text
            length = starts[row + 1] - starts[row] if row + 1 < len(starts) else None
            lines = list(islice(file, length))
            with self._writing(starts[row], label):
                new = self._edited(lines, int(starts[row]), column, label)
                new.encode(self.encoding)  # or fail, while the line is known
            yield "".join(lines), new
            at = starts[row] + len(lines)

    def _edited(self, lines: list[str], line: int, column: str, label: object) -> str:
        """The lines of a row and the blank ones after it, with a new label or without the row."""
        raise NotImplementedError

    @contextmanager
    def _writing(self, place: int, label: object) -> Iterator[None]:
        try:
            yield
        except UnicodeEncodeError:
            problem = f"the file's encoding, {self.encoding}, lacks a character of it"
            raise self._error(place, f"cannot write {label!r}: {problem}") from None
        except ValueError as error:
            raise self._error(place, f"cannot write {label!r}: {error}") from None

    def _spliced(self, stored: bytes, old: str, new: str) -> bytes:
        """The bytes for `new`, which are those `stored` for `old` as far as the two agree."""
        if new == old:
            return stored
        if stored == old.encode(self.encoding):
            return new.encode(self.encoding)
        start = _common_length(old, new)
        end = _common_length(old[start:][::-1], new[start:][::-1])
        before, after = (len(x.encode(self.encoding)) for x in (old[:start], old[: len(old) - end]))
        return stored[:before] + new[start : len(new) - end].encode(self.encoding) + stored[after:]

    @contextmanager
    def _unpacked(self) -> Iterator[tuple[BinaryIO, BinaryIO]]:
        with self.path.open("rb") as stored:
            try:
                with through(self.compression, stored) as file:
                    yield stored, file
            except DAMAGE as error:
                if not self.compression or getattr(error, "errno", None):
                    raise
                problem = f"is not a whole {self.compression} file ({error})"
                raise ValueError(f"{self.name} {problem}.") from None

    @contextmanager
    def _open(self) -> Iterator["_Text"]:
        """Open the text just past its byte-order mark."""
        try:
            with (
                self._unpacked() as (stored, unpacked),
                _Text(unpacked, self.encoding, newline="") as file,
            ):
                file.stored = stored
                if file.read(1) != BOM:
                    file.seek(0)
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

    def _error(self, place: int, problem: str) -> ValueError:
        return ValueError(f"{self.name}, {self.place_name} {place}: {problem}.")

    def _share(self, file: "_Text") -> float:
        return file.stored.tell() / max(self._opened[0][0], 1)

    def _detect_encoding(self) -> str:
        """Ask chardet, about the part of the file where it stops being plain ASCII."""
        with self.open_bytes() as file:
            pages = iter(partial(file.read, PAGE_BYTES), b"")
            telling = dropwhile(lambda page: page.isascii() and 0 not in page, pages)
            # A little more than chardet examines, so that it allows for a character cut in two.
            sample = b"".join(islice(telling, SAMPLE_BYTES // PAGE_BYTES + 1))
            if 0 not in sample:  # UTF-16 and UTF-32 cannot be cut at single bytes
                sample = _distinct_words(sample + file.readline(MAX_LINE_CHARS))
        choices = ENCODINGS[self.version]
        ranked = chardet.detect_all(
            sample, ignore_threshold=True, max_bytes=SAMPLE_BYTES, include_encodings=choices
        )
        found = max(ranked, key=lambda r: r["confidence"] + PRIORS.get(r["encoding"], 0))
        if found["encoding"] is None:
            raise ValueError(f"{self.name} does not look like text. Name its encoding if it is.")
        return found["encoding"]

    def _exact_codec(self, encoding: str) -> str:
        """The codec under which a copy gets no new byte-order mark, and no other byte order."""
        codec = codecs.lookup(encoding).name.removesuffix("-sig")
        if codec not in ("utf-16", "utf-32"):
            return codec
        with self.open_bytes() as file:
            return codec + ("-be" if file.read(2).startswith((codecs.BOM_BE, b"\0")) else "-le")


def _distinct_words(text: bytes) -> bytes:
    """Each cell that is no number, once. Digits and repeated labels skew letter statistics."""
    cells = dict.fromkeys(re.split(rb"[,;\t\r\n]", text))
    return b" ".join(cell for cell in cells if cell.strip(b"-.0123456789"))


def _common_length(one: str, other: str) -> int:
    """How many characters two texts share at their start."""
    return sum(takewhile(bool, map(str.__eq__, one, other)))


class _Text(io.TextIOWrapper):
    """Text, with the file on disk that it comes from."""

    stored: BinaryIO
