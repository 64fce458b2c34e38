"""The role "image"."""

from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array, Block, dense
from labelaudit.core.strings import fold, label_text
from labelaudit.encoding import image_model
from labelaudit.encoding.cell_text import FEW_VALUES, MOSTLY, PROBE
from labelaudit.encoding.image_reader import Digest, ImageReader
from labelaudit.encoding.marks import Marks
from labelaudit.encoding.roles.role import Column, ColumnSample, Context, ModelEncoder
from labelaudit.encoding.witness import ClassProfile, DirectionWitness
from labelaudit.io import image_cells
from labelaudit.io.table import Progress, Table
from labelaudit.targets.classes.class_target import MISSING

NEEDS_EXTRA = "images, which need the 'vision' extra: pip install \".[vision]\" in a clone"
# An image that so many rows share is an icon or a placeholder, and may just repeat the label.
MAX_REPEATS = 20


class ImageEncoder(ModelEncoder):
    """Paths or bytes of images, through a pretrained model. An image that is not read is a gap.

    `unread` has, by position, the name and the problem of each such image in the table that it is
    `reading`. An empty cell has neither.
    """

    stage = "Embedding the images"

    @staticmethod
    def recognise(cells: ColumnSample) -> Column | None:
        if cells.images is None or cells.column.dtype.kind not in "OSU":
            return None
        # Every column is asked this first, so a few cells must do to turn most away.
        few = _probe(cells.column, FEW_VALUES)
        if few and not (
            cells.asked or any(_is_image_path(x) or image_cells.holds_image(x) for x in few)
        ):
            return None
        found, probe = (
            Column(cells.name, "image", "images", images=cells.images),
            _probe(cells.column),
        )
        if not probe or 2 * sum(map(image_cells.holds_image, probe)) > len(probe):
            return found if probe else None
        if not cells.asked and 2 * sum(map(_is_image_path, probe)) <= len(probe):
            return None
        paths, files = list(map(image_cells.path_of, probe)), cells.images.files
        if not any(map(files.has, paths)):
            is_url = image_cells.URL.match(paths[0])
            why = "URLs, which are not fetched" if is_url else "paths of images that were not found"
            if cells.asked:
                raise ValueError(f"{cells.name!r} holds {why}, such as {paths[0]!r} in {files}.")
            return Column(cells.name, "id", why)
        if not cells.asked and cells.n_values * MAX_REPEATS <= cells.n_filled:
            return Column(cells.name, "id", "paths of a few images that many rows share")
        return replace(found, why="paths of images")

    def __init__(self, column: Column, context: Context) -> None:
        assert column.images is not None
        cells = _probe(context.sample[column.name])
        self.reader = ImageReader.suited_to(cells, column.images.files, column.images.model)
        self.name, self.width = column.name, self.reader.width()
        self.unread: dict[int, tuple[str, str]] = {}

    def reading(self, table: Table, progress: Progress | None) -> "ImageEncoder":
        bound = super().reading(table, progress)
        bound.reader, bound.unread = replace(self.reader, files=table.image_files), {}
        return bound

    def keys(self, cells: pd.Series) -> Array:
        return _keys(self.reader.digests(cells.tolist()), cells.index)

    def read(self, cells: pd.Series) -> tuple[Array, Array]:
        values, report = cells.tolist(), self.reporter(cells)
        report(0.0)
        digests = self.reader.digests(values)
        block = np.full((len(cells), self.width), np.nan, dtype=np.float32)
        for at, vector in enumerate(self.reader.vectors(values, digests, report)):
            if isinstance(vector, str):
                digests[at] = vector
                self.unread[int(cells.index[at])] = image_cells.path_of(values[at]), vector
            else:
                block[at] = vector
        return block, _keys(digests, cells.index)

    def marks(self, values: Array, keys: Array) -> Marks:
        return Marks.of_content(keys, ~np.isnan(values[:, 0]))

    def witness(self, sample: Block, classes: ClassProfile) -> "ImageWitness":
        return ImageWitness(self.name, sample, classes)


class ImageWitness(DirectionWitness):
    """Says nothing of a row without an image."""

    def weigh(self, block: Block, given: Array, other: Array) -> Array:
        return super().weigh(block, given, other) * ~np.isnan(dense(block[:, :1])[:, 0])

    def say(self, block: Block, given: Array, other: Array) -> list[str]:
        names = self.names
        return [
            f"{self.name} looks more like {names[b]} (similarity {y:.2f}"
            + (")" if a == MISSING else f", against {x:.2f} for {names[a]})")
            for x, y, a, b in zip(*self._cosines(block, given, other), given, other, strict=True)
        ]


def without_paths(found: dict[str, Column], sample: pd.DataFrame) -> dict[str, Column]:
    """The used columns that only repeat a column of image paths, or a part of it, as ids.

    A path usually holds the label.
    """
    spaced = sample.iloc[:: 1 + len(sample) // PROBE]
    sources = [name for name, column in found.items() if column.role == "image"]
    left_out: dict[str, Column] = {}
    for source in sources:
        paths = [_as_path(image_cells.path_of(cell)) for cell in spaced[source]]
        for name, column in found.items() if source not in left_out and any(paths) else ():
            if name == source or not column.used or column.role == "embedding":
                continue
            pairs = zip(map(_cell_path, spaced[name]), paths, strict=True)
            within = [_is_part(part, path) for part, path in pairs if part and path]
            if within and np.mean(within) >= MOSTLY:
                left_out[name] = Column(name, "id", f"part of the paths in {source!r}")
    return left_out


def without_extra(found: dict[str, Column]) -> dict[str, Column]:
    """The image columns as ids, if they cannot be embedded here and there are other columns."""
    images = [name for name, column in found.items() if column.role == "image"]
    others = any(column.used for name, column in found.items() if name not in images)
    if not images or not others or image_model.is_installed():
        return {}
    return {name: Column(name, "id", NEEDS_EXTRA) for name in images}


def _probe(column: pd.Series, size: int = PROBE) -> list[object]:
    """Some filled cells, from all over a column."""
    filled = column.dropna()
    cells = filled.iloc[:: 1 + len(filled) // size].tolist()
    return [cell for cell in cells if not image_cells.is_empty(cell)]


def _is_image_path(cell: object) -> bool:
    name = image_cells.path_of(cell)
    return image_cells.names_image(name.partition("?")[0] if image_cells.URL.match(name) else name)


def _as_path(text: str) -> str:
    return fold(text).replace("\\", "/").removeprefix("./").strip("/")


def _cell_path(cell: object) -> str:
    is_number = isinstance(cell, int | np.integer)
    return _as_path(label_text(cell) if is_number else image_cells.path_of(cell))


def _is_part(part: str, path: str) -> bool:
    """Whether either is in the other: a file's name, its stem, its folder, or its full path."""
    stem = path.removesuffix(PurePosixPath(path).suffix)
    return f"/{part}/" in f"/{path}/\0/{stem}/" or f"/{part}".endswith(f"/{path}")


def _keys(digests: list[Digest], positions: pd.Index) -> Array:
    """Empty cells are alike, but no unreadable image is a copy of another."""
    keys = (
        int.from_bytes(digest[:8]) if isinstance(digest, bytes) else bool(digest) * (position + 1)
        for digest, position in zip(digests, positions.tolist(), strict=True)
    )
    return np.fromiter(keys, np.uint64, len(digests))
