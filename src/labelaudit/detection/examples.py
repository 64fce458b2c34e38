"""The distinct labelled rows that a fit learns from, and samples of them.

Copies of a row are merged into one example, so leaving it out leaves out all of them. Examples
are ordered by a hash of their cells: samples then depend on neither row order nor chunking.
"""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np
from scipy import sparse

from labelaudit.core.rows import Array, Block, Rows
from labelaudit.core.validation import check_cells

# When this share of distinct rows carry more than one label, identical rows are not copies but
# separate cases that the columns are too coarse to tell apart. They may vouch for each other.
COARSE_SHARE = 0.05
COARSE_ROWS = 3
# A sample holds this many examples of even the rarest class, if it has them.
CLASS_FLOOR = 40


class Examples:
    """Distinct (row, label) pairs of positive weight, in a fixed pseudo-random order.

    Attributes
    ----------
    positions : the row that stands for each example
    codes, weights : its class, and the weight of all its copies (1 for a typical example)
    own : the part of that weight to leave out when the example is judged
    of_row : for every row, its example, or -1
    """

    def __init__(self, rows: Rows, codes: Array, weights: Array, seed: int) -> None:
        (keys,) = rows.collect(partial(_hash_rows, rows.names, seed))
        order = np.flatnonzero((codes >= 0) & (weights > 0))
        order = order[np.argsort(keys[order])]
        keys = keys[order]
        repeats = keys[1:] == keys[:-1]
        tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
        order[tied] = order[tied][np.lexsort((order[tied], codes[order[tied]], keys[tied]))]
        conflicts = repeats & (np.diff(codes[order]) != 0)
        first = np.append(True, ~repeats | conflicts)

        self.positions = order[first]
        self.codes = codes[self.positions]
        self.of_row = np.full(len(codes), -1)
        self.of_row[order] = np.cumsum(first) - 1
        totals = np.add.reduceat(weights[order], np.flatnonzero(first))
        coarse = conflicts.sum() >= max(COARSE_ROWS, COARSE_SHARE * (len(keys) - repeats.sum()))
        self.weights = totals / (np.median(weights[order]) if coarse else totals.mean())
        self.own = np.minimum(self.weights, 1) if coarse else self.weights

    def __len__(self) -> int:
        return len(self.positions)

    def sample(self, size: int) -> tuple[Array, Array]:
        """About `size` examples, and the factors on their weights that undo favouring rare classes.

        A smaller sample is part of every larger one.
        """
        if len(self) <= size:
            return np.arange(len(self)), np.ones(len(self))
        counts = np.bincount(self.codes)
        share = size / len(self)
        quotas = np.minimum(
            counts, np.maximum(counts * share, min(CLASS_FLOOR, size / len(counts)))
        )
        quotas = np.ceil(quotas).astype(int)
        by_class = np.argsort(self.codes.astype(np.int16), kind="stable")
        starts = np.cumsum(counts) - counts
        chosen = np.sort(
            np.concatenate([by_class[s : s + q] for s, q in zip(starts, quotas, strict=True)])
        )
        return chosen, (share * counts / np.maximum(quotas, 1))[self.codes[chosen]]


@cache
def _multipliers(n_columns: int, seed: int) -> Array:
    return np.random.default_rng(seed).integers(2**64, size=n_columns, dtype=np.uint64) | 1


def _hash_rows(names: Sequence[str] | None, seed: int, block: Block) -> tuple[Array]:
    """64 bits for each row, the same for equal values in any dtype, dense or sparse."""
    check_cells(block, names, allow_nan=True)
    multipliers = _multipliers(block.shape[1], seed)
    if sparse.issparse(block):
        running = np.cumsum(_bits(block.data) * multipliers[block.indices])
        keys = np.diff(np.append(np.uint64(0), running)[block.indptr])
    else:
        keys = np.einsum("ij,j->i", _bits(block), multipliers)
    keys ^= keys >> np.uint64(32)
    return (keys * np.uint64(0x9E3779B97F4A7C15),)


def _bits(cells: Array) -> Array:
    # Adding 0 turns -0 into 0. Swapping bytes puts the bits that vary at the low end, from where
    # a product spreads them over the whole word.
    return np.add(cells, 0.0, dtype=np.float64).view(np.uint64).byteswap(inplace=True)
