"""The hashes in keys of version 1, which are only read. Nothing here may change."""

import re
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.review.hashes import EXACT_INTEGERS, hash_text, mix_bits

# Text that CSV readers take for a gap or a truth value.
GAPS = ["", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NULL", "null", "None"]
WORDS = {
    **dict.fromkeys(GAPS, ""),
    **{spell(word): word for word in ("true", "false") for spell in (str, str.title, str.upper)},
}
NUMBER = re.compile(r"\s*[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|inf)\s*", re.ASCII)
# Parsers and spreadsheets disagree on the last bits of a fraction; 11 digits are kept.
NOISY_BITS = 16


def hash_cells(chunk: pd.DataFrame) -> Array:
    """Each row's hash, whatever the order of columns."""
    total = np.zeros(len(chunk), np.uint64)
    for name, cells in chunk.items():
        total += mix_bits(hash_column(cells) ^ np.uint64(hash_text(name)))
    return total


def hash_labels(labels: pd.Series) -> tuple[Array, Array]:
    """Each label's hash by value, twice: this version did not tell spellings apart."""
    values = hash_column(labels).astype(np.uint32)
    return values, values


def hash_column(cells: pd.Series) -> Array:
    if cells.dtype.kind in "iuf":
        numbers = cells.to_numpy(dtype=float, na_value=np.nan)
        if cells.dtype.kind == "f" or not (np.abs(numbers) >= EXACT_INTEGERS).any():
            return _hash_numbers(numbers)
    if cells.dtype.kind == "M":
        times = pd.DatetimeIndex(cells).as_unit("us")
        return np.where(times.isna(), np.uint64(0), mix_bits(times.asi8.view(np.uint64)))
    try:
        codes, distinct = pd.factorize(cells)
    except (TypeError, NotImplementedError):  # lists or objects
        return np.fromiter(map(_hash_nested, cells.tolist()), np.uint64, len(cells))
    return np.append(_hash_values(distinct.tolist()), np.uint64(0))[codes]


def _hash_values(values: list[Any]) -> Array:
    """Hash values by their text, or as numbers if that is what the text is."""
    spelt = [value if type(value) is str else _spell(value) for value in values]
    texts = np.array(list(map(WORDS.get, spelt, spelt)), dtype=object)
    numeric = np.fromiter(map(bool, map(NUMBER.fullmatch, texts)), bool, len(texts))
    numbers = texts[numeric].astype(float)
    hashes = np.zeros(len(texts), np.uint64)
    hashes[numeric] = _hash_numbers(numbers)
    # Long identifiers have more digits than a float.
    for at in np.flatnonzero(numeric)[np.abs(numbers) >= EXACT_INTEGERS]:
        numeric[at] = not texts[at].strip("+- ").isdigit()
    hashes[~numeric] = mix_bits(np.fromiter(map(hash_text, texts[~numeric]), np.uint64))
    return hashes


def _spell(value: Any) -> str:
    return "" if value is None or value is pd.NA or value is pd.NaT else str(value)


def _hash_nested(cell: Any) -> int:
    if not isinstance(cell, list | tuple | np.ndarray):
        return int(_hash_values([cell])[0])
    try:
        return crc32(np.ascontiguousarray(cell, dtype="<f4").data)
    except (TypeError, ValueError):
        return hash_text("\0".join(map(str, cell)))


def _hash_numbers(numbers: Array) -> Array:
    bits = (numbers + 0.0).view(np.uint64)  # the sum turns -0.0 into 0.0
    shift = np.uint64(NOISY_BITS)
    rounded = (bits + np.uint64(1 << (NOISY_BITS - 1))) >> shift << shift
    hashes = mix_bits(np.where(numbers == np.floor(numbers), bits, rounded) + np.uint64(1))
    return np.where(np.isnan(numbers), np.uint64(0), hashes)
