"""The files in a folder of images, and the class that each image's place gives it."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from labelaudit.io.image_cells import SUFFIXES

# A file's path inside the folder, name by name.
Parts = tuple[str, ...]

SPLIT = re.compile(
    r"([a-z]+[ _-])?(train(ing)?|val(id(ation)?)?|dev|test(ing)?|eval|holdout)"
    r"([ _-]?(set|data|images|split|\d+))?",
    re.IGNORECASE,
)
# What file managers and archivers leave behind, besides names that start with a dot.
LITTER = frozenset(["thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "@eadir", "icon\r"])
NO_IMAGE = "not an image, or of a format that is not read"
HIDDEN = "hidden, or left by the system"


class ImageFile(NamedTuple):
    above: Parts  # the folders above its class: a split, or one that holds everything
    label: str | None
    below: Parts  # the rest of its path

    @property
    def parts(self) -> Parts:
        return (*self.above, *([] if self.label is None else [self.label]), *self.below)


@dataclass
class Listing:
    """All that is under `root`, in an order that is the same on every system."""

    root: Path
    stamps: dict[Parts, tuple[int, int]] = field(default_factory=dict)  # of the images
    others: dict[Parts, str] = field(default_factory=dict)  # with why each is no row
    folders: set[Path] = field(default_factory=set)  # where they really are, past any links

    @classmethod
    def of(cls, root: Path) -> "Listing":
        listing = cls(root)
        listing._walk(root, (), [root.resolve()])
        return listing

    def images(self) -> list[ImageFile]:
        paths = list(self.stamps)
        depths = dict(_class_depths(paths, 0))
        return [_placed(parts, depths[parts]) for parts in paths]

    def _walk(self, folder: Path, at: Parts, real: list[Path]) -> None:
        """`real` has the true places of this folder and of those that led to it."""
        self.folders.add(real[-1])
        with os.scandir(folder) as found:
            entries = sorted(found, key=lambda entry: entry.name)
        for entry in entries:
            parts = (*at, entry.name)
            try:
                self._add(entry, parts, real)
            except OSError as error:
                self.others[parts] = f"cannot be opened: {error.strerror}"

    def _add(self, entry: os.DirEntry[str], parts: Parts, real: list[Path]) -> None:
        if is_hidden(entry.name):
            self.others[parts] = HIDDEN
        elif entry.is_dir():
            target = Path(entry).resolve()
            if any(folder.is_relative_to(target) for folder in real):
                self.others[parts] = "a link to a folder above it"
            else:
                self._walk(Path(entry), parts, [*real, target])
        elif not entry.is_file():
            self.others[parts] = "a broken link" if entry.is_symlink() else "not a regular file"
        elif entry.name.lower().endswith(SUFFIXES):
            stat = entry.stat()
            self.stamps[parts] = stat.st_size, stat.st_mtime_ns
        else:
            self.others[parts] = NO_IMAGE


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in LITTER


def _class_depths(paths: list[Parts], depth: int) -> Iterator[tuple[Parts, int]]:
    """Each path, with the place in it at which a class is named."""
    inside = defaultdict(list)
    for parts in paths:
        if len(parts) > depth + 1:
            inside[parts[depth]].append(parts)
    if not _are_above_classes(inside, depth):
        yield from ((parts, depth) for parts in paths)
        return
    yield from ((parts, depth) for parts in paths if len(parts) <= depth + 1)
    for group in inside.values():
        yield from _class_depths(group, depth + 1)


def _are_above_classes(inside: dict[str, list[Parts]], depth: int) -> bool:
    """Whether these folders are splits, or the single folder that unpacking an archive leaves."""

    def has_classes(name: str) -> bool:
        deeper = sum(len(parts) > depth + 2 for parts in inside[name])
        return 2 * deeper > len(inside[name])

    splits = list(filter(SPLIT.fullmatch, inside))
    if len(inside) == 1:  # inside a split, a single folder is more likely its only class
        ((name, paths),) = inside.items()
        in_split = any(map(SPLIT.fullmatch, paths[0][:depth]))
        return has_classes(name) and (bool(splits) or not in_split)
    # Beside bus/ and car/, train/ is a class. Beside unlabelled/ alone, it is a split.
    return any(map(has_classes, splits)) and (len(splits) > 1 or len(inside) == 2)


def _placed(parts: Parts, depth: int) -> ImageFile:
    if len(parts) <= depth + 1:
        return ImageFile(parts[:-1], None, parts[-1:])
    return ImageFile(parts[:depth], parts[depth], parts[depth + 1 :])
