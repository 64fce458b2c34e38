"""Small copies of images, as data URLs."""

import base64
import io
import warnings

from labelaudit.core.extras import require
from labelaudit.core.threads import parallel_map
from labelaudit.io.image_cells import ImageFiles, UnreadableImageError, caption, decode, is_empty

# Up to this side an image is kept pixel for pixel.
TINY = 48


class Thumbnails:
    """Reads the images that cells hold or name.

    A thumbnail is drawn afresh from decoded pixels. So a cell cannot bring any other kind of file
    into the page, and a photograph's metadata stays behind.
    """

    def __init__(self, files: ImageFiles) -> None:
        require("PIL.Image", "images", "Showing images")
        self.files = files
        self.n_read = 0
        self.unread: list[str] = []

    def read(self, wanted: list[tuple[object, int]]) -> list[str | None]:
        """Each cell's image, at most so many pixels wide and high, or None if it has none."""
        with warnings.catch_warnings(action="ignore"):
            urls = parallel_map(lambda pair: self._url(*pair), wanted)
        self.n_read += sum(map(bool, urls))
        pairs = zip(wanted, urls, strict=True)
        self.unread += [caption(cell) for (cell, _), url in pairs if not (url or is_empty(cell))]
        return urls

    def _url(self, cell: object, side: int) -> str | None:
        if is_empty(cell):
            return None
        try:
            image = decode(self.files.content(cell), 2 * side)
        except UnreadableImageError:
            return None
        image.thumbnail((side, side))
        image.info.clear()
        kind = "png" if max(image.size) <= TINY else "webp"
        written = io.BytesIO()
        image.save(written, kind, quality=70)
        return f"data:image/{kind};base64,{base64.b64encode(written.getvalue()).decode()}"
