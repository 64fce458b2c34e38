"""Encode a whole table, chunk by chunk."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.hashing import matrix_keys
from labelaudit.core.records import concatenate
from labelaudit.core.rows import Array, Block, Rows
from labelaudit.core.threads import parallel_map
from labelaudit.core.validation import as_rows
from labelaudit.encoding import store
from labelaudit.encoding.marks import Marks
from labelaudit.encoding.number_style import NumberStyle
from labelaudit.encoding.roles.image import ImageEncoder
from labelaudit.encoding.roles.number import NumberEncoder
from labelaudit.encoding.table_encoder import TableEncoder
from labelaudit.io.table import Progress, Table

CHUNKS_AT_ONCE = 4


@dataclass(frozen=True)
class EncodedTable:
    """A table's features, wherever they are kept, and a hash of each row's values."""

    rows: Rows
    keys: Array
    encoder: TableEncoder
    marks: Marks

    @property
    def image_encoders(self) -> list[ImageEncoder]:
        return [part.encoder for part in self.encoder.parts if type(part.encoder) is ImageEncoder]

    def unread(self) -> Array:
        """The rows of which nothing is known, as all features are images that were not read."""
        images, unread = self.image_encoders, np.zeros(len(self.keys), bool)
        if images and sum(encoder.width for encoder in images) == self.encoder.width:
            unread[list(set.intersection(*(set(encoder.unread) for encoder in images)))] = True
        return unread


def encode_table(
    table: Table, encoder: TableEncoder, features: Any = None, progress: Progress | None = None
) -> EncodedTable:
    """Encode every chunk. `features` is the caller's matrix, with a row for each of the table's."""
    if not encoder.parts:
        rows = as_rows(features)
        return EncodedTable(
            rows, rows.collect(matrix_keys), encoder, Marks.beside([], rows.shape[0])
        )
    encoder = encoder.reading(table, progress)
    extra = [] if features is None else [features]
    # Images are read here, as only this process need see their files, or hear what is wrong.
    if table.is_dask and not any(type(part.encoder) is ImageEncoder for part in encoder.parts):
        return _encode_on_workers(table, encoder, extra)
    keys = np.empty(table.n_rows, dtype=np.uint64)
    marks: dict[int, Marks] = {}
    columns = [part.encoder for part in encoder.parts]

    def encode(chunk: pd.DataFrame) -> Block:
        span = slice(chunk.index.start, chunk.index.stop)
        given = [matrix[span] for matrix in extra]
        block, keys[span], marks[span.start] = encoder.encode(chunk, *given)
        return block

    def blocks() -> Iterator[Block]:
        styles = {c.name: c.style for c in columns if isinstance(c, NumberEncoder)}
        numbers = [n for n, s in styles.items() if isinstance(s, NumberStyle) and s.decimal == "."]
        wanted = [table.column(name) for column in columns for name in np.ravel(column.source)]
        chunks = table.chunks(wanted, numbers)
        at_once = 1 if any(column.is_foreign for column in columns) else CHUNKS_AT_ONCE
        while batch := list(islice(chunks, at_once)):
            yield from parallel_map(encode, batch)

    rows = store.keep(blocks())
    return EncodedTable(rows, keys, encoder, concatenate([marks[at] for at in sorted(marks)]))


def _encode_on_workers(table: Any, encoder: TableEncoder, extra: list[Any]) -> EncodedTable:
    import dask

    from labelaudit.core.dask_rows import DaskRows

    filled = np.flatnonzero(table.lengths)
    every = table.delayed(encoder.encode, *extra)
    results = [every[i] for i in filled]
    on_cluster = hasattr(dask.base.get_scheduler(), "__self__")
    if not on_cluster and any(part.encoder.is_foreign for part in encoder.parts):
        return _encode_once(results, encoder)
    blocks, hashes = [result[0] for result in results], [result[1:] for result in results]
    # A cluster can keep the blocks between passes, and spill them. A local scheduler would keep
    # them all in this process, so there each pass encodes again.
    if on_cluster:
        blocks, hashes = dask.persist(blocks, hashes)
    rows = DaskRows(blocks, [table.lengths[i] for i in filled], encoder.width)
    keys, marks = zip(*dask.compute(*hashes), strict=True)
    return EncodedTable(rows, np.concatenate(keys), encoder, concatenate(marks))


def _encode_once(results: list[Any], encoder: TableEncoder) -> EncodedTable:
    """A model is too slow to run in every pass, so its blocks are stored as a file's are."""
    keys, marks = [], []

    def blocks() -> Iterator[Block]:
        for result in results:
            block, own_keys, own_marks = result.compute()
            keys.append(own_keys)
            marks.append(own_marks)
            yield block

    rows = store.keep(blocks())
    return EncodedTable(rows, np.concatenate(keys), encoder, concatenate(marks))
