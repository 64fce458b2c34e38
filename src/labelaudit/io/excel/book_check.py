"""Compare a corrected workbook with its input: every part, and every cell of the worksheet.

The patch works on text. This check parses the XML, so that the two do not share a misreading.
"""

import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from string import digits
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser, fromstring
from zipfile import ZipFile

import pandas as pd
from openpyxl.formula.translate import Translator
from openpyxl.utils import column_index_from_string, coordinate_to_tuple, get_column_letter
from openpyxl.utils.datetime import from_ISO8601

from labelaudit.io.excel.book import SheetArea, date_styles, sheet_part, whole_rows
from labelaudit.io.excel.escapes import unescape_text
from labelaudit.io.excel.patch import CALC_CHAIN_PART, CALC_SETTINGS
from labelaudit.io.table import Edits

ROW_START = re.compile(r"<(?:\w+:)?row[\s/>]")
# Small enough for the parsed rows to stay in the processor's cache.
BLOCK_BYTES = 1 << 15


def workbook_differences(source: Path, draft: Path, area: SheetArea, edits: Edits) -> Iterator[str]:
    """Yield what is in `draft` that is not the input with `edits`, which are by row number."""
    part = sheet_part(source, area.sheet)
    with ZipFile(source) as old, ZipFile(draft) as new:
        before, after = (
            {entry.filename: (entry.file_size, entry.CRC) for entry in book.infolist()}
            for book in (old, new)
        )
        try:
            for name in sorted({*before, *after} - {part}):
                if before.get(name) != after.get(name) and not _is_recalculated(old, new, name):
                    yield f"its part {name} would change"
            yield from _SheetComparison(old, new, part, area, edits).differences()
        except ParseError as error:
            yield f"its XML would be broken ({error})"


def _is_recalculated(old: ZipFile, new: ZipFile, name: str) -> bool:
    """Whether a part differs only as it must for formulas to be calculated again."""
    if name not in new.namelist():
        return name.endswith(CALC_CHAIN_PART)
    if name not in old.namelist() or not name.endswith(CALC_SETTINGS):
        return False
    roots = [fromstring(book.read(name)) for book in (old, new)]
    for root in roots:
        root[:] = [entry for entry in root if CALC_CHAIN_PART not in str(entry.attrib)]
        for settings in root.iterfind("{*}calcPr"):
            settings.attrib.pop("fullCalcOnLoad", None)
    return _content(roots[0]) == _content(roots[1])


class _SheetStream:
    """Parses a worksheet. `rows` takes each row out of `tree`, which keeps all the rest."""

    def __init__(self, book: ZipFile, part: str) -> None:
        self.book, self.part = book, part
        builder = TreeBuilder()
        self.tree = builder.start("document", {})
        self._parser = XMLParser(target=builder)

    def rows(self) -> Iterator[tuple[int, Element]]:
        number = 0
        with self.book.open(self.part) as file:
            while True:
                block = file.read(BLOCK_BYTES)
                self._parser.feed(block) if block else self._parser.close()
                for data in self.tree.iterfind("*/{*}sheetData"):
                    whole = data[:-1] if block else data[:]
                    del data[: len(whole)]
                    for row in whole:
                        number = int(row.attrib.pop("r", number + 1))
                        row.attrib.pop("spans", None)  # only a hint
                        yield number, row
                if not block:
                    return


class _SheetComparison:
    def __init__(
        self, old: ZipFile, new: ZipFile, part: str, area: SheetArea, edits: Edits
    ) -> None:
        self.old, self.new = _SheetStream(old, part), _SheetStream(new, part)
        self.area, self.edits = area, edits
        self.date_styles = date_styles(old)
        # Dropped rows are either all emptied, or all taken out.
        self.closed = None in edits.values() and _count_rows(old, part) != _count_rows(new, part)
        self.lost_formulas: dict[str, Translator] = {}

    def differences(self) -> Iterator[str]:
        copies, shift = self.new.rows(), 0
        for number, row in self.old.rows():
            if self.closed and self.edits.get(number, "") is None:
                shift += 1
                yield from self._moved_cells(row, number)
                continue
            place, copy = next(copies, (0, row))
            if place != number - shift or row.attrib != copy.attrib:
                yield f"sheet row {number} would be missing, misplaced or formatted differently"
            if shift:
                yield from self._moved_cells(row, number)
                _readdress(row, place)
            if number in self.edits or self.lost_formulas or _content(row) != _content(copy):
                yield from self._cell_differences(row, copy, number, place)
        for place, _ in copies:
            yield f"sheet row {place} would be added"
        for links in self.old.tree.findall("*/{*}hyperlinks"):
            links[:] = [link for link in links if not self._is_emptied(link.attrib["ref"])]
            if self.edits and not len(links):
                self.old.tree[0].remove(links)
        for before, after in zip_longest(self.old.tree[0], self.new.tree[0]):
            if before is None or after is None or _content(before) != _content(after):
                tag = (after if before is None else before).tag.rpartition("}")[2]
                yield f"the worksheet's {tag} would change"

    def _moved_cells(self, row: Element, number: int) -> Iterator[str]:
        for column, cell in _by_column(row).items():
            if column not in self.area.columns and len(cell):
                yield f"cell {_address(column, number)}, beside the table, would move or be lost"

    def _cell_differences(
        self, row: Element, copy: Element, number: int, place: int
    ) -> Iterator[str]:
        before, after = _by_column(row), _by_column(copy)
        label = self.edits.get(number)
        decided = self.area.columns if label is None else [self.area.label]
        label = None if label is pd.NA else label
        for column in sorted({*before, *after, self.area.label}):
            old, new = before.get(column, Element("c")), after.get(column, Element("c"))
            address = _address(column, number)
            if new.get("r", _address(column, place)) != _address(column, place):
                yield f"cell {address} would be misplaced"
            elif number in self.edits and column in decided:
                self._note_formula(old, address)
                if not self._holds(new, label, old.get("s")):
                    yield f"cell {address} would not be {'empty' if label is None else repr(label)}"
            elif _content(self._with_own_formula(old, address)) != _content(new):
                yield f"cell {address} would change"

    def _holds(self, cell: Element, label: object, style: str | None) -> bool:
        """Whether a cell has this label and nothing else, in the style that it had."""
        if isinstance(label, int | float) and int(style or -1) in self.date_styles:
            style = None
        if cell.get("s") != style or len(cell) != (label is not None):
            return False
        parse = {"inlineStr": unescape_text, "b": "1".__eq__, "n": float, "d": from_ISO8601}
        kind, text = cell.get("t", "n"), "".join(cell.itertext())
        if label is None or kind not in parse:
            return label is None
        return (kind == "b") == isinstance(label, bool) and parse[kind](text) == label

    def _is_emptied(self, cells: str) -> bool:
        if ":" in cells:
            return False
        row, column = coordinate_to_tuple(cells)
        return self.edits.get(row, "") is None and column in self.area.columns

    def _note_formula(self, cell: Element, address: str) -> None:
        for formula in cell.iterfind("{*}f[@si]"):
            if formula.text:
                self.lost_formulas[formula.attrib["si"]] = Translator("=" + formula.text, address)

    def _with_own_formula(self, cell: Element, address: str) -> Element:
        """The cell with its formula spelt out, if the cell that it shared one with has gone."""
        for formula in cell if self.lost_formulas else ():
            if lost := self.lost_formulas.get(formula.get("si", "")):
                formula.text, formula.attrib = lost.translate_formula(address)[1:], {}
        return cell


def _content(element: Element) -> list[tuple[str, dict[str, str], str | None]]:
    return [(node.tag, node.attrib, None if len(node) else node.text) for node in element.iter()]


def _by_column(row: Element) -> dict[int, Element]:
    cells: dict[int, Element] = {}
    column = 0
    for cell in row:
        stated = cell.get("r")
        column = column_index_from_string(stated.rstrip(digits)) if stated else column + 1
        if cells.setdefault(column, cell) is not cell:
            raise ParseError(f"cell {stated} is there twice")
    return cells


def _readdress(row: Element, number: int) -> None:
    ending = str(number)
    for cell in row:
        if stated := cell.get("r"):
            cell.set("r", stated.rstrip(digits) + ending)


def _address(column: int, row: int) -> str:
    return f"{get_column_letter(column)}{row}"


def _count_rows(book: ZipFile, part: str) -> int:
    return sum(len(ROW_START.findall(text)) for text in whole_rows(book, part))
