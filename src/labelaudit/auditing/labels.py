"""Which labels stand for no label, and what earlier decisions make of the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic

import numpy as np
import pandas as pd

from labelaudit.core.records import Array
from labelaudit.core.strings import is_list, label_text, plural
from labelaudit.detection.scorers.protocol import T
from labelaudit.encoding.label_reading import NO_LABEL, LabelCells
from labelaudit.estimators.auditor import RateReductionAuditor
from labelaudit.review.earlier import Decided
from labelaudit.targets.classes.class_target import MISSING, ClassTarget
from labelaudit.targets.classes.label_column import label_key, merge_spellings, without_blanks

# Such a label is a class if the features explain this share of what they do for the other classes.
RECOGNISED = 0.5
MANY_CLASSES = 20
# How each kind of target encodes a row without a label.
ENCODED_GAP = {"class": MISSING, "number": np.nan, "tags": None}


@dataclass(frozen=True)
class Labels(Generic[T]):
    given: T  # as in the table
    target: T  # as earlier decisions have them, applied or not
    earlier: T | None  # as they were before those decisions
    trusted: Array
    settled: Array  # the rows that have a decision
    dropped: Array  # those of them that are to be dropped
    pending: Array  # those whose decision has not been applied to this table
    unread: Array  # the rows without a readable image, which count as settled

    @classmethod
    def after(
        cls, given: Any, decided: Decided | None, cells: LabelCells | None = None
    ) -> "Labels":
        """Numbers and tags come with the `cells` that they were read from."""
        trusted = np.zeros(len(given), bool)
        if decided is None:
            return cls(given, given, None, trusted, trusted, trusted, trusted, trusted)
        encode = partial(_class_codes if cells is None else cells.encode, given)
        now, before = given.encoded.copy(), given.encoded.copy()
        positions = [row.position for row in decided.rows]
        now[positions] = encode([row.label for row in decided.rows])
        before[positions] = encode([row.reviewed_label for row in decided.rows])
        target, settled = given.with_encoded(now), decided.trusted | decided.settled
        trusted, dropped = settled & target.labelled, np.zeros(len(given), bool)
        dropped[positions] = [row.action == "drop" for row in decided.rows]
        relabelled = (given.encoded != target.encoded) & (given.labelled | target.labelled)
        earlier = given.with_encoded(before)
        pending, unread = dropped | relabelled, np.zeros(len(given), bool)
        return cls(given, target, earlier, trusted, settled, dropped, pending, unread)

    def without(self, unread: Array) -> "Labels":
        """The labels, with rows of which nothing is known left out of the check."""
        if not unread.any():
            return self
        encoded = self.target.encoded.copy()
        encoded[unread] = ENCODED_GAP[self.target.kind]
        target = self.target.with_encoded(encoded)
        return replace(
            self,
            target=target,
            trusted=self.trusted & ~unread,
            settled=self.settled | unread,
            unread=unread & ~self.settled,
        )


def _class_codes(given: ClassTarget, labels: list[Any]) -> list[int]:
    known = {label_key(name): code for code, name in enumerate(given.labels)}
    known |= {label_text(s): code for code, names in enumerate(given.spellings) for s in names}
    return [
        known.get(text, known.get(label_key(text), MISSING)) for text in map(label_text, labels)
    ]


def as_classes(cells: LabelCells, *, merge: bool) -> ClassTarget:
    if any(map(is_list, cells.cells)):
        raise ValueError(
            f"Column {cells.name!r} holds lists, but classes need one value per row. For several "
            "tags a row, set kind='tags'."
        )
    written = without_blanks(cells.written)
    return merge_spellings(written) if merge else written


def named_missing(written: ClassTarget, missing_labels: Sequence[Any]) -> Array:
    """The classes that the caller says are none."""
    names = [missing_labels] if np.isscalar(missing_labels) else missing_labels
    keys = set(map(label_key, names))
    return np.array([label_key(label) in keys for label in written.labels], bool)


def maybe_missing(written: ClassTarget) -> Array:
    """The classes that are spelt like a gap, unless fewer than two would be left."""
    found = named_missing(written, list(NO_LABEL))
    return found & (np.count_nonzero(~found) >= 2)


def recognised(auditor: RateReductionAuditor, doubtful: Array) -> Array:
    """Which classes the features set apart about as well as those that are not `doubtful`."""
    recognition, sizes = auditor.model_.verdict.recognition, auditor.class_counts_
    usual = np.average(recognition[~doubtful], weights=sizes[~doubtful] + 1e-9)
    return auditor.classes_checked_ & (recognition >= RECOGNISED * usual)


def missing_notes(written: ClassTarget, doubtful: Array, missing: Array) -> list[str]:
    def listed(which: Array) -> str:
        names = ", ".join(repr(written.names[code]) for code in np.flatnonzero(which))
        return f"{names} ({plural(written.counts()[which].sum(), 'row')})"

    advice = "Set missing_labels (--missing-labels) to choose."
    notes = (
        [f"Taken as no label: {listed(missing)}. {advice}"] if (doubtful & missing).any() else []
    )
    if (kept := doubtful & ~missing).any():
        notes.append(f"Taken as a class, since the columns recognise it: {listed(kept)}. {advice}")
    return notes


def require_classes(label: str, labels: ClassTarget) -> None:
    n_classes, n_labelled = labels.n_classes, np.count_nonzero(labels.labelled)
    if n_classes == 0:
        raise ValueError(f"The label column {label!r} is empty.")
    if n_classes == 1:
        merged = " Pass merge_labels=False to keep its spellings apart."
        raise ValueError(
            f"The label column {label!r} has only one class, {labels.names[0]!r}; an audit needs "
            f"two or more.{merged if len(labels.spellings[0]) > 1 else ''}"
        )
    if n_classes > max(n_labelled / 2, MANY_CLASSES):
        raise ValueError(
            f"The label column {label!r} has {n_classes:,} classes in {n_labelled:,} rows, nearly "
            "one class per row. It looks like an id or free text. For a measurement, set "
            "kind='number', and for several tags a row, kind='tags'."
        )
    numbers = pd.to_numeric(pd.Series(labels.names), errors="coerce")
    is_text = pd.api.types.infer_dtype(labels.labels) == "string"
    # Codes such as 250.01 are classes too, if a frame holds them as text or many rows share each.
    crowded = n_classes <= max(MANY_CLASSES, n_labelled / MANY_CLASSES)
    if not is_text and not crowded and numbers.notna().all() and (numbers % 1).any():
        raise ValueError(
            f"The label column {label!r} looks continuous. Set kind='number', "
            "or give the labels as text if they are classes."
        )
