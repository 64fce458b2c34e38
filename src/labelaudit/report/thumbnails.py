"""Small copies of local image files, as data URLs."""

import base64
import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from labelaudit.core.extras import require

# Formats that Pillow decodes itself: for some others it would start another program.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM")
# Up to this side an image is kept pixel for pixel.
TINY = 48


class Thumbnails:
    """Reads the images that cells name, beside the table's file or else in the working folder.

    A thumbnail is drawn afresh from decoded pixels. So a cell cannot bring any other kind of file
    into the page, and a photograph's metadata stays behind.
    """

    def __init__(self, table_path: Path | None) -> None:
        self._pillow = require("PIL.Image", "images", "Showing images")
        self._tools = require("PIL.ImageOps", "images", "Showing images")
        self.folders = [*([Path(table_path).parent] if table_path else []), Path()]
        self.n_read = 0
        self.unread: list[str] = []

    def read(self, cell: str, side: int) -> str | None:
        """The image at most `side` pixels wide and high, or None if `cell` does not name one."""
        name = cell.strip()
        if not name:
            return None
        try:
            paths = (folder / Path(name).expanduser() for folder in self.folders)
            url = self._encode(next(path for path in paths if path.is_file()), side)
        except Exception:  # a damaged file can make a decoder raise nearly anything
            self.unread.append(name)
            return None
        self.n_read += 1
        return url

    def _encode(self, path: Path, side: int) -> str:
        with (
            warnings.catch_warnings(action="ignore"),
            self._pillow.open(path, formats=FORMATS) as opened,
        ):
            opened.draft(None, (2 * side, 2 * side))
            image = self._eight_bits(self._tools.exif_transpose(opened))
        image.thumbnail((side, side))
        image.info.clear()
        kind = "png" if max(image.size) <= TINY else "webp"
        written = io.BytesIO()
        image.save(written, kind, quality=70)
        return f"data:image/{kind};base64,{base64.b64encode(written.getvalue()).decode()}"

    def _eight_bits(self, image: Any) -> Any:
        if image.mode.startswith(("I", "F")):  # a plain conversion would clip a scan to white
            pixels = np.nan_to_num(np.asarray(image, dtype=np.float32))
            scaled = 255 * ((pixels - pixels.min()) / (np.ptp(pixels) or 1))
            return self._pillow.fromarray(scaled.astype(np.uint8))
        return image.convert("RGBA" if image.has_transparency_data else "RGB")
