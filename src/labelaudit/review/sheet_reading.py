"""Read review sheets, which a spreadsheet may have sorted and saved again."""

import codecs
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from labelaudit.core.strings import label_text
from labelaudit.encoding.label_reading import KINDS
from labelaudit.io.excel import ExcelTable
from labelaudit.io.source import Table, open_table
from labelaudit.review.keys import Key

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
ANSWER = re.compile(r"(?:keep|accept|drop)$|(?:action|label)\s*:", re.IGNORECASE)


class Entry(NamedTuple):
    """A row of a sheet. Its `decision` is empty if nobody has made one."""

    key: Key
    decision: str
    suggested: str
    where: str


class Sheet(NamedTuple):
    """A review sheet, or a download from the review page.

    One that was saved in a code page is read as Latin-1, a character for each byte, because only
    the data can tell which code page it is. `undecoded` then holds its cells that are not ASCII.
    """

    name: str
    path: Path | None
    entries: list[Entry]
    undecoded: frozenset[str]
    # Other columns that have an action in a row without a decision.
    answered: frozenset[str] = frozenset()


def read_sheets(decisions: Any) -> list[Sheet]:
    """The sheets in `decisions`: None, a path or a frame, or a list of them."""
    several = isinstance(decisions, list | tuple) and not isinstance(decisions, Sheet)
    sources = decisions if several else [] if decisions is None else [decisions]
    return [source if isinstance(source, Sheet) else _read(source) for source in sources]


def open_sheet(source: Any) -> Table:
    """A sheet as a table, whose keys and actions are right in any encoding."""
    return open_table(source, expect="key", encoding=_encoding(source))


def _encoding(source: Any) -> str | None:
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if path is None or path.suffix.lower() not in TEXT_SUFFIXES or not path.is_file():
        return None
    data = path.read_bytes()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:4]:
        return None
    return "utf-8" if data.decode(errors="ignore").encode() == data else "latin-1"


def _read(source: Any) -> Sheet:
    table = open_sheet(source)
    tabs = _tabs(table)
    entries, undecoded = [entry for tab in tabs for entry in _entries(tab)], set()
    answered = frozenset(name for tab in tabs for name in _answered_columns(tab))
    if table.read_options.get("encoding") == "latin-1":
        cells = [cell for chunk in table.chunks() for cell in chunk.to_numpy(object).flat]
        undecoded = {text for text in map(label_text, cells + table.columns) if not text.isascii()}
    return Sheet(table.name, table.path, entries, frozenset(undecoded), answered)


def _tabs(table: Table) -> list[Table]:
    """Each worksheet that has keys and decisions, or else just the table."""
    if not isinstance(table, ExcelTable) or len(table.expected_sheets) < 2:
        return [table]
    tabs = [open_table(table.path, expect="key", sheet=name) for name in table.expected_sheets]
    for tab, name in zip(tabs, table.expected_sheets, strict=True):
        tab.name = f"{table.name}, tab {name!r}"
    return [tab for tab in tabs if "decision" in map(str.casefold, tab.columns)] or [table]


def _answered_columns(sheet: Table) -> Iterator[str]:
    decision = next(name for name in sheet.columns if name.casefold() == "decision")
    for chunk in sheet.chunks():
        undecided = chunk[[not label_text(cell).strip() for cell in chunk[decision]]]
        for name in undecided.columns.difference(["given_label", "suggested_label"]):
            if any(isinstance(x, str) and ANSWER.match(x.strip()) for x in undecided[name]):
                yield name


def _entries(sheet: Table) -> Iterator[Entry]:
    by_case = {name.casefold(): name for name in reversed(sheet.columns)}
    if not {"key", "decision"} <= set(by_case):
        raise ValueError(f"{sheet.name} is not a review sheet: it needs columns key and decision.")
    names = [by_case.get(name) for name in ("key", "decision", "suggested_label", "row")]
    for chunk in list(sheet.chunks()):
        columns = [chunk[name].tolist() if name else [""] * len(chunk) for name in names]
        for place, *cells in zip(sheet.places(chunk.index).tolist(), *columns, strict=True):
            text, decision, suggested, row = map(label_text, cells)
            where = f"{sheet.name}, {sheet.place_name} {place}"
            if not (text.strip() or decision.strip()):
                continue  # a note, or a total
            try:
                key = Key.parse(text)
            except ValueError as error:
                raise ValueError(f"{where}: {error}.") from None
            if row.isdecimal() and int(row) != key.row:
                raise ValueError(
                    f"{where}: the key belongs to row {key.row}, not row {row}. "
                    "Were only some of the columns sorted?"
                )
            if isinstance(cells[1], float) and re.search(r"\.\d{3}$", decision):
                # A number cell's 7.125 must not be read as text, whose point may mark thousands.
                decision += "0" * (key.kind == KINDS.index("number"))
            yield Entry(key, decision if decision.strip() else "", suggested, where)
