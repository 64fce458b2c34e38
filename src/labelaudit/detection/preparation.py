"""From raw columns to prepared features: centred, balanced and ordered by variance."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from labelaudit.core.rows import Array, Block, dense
from labelaudit.detection.columns import ColumnScaler
from labelaudit.detection.components import (
    DenseReducer,
    SparseReducer,
    column_means,
    leading_directions,
    typical_rows,
)
from labelaudit.detection.kernel import relevance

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


class Preparation:
    """Learns from a sample how to prepare any block of rows.

    `embeddings` lists the blocks of like columns, or is "auto" to find out. Each is reduced on its
    own and starts with the same total variance as all other columns together; the labels then
    say how much each block, and each other column, should count.
    """

    def __init__(
        self,
        sample: Block,
        codes: Array,
        weights: Array,
        embeddings: Sequence[slice] | str,
        dtype: Any,
    ) -> None:
        self.dtype = dtype
        blocks = _find_blocks(sample) if isinstance(embeddings, str) else list(embeddings)
        in_table = np.ones(sample.shape[1], bool)
        for block in blocks:
            in_table[block] = False
        self.table = slice(None) if in_table.all() else np.flatnonzero(in_table)
        self.scaler = ColumnScaler(dense(sample[:, self.table]))
        self.reducers = [(block, _reducer(sample[:, block], dtype)) for block in blocks]
        self.rotation: Array | None = None
        self.key_numbers = np.empty(0, int)
        self.table_share = 0.0  # of the prepared variance
        if self.scaler.n_columns or len(blocks) > 1:
            self._balance(self._parts(sample)[0], codes, weights)

    def __call__(self, block: Block, count: int | None = None) -> Prepared:
        """Prepare rows; with `count`, only so many leading components."""
        parts, terms = self._parts(block, count if self.rotation is None else None)
        joined = _join(parts)
        components = joined if self.rotation is None else joined @ self.rotation[:, :count]
        return Prepared(components, parts[0][:, self.key_numbers], terms)

    def numbers(self, block: Block) -> tuple[Array]:
        """The key number columns alone."""
        table = dense(block[:, self.table], None)
        return (self.scaler.scale_numbers(table, self.key_numbers, self.dtype).T,)

    def _parts(self, block: Block, count: int | None = None) -> tuple[list[Array], list[Block]]:
        parts = [self.scaler.transform(dense(block[:, self.table], None), self.dtype)]
        terms = []
        for columns, reducer in self.reducers:
            if isinstance(reducer, SparseReducer):
                terms.append(reducer.terms(block[:, columns]))
                parts.append(reducer.transform(terms[-1], count))
            else:
                parts.append(reducer.transform(dense(block[:, columns], None), count))
        return parts, terms

    def _balance(self, parts: list[Array], codes: Array, weights: Array) -> None:
        widths = [part.shape[1] for part in parts]
        if not sum(widths):
            return
        factors = np.ones(sum(widths), self.dtype)
        factors[: widths[0]] /= np.sqrt(np.square(parts[0]).sum() / len(codes)) or 1
        Z = _join(parts) * factors
        owners = np.repeat(np.arange(len(parts)) + widths[0], widths)
        owners[: widths[0]] = np.arange(widths[0])
        learned = relevance(Z, codes, weights, np.unique(owners, return_inverse=True)[1])
        learned = learned.astype(self.dtype)
        Z *= learned
        self.rotation = (factors * learned)[:, None] * leading_directions(Z, COMPONENTS)
        self.table_share = float(np.square(Z[:, : widths[0]]).sum() / np.square(Z).sum())
        self.key_numbers = np.argsort(-learned[: len(self.scaler.numbers)])[:KEY_NUMBERS]


def _join(parts: list[Array]) -> Array:
    filled = [part for part in parts if part.shape[1]] or parts[:1]
    return filled[0] if len(filled) == 1 else np.hstack(filled)


def _reducer(sample: Block, dtype: Any) -> Any:
    if sparse.issparse(sample) and sample.nnz < 0.25 * sample.shape[0] * sample.shape[1]:
        return SparseReducer(sample, SPARSE_COMPONENTS, dtype)
    return DenseReducer(dense(sample, None), COMPONENTS, dtype)


def _find_blocks(sample: Block) -> list[Any]:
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
