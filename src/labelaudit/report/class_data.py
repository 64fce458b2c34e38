"""What the page needs to show labels that are classes. assets/kinds/class.js reads it."""

from typing import Any

import narwhals as nw
import numpy as np

from labelaudit.core.strings import label_text
from labelaudit.report import overview
from labelaudit.report.audit_view import AuditView
from labelaudit.report.row_map import map_audit

MAX_HEAT_CLASSES = 120
# JavaScript's numbers are exact up to here.
LARGEST_INTEGER = 2**53 - 1


def class_data(audit: AuditView) -> dict[str, Any]:
    flagged, classes = audit.worst(), audit.classes
    moves = overview.count_moves(audit.given[flagged], audit.suggested[flagged], len(classes))
    order = overview.confused_first(moves[:, :2], len(classes))[:MAX_HEAT_CLASSES]
    found = map_audit(audit)
    ellipses = enumerate(found.ellipses.round(2).tolist())
    return {
        "kind": "class",
        "classes": [label_text(label) for label in classes["label"].tolist()],
        "classCounts": {
            name: classes[name].fillna(0).tolist()
            for name in ("rows", "likely_wrong", "flagged", "checked")
        },
        "newLabels": _new_labels(audit),
        "palette": overview.PALETTE,
        "heat": {
            "order": order.tolist(),
            "moves": moves[np.isin(moves[:, :2], order).all(axis=1)].tolist(),
        },
        "map": {
            "points": found.points.round(2).tolist(),
            "codes": found.codes.tolist(),
            "flagged": found.positions[found.flagged].tolist(),  # these are the last points
            "ellipses": [[code, *shape] for code, shape in ellipses if np.isfinite(shape).all()],
            "islands": found.islands,
        },
    }


def _new_labels(audit: AuditView) -> dict[str, Any]:
    """Which labels the column can hold beside those that it has, so that `apply` takes them."""
    table, types = audit.table, set(map(type, audit.classes["label"].tolist()))
    frame = getattr(table, "frame", None)
    if isinstance(frame, nw.DataFrame):
        stored = frame.schema.dtypes()[table.columns.index(audit.label)]
        if isinstance(stored, nw.Enum):
            return {"type": "none"}
    if str in types:
        return {"type": "text"}
    if types != {int}:
        return {"type": "number" if float in types else "none"}
    dtype = audit.data([0])[audit.label].dtype
    dtype = getattr(dtype, "numpy_dtype", dtype)
    limits = np.iinfo(dtype if dtype.kind in "iu" else np.int64)
    low, high = max(limits.min, -LARGEST_INTEGER), min(limits.max, LARGEST_INTEGER)
    return {"type": "integer", "low": low, "high": high}
