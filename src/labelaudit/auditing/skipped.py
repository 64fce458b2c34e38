"""The images and other files that an audit could not use."""

import pandas as pd

from labelaudit.auditing.table_fit import TableFit
from labelaudit.core.strings import shorten, some_of
from labelaudit.encoding.roles.image import NEEDS_EXTRA
from labelaudit.io.table import Table

NAMED = 3


def unread_images(fit: TableFit) -> list[tuple[str, str]]:
    """The name and the problem of each."""
    return [
        (name or f"{encoder.name} at position {position}", problem)
        for encoder in fit.encoded.image_encoders
        for position, (name, problem) in sorted(encoder.unread.items())
        if problem
    ]


def skipped_table(table: Table, fit: TableFit) -> pd.DataFrame:
    files = [*unread_images(fit), *table.skipped.items()]
    return pd.DataFrame(files, columns=["file", "problem"], dtype=object)


def skipped_notes(table: Table, fit: TableFit) -> list[str]:
    unread = [f"{shorten(name, 80)} ({problem})" for name, problem in unread_images(fit)]
    strays = [shorten(name, 80) for name in table.skipped]
    notes = [
        f"{heading} ({len(names):,}): {some_of(names, NAMED, ', ')}."
        for heading, names in (("Unreadable images", unread), ("Other files, skipped", strays))
        if names
    ]
    if len(unread) > NAMED or len(strays) > NAMED:
        notes[-1] += " All are listed in skipped (--json)."
    if (empty := int(fit.labels.unread.sum()) - len(unread)) > 0:
        notes.append(f"{empty:,} rows have no image, and were not checked.")
    return notes + [
        f"{c.name!r} was left out: {c.why}." for c in fit.columns if c.why == NEEDS_EXTRA
    ]
