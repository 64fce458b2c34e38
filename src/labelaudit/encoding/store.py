"""Keep encoded chunks: in memory while they are few, then in a temporary memory map."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from labelaudit.core.rows import Block, Rows

MEMORY_BYTES = 500_000_000
_ALIGN = 64


def keep(blocks: Iterable[Block]) -> Rows:
    """The blocks as `Rows`. The file has no name, so nothing is left however the run ends."""
    parts, size, rest = [], 0, iter(blocks)
    for block in rest:
        parts.append(block)
        size += sum(buffer.nbytes for buffer in _split(block)[1])
        if size > MEMORY_BYTES:
            return Rows([*parts, *_mapped(rest)])
    return Rows(parts)


def _split(block: Block) -> tuple[bytes, list[memoryview]]:
    """A dense or sparse block as a small description and its arrays, without a copy."""
    buffers: list[pickle.PickleBuffer] = []
    return pickle.dumps(block, 5, buffer_callback=buffers.append), [b.raw() for b in buffers]


def _mapped(blocks: Iterator[Block]) -> list[Block]:
    with tempfile.TemporaryFile(prefix="labelaudit-", buffering=0) as file:
        written = [
            (form, [_write(file, a) for a in arrays]) for form, arrays in map(_split, blocks)
        ]
        mapped = np.memmap(file, mode="r") if file.tell() else np.empty(0)
    return [pickle.loads(form, buffers=[mapped[span] for span in spans]) for form, spans in written]


def _write(file: IO[bytes], array: memoryview) -> slice:
    start = file.seek(_ALIGN - file.tell() % _ALIGN, 1)
    try:
        np.asarray(array).tofile(file)
    except OSError as error:
        raise OSError(
            f"Cannot write the encoded table to {tempfile.gettempdir()} ({error}). "
            "Free some space, or set TMPDIR to another folder."
        ) from error
    return slice(start, start + array.nbytes)
