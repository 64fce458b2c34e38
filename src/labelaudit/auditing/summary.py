"""The overall results of an audit: as tables, and as a dict."""

import json
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.auditing.finding import describe
from labelaudit.auditing.skipped import count_uncompared
from labelaudit.auditing.table_fit import TableFit
from labelaudit.core.rows import Array
from labelaudit.core.strings import fold, plural, some_of
from labelaudit.encoding.label_reading import RATINGS
from labelaudit.encoding.number_style import NumberStyle
from labelaudit.targets.classes.class_target import ClassTarget
from labelaudit.targets.tags.tag_target import TagTarget
from labelaudit.targets.target import TOO_RARE

# The overlap from which two classes look like one, and from which they are confused.
ONE_CLASS = 0.8
CONFUSED = 0.1
# Or so large a share of one class is flagged toward the other, in at least so many rows.
CONFUSED_SHARE, CONFUSED_ROWS = 0.1, 5


def label_notes(fit: TableFit) -> list[str]:
    merged = [" = ".join(map(repr, names)) for names in _merged(fit)]
    notes = _numbers_as_classes(fit.given) if fit.given.kind == "class" else []
    notes += [f"Merged label spellings: {some_of(merged, 3, '; ')}."] if merged else []
    if fit.given.kind != "number" and fit.comparison is None:
        notes += _odd_labels(fit.given)
    if merged_rows := fit.auditor.model_.verdict.n_merged:
        notes.append(
            f"{plural(merged_rows, 'row is a near-copy', 'rows are near-copies')} of others, "
            "and cannot vouch for them."
        )
    if excused := fit.auditor.model_.verdict.n_excused:
        notes.append(
            f"{plural(excused, 'fewer row is', 'fewer rows are')} flagged, "
            "since the review kept rows like them."
        )
    if pending := np.count_nonzero(fit.labels.pending):
        notes.append(
            f"Earlier decisions drop or relabel {plural(pending, 'row')}, but have not been "
            "applied to this table. The check takes them as done."
        )
    return notes


def _numbers_as_classes(labels: ClassTarget) -> list[str]:
    n_numbers = len(_numbers_among(labels.names))
    if n_numbers <= max(RATINGS, labels.n_classes / 2):
        return []
    return [
        f"The {n_numbers:,} different numbers were taken as classes. If they measure something, "
        "set kind='number' (--kind number)."
    ]


def _numbers_among(names: list[str]) -> set[str]:
    style = NumberStyle.of(list(map(fold, names)))
    return {name for name in names if np.isfinite(style.read_cell(name))}


def _merged(fit: TableFit) -> list[list[Any]]:
    spellings = fit.given.spellings if fit.given.kind == "class" else []
    return [names for names in spellings if len(names) > 1]


def _odd_labels(labels: ClassTarget | TagTarget) -> list[str]:
    """Labels that stay classes of their own, as written, but may be slips of the hand."""
    sizes = labels.counts()
    common = [name for name, size in zip(labels.names, sizes, strict=True) if size > TOO_RARE]
    rare = [name for name, size in zip(labels.names, sizes, strict=True) if size <= TOO_RARE]
    count = sizes[sizes <= TOO_RARE].sum()
    numbers = _numbers_among(labels.names)
    words = [name for name in common if name not in numbers]
    for at, name in enumerate(rare[:3]):
        alike = get_close_matches(name, words if name in numbers else common, 1, 0.75)
        rare[at] = repr(name) + "".join(f" (a typo for {like!r}?)" for like in alike)
    return (
        [f"Too rare to check, so never flagged ({plural(count, 'row')}): {some_of(rare, 3, ', ')}."]
        if rare
        else []
    )


def class_table(fit: TableFit, suggested: Array) -> pd.DataFrame:
    given, auditor = fit.given, fit.auditor

    def found(rows: Array) -> pd.Series:
        """What was not checked has no count, not a count of 0."""
        counts, checked = pd.Series(given[rows].counts()), auditor.classes_checked_
        return counts if checked.all() else counts.astype("Int64").where(checked)

    return pd.DataFrame(
        {
            "label": given.show(np.arange(given.n_classes)),
            "rows": given.counts(),
            "flagged": found(auditor.flagged_),
            "likely_wrong": found(auditor.likely_wrong_),
            "suggested": given.with_codes(suggested[auditor.flagged_]).counts(),
            "checked": auditor.classes_checked_,
            "rate": pd.Series(auditor.class_rates_).reindex(range(given.n_classes)),
            "spellings": given.spellings,
        }
    )


def pair_table(fit: TableFit, suggested: Array) -> pd.DataFrame:
    """`overlap` is 0 for classes that the features tell apart, and 1 if they cannot at all."""
    auditor, target, k = fit.auditor, fit.auditor.target_, fit.given.n_classes
    moves = target.codes[auditor.flagged_].astype(np.int64) * k + suggested[auditor.flagged_]
    moves = np.bincount(moves, minlength=k * k).reshape(k, k)
    # An odds ratio, so that it does not depend on the sizes of the classes.
    ratios = auditor.overlap_ / np.maximum(np.diag(auditor.overlap_), 1e-12)
    overlap = np.minimum(np.sqrt(ratios * ratios.T), 1)
    sizes = target.counts()
    often = moves >= np.maximum(CONFUSED_ROWS, CONFUSED_SHARE * sizes)[:, None]
    sizeable = np.minimum.outer(sizes, sizes) >= CONFUSED_ROWS
    first, second = np.nonzero(np.triu(((overlap >= CONFUSED) & sizeable) | often | often.T, 1))
    alike = overlap[first, second] >= ONE_CLASS
    pairs = pd.DataFrame(
        {
            "first": target.show(first),
            "second": target.show(second),
            "first_to_second": moves[first, second],
            "second_to_first": moves[second, first],
            "overlap": overlap[first, second],
            "verdict": np.where(alike, "look like one class", "confused"),
        }
    )
    return pairs.sort_values("overlap", ascending=False, kind="stable", ignore_index=True)


def overview(
    fit: TableFit,
    about: dict[str, Any],
    tables: dict[str, pd.DataFrame],
    conflicting_rows: int,
    notes: list[str],
) -> dict[str, Any]:
    auditor, of_classes = fit.auditor, fit.given.kind == "class"
    found = {
        **describe(fit),
        **about,
        "kind": fit.given.kind,
        "rows": len(fit.given),
        "labelled": int(np.count_nonzero(fit.given.labelled)),
        "flagged": int(auditor.flagged_.sum()),
        "likely_wrong": int(auditor.likely_wrong_.sum()),
        "trusted": int((fit.settled & ~fit.labels.unread).sum()),
        "outliers": int(auditor.outliers_.sum()) if of_classes else None,
        "conflicting_rows": conflicting_rows,
        "uncompared": count_uncompared((fit.of_items or fit).encoded),
        "checkable": bool(auditor.checkable_),
        "label_bits": float(auditor.label_bits_) if of_classes else None,
        "explained_bits": float(auditor.explained_bits_),
        **{name: table.to_dict("records") for name, table in tables.items()},
        "merged_labels": {str(s[0]): s for s in _merged(fit)},
        "reference": fit.comparison and fit.comparison.summary(),
        "notes": notes,
    }
    # Labels may be dates or decimals, and strict JSON has no NaN.
    return json.loads(json.dumps(found, default=str), parse_constant=lambda _: None)
