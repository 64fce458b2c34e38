"""Find the rows of earlier decisions, in the table that was reviewed or any later state of it."""

from bisect import bisect_left
from collections import defaultdict
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.core.strings import label_text
from labelaudit.io.source import Table
from labelaudit.review.decisions import DecisionReader, Verdict
from labelaudit.review.fingerprint import Fingerprint, label_hashes
from labelaudit.review.hashes import hash_text
from labelaudit.review.readings import Reading, reading_for
from labelaudit.review.sheet_reading import read_sheets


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
    located = dict(sorted(_locate(table, label, verdicts).items()))
    if not located and any(verdict.action != "drop" for verdict in verdicts):
        raise ValueError(f"No row of the earlier decisions is in {table.name}.")
    result = Decided(np.zeros(table.n_rows, bool), np.zeros(table.n_rows, bool), [])
    present = table.take(list(located))[label].tolist()
    for (row, (key, action, new)), now in zip(located.items(), present, strict=True):
        now = now if label_text(now).strip() else None
        applied = new is not None and label_text(new) == label_text(now)
        confirmed = action == "keep" or applied
        result.trusted[row], result.settled[row] = confirmed, not confirmed
        reviewed = reader.label_of(key, key.given) if applied else now
        result.rows.append(DecidedRow(row, action, now if action == "keep" else new, reviewed))
    return result


def _locate(table: Table, label: str, verdicts: list[Verdict]) -> dict[int, Verdict]:
    """The last verdict on each row, over all rounds."""
    rounds = defaultdict(list)
    for verdict in verdicts:
        rounds[verdict.key.state].append(verdict)
    readings: dict[int, Reading] = {}
    rows: dict[Any, int] = {}
    for (version, *_), made in rounds.items():
        if version not in readings:
            readings[version] = reading_for(table, label, version)
        found = _locate_round(readings[version].fingerprint, made)
        positions = readings[version].positions_in(table, list(found)).tolist()
        rows |= {verdict.key: row for verdict, row in zip(found.values(), positions, strict=True)}
    return {rows[verdict.key]: verdict for verdict in verdicts if rows.get(verdict.key, -1) >= 0}


def _locate_round(found: Fingerprint, verdicts: list[Verdict]) -> dict[int, Verdict]:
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
    located, free = {}, np.ones(n_rows, bool)
    for verdict, rows, new, is_gone in zip(verdicts, copies, new_labels, gone, strict=True):
        key = verdict.key
        unchanged = found.has_label(rows, key.given)
        changed = found.has_label(rows, new) & free[rows] & (verdict.label is not None)
        was_changed = changed.any() and unchanged.sum() < key.label_copies
        rows = rows[changed if was_changed else changed | (unchanged & free[rows])]
        if len(rows) and not is_gone:
            # Among identical rows, position decides.
            expected = key.row - bisect_left(dropped, key.row)
            row = int(rows[np.argmin(np.abs(rows - expected))])
            located[row], free[row] = verdict, False
    return located
