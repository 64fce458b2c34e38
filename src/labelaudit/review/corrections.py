"""Carry out decisions."""

import warnings
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from labelaudit.core.strings import label_text, same_label
from labelaudit.io.atomic import StrPath, atomic_path, check_output
from labelaudit.io.compression import format_suffix
from labelaudit.io.correcting import write_corrected
from labelaudit.io.export import check_export, write_frame
from labelaudit.io.file import FileTable
from labelaudit.io.image_folder import ImageFolderTable
from labelaudit.io.source import Progress, Table, open_table
from labelaudit.io.table import Edits
from labelaudit.io.tag_columns import TagColumns
from labelaudit.io.wide import WideTable
from labelaudit.review.decisions import DecisionReader
from labelaudit.review.earlier import decided_rows
from labelaudit.review.fingerprint import VERSION, fingerprint
from labelaudit.review.hashes import hash_text
from labelaudit.review.keys import Key
from labelaudit.review.overwriting import protect_corrections, protect_log
from labelaudit.review.sheet_reading import Sheet, read_sheets


class Corrected(NamedTuple):
    """The corrected table (or the path it was written to), and one row for each change."""

    table: Any
    changes: pd.DataFrame


def apply_decisions(
    table: Any,
    decisions: Any,
    *,
    earlier: Any = None,
    output: StrPath | None = None,
    log: StrPath | None = None,
    force: bool = False,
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
        Edited review sheets, or downloads from the review page. Where they disagree, the later
        one counts, with a warning.
    earlier : path or frame, or a list of them, optional
        The decisions of earlier rounds, as given to `audit`. Their rows are found by their cells,
        and what has not been done to this table yet is done too.
    output : path, optional
        Where to write the corrected table. A file is copied in its own format, and all other
        cells stay exactly as they were. A folder of images is copied to a new folder.
    log : path, optional
        Where to write the changes, in the format of its extension.
    force : bool, default=False
        Replace an `output` or `log` even if it holds corrections that the new one lacks.
    encoding, sep, sheet, header, progress : optional
        As for `audit`.

    Returns
    -------
    table : frame or Path
        `output` if it was given. Otherwise a frame of the library, types and index of the input;
        pandas for a file.
    changes : pandas.DataFrame
        The `row`, its place in a file, the `decision`, the `old_label` and the `new_label`.
        For a folder of images, also the old and the new path, as `image` and `new_image`.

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
    sheets, rounds = read_sheets(decisions), read_sheets(earlier)
    keys = [entry.key for each in sheets for entry in each.entries]
    columns = [entry.key.column for each in (*sheets, *rounds) for entry in each.entries]

    def is_label(name: str) -> bool:
        # A sheet without rows names no column and changes nothing, so any will do.
        return not columns or hash_text(name) == columns[0]

    options: dict[str, Any] = {"encoding": encoding, "sep": sep, "sheet": sheet, "header": header}
    table = table.whole if isinstance(table, WideTable) else table
    if isinstance(table, FileTable) and table.has_changed():  # look at the file as it is now
        table, options = table.path, table.read_options
    version = min((key.version for key in keys), default=VERSION)
    table = open_table(table, progress=progress, expect=is_label, version=version, **options)
    _check_targets(table, output, log, [table.path, *(each.path for each in (*sheets, *rounds))])
    first = next((entry.key for each in (*sheets, *rounds) for entry in each.entries), None)
    if first and first.layout:
        table = (TagColumns if first.kind else WideTable).of_layout(table, first.layout)
    label = next(filter(is_label, table.columns), None)
    if label is None:
        raise ValueError(f"{table.name} lacks the label column that these decisions are about.")
    for each in {key.version for key in keys}:
        _require_same_data(table, label, [key for key in keys if key.version == each])
    _report_unread_answers(table.whole if isinstance(table, WideTable) else table, sheets)
    changes = _changes(table, label, _actions(table, label, sheets, rounds))
    labels = [new.item() if isinstance(new, np.floating) else new for new in changes["new_label"]]
    edits = dict(zip(changes["row"].tolist(), labels, strict=True))
    if isinstance(table, ImageFolderTable):
        changes = changes.join(pd.DataFrame(table.moves(edits), dtype=object))
    if output is not None and not force:
        protect_corrections(output, table, label, edits)
    if log is not None and not force:
        protect_log(log, changes)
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


def _actions(
    table: Table, label: str, sheets: list[Sheet], rounds: list[Sheet]
) -> dict[int, tuple[str, Any]]:
    """The last action on each decided row, and its new label."""
    earlier = decided_rows(table, label, rounds).rows if rounds else []
    verdicts = DecisionReader(table, label).verdicts(sheets, same_table=True)
    actions = {row.position: (row.action, row.label) for row in earlier}
    return actions | {key.row: (action, new) for key, action, new in verdicts}


def _report_unread_answers(table: Table, sheets: list[Sheet]) -> None:
    for sheet in sheets:
        added = {name.removesuffix(" (data)") for name in sheet.answered} - set(table.columns)
        if added:
            warnings.warn(
                f"{sheet.name} has answers in the column {min(added)!r}, which are not applied. "
                "Move them to the decision column.",
                stacklevel=3,
            )
        elif sheet.entries and not any(entry.decision for entry in sheet.entries):
            warnings.warn(f"{sheet.name} holds no decisions. Was it saved?", stacklevel=3)


def _require_same_data(table: Table, label: str, keys: list[Key]) -> None:
    if len({key.state for key in keys}) > 1:
        raise ValueError(
            "These decisions come from audits of different data. Apply each sheet to its own, or "
            "give those of other rounds as --earlier (earlier=)."
        )
    found = fingerprint(table, label, keys[0].version)
    checksums = {key.row + 1: key.so_far for key in keys} | {keys[0].n_rows: keys[0].whole}
    span = found.first_difference(checksums)
    if span is None:
        return
    first, last = map(table.describe_row, span)
    sizes = f" It has {table.n_rows:,} rows, and had {keys[0].n_rows:,}."
    raise ValueError(
        f"{table.name} is not the data that these decisions were made for: the first row that "
        f"differs is {first if first == last else f'{first} or a later one, up to {last}'}."
        f"{sizes * (table.n_rows != keys[0].n_rows)} Apply them to the original, or audit again "
        "with them as --decisions (decisions=)."
    )


def _changes(table: Table, label: str, actions: dict[int, tuple[str, Any]]) -> pd.DataFrame:
    rows = sorted(row for row, (action, _) in actions.items() if action != "keep")
    before = _old_labels(table, label, rows)
    changed = [
        (row, action, _like(new, old), new)
        for row, (action, new), old in zip(
            rows, map(actions.__getitem__, rows), before, strict=True
        )
        if new is None or not same_label(new, old)
    ]
    names = ["row", "decision", "old_label", "new_label"]
    changes = pd.DataFrame(changed, columns=names, dtype=object).astype({"row": np.int64})
    if table.place_name != "row":
        changes.insert(1, table.place_name, table.places(changes["row"]))
    return changes


def _like(new: Any, old: Any) -> Any:
    """The old label in the new one's precision, so that float32's 3.45 is logged as 3.45."""
    return type(new)(old) if isinstance(new, np.floating) and isinstance(old, float) else old


def _old_labels(table: Table, label: str, rows: list[int]) -> list[Any]:
    """A row whose answers differ has them all, so that the log loses none."""
    labels, answers = table.take(rows)[label].tolist(), table.answers(label)
    said = defaultdict(list)
    for row, who, answer in (
        () if answers is None else answers[answers["row"].isin(rows)].to_numpy()
    ):
        said[row].append(f"{label_text(who)}: {answer}".removeprefix(": "))
    pairs = zip(rows, labels, strict=True)
    return [old if label_text(old) else "; ".join(said[row]) or old for row, old in pairs]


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
    old, new = format_suffix(table.path).lower(), format_suffix(Path(output)).lower()
    if new != old and not _is_folder(table):
        raise ValueError(
            f"The corrected file keeps the format of {table.name}, so its name must end in {old}."
        )


def _write(table: Any, draft: Path, label: str, edits: Edits) -> None:
    if isinstance(table, WideTable):
        table.write_corrected(draft, edits)
    else:
        write_corrected(table, draft, label, edits)


def _is_folder(table: Table) -> bool:
    return table.path is not None and table.path.is_dir()
