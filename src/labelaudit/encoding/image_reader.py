"""From a column's cells to the vectors of their images: hashed, decoded and embedded in threads."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from labelaudit.core.extras import require
from labelaudit.core.rows import Array
from labelaudit.core.threads import MAX_THREADS, parallel_map
from labelaudit.encoding.embedding_cache import embedded
from labelaudit.encoding.image_model import PURPOSE, ImageModel
from labelaudit.io import image_cells
from labelaudit.io.image_cells import ImageFiles, UnreadableImageError

T = TypeVar("T")

BATCH = 16
HASHED_TOGETHER = 64
# The images whose size is looked at.
MEASURED = 50

# The hash of a cell's image, or what is wrong with it. An empty cell has "".
Digest = bytes | str


@dataclass(frozen=True)
class ImageReader:
    files: ImageFiles
    model: ImageModel

    @classmethod
    def suited_to(cls, cells: Sequence[object], files: ImageFiles, model: Any) -> "ImageReader":
        """A reader with the caller's `model`, or else the default, for images of these sizes."""
        require("PIL.Image", "vision", PURPOSE)
        sides = []
        step = 1 + len(cells) // MEASURED
        for cell in (cell for start in range(step) for cell in cells[start::step]):
            with suppress(UnreadableImageError), warnings.catch_warnings(action="ignore"):
                if size := image_cells.size_of(files.content(cell)):
                    sides.append(np.sqrt(np.prod(size)))
            if len(sides) == MEASURED:
                break
        if not sides:  # before a model is downloaded in vain
            first = "".join(f", such as {image_cells.caption(cell)!r}" for cell in cells[:1])
            raise ValueError(f"None of the files is an image that can be read{first}.")
        return cls(files, ImageModel(model, float(np.median(sides))))

    def width(self) -> int:
        def embed(_: list[int]) -> dict[int, Array]:
            blank = require("PIL.Image", "vision", PURPOSE).new("RGB", (self.model.side,) * 2)
            return {0: self.model.embed([blank])[0]}

        return len(embedded(self.model.identity, [b"blank"], embed, 1)[b"blank"])

    def digests(self, cells: Sequence[object]) -> list[Digest]:
        groups = _in_groups(list(cells), HASHED_TOGETHER)
        return list(chain(*parallel_map(lambda group: list(map(self._digest, group)), groups)))

    def vectors(
        self,
        cells: Sequence[object],
        digests: list[Digest],
        report: Callable[[float], None],
    ) -> list[Array | str]:
        """Each cell's vector, or what is wrong with its image."""
        hashed = {digest: at for at, digest in enumerate(digests) if isinstance(digest, bytes)}
        distinct, problems = list(hashed), dict[bytes, str]()

        def embed_batch(places: list[int]) -> dict[int, Array]:
            images = {}
            for place in places:
                digest = distinct[place]
                try:
                    images[place] = self._image(cells[hashed[digest]], digest)
                except UnreadableImageError as error:
                    problems[digest] = str(error)
            if not images:
                return {}
            return dict(zip(images, self.model.embed(list(images.values())), strict=True))

        def embed(places: list[int]) -> dict[int, Array]:
            # Pillow warns of odd metadata, which is no concern here.
            with warnings.catch_warnings(action="ignore"):
                batches = self.model.map(embed_batch, _in_groups(places, BATCH))
            return {place: row for batch in batches for place, row in batch.items()}

        found = embedded(self.model.identity, distinct, embed, BATCH * MAX_THREADS, report)
        return [
            x if isinstance(x, str) else found[x] if x in found else problems[x] for x in digests
        ]

    def _digest(self, cell: object) -> Digest:
        if image_cells.is_empty(cell):
            return ""
        try:
            return image_cells.digest(self.files.content(cell))
        except UnreadableImageError as error:
            return str(error)

    def _image(self, cell: object, digest: bytes) -> object:
        content = self.files.content(cell)
        if image_cells.digest(content) != digest:  # it would be cached as another image
            raise UnreadableImageError("changed while it was being read")
        return self.model.prepared(image_cells.decode(content, self.model.side))


def _in_groups(items: list[T], size: int) -> list[list[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
