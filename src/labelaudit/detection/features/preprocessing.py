"""From raw columns to prepared features: centred, balanced and ordered by variance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from scipy import sparse

from labelaudit.core.records import Index
from labelaudit.core.rows import Array, Block, dense
from labelaudit.detection.features.pca import (
    DensePCA,
    TermPCA,
    column_means,
    leading_directions,
    typical_rows,
)
from labelaudit.detection.features.relevance import RELEVANCE_OUTPUTS, relevance
from labelaudit.detection.features.scaling import ColumnScaler
from labelaudit.targets.target import Target

Blocks = Sequence[Index] | str

COMPONENTS = 256
SPARSE_COMPONENTS = 64
# Fewer like columns than this lose nothing by being treated as a table.
EMBEDDING_COLUMNS = 48
# A sparse matrix up to this wide is treated as the dense one would be.
NARROW = 512
# The most relevant number columns also get a curve of their own.
KEY_NUMBERS = 12


class Prepared(NamedTuple):
    components: Array
    numbers: Array  # the key number columns, scaled
    terms: list[Block]  # the sparse blocks


@dataclass(frozen=True)
class Preprocessor:
    """Scales the table columns, reduces each block of like columns, and joins them."""

    table: Index  # the columns that are in no block
    scaler: ColumnScaler
    reducers: list[tuple[Index, DensePCA | TermPCA]]
    dtype: DTypeLike
    rotation: Array | None  # from the joined parts to their weighted principal components
    key_numbers: Array
    table_share: float  # of the prepared variance
    importance: dict[int, float]  # the share of each column in that; of a block, under its first

    @classmethod
    def fit(
        cls, target: Target, weights: Array, embeddings: Blocks, dtype: DTypeLike, sample: Block
    ) -> "Preprocessor":
        """Learn from a sample. `embeddings` lists the blocks, or is "auto" to find out.

        Each block starts with the same total variance as all other columns together; the labels
        then say how much each block, and each other column, should count.
        """
        blocks = find_blocks(sample) if isinstance(embeddings, str) else list(embeddings)
        in_table = np.ones(sample.shape[1], bool)
        for block in blocks:
            in_table[block] = False
        table = slice(None) if in_table.all() else np.flatnonzero(in_table)
        scaler = ColumnScaler(dense(sample[:, table]))
        reducers = [(block, _reducer(sample[:, block], dtype)) for block in blocks]
        every = np.arange(sample.shape[1])
        firsts = [int(every[block][0]) for block in blocks]
        plain = cls(
            table, scaler, reducers, dtype, None, np.empty(0, int), 0.0, dict.fromkeys(firsts, 1.0)
        )
        if not scaler.n_columns and len(blocks) < 2:
            return plain
        return plain._balanced(sample, target.sketch(RELEVANCE_OUTPUTS), weights)

    def __call__(self, block: Block, count: int | None = None) -> Prepared:
        """Prepare rows; with `count`, only so many leading components."""
        parts, terms = self.parts(block, count if self.rotation is None else None)
        joined = _join(parts)
        components = joined if self.rotation is None else joined @ self.rotation[:, :count]
        return Prepared(components, parts[0][:, self.key_numbers], terms)

    @property
    def is_coarse(self) -> bool:
        """Whether columns with few values carry most of the prepared variance."""
        table = self.scaler.few_valued
        columns = table if isinstance(self.table, slice) else self.table[table]
        return sum(self.importance.get(column, 0) for column in set(columns.tolist())) > 0.5

    def numbers(self, block: Block) -> Array:
        """The key number columns alone."""
        table = dense(block[:, self.table], None)
        return self.scaler.scale_numbers(table, self.key_numbers, self.dtype).T

    def parts(self, block: Block, count: int | None = None) -> tuple[list[Array], list[Block]]:
        """The scaled table and each block's components, unweighted, and the sparse blocks."""
        parts = [self.scaler.transform(dense(block[:, self.table], None), self.dtype)]
        terms = []
        for columns, reducer in self.reducers:
            if isinstance(reducer, TermPCA):
                terms.append(reducer.terms(block[:, columns]))
                parts.append(reducer.transform(terms[-1], count))
            else:
                parts.append(reducer.transform(dense(block[:, columns], None), count))
        return parts, terms

    def _balanced(self, sample: Block, Y: Array, weights: Array) -> "Preprocessor":
        parts, _ = self.parts(sample)
        widths = [part.shape[1] for part in parts]
        if not sum(widths):
            return self
        factors = np.ones(sum(widths), self.dtype)
        factors[: widths[0]] /= np.sqrt(np.square(parts[0]).sum() / len(Y)) or 1
        Z = _join(parts) * factors
        # A block has one weight, and each table column its own.
        owners = np.repeat(np.arange(len(parts)) + widths[0], widths)
        owners[: widths[0]] = np.arange(widths[0])
        learned = relevance(Z, Y, weights, np.unique(owners, return_inverse=True)[1])
        learned = learned.astype(self.dtype)
        Z *= learned
        sources = np.arange(sample.shape[1])[self.table][self.scaler.sources]
        sources = np.append(sources, np.repeat(list(self.importance), widths[1:])).astype(int)
        shares = pd.Series(np.square(Z).sum(axis=0) / np.square(Z).sum(), dtype=float)
        return replace(
            self,
            importance=shares.groupby(sources).sum().to_dict(),
            rotation=(factors * learned)[:, None] * leading_directions(Z, COMPONENTS),
            key_numbers=np.argsort(-learned[: len(self.scaler.numbers)])[:KEY_NUMBERS],
            table_share=float(shares[: widths[0]].sum()),
        )


def _join(parts: list[Array]) -> Array:
    filled = [part for part in parts if part.shape[1]] or parts[:1]
    return filled[0] if len(filled) == 1 else np.hstack(filled)


def holds_terms(sample: Block) -> bool:
    """Whether a block is sparse, as the terms of texts are."""
    return sparse.issparse(sample) and sample.nnz < 0.25 * sample.shape[0] * sample.shape[1]


def _reducer(sample: Block, dtype: DTypeLike) -> DensePCA | TermPCA:
    if holds_terms(sample):
        return TermPCA(sample, SPARSE_COMPONENTS, dtype)
    return DensePCA(dense(sample, None), COMPONENTS, dtype)


def find_blocks(sample: Block) -> list[Index]:
    """All columns as one block if they look alike; in a wide sparse matrix, the sparse ones."""
    n, d = sample.shape
    if sparse.issparse(sample) and d > NARROW:
        rare = np.bincount(sample.indices, minlength=d) < 0.9 * n
        # A mostly empty column in large units, such as an amount, would drown the others.
        peaks = np.zeros(d)
        np.fmax.at(peaks, sample.indices, np.abs(sample.data))
        large = np.argsort(-peaks)[:EMBEDDING_COLUMNS]
        rare[large[peaks[large] > 20 * np.median(peaks[peaks > 0] if peaks.any() else 0)]] = False
        if rare.mean() > 0.5:
            return [slice(None) if rare.all() else np.flatnonzero(rare)]
    if d < EMBEDDING_COLUMNS:
        return []
    X = typical_rows(dense(sample[:500]))
    centred = np.nan_to_num(X - column_means(X))
    spreads = np.sqrt(np.square(centred).mean(axis=0))
    varying = spreads > 1e-12 * np.abs(X[0])
    varying &= spreads > 0
    two_valued = ((centred == centred.min(axis=0)) | (centred == centred.max(axis=0))).all(axis=0)
    if varying.sum() < EMBEDDING_COLUMNS or two_valued[varying].mean() > 0.5:
        return []
    middle, high, highest = np.quantile(spreads[varying], [0.5, 0.95, 1])
    return [slice(None)] if high < 4 * middle and highest < 10 * middle else []
