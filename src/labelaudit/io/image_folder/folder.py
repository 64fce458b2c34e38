"""A folder of images as a table with the columns `image` and `label`."""

import hashlib
import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.core.strings import encodable, plural, some_of
from labelaudit.core.threads import parallel_map
from labelaudit.io.file import FileTable
from labelaudit.io.frames import PandasTable
from labelaudit.io.image_cells import ImageFiles
from labelaudit.io.image_folder.copying import copy_file, corrected_places
from labelaudit.io.image_folder.listing import HIDDEN, NO_IMAGE, SPLIT, ImageFile, Listing, Parts
from labelaudit.io.table import Batch, Edits, Progress, Table

IMAGE, LABEL = "image", "label"
# A row becomes thousands of numbers.
CHUNK_IMAGES = 4096
HASHED_AT_ONCE = 256


class ImageFolderTable(FileTable):
    """A row for each file with an image's suffix. No image is opened to list them."""

    def __init__(self, listing: Listing, progress: Progress | None) -> None:
        self._listing, self._images = listing, listing.images()
        super().__init__(listing.root, progress)
        self.name = self.path.name if self.path.name not in ("", "..") else self.path.resolve().name
        self.columns, self.image_column = [IMAGE, LABEL], IMAGE
        others = sorted(listing.others.items(), key=lambda other: other[1] == HIDDEN)
        self.skipped = {_spelt(parts): problem for parts, problem in others}
        if all(image.label is None for image in self._images):
            raise ValueError(
                f"The folder {listing.root} has images, but no subfolder for each class. If their "
                "labels are in a table, audit that table."
            )
        for name in {image.label for image in self._images}:
            if name and name != encodable(name):
                raise ValueError(f"The name of the class folder {name!a} is not UTF-8. Rename it.")
        self.note(*self._layout_notes())

    @property
    def image_files(self) -> ImageFiles:
        return ImageFiles([self.path])

    @cached_property
    def for_keys(self) -> Table:
        """An image is known by its content, since a new label gives it a new path."""
        self.check_unchanged()
        hashes = self._hashes(self.path, self._images, f"Reading {self.name}")
        return PandasTable(_frame(hashes, self._images))

    def describe_row(self, row: int) -> str:
        return _shown(self._images[row]) if row < self.n_rows else super().describe_row(row)

    def describe_difference(self, first: int, last: int) -> str:
        """Files are in the order of their paths, so the one that differs may be gone."""
        start = f"after {self.describe_row(first - 1)}" if first else "from the start"
        end = f"up to {self.describe_row(last)}" if last < self.n_rows else "to the end"
        return f"an image was renamed, moved, added, removed or changed. Look {start}, {end}"

    def moves(self, edits: Edits) -> dict[str, list[str | None]]:
        """The path of each edited row's image, and its path in the corrected copy."""
        places = self._corrected(edits)
        return {
            IMAGE: [_shown(self._images[row]) for row in edits],
            "new_image": [_shown(places[row]) if row in places else None for row in edits],
        }

    def copy_to(self, draft: Path, column: str, edits: Edits) -> None:
        if column != LABEL:
            raise ValueError(f"In a folder of images, only {LABEL!r} can be corrected.")
        if any(map(draft.resolve().is_relative_to, self._listing.folders)):
            raise ValueError(f"{self.name} links to the folder of the output. Choose another path.")
        pairs = [(self._images[row].parts, x.parts) for row, x in self._corrected(edits).items()]
        pairs += [(parts, parts) for parts in self._strays()]
        draft.mkdir()
        for done, (source, target) in enumerate(pairs):
            copy_file(self.path.joinpath(*source), draft.joinpath(*target))
            if self.progress:
                self.progress("Copying the images", done / len(pairs))
        others = self._listing.others.items()
        if lost := [f"{_spelt(x)} ({why})" for x, why in others if why not in (HIDDEN, NO_IMAGE)]:
            warnings.warn(f"Not copied: {some_of(lost, 10, '; ')}.", stacklevel=5)

    def differences(self, draft: Path, column: str, edits: Edits) -> Iterator[str]:
        """How a copy differs from what was audited, apart from the `edits`."""
        places, copy = self._corrected(edits), Listing.of(draft)
        labels = {image.parts: image.label for image in copy.images()}
        if len(labels) != len(places) or copy.others.keys() != set(self._strays()):
            yield "it has other files"
        audited = self.for_keys.take(list(places))[IMAGE]
        copied = self._hashes(draft, list(places.values()), "Checking the copy")
        for image, before, after in zip(places.values(), audited, copied, strict=True):
            if labels.get(image.parts, "") != image.label:
                yield f"{_spelt(image.parts)} would not be read as {image.label!r}"
            if before != after:
                yield f"{_spelt(image.parts)} is not the image that was audited"

    def _corrected(self, edits: Edits) -> dict[int, ImageFile]:
        return corrected_places(self._images, self._listing.others, edits)

    def _strays(self) -> list[Parts]:
        return [parts for parts, problem in self._listing.others.items() if problem == NO_IMAGE]

    def _hashes(self, root: Path, images: list[ImageFile], stage: str) -> list[str]:
        hashes: list[str] = []
        for start in range(0, len(images), HASHED_AT_ONCE):
            if self.progress:
                self.progress(stage, start / len(images))
            some = images[start : start + HASHED_AT_ONCE]
            hashes += parallel_map(_content_hash, [root.joinpath(*x.parts) for x in some])
        return hashes

    def _layout_notes(self) -> Iterator[str]:
        images = self._images
        if loose := [_spelt(image.parts) for image in images if image.label is None]:
            yield f"In no class's folder, so taken as unlabelled: {some_of(loose, 3, ', ')}."
        if deeper := [image for image in images if len(image.below) > 1]:
            yield (
                f"{plural(len(deeper), 'image is', 'images are')} in subfolders of a class: "
                f"{_spelt(deeper[0].parts)} counts as {deeper[0].label!r}."
            )
        splits = sorted({_spelt(x.above) for x in images if any(map(SPLIT.fullmatch, x.above))})
        if len(splits) > 1:
            yield f"Taken as splits, and audited together: {some_of(splits, 4, ', ')}."

    def _read(self) -> Iterator[tuple[Batch, Array, float | None]]:
        for start in range(0, len(self._images), CHUNK_IMAGES):
            some = self._images[start : start + CHUNK_IMAGES]
            stop = start + len(some)
            paths = [_spelt(image.parts) for image in some]
            yield _frame(paths, some), np.arange(start, stop), stop / len(self._images)

    def _advice(self, wanted: str) -> str:
        return f"It is a folder of images, whose subfolders make the column {LABEL!r}."

    def has_changed(self) -> bool:
        return Listing.of(self.path).stamps != self._listing.stamps

    def _stamp(self) -> list[tuple[int, int]]:
        return list(self._listing.stamps.values())


def _frame(cells: list[str], images: list[ImageFile]) -> pd.DataFrame:
    # As objects, since a file's name need not be valid Unicode.
    return pd.DataFrame({IMAGE: cells, LABEL: [image.label for image in images]}, dtype=object)


def _spelt(parts: Parts) -> str:
    return "/".join(parts)


def _shown(image: ImageFile) -> str:
    return encodable(_spelt(image.parts))


def _content_hash(path: Path) -> str:
    """Stored keys hold hashes of this text, so it may not change."""
    try:
        with path.open("rb") as file:
            return f"sha256 {hashlib.file_digest(file, 'sha256').hexdigest()}"
    except OSError:
        return "unreadable"
