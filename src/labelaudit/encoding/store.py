"""Keep encoded chunks: in memory while they are few, then in a temporary memory map."""

import tempfile
from collections.abc import Iterable
from typing import IO, Any

import numpy as np
from scipy import sparse

from labelaudit.core.rows import Array, Block, Rows

MEMORY_BYTES = 500_000_000
_ALIGN = 64


def keep(blocks: Iterable[Block]) -> Rows:
    """The blocks as `Rows`. The file has no name, so nothing is left however the run ends."""
    parts, spilled, size = [], [], 0
    with tempfile.TemporaryFile(prefix="labelaudit-") as file:
        for block in blocks:
            is_sparse = sparse.issparse(block)
            arrays = [block.data, block.indices, block.indptr] if is_sparse else [block]
            size += sum(array.nbytes for array in arrays)
            if size <= MEMORY_BYTES:
                parts.append(block)
            else:
                spilled.append((block.shape, [_write(file, array) for array in arrays]))
        if spilled:
            file.flush()
            mapped = np.memmap(file, mode="r")
            parts += [_block(mapped, shape, places) for shape, places in spilled]
    return Rows(parts)


def _write(file: IO[bytes], array: Array) -> tuple[int, int, Any]:
    try:
        file.write(bytes(_ALIGN - file.tell() % _ALIGN))
        start = file.tell()
        file.write(np.ascontiguousarray(array).data)
    except OSError as error:
        raise OSError(
            f"Cannot write the encoded table to {tempfile.gettempdir()} ({error.strerror}). "
            "Free some space, or set TMPDIR to another folder."
        ) from error
    return start, array.size, array.dtype


def _block(mapped: Array, shape: tuple[int, int], places: list[tuple[int, int, Any]]) -> Block:
    arrays = [np.frombuffer(mapped, dtype, count, start) for start, count, dtype in places]
    if len(arrays) == 1:
        return arrays[0].reshape(shape)
    return sparse.csr_matrix(tuple(arrays), shape)
