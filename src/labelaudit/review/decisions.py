"""Read what a person decided, from a sheet that a spreadsheet may have sorted and saved again."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pandas as pd

from labelaudit.io.source import Table, open_table
from labelaudit.io.table import nearest
from labelaudit.review.fingerprint import hash_labels, hash_text
from labelaudit.review.sheets import ACTIONS, Key, label_text

PREFIXED = re.compile(r"(action|label)\s*:(.*)", re.IGNORECASE | re.DOTALL)


class Entry(NamedTuple):
    """A row of a sheet. Its `decision` is empty if nobody has made one."""

    key: Key
    decision: str
    suggested: str
    where: str


def read_entries(decisions: Any) -> list[list[Entry]]:
    """The rows of each sheet in `decisions`: a path or a frame, or a list of them."""
    return [list(_entries(open_table(sheet, expect="key"))) for sheet in _listed(decisions)]


def decision_paths(decisions: Any) -> list[Any]:
    """Those of the sheets that are files."""
    return [sheet for sheet in _listed(decisions) if isinstance(sheet, str | os.PathLike)]


class LabelSet:
    """The labels of a column, to turn what a person typed into one of them."""

    def __init__(self, table: Table, column: str) -> None:
        counts = table.map(
            lambda chunk: chunk[column].astype(object).value_counts(), columns=[column]
        )
        total = pd.concat(counts).groupby(level=0, sort=False).sum() if counts else pd.Series()
        common_first = total.sort_values(ascending=False, kind="stable").index.tolist()
        self.by_text: dict[str, Any] = {}
        for label in (x for x in common_first if label_text(x).strip()):
            self.by_text.setdefault(label_text(label), label)  # of 1 and "1", the more common
        self.by_hash = {hash_text(text): label for text, label in self.by_text.items()}
        self.by_value: dict[int, list[Any]] = {}
        self.by_case: dict[str, Any] = {}
        self._answers: dict[tuple[str, int, str], tuple[str, Any]] = {}
        for (text, label), value in zip(self.by_text.items(), _values(self.by_text), strict=True):
            self.by_value.setdefault(value, []).append(label)
            self.by_case.setdefault(_folded(text), label)

    def resolve(self, entry: Entry) -> tuple[str, Any]:
        """The action (keep, drop, accept or relabel) that an entry asks for, and its new label."""
        asked = (entry.decision, entry.key.suggested, entry.suggested)
        try:
            if asked not in self._answers:
                self._answers[asked] = self._resolve(entry)
            return self._answers[asked]
        except ValueError as error:
            raise ValueError(f"{entry.where}: {error}") from None

    def _resolve(self, entry: Entry) -> tuple[str, Any]:
        prefixed = PREFIXED.fullmatch(entry.decision.lstrip())
        if entry.decision in self.by_text:
            prefixed = None
        kind, text = (prefixed[1].lower(), prefixed[2]) if prefixed else ("", entry.decision)
        word = _folded(text)
        if kind == "label":
            return "relabel", self._find(text, explicit=True)
        if word in ACTIONS and not kind and word in self.by_case:
            raise ValueError(
                f"{word!r} is both a decision and a label. Write action:{word} or label:{word}."
            )
        if word in ACTIONS:
            return word, self._suggested(entry) if word == "accept" else None
        if kind:
            raise ValueError(f"{text!r} is not an action. {nearest(word, list(ACTIONS))}")
        return "relabel", self._find(text, explicit=False)

    def _suggested(self, entry: Entry) -> Any:
        """The key, and not the cell, says what was suggested: spreadsheets turn 01 into 1."""
        label = self.by_hash.get(entry.key.suggested)
        if label is None:  # the labels had another type when they were audited
            return self._find(entry.suggested, explicit=True)
        shown = entry.suggested
        if shown in self.by_text and _values([shown]) != _values([label_text(label)]):
            raise ValueError(
                f"suggested_label was changed from {label!r}. To choose {shown!r}, write it in "
                "the decision column."
            )
        return label

    def _find(self, text: str, *, explicit: bool) -> Any:
        if not text.strip():
            raise ValueError("the new label is missing.")
        if text not in self.by_text and text.startswith("'"):  # the mark for text in a spreadsheet
            text, explicit = text[1:], explicit or text[1:] in self.by_text
        same = self.by_value.get(_values([text])[0], [])
        if len(same) > 1 and not explicit and _is_plain_number(text):
            choices = " or ".join(f"label:{label}" for label in same)
            raise ValueError(f"a spreadsheet may have changed {text!r}. Write {choices}.")
        if text in self.by_text:
            return self.by_text[text]
        if _folded(text) in self.by_case:
            return self.by_case[_folded(text)]
        typed = not all(isinstance(label, str) for label in self.by_text.values())
        if same and (typed or not explicit or _is_plain_number(text)):
            return same[0]
        if not explicit:
            raise ValueError(
                f"{text!r} is not keep, accept, drop or a label in the data. "
                f"{nearest(text, [*ACTIONS, *self.by_text])} For a new label, write label:{text}"
            )
        return self._new(text.strip())

    def _new(self, text: str) -> Any:
        """A label that the data does not have yet, of the same type as those it has."""
        kinds = {type(label) for label in self.by_text.values()}
        if str in kinds or not kinds:
            return text
        try:
            return {int: int, float: float}[float if float in kinds else kinds.pop()](text)
        except (KeyError, ValueError):
            raise ValueError(f"the new label {text!r} is not of the label column's type.") from None


def _entries(sheet: Table) -> Iterator[Entry]:
    by_case = {name.casefold(): name for name in reversed(sheet.columns)}
    if not {"key", "decision"} <= set(by_case):
        raise ValueError(f"{sheet.name} is not a review sheet: it needs columns key and decision.")
    names = [by_case.get(name) for name in ("key", "decision", "suggested_label", "row")]
    for chunk in list(sheet.chunks()):
        columns = [chunk[name].tolist() if name else [""] * len(chunk) for name in names]
        for place, *cells in zip(sheet.places(chunk.index).tolist(), *columns, strict=True):
            text, decision, suggested, row = map(label_text, cells)
            where = f"{sheet.name}, {sheet.place_name} {place}"
            if not (text.strip() or decision.strip()):
                continue  # a note, or a total
            try:
                key = Key.parse(text)
            except ValueError as error:
                raise ValueError(f"{where}: {error}.") from None
            if row.isdecimal() and int(row) != key.row:
                raise ValueError(
                    f"{where}: the key belongs to row {key.row}, not row {row}. "
                    "Were only some of the columns sorted?"
                )
            yield Entry(key, decision if decision.strip() else "", suggested, where)


def _listed(decisions: Any) -> list[Any]:
    return list(decisions) if isinstance(decisions, list | tuple) else [decisions]


def _folded(text: str) -> str:
    return " ".join(text.split()).casefold()


def _values(texts: Iterable[str]) -> list[int]:
    """Hashes that agree for spellings of one number, such as 01, 1.0 and 1,0."""
    return hash_labels(re.sub(r"^(-?\d+),(\d\d?)$", r"\1.\2", text) for text in texts).tolist()


def _is_plain_number(text: str) -> bool:
    """Whether this is how a spreadsheet writes a number, whatever was typed."""
    return bool(re.fullmatch(r"-?(?:0|[1-9]\d*)(?:[.,]\d*[1-9])?", text.strip()))
