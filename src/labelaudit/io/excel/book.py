"""Open a workbook: for its values, through openpyxl, or as the XML of its parts."""

import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import ParseError, fromstring, iterparse
from zipfile import BadZipFile, ZipFile

from openpyxl import Workbook
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.stylesheet import Stylesheet
from openpyxl.utils import column_index_from_string
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import ARC_STYLE, SHARED_STRINGS

# The XML is handled as Latin-1, which maps bytes to characters one to one.
BYTES = "latin-1"
TAG = r"<(?P<prefix>(?:\w+:)?){0}\b(?P<attributes>[^>]*?)(?:/>|>(?P<inner>.*?)</(?P=prefix){0}>)"
ROW, CELL, FORMULA = (re.compile(TAG.format(name), re.DOTALL) for name in ("row", "c", "f"))
ROW_END = re.compile(r".*</(?:\w+:)?row>", re.DOTALL)
REFERENCE = re.compile(r"""\sr=["']([A-Z]*)(\d+)["']""")
MERGED = re.compile(r"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)["']""")
STRICT = b"purl.oclc.org/ooxml"


class SheetArea(NamedTuple):
    """Where a table is. Columns count from 1."""

    sheet: str
    columns: range
    label: int


class _ExactReader(ExcelReader):
    """Leaves shared text as it is stored. openpyxl undoes one escape, which confuses the others."""

    def read_strings(self) -> None:
        if part := self.package.find(SHARED_STRINGS):
            with self.archive.open(part.PartName[1:]) as file:
                for _, node in iterparse(file):
                    if node.tag.endswith("}si"):
                        self.shared_strings.append(Text.from_tree(node).content)
                        node.clear()


@contextmanager
def open_book(path: Path, *, exact: bool) -> Iterator[Workbook]:
    """Open a workbook for its values. If `exact`, all text is left escaped."""
    try:
        reader = (_ExactReader if exact else ExcelReader)(path, read_only=True, data_only=True)
        with closing(reader.archive):
            _load(reader, path.name)
            yield reader.wb
    except (BadZipFile, KeyError, ParseError, zlib.error) as error:
        raise ValueError(
            f"{path.name} is not a whole xlsx workbook, or has a password ({error})."
        ) from None


def _load(reader: ExcelReader, name: str) -> None:
    remedy = "Open it in a spreadsheet, and save it as an ordinary Excel Workbook."
    if "_rels/.rels" in reader.valid_files and STRICT in reader.archive.read("_rels/.rels"):
        raise ValueError(f"{name} is a Strict Open XML Spreadsheet, which cannot be read. {remedy}")
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            reader.read()
    except (TypeError, ValueError, IndexError, OSError) as error:
        raise ValueError(f"Cannot read {name} ({error.__cause__ or error}). {remedy}") from None


def sheet_part(path: Path, sheet: str) -> str:
    """The name of the file in the archive that holds a worksheet."""
    reader = ExcelReader(path, keep_links=False)
    with closing(reader.archive), warnings.catch_warnings(action="ignore"):
        reader.read_manifest()
        reader.read_workbook()
        return next(link.target for tab, link in reader.parser.find_sheets() if tab.name == sheet)


def date_styles(book: ZipFile) -> set[int]:
    """The styles in which a number is a date."""
    if ARC_STYLE not in book.namelist():
        return set()
    return Stylesheet.from_tree(fromstring(book.read(ARC_STYLE))).date_formats


def merged_ranges(path: Path, sheet: str) -> list[CellRange]:
    with ZipFile(path) as book:
        pieces = whole_rows(book, sheet_part(path, sheet))
        return [CellRange(cells) for text in pieces for cells in MERGED.findall(text)]


def whole_rows(book: ZipFile, part: str) -> Iterator[str]:
    """Yield XML in pieces that do not end inside a row."""
    rest = ""
    with book.open(part) as file:
        while block := file.read(1 << 22):
            rest += block.decode(BYTES)
            if whole := ROW_END.match(rest):
                yield whole[0]
                rest = rest[whole.end() :]
    yield rest


def row_number(row: re.Match[str], previous: int) -> int:
    """Rows and cells need not state their place, if they follow the one before."""
    stated = REFERENCE.search(row["attributes"])
    return int(stated[2]) if stated else previous + 1


def cells_of(row: re.Match[str]) -> dict[int, re.Match[str]]:
    cells, column = {}, 0
    for cell in CELL.finditer(row["inner"] or ""):
        stated = REFERENCE.search(cell["attributes"])
        column = column_index_from_string(stated[1]) if stated else column + 1
        cells[column] = cell
    return cells
