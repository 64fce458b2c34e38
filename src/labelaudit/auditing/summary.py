"""The overall results of an audit: as tables, as a dict, and on one screen."""

import html
import json
import textwrap
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from labelaudit.auditing.label_column import Labels
from labelaudit.auditing.table_fit import Fit
from labelaudit.core.rows import Array
from labelaudit.detection.verdicts import TOO_RARE
from labelaudit.targets.classes import MISSING

if TYPE_CHECKING:
    from labelaudit.auditing.result import Audit

SHOWN = 5
WIDTH = 100
ONE_CLASS = 0.8
CONFUSED = 0.1
# Or so large a share of one class is flagged toward the other, in at least so many rows.
CONFUSED_SHARE, CONFUSED_ROWS = 0.1, 5


def label_notes(fit: Fit) -> list[str]:
    merged = [" = ".join(map(repr, names)) for names in fit.labels.spellings if len(names) > 1]
    notes = [f"Merged label spellings: {_some(merged, 3, '; ')}."] if merged else []
    notes += _odd_labels(fit.labels)
    if pending := np.count_nonzero(fit.settled & (fit.codes == MISSING)):
        notes.append(
            f"Earlier decisions drop or relabel {pending:,} rows, but have not been applied to "
            "this table. Those rows are left out of the check."
        )
    return notes


def _odd_labels(labels: Labels) -> list[str]:
    """Labels that stay classes of their own, as written, but may be slips of the hand."""
    sizes = np.bincount(labels.codes[labels.codes != MISSING], minlength=len(labels.names))
    common = [name for name, size in zip(labels.names, sizes, strict=True) if size > TOO_RARE]
    rare = [name for name, size in zip(labels.names, sizes, strict=True) if size <= TOO_RARE]
    rare[:3] = [
        repr(name)
        + "".join(f" (a typo for {like!r}?)" for like in get_close_matches(name, common, 1, 0.75))
        for name in rare[:3]
    ]
    known = set(labels.names)
    twins = [f"{n[:-2]!r} and {n!r}" for n in labels.names if n[-2:] == ".0" and n[:-2] in known]
    notes = [f"Too rare to check, so never flagged: {_some(rare, 3, ', ')}."] if rare else []
    return notes + ([f"Separate classes, as written: {_some(twins, 3, '; ')}."] if twins else [])


def class_table(fit: Fit, suggested: Array) -> pd.DataFrame:
    labels, auditor = fit.labels, fit.auditor
    k = len(labels.values)
    rates = np.full(k, np.nan)
    rates[labels.numbers(auditor.classes_)] = auditor.class_rates_
    return pd.DataFrame(
        {
            "label": labels.values,
            "rows": np.bincount(labels.codes[labels.codes != MISSING], minlength=k),
            "flagged": np.bincount(labels.codes[auditor.flagged_], minlength=k),
            "likely_wrong": np.bincount(labels.codes[auditor.likely_wrong_], minlength=k),
            "suggested": np.bincount(suggested[auditor.flagged_], minlength=k),
            "rate": rates,
            "spellings": labels.spellings,
        }
    )


def pair_table(fit: Fit, suggested: Array) -> pd.DataFrame:
    """`overlap` is 0 for classes that the features tell apart, and 1 if they cannot at all."""
    labels, auditor = fit.labels, fit.auditor
    k, fitted = len(labels.values), labels.numbers(auditor.classes_)
    moves = fit.codes[auditor.flagged_].astype(np.int64) * k + suggested[auditor.flagged_]
    moves = np.bincount(moves, minlength=k * k).reshape(k, k)[np.ix_(fitted, fitted)]
    # An odds ratio, so that it does not depend on the sizes of the classes.
    ratios = auditor.overlap_ / np.maximum(np.diag(auditor.overlap_), 1e-12)
    overlap = np.minimum(np.sqrt(ratios * ratios.T), 1)
    sizes = np.bincount(fit.codes[fit.codes != MISSING], minlength=k)[fitted]
    often = moves >= np.maximum(CONFUSED_ROWS, CONFUSED_SHARE * sizes)[:, None]
    sizeable = np.minimum.outer(sizes, sizes) >= CONFUSED_ROWS
    first, second = np.nonzero(np.triu(((overlap >= CONFUSED) & sizeable) | often | often.T, 1))
    alike = overlap[first, second] >= ONE_CLASS
    pairs = pd.DataFrame(
        {
            "first": labels.decode(fitted[first]),
            "second": labels.decode(fitted[second]),
            "first_to_second": moves[first, second],
            "second_to_first": moves[second, first],
            "overlap": overlap[first, second],
            "verdict": np.where(alike, "look like one class", "confused"),
        }
    )
    return pairs.sort_values("overlap", ascending=False, kind="stable", ignore_index=True)


def overview(audit: "Audit", fit: Fit, conflicting_rows: int) -> dict[str, Any]:
    auditor = fit.auditor
    found = {
        "name": audit.name,
        "label": audit.label,
        "rows": audit.n_rows,
        "labelled": int(np.count_nonzero(audit.given != MISSING)),
        "flagged": int(auditor.flagged_.sum()),
        "likely_wrong": int(auditor.likely_wrong_.sum()),
        "trusted": int(fit.settled.sum()),
        "outliers": int(auditor.outliers_.sum()),
        "conflicting_rows": conflicting_rows,
        "checkable": bool(auditor.checkable_),
        "label_bits": float(auditor.label_bits_),
        "explained_bits": float(auditor.explained_bits_),
        "verdict": _verdict(auditor),
        "classes": audit.classes.to_dict("records"),
        "columns": audit.columns.to_dict("records"),
        "pairs": audit.pairs.to_dict("records"),
        "merged_labels": {str(s[0]): s for s in fit.labels.spellings if len(s) > 1},
        "notes": audit.notes,
    }
    # Labels may be dates or decimals, and strict JSON has no NaN.
    return json.loads(json.dumps(found, default=str), parse_constant=lambda _: None)


def _verdict(auditor: Any) -> str:
    if not auditor.checkable_:
        return "These columns cannot check these labels, so few flags do not mean few mistakes."
    share = auditor.explained_bits_ / auditor.label_bits_
    strength = "strong" if share >= 0.5 else "fair" if share >= 0.2 else "weak"
    caution = "" if strength == "strong" else " Many flagged rows may be right."
    explained = f"The columns explain {share:.0%} of the information in the labels"
    return f"{explained}: a {strength} check.{caution}"


def as_text(summary: dict[str, Any], worst: pd.DataFrame) -> str:
    lines = _wrapped("", _title(summary), 1)
    for heading, fact in _facts(summary):
        lines += _wrapped(f"  {heading:<10}", fact, 2)
    if len(worst):
        lines.append("Most suspicious rows, by position:")
    for position, given, suggested, suspicion, reason in _worst_cells(worst):
        lines += _wrapped(f"{position:>10}  ", f"{given} -> {suggested} ({suspicion}): {reason}", 2)
    return "\n".join(lines)


def as_html(summary: dict[str, Any], worst: pd.DataFrame) -> str:
    header = [("position", "given", "suggested", "suspicion", "reason")] if len(worst) else []
    facts = "".join(_html_row(fact, "td") for fact in _facts(summary))
    rows = "".join(_html_row(cells, "th") for cells in header)
    rows += "".join(_html_row(cells, "td") for cells in _worst_cells(worst))
    # The classes keep a notebook from reading dollar signs as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{html.escape(_title(summary))}'
        f"</strong></p><table>{facts}</table><table>{rows}</table></div>"
    )


def _html_row(cells: Sequence[str], tag: str) -> str:
    inner = "".join(f'<{tag} style="text-align:left">{html.escape(c)}</{tag}>' for c in cells)
    return f"<tr>{inner}</tr>"


def _worst_cells(worst: pd.DataFrame) -> list[tuple[str, ...]]:
    columns = worst[["given_label", "suggested_label", "suspicion", "reason"]]
    return [
        (str(position), str(given), str(suggested), f"{suspicion:.2f}", reason)
        for position, given, suggested, suspicion, reason in columns.itertuples()
    ]


def _title(summary: dict[str, Any]) -> str:
    return (
        f"Audit of {summary['label']!r} in {summary['name']}: {summary['rows']:,} rows, "
        f"{len(summary['classes']):,} classes"
    )


def _facts(summary: dict[str, Any]) -> list[tuple[str, str]]:
    columns, flagged = summary["columns"], summary["flagged"]
    used = Counter(column["role"] for column in columns if column["used"])
    left_out = [
        f"{column['column']} ({column['role']})"
        for column in sorted(columns, key=lambda column: column["role"] != "copy of label")
        if column["role"] in ("id", "constant", "copy of label")
    ]
    pairs = [f"{p['first']} / {p['second']} ({p['verdict']})" for p in summary["pairs"]]
    others = {
        "conflicts: {:,} identical rows with different labels": summary["conflicting_rows"],
        "outliers: {:,} fitting no class": summary["outliers"],
        "unlabelled: {:,} with a suggestion": summary["rows"] - summary["labelled"],
        "settled earlier: {:,}": summary["trusted"],
    }
    facts = [
        (
            "Found",
            f"{flagged:,} worth a look ({flagged / summary['labelled']:.1%}), "
            f"of which {summary['likely_wrong']:,} likely wrong",
        ),
        ("Check", summary["verdict"]),
        ("Columns", ", ".join(f"{n} {role}" for role, n in used.most_common())),
        ("Left out", _some(left_out, 5, ", ")),
        ("Pairs", _some(pairs, 2, "; ") if summary["checkable"] else ""),
        ("Also", "; ".join(text.format(n) for text, n in others.items() if n)),
        *(("Note", note) for note in summary["notes"][:2]),
        ("Note", f"{more} more in notes" if (more := len(summary["notes"][2:])) else ""),
    ]
    return [(heading, fact) for heading, fact in facts if fact]


def _some(items: list[str], n: int, separator: str) -> str:
    return separator.join(items[:n]) + (f" and {len(items) - n:,} more" if len(items) > n else "")


def _wrapped(start: str, text: str, n_lines: int) -> list[str]:
    # Cells must not move the cursor or change the colours of a terminal.
    text = "".join(char if char.isprintable() else " " for char in text)
    indents: dict[str, Any] = {"initial_indent": start, "subsequent_indent": " " * len(start)}
    return textwrap.wrap(text, WIDTH, max_lines=n_lines, placeholder=" ...", **indents)
