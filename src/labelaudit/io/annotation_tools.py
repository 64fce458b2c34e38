"""Tell the columns that an annotation tool keeps for itself from those that hold the data."""

import re

# A tool's export is known by top-level names. The pattern then matches its own columns.
EXPORTS = [
    # Label Studio's JSON, and its JSON-MIN, CSV and TSV
    ({"id", "data", "annotations"}, r"(?!data(?:\.|$)).*"),
    (
        {"annotation_id", "annotator", "lead_time"},
        r"id|annotation_id|annotator(?:\..*)?|created_at|updated_at|lead_time|agreement",
    ),
    # Prodigy
    (
        {"_input_hash", "_task_hash"},
        r"(?:_\w+|answer|accept|options|config|score|priority|flagged|spans|tokens|versions"
        r"|sessions|view_id|meta\.score|meta\.pattern)(?:\..*)?|meta",
    ),
    # Argilla's nested records, its flattened ones, and those of its first version
    ({"fields", "responses"}, r"(?!(?:fields|metadata|vectors)(?:\.|$)).*"),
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
    ({"id", "Comments"}, r"id|Comments(?:\..*)?"),
    ({"id", "annotation_approver"}, r"id|annotation_approver|annotations(?:\..*)?"),
]


def bookkeeping_columns(columns: list[str]) -> list[str]:
    """The ids, hashes, times, annotators, predictions and answers among an export's columns."""
    top_level = {name.partition(".")[0] for name in columns}
    patterns = [pattern for known_by, pattern in EXPORTS if known_by <= top_level]
    return [name for name in columns if any(re.fullmatch(pattern, name) for pattern in patterns)]
