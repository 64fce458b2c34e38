"""Carry out decisions, and recognise decided rows in a later audit."""

from bisect import bisect_left
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.core.strings import label_text
from labelaudit.io.atomic import StrPath, atomic_path, check_output
from labelaudit.io.correcting import write_corrected
from labelaudit.io.export import check_export, write_frame
from labelaudit.io.file import FileTable
from labelaudit.io.source import Progress, Table, open_table
from labelaudit.io.table import Edits
from labelaudit.review.decisions import DecisionReader, Entry, decision_paths, read_entries
from labelaudit.review.fingerprint import Fingerprint, fingerprint, hash_labels, hash_text
from labelaudit.review.sheets import Key


class Corrected(NamedTuple):
    """The corrected table (or the path it was written to), and one row for each change."""

    table: Any
    changes: pd.DataFrame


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


class Verdict(NamedTuple):
    key: Key
    action: str
    label: Any


def apply_decisions(
    table: Any,
    decisions: Any,
    *,
    output: StrPath | None = None,
    log: StrPath | None = None,
    encoding: str | None = None,
    sep: str | None = None,
    sheet: str | None = None,
    header: int | None = None,
    progress: Progress | None = None,
) -> Corrected:
    """Relabel and drop rows as a review decided. The table itself is never changed.

    Parameters
    ----------
    table : frame or path
        The data that was audited. Any other data is refused.
    decisions : path or frame, or a list of them
        Edited review sheets, or downloads from the review page. Later ones overrule earlier ones.
    output : path, optional
        Where to write the corrected table. A file is copied in its own format, and all other
        cells stay exactly as they were.
    log : path, optional
        Where to write the changes, in the format of its extension.
    encoding, sep, sheet, header, progress : optional
        As for `audit`.

    Returns
    -------
    table : frame or Path
        `output` if it was given. Otherwise a frame of the library, types and index of the input;
        pandas for a file.
    changes : pandas.DataFrame
        The `row`, its place in a file, the `decision`, the `old_label` and the `new_label`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from labelaudit import audit
    >>> iris = load_iris(as_frame=True).frame
    >>> iris.loc[5, "target"] = 2
    >>> sheet = audit(iris, "target").review_sheet(top=1).assign(decision="accept")
    >>> apply_decisions(iris, sheet).changes
       row decision old_label new_label
    0    5   accept         2         0
    """
    sheets = read_entries(decisions)
    keys = [entry.key for entries in sheets for entry in entries]

    def is_label(name: str) -> bool:
        # A sheet without rows names no column and changes nothing, so any will do.
        return not keys or hash_text(name) == keys[0].column

    options: dict[str, Any] = {"encoding": encoding, "sep": sep, "sheet": sheet, "header": header}
    if isinstance(table, FileTable) and table.has_changed():  # look at the file as it is now
        table, options = table.path, table.read_options
    table = open_table(table, progress=progress, expect=is_label, **options)
    _check_targets(table, output, log, [table.path, *decision_paths(decisions)])
    label = next(filter(is_label, table.columns), None)
    if label is None:
        raise ValueError(f"{table.name} lacks the label column that these decisions are about.")
    if keys:
        _require_same_data(table, label, keys)
    changes = _changes(table, label, _verdicts(DecisionReader(table, label), sheets))
    edits = dict(zip(changes["row"].tolist(), changes["new_label"].tolist(), strict=True))
    if output is None:
        result = table.edited(label, edits)
    with ExitStack() as stack:  # the corrected table appears only if its log does
        if output is not None:
            result = Path(output)
            draft = stack.enter_context(atomic_path(output, folder=_is_folder(table)))
            _write(table, draft, label, edits)
        if log is not None:
            write_frame(changes, log)
    return Corrected(result, changes)


def decided_rows(table: Table, label: str, decisions: Any) -> Decided:
    """Find decided rows, in the table that was reviewed or in any later state of it."""
    sheets = read_entries(decisions)
    if any(entry.key.column != hash_text(label) for entries in sheets for entry in entries):
        raise ValueError(f"The earlier decisions are about another label column than {label!r}.")
    reader = DecisionReader(table, label)
    verdicts = _verdicts(reader, sheets)
    found = fingerprint(table, label)
    located = dict(sorted(_locate(found, verdicts).items()))
    if not located and any(verdict.action != "drop" for verdict in verdicts):
        raise ValueError(f"No row of the earlier decisions is in {table.name}.")
    by_hash = defaultdict(list)
    labels = list(reader.labels.by_text.values())
    for known, code in zip(labels, hash_labels(labels).tolist(), strict=True):
        by_hash[code].append(known)
    result = Decided(np.zeros(table.n_rows, bool), np.zeros(table.n_rows, bool), [])
    present = table.take(list(located))[label].tolist()
    for (row, (key, action, new)), now in zip(located.items(), present, strict=True):
        now = now if label_text(now).strip() else None
        applied = new is not None and label_text(new) == label_text(now)
        confirmed = action == "keep" or applied
        result.trusted[row], result.settled[row] = confirmed, not confirmed
        then = by_hash[key.given] if applied else [now]
        reviewed = then[0] if len(then) == 1 else None
        result.rows.append(DecidedRow(row, action, now if action == "keep" else new, reviewed))
    return result


def _locate(found: Fingerprint, verdicts: list[Verdict]) -> dict[int, Verdict]:
    """The last verdict on each row that still has its cells, and its old or its decided label."""
    n_rows = len(found.cells)
    cells = pd.Series(found.cells)
    cells = cells[cells.isin(np.array([v.key.cells for v in verdicts], np.uint64))]
    copies = cells.groupby(cells).indices
    drops = defaultdict(list)
    for key in sorted(verdict.key for verdict in verdicts if verdict.action == "drop"):
        drops[key.whole].append(key.row)
    located = {}
    for verdict, new in zip(verdicts, hash_labels(v.label for v in verdicts), strict=True):
        key = verdict.key
        if key.n_rows == n_rows and found.checksum(key.row + 1) == key.so_far:
            located[key.row] = verdict
        elif key.cells in copies and not (verdict.action == "drop" and n_rows < key.n_rows):
            rows = cells.index.to_numpy()[copies[key.cells]]
            labels = found.labels[rows]
            rows = rows[(labels == key.given) | ((labels == new) & (verdict.label is not None))]
            # Among identical rows, position decides.
            expected = key.row - bisect_left(drops[key.whole], key.row) * (n_rows != key.n_rows)
            if len(rows):
                located[int(rows[np.argmin(np.abs(rows - expected))])] = verdict
    return located


def _verdicts(labels: DecisionReader, sheets: list[list[Entry]]) -> list[Verdict]:
    final: dict[tuple[int, int], Verdict] = {}
    for entries in sheets:
        made: dict[tuple[int, int], Verdict] = {}
        for entry in (entry for entry in entries if entry.decision):
            verdict = Verdict(entry.key, *labels.resolve(entry))
            if made.setdefault((entry.key.whole, entry.key.row), verdict)[1:] != verdict[1:]:
                raise ValueError(f"{entry.where}: row {entry.key.row} has two different decisions.")
        final.update(made)
    return list(final.values())


def _require_same_data(table: Table, label: str, keys: list[Key]) -> None:
    if len({(key.column, key.n_rows, key.whole) for key in keys}) > 1:
        raise ValueError(
            "These decisions come from audits of different data. Apply each sheet to its own."
        )
    found = fingerprint(table, label)
    checksums = {key.row + 1: key.so_far for key in keys} | {keys[0].n_rows: keys[0].whole}
    span = found.first_difference(checksums)
    if span is None:
        return
    first, last = (_describe(table, row) for row in span)
    sizes = f" It has {table.n_rows:,} rows, and had {keys[0].n_rows:,}."
    raise ValueError(
        f"{table.name} is not the data that these decisions were made for: the first row that "
        f"differs is {first if first == last else f'{first} or a later one, up to {last}'}."
        f"{sizes * (table.n_rows != keys[0].n_rows)} Apply them to the original, or audit again."
    )


def _describe(table: Table, row: int) -> str:
    if table.place_name == "row" or row >= table.n_rows:
        return f"row {row}"
    return f"row {row} ({table.place_name} {table.places([row])[0]})"


def _changes(table: Table, label: str, verdicts: list[Verdict]) -> pd.DataFrame:
    acted = sorted((v for v in verdicts if v.action != "keep"), key=lambda v: v.key.row)
    before = table.take([v.key.row for v in acted])[label].tolist()
    changed = [
        (key.row, action, old, new)
        for (key, action, new), old in zip(acted, before, strict=True)
        if new is None or label_text(new) != label_text(old)
    ]
    names = ["row", "decision", "old_label", "new_label"]
    changes = pd.DataFrame(changed, columns=names, dtype=object).astype({"row": np.int64})
    if table.place_name != "row":
        changes.insert(1, table.place_name, table.places(changes["row"]))
    return changes


def _check_targets(
    table: Table, output: StrPath | None, log: StrPath | None, inputs: list[Any]
) -> None:
    if log is not None:
        check_export(log, inputs=inputs)
    if output is None:
        return
    target = check_output(output, inputs=inputs, folder=_is_folder(table))
    if log is not None and target == check_output(log):
        raise ValueError("The corrected table and its log need different paths.")
    if not isinstance(table, FileTable):
        raise ValueError("`output` is for files. Write a corrected frame with its own library.")
    old, new = table.path.suffix.lower(), Path(output).suffix.lower()
    if new != old and not _is_folder(table):
        raise ValueError(
            f"The corrected file keeps the format of {table.name}, so its name must end in {old}."
        )


def _write(table: Any, draft: Path, label: str, edits: Edits) -> None:
    write_corrected(table, draft, label, edits)


def _is_folder(table: Table) -> bool:
    return table.path is not None and table.path.is_dir()
