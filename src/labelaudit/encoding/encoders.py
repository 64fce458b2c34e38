"""Turn one column into features, in a way learnt from a sample and the same for every chunk.

`read` gives a chunk's values and a hash for each row. Encoders of table columns then `write`
their few features; for the others, the values are already a block of features.
"""

import os
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from labelaudit.core.extras import require
from labelaudit.core.hashing import matrix_keys
from labelaudit.core.rows import Array, Block
from labelaudit.encoding.roles import Column
from labelaudit.encoding.shares import ClassShares
from labelaudit.encoding.text import Vocabulary, in_batches
from labelaudit.encoding.values import distinct_texts, fold_all, read_vector

# A category with more values than this keeps only some of them as 0/1 columns.
MAX_ONE_HOT = 48
COMMON_VALUES = 8
# A vocabulary is learnt from this many characters at most. Pieces of words help where a column has
# fewer in all, and cost too much where it has more.
MAX_CHARACTERS = 10_000_000


class Encoder:
    name: str
    width: int
    is_block = False

    def read(self, chunk: pd.DataFrame) -> tuple[Any, Array]:
        raise NotImplementedError

    def keys(self, chunk: pd.DataFrame) -> Array:
        return self.read(chunk)[1]

    def write(self, values: Any, out: Array, keys: Array) -> None:
        """Fill `out`. `keys` are the hashes of the whole rows."""
        raise NotImplementedError


class NumberEncoder(Encoder):
    width = 1
    shares: ClassShares | None = None

    def __init__(self, column: Column, sample: pd.DataFrame) -> None:
        self.name, self.style = column.name, column.style
        self.offset, self.unit = 0.0, 1.0
        numbers = self.style.read(sample[self.name])
        low, middle, high = np.nanquantile(numbers, [0.02, 0.5, 0.98], method="lower").tolist()
        # Single precision would lose small changes in a large number, and extreme units.
        if abs(middle) > 100 * (high - low):
            self.offset = middle
        size = (high - low) or float(np.nanmax(np.abs(numbers - self.offset)))
        if size and not 1e-15 < size < 1e15:
            self.unit = size
        self.spread = float(np.nanstd(self._scaled(numbers), dtype=np.float64)) * self.unit

    def read(self, chunk: pd.DataFrame) -> tuple[Array, Array]:
        numbers = self.style.read(chunk[self.name])
        # Parsers differ in the last bit, which must not make two rows differ.
        return numbers, ((numbers + 0.0).view(np.uint64) + np.uint64(4)) >> np.uint64(3)

    def add_shares(self, values: Array, codes: Array, keys: Array) -> None:
        levels, distinct = pd.factorize(self._scaled(values))
        self.levels = pd.Index(distinct)
        self.shares = ClassShares(levels, codes, keys, len(distinct))
        self.width += self.shares.width

    def write(self, values: Array, out: Array, keys: Array) -> None:
        out[:, 0] = features = self._scaled(values)
        if self.shares is not None:
            out[:, 1:] = self.shares(self.levels.get_indexer(features), keys)

    def restore(self, features: Array) -> Array:
        """The numbers that the first feature stands for."""
        return features.astype(np.float64) * self.unit + self.offset

    def _scaled(self, values: Array) -> Array:
        limit = 1e30 * self.unit
        return (np.clip(values - self.offset, -limit, limit) / self.unit).astype(np.float32)


class DateEncoder(NumberEncoder):
    """The moment itself, then whichever of month, weekday and hour vary."""

    def __init__(self, column: Column, sample: pd.DataFrame) -> None:
        super().__init__(column, sample)
        days = self.style.read(sample[self.name])
        parts = _date_parts(days[~np.isnan(days)])
        self.parts = [name for name, values in parts.items() if np.ptp(values) > 0]
        self.width = 1 + len(self.parts)

    def write(self, values: Array, out: Array, keys: Array) -> None:
        super().write(values, out, keys)
        gaps = np.isnan(values)
        parts = _date_parts(np.where(gaps, 0, values))
        for i, name in enumerate(self.parts, start=1):
            out[:, i] = np.where(gaps, np.nan, parts[name])


def _date_parts(days: Array) -> dict[str, Array]:
    whole = np.floor(days).astype(np.int64)
    places, distinct = pd.factorize(whole)
    months = distinct.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
    return {"month": months[places], "weekday": (whole + 3) % 7, "hour": (days - whole) * 24}


class CategoryEncoder(Encoder):
    """0/1 columns for the values; of many values, for the commonest, beside class shares."""

    shares: ClassShares | None = None

    def __init__(self, column: Column, sample: pd.DataFrame) -> None:
        self.name = column.name
        places, texts = distinct_texts(sample[self.name])
        merged, spellings = pd.factorize(fold_all(texts))
        counts = np.bincount(merged[places], minlength=len(spellings))
        order = np.argsort(-counts, kind="stable")[: max(1, np.count_nonzero(counts > 1))]
        self.levels = pd.Index(spellings[order], dtype=object)
        self.n_hot = min(len(order), MAX_ONE_HOT)
        first = np.unique(merged, return_index=True)[1]
        self.shown = [texts[first[level]].strip() for level in order[: self.n_hot]]
        self.width = self.n_hot

    def add_shares(self, values: Array, codes: Array, keys: Array) -> None:
        self.shares = ClassShares(values, codes, keys, len(self.levels))
        self.n_hot = COMMON_VALUES
        self.width = self.n_hot + self.shares.width

    def read(self, chunk: pd.DataFrame) -> tuple[Array, Array]:
        places, texts = distinct_texts(chunk[self.name])
        spellings = fold_all(texts)
        hashes = pd.util.hash_array(spellings, categorize=False)
        return self.levels.get_indexer(spellings)[places], hashes[places]

    def write(self, values: Array, out: Array, keys: Array) -> None:
        out[:, : self.n_hot] = (np.arange(self.n_hot)[:, None] == values).T
        if self.shares is not None:
            out[:, self.n_hot :] = self.shares(values, keys)


class _OfText(Encoder):
    is_block = True

    def keys(self, chunk: pd.DataFrame) -> Array:
        places, texts = distinct_texts(chunk[self.name])
        return np.concatenate([tokens.keys() for tokens in in_batches(texts)])[places]


class TextEncoder(_OfText):
    def __init__(self, column: Column, sample: pd.DataFrame, n_rows: int) -> None:
        self.name = column.name
        places, texts = distinct_texts(sample[self.name])
        texts = [texts[place] for place in places]
        size = sum(map(len, texts))
        self.vocabulary = Vocabulary(
            [text[:MAX_CHARACTERS] for text in texts[:: 1 + size // MAX_CHARACTERS]],
            pieces=size * n_rows / len(texts) <= MAX_CHARACTERS,
        )
        self.width = self.vocabulary.width

    def read(self, chunk: pd.DataFrame) -> tuple[Block, Array]:
        places, texts = distinct_texts(chunk[self.name])
        found = [(self.vocabulary.transform(tokens), tokens.keys()) for tokens in in_batches(texts)]
        blocks, keys = zip(*found, strict=True)
        return sparse.vstack(blocks, "csr")[places], np.concatenate(keys)[places]


class SentenceEncoder(_OfText):
    """Text through a sentence-embedding model: a name, a folder, or an object with `encode`."""

    def __init__(self, column: Column, model: Any) -> None:
        self.name, self.model = column.name, model
        self.width = self._embed([""]).shape[1]

    def read(self, chunk: pd.DataFrame) -> tuple[Block, Array]:
        places, texts = distinct_texts(chunk[self.name])
        return self._embed(texts)[places], self.keys(chunk)

    def _embed(self, texts: list[str]) -> Array:
        named = isinstance(self.model, str | os.PathLike)
        model = _load_model(os.fspath(self.model)) if named else self.model
        return np.asarray(model.encode(texts), dtype=np.float32)


@cache
def _load_model(name: str) -> Any:
    return require("sentence_transformers", "text", "text_model").SentenceTransformer(name)


class EmbeddingEncoder(Encoder):
    is_block = True

    def __init__(self, column: Column) -> None:
        self.name, self.width = column.name, column.style

    def read(self, chunk: pd.DataFrame) -> tuple[Block, Array]:
        block = np.full((len(chunk), self.width), np.nan, dtype=np.float32)
        for i, cell in enumerate(chunk[self.name].tolist()):
            if (vector := read_vector(cell)) is None:
                continue
            if len(vector) != self.width:
                raise ValueError(
                    f"Column {self.name!r} holds lists of {self.width} numbers, but one of "
                    f"{len(vector)} at position {chunk.index[i]}. Correct it, or ignore the column."
                )
            block[i] = vector
        if np.isinf(block).any():
            raise ValueError(f"Column {self.name!r} contains infinity. Replace it.")
        return block, matrix_keys(block)


class OwnEncoder(Encoder):
    """The caller's transformer or function, given the usable columns with numbers parsed."""

    name = "the encoded columns"
    is_block = True

    def __init__(self, encoder: Any, columns: list[Column], sample: pd.DataFrame) -> None:
        self.columns = columns
        if hasattr(encoder, "fit"):
            encoder = clone(encoder, safe=False)
            encoder.fit(self._frame(sample))
        self.transform = getattr(encoder, "transform", encoder)
        if not callable(self.transform):
            raise TypeError("encoder must be a transformer, or a function of a pandas DataFrame.")
        self.width = self.read(sample.iloc[:2])[0].shape[1]

    def read(self, chunk: pd.DataFrame) -> tuple[Block, Array]:
        block = self.transform(self._frame(chunk))
        block = block.tocsr() if sparse.issparse(block) else np.asarray(block, dtype=np.float64)
        if block.ndim != 2 or block.shape[0] != len(chunk):
            raise ValueError(
                f"encoder must give one row of features per row, but gave shape {block.shape} "
                f"for {len(chunk)} rows."
            )
        return block, matrix_keys(block)

    def _frame(self, chunk: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(
            {
                c.name: c.style.read(chunk[c.name]) if c.role == "number" else chunk[c.name]
                for c in self.columns
            },
            index=chunk.index,
        )
