"""Decode a sheet that was saved in a code page, as Excel's plain CSV is.

A detector has too little to go on in a sheet, and a wrong guess would write a garbled label. But
a sheet quotes the data, so the right code page is the one under which it quotes it best.
"""

import codecs
from collections.abc import Collection

import chardet

from labelaudit.io.source import Table
from labelaudit.io.text_file import ENCODINGS
from labelaudit.review.fingerprint import VERSION
from labelaudit.review.sheet_reading import Entry, Sheet

SAVE_AGAIN = 'Save the sheet as "CSV UTF-8" or as xlsx.'
WESTERN = "cp1252"
CODE_PAGES = (
    *(f"cp{number}" for number in (*range(1250, 1259), 874, 932, 949, 950, 850, 852, 866)),
    *("gb18030", "euc_jp", "koi8-r", "iso8859-2", "mac-roman"),
)


def decoded_entries(sheet: Sheet, table: Table, labels: Collection[str]) -> list[Entry]:
    """The sheet's rows, with what was typed in them. `labels` are those of the data."""
    typed = {entry.decision for entry in sheet.entries} & sheet.undecoded
    if not sheet.undecoded:
        return sheet.entries
    own = codecs.lookup(getattr(table, "encoding", "utf-8")).name
    readings = _best_readings(sheet, table, labels, own)
    western = readings.get(WESTERN)
    if own in readings or len({tuple(map(r.get, typed)) for r in readings.values()}) == 1:
        texts = readings.get(own) or next(iter(readings.values()))
    elif western and all(_is_western(text, western[text], sheet) for text in typed):
        texts = western
    else:
        where = next((e.where for e in sheet.entries if e.decision in typed), sheet.name)
        raise ValueError(
            f"{where}: the sheet is not UTF-8, and the data does not show which encoding it has, "
            f"so this label could come out garbled. {SAVE_AGAIN}"
        )
    return [
        entry._replace(
            decision=texts.get(entry.decision, entry.decision),
            suggested=texts.get(entry.suggested, entry.suggested),
        )
        for entry in sheet.entries
    ]


def _best_readings(
    sheet: Sheet, table: Table, labels: Collection[str], own: str
) -> dict[str, dict[str, str]]:
    """The sheet's cells under each of the code pages that give most cells of the data."""
    rows = [entry.key.row for entry in sheet.entries if entry.key.row < table.n_rows]
    cells = table.take(rows).to_numpy(object).flat
    known = {*labels, *table.columns, *(cell for cell in cells if isinstance(cell, str))}
    known |= {f"label:{text}" for text in labels}
    readings, scores = {}, {}
    for page in CODE_PAGES + (() if own.startswith(("utf", "ascii")) else (own,)):
        # A cell that was cut short or trimmed may not decode, but a decision has to.
        texts = {cell: cell.encode("latin-1").decode(page, "replace") for cell in sheet.undecoded}
        if not any("\ufffd" in texts.get(entry.decision, "") for entry in sheet.entries):
            readings[page], scores[page] = texts, len(known.intersection(texts.values()))
    best = max(scores.values())
    return {page: texts for page, texts in readings.items() if scores[page] == best}


def _is_western(undecoded: str, western: str, sheet: Sheet) -> bool:
    """Whether a label such as café, of which the data knows nothing, is safely read as cp1252."""
    if not all(char.isascii() or char.isalpha() for char in western):
        return False
    if sheet.entries[0].key.version == 1:  # such sheets were always read so
        return True
    data = undecoded.encode("latin-1")
    guess = chardet.detect(data, include_encodings=ENCODINGS[VERSION])["encoding"]
    return data.decode(guess or WESTERN, "replace") == western
