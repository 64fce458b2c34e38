"""Copy a workbook with some cells and rows changed.

The patch is written by hand, on the worksheet's XML: loading and saving a workbook with a library
loses the stored results of formulas, charts, and whatever else the library does not model.
"""

import datetime as dt
import math
import re
import shutil
from html import unescape
from pathlib import Path
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

import pandas as pd
from openpyxl.formula.translate import Translator
from openpyxl.utils import column_index_from_string, get_column_letter

from labelaudit.io.excel.book import (
    BYTES,
    CELL,
    FORMULA,
    REFERENCE,
    ROW,
    TAG,
    SheetArea,
    cells_of,
    date_styles,
    row_number,
    sheet_part,
    whole_rows,
)
from labelaudit.io.excel.escapes import MAX_CHARS, escape_text
from labelaudit.io.excel.survey import can_close_gaps, refuse_wider_effects
from labelaudit.io.table import Edits

# The calculation chain is a cache that must list exactly the formula cells, so it is left out.
# These parts mention it, or say whether formulas are calculated again when the file is opened.
CALC_CHAIN_PART = "calcChain.xml"
CALC_SETTINGS = ("[Content_Types].xml", "workbook.xml.rels", "workbook.xml")
CALC_CHAIN = re.compile(r"<(?:Override|Relationship)\s[^<>]*calcChain[^<>]*/>")
CALC_PROPERTIES = re.compile(r"<(?:\w+:)?calcPr\b(?![^>]*fullCalcOnLoad)")
LINKS, LINK = (re.compile(TAG.format(name), re.DOTALL) for name in ("hyperlinks", "hyperlink"))


def copy_workbook(source: Path, draft: Path, area: SheetArea, edits: Edits) -> None:
    """Copy a workbook with `edits`, by row number from 1, made to the table in `area`."""
    if not edits:
        shutil.copyfile(source, draft)
        return
    part = sheet_part(source, area.sheet)
    refuse_wider_effects(source, part, area, edits)
    dropped = [row for row, label in edits.items() if label is None]
    with ZipFile(source) as book, ZipFile(draft, "w", ZIP_DEFLATED) as copy:
        close_gaps = bool(dropped) and can_close_gaps(book, part, area, min(dropped))
        editor = _SheetEditor(area, edits, close_gaps, date_styles(book))
        has_chain = any(name.endswith(CALC_CHAIN_PART) for name in book.namelist())
        for entry in book.infolist():
            name = entry.filename
            if name.endswith(CALC_CHAIN_PART):
                continue
            with copy.open(name, "w", force_zip64=entry.file_size > 1 << 30) as new:
                if name == part:
                    for text in whole_rows(book, part):
                        new.write(editor.edit(text).encode(BYTES))
                elif has_chain and name.endswith(CALC_SETTINGS):
                    text = CALC_CHAIN.sub("", book.read(name).decode(BYTES))
                    new.write(CALC_PROPERTIES.sub(r'\g<0> fullCalcOnLoad="1"', text).encode(BYTES))
                else:
                    with book.open(entry) as old:
                        shutil.copyfileobj(old, new)


class _SheetEditor:
    """Rewrites the XML of a worksheet, given in order."""

    def __init__(self, area: SheetArea, edits: Edits, close_gaps: bool, dates: set[int]) -> None:
        self.area, self.edits, self.close_gaps, self.date_styles = area, edits, close_gaps, dates
        self.number = self.shift = 0
        self.lost_formulas: dict[str, Translator] = {}

    def edit(self, xml: str) -> str:
        xml = ROW.sub(self._edit_row, xml)
        return LINKS.sub(self._edit_links, xml) if "hyperlinks" in xml else xml

    def _edit_row(self, row: re.Match[str]) -> str:
        self.number = row_number(row, self.number)
        text = row[0]
        if self.number in self.edits:
            if self.close_gaps and self.edits[self.number] is None:
                self.shift += 1
                return ""
            text = self._with_decision(row, self.edits[self.number])
        if self.lost_formulas:
            text = CELL.sub(self._restore_formula, text)
        if self.shift:
            moved = rf"\g<1>{self.number - self.shift}"
            text = re.sub(r"""(<(?:\w+:)?(?:row|c)\b[^>]*?\sr=["'][A-Z]*)\d+""", moved, text)
        return text

    def _with_decision(self, row: re.Match[str], label: object) -> str:
        """The row with a new label, or with the table's cells emptied."""
        prefix = row["prefix"]
        cells = {column: cell[0] for column, cell in cells_of(row).items()}
        emptied = [column for column in cells if column in self.area.columns]
        for column in emptied if label is None else [self.area.label]:
            old, address = cells.get(column, ""), f"{get_column_letter(column)}{self.number}"
            self._note_formula(old, address)
            cells[column] = self._cell(old, address, label, prefix)
        attributes = re.sub(r"""\sspans=["'][^"']*["']""", "", row["attributes"])
        inner = "".join(cells[column] for column in sorted(cells))
        return f"<{prefix}row{attributes}>{inner}</{prefix}row>"

    def _cell(self, old: str, address: str, label: object, prefix: str) -> str:
        found = re.match(r"""<[^>]*?\ss=["'](\d+)""", old)
        # A number in the style of a date would be a date.
        misleads = found and isinstance(label, int | float) and int(found[1]) in self.date_styles
        style = f' s="{found[1]}"' if found and not misleads else ""
        if label is None or label is pd.NA:
            return f'<{prefix}c r="{address}"{style}/>'
        kind, text = _stored(label)
        value = f"<{prefix}v>{_xml(text)}</{prefix}v>"
        if kind == "inlineStr":
            value = (
                f'<{prefix}is><{prefix}t xml:space="preserve">{_xml(text)}</{prefix}t></{prefix}is>'
            )
        return f'<{prefix}c r="{address}"{style} t="{kind}">{value}</{prefix}c>'

    def _edit_links(self, links: re.Match[str]) -> str:
        """An emptied cell loses its link, which some readers would show as its value."""

        def kept(link: re.Match[str]) -> str:
            cell = re.search(r"""\sref=["']([A-Z]+)(\d+)["']""", link["attributes"])
            dropped = cell and self.edits.get(int(cell[2]), "") is None
            emptied = cell and dropped and column_index_from_string(cell[1]) in self.area.columns
            return "" if emptied else link[0]

        text = LINK.sub(kept, links[0])
        return text if LINK.search(text) else ""  # Excel rejects an empty list of links

    def _note_formula(self, cell: str, address: str) -> None:
        """A formula that other cells share is stored once, perhaps in a cell that is to go."""
        formula = FORMULA.search(cell)
        if formula and formula["inner"] and (shared := _shared_id(formula)):
            text = unescape(formula["inner"].encode(BYTES).decode())
            self.lost_formulas[shared] = Translator("=" + text, address)

    def _restore_formula(self, cell: re.Match[str]) -> str:
        formula, stated = FORMULA.search(cell[0]), REFERENCE.search(cell["attributes"])
        if not (formula and stated and _shared_id(formula) in self.lost_formulas):
            return cell[0]
        text = self.lost_formulas[_shared_id(formula)].translate_formula(stated[1] + stated[2])
        tag = formula["prefix"] + "f"
        return cell[0].replace(formula[0], f"<{tag}>{_xml(text[1:])}</{tag}>")


def _stored(label: object) -> tuple[str, str]:
    """The type of the cell that holds a label, and its text."""
    if isinstance(label, str) and len(label) <= MAX_CHARS:
        return "inlineStr", escape_text(label)
    if isinstance(label, int | float) and math.isfinite(label):
        return "b" if isinstance(label, bool) else "n", str(label + 0)
    if isinstance(label, dt.date | dt.time):
        return "d", label.isoformat()
    raise ValueError(f"A cell of a worksheet cannot hold the label {label!r:.60}.")


def _xml(text: str) -> str:
    return escape(text).encode().decode(BYTES)


def _shared_id(formula: re.Match[str]) -> str:
    found = re.search(r"""\ssi=["'](\d+)""", formula["attributes"])
    return found[1] if found else ""
