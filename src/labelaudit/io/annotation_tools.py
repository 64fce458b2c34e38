"""What is particular to the exports of Label Studio, Prodigy, Argilla and doccano."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from labelaudit.core.strings import is_list

# A tool's export is known by top-level names, with a dot if they hold fields. The pattern then
# matches the tool's own columns.
EXPORTS = [
    # Label Studio's JSON, and its JSON-MIN, CSV and TSV
    ({"id", "data.", "annotations."}, r"(?!data(?:\.|$)).*"),
    (
        {"annotation_id", "annotator", "lead_time"},
        r"id|annotation_id|annotator(?:\..*)?|created_at|updated_at|lead_time|agreement",
    ),
    # Prodigy
    (
        {"_task_hash"},
        r"(?:_\w+|answer|accept|options|config|score|priority|flagged|spans|tokens|versions"
        r"|sessions|view_id|meta\.score|meta\.pattern)(?:\..*)?|meta",
    ),
    # Argilla's nested records, its flattened ones, and those of its first version
    ({"fields.", "responses."}, r"(?!(?:fields|metadata|vectors)(?:\.|$)).*"),
    (
        {"_server_id"},
        r"id|status|_server_id|(?:inserted|updated)_at|.*\.(?:responses|suggestion).*",
    ),
    (
        {"annotation_agent", "prediction_agent"},
        r"(?:id|status|(?:annotation|prediction)(?:_agent)?|explanation|multi_label|metrics"
        r"|event_timestamp|search_keywords)(?:\..*)?",
    ),
    # doccano, now and in early versions
    ({"id", "text", "Comments"}, r"id|Comments(?:\..*)?"),
    ({"id", "annotation_approver"}, r"id|annotation_approver|annotations(?:\..*)?"),
]
ANNOTATOR = r"annotations\.completed_by(?:\.id|\.email)?|responses\..*\.user_id"
ANNOTATOR_KEYS = ("completed_by", "user_id", "annotator", "annotator_id", "worker_id", "user")
ITEMS = [({"annotation_id", "annotator", "lead_time"}, "id"), ({"_input_hash"}, "_task_hash")]
ANSWER = r"annotations\.result\.value\.(?:choices|rating|number)|responses\..*\.value"


def bookkeeping_columns(columns: list[str]) -> list[str]:
    """The ids, hashes, times, annotators, predictions and answers among an export's columns."""
    top_level = {"".join(name.partition(".")[:2]) for name in columns}
    patterns = [pattern for known_by, pattern in EXPORTS if known_by <= top_level]
    return [name for name in columns if any(re.fullmatch(pattern, name) for pattern in patterns)]


def is_annotator(name: str) -> bool:
    return bool(re.fullmatch(ANNOTATOR, name))


def item_column(columns: list[str]) -> str | None:
    """The task's id, in an export with a row for each annotation."""
    return next((name for known_by, name in ITEMS if {name, *known_by} <= set(columns)), None)


def annotator_of(row: Mapping[str, Any], holder: str, steps: Sequence[int | str]) -> object:
    """Who gave the answer that these steps lead to, inside a row's `holder` cell."""
    if lists_responses(holder):
        users = row.get(f"{holder}.users")
        return users[steps[0]] if steps and is_list(users) and len(users) > int(steps[0]) else None
    record: Any = row[holder]
    for step in steps:
        record = record[step]
        for key in ANNOTATOR_KEYS if isinstance(record, dict) else ():
            if (who := record.get(key)) is not None:
                return who.get("email") or who.get("id") if isinstance(who, dict) else who
    return None


def is_answer(name: str) -> bool:
    return bool(re.fullmatch(ANSWER, name))


def is_cancelled(record: Mapping[str, Any]) -> bool:
    """Label Studio keeps the annotation of a task that was skipped."""
    return record.get("was_cancelled") is True


def question_of(record: Mapping[str, Any]) -> tuple[str, str] | None:
    """The question that one of Label Studio's results answers, and the key of its value."""
    if "from_name" not in record:
        return None
    name, kind, value = record["from_name"], str(record.get("type")), record.get("value")
    return (name, kind) if isinstance(value, dict) and value.get(kind) is not None else None


def lists_responses(name: str) -> bool:
    """Argilla's flattened records list one answer for each annotator."""
    return name.endswith(".responses")


def has_verdicts(columns: Iterable[str], label: str) -> bool:
    """In Prodigy's records, a label holds only if the answer is to accept it."""
    return label in ("label", "accept") and {"answer", "_task_hash"} <= set(columns)


def is_declined(rows: pd.DataFrame, label: str) -> list[bool]:
    if not has_verdicts(rows.columns, label):
        return [False] * len(rows)
    return rows["answer"].isin(["reject", "ignore"]).tolist()
