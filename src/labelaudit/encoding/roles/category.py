"""The role "category"."""

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.encoding.cell_text import FEW_VALUES, distinct_texts, fold_all
from labelaudit.encoding.roles.role import (
    MAX_FEATURES,
    Column,
    ColumnEncoder,
    ColumnSample,
    Context,
)
from labelaudit.encoding.witness import ClassProfile, by_case, short

# A category with more values than this is target encoded, and keeps a few as 0/1 columns.
MAX_ONE_HOT = 48
COMMON_VALUES = 8


class CategoryEncoder(ColumnEncoder):
    """One-hot columns of the values that repeat, commonest first."""

    @staticmethod
    def recognise(cells: ColumnSample) -> Column | None:
        if not cells.asked:
            if len(cells.spellings) == 1:
                return cells.as_constant(cells.n_values)
            if why := cells.why_named_id(cells.n_values, cells.n_filled):
                return Column(cells.name, "id", why)
            if cells.are_phrases or cells.n_values > max(cells.n_filled, FEW_VALUES) / 2:
                return None
        return Column(cells.name, "category", f"{cells.n_values:,} different values")

    def __init__(self, column: Column, context: Context) -> None:
        self.name = column.name
        places, texts = distinct_texts(context.sample[self.name])
        merged, spellings = pd.factorize(fold_all(texts))
        counts = np.bincount(merged[places], minlength=len(spellings))
        order = np.argsort(-counts, kind="stable")[: max(1, np.count_nonzero(counts > 1))]
        self.values = pd.Index(spellings[order], dtype=object)
        room = int(np.clip(MAX_FEATURES // max(context.n_categories, 1), 4, MAX_ONE_HOT))
        self.many = context.supervised and len(order) > room
        self.width = min(room, COMMON_VALUES if self.many else len(order))
        first = np.unique(merged, return_index=True)[1]
        self.shown = [texts[first[value]].strip() for value in order[: self.width]]

    def read(self, cells: pd.Series) -> tuple[Array, Array]:
        places, texts = distinct_texts(cells)
        spellings = fold_all(texts)
        hashes = pd.util.hash_array(spellings, categorize=False)
        return self.values.get_indexer(spellings)[places], hashes[places]

    def features(self, values: Array) -> Array:
        return (np.arange(self.width)[:, None] == values).T

    def levels(self, values: Array) -> Array:
        return np.where(values < 0, np.nan, values)

    def need_for_target_encoding(self, values: Array, Y: Array) -> float:
        return np.inf if self.many else 0.0

    def witness(self, sample: Array, classes: ClassProfile) -> "CategoryWitness":
        return CategoryWitness(self, sample, classes)


class CategoryWitness:
    """Quotes the share of each class that has the row's value."""

    def __init__(self, encoder: CategoryEncoder, sample: Array, classes: ClassProfile) -> None:
        name = short(encoder.name)
        self.n_hot, self.classes = encoder.width, classes
        self.facts = [f"{name} = {short(v)}" if v else f"{name} is empty" for v in encoder.shown]
        self.facts.append(f"{name} is none of its {self.n_hot} most common values")
        counts = classes.count(self._bins(sample), self.n_hot + 1)
        self.logs, self.shares = classes.log_shares(counts), counts / classes.sizes

    def weigh(self, block: Array, given: Array, other: Array) -> Array:
        bins = self._bins(block)
        return self.logs[other, bins] - self.logs[given, bins]

    def say(self, block: Array, given: Array, other: Array) -> list[str]:
        return by_case(self._compare, self._bins(block), given, other).tolist()

    def _compare(self, level: int, given: int, other: int) -> str:
        return f"{self.facts[level]} ({self.classes.compare(self.shares[:, level], given, other)})"

    def _bins(self, block: Array) -> Array:
        # At most one column is 1, and a product finds it faster than `argmax` does.
        from_end = block[:, : self.n_hot] @ np.arange(self.n_hot, 0, -1, dtype=block.dtype)
        return self.n_hot - from_end.astype(np.intp)
