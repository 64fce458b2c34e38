"""Write the review sheet."""

from collections.abc import Collection, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.strings import encodable, is_list, label_text
from labelaudit.io.atomic import StrPath
from labelaudit.io.export import check_export, write_frame
from labelaudit.io.image_cells import caption, needs_caption
from labelaudit.io.source import Table
from labelaudit.io.table import unique_names
from labelaudit.review.decisions import ACTIONS
from labelaudit.review.keys import row_keys
from labelaudit.review.overwriting import protect_decisions, protect_edits
from labelaudit.targets.tags.tag_form import is_collection

SHEET_FORMATS = (".csv", ".tsv", ".xlsx")
# The sheet is for reading: decisions are applied to the data, never to these copies of it.
SHOWN_COLUMNS = 200
SHOWN_CHARS = 5_000
SHOWN_ITEMS = 8


def review_sheet(
    table: Table,
    label: str,
    results: pd.DataFrame,
    hidden: Collection[str] = (),
    kind: str = "class",
) -> pd.DataFrame:
    """The sheet for `results`, which are indexed by position, without the `hidden` columns."""
    positions = results.index.to_numpy()
    own = {
        "rank": np.arange(1, len(results) + 1),
        "row": positions,
        **({} if table.place_name == "row" else {table.place_name: table.places(positions)}),
        "given_label": _written(results["given_label"]),
        "suggested_label": _written(results["suggested_label"]),
        "decision": np.full(len(results), "", dtype=object),
        "suspicion": results["suspicion"].to_numpy(dtype=float).round(3),
        "reason": results["reason"].array,
    }
    data = table.take(positions).drop(columns=[label, *hidden]).iloc[:, :SHOWN_COLUMNS]
    reserved = {*own, "key"}
    names = [f"{name} (data)" if name.casefold() in reserved else name for name in data.columns]
    shown = [_shown(cells) for _, cells in data.items()]
    given, suggested = results["given_label"].tolist(), results["suggested_label"].tolist()
    keys = row_keys(table, label, positions, suggested, kind, given)
    return pd.DataFrame({**own, **dict(zip(unique_names(names), shown, strict=True)), "key": keys})


def write_sheet(
    path: StrPath, table: Table, sheet: pd.DataFrame, sep: str | None = None, *, force: bool = False
) -> None:
    """Write a `review_sheet` as CSV, TSV or xlsx, to a path that has passed `check_sheet`."""
    if sep not in (None, ",", ";"):
        raise ValueError(f"The separator of a CSV sheet is ',' or ';', not {sep!r}.")
    if not force:
        protect_edits(path, table, sheet)
    # Where data is saved with semicolons, Excel opens a file with commas as one column.
    sep = sep or (";" if getattr(table, "sep", None) == ";" else ",")
    # Without a byte-order mark, Excel does not read CSV as UTF-8.
    options: dict[str, Any] = {"encoding": "utf-8-sig", "sep": sep, "text_columns": ["decision"]}
    write_frame(sheet, path, style=partial(_lay_out, sheet), **options)


def check_sheet(
    path: StrPath, *, inputs: Iterable[StrPath | None] = (), force: bool = False
) -> None:
    """Refuse a path that is unfit for a new sheet, or that holds somebody's work."""
    check_export(path, inputs=inputs, formats=SHEET_FORMATS)
    if not force:
        protect_decisions(path)


def _written(labels: pd.Series) -> Any:
    """Lists of tags as text, which a reviewer can copy and edit."""
    has_lists = labels.dtype == object and any(map(is_collection, labels))
    return labels.map(label_text).array if has_lists else labels.array


def _shown(cells: pd.Series) -> Any:
    def show(cell: Any) -> Any:
        if not isinstance(cell, str) and needs_caption(cell):
            cell = caption(cell)
        elif is_list(cell):
            items = [
                f"{x:.3g}" if isinstance(x, float | np.floating) else str(x)
                for x in cell[:SHOWN_ITEMS]
            ]
            cell = f"[{', '.join(items)}{', ...' * (len(cell) > SHOWN_ITEMS)}]"
        elif isinstance(cell, dict | set | bytes):
            cell = str(cell)
        if not isinstance(cell, str):
            return cell
        return encodable(cell[:SHOWN_CHARS]) + "..." * (len(cell) > SHOWN_CHARS)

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
