"""Hashes of rows' values, which tell identical rows apart from the rest within one audit.

They are in whole numbers, as rounding would tell equal rows apart. None is stored: the hashes in
review sheets are those of `fingerprint`.
"""

from collections.abc import Iterable
from functools import reduce

import numpy as np
import pandas as pd
from scipy import sparse

from labelaudit.core.rows import Array, Block


def matrix_keys(block: Block) -> Array:
    """A hash of each row."""
    cells = np.asarray(block.data if sparse.issparse(block) else block)
    cells = cells.astype(np.result_type(cells.dtype, np.float32), copy=False) + 0
    bits = cells.view(f"u{cells.itemsize}").astype(np.uint64)
    bits ^= bits >> np.uint64(32)
    if sparse.issparse(block):
        return run_keys(bits, block.indices, block.indptr)
    return bits @ _salts(block.shape[1])


def run_keys(hashes: Array, places: Array, starts: Array) -> Array:
    """A hash of each run of `hashes` between two `starts`, which depends on their `places`."""
    salted = hashes * _salts(int(places.max(initial=0)) + 1)[places]
    return np.diff(np.append(np.uint64(0), np.cumsum(salted))[starts])


def combined_keys(columns: Iterable[Array], n_rows: int) -> Array:
    """One hash for each row from several, in order."""
    return reduce(mix, columns, np.zeros(n_rows, np.uint64))


def mix(keys: Array, more: Array) -> Array:
    keys = (keys ^ more) * np.uint64(0x9E3779B97F4A7C15)
    return keys ^ (keys >> np.uint64(29))


def _salts(count: int) -> Array:
    return pd.util.hash_array(np.arange(1, count + 1)) | np.uint64(1)
