"""Write a file whole or not at all, and never over an input.

This is written by hand because the libraries for atomic writes take one open file. Here the output
may be a folder, is read back by its path before it takes its name, and must not lead to an input.
"""

import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

StrPath = str | os.PathLike[str]


def protect_inputs(path: StrPath, inputs: Iterable[StrPath | None]) -> None:
    """Refuse a path that is one of the inputs, or inside one."""
    target = Path(path).expanduser().resolve()
    for source in (Path(p).expanduser() for p in inputs if p is not None):
        if source.exists() and any(
            place.exists() and place.samefile(source) for place in (target, *target.parents)
        ):
            raise ValueError(
                f"Writing {path} would change the input {source}. Choose another path."
            )


def check_output(
    path: StrPath, *, inputs: Iterable[StrPath | None] = (), folder: bool = False
) -> Path:
    """Refuse a path that cannot be written or that leads to an input. Return it resolved."""
    target = Path(path).expanduser().resolve()
    protect_inputs(path, inputs)
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}.")
    if target.exists() and folder:
        raise FileExistsError(f"Cannot write the folder {path}: it exists. Choose a new name.")
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot write {path}: it is a folder or a device, not a file.")
    if not all(os.access(p, os.W_OK) for p in (target.parent, target) if p.exists()):
        raise PermissionError(f"Cannot write {path}: permission denied.")
    if target.exists():
        with _naming_locks(path):  # Windows locks a file that a spreadsheet has open
            target.open("rb+").close()
    return target


@contextmanager
def atomic_path(
    path: StrPath, *, inputs: Iterable[StrPath | None] = (), folder: bool = False
) -> Iterator[Path]:
    """Yield a scratch path to write to, which becomes `path` only if the block succeeds."""
    target = check_output(path, inputs=inputs, folder=folder)
    scratch = target.with_name(f".labelaudit-{secrets.token_hex(8)}")
    # On Windows, a private folder would pass its owner-only permissions on to the output.
    scratch.mkdir(0o777 if sys.platform == "win32" else 0o700)
    try:
        draft = scratch / Path(path).name
        try:
            yield draft
            _flush(draft)
        except OSError as error:
            if error.errno and error.filename is None:  # a full disk does not say where
                raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
            raise
        if target.exists():
            shutil.copymode(target, draft)
        with _naming_locks(path):
            draft.replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _naming_locks(path: StrPath) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise PermissionError(
            f"Cannot write {path}: it is locked. Close it in the program that has it open."
        ) from error


def _flush(draft: Path) -> None:
    """Some file systems report a full disk only when the data has to reach it."""
    for written in filter(Path.is_file, [draft, *draft.rglob("*")]):
        with written.open("rb+") as file:
            os.fsync(file.fileno())
