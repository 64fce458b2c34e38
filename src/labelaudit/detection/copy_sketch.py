"""A few columns in which rows are as far apart as their cells are. The labels have no say."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from labelaudit.core.hashing import combined_keys, matrix_keys
from labelaudit.core.records import Index, PerRow
from labelaudit.core.rows import Array, Block, dense, square_lengths
from labelaudit.detection.features.pca import column_means
from labelaudit.detection.features.preprocessing import (
    EMBEDDING_COLUMNS,
    Blocks,
    find_blocks,
    holds_terms,
)
from labelaudit.detection.features.scaling import ColumnScaler
from labelaudit.detection.near_copies import folded

COLUMNS = 128
MINHASHES = 20
# Distances below this are rounding.
FINEST = 1e-3


class Limits(NamedTuple):
    """For one kind of columns, in distances by which unrelated rows are 1.4 apart."""

    pair: float  # how far a near-copy may be. The columns are divided by this
    large_set: float  # how wide a large set of them may be, and be no cluster of the data
    gap: float  # other rows are at least so many times as far away


TABLE, EMBEDDING, TERMS = Limits(0.2, 0.2, 1.8), Limits(0.65, 0.2, 1.5), Limits(0.8, 0.8, 1.3)


@dataclass(frozen=True)
class Sketches(PerRow):
    points: Array  # no near-copy is further than 1 from its twin
    hashes: Array  # (n, MINHASHES) of the terms, or (n, 0)
    blur: Array  # the distance that a word makes in the row's texts
    rest: Array  # a hash of all but its terms
    numbers: Array  # as they are written, if the single columns are few


@dataclass(frozen=True)
class CopySketch:
    """Single columns are scaled one by one, and dense blocks whole. Terms count once each."""

    table: Array
    scaler: ColumnScaler
    table_scale: float
    steps: Array  # for each single column, the distance within which its values are tied
    blocks: list[tuple[Index, Array, float]]  # with their centres and scales
    terms: Array
    limits: Limits  # the loosest of its parts'

    @classmethod
    def fit(cls, embeddings: Blocks, used: Array, sample: Block) -> "CopySketch":
        """`used` marks the columns that count."""
        in_table, in_terms, blocks = used.copy(), np.zeros_like(used), []
        for block in find_blocks(sample) if isinstance(embeddings, str) else embeddings:
            in_table[block] = False
            if holds_terms(sample[:, block]):
                in_terms[block] = True
                continue
            cells = dense(sample[:, block], np.float32)
            centre = column_means(cells).astype(np.float32)
            blocks.append((block, centre, _scale(np.nan_to_num(cells - centre)) / EMBEDDING.pair))
        table = np.flatnonzero(in_table)
        cells = dense(sample[:, table])
        scaler = ColumnScaler(cells)
        scaled = scaler.transform(cells, np.float32)
        of_table = EMBEDDING if len(scaler.numbers) >= EMBEDDING_COLUMNS else TABLE
        scale = _scale(scaled) / of_table.pair
        limits = TERMS if in_terms.any() else EMBEDDING if blocks else of_table
        steps = scale * np.array([_step(column) for column in scaled.T])
        return cls(table, scaler, scale, steps, blocks, np.flatnonzero(in_terms), limits)

    def __call__(self, block: Block) -> Sketches:
        n_rows = block.shape[0]
        cells = dense(block[:, self.table], None)
        parts = [self.scaler.transform(cells, np.float32) * np.float32(self.table_scale)]
        few = len(self.scaler.numbers) < EMBEDDING_COLUMNS
        numbers = cells[:, self.scaler.numbers if few else []].astype(np.float32)
        for columns, centre, scale in self.blocks:
            centred = np.nan_to_num(dense(block[:, columns], np.float32) - centre, copy=False)
            parts.append(centred * np.float32(scale))
        hashes, blur = np.empty((n_rows, 0), np.uint16), np.zeros(n_rows, np.float32)
        rest = np.zeros(n_rows, np.uint64)
        if len(self.terms):
            rest = combined_keys(map(matrix_keys, parts), n_rows)
            present = sparse.csr_array(block[:, self.terms] != 0)
            sizes = np.maximum(np.diff(present.indptr), 1)
            hashes, blur = _minhashes(present), (np.sqrt(2 / sizes) / TERMS.pair).astype(np.float32)
            lengths = (np.sqrt(sizes) * TERMS.pair).astype(np.float32)
            parts.append(folded(present.astype(np.float32), COLUMNS) / lengths[:, None])
        return Sketches(folded(np.hstack(parts), COLUMNS), hashes, blur, rest, numbers)

    def log_volume(self, distances: Array, blur: Array) -> Array:
        """How many rows chance would put within these distances, as a log and up to a constant.

        A column adds a dimension only at distances that its values can tell apart.
        """
        logs = np.log(np.maximum(distances, FINEST))
        steps = np.sort(np.log(np.maximum(self.steps, FINEST)))
        n_finer = np.searchsorted(steps, logs)
        volume = n_finer * logs + np.append(np.cumsum(steps[::-1])[::-1], 0)[n_finer]
        volume += sum(min(len(centre), COLUMNS) for _, centre, _ in self.blocks) * logs
        if len(self.terms):
            volume += COLUMNS * np.log(np.maximum(distances, blur[:, None]))
        return volume


def _scale(centred: Array) -> float:
    return float(1 / max(np.sqrt(square_lengths(centred).mean()), 1e-30))


def _step(column: Array) -> float:
    """The width that a typical value's ties would take up, if the column were spread evenly."""
    counts = np.unique(column, return_counts=True)[1]
    return float(np.sqrt(12) * (counts @ (counts - 1)) / len(column) ** 2)


def _minhashes(present: Block) -> Array:
    ranks = np.random.default_rng(0).integers(1 << 16, size=(MINHASHES, present.shape[1]))
    filled = np.flatnonzero(np.diff(present.indptr))
    found = np.zeros((present.shape[0], MINHASHES), np.uint16)
    for at, rank in enumerate(ranks.astype(np.uint16) if len(filled) else ()):
        found[filled, at] = np.minimum.reduceat(rank.take(present.indices), present.indptr[filled])
    return found
