"""Write results in the format of a file's extension. Text stays text in a spreadsheet."""

import datetime as dt
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from labelaudit.core.extras import require
from labelaudit.core.strings import is_list, label_text
from labelaudit.io.atomic import StrPath, atomic_path, check_output
from labelaudit.io.excel.escapes import MAX_CHARS, escape_text

if TYPE_CHECKING:
    from openpyxl.worksheet.worksheet import Worksheet

Style = Callable[["Worksheet"], None]
EXCEL_ROWS, EXCEL_COLUMNS = 1_048_576, 16_384
# What a spreadsheet would run as a formula. A signed number is only a number.
FORMULA = re.compile(r"\s*(?:[=@]|[-+](?![\d.,]*(?:[eE][-+]?\d+)?%?\Z))|[\t\r]")
FORMATS = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl")


def check_export(
    path: StrPath, *, inputs: Iterable[StrPath | None] = (), formats: Sequence[str] = FORMATS
) -> None:
    """Refuse, before any work is done, a path that `write_frame` could not write."""
    check_output(path, inputs=inputs)
    suffix = Path(path).suffix.lower()
    if suffix not in formats:
        raise ValueError(f"Cannot write {path}: its name must end in {', '.join(formats)}.")
    if suffix == ".xlsx":
        require("openpyxl", "excel", "Writing xlsx")


def write_frame(
    frame: pd.DataFrame,
    path: StrPath,
    *,
    inputs: Sequence[StrPath | None] = (),
    style: Style | None = None,
    text_columns: Sequence[str] = (),
    encoding: str = "utf-8",
    sep: str = ",",
) -> None:
    """Write `frame` without its index.

    For xlsx, `style` may lay out the empty worksheet, and what is typed into `text_columns` stays
    text. For CSV, a `sep` of ";" goes with a decimal comma.
    """
    check_export(path, inputs=inputs)
    suffix = Path(path).suffix.lower()
    with atomic_path(path, inputs=inputs) as draft:
        if suffix == ".xlsx":
            _write_excel(frame, draft, style, text_columns)
        elif suffix == ".parquet":
            _one_type_each(frame).to_parquet(draft, index=False)
        elif suffix == ".jsonl":
            frame.to_json(
                draft, orient="records", lines=True, date_format="iso", double_precision=15
            )
        else:
            safe = pd.DataFrame({as_text(name): _guarded(cells) for name, cells in frame.items()})
            sep = "\t" if suffix == ".tsv" else sep
            decimal = "," if sep == ";" else "."
            # With CRLF as the line end, cells that hold either character are quoted.
            options = {"lineterminator": "\r\n", "errors": "backslashreplace"}
            safe.to_csv(draft, sep=sep, decimal=decimal, index=False, encoding=encoding, **options)


def as_text(cell: object) -> object:
    """The cell, behind an apostrophe if a spreadsheet would run it."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def _guarded(cells: pd.Series) -> ArrayLike:
    if cells.dtype.kind != "O":
        return cells.array
    if cells.dtype == object and any(isinstance(x, set | frozenset) or is_list(x) for x in cells):
        cells = cells.map(label_text)
    codes, distinct = pd.factorize(cells)
    return np.array([*map(as_text, distinct.tolist()), None], dtype=object)[codes]


def _one_type_each(frame: pd.DataFrame) -> pd.DataFrame:
    """Parquet cannot hold a column of numbers mixed with text."""
    mixed = [
        name
        for name, cells in frame.items()
        if pd.api.types.infer_dtype(cells.astype(object) if cells.dtype.kind == "O" else cells)
        in ("mixed", "mixed-integer")
        and not all(map(is_list, cells.dropna()))
    ]
    return frame.astype(dict.fromkeys(mixed, "string"))


def _write_excel(
    frame: pd.DataFrame, draft: Path, style: Style | None, text_columns: Sequence[str]
) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font

    if len(frame) >= EXCEL_ROWS or frame.shape[1] > EXCEL_COLUMNS:
        raise ValueError(
            f"{len(frame):,} rows of {frame.shape[1]:,} columns do not fit in a worksheet. "
            "Write CSV instead."
        )
    book = Workbook(write_only=True)
    sheet = book.create_sheet("labelaudit")
    sheet.freeze_panes = "A2"
    if style:
        style(sheet)

    def text_cell(value: object) -> WriteOnlyCell:
        text = WriteOnlyCell(sheet, escape_text(str(value))[:MAX_CHARS])
        text.data_type = "s"  # not a formula or an error, whatever it starts with
        return text

    header = [text_cell(name) for name in frame.columns]
    for name in header:
        name.font = Font(bold=True)
    sheet.append(header)
    typed_into = frame.columns.get_indexer(text_columns).tolist()
    for row in frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None):
        cells = [value if _is_native(value) else text_cell(value) for value in row]
        for at in typed_into:
            cells[at] = text_cell(row[at] or "")
            cells[at].number_format = "@"  # a cell's own format overrules its column's
        sheet.append(cells)
    book.save(draft)


def _is_native(value: object) -> bool:
    """Whether a worksheet can hold the value without loss, other than as text."""
    if isinstance(value, int | np.integer):
        return abs(int(value)) < 10**15
    if isinstance(value, float | np.floating):
        return bool(np.isfinite(value))
    return value is None or (isinstance(value, dt.date) and not getattr(value, "tzinfo", None))
