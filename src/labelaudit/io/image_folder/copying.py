"""Copy a folder of images into the layout that its corrected labels give it."""

import os
import re
import shutil
import unicodedata
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path, PurePosixPath

from labelaudit.core.strings import label_text
from labelaudit.io.image_folder.listing import ImageFile, Parts, is_hidden
from labelaudit.io.table import Edits

# Windows is the strictest, and a data set should be fit to copy there.
UNFIT_NAME = re.compile(
    r'.*[\x00-\x1f<>:"/\\|?*].*|.*[ .]|(con|prn|aux|nul|com\d|lpt\d)(\..*)?|',
    re.IGNORECASE | re.DOTALL,
)
MAX_NAME_BYTES = 255


def corrected_places(
    images: list[ImageFile], others: Iterable[Parts], edits: Edits
) -> dict[int, ImageFile]:
    """Where each image that is not dropped belongs. Only a relabelled one can get a new name."""
    places = {row: image for row, image in enumerate(images) if row not in edits}
    classes = {image.label for image in images if image.label is not None}
    # A dropped image's name stays taken, since a caption or a mask may go by it.
    files = {_folded(parts) for parts in (*(image.parts for image in images), *others)}
    folders = {parts[:depth] for parts in files for depth in range(1, len(parts))}
    for row, label in sorted(edits.items()):
        if label is None:
            continue
        name = label_text(label)
        if name not in classes:
            _check_class_name(name, classes)
            classes.add(name)
        moved = images[row]._replace(label=name)
        parents = [_folded(moved.parts[:depth]) for depth in range(1, len(moved.parts))]
        if files.intersection(parents):
            raise ValueError(f"The label {name!r} needs a folder where a file has that name.")
        folders.update(parents)
        places[row] = _under_free_name(moved, lambda parts: parts in files or parts in folders)
        files.add(_folded(places[row].parts))
    return dict(sorted(places.items()))


def copy_file(source: Path, target: Path) -> None:
    """Copy a file's content and times, and never over another file."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.touch(exist_ok=False)  # a file system may take two names for one
    shutil.copyfile(source, target)
    stat = source.stat()
    os.utime(target, ns=(stat.st_atime_ns, stat.st_mtime_ns))


def _check_class_name(name: str, classes: set[str]) -> None:
    if UNFIT_NAME.fullmatch(name) or is_hidden(name) or len(os.fsencode(name)) > MAX_NAME_BYTES:
        raise ValueError(
            f"The label {name!r} cannot be the name of a class's folder. Choose a short one "
            'without / \\ : * ? " < > |, that neither starts nor ends with a dot.'
        )
    for other in sorted(classes):
        if _folded((other,)) == _folded((name,)):
            raise ValueError(
                f"The label {name!r} would share a folder with {other!r} on macOS and Windows. "
                "Choose that label, or another name."
            )


def _under_free_name(image: ImageFile, is_taken: Callable[[Parts], bool]) -> ImageFile:
    """1.jpg stays 1.jpg, or else becomes 1-2.jpg, 1-3.jpg and so on."""
    *folders, name = image.below
    path, numbers = PurePosixPath(name), count(2)
    while is_taken(_folded(image.parts)):
        image = image._replace(below=(*folders, f"{path.stem}-{next(numbers)}{path.suffix}"))
    return image


def _folded(parts: Parts) -> Parts:
    """A path as macOS and Windows compare it."""
    return tuple(unicodedata.normalize("NFC", name).casefold() for name in parts)
