"""Hashes of rows' values, which tell identical rows apart from the rest within one audit.

They are in whole numbers, as rounding would tell equal rows apart. None is stored: the hashes in
review sheets are those of `fingerprint`.
"""

from collections.abc import Iterable
from functools import lru_cache, reduce

import numpy as np
from scipy import sparse

from labelaudit.core.rows import Array, Block

# 2⁶⁴/φ, the multiplier of Fibonacci hashing.
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def matrix_keys(block: Block, seed: int = 0) -> Array:
    """64 bits for each row, the same for equal values in any dtype, dense or sparse."""
    multipliers = _multipliers(block.shape[1], seed)
    if sparse.issparse(block):
        keys = _run_sums(_bits(block.data) * multipliers[block.indices], block.indptr)
    else:
        keys = np.einsum("ij,j->i", _bits(block), multipliers)
    keys ^= keys >> np.uint64(32)
    return keys * GOLDEN_RATIO


def number_keys(numbers: Array) -> Array:
    """For doubles. Parsers differ in the last bit, which must not make two rows differ."""
    return ((numbers + 0.0).view(np.uint64) + np.uint64(4)) >> np.uint64(3)


def in_single_precision(numbers: Array) -> Array:
    """Doubles with the digits that single precision keeps, whatever their size."""
    fractions, exponents = np.frexp(numbers)
    return np.ldexp(fractions.astype(np.float32).astype(np.float64), exponents)


def term_keys(block: Block) -> Array:
    """A hash of which columns each sparse row has filled. Rounding cannot change it."""
    keys = _run_sums(_multipliers(block.shape[1], 0)[block.indices], block.indptr)
    return keys >> np.uint64(32)


def run_keys(hashes: Array, places: Array, starts: Array) -> Array:
    """A hash of each run of `hashes` between two `starts`, which depends on their `places`."""
    return _run_sums(hashes * _multipliers(int(places.max(initial=0)) + 1, 0)[places], starts)


def combined_keys(columns: Iterable[Array], n_rows: int) -> Array:
    """One hash for each row from several, in order."""
    return reduce(mix, columns, np.zeros(n_rows, np.uint64))


def mix(keys: Array, more: Array) -> Array:
    keys = (keys ^ more) * GOLDEN_RATIO
    return keys ^ (keys >> np.uint64(29))


@lru_cache(maxsize=8)
def _multipliers(count: int, seed: int) -> Array:
    return np.random.default_rng(seed).integers(2**64, size=count, dtype=np.uint64) | 1


def _run_sums(values: Array, starts: Array) -> Array:
    return np.diff(np.append(np.uint64(0), np.cumsum(values))[starts])


def _bits(cells: Array) -> Array:
    # Adding 0 turns -0 into 0. Swapping bytes puts the bits that vary at the low end, from where
    # a product spreads them over the whole word.
    return np.add(cells, 0.0, dtype=np.float64).view(np.uint64).byteswap(inplace=True)
