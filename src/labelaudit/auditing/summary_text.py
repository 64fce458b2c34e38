"""The summary of an audit on one screen, as text or as HTML."""

import html
import textwrap
from collections import Counter
from typing import Any

import pandas as pd

from labelaudit.core.strings import plural, some_of

SHOWN = 5
WIDTH = 100


def as_text(summary: dict[str, Any], worst: pd.DataFrame) -> str:
    lines = _wrapped("", _title(summary), 1)
    for heading, fact in _facts(summary):
        lines += _wrapped(f"  {heading:<10}", fact, 4)
    if len(worst):
        lines.append("Most suspicious rows, by position:")
    for position, given, suggested, suspicion, reason in _worst_cells(worst):
        lines += _wrapped(f"{position:>10}  ", f"{given} -> {suggested} ({suspicion}): {reason}", 2)
    return "\n".join(lines)


def as_html(summary: dict[str, Any], worst: pd.DataFrame) -> str:
    facts = pd.DataFrame(_facts(summary)).to_html(index=False, header=False, border=0)
    cells = pd.DataFrame(
        _worst_cells(worst), columns=["position", "given", "suggested", "suspicion", "reason"]
    )
    rows = cells.to_html(index=False, border=0, justify="left") if len(cells) else ""
    # The classes keep a notebook from reading dollar signs as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{html.escape(_title(summary))}'
        f"</strong></p>{facts}{rows}</div>"
    ).replace("<td>", '<td style="text-align:left">')


def _worst_cells(worst: pd.DataFrame) -> list[tuple[str, ...]]:
    columns = worst[["given_label", "suggested_label", "suspicion", "reason"]]
    return [
        (
            str(position),
            str(given) or "(none)",
            str(suggested) or "(none)",
            f"{suspicion:.2f}",
            reason,
        )
        for position, given, suggested, suspicion, reason in columns.itertuples()
    ]


def _title(summary: dict[str, Any]) -> str:
    k = len(summary["classes"])
    labels = {
        "class": plural(k, "class", "classes"),
        "tags": plural(k, "tag"),
        "number": "a number each",
    }
    named = some_of(list(map(repr, summary["label_columns"])), 2, ", ")
    return (
        f"Audit of {named} in {summary['name']}: {plural(summary['rows'], 'row')}, "
        f"{labels[summary['kind']]}"
    )


def _facts(summary: dict[str, Any]) -> list[tuple[str, str]]:
    columns, flagged = summary["columns"], summary["flagged"]
    used = Counter(column["role"] for column in columns if column["used"])
    left_out = [
        f"{column['column']} ({column['role']})"
        for column in sorted(columns, key=lambda column: column["role"] != "copy of label")
        if column["role"] in ("id", "constant", "copy of label", "annotator", "groups", "shifted")
    ]
    pairs = [f"{p['first']} / {p['second']} ({p['verdict']})" for p in summary["pairs"]]
    others = {
        "conflicts: {:,} identical rows with different labels": summary["conflicting_rows"],
        "outliers: {:,} fitting no class": summary["outliers"],
        "unlabelled: {:,} with a suggestion": summary["rows"] - summary["labelled"],
        "settled earlier: {:,}": summary["trusted"],
    }
    found = (
        f"{flagged:,} worth a look ({flagged / max(summary['labelled'], 1):.1%}), "
        f"of which {summary['likely_wrong']:,} likely wrong"
    )
    facts = [
        ("Finding", summary["headline"]),
        ("Unchecked", summary["unchecked"]),
        ("Found", found if summary["checkable"] else ""),
        ("Check", f"{summary['verdict']} {summary['caution']}" if summary["checkable"] else ""),
        *(summary["reference"]["facts"] if summary["reference"] else ()),
        *summary.get("annotation_facts", ()),
        ("Estimate", summary["estimate_text"]),
        ("Columns", ", ".join(f"{n} {role}" for role, n in used.most_common())),
        ("Left out", some_of(left_out, 5, ", ")),
        ("Pairs", some_of(pairs, 2, "; ") if summary["checkable"] else ""),
        ("Also", "; ".join(text.format(n) for text, n in others.items() if n)),
        *(("Note", note) for note in summary["notes"][:2]),
        ("Note", f"{more} more in notes" if (more := len(summary["notes"][2:])) else ""),
    ]
    return [(heading, fact) for heading, fact in facts if fact]


def _wrapped(start: str, text: str, n_lines: int) -> list[str]:
    # Cells must not move the cursor or change the colours of a terminal.
    text = "".join(char if char.isprintable() else " " for char in text)
    indents: dict[str, Any] = {"initial_indent": start, "subsequent_indent": " " * len(start)}
    return textwrap.wrap(text, WIDTH, max_lines=n_lines, placeholder=" ...", **indents)
