"""Open a file whose name says that it is compressed."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": partial(gzip.open, compresslevel=6),  # the gzip command's level; Python's is far slower
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
DAMAGE = (EOFError, zlib.error, lzma.LZMAError, OSError)


def compression_of(path: Path) -> str:
    """The suffix of a compressed file, such as `.gz`, or "" for any other."""
    return path.suffix.lower() if path.suffix.lower() in OPENERS else ""


def format_suffix(path: Path) -> str:
    """The end of a name that tells its format, as written: `.csv`, or `.csv.gz`."""
    return "".join(path.suffixes[-2:]) if compression_of(path) else path.suffix


def through(compression: str, file: BinaryIO) -> BinaryIO:
    """An open file, as the bytes that it holds or is to hold."""
    return OPENERS[compression](file, file.mode) if compression else file
