"""Lay the columns' features side by side, and encode a table chunk by chunk."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from labelaudit.core.hashing import combined_keys, matrix_keys, mix
from labelaudit.core.rows import Array, Block, Rows
from labelaudit.core.threads import parallel_map
from labelaudit.core.validation import as_rows
from labelaudit.encoding import store
from labelaudit.encoding.encoders import (
    MAX_ONE_HOT,
    CategoryEncoder,
    DateEncoder,
    EmbeddingEncoder,
    Encoder,
    NumberEncoder,
    OwnEncoder,
    SentenceEncoder,
    TextEncoder,
)
from labelaudit.encoding.roles import Column
from labelaudit.encoding.shares import spikiness
from labelaudit.io.source import Table

# Columns such as emb_0 ... emb_383 are one embedding if they are this many, and alike in spread.
MIN_NUMBERED = 64
MAX_SPREAD_RATIO = 5
CHUNKS_AT_ONCE = 4
# Numbers get class shares on this much evidence, until they have so many features of them.
MIN_SPIKINESS = 3
MAX_NUMBER_SHARES = 8


def make_encoder(column: Column, sample: pd.DataFrame, n_rows: int, text_model: Any) -> Encoder:
    """The encoder for a column's role, fitted to the sample."""
    if column.role == "number":
        return NumberEncoder(column, sample)
    if column.role == "date":
        return DateEncoder(column, sample)
    if column.role == "category":
        return CategoryEncoder(column, sample)
    if column.role == "embedding":
        return EmbeddingEncoder(column)
    if text_model is not None:
        return SentenceEncoder(column, text_model)
    return TextEncoder(column, sample, n_rows)


class Layout:
    """Table columns first, then blocks, then the caller's own matrix of `n_extra` columns.

    `codes` are the sample's classes, if features may be learnt from them.
    """

    def __init__(
        self,
        encoders: Sequence[Encoder],
        sample: pd.DataFrame,
        codes: Array | None,
        n_extra: int = 0,
    ) -> None:
        plain = [encoder for encoder in encoders if not encoder.is_block]
        runs = _numbered_runs(plain)
        in_runs = [encoder for run in runs for encoder in run]
        self.singles = [encoder for encoder in plain if encoder not in in_runs]
        self.plain = [*self.singles, *in_runs]
        self.blocks = [encoder for encoder in encoders if encoder.is_block]
        if codes is not None and self.singles:
            self._add_shares(sample, codes)
        self.spans: dict[Encoder, slice] = {}
        start = 0
        for encoder in (*self.plain, *self.blocks):
            self.spans[encoder] = slice(start, start + encoder.width)
            start += encoder.width
        self.width = start + n_extra
        # Blocks of like columns, and those among them whose single columns mean nothing.
        self.opaque = [
            (f"{r[0].name} to {r[-1].name}", slice(self.spans[r[0]].start, self.spans[r[-1]].stop))
            for r in runs
        ]
        self.opaque += [(e.name, self.spans[e]) for e in self.blocks if type(e) is not TextEncoder]
        self.opaque += [("the features", slice(start, self.width))] if n_extra else []
        texts = [self.spans[e] for e in self.blocks if type(e) is TextEncoder]
        self.alike = [*(span for _, span in self.opaque), *texts]

    def embeddings(self) -> list[slice] | str:
        """The blocks of like columns, or "auto" where the auditor can tell better."""
        numbers = all(type(e) is NumberEncoder and e.width == 1 for e in self.plain)
        whole = self.alike == [slice(0, self.width)]
        unknown = all(isinstance(encoder, OwnEncoder) for encoder in self.blocks)
        return "auto" if numbers and unknown and (whole or not self.alike) else self.alike

    def encode(self, chunk: pd.DataFrame, *extra: Block) -> tuple[Block, Array]:
        """A chunk's features, and a hash of each row's values."""
        read = [encoder.read(chunk) for encoder in (*self.plain, *self.blocks)]
        keys = combined_keys((keys for _, keys in read), len(chunk))
        table = np.empty((len(chunk), sum(e.width for e in self.plain)), np.float32, order="F")
        for encoder, (values, _) in zip(self.plain, read, strict=False):
            encoder.write(values, table[:, self.spans[encoder]], keys)
        own = list(map(_in_memory, extra))
        keys = reduce(mix, map(matrix_keys, own), keys)
        blocks = [*(block for block, _ in read[len(self.plain) :]), *own]
        parts = [part for part in (table, *blocks) if part.shape[1]]
        if any(map(sparse.issparse, parts)):
            return sparse.hstack(list(map(_as_sparse, parts)), "csr"), keys
        return parts[0] if len(parts) == 1 else np.hstack(parts), keys

    def _add_shares(self, sample: pd.DataFrame, codes: Array) -> None:
        """Give class shares to the categories of many values, and to the most code-like numbers."""
        read = {encoder: encoder.read(sample) for encoder in self.plain}
        hashes = [*(keys for _, keys in read.values()), *(e.keys(sample) for e in self.blocks)]
        keys = combined_keys(hashes, len(sample))
        for encoder in self.singles:
            if isinstance(encoder, CategoryEncoder) and len(encoder.levels) > MAX_ONE_HOT:
                encoder.add_shares(read[encoder][0], codes, keys)
        # Copies of a row agree whatever a column means.
        once = np.unique(keys, return_index=True)[1]
        numbers = [encoder for encoder in self.singles if type(encoder) is NumberEncoder]
        scores = {e: spikiness(read[e][0][once], codes[once]) for e in numbers}
        room = MAX_NUMBER_SHARES
        for number in sorted(numbers, key=lambda e: -scores[e]):
            if scores[number] > MIN_SPIKINESS and room > 0:
                number.add_shares(read[number][0], codes, keys)
                room -= number.width - 1


def _as_sparse(block: Block) -> Block:
    if sparse.issparse(block):
        return block
    # Much quicker than scipy's own conversion, which goes by way of coordinates.
    filled = np.ascontiguousarray(block != 0)
    rows, columns = np.divmod(np.flatnonzero(filled), block.shape[1])
    starts = np.searchsorted(rows, np.arange(len(block) + 1))
    values = block[rows, columns].astype(np.result_type(block.dtype, np.float32), copy=False)
    return sparse.csr_matrix((values, columns, starts), block.shape)


def _in_memory(block: Any) -> Block:
    return block if sparse.issparse(block) else np.asarray(block)


def _numbered_runs(encoders: Sequence[Encoder]) -> list[list[NumberEncoder]]:
    by_stem = defaultdict(list)
    for encoder in encoders:
        if type(encoder) is NumberEncoder and (stem := re.fullmatch(r"(.*?)\d+", encoder.name)):
            by_stem[stem[1]].append(encoder)
    return [
        run
        for run in by_stem.values()
        if len(run) >= MIN_NUMBERED
        and max(e.spread for e in run) <= MAX_SPREAD_RATIO * np.median([e.spread for e in run])
    ]


@dataclass(frozen=True)
class Encoded:
    """A table's features, wherever they are kept, and a hash of each row's values."""

    rows: Rows
    keys: Array
    layout: Layout


def encode_table(table: Table, layout: Layout, features: Any = None) -> Encoded:
    """Encode every chunk. `features` is the caller's matrix, with a row for each of the table's."""
    if not layout.spans:
        rows = as_rows(features)
        return Encoded(rows, rows.collect(_keys_only)[0], layout)
    extra = [] if features is None else [features]
    if table.is_dask:
        return _encode_on_workers(table, layout, extra)
    keys = np.empty(table.n_rows, dtype=np.uint64)

    def encode(chunk: pd.DataFrame) -> Block:
        span = slice(chunk.index.start, chunk.index.stop)
        block, keys[span] = layout.encode(chunk, *(matrix[span] for matrix in extra))
        return block

    def blocks() -> Iterator[Block]:
        numbers = [
            e.name for e in layout.plain if type(e) is NumberEncoder and e.style.decimal == "."
        ]
        own = any(isinstance(encoder, OwnEncoder) for encoder in layout.blocks)
        chunks = table.chunks(None if own else [e.name for e in layout.spans], numbers)
        # Other people's models have threads of their own, and may not be safe to share.
        foreign = own or any(isinstance(encoder, SentenceEncoder) for encoder in layout.blocks)
        while batch := list(islice(chunks, 1 if foreign else CHUNKS_AT_ONCE)):
            yield from parallel_map(encode, batch)

    return Encoded(store.keep(blocks()), keys, layout)


def _keys_only(block: Block) -> list[Array]:
    return [matrix_keys(block)]


def _encode_on_workers(table: Any, layout: Layout, extra: list[Any]) -> Encoded:
    import dask

    from labelaudit.core.dask_rows import DaskRows

    filled = np.flatnonzero(table.lengths)
    every = table.delayed(layout.encode, *extra)
    results = [every[i] for i in filled]
    blocks, keys = [result[0] for result in results], [result[1] for result in results]
    # A cluster can keep the blocks between passes, and spill them. A local scheduler would keep
    # them all in this process, so there each pass encodes again.
    if hasattr(dask.base.get_scheduler(), "__self__"):
        blocks, keys = dask.persist(blocks, keys)
    rows = DaskRows(blocks, [table.lengths[i] for i in filled], layout.width)
    return Encoded(rows, np.concatenate(dask.compute(*keys)), layout)
