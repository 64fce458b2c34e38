"""What else in a workbook an edit would affect: cells that act as one, and references to rows."""

import html
import re
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile

from openpyxl.worksheet.cell_range import CellRange

from labelaudit.io.excel.book import (
    BYTES,
    MERGED,
    ROW,
    SheetArea,
    cells_of,
    merged_ranges,
    row_number,
    whole_rows,
)
from labelaudit.io.table import Edits

# Things that would point at the wrong cells if rows moved up: in any part, and in the sheet itself.
ANCHORED = re.compile(
    r"<(?:\w+:)?(?:f|hyperlink|comment|(?:two|one)CellAnchor|worksheetSource)[\s>/]"
)
ANCHORED_IN_SHEET = re.compile(r"<(?:\w+:)?(?:tablePart|rowBreaks|scenario|legacyDrawing)[\s>/]")
# Filters, validations, conditional formats and names hold their ranges in one of these two ways.
HOLDER = re.compile(
    r"""<(?!(?:\w+:)?(?:dimension|selection)\b)[^<>]*\s(?:sq)?ref=["']([^"']*)"""
    r"|<(?:\w+:)?(?:formula\d?|sqref|definedName)\b[^>]*>([^<]*)"
)
RANGE = re.compile(
    r"(?:'(?P<quoted>(?:[^']|'')+)'!|(?P<sheet>[\w.]+)!)?"
    r"(?:\$?[A-Z]{1,3}\$?|\$?(?=\d+:))(?P<top>\d+)(?::\$?[A-Z]{0,3}\$?(?P<bottom>\d+))?"
)
ARRAY_FORMULA = re.compile(
    r"""<(?:\w+:)?f\s(?=[^>]*\bt=["'](?:array|dataTable))[^>]*\bref=["']([A-Z]+\d+:[A-Z]+\d+)"""
)
# These can be large, and hold values only.
WITHOUT_REFERENCES = re.compile("sharedStrings|pivotCacheRecords|calcChain")


def refuse_wider_effects(path: Path, part: str, area: SheetArea, edits: Edits) -> None:
    """Refuse edits that would change more than their own row, or their own cell."""
    with ZipFile(path) as book:
        if any(name.startswith("_xmlsignatures/") for name in book.namelist()):
            raise ValueError(
                f"{path.name} has a digital signature, which a correction would break."
            )
        found = (ARRAY_FORMULA.findall(text) for text in whole_rows(book, part))
        arrays = [CellRange(cells) for some in found for cells in some]
    for cells in merged_ranges(path, area.sheet):
        for row in _rows_with_wider_effect(cells, area, edits, merged=True):
            raise ValueError(
                f"{path.name}: the decision on sheet row {row} would change all of the merged "
                f"cells {cells}. Unmerge them, give each row its value, and audit again."
            )
    for cells in arrays:
        for row in _rows_with_wider_effect(cells, area, edits, merged=False):
            raise ValueError(
                f"{path.name}: sheet row {row} is part of the array formula in {cells}, which "
                "cannot be changed in part. Replace the formula by its values first."
            )


def _rows_with_wider_effect(
    cells: CellRange, area: SheetArea, edits: Edits, *, merged: bool
) -> Iterator[int]:
    rows, columns = range(cells.min_row, cells.max_row + 1), range(cells.min_col, cells.max_col + 1)
    if columns[0] > area.columns[-1] or columns[-1] < area.columns[0]:
        return
    touched = [row for row in rows if row in edits]
    all_dropped = len(touched) == len(rows) and all(edits[row] is None for row in touched)
    for row in touched:
        if edits[row] is None:  # merged cells keep their one value in their first row
            wider = not all_dropped and (row == rows[0] or not merged)
        else:
            stands_alone = merged and len(rows) == 1 and area.label == columns[0]
            wider = area.label in columns and not stands_alone
        if wider:
            yield row


def can_close_gaps(book: ZipFile, part: str, area: SheetArea, first_dropped: int) -> bool:
    """Whether the rows below a dropped one can move up, with nothing else noticing."""
    spans: list[tuple[int, int]] = []
    for name in book.namelist():
        if not name.endswith(".xml") or WITHOUT_REFERENCES.search(name):
            continue
        for text in whole_rows(book, name):
            if ANCHORED.search(text) or (name == part and ANCHORED_IN_SHEET.search(text)):
                return False
            if any(CellRange(cells).max_row >= first_dropped for cells in MERGED.findall(text)):
                return False
            spans += _row_spans(text, area.sheet, own=name == part)
    last = _last_row(book, part, area, first_dropped)
    # A range is none the worse if it lies above the gaps, or has every row that moves.
    return last is not None and all(
        bottom < first_dropped or (top <= first_dropped and bottom >= last) for top, bottom in spans
    )


def _row_spans(xml: str, sheet: str, *, own: bool) -> Iterator[tuple[int, int]]:
    """The first and last row of each range of `sheet` that some XML refers to."""
    if "ref=" not in xml and not re.search("formula|sqref|definedName", xml):
        return
    for holder in HOLDER.finditer(xml):
        text = html.unescape((holder[1] or holder[2] or "").encode(BYTES).decode(errors="replace"))
        for cells in RANGE.finditer(text):
            named = cells["sheet"] or (cells["quoted"] or "").replace("''", "'")
            if named.casefold() == sheet.casefold() or (own and not named):
                yield int(cells["top"]), int(cells["bottom"] or cells["top"])


def _last_row(book: ZipFile, part: str, area: SheetArea, first_dropped: int) -> int | None:
    """The last row with a value, or None if a row that would move has one beside the table."""
    number = last = 0
    for text in whole_rows(book, part):
        for row in ROW.finditer(text):
            number = row_number(row, number)
            if number >= first_dropped:
                filled = [column for column, cell in cells_of(row).items() if cell["inner"]]
                if any(column not in area.columns for column in filled):
                    return None
                last = number if filled else last
    return last
