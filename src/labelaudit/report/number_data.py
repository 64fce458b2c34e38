"""What the page needs to show labels that are numbers. assets/kinds/number.js reads it."""

import re
from typing import Any

import numpy as np

from labelaudit.core.rows import Array, sample_of
from labelaudit.report.audit_view import AuditView
from labelaudit.targets.numbers.affixes import Affix
from labelaudit.targets.numbers.number_form import NumberForm

# The chart shows the worst flagged rows, and a sample of the others.
FLAGGED_POINTS, OTHER_POINTS = 500, 1500


def number_data(audit: AuditView) -> dict[str, Any]:
    auditor, flagged = audit.auditor, audit.worst()
    others = sample_of(np.flatnonzero(~auditor.flagged_ & ~np.isnan(audit.given)), OTHER_POINTS)
    shown = np.concatenate([others, flagged[:FLAGGED_POINTS]])
    names, counts = np.unique(auditor.slips_[flagged].astype(str), return_counts=True)
    slips = sorted(zip(names.tolist(), counts.tolist(), strict=True), key=lambda slip: -slip[1])
    return {
        "kind": "number",
        "typing": _typing(auditor.target_.form),
        "clock": auditor.target_.form.notation.clock,
        "slips": slips,
        "nFlagged": len(flagged),
        "scatter": {
            "points": _brief(np.column_stack([auditor.expected_[shown], audit.given[shown]])),
            "flagged": flagged[:FLAGGED_POINTS].tolist(),  # these are the last points
        },
    }


def number_item(audit: AuditView, position: int) -> dict[str, Any]:
    auditor, given = audit.auditor, audit.given[position]
    low, high = auditor.expected_range_[position]
    return {
        "range": _brief(np.array([[low, auditor.expected_[position], high]]))[0],
        "value": None if np.isnan(given) else float(given),
    }


def _typing(form: NumberForm) -> dict[str, Any]:
    """What may be typed: plain digits, or a number as the column writes it. `apply` reads both."""
    notation = form.notation
    if form.whole:
        limits = list(map(float, form.limits))
        return {"pattern": r"-?\d+", "example": "a whole number, such as 120", "limits": limits}
    if notation.clock:
        example = f"a time, such as {notation.write(2.5)}"
        fraction = r"([.,]\d{1,6})?" * bool(notation.places)
        return {"pattern": r"-?\d{1,9}(:[0-5]\d){1,2}" + fraction, "example": example}
    pairs = r"(,\d\d)*" * notation.lakhs
    grouped = rf"|[1-9]\d{{0,2}}{pairs}({_literal(notation.group)}\d{{3}})+" * bool(notation.group)
    fraction = rf"[{notation.decimal}]\d+"
    digits = rf"((\d+{grouped})({fraction})?|{fraction})(e[-+]?\d{{1,2}})?"
    affixes = {x.signed(sign)[:2] for x in (Affix(), *form.affixes.found) for sign in (1, -1)}
    ways = [_literal(before) + digits + _literal(after) for before, after in sorted(affixes)]
    example = next(iter(form.cells.values())) if form.text else f"12{notation.decimal}5"
    return {"pattern": "|".join(ways), "example": f"a number, such as {example}"}


def _literal(text: str) -> str:
    """A pattern for this text, in which spaces may be left out."""
    return r"\s?".join(map(re.escape, re.split(r"\s+", text)))


def _brief(rows: Array) -> list[list[float]]:
    return [[float(f"{number:.8g}") for number in row] for row in rows.tolist()]
