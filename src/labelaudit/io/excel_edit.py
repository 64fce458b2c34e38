"""Copy a workbook with some cells and rows changed.

The patch is written by hand, on the worksheet's XML: loading and saving a workbook with a library
loses the stored results of formulas, charts, and whatever else the library does not model.
"""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from xml.sax.saxutils import escape, unescape
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl.formula.translate import Translator
from openpyxl.reader.workbook import WorkbookParser
from openpyxl.utils import column_index_from_string, get_column_letter

from labelaudit.io.table import Edits

# The XML is handled as Latin-1, which maps bytes to characters one to one.
BYTES = "latin-1"
TAG = r"<(?P<prefix>(?:\w+:)?){0}\b(?P<attributes>[^>]*?)(?:/>|>(?P<inner>.*?)</(?P=prefix){0}>)"
ROW, CELL, FORMULA = (re.compile(TAG.format(name), re.DOTALL) for name in ("row", "c", "f"))
ROW_END = re.compile(r".*</(?:\w+:)?row>", re.DOTALL)
REFERENCE = re.compile(r"""\sr=["']([A-Z]*)(\d+)["']""")
# Things that would point at the wrong cells if rows moved up.
ANCHORED = re.compile(r"<(?:\w+:)?(?:f|hyperlink|comment|(?:two|one)CellAnchor)[\s>/]")
MERGED = re.compile(r"""<(?:\w+:)?mergeCell ref=["'][A-Z]+\d+:[A-Z]+(\d+)""")
CALC_CHAIN = re.compile(r"<[^<>]*calcChain[^<>]*/>")


def copy_workbook(source: Path, draft: Path, sheet: str, column: int, edits: Edits) -> None:
    """Copy a workbook with `edits`, by row number from 1, made to one column of one sheet."""
    dropped = [row for row, label in edits.items() if label is None]
    with ZipFile(source) as book, ZipFile(draft, "w", ZIP_DEFLATED) as copy:
        part = _sheet_part(book, sheet)
        close_gaps = bool(dropped) and not _is_anchored(book, min(dropped))
        editor = _Editor(column, edits, close_gaps)
        for entry in book.infolist():
            name = entry.filename
            if name.endswith("calcChain.xml"):  # a cache that must list exactly the formula cells
                continue
            large = entry.file_size > 1 << 30
            with book.open(entry) as old, copy.open(name, "w", force_zip64=large) as new:
                if name == part:
                    for text in _whole_rows(old):
                        new.write(ROW.sub(editor.edit_row, text).encode(BYTES))
                elif name.endswith(("[Content_Types].xml", "workbook.xml.rels")):
                    new.write(CALC_CHAIN.sub("", old.read().decode(BYTES)).encode(BYTES))
                else:
                    shutil.copyfileobj(old, new)


class _Editor:
    """Rewrites the rows of a worksheet, given in order."""

    def __init__(self, column: int, edits: Edits, close_gaps: bool) -> None:
        self.column, self.edits, self.close_gaps = column, edits, close_gaps
        self.number = self.shift = 0
        self.lost_formulas: dict[str, Translator] = {}

    def edit_row(self, row: re.Match[str]) -> str:
        stated = REFERENCE.search(row["attributes"])
        self.number = int(stated[2]) if stated else self.number + 1
        text, prefix = row[0], row["prefix"]
        if self.number in self.edits:
            label = self.edits[self.number]
            cells = self._cells(row["inner"] or "")
            for column in list(cells) if label is None else [self.column]:
                self._note_formula(cells.get(column, ""), column)
            if label is None:
                self.shift += self.close_gaps
                return "" if self.close_gaps else f"<{prefix}row{row['attributes']}/>"
            cells[self.column] = self._label_cell(cells.get(self.column, ""), label, prefix)
            attributes = re.sub(r'\sspans="[^"]*"', "", row["attributes"])
            inner = "".join(cells[column] for column in sorted(cells))
            text = f"<{prefix}row{attributes}>{inner}</{prefix}row>"
        if self.lost_formulas:
            text = CELL.sub(self._restore_formula, text)
        if self.shift:
            moved = rf"\g<1>{self.number - self.shift}"
            text = re.sub(r"""(<(?:\w+:)?(?:row|c)\b[^>]*?\sr=["'][A-Z]*)\d+""", moved, text)
        return text

    def _cells(self, inner: str) -> dict[int, str]:
        cells, column = {}, 0
        for cell in CELL.finditer(inner):
            stated = REFERENCE.search(cell["attributes"])
            column = column_index_from_string(stated[1]) if stated else column + 1
            cells[column] = cell[0]
        return cells

    def _address(self, column: int) -> str:
        return f"{get_column_letter(column)}{self.number}"

    def _label_cell(self, old: str, label: Any, prefix: str) -> str:
        if isinstance(label, str):
            kind = "inlineStr"
            text = escape(label).encode().decode(BYTES)
            value = f'<{prefix}is><{prefix}t xml:space="preserve">{text}</{prefix}t></{prefix}is>'
        elif isinstance(label, bool | int | float):
            kind = "b" if isinstance(label, bool) else "n"
            value = f"<{prefix}v>{label + 0}</{prefix}v>"
        else:
            kind, value = "d", f"<{prefix}v>{label.isoformat()}</{prefix}v>"
        style = re.match(r"""<[^>]*?(\ss=["']\d+["'])""", old)
        attributes = f'r="{self._address(self.column)}"{style[1] if style else ""} t="{kind}"'
        return f"<{prefix}c {attributes}>{value}</{prefix}c>"

    def _note_formula(self, cell: str, column: int) -> None:
        """A formula that other cells share is stored once, perhaps in a cell that is to go."""
        formula = FORMULA.search(cell)
        if formula and formula["inner"] and (shared := _shared_id(formula)):
            text = unescape(formula["inner"].encode(BYTES).decode(), {"&quot;": '"'})
            self.lost_formulas[shared] = Translator("=" + text, self._address(column))

    def _restore_formula(self, cell: re.Match[str]) -> str:
        formula, stated = FORMULA.search(cell[0]), REFERENCE.search(cell["attributes"])
        if not (formula and stated and _shared_id(formula) in self.lost_formulas):
            return cell[0]
        text = self.lost_formulas[_shared_id(formula)].translate_formula(stated[1] + stated[2])
        tag = formula["prefix"] + "f"
        own = f"<{tag}>{escape(text[1:]).encode().decode(BYTES)}</{tag}>"
        return cell[0].replace(formula[0], own)


def _shared_id(formula: re.Match[str]) -> str:
    found = re.search(r"""\ssi=["'](\d+)""", formula["attributes"])
    return found[1] if found else ""


def _whole_rows(file: IO[bytes]) -> Iterator[str]:
    """Yield XML in pieces that do not end inside a row."""
    rest = ""
    while block := file.read(1 << 22):
        rest += block.decode(BYTES)
        if whole := ROW_END.match(rest):
            yield whole[0]
            rest = rest[whole.end() :]
    yield rest


def _is_anchored(book: ZipFile, first_dropped: int) -> bool:
    for name in book.namelist():
        if name.endswith(".xml"):
            with book.open(name) as file:
                for text in _whole_rows(file):
                    merged = map(int, MERGED.findall(text))
                    if ANCHORED.search(text) or max(merged, default=0) >= first_dropped:
                        return True
    return False


def _sheet_part(book: ZipFile, sheet: str) -> str:
    """The name of the file in the archive that holds a worksheet."""
    parser = WorkbookParser(book, "xl/workbook.xml")
    parser.parse()
    return next(link.target for entry, link in parser.find_sheets() if entry.name == sheet)
