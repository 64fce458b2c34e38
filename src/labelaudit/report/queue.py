"""The rows that the page offers for review: as many as fit in its size."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from jinja2.utils import htmlsafe_json_dumps

from labelaudit.core.rows import Array
from labelaudit.core.strings import is_list, label_text, shorten
from labelaudit.report.audit_view import AuditView
from labelaudit.report.overview import levels
from labelaudit.report.thumbnails import Thumbnails
from labelaudit.review.keys import row_keys

SIMILAR, CANDIDATES = 3, 12
MAX_COLUMNS = 40
# Characters of a cell and pixels of a thumbnail: for a row under review, and for a similar one.
CHARS, SIMILAR_CHARS = 4000, 300
SIDE, SIMILAR_SIDE = 224, 112
# A column whose cells are longer than this on average is set as prose, not in the grid.
PROSE_CHARS = 30


def as_json(value: Any) -> str:
    """JSON that is safe inside a script element."""
    return htmlsafe_json_dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def as_bytes(text: str) -> bytes:
    return text.encode(errors="replace")  # a file name may hold half a character


def choose_columns(audit: AuditView, asked: Any, images: str | None) -> tuple[list[str], list[str]]:
    """The columns to show, and those left out. Ones that the audit was told to ignore stay out."""
    table = audit.columns[audit.columns["column"] != audit.label]
    if asked is None:
        ignored = table["column"].isin(audit.ignored)
        fit = table[~ignored & (table["role"] != "embedding")]
        kept = fit.sort_values("used", ascending=False, kind="stable").head(MAX_COLUMNS)
        shown = kept.sort_index()["column"].tolist()
    else:
        names = map(audit.table.column, [asked] if isinstance(asked, str) else asked)
        shown = [name for name in dict.fromkeys(names) if name != audit.label]
    present = {*shown, images}
    return shown, [name for name in table["column"] if name not in present]


class Queue:
    """`items` to review, worst first, and the `rows` that they show, by position."""

    def __init__(self, audit: AuditView, columns: list[str], images: str | None) -> None:
        self.audit, self.columns, self.images = audit, columns, images
        self.thumbnails = None if images is None else Thumbnails(audit.table.path)
        self.items: list[dict[str, Any]] = []
        self.rows: dict[int, dict[str, Any]] = {}

    def fill(self, positions: Array, budget: float) -> None:
        """Take rows from `positions`, with their similar rows, until `budget` bytes are used."""
        if not len(positions):
            return
        items = list(self._items(positions))
        needed = np.unique([position for item in items for position in _shown_by(item)])
        names = [*self.columns, *([self.images] if self.images else [])]
        cells = self.audit.data(needed)[names].to_numpy(dtype=object)
        places, queued = self.audit.table.places(needed), set(positions.tolist())
        for item in items:
            new = [position for position in _shown_by(item) if position not in self.rows]
            rows = {
                position: self._row(position, int(places[at]), cells[at], position in queued)
                for position, at in zip(new, np.searchsorted(needed, new), strict=True)
            }
            budget -= len(as_bytes(as_json([item, rows])))
            if budget < 0:
                break
            self.items.append(item)
            self.rows |= rows

    def fields(self) -> list[dict[str, Any]]:
        """The shown columns, in the order of each row's `cells`."""
        text = set(self.audit.columns.query("role == 'text'")["column"])
        fields = []
        for at, name in enumerate(self.columns):
            lengths = [len(row["cells"][at]) for row in self.rows.values() if row["cells"][at]]
            long = sum(lengths) > PROSE_CHARS * len(lengths)
            prose = name != self.images and (name in text or long)
            fields.append({"name": shorten(name, 100), "prose": prose})
        return fields

    def _items(self, positions: Array) -> Iterator[dict[str, Any]]:
        audit = self.audit
        results = audit.results(positions)
        suggested = results["alternative_label"].tolist()
        keys = row_keys(audit.table, audit.label, positions, suggested)
        similar = _similar(audit, positions)
        level = levels(audit.auditor)
        for position, key, result in zip(
            positions.tolist(), keys, results.itertuples(), strict=True
        ):
            yield {
                "position": position,
                "key": key,
                "given": int(audit.given[position]),
                "suggested": int(audit.alternatives[position]),
                "suspicion": round(result.suspicion, 3),
                "level": int(level[position]),
                "reason": shorten(result.reason, 600),
                "cited": [at for at, name in enumerate(self.columns) if name in result.cited],
                "similar": [similar[position, "given"], similar[position, "suggested"]],
            }

    def _row(self, position: int, place: int, cells: Array, queued: bool) -> dict[str, Any]:
        chars, side = (CHARS, SIDE) if queued else (SIMILAR_CHARS, SIMILAR_SIDE)
        shown = [shorten(_cell_text(cell), chars) for cell in cells[: len(self.columns)]]
        row: dict[str, Any] = {"place": place, "cells": shown}
        if self.audit.auditor.flagged_[position]:
            row["flagged"] = True
        if self.thumbnails:
            row["image"] = self.thumbnails.read(_cell_text(cells[-1]), side)
        return row


def _similar(audit: AuditView, positions: Array) -> dict[tuple[int, str], list[int]]:
    """Similar rows by position and side. Flagged ones are a last resort, as they may mislead."""
    found = audit.similar(positions, CANDIDATES)
    found["flagged"] = audit.auditor.flagged_[found["neighbour"]]
    best = found.sort_values("flagged", kind="stable").groupby(["position", "side"]).head(SIMILAR)
    similar = defaultdict(list)
    for position, side, neighbour in best[["position", "side", "neighbour"]].to_numpy(object):
        similar[position, side].append(neighbour)
    return similar


def _shown_by(item: dict[str, Any]) -> list[int]:
    return [item["position"], *item["similar"][0], *item["similar"][1]]


def _cell_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float | np.floating) and cell == cell:
        number = float(cell)
        return f"{number:.0f}" if number.is_integer() and abs(number) < 1e16 else f"{number:.7g}"
    if is_list(cell):
        return ", ".join(map(_cell_text, cell[:CHARS]))
    if isinstance(cell, pd.Timestamp):
        return str(cell).removesuffix(" 00:00:00")
    return label_text(cell) if pd.api.types.is_scalar(cell) else str(cell)
