"""Find the rows of earlier decisions, in the table that was reviewed or any later state of it."""

import warnings
from bisect import bisect_left
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.core.strings import label_text, same_label, some_of
from labelaudit.io.source import Table, open_table
from labelaudit.review.decisions import DecisionReader, Ruling
from labelaudit.review.fingerprint import Fingerprint, fingerprint, label_hashes
from labelaudit.review.hashes import hash_text
from labelaudit.review.keys import Key
from labelaudit.review.sheet_reading import Sheet, read_sheets


class DecidedRow(NamedTuple):
    """What a person decided about a row of this table. Labels are spelt as in the table."""

    position: int
    action: str  # keep, accept, relabel or drop
    label: Any  # the label decided on; None for a drop, or for a kept row without a label
    reviewed_label: Any  # its label at the time; None if it had none, or that cannot be recovered


class Decided(NamedTuple):
    """The rows that a person has looked at, as two masks and one by one."""

    trusted: Array  # their present label was confirmed
    settled: Array  # they are to be dropped or relabelled, which has not been done to this table
    rows: list[DecidedRow]  # in the table's order


def decided_rows(table: Table, label: str, decisions: Any) -> Decided:
    """Find decided rows by their cells. Later decisions overrule earlier ones."""
    sheets = read_sheets(decisions)
    if any(entry.key.column != hash_text(label) for sheet in sheets for entry in sheet.entries):
        raise ValueError(f"The earlier decisions are about another label column than {label!r}.")
    reader = DecisionReader(table, label)
    verdicts = reader.verdicts(sheets)
    located, missed = _locate(table, label, verdicts)
    if not located and any(verdict.action != "drop" for verdict in verdicts):
        raise ValueError(f"No row of the earlier decisions is in {table.name}.")
    _report_missed(table, sheets, missed)
    result = Decided(np.zeros(table.n_rows, bool), np.zeros(table.n_rows, bool), [])
    present = table.take(list(located))[label].tolist()
    for (row, (key, action, new)), now in zip(located.items(), present, strict=True):
        now = now if label_text(now).strip() else None
        applied = new is not None and same_label(new, now)
        confirmed = action == "keep" or applied
        result.trusted[row], result.settled[row] = confirmed, not confirmed
        reviewed = reader.label_of(key, key.given) if applied else now
        result.rows.append(DecidedRow(row, action, now if action == "keep" else new, reviewed))
    return result


def _report_missed(table: Table, sheets: list[Sheet], missed: list[Ruling]) -> None:
    if not missed:
        return
    entries = {entry.key: entry for sheet in sheets for entry in sheet.entries if entry.decision}
    listed = [f"{entries[key].decision!r} ({entries[key].where})" for key, *_ in missed]
    warnings.warn(
        f"These decisions have no effect, since {table.name} no longer has their rows as they were "
        f"reviewed: {some_of(listed, 10, '; ')}. To change a decision that was already applied, "
        "apply its sheet to the file that it was made for, with the other sheets as --earlier "
        "(earlier=).",
        stacklevel=5,
    )


def _locate(
    table: Table, label: str, verdicts: list[Ruling]
) -> tuple[dict[int, Ruling], list[Ruling]]:
    """The last verdict on each row over all rounds, and the verdicts that fit no row."""
    rounds = defaultdict(list)
    for verdict in verdicts:
        rounds[verdict.key.state].append(verdict)
    readings = {version: _reading(table, label, version) for version in {s[0] for s in rounds}}
    rows: dict[Key, int] = {}
    missed: list[Ruling] = []
    for (version, *_), made in rounds.items():
        reading, positions = readings[version]
        hashes = fingerprint(reading, label, version)
        found = _locate_round(hashes, made)
        rows |= {verdict.key: int(positions[row]) for row, verdict in found.items()}
        missed += [v for v in made if v.key not in rows and not _was_dropped(hashes, v)]
    located = {rows[v.key]: v for v in verdicts if rows.get(v.key, -1) >= 0}
    # Another round may be what changed the row.
    decided = Counter(verdict.key.cells for verdict in verdicts)
    in_round = Counter((verdict.key.state, verdict.key.cells) for verdict in verdicts)
    missed = [v for v in missed if decided[v.key.cells] == in_round[v.key.state, v.key.cells]]
    return dict(sorted(located.items())), missed


def _was_dropped(found: Fingerprint, verdict: Ruling) -> bool:
    key = verdict.key
    if verdict.action != "drop":
        return False
    return not key.copies or int((found.cells == key.cells).sum()) < key.copies


def _reading(table: Table, label: str, version: int) -> tuple[Table, Array]:
    """The table as keys of this version know it, and where its rows are now: -1 for nowhere."""
    every = np.arange(table.n_rows)
    with suppress(ValueError):  # no such key was made from a file that its version cannot read
        old = open_table(table, expect=label, version=version)
        same_sheet = getattr(old, "sheet", None) == getattr(table, "sheet", None)
        comparable = table.place_name != "row" or old.n_rows == table.n_rows
        if old is not table and label in old.columns and same_sheet and comparable:
            return old, pd.Index(table.places(every)).get_indexer(old.places(np.arange(old.n_rows)))
    return table, every


def _locate_round(found: Fingerprint, verdicts: list[Ruling]) -> dict[int, Ruling]:
    """The rows that still have their cells, and their old or their decided label."""
    first, n_rows = verdicts[0].key, len(found.cells)
    if found.checksum(first.n_rows) == first.whole and n_rows == first.n_rows:
        return {verdict.key.row: verdict for verdict in verdicts}
    cells = pd.Series(found.cells)
    cells = cells[cells.isin(np.array([v.key.cells for v in verdicts], np.uint64))]
    positions = cells.index.to_numpy()
    alike = {code: positions[at] for code, at in cells.groupby(cells).indices.items()}
    copies = [alike.get(verdict.key.cells, positions[:0]) for verdict in verdicts]
    # A row that was dropped must not take an identical one along. Version 1 did not count them.
    gone = [
        action == "drop" and (len(rows) < key.copies if key.copies else n_rows < key.n_rows)
        for (key, action, _), rows in zip(verdicts, copies, strict=True)
    ]
    dropped = sorted(verdict.key.row for verdict in compress(verdicts, gone))
    new_labels = label_hashes((v.label for v in verdicts), first.version)[0].tolist()
    applied = _applied_to_copies(found, verdicts, copies, new_labels)
    located, free = {}, np.ones(n_rows, bool)
    for verdict, rows, new, is_gone in zip(verdicts, copies, new_labels, gone, strict=True):
        key = verdict.key
        unchanged = found.has_label(rows, key.given)
        changed = found.has_label(rows, new) & free[rows] & (verdict.label is not None)
        was_changed = changed.any() and (key.cells in applied or unchanged.sum() < key.label_copies)
        rows = rows[changed if was_changed else changed | (unchanged & free[rows])]
        if len(rows) and not is_gone:
            # Among identical rows, position decides.
            expected = key.row - bisect_left(dropped, key.row)
            row = int(rows[np.argmin(np.abs(rows - expected))])
            located[row], free[row] = verdict, False
    return located


def _applied_to_copies(
    found: Fingerprint, verdicts: list[Ruling], copies: list[Array], new_labels: list[int]
) -> set[int]:
    """The cells of identical rows whose labels add up to what these verdicts make of them.

    One verdict alone cannot tell, if another copy was given the label that its row had.
    """
    gained: Counter[tuple[int, int]] = Counter()
    for (key, action, _), new in zip(verdicts, new_labels, strict=True):
        gained[key.cells, key.given] -= action != "keep"
        gained[key.cells, new] += action not in ("keep", "drop")
    unexplained = {
        key.cells
        for (key, *_), rows in zip(verdicts, copies, strict=True)
        if found.has_label(rows, key.given).sum() != key.label_copies + gained[key.cells, key.given]
    }
    return {verdict.key.cells for verdict in verdicts} - unexplained
