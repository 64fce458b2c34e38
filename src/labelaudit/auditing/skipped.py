"""The images and other files that an audit could not use."""

import numpy as np
import pandas as pd

from labelaudit.auditing.table_fit import TableFit
from labelaudit.core.strings import plural, shorten, some_of
from labelaudit.encoding.encoded_table import EncodedTable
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


def count_uncompared(encoded: EncodedTable) -> int:
    """The rows that may be copies unseen, as they have an unreadable image or nothing else."""
    unseen = encoded.unread()
    for encoder in encoded.image_encoders:
        unseen[[row for row, (_, problem) in encoder.unread.items() if problem]] = True
    return int(np.count_nonzero(unseen))


def skipped_table(table: Table, fit: TableFit) -> pd.DataFrame:
    files = [*unread_images(fit), *table.skipped.items()]
    return pd.DataFrame(files, columns=["file", "problem"], dtype=object)


def skipped_notes(table: Table, fit: TableFit) -> list[str]:
    notes = file_notes(table, fit)
    if (empty := int(fit.labels.unread.sum()) - len(unread_images(fit))) > 0:
        notes.append(f"Not checked: {plural(empty, 'row')} without an image.")
    return notes + [
        f"{c.name!r} was left out: {c.why}." for c in fit.columns if c.why == NEEDS_EXTRA
    ]


def file_notes(table: Table, fit: TableFit) -> list[str]:
    unread = [f"{shorten(name, 80)} ({problem})" for name, problem in unread_images(fit)]
    strays = [shorten(name, 80) for name in table.skipped]
    notes = [
        f"{heading} ({len(names):,}): {some_of(names, NAMED, ', ')}."
        for heading, names in (("Unreadable images", unread), ("Other files, skipped", strays))
        if names
    ]
    if len(unread) > NAMED or len(strays) > NAMED:
        notes[-1] += " All are listed in skipped (--json)."
    return notes
