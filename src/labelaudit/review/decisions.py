"""Read what a person decided, from a sheet that a spreadsheet may have sorted and saved again."""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from labelaudit.core.strings import label_text, nearest
from labelaudit.io.source import Table, open_table
from labelaudit.review.fingerprint import hash_text
from labelaudit.review.sheets import ACTIONS, Key
from labelaudit.targets.classes.label_column import compact, join
from labelaudit.targets.classes.typed_labels import folded, value_of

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


class DecisionReader:
    """Turns what a person typed into an action, and a label of the column."""

    def __init__(self, table: Table, column: str) -> None:
        pieces = table.map(lambda chunk: compact(chunk[column]), columns=[column])
        self.labels = join(pieces).typed_labels()
        self.by_hash = {hash_text(text): label for text, label in self.labels.by_text.items()}
        self._answers: dict[tuple[str, int, str], tuple[str, Any]] = {}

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
        if entry.decision in self.labels.by_text:
            prefixed = None
        kind, text = (prefixed[1].lower(), prefixed[2]) if prefixed else ("", entry.decision)
        word = folded(text)
        if kind == "label":
            return "relabel", self.labels.find(text, explicit=True)
        if word in ACTIONS and not kind and word in self.labels.by_case:
            raise ValueError(
                f"{word!r} is both a decision and a label. Write action:{word} or label:{word}."
            )
        if word in ACTIONS:
            return word, self._suggested(entry) if word == "accept" else None
        if kind:
            raise ValueError(f"{text!r} is not an action. {nearest(word, list(ACTIONS))}")
        return "relabel", self.labels.find(text, explicit=False, actions=ACTIONS)

    def _suggested(self, entry: Entry) -> Any:
        """The key, and not the cell, says what was suggested: spreadsheets turn 01 into 1."""
        label = self.by_hash.get(entry.key.suggested)
        if label is None:  # the labels had another type when they were audited
            return self.labels.find(entry.suggested, explicit=True)
        shown = entry.suggested
        if shown in self.labels.by_text and value_of(shown) != value_of(label_text(label)):
            raise ValueError(
                f"suggested_label was changed from {label!r}. To choose {shown!r}, write it in "
                "the decision column."
            )
        return label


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
