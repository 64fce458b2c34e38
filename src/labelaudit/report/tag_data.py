"""What the page needs to show labels that are tags. assets/kinds/tags.js reads it."""

from typing import Any

from labelaudit.report.audit_view import AuditView

# The page names a set of tags by one text. These spaces are ones that nobody types into a tag.
JOINER, NO_TAGS = "\u2005·\u2005", "no\u2005tags"


def tag_data(audit: AuditView) -> dict[str, Any]:
    return {
        "kind": "tags",
        "tags": audit.auditor.target_.names,
        "joiner": JOINER,
        "noTags": NO_TAGS,
        "wholeTags": all(type(tag) is int for tag in audit.auditor.target_.tags),
        "separator": audit.auditor.target_.separator,
        "nFlagged": len(audit.worst()),
    }


def tag_item(audit: AuditView, position: int) -> dict[str, Any]:
    sides = {"given": audit.given, "suggested": audit.alternatives}
    return {side: set_name(audit, labels[position]) for side, labels in sides.items()}


def set_name(audit: AuditView, places: tuple[int, ...] | None) -> str:
    tags = audit.auditor.target_.tags
    return "" if places is None else JOINER.join(str(tags[place]) for place in places) or NO_TAGS
