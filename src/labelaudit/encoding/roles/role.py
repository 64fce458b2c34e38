"""What every column role provides, and what they share in looking at a sample.

The values count, not the type they are stored in, so a CSV file and a frame of any library
that hold the same table get the same roles.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array, Block
from labelaudit.core.strings import fold
from labelaudit.encoding.cell_text import FEW_VALUES, GAP_WORDS, MOSTLY, PROBE, distinct_texts
from labelaudit.encoding.date_style import DateStyle
from labelaudit.encoding.marks import Marks
from labelaudit.encoding.number_style import NumberStyle
from labelaudit.encoding.tfidf import SYLLABLE
from labelaudit.encoding.witness import ClassProfile, DirectionWitness, Witness
from labelaudit.io.image_cells import ImageFiles
from labelaudit.io.table import Progress, Table

USED_ROLES = ("number", "category", "date", "text", "embedding", "image")

# The categories of a table share about this many 0/1 features, and as many target encoded ones.
MAX_FEATURES = 1024

_ID_WORDS = frozenset(
    ["id", "ids", "uid", "uuid", "guid", "key", "idx", "index", "row", "rowid", "rownames", "no"]
)


@dataclass(frozen=True)
class ImageSource:
    """Where a table's images are, and the model that the caller chose for them, if any."""

    files: ImageFiles
    model: Any = None


@dataclass(frozen=True)
class Column:
    """What was decided about a column. `style` is how to read its numbers or dates."""

    name: str
    role: str
    why: str
    style: NumberStyle | DateStyle | None = None
    private: bool = False  # the caller said to ignore it, so no page or sheet shows it
    has_words: bool = False  # among its numbers, so that a gap need not be an empty cell
    images: ImageSource | None = None

    @property
    def used(self) -> bool:
        return self.role in USED_ROLES


@dataclass(frozen=True)
class Context:
    """What an encoder is fitted to."""

    sample: pd.DataFrame
    n_rows: int
    supervised: bool  # features may be learnt from the labels
    text_model: Any = None
    n_categories: int = 1


@dataclass(frozen=True)
class ColumnSample:
    """A sample of one column, indexed by row position. Its spellings are found when asked for."""

    name: str
    column: pd.Series
    asked: bool  # the caller named the role, so it need only be possible
    day_first: bool | None
    decimal: str  # the table's usual mark
    images: ImageSource | None = None

    @cached_property
    def _distinct(self) -> tuple[Array, list[str]]:
        return distinct_texts(self.column)

    @property
    def texts(self) -> list[str]:
        return self._distinct[1]

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self._distinct[0], minlength=len(self.texts))

    @cached_property
    def spellings(self) -> set[str]:
        return {fold(self.texts[code]) for code in np.flatnonzero(self.counts)}

    @property
    def n_values(self) -> int:
        return len(self.spellings - {""})

    @cached_property
    def n_filled(self) -> int:
        return int(self.counts @ np.array(list(map(bool, self.texts))))

    @cached_property
    def probe(self) -> dict[int, str]:
        """Some of the filled cells, folded, by their place in `texts`."""
        # Evenly spaced rows miss a sparsely filled column, and the first values a sorted one.
        spaced = self._distinct[0][:: 1 + len(self.column) // PROBE].tolist()
        chosen = dict.fromkeys([*spaced, *range(min(len(self.texts), PROBE))])
        spelt = {code: fold(self.texts[code]) for code in chosen}
        return {code: text for code, text in spelt.items() if text not in GAP_WORDS}

    @cached_property
    def are_phrases(self) -> bool:
        """Whether most cells have three words or more, and they are too varied for a category."""
        long = self.share(lambda cell: cell.count(" ") >= 2 or len(SYLLABLE.findall(cell)) >= 5)
        return long > 0.5 and self.n_values > min(2 * FEW_VALUES, self.n_filled / 2)

    def share(self, test: Callable[[str], object]) -> float:
        """The share of the filled cells whose folded text passes a test."""
        if not self.probe:
            return 0.0
        passed = [bool(test(text)) for text in self.probe.values()]
        return float(np.average(passed, weights=self.counts[list(self.probe)]))

    def as_constant(self, n_values: int) -> Column:
        return Column(self.name, "constant", "the same in every row seen" if n_values else "empty")

    def why_named_id(self, n_values: int, n_filled: int) -> str | None:
        words = name_words(self.name)
        if words and words[0] != "unnamed" and words[-1] not in _ID_WORDS and words[0] != "id":
            return None
        if n_values >= MOSTLY * n_filled:
            return "named like an id, and different in almost every row"
        if words and words[-1].endswith("id") and n_values > max(FEW_VALUES, n_filled / 10):
            return "named like an id; if it ties related rows together, pass it as groups"
        return None


class ColumnEncoder(ABC):
    """A role. It is fitted when it is constructed, and then treats every chunk alike."""

    name: str
    width: int
    dtype: type = np.float32  # that its features need
    is_block = False  # its features are alike, and share one scale
    is_foreign = False  # it runs somebody else's model, which may not be safe in threads

    @staticmethod
    def recognise(cells: ColumnSample) -> Column | None:
        """This role, or one such as "id" that leaves the column out; None to ask the next role."""
        return None

    @property
    def source(self) -> str | list[str]:
        """The column, or columns, that it reads."""
        return self.name

    def reading(self, table: Table, progress: Progress | None) -> Self:
        """The encoder for one pass over a table, which need not be the one it was fitted to."""
        return self

    @abstractmethod
    def read(self, cells: Any) -> tuple[Block, Array]:
        """The values of a chunk's cells, and a hash of each."""

    def keys(self, cells: Any) -> Array:
        return self.read(cells)[1]

    def features(self, values: Block) -> Block:
        """The `width` features of those values."""
        return values

    def marks(self, values: Block, keys: Array) -> Marks:
        """What the search for copies needs of that which was read."""
        return Marks.of(keys)

    def need_for_target_encoding(self, values: Array, Y: Array) -> float:
        """The evidence, in standard errors, that its features miss what its `levels` say of Y."""
        return 0.0

    def levels(self, values: Array) -> Array:
        """A number for each value that is to be target encoded, or NaN."""
        return values

    def witness(self, sample: Block, classes: ClassProfile) -> Witness:
        """What explains a row by this column, learnt from a sample of its features."""
        return DirectionWitness(self.name, sample, classes)


class ModelEncoder(ColumnEncoder):
    """A role that runs a pretrained model, which is slow enough to need a progress bar."""

    is_block = is_foreign = True
    stage: str
    _progress: Progress | None = None
    _n_rows = 1

    def reading(self, table: Table, progress: Progress | None) -> Self:
        bound = copy(self)
        bound._progress, bound._n_rows = progress, table.n_rows
        return bound

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_progress": None}

    def reporter(self, chunk: pd.Series) -> Callable[[float], None]:
        """A function of the share of this chunk that is done."""

        def report(share: float) -> None:
            if self._progress and isinstance(chunk.index, pd.RangeIndex):
                self._progress(self.stage, (chunk.index.start + share * len(chunk)) / self._n_rows)

        return report


def name_words(name: str) -> list[str]:
    """The words of a name such as `customerID`, `Row No.` or `label_2`."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
