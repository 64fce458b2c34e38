"""Put the finding into words: what was found, how far to trust it, and what was not checked."""

import re
from typing import Any

import numpy as np

from labelaudit.auditing.table_fit import TableFit
from labelaudit.core.records import Array
from labelaudit.core.strings import fold, label_name, one_line, plural, some_of
from labelaudit.detection.verdict import CONVINCING

HEADLINES = {
    "wrong labels": "There is evidence of wrong labels.",
    "no evidence": "There is no evidence of wrong labels, beyond {}.",
    "cannot check": (
        "These columns cannot check these labels, so few flags do not mean few mistakes."
    ),
}
BEYOND = {
    "class": "the overlap of the classes",
    "number": "the usual scatter of the numbers",
    "tags": "the doubt that the columns leave",
}
OUTCOMES = "If the labels are outcomes, such as churn, a surprising outcome is not a mistake."
# The columns that do the work: at most so many, each with at least this share of the largest's.
NAMED, NAMED_SHARE = 3, 0.25
# Among more of them, the largest must count so many times as much as the median one.
STANDS_OUT = 1.5
# Clean classes that touch give a few doubtful rows, worth up to about so many expected errors.
SLACK = 3
_LIKE_NO_LABEL = re.compile(
    r"-\d*|0|9{2,}|none|other|misc|unknown|un[a-z]+ed|missing|skip|todo|tbd"
)


def describe(fit: TableFit) -> dict[str, Any]:
    """The first entries of the summary."""
    auditor, verdict = fit.auditor, fit.auditor.model_.verdict
    working = list(fit.rests_on or _main_columns(fit.importance)) if auditor.checkable_ else []
    # With no evidence of noise, the question is how much of it could have gone unseen.
    unseen = verdict.finding == "no evidence" and not verdict.nats >= CONVINCING
    hidden = _highest_rate(fit) if unseen else None
    strength, unchecked = "unproven" if _is_unproven(fit) else verdict.strength, _unchecked(fit)
    caution = fit.comparison.caution if fit.comparison else ""
    return {
        "finding": verdict.finding,
        "headline": _headline(fit),
        "unchecked": some_of([_unchecked_text(fit, entry) for entry in unchecked], 2, " "),
        "unchecked_classes": unchecked,
        "verdict": _how_far(fit, working, strength, hidden),
        "strength": strength,
        "reach": verdict.reach,
        "evidence": verdict.nats,
        "highest_error_rate": hidden,
        "main_columns": working,
        "caution": caution or (OUTCOMES if _may_be_outcomes(fit) else ""),
    }


def could_exceed(fit: TableFit, n_rows: float) -> bool:
    verdict = fit.auditor.model_.verdict
    unchecked = sum(entry["rows"] for entry in _unchecked(fit))
    if fit.comparison is not None:
        judgement = fit.comparison.judgement
        labels = judgement.labels
        unchecked = np.count_nonzero(labels.target.labelled & ~labels.settled & ~judgement.judged)
    unchecked += np.count_nonzero(fit.labels.unread & fit.given.labelled)
    if verdict.finding == "cannot check" or _is_unproven(fit) or unchecked > n_rows:
        return False
    # Without evidence no row is likely wrong, however many errors the flags would suggest.
    expected = fit.auditor.suspicion_[fit.auditor.flagged_].sum() - SLACK
    if verdict.n_excused > n_rows or (verdict.finding == "no evidence" and expected > n_rows):
        return False
    n_labelled = np.count_nonzero(fit.given.labelled)
    return verdict.strength == "strong" or bool(_highest_rate(fit) * n_labelled <= n_rows)


def unchecked_notes(fit: TableFit) -> list[str]:
    labels = [entry["label"] for entry in _unchecked(fit)]
    names = [repr(label) for label in labels if _LIKE_NO_LABEL.fullmatch(fold(label))]
    advice = "stands for no label, name it in missing_labels (--missing-labels) to get suggestions."
    return [f"If {some_of(names, 3, ' or ')} {advice}"] if names else []


def _highest_rate(fit: TableFit) -> float:
    """Any number that was not checked may be wrong too."""
    unchecked = len(_unchecked_numbers(fit)) / max(int(fit.given.labelled.sum()), 1)
    return min(float(fit.auditor.model_.verdict.highest_rate + unchecked), 1.0)


def _unchecked_numbers(fit: TableFit) -> Array:
    """The labels that pass only because so many rows have the same."""
    if fit.given.kind != "number" or not fit.auditor.checkable_:
        return np.empty(0)
    return fit.given.encoded[fit.auditor.findings_.doubts.unchecked & ~fit.labels.settled]


def _main_columns(importance: dict[str, float]) -> list[str]:
    """The few columns that do most of the work; none where many share it evenly."""
    most = max(importance.values(), default=0)
    working = {name: share for name, share in importance.items() if share > NAMED_SHARE * most}
    is_even = len(working) > NAMED and most < STANDS_OUT * np.median(list(importance.values()))
    return [] if is_even else list(working)[:NAMED]


def _headline(fit: TableFit) -> str:
    if fit.comparison is not None and fit.comparison.obstacle:
        return f"The reference cannot check these labels. {fit.comparison.obstacle}"
    return HEADLINES[fit.auditor.finding_].format(BEYOND[fit.auditor.kind])


def _is_unproven(fit: TableFit) -> bool:
    return bool(fit.rests_on) and fit.auditor.finding_ != "wrong labels"


def _unrecognised(fit: TableFit) -> Array:
    rules = fit.auditor.model_.rules
    if fit.comparison is not None:  # what is rare there may be common here
        return ~fit.auditor.classes_checked_ & fit.auditor.checkable_
    return ~rules.checked & ~rules.too_rare & fit.auditor.checkable_


def _unchecked(fit: TableFit) -> list[dict[str, Any]]:
    """The classes that nothing sets apart, largest first, with their rows' likely classes."""
    if fit.given.kind != "class":
        values, counts = np.unique(_unchecked_numbers(fit), return_counts=True)
        return [
            {"label": fit.given.form.brief(value), "rows": int(count), "likely_classes": {}}
            for value, count in zip(values, counts, strict=True)
        ]
    # A row whose image was not read looks like nothing, and is counted apart.
    read, found = ~fit.labels.unread, []
    given, alternatives = fit.given[read], fit.auditor.findings_.alternative_labels[read]
    for code in np.flatnonzero(_unrecognised(fit) & (given.counts() > 0)):
        likely = given.with_codes(alternatives)[given.codes == code]
        counts = likely.counts()
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        shares = {given.names[other]: int(counts[other]) for other in order[:NAMED]}
        found.append({"label": given.labels[code], "rows": len(likely), "likely_classes": shares})
    return sorted(found, key=lambda entry: -entry["rows"])


def _unchecked_text(fit: TableFit, entry: dict[str, Any]) -> str:
    if fit.given.kind == "number":
        why = f"The label {entry['label']} is common, and the columns do not show where it belongs"
        return f"{why}, so {entry['rows']:,} rows that have it were not checked."
    likely = ", ".join(
        f"{label_name(name, 30)} ({n:,})" for name, n in entry["likely_classes"].items()
    )
    name = repr(label_name(entry["label"], 30))
    why = f"Nothing sets the class {name} apart"
    if fit.auditor.model_.rules.too_rare[fit.given.labels.index(entry["label"])]:
        why = f"The reference has too few rows of the class {name}, or none"
    rows = plural(entry["rows"], "row was", "rows were")
    look = "It looks" if entry["rows"] == 1 else "They look"
    return f"{why}, so its {rows} not checked. {look} like {likely}."


def _how_far(fit: TableFit, working: list[str], strength: str, hidden: float | None) -> str:
    verdict = fit.auditor.model_.verdict
    if verdict.finding == "cannot check":
        return _headline(fit)
    names = some_of([repr(one_line(name, 30)) for name in working], NAMED, ", ")
    doubt = "If the labels were made that way, or the other way round, mistakes are hidden."
    if strength == "unproven":
        return f"The check rests on {names}, from which the labels all but follow. {doubt}"
    mostly = f", {'resting on' if fit.rests_on else 'relying most on'} {names}" if working else ""
    said = f"A {strength} check{mostly}: it would catch {verdict.reach:.0%} of random mistakes."
    if hidden is None:
        doubtful = strength != "strong" and fit.auditor.flagged_.any()
        return f"{said} Many flagged rows may be right." if doubtful else said
    share = f"Up to {hidden:.1%}" if hidden < 0.4 else "Any share"
    return f"{said} {share} of the labels could still be wrong at random."


def _may_be_outcomes(fit: TableFit) -> bool:
    """Text and images are given their labels. A table's few classes may be what happened later."""
    few = fit.given.as_classes().n_classes == 2 or fit.auditor.model_.verdict.strength != "strong"
    return few and not fit.encoded.encoder.blocks and bool(fit.auditor.flagged_.any())
