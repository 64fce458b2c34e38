"""Gather a table's column of classes, and merge labels that differ only in case or spacing."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from labelaudit.core.records import Array
from labelaudit.core.series import factorized
from labelaudit.core.strings import fold
from labelaudit.targets.classes.class_target import MISSING, ClassTarget
from labelaudit.targets.tags.tag_form import as_tuple

Piece = tuple[Array, pd.Series]
# Forms of a character that mean something else than the plain one, as in m².
_MEANINGFUL = ("<super>", "<sub>", "<fraction>", "<circle>")


def compact(column: pd.Series, *, lists: bool = False) -> Piece:
    """One chunk of a column as codes and distinct values, which is all that is kept of it.

    With `lists`, a cell may be a list of tags, which becomes a tuple.
    """
    try:
        codes, values = factorized(column)
    except (TypeError, NotImplementedError):
        if lists:
            cells = np.fromiter(map(as_tuple, column.tolist()), object)
            return compact(pd.Series(cells, name=column.name, dtype=object))
        raise ValueError(
            f"Column {column.name!r} holds lists or records, but must hold one value per row."
        ) from None
    return codes.astype(np.int32), pd.Series(values, dtype=column.dtype)


def join(pieces: Sequence[Piece], *, blanks: bool = False) -> ClassTarget:
    """A whole column, with every spelling as a class. Without `blanks`, those count as missing."""
    found = pd.concat([values for _, values in pieces if len(values)] or [pieces[0][1]])
    filled = np.array([blanks or not _is_blank(v) for v in found.tolist()], bool)
    distinct = ClassTarget.parse(found[filled], int(filled.sum()))
    table = np.full(len(found), MISSING, dtype=np.int32)
    table[filled] = distinct.codes
    tables = np.split(table, np.cumsum([len(values) for _, values in pieces])[:-1])
    codes = [np.append(t, np.int32(MISSING))[c] for t, (c, _) in zip(tables, pieces, strict=True)]
    spellings = [[label] for label in distinct.labels]
    return replace(distinct, codes=np.concatenate(codes), spellings=spellings)


def without_blanks(written: ClassTarget) -> ClassTarget:
    blank = np.array(list(map(_is_blank, written.labels)), bool)
    return without_classes(written, blank) if blank.any() else written


def _is_blank(cell: object) -> bool:
    return isinstance(cell, str) and not cell.strip()


def label_key(label: object) -> str:
    """What the spellings of a label share: case and spacing do not count, nor does a final .0."""
    text = str(label)
    if not text.isascii():
        marks = (unicodedata.decomposition(char).startswith(_MEANINGFUL) for char in text)
        text = "".join(f"\0{ord(c)}\0" if mark else c for c, mark in zip(text, marks, strict=True))
    return re.sub(r"^(-?\d+)\.0+$", r"\1", fold(text))


def without_classes(target: ClassTarget, dropped: Array) -> ClassTarget:
    """The rows of the `dropped` classes then have no label."""
    kept = np.flatnonzero(~dropped)
    renumber = np.full(target.n_classes + 1, MISSING, dtype=np.int32)
    renumber[kept] = np.arange(len(kept))
    spellings = [target.spellings[code] for code in kept.tolist()]
    return ClassTarget(target.decode(kept), renumber[target.codes], spellings)


def merge_spellings(written: ClassTarget) -> ClassTarget:
    """One class for the spellings of each label, under the most frequent of them."""
    labels = written.labels
    variants: dict[str, list[int]] = {}
    for code in np.argsort(-written.counts(), kind="stable").tolist():
        variants.setdefault(label_key(labels[code]), []).append(code)
    merged = sorted(variants.values())  # by their first members, and so by label
    renumber = np.full(written.n_classes + 1, MISSING, dtype=np.int32)
    for code, members in enumerate(merged):
        renumber[members] = code
    return ClassTarget(
        classes=written.decode(np.array([members[0] for members in merged], int)),
        codes=renumber[written.codes],
        spellings=[[labels[member] for member in members] for members in merged],
    )
