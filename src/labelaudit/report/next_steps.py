"""The name of the page's download, and the commands that use it."""

import re
from collections.abc import Sequence
from pathlib import Path

from labelaudit.report.audit_view import AuditView
from labelaudit.review.commands import apply_words, command_line, corrected_name, path_word

TIME = "YYYYMMDD-hhmmss"


def next_steps(audit: AuditView, next_audit: Sequence[str]) -> dict[str, str]:
    """The page fills in the time."""
    stem = re.sub(r"[^\w.-]+", "-", Path(audit.name).stem).lstrip("-")[:80]
    # With a name of its own for each download, no command can pick up an older one.
    download = f"{stem}-decisions-{TIME}.csv"
    source = audit.table.path
    earlier = [sheet.path for sheet in audit.earlier if sheet.path]
    if source is None:
        apply = f'fixed, changes = result.apply("{download}")'
    elif len(earlier) < len(audit.earlier):  # only the result has those that were frames
        apply = f'result.apply("{download}", output={path_word(corrected_name(source))!r})'
    else:
        apply = _shareable(apply_words(source, download, earlier, audit.table.options_for_copy))
    again = _shareable([*next_audit, "--decisions", download]) if next_audit else ""
    outside = source is not None and Path(path_word(source)).is_absolute()
    folder = f"that holds {audit.name}" if outside else "in which you ran the audit"
    return {"time": TIME, "download": download, "folder": folder, "apply": apply, "again": again}


def _shareable(words: list[str]) -> str:
    """A command without the folders above the working one, which may tell who made the page."""
    return command_line([Path(word).name if _is_full_path(word) else word for word in words])


def _is_full_path(word: str) -> bool:
    path = Path(word)
    return path.is_absolute() and (bool(path.suffix) or path.exists())
