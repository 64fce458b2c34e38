"""Which labels stand for no label, and what earlier decisions make of the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.records import Array
from labelaudit.core.strings import label_text
from labelaudit.estimators.auditor import RateReductionAuditor
from labelaudit.review.rounds import Decided
from labelaudit.targets.classes.class_target import MISSING, ClassTarget
from labelaudit.targets.classes.label_column import label_key

# "None" and "unknown" are not here: they are classes as often as not.
NO_LABEL = frozenset(["na", "n/a", "#n/a", "#na", "<na>", "n.a.", "nan", "null", "\\n", "?"])
# What a spreadsheet shows where a formula failed.
NO_LABEL |= {
    "#div/0!",
    "#value!",
    "#ref!",
    "#name?",
    "#num!",
    "#null!",
    "#spill!",
    "#calc!",
    "#error!",
}
# Such a label is a class if the features explain this share of what they do for the other classes.
RECOGNISED = 0.5
MANY_CLASSES = 20


@dataclass(frozen=True)
class Labels:
    given: ClassTarget  # as in the table
    target: ClassTarget  # as earlier decisions have them, applied or not
    earlier: ClassTarget | None  # as they were before those decisions
    trusted: Array
    settled: Array  # the rows that have a decision

    @classmethod
    def after(cls, given: ClassTarget, decided: Decided | None) -> "Labels":
        trusted = np.zeros(len(given), bool)
        if decided is None:
            return cls(given, given, None, trusted, trusted)
        known = {label_key(name): code for code, name in enumerate(given.labels)}
        known |= {label_text(s): code for code, names in enumerate(given.spellings) for s in names}

        def code_of(label: object) -> int:
            text = label_text(label)
            return known.get(text, known.get(label_key(text), MISSING))

        now, before = given.codes.copy(), given.codes.copy()
        for row in decided.rows:
            now[row.position], before[row.position] = (
                code_of(row.label),
                code_of(row.reviewed_label),
            )
        settled = decided.trusted | decided.settled
        trusted = settled & (now != MISSING)
        return cls(given, given.with_codes(now), given.with_codes(before), trusted, settled)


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
        return f"{names} ({written.counts()[which].sum():,} rows)"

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
            "one class per row. It looks like an id, text or a continuous measurement."
        )
    numbers = pd.to_numeric(pd.Series(labels.names), errors="coerce")
    is_text = pd.api.types.infer_dtype(labels.labels) == "string"
    # Codes such as 250.01 are classes too, if a frame holds them as text or many rows share each.
    crowded = n_classes <= max(MANY_CLASSES, n_labelled / MANY_CLASSES)
    if not is_text and not crowded and numbers.notna().all() and (numbers % 1).any():
        raise ValueError(
            f"The label column {label!r} looks continuous, and only classes can be audited. Bin "
            "it, or give the labels as text if they really are classes."
        )
