"""What the page needs to show labels that are numbers. assets/kinds/number.js reads it."""

from typing import Any

import numpy as np

from labelaudit.core.rows import Array, sample_of
from labelaudit.report.audit_view import AuditView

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
        "whole": auditor.target_.form.whole,
        "decimal": auditor.target_.form.notation.decimal,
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


def _brief(rows: Array) -> list[list[float]]:
    return [[float(f"{number:.8g}") for number in row] for row in rows.tolist()]
