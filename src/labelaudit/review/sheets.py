"""The review sheet, and the key that ties each of its rows to the data."""

import re
import shlex
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from labelaudit.core.strings import is_list, label_text
from labelaudit.io.atomic import StrPath
from labelaudit.io.export import check_export, write_frame
from labelaudit.io.source import Table, open_table
from labelaudit.io.table import unique_names
from labelaudit.review.fingerprint import fingerprint, hash_text

VERSION = 1
ACTIONS = ("keep", "accept", "drop")
SHEET_FORMATS = (".csv", ".tsv", ".xlsx")
KEY = re.compile(r"la(\d+)((?:-[0-9a-f]+)+)")
# The sheet is for reading: decisions are applied to the data, never to these copies of it.
SHOWN_COLUMNS = 200
SHOWN_CHARS = 5_000
SHOWN_ITEMS = 8


class Key(NamedTuple):
    """What a decision is about. It is written as text that no spreadsheet takes for a number."""

    row: int
    cells: int  # hash of the row without its label
    given: int  # hash of its label
    suggested: int  # hash of the exact text of the label that "accept" stands for
    column: int  # hash of the label column's name
    so_far: int  # checksum of the table up to and including this row
    n_rows: int
    whole: int  # checksum of the table

    def __str__(self) -> str:
        return f"la{VERSION}" + "".join(f"-{part:x}" for part in self)

    @classmethod
    def parse(cls, text: str) -> "Key":
        found = KEY.fullmatch(text.strip().lower())
        if found and int(found[1]) > VERSION:
            raise ValueError(f"the sheet has format version {found[1]}; upgrade labelaudit")
        parts = [int(part, 16) for part in found[2].split("-")[1:]] if found else []
        if len(parts) != len(cls._fields) or max(parts) >> 64 or not parts[0] < parts[6] < 1 << 40:
            raise ValueError("the key is missing or damaged; leave that column as it was written")
        return cls(*parts)


def row_keys(table: Table, label: str, positions: Any, suggested: Iterable[Any]) -> list[str]:
    """The keys of the rows at `positions`, for which "accept" means the `suggested` labels."""
    found = fingerprint(table, label)
    n_rows = len(found.cells)
    return [
        str(
            Key(
                row,
                int(found.cells[row]),
                int(found.labels[row]),
                hash_text(label_text(new)),
                hash_text(label),
                found.checksum(row + 1),
                n_rows,
                found.checksum(n_rows),
            )
        )
        for row, new in zip(np.asarray(positions).tolist(), suggested, strict=True)
    ]


def review_sheet(table: Table, label: str, results: pd.DataFrame) -> pd.DataFrame:
    """The sheet for `results`, which are indexed by position, with an empty decision column."""
    positions = results.index.to_numpy()
    own = {
        "rank": np.arange(1, len(results) + 1),
        "row": positions,
        **({} if table.place_name == "row" else {table.place_name: table.places(positions)}),
        "given_label": results["given_label"].array,
        "suggested_label": results["suggested_label"].array,
        "decision": np.full(len(results), "", dtype=object),
        "suspicion": results["suspicion"].to_numpy(dtype=float).round(3),
        "reason": results["reason"].array,
    }
    data = table.take(positions).drop(columns=label).iloc[:, :SHOWN_COLUMNS]
    reserved = {*own, "key"}
    names = [f"{name} (data)" if name.casefold() in reserved else name for name in data.columns]
    shown = [_shown(cells) for _, cells in data.items()]
    keys = row_keys(table, label, positions, results["suggested_label"].tolist())
    return pd.DataFrame({**own, **dict(zip(unique_names(names), shown, strict=True)), "key": keys})


def write_sheet(path: StrPath, table: Table, label: str, results: pd.DataFrame) -> None:
    """Write `review_sheet` as CSV, TSV or xlsx."""
    check_sheet(path, inputs=[table.path])
    sheet = review_sheet(table, label, results)
    # Without a byte-order mark, Excel does not read CSV as UTF-8.
    write_frame(sheet, path, style=partial(_lay_out, sheet), encoding="utf-8-sig")


def check_sheet(path: StrPath, *, inputs: Iterable[StrPath | None] = ()) -> None:
    """Refuse a path that is unfit for a new sheet, or that holds somebody's decisions."""
    check_export(path, inputs=inputs, formats=SHEET_FORMATS)
    try:
        old = open_table(path, expect="key")
        name = old.column("decision")
        cells = [cell for chunk in old.chunks() for cell in chunk[name].tolist()]
    except (FileNotFoundError, ValueError):
        return
    if any(label_text(cell).strip() for cell in cells):
        raise FileExistsError(
            f"{path} holds decisions, which a new sheet would erase. Choose another path."
        )


def apply_command_line(source: Path, decisions: StrPath, read_options: Mapping[str, Any]) -> str:
    """The shell command that applies `decisions` to a file that was opened with these options."""
    whole = source.absolute()
    fixed = f"{whole.stem}-fixed{whole.suffix}"
    words = ["labelaudit", "apply", str(source), str(decisions), "--output", fixed]
    for name, option in (("encoding", "--encoding"), ("sep", "--sep"), ("sheet", "--worksheet")):
        if value := read_options.get(name):
            # A shell takes a pasted tab for a key press.
            words += [option, "tab" if (name, value) == ("sep", "\t") else value]
    return shlex.join(words)


def _shown(cells: pd.Series) -> Any:
    def show(cell: Any) -> Any:
        if is_list(cell):
            items = [
                f"{x:.3g}" if isinstance(x, float | np.floating) else str(x)
                for x in cell[:SHOWN_ITEMS]
            ]
            cell = f"[{', '.join(items)}{', ...' * (len(cell) > SHOWN_ITEMS)}]"
        elif isinstance(cell, dict | set | bytes):
            cell = str(cell)
        long = isinstance(cell, str) and len(cell) > SHOWN_CHARS
        return cell[:SHOWN_CHARS] + "..." if long else cell

    if cells.dtype.kind != "O":
        return cells.array
    return np.fromiter(map(show, cells.tolist()), dtype=object)


def _lay_out(frame: pd.DataFrame, sheet: Any) -> None:
    """Readable widths, filters that sort whole rows, and a menu in the decision column."""
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    for number, (name, cells) in enumerate(frame.head(100).items(), 1):
        longest = max([len(name) + 4, *(len(str(cell)) + 1 for cell in cells)])
        sheet.column_dimensions[get_column_letter(number)].width = min(longest, 60)
    decision, last = get_column_letter(frame.columns.get_loc("decision") + 1), len(frame) + 1
    sheet.auto_filter.ref = f"A1:{get_column_letter(frame.shape[1])}{last}"
    sheet.freeze_panes = f"{get_column_letter(frame.columns.get_loc('decision') + 2)}2"
    sheet.column_dimensions[decision].number_format = "@"  # so that 01 stays 01
    menu = DataValidation(type="list", formula1=f'"{",".join(ACTIONS)}"', allow_blank=True)
    menu.prompt, menu.showInputMessage = "keep, accept, drop, or type another label", True
    menu.add(f"{decision}2:{decision}{max(last, 2)}")
    sheet.data_validations.append(menu)
