"""The images that cells hold or name: where they are, their bytes, and their pixels.

A cell is a path, bytes, a Pillow image, or Hugging Face's record of `bytes` and `path`.
"""

import hashlib
import io
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from labelaudit.core.extras import require

# Formats that Pillow decodes itself: for some others it would start another program.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF")
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif", ".bmp"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".pnm", ".avif"),
)
SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|RIFF.{4}WEBP|GIF8|BM.{4}\0{4}|II\*\0|MM\0\*|P[1-6]\s|.{4}ftypavif",
    re.DOTALL,
)
URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
MAX_BYTES = 250_000_000
MAX_PIXELS = 100_000_000


class UnreadableImageError(ValueError):
    """Its message says what is wrong with the image, without naming it."""


class ImageFiles:
    """Reads cells. A relative path starts from the first of the `folders` that has the file."""

    def __init__(self, folders: Iterable[Path]) -> None:
        self.folders = list(dict.fromkeys(folder.absolute() for folder in folders))

    def __str__(self) -> str:
        return " and ".join(map(str, self.folders))

    def locate(self, name: str) -> Path:
        if URL.match(name):
            raise UnreadableImageError("a URL, which is not fetched")
        # A table may have been made on Windows, or typed with a space after each comma.
        for spelling in dict.fromkeys([name, name.strip().replace("\\", "/")]):
            for folder in self.folders:
                with suppress(OSError, ValueError, RuntimeError):  # no path can be spelt so
                    if (path := folder / spelling).is_file():
                        return path
                    if (path := Path(spelling).expanduser()).is_absolute() and path.is_file():
                        return path
        raise UnreadableImageError("not found")

    def has(self, name: str) -> bool:
        with suppress(UnreadableImageError):
            return bool(self.locate(name))
        return False

    def content(self, cell: object) -> bytes:
        """The bytes of a cell's image file."""
        if _is_pillow(cell):
            return _as_file(cell)
        if (held := _held_bytes(cell)) is not None:
            return held
        path = self.locate(path_of(cell))
        try:
            if path.stat().st_size > MAX_BYTES:
                raise UnreadableImageError(f"larger than {MAX_BYTES // 10**6} MB")
            return path.read_bytes()
        except OSError as error:
            raise UnreadableImageError(f"cannot be opened: {error.strerror}") from None


def path_of(cell: object) -> str:
    """The path in a cell, or "" if it has none."""
    cell = cell.get("path") if isinstance(cell, Mapping) else cell
    text = os.fspath(cell) if isinstance(cell, str | os.PathLike) else ""
    return text if text.strip() else ""


def holds_image(cell: object) -> bool:
    """Whether a cell is an image itself, and not just its name."""
    return _is_pillow(cell) or bool(SIGNATURE.match(_held_bytes(cell) or b""))


def names_image(cell: object) -> bool:
    return path_of(cell).rstrip().lower().endswith(SUFFIXES)


def needs_caption(cell: object) -> bool:
    """Whether a cell stands for an image, but is no text that a person could read."""
    return holds_image(cell) or (isinstance(cell, Mapping) and names_image(cell))


def is_empty(cell: object) -> bool:
    return not (path_of(cell) or _held_bytes(cell) or _is_pillow(cell))


def held_size(cell: object) -> int:
    return len(_held_bytes(cell) or b"")


def caption(cell: object) -> str:
    """What to show in place of an image that a cell holds."""
    return path_of(cell) or "(an image)"


def digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def decode(content: bytes, side: int) -> Any:
    """An upright image in RGB, RGBA or L. A JPEG is read at a small scale, down to `side`."""
    pillow = require("PIL.Image", "images", "Reading images")
    tools = require("PIL.ImageOps", "images", "Reading images")
    too_large = UnreadableImageError(f"larger than {MAX_PIXELS // 10**6} megapixels")
    try:
        image = _opened(content)
        image.draft(None, (side, side))
        if image.width * image.height > MAX_PIXELS:
            raise too_large
        image.load()
        with suppress(Exception):  # the pixels are good even if the metadata is not
            tools.exif_transpose(image, in_place=True)
        return _eight_bits(image, pillow)
    except UnreadableImageError:
        raise
    except pillow.DecompressionBombError:
        raise too_large from None
    except pillow.UnidentifiedImageError:
        raise UnreadableImageError("not an image" if content else "empty") from None
    except Exception:  # a damaged file can make a decoder raise nearly anything
        raise UnreadableImageError("damaged or cut short") from None


def size_of(content: bytes) -> tuple[int, int] | None:
    """An image's width and height, from its header alone."""
    with suppress(Exception):
        return _opened(content).size
    return None


def _opened(content: bytes) -> Any:
    pillow = require("PIL.Image", "images", "Reading images")
    pillow.init()
    return pillow.open(io.BytesIO(content), formats=[f for f in FORMATS if f in pillow.OPEN])


def _eight_bits(image: Any, pillow: Any) -> Any:
    if image.mode.startswith(("I", "F")):  # a plain conversion would clip a scan to white
        pixels = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
        scaled = 255 * ((pixels - pixels.min()) / (np.ptp(pixels) or 1))
        return pillow.fromarray(scaled.astype(np.uint8))
    # A copy even in the same mode, so that no later step goes back to the file's decoder.
    return image.convert("RGBA" if image.has_transparency_data else "RGB")


def _held_bytes(cell: object) -> bytes | None:
    cell = cell.get("bytes") if isinstance(cell, Mapping) else cell
    return bytes(cell) if isinstance(cell, bytes | bytearray | memoryview) else None


def _is_pillow(cell: object) -> bool:
    return hasattr(cell, "getbands")


def _as_file(image: Any) -> bytes:
    written = io.BytesIO()
    try:
        upright = require("PIL.ImageOps", "images", "Reading images").exif_transpose(image)
        pillow = require("PIL.Image", "images", "Reading images")
        _eight_bits(upright, pillow).save(written, "PNG", compress_level=0)
    except (OSError, ValueError):
        raise UnreadableImageError("damaged or cut short") from None
    return written.getvalue()
