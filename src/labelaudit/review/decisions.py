"""Turn what people typed in review sheets into actions, and labels of the column."""

import re
import warnings
from collections import defaultdict
from functools import partial
from typing import Any, NamedTuple, cast

from labelaudit.core.strings import label_text, nearest, some_of
from labelaudit.encoding.label_reading import KINDS, LabelCells
from labelaudit.encoding.selection import decimal_beside
from labelaudit.io.source import Table
from labelaudit.review.code_pages import SAVE_AGAIN, decoded_entries
from labelaudit.review.fingerprint import HASHES, label_hashes
from labelaudit.review.hashes import hash_text
from labelaudit.review.keys import Key
from labelaudit.review.sheet_reading import Entry, Sheet
from labelaudit.review.typed_values import TypedNumbers, TypedTags
from labelaudit.targets.classes.label_column import compact, join
from labelaudit.targets.classes.typed_labels import folded, value_of

ACTIONS = ("keep", "accept", "drop")
PREFIXED = re.compile(r"(action|label)\s*:(.*)", re.IGNORECASE | re.DOTALL)
# Text that a spreadsheet saves as it is, in any language and encoding.
PLAIN_WORDS = re.compile(r"(?!true$|false$)[a-z][a-z_ -]*")


class Ruling(NamedTuple):
    key: Key
    action: str  # keep, accept, relabel or drop
    label: Any  # None for keep and drop


class DecisionReader:
    """Reads decisions about one column of a table."""

    def __init__(self, table: Table, column: str) -> None:
        pieces = table.map(lambda chunk: compact(chunk[column], lists=True), columns=[column])
        if (answers := table.answers(column)) is not None:  # some may be outvoted in every row
            pieces = [compact(answers["label"].infer_objects())]
        self.table, self.labels = table, join(pieces).typed_labels()
        self._column, self._pieces = column, pieces
        self._values: dict[int, TypedNumbers | TypedTags] = {}
        self._by_text_hash = {hash_text(text): label for text, label in self.labels.by_text.items()}
        # Earlier sheets spelt a class that is a frozenset as Python prints it.
        self._by_text_hash |= {
            hash_text(str(x)): x for x in self.labels.by_text.values() if isinstance(x, frozenset)
        }
        self._by_hash: dict[tuple[int, int], list[Any]] = defaultdict(list)
        labels = list(self.labels.by_text.values())
        for version in HASHES:
            for label, *codes in zip(labels, *label_hashes(labels, version), strict=True):
                for code in set(codes):
                    self._by_hash[version, int(code)].append(label)
        self._answers: dict[tuple[str, str, int, int], tuple[str, Any]] = {}

    def verdicts(self, sheets: list[Sheet], *, same_table: bool = False) -> list[Ruling]:
        """The last decision on each row. A warning names those that overrule another sheet's.

        With `same_table`, all keys are known to be of this table, whatever their version.
        """
        final: dict[tuple[Any, int], tuple[Ruling, Entry, Sheet]] = {}
        disputes = []
        for sheet in sheets:
            entries = decoded_entries(sheet, self.table, self.labels.by_text)
            for entry in (entry for entry in entries if entry.decision):
                key, verdict = entry.key, Ruling(entry.key, *self._resolve(entry))
                row = (None if same_table else key.state, key.row)
                old, said, source = final.pop(row, (verdict, entry, sheet))
                final[row] = verdict, entry, sheet
                if self._outcome(old) == self._outcome(verdict):
                    continue
                if source is sheet:
                    raise ValueError(f"{entry.where}: row {key.row} has two different decisions.")
                disputes.append(
                    f"row {key.row}, {entry.decision!r} ({entry.where}) "
                    f"over {said.decision!r} ({said.where})"
                )
        if disputes:
            listed = some_of(disputes, 10, "; ")
            warnings.warn(f"The sheets disagree, and the later one counts: {listed}.", stacklevel=4)
        return [verdict for verdict, _, _ in final.values()]

    def label_of(self, key: Key, code: int) -> Any:
        """The label that a hash in the key stands for, or None unless the column has just one."""
        labels = self._by_hash.get((key.version, code), [])
        return labels[0] if len(labels) == 1 else None

    def _outcome(self, verdict: Ruling) -> str | None:
        """The label that the row is left with."""
        key, action, label = verdict
        if action == "drop":
            return None
        return label_text(self.label_of(key, key.given) if action == "keep" else label)

    def _resolve(self, entry: Entry) -> tuple[str, Any]:
        asked = (entry.decision, entry.suggested, entry.key.suggested, entry.key.version)
        try:
            if entry.key.kind >= len(KINDS):
                raise ValueError("this is about an unknown kind of label; upgrade labelaudit.")
            if asked not in self._answers:
                self._answers[asked] = self._interpret(entry)
            action, label = self._answers[asked]
            if action == "keep" and entry.key.shown:
                return "relabel", self._shown(entry.key)
            return action, label
        except ValueError as error:
            raise ValueError(f"{entry.where}: {error}") from None

    def _shown(self, key: Key) -> Any:
        """The answer that was shown as given. To keep it is to correct the row's other answers."""
        for code in divmod(key.shown, 1 << 32):
            if labels := self._by_hash.get((key.version, code)):  # they differ in outer spaces
                return min(labels, key=lambda label: len(label_text(label)))
        raise ValueError(f"the label that was kept is no longer in {self.table.name}.")

    def _interpret(self, entry: Entry) -> tuple[str, Any]:
        prefixed = PREFIXED.fullmatch(entry.decision.lstrip())
        if entry.decision in self.labels.by_text:
            prefixed = None
        kind, text = (prefixed[1].lower(), prefixed[2]) if prefixed else ("", entry.decision)
        word = folded(text)
        if kind == "label" and entry.key.kind:
            return "relabel", self._typed(entry.key).read(text.removeprefix("'"), new=True)
        if kind == "label":
            if (
                "?" in text
                and "?" in entry.suggested
                and entry.suggested not in self.labels.by_text
            ):
                raise ValueError(f"the sheet's encoding has turned letters into '?'. {SAVE_AGAIN}")
            return "relabel", self.labels.named(text, exact=self._is_exact(entry.key))
        clears = word == "none" and KINDS[entry.key.kind] == "tags"
        if clears:
            is_label = word in cast(TypedTags, self._typed(entry.key)).merged
        else:
            is_label = word in ACTIONS and word in self.labels.by_case
        if is_label and not kind:
            raise ValueError(
                f"{word!r} is both a decision and a label. Write action:{word} or label:{word}."
            )
        if clears:
            return "relabel", self._typed(entry.key).read("", new=False)
        if word in ACTIONS:
            return word, self._suggested(entry) if word == "accept" else None
        if kind:
            raise ValueError(f"{text!r} is not an action. {nearest(word, list(ACTIONS))}")
        if entry.key.kind:
            return "relabel", self._typed(entry.key).read(text.removeprefix("'"), new=False)
        return "relabel", self.labels.find(text, ACTIONS)

    def _typed(self, key: Key) -> TypedNumbers | TypedTags:
        if key.kind not in self._values:
            beside = partial(decimal_beside, self.table, self._column)
            cells = LabelCells(self._column, join(self._pieces, blanks=True), None, beside)
            self._values[key.kind] = (
                TypedNumbers(cells, percent=self.table.shows_percent(self._column))
                if KINDS[key.kind] == "number"
                else TypedTags(cells)
            )
        return self._values[key.kind]

    def _suggested_value(self, key: Key, shown: str) -> Any:
        """A number or a set of tags may be new to the column, so the key can only confirm it."""
        labels = self._typed(key).readings(shown.removeprefix("'"))
        if not shown.strip() and (known := self._by_text_hash.get(key.suggested)) is not None:
            labels.append(list(known) if isinstance(known, tuple) else known)
        same_text = [x for x in labels if hash_text(label_text(x)) == key.suggested]
        same_value = [x for x in labels if label_hashes([x])[0][0] == key.suggested_value]
        if found := same_text or same_value:
            return self._typed(key).stored(found[0])
        raise ValueError(
            f"suggested_label was changed. To choose {shown!r}, write it in the decision column."
        )

    def _is_exact(self, key: Key) -> bool:
        """Whether the reviewer saw the labels as this table spells them, and not 01 parsed as 1."""
        respelt = key.suggested not in self._by_text_hash and key.suggested_value
        return key.version > 1 and not (respelt and (key.version, respelt) in self._by_hash)

    def _suggested(self, entry: Entry) -> Any:
        """The key, and not the cell, says what was suggested: spreadsheets turn 01 into 1."""
        key, shown = entry.key, entry.suggested
        if key.kind:
            return self._suggested_value(key, shown)
        label = self._by_text_hash.get(key.suggested)
        if label is None and key.version > 1:  # the labels had another type when they were audited
            label = self.label_of(key, key.suggested_value)
        if label is None:
            return self.labels.named(shown, exact=False)
        text = label_text(label)
        if key.version == 1:
            changed = shown in self.labels.by_text
        else:
            survives = PLAIN_WORDS.fullmatch(folded(text)) and shown.strip()
            changed = folded(shown) != folded(text) and bool(
                survives or folded(shown) in self.labels.by_case
            )
        if changed and value_of(shown) != value_of(text):
            raise ValueError(
                f"suggested_label was changed from {label!r}. To choose {shown!r}, write it in "
                "the decision column."
            )
        return label
