"""Compare a corrected text file with its input: its cells as read, and the bytes of its lines."""

from collections.abc import Iterator
from io import TextIOWrapper
from itertools import islice, pairwise, zip_longest

import numpy as np
import pandas as pd

from labelaudit.core.strings import label_text, shorten
from labelaudit.io.file import FileTable
from labelaudit.io.table import Edits, rows_left
from labelaudit.io.text_file import TextTable


def row_differences(table: FileTable, copy: FileTable, column: str, edits: Edits) -> Iterator[str]:
    """Yield the cells of `copy` that are not those of `table` with `edits`."""
    dropped = np.array([row for row, label in edits.items() if label is None], np.int64)
    relabelled = np.setdiff1d(np.array(list(edits), np.int64), dropped)
    kept = (chunk[~np.isin(chunk.index, dropped)] for chunk in table.chunks())
    for old, new in _side_by_side(kept, copy.chunks()):
        if old is None or new is None:
            yield "it would gain a row" if old is None else "it would lose a row"
            return
        if list(old) != list(new):
            yield f"its columns would be {list(new)}, not {list(old)}"
            return
        for name in old.columns:
            before, after = old[name], new[name].set_axis(old.index)
            wanted = {}
            if name == column:
                rows = relabelled[np.isin(relabelled, old.index)].tolist()
                pairs = zip(rows, after.loc[rows].tolist(), strict=True)
                wanted = {row: edits[row] for row, cell in pairs if not _is(cell, edits[row])}
                before, after = before.drop(rows), after.drop(rows)
            for row, cell in {**wanted, **_unequal_cells(before, after)}.items():
                found = new[name].tolist()[old.index.get_loc(row)]
                yield (
                    f"{table.place_name} {table.places([row])[0]}, column {name!r} would be "
                    f"{shorten(repr(found), 60)}, not {shorten(repr(cell), 60)}"
                )


def line_differences(table: TextTable, copy: TextTable, edits: Edits) -> Iterator[str]:
    """Yield the lines that would change outside the edited rows, where a row starts a line."""
    # Latin-1 shows every byte, and some legacy encodings can spell one character in two ways.
    encoding = table.encoding if table.encoding.startswith(("utf-16", "utf-32")) else "latin-1"
    with (
        table.open_bytes() as old_bytes,
        copy.open_bytes() as new_bytes,
        TextIOWrapper(old_bytes, encoding, newline="") as old_file,
        TextIOWrapper(new_bytes, encoding, newline="") as new_file,
    ):
        old_at = new_at = 1
        for old_start, new_start, length in _untouched_runs(table, copy, edits):
            stop = None if length is None else old_start - old_at + length
            old_lines = islice(old_file, old_start - old_at, stop)
            stop = None if length is None else new_start - new_at + length
            new_lines = islice(new_file, new_start - new_at, stop)
            for number, (old, new) in enumerate(zip_longest(old_lines, new_lines), old_start):
                if old != new:
                    yield f"the bytes of line {number} would change, though no decision is about it"
            old_at, new_at = old_start + (length or 0), new_start + (length or 0)


def _untouched_runs(
    table: FileTable, copy: FileTable, edits: Edits
) -> Iterator[tuple[int, int, int | None]]:
    """Yield each run's first line in both files, and its length, which is None for the last."""
    old_starts = table.places(np.arange(table.n_rows))
    new_starts = copy.places(np.arange(copy.n_rows))
    kept = rows_left(table.n_rows, edits)
    yield 1, 1, int(old_starts[min(edits)]) - 1 if edits else None
    for edited, end in pairwise([*sorted(edits), table.n_rows]):
        if (first := edited + 1) < end:
            length = int(old_starts[end] - old_starts[first]) if end < table.n_rows else None
            yield int(old_starts[first]), int(new_starts[np.searchsorted(kept, first)]), length


def _side_by_side(
    left: Iterator[pd.DataFrame], right: Iterator[pd.DataFrame]
) -> Iterator[tuple[pd.DataFrame | None, pd.DataFrame | None]]:
    """Yield pieces of equal length, and at last a piece beside None if one side has more rows."""
    lefts, rights = filter(len, left), filter(len, right)
    old, new = next(lefts, None), next(rights, None)
    while old is not None and new is not None:
        length = min(len(old), len(new))
        yield old.iloc[:length], new.iloc[:length]
        old = old.iloc[length:] if len(old) > length else next(lefts, None)
        new = new.iloc[length:] if len(new) > length else next(rights, None)
    if old is not None or new is not None:
        yield old, new


def _unequal_cells(before: pd.Series, after: pd.Series) -> dict[int, object]:
    """The cells of `before` that `after` does not repeat, by row."""
    if before.equals(after):
        return {}
    cells = zip(before.index, before.tolist(), after.tolist(), strict=True)
    return {
        row: old
        for row, old, new in cells
        if not _is(new, old) or isinstance(new, str) != isinstance(old, str)
    }


def _is(found: object, wanted: object) -> bool:
    """Whether a cell has this value. Its type can depend on the other cells of its chunk."""
    if {type(found), type(wanted)} == {int, float}:
        return float(str(found)) == float(str(wanted))
    return label_text(found) == label_text(wanted)
