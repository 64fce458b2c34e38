"""Leave out the columns that plainly vouch for the labels, and find a key to group rows by.

A column made from the label repeats its mistakes, and an audit that trusted it would come back
empty. With no exception it could find nothing even if it were honest, so it goes at no loss. A
column with exceptions may be either, and only an audit without it can tell: see `suspects`.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from labelaudit.core.hashing import combined_keys
from labelaudit.core.records import Array
from labelaudit.core.strings import fold
from labelaudit.encoding.cell_text import MOSTLY
from labelaudit.encoding.roles.role import Column, name_words
from labelaudit.encoding.vouching.impurity import LEAST_EXPECTED, Impurity
from labelaudit.encoding.vouching.profile import Profile

COPY = "copy of label"
# A column with the label's own words or name is a version of it from this impurity down.
RELATED = 0.6
# Two columns can share these values without being related.
_COMMON_VALUES = frozenset(["yes", "no", "y", "n", "t", "f", "true", "false", "low", "high"])
_ANNOTATOR = re.compile(
    r"\b(annotator|labell?er|rater|tagger|grader|(annotated|labell?ed|rated|tagged|reviewed) by)"
    r"|^(worker|coder|reviewer|turker) ?(id|name)?$"
)
_BATCH_WORDS = frozenset(
    [
        "agent",
        "assignee",
        "author",
        "batch",
        "by",
        "coder",
        "operator",
        "owner",
        "reviewer",
        "source",
        "team",
        "timestamp",
        "user",
        "vendor",
        "worker",
    ]
)
# A key's rows share their label from this impurity down, and it has so many of the rows in common.
SHARED_LABEL, SHARED_ROWS, SHARED_ROWS_OF_ID = 0.35, 0.3, 0.03


def names_annotator(column: Column) -> bool:
    words = " ".join(name_words(column.name))
    return column.role in ("category", "number", "id") and _ANNOTATOR.search(words) is not None


def may_mark_batch(column: Column) -> bool:
    """Whether it says when, where or by whom a row was entered, more than what the row is."""
    named = not _BATCH_WORDS.isdisjoint(name_words(column.name))
    return column.role == "date" or (named and column.role in ("category", "number"))


def review(profile: Profile, label: str, classes: Sequence[str]) -> Column:
    """The column, or what it really is."""
    column = profile.column
    if not column.used:
        return column
    if why := _why_copy(profile, label, [fold(name) for name in classes]):
        return Column(column.name, COPY, why)
    if profile.numbers is not None and _follows_order(profile.numbers, profile.codes):
        return Column(column.name, "id", "follows the order of the rows, which are sorted by label")
    return column


def keys(profiles: Sequence[Profile]) -> dict[str, float]:
    """The columns whose repeated values tie together rows with one label, with their impurity."""
    used = [p.cells.astype(np.uint64) for p in profiles if p.column.used]
    if not used:
        return {}
    # Copies of a whole row would make a key of every column.
    distinct = np.unique(combined_keys(used, len(used[0])), return_index=True)[1]
    found = {}
    for profile in profiles:
        if not profile.has_many_values:
            continue
        cells = profile.cells[distinct]
        repeated = (np.bincount(cells)[cells] > 1) & profile.filled[distinct]
        if repeated.mean() < (SHARED_ROWS_OF_ID if is_id(profile.column) else SHARED_ROWS):
            continue
        impurity = Impurity.of(cells[repeated], profile.codes[distinct][repeated]).overall
        # A measurement's equal values agree because they are near, not because they are equal.
        measures = profile.numbers is not None and profile.by_size.overall < 2 * SHARED_LABEL
        if impurity <= SHARED_LABEL and (is_id(profile.column) or not measures):
            found[profile.column.name] = impurity
    return dict(sorted(found.items(), key=lambda item: item[1]))


def is_id(column: Column) -> bool:
    return column.role == "id" or "".join(name_words(column.name)[-1:]) in ("id", "key", "uuid")


def as_key(column: Column) -> Column:
    """A measurement or a text is still a feature when it ties rows together."""
    why = "its rows share their label, so they do not vouch for each other"
    if is_id(column) or column.role in ("category", COPY):
        return Column(column.name, "groups", why)
    return replace(column, why=f"{column.why}; {why}")


def _why_copy(profile: Profile, label: str, classes: list[str]) -> str | None:
    if profile.is_discrete:
        words, label_words = set(name_words(profile.column.name)), set(name_words(label))
        named = "label" in words or (bool(label_words) and label_words <= words)
        distinctive = not any(name in _COMMON_VALUES or name.isdigit() for name in classes)
        filled = profile.filled | (profile.numbers is not None)
        spelt = distinctive and set(profile.values[profile.cells[filled]]) <= set(classes)
        impurity = Impurity.of(profile.cells[filled], profile.codes[filled])
        ratio = impurity.observed.sum() / max(impurity.expected.sum(), 1e-9)
        if (spelt or named) and impurity.expected.any() and min(ratio, profile.by_form) <= RELATED:
            return "repeats the label" if spelt else "is the label under other names"
        if not profile.by_value.observed.any() and profile.by_value.expected.sum() > 2:
            return "each of its values belongs to one class, without exception"
    if profile.by_form == 0 or (profile.is_discrete and _singles_aside(profile)):
        return "its values or its blanks follow the label, without exception"
    return None


def _singles_aside(profile: Profile) -> bool:
    """Whether no value has two labels, and few are in just one row."""
    repeated = np.bincount(profile.cells)[profile.cells] > 1
    if repeated.mean() < MOSTLY:
        return False
    impurity = Impurity.of(profile.cells[repeated], profile.codes[repeated])
    return not impurity.observed.any() and impurity.expected.sum() >= LEAST_EXPECTED


def _follows_order(numbers: Array, codes: Array) -> bool:
    known, k = numbers[~np.isnan(numbers)], codes.max(initial=0) + 1
    if np.count_nonzero(np.diff(codes)) >= 2 * k or len(known) < max(len(numbers) / 2, 4 * k):
        return False
    rises, falls = np.mean(np.diff(known) > 0), np.mean(np.diff(known) < 0)
    if rises + falls < 0.2 or min(rises, falls) > (1 - MOSTLY) * (rises + falls):
        return False
    # A measurement repeated over time also rises step by step, but keeps starting again.
    ranks = np.argsort(np.argsort(known))
    return bool(abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) >= MOSTLY)
