"""What the page shows of annotators and their answers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.strings import label_text, shorten
from labelaudit.report.audit_view import AuditView, Topic
from labelaudit.review.keys import row_keys

MAX_ANNOTATORS = 1000


def annotator_data(audit: AuditView, summary: dict[str, Any]) -> dict[str, Any]:
    if "annotation" not in summary:
        return {}
    table = audit.annotators.head(MAX_ANNOTATORS)
    table = table.assign(annotator=_names(table["annotator"])).round(3)
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    facts = summary["annotation_facts"]
    return {"annotators": {"rows": rows, "total": len(audit.annotators), "facts": facts}}


def item_answers(
    audit: AuditView, positions: list[int], suggested: list[Any], queue: Topic
) -> Iterator[list]:
    """For each row, all answers to its item: [annotator, label, suspicion, row, the row's key]."""
    found = audit.answers_with(positions)
    asked, rows = found["asked"].to_numpy(), found["position"].to_numpy()
    keys = queue.stamp(row_keys(audit.table, audit.label, rows, [suggested[at] for at in asked]))
    labels = map(label_text, found["given_label"].tolist())
    suspicions = found["suspicion"].round(2).tolist()
    answers = list(
        zip(_names(found["annotator"]), labels, suspicions, rows.tolist(), keys, strict=True)
    )
    starts = np.searchsorted(asked, np.arange(len(positions) + 1))
    return (answers[starts[at] : starts[at + 1]] for at in range(len(positions)))


def _names(annotators: pd.Series) -> list[str]:
    return [shorten(label_text(name), 80) or "(no name)" for name in annotators.tolist()]
