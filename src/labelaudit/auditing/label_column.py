"""Gather the label column, and merge labels that differ only in case or spacing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.core.strings import fold
from labelaudit.targets.classes import MISSING, encode_labels

Piece = tuple[Array, pd.Series]


@dataclass(frozen=True)
class Labels:
    """Each row's class number, `MISSING` for none, and each class's label and spellings."""

    codes: Array
    values: pd.Series
    spellings: list[list[Any]]

    @property
    def names(self) -> list[str]:
        return [str(value) for value in self.values.tolist()]

    def categorical(self, codes: Array) -> pd.Categorical:
        """Class numbers as labels, in the form that costs the auditor least."""
        return pd.Categorical.from_codes(codes, pd.Index(self.values.tolist(), tupleize_cols=False))

    def numbers(self, labels: Any) -> Array:
        """The class numbers of labels that the auditor gives back."""
        return np.asarray(
            pd.Categorical(labels, dtype=self.categorical(self.codes[:0]).dtype).codes
        )

    def decode(self, codes: Array) -> pd.Series:
        """The labels for class numbers, in the caller's values and type."""
        values = self.values
        if (codes == MISSING).any() and values.dtype.kind in "iub":
            values = values.convert_dtypes()  # a gap would turn whole numbers into floats
        taken = values.array.take(codes, allow_fill=True)
        return pd.Series(taken, dtype=values.dtype)


def compact(column: pd.Series) -> Piece:
    """One chunk of a column as codes and distinct values, which is all that is kept of it."""
    try:
        codes, values = pd.factorize(column)
    except (TypeError, NotImplementedError):
        raise ValueError(
            f"Column {column.name!r} holds lists or records, but must hold one value per row."
        ) from None
    return codes.astype(np.int32), pd.Series(values, dtype=column.dtype)


def join(pieces: Sequence[Piece]) -> Piece:
    """The codes and sorted distinct values of a whole column. Blank cells count as missing."""
    found = pd.concat([values for _, values in pieces if len(values)] or [pieces[0][1]])
    blank = np.array([isinstance(v, str) and not v.strip() for v in found.tolist()], dtype=bool)
    classes, numbers = encode_labels(found[~blank], int((~blank).sum()))
    table = np.full(len(found), MISSING, dtype=np.int32)
    table[~blank] = numbers
    tables = np.split(table, np.cumsum([len(values) for _, values in pieces])[:-1])
    codes = [np.append(t, np.int32(MISSING))[c] for t, (c, _) in zip(tables, pieces, strict=True)]
    return np.concatenate(codes), pd.Series(classes.values, dtype=found.dtype)


def read_labels(pieces: Sequence[Piece], *, merge: bool) -> Labels:
    """Join the chunks of a label column. A merged class takes its most frequent spelling."""
    codes, values = join(pieces)
    written = values.tolist()
    counts = np.bincount(codes[codes != MISSING], minlength=len(written))
    variants: dict[Any, list[int]] = {}
    for number in np.argsort(-counts, kind="stable").tolist():
        variants.setdefault(fold(written[number]) if merge else number, []).append(number)
    merged = list(variants.values())
    _, ranks = encode_labels(values.iloc[[members[0] for members in merged]], len(merged))
    classes = [merged[i] for i in np.argsort(ranks)]
    renumber = np.full(len(written) + 1, MISSING, dtype=np.int32)
    for number, members in enumerate(classes):
        renumber[members] = number
    return Labels(
        renumber[codes],
        values.iloc[[members[0] for members in classes]].reset_index(drop=True),
        [[written[member] for member in members] for members in classes],
    )
