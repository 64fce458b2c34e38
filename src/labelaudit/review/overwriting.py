"""Refuse to replace a file that holds somebody's work.

An existing file is replaced only if it can be read, is an output of the same kind, and holds no
decision or correction that the new one lacks. Callers skip these checks when they are forced.
"""

import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.core.strings import label_text
from labelaudit.io.atomic import StrPath
from labelaudit.io.excel import ExcelTable
from labelaudit.io.export import as_text
from labelaudit.io.source import Table, open_table
from labelaudit.io.table import Edits, rows_left
from labelaudit.io.wide import WideTable
from labelaudit.review.fingerprint import fingerprint, label_hashes
from labelaudit.review.sheet_reading import open_sheet

FORCE = "Choose another path, or replace it with --force (force=True)."
RESULT_COLUMNS = {"given_label", "suggested_label", "suspicion"}
SHEET_COLUMNS = {"given_label", "decision", "key"}
LOG_COLUMNS = ["row", "decision", "old_label", "new_label"]


def protect_decisions(path: StrPath) -> None:
    """Allow a sheet to replace only results, or a sheet without decisions."""
    _protect(path, lambda: _work_in(open_sheet(path)))


def protect_edits(path: StrPath, table: Table, sheet: pd.DataFrame) -> None:
    """Refuse to replace a sheet that has a column added, or text typed over that of `sheet`."""

    def loss() -> str | None:
        old = open_sheet(path)
        if "key" not in old.columns:
            return None
        cells = old.take(range(old.n_rows))
        known = {*sheet.columns, *table.columns}
        for name in old.columns:
            if name not in known and any(label_text(cell).strip() for cell in cells[name]):
                return f"has a column {name!r} that the new sheet lacks."
        # A key stands for a row's cells and labels. Its reason can differ between audits.
        rows = pd.Index(sheet["key"]).get_indexer(cells["key"])
        for name in sheet.columns.intersection(old.columns).difference(["reason", "decision"]):
            before, after = cells[name][rows >= 0], sheet[name].iloc[rows[rows >= 0]]
            if any(map(_was_edited, before.tolist(), after.tolist())):
                return f"was edited in its column {name!r}."
        return None

    _protect(path, loss)


def protect_other_than_results(path: StrPath) -> None:
    """Allow a table of results to replace only another."""

    def loss() -> str | None:
        old = open_sheet(path)
        return _work_in(old) or ("is a review sheet." if "key" in old.columns else None)

    _protect(path, loss)


def protect_other_than_page(path: StrPath) -> None:
    """Allow a page to replace only a page. Its decisions are in the browser, not in the file."""
    is_page = Path(path).suffix.lower() in (".html", ".htm")
    _protect(path, lambda: None if is_page else "exists, and is not a page.")


def protect_other_than(path: StrPath, column: str) -> None:
    """Allow a table of results to replace only another that has this column, and no decisions."""

    def loss() -> str | None:
        names = {name.casefold() for name in open_table(path, expect=column).columns}
        is_result = column in names and "decision" not in names
        return None if is_result else "exists, and is not an earlier result of this kind."

    _protect(path, loss)


def protect_corrections(path: StrPath, table: Table, label: str, edits: Edits) -> None:
    """Allow the corrected table to replace only the same table with some of the same `edits`."""

    def loss() -> str | None:
        found = fingerprint(table, label)
        existing = open_table(path, expect=label, version=table.version, **table.options_for_copy)
        existing = (
            table.of_layout(existing, table.layout) if isinstance(table, WideTable) else existing
        )
        old = fingerprint(existing, existing.column(label))
        labels = found.spellings.copy()
        labels[list(edits)] = label_hashes(edits.values())[1]
        left = rows_left(len(labels), edits)
        cells = found.cells, old.cells, found.cells[left]
        rows = (
            found.cells ^ found.spellings,
            old.cells ^ old.spellings,
            (found.cells ^ labels)[left],
        )
        if _lies_between(*cells) and _lies_between(*rows):
            return None
        return (
            "holds corrections or other rows that the new file would lack. To keep those of "
            "another review, give its decisions too."
        )

    _protect(path, loss)


def protect_log(path: StrPath, changes: pd.DataFrame) -> None:
    """Allow a log to replace only a log of some of the same changes."""

    def loss() -> str | None:
        old = open_table(path, expect="new_label")
        if not set(old.columns) >= set(LOG_COLUMNS):
            return "exists, and is not a log of changes."
        logged = {change for chunk in old.chunks() for change in _logged(chunk)}
        return None if logged <= set(_logged(changes)) else "lists changes that the new log lacks."

    _protect(path, loss)


def _work_in(old: Table) -> str | None:
    """What shows that a file is not a sheet or a table of results as it was written."""
    names = [name for name in old.columns if name.casefold() == "decision"]
    cells = (cell for chunk in old.chunks(names) for cell in chunk.to_numpy(object).flat)
    if names and any(label_text(cell).strip() for cell in cells):
        return "holds decisions, which would be erased."
    if not any(set(old.columns) >= columns for columns in (RESULT_COLUMNS, SHEET_COLUMNS)):
        return "exists, and is no audit's result."
    if isinstance(old, ExcelTable):
        with ZipFile(old.path) as book:
            has_comments = any("comment" in part.lower() for part in book.namelist())
        if has_comments or len(old.sheet_names) > 1:
            return "has added tabs or comments, which would be erased."
    return None


def _was_edited(old: object, new: object) -> bool:
    return isinstance(new, str) and str(old) != new and _letters(old) != _letters(new)


def _letters(cell: object) -> str:
    """What is left of a text in any encoding, and whatever was escaped to write it."""
    return re.sub(r"\\ud\w{3}|[^A-Za-z0-9]", "", label_text(cell))


def _lies_between(before: Array, middle: Array, after: Array) -> bool:
    """Whether `middle` has each hash as often as `before` has, or `after`, or in between."""
    codes, distinct = pd.factorize(np.concatenate([before, middle, after]))
    parts = np.split(codes, [len(before), len(before) + len(middle)])
    first, second, third = (np.bincount(part, minlength=len(distinct)) for part in parts)
    return bool(((second - first) * (third - second) >= 0).all())


def _logged(changes: pd.DataFrame) -> Iterator[tuple[int, ...]]:
    """Each change's row and labels, the same in every format of log."""
    columns = (changes[name].tolist() for name in LOG_COLUMNS if name != "decision")
    hashed = (label_hashes(map(as_text, cells))[1].tolist() for cells in columns)
    return zip(*hashed, strict=True)


def _protect(path: StrPath, loss: Callable[[], str | None]) -> None:
    """Raise what would be lost, which `loss` tells by reading the file."""
    target = Path(path).expanduser()
    if not target.is_file() or not target.stat().st_size:
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            problem = loss()
    except (ValueError, KeyError, OSError):
        problem = "exists, and cannot be read as an earlier output, so it may hold somebody's work."
    if problem:
        raise FileExistsError(f"{path} {problem} {FORCE}")
