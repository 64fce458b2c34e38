"""Which rows are identical, in whatever precision each table stores its numbers."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import sparse

from labelaudit.core.hashing import combined_keys, in_single_precision, matrix_keys, number_keys
from labelaudit.core.rows import Array, Block, dense, sample_of
from labelaudit.encoding.encoded_table import EncodedTable
from labelaudit.encoding.marks import LARGE

PROBED_VALUES = 1000


def identity_keys(tables: Sequence[EncodedTable]) -> Array:
    """A hash for the rows of all these tables, one after the other."""
    keys, numbers = [t.marks.keys for t in tables], [t.marks.numbers for t in tables]
    # The caller's own features are kept as they are, so they need no marks.
    if len(given := tables[-1].encoder.given_features()):
        large = np.any(tables[-1].rows.map(partial(_are_large, given)), axis=0)
        for at, table in enumerate(tables):
            more = table.rows.collect(partial(_single_keys, given[~large]))
            keys[at] = combined_keys([keys[at], more], len(more))
            exact = table.rows.collect(partial(_columns, given[large]))
            numbers[at] = np.hstack([numbers[at], exact])
    columns = (_common_keys(sides) for sides in zip(*(own.T for own in numbers), strict=True))
    joined = np.concatenate(keys)
    return combined_keys([joined, *columns], len(joined))


def _common_keys(sides: Sequence[Array]) -> Array:
    """Of a column in each table. A number equals its rounding only where that was all they kept."""
    numbers = np.concatenate(sides).astype(np.float64)
    if len(sides) > 1 and (single := [side for side in sides if _is_single(side)]):
        rounded = in_single_precision(numbers)
        stored = np.isin(rounded, in_single_precision(np.concatenate(single)))
        numbers = np.where(stored, rounded, numbers)
    return number_keys(numbers)


def _is_single(numbers: Array) -> bool:
    """Whether a column has been stored in single precision, and perhaps written as text since."""
    values = np.unique(numbers[np.abs(numbers) < np.finfo(np.float32).max]).astype(np.float64)
    values = values[sample_of(np.arange(len(values)), PROBED_VALUES)]
    single = values.astype(np.float32)
    forms = single.astype(np.float64), single.astype(str).astype(np.float64)
    return any(np.allclose(values, form, rtol=1e-15, atol=0) for form in forms)


def _are_large(columns: Array, block: Block) -> Array:
    return np.asarray((abs(block[:, columns]) >= LARGE).sum(axis=0)).ravel() > 0


def _columns(columns: Array, block: Block) -> Array:
    return dense(block[:, columns], np.float64)


def _single_keys(columns: Array, block: Block) -> Array:
    cells = block[:, columns].astype(np.float32)
    return matrix_keys(cells if sparse.issparse(cells) else np.ascontiguousarray(cells))
