"""The rows that the page offers for review: as many as fit in its size."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.core.strings import is_list, label_text, shorten
from labelaudit.io.image_cells import caption, needs_caption
from labelaudit.report.answer_data import item_answers
from labelaudit.report.audit_view import AuditView, Topic
from labelaudit.report.number_data import number_item
from labelaudit.report.overview import levels
from labelaudit.report.rendering import as_bytes, as_json
from labelaudit.report.tag_data import set_name, tag_item
from labelaudit.report.thumbnails import Thumbnails
from labelaudit.review.keys import row_keys

ITEM_DETAILS = {"number": number_item, "tags": tag_item}
SIMILAR, CANDIDATES = 3, 12
MAX_COLUMNS = 40
# Characters of a cell and pixels of a thumbnail: for a row under review, and for a similar one.
CHARS, SIMILAR_CHARS = 4000, 300
SIDE, SIMILAR_SIDE = 224, 112
# A column whose cells are longer than this on average is set as prose, not in the grid.
PROSE_CHARS = 30
# Each list but the queue takes at most this share of the page.
TOPIC_SHARE, SPOT_CHECK_SHARE = 0.04, 0.15
# A larger set of near-copies makes several items.
MAX_SET = 200
# An item of the spot check holds nothing that would lead the reviewer.
BLIND = {
    "suggested": "",
    "suspicion": 0,
    "level": 0,
    "reason": "",
    "cited": [],
    "similar": [[], []],
}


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
    """The `topics` with their items to review, and the `rows` that they show, by position.

    An item is a row, or a set of near-copies. Its `keys` pair each row with its key.
    """

    def __init__(self, audit: AuditView, columns: list[str], images: str | None) -> None:
        self.audit, self.columns, self.images = audit, columns, images
        self.thumbnails = None if images is None else Thumbnails(audit.table.image_files)
        self.topics: dict[str, dict[str, Any]] = {"queue": {"total": 0, "items": []}}
        self.rows: dict[int, dict[str, Any]] = {}

    @property
    def n_queued(self) -> int:
        return sum(len(item["keys"]) for item in self.topics["queue"]["items"])

    def data(self) -> dict[str, Any]:
        return {"fields": self.fields(), "topics": self.topics, "rows": self.rows}

    def fill(self, topics: list[Topic], budget: float) -> None:
        """Take items with the rows that they show, until `budget` bytes are used."""
        self.topics = {topic.name: {"total": topic.n_rows, "items": []} for topic in topics}
        items = self._items(topics)
        needed = np.unique([position for _, item in items for position in _shown_by(item)])
        if not len(needed):
            return
        names = [*self.columns, *([self.images] if self.images else [])]
        cells = self.audit.data(needed)[names].to_numpy(dtype=object)
        places = self.audit.table.places(needed)
        queued = {position for _, item in items for position, _ in item["keys"]}

        def take(name: str, room: float) -> float:
            """Add a topic's items for as long as they fit, and return their size."""
            used = 0
            for item in (item for topic, item in items if topic == name):
                new = [position for position in _shown_by(item) if position not in self.rows]
                rows = {
                    position: self._row(position, int(places[at]), cells[at], position in queued)
                    for position, at in zip(new, np.searchsorted(needed, new), strict=True)
                }
                self._add_images(rows, cells[np.searchsorted(needed, list(rows)), -1:], queued)
                size = len(as_bytes(as_json([item, rows])))
                if used + size > room:
                    break
                used += size
                self.topics[name]["items"].append(item)
                self.rows |= rows
            return used

        shares = {name: SPOT_CHECK_SHARE if name == "spot" else TOPIC_SHARE for name in self.topics}
        used = sum(take(name, shares[name] * budget) for name in shares if name != "queue")
        take("queue", budget - used)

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

    def _items(self, topics: list[Topic]) -> list[tuple[str, dict[str, Any]]]:
        """Each item with its topic's name. The first row of a set speaks for the others."""
        sets = [
            (topic, rows[start : start + MAX_SET])
            for topic in topics
            for rows in topic.sets
            for start in range(0, len(rows), MAX_SET)
        ]
        if not sets:
            return []
        audit, sizes = self.audit, [len(rows) for _, rows in sets]
        firsts = [rows[0] for _, rows in sets]
        results = audit.results(np.unique(firsts))
        about = {entry["position"]: entry for entry in self._about(results)}
        suggested = results["alternative_label"].loc[firsts]
        positions = np.concatenate([rows for _, rows in sets])
        given = results["given_label"].loc[firsts].repeat(sizes).tolist()
        accepted = suggested.repeat(sizes).tolist()
        keys = iter(row_keys(audit.table, audit.label, positions, accepted, audit.kind, given))
        stamped = {
            topic.name: iter(topic.stamp([next(keys) for rows in topic.sets for _ in rows]))
            for topic in topics
        }
        items = []
        for topic, rows in sets:
            item = about[rows[0]] | (BLIND if topic.name == "spot" else {})
            item["keys"] = [[position, next(stamped[topic.name])] for position in rows]
            if rivals := topic.rivals.get(rows[0]):
                labels = _given_labels(audit, rivals)
                item["rivals"] = list(zip(rivals, labels, strict=True))
            items.append((topic.name, item))
        if getattr(audit.auditor, "crowd_", None) is not None:
            answers = item_answers(audit, firsts, suggested.tolist(), topics[0])
            for (name, item), (_, rows), found in zip(items, sets, answers, strict=True):
                if name != "spot" and set(rows) <= {answer[3] for answer in found}:
                    item["answers"] = found
        twins = self._twins(np.unique(firsts))
        for name, item in items:
            if name != "spot" and item["position"] in twins:
                item["twin"] = twins[item["position"]]
        return items

    def _twins(self, positions: Array) -> dict[int, dict[str, Any]]:
        """The row of the reference that each of these rows repeats, if any."""
        if (twins := self.audit.twins(positions)) is None or twins.found.empty:
            return {}
        table, wanted = twins.table, twins.found["position"].to_numpy(np.int64)
        try:
            cells, places = table.take(wanted), table.places(wanted)
        except (OSError, ValueError):  # a kept audit may outlive its file. The reason still says
            return {}
        cells = cells.rename(
            columns={n: o for n in cells for o in self.columns if o.casefold() == n.casefold()}
        )
        shown = cells.reindex(columns=[*self.columns, self.images]).to_numpy(dtype=object)
        urls: list[str | None] = [None] * len(shown)
        if self.thumbnails:
            urls = Thumbnails(table.image_files).read([(row[-1], SIMILAR_SIDE) for row in shown])
        found = twins.found
        rows = zip(found.index.tolist(), found["label"], places, shown, urls, strict=True)
        return {
            position: {
                "place": f"{table.place_name} {place}",
                "label": label_text(label),
                "cells": [shorten(_cell_text(cell), SIMILAR_CHARS) for cell in row[:-1]],
                "image": url,
            }
            for position, label, place, row, url in rows
        }

    def _about(self, results: pd.DataFrame) -> Iterator[dict[str, Any]]:
        """What the audit says of each row."""
        similar = _similar(self.audit, results.index.to_numpy())
        level, details = levels(self.audit.auditor), ITEM_DETAILS.get(self.audit.kind)
        for position, result in zip(results.index.tolist(), results.itertuples(), strict=True):
            yield {
                "position": position,
                "given": label_text(result.given_label),
                "suggested": label_text(result.alternative_label),
                "suspicion": round(result.suspicion, 3),
                "level": int(level[position]),
                "reason": shorten(result.reason, 600),
                "cited": [at for at, name in enumerate(self.columns) if name in result.cited],
                "similar": [similar[position, "given"], similar[position, "suggested"]],
            } | (details(self.audit, position) if details else {})

    def _row(self, position: int, place: int, cells: Array, queued: bool) -> dict[str, Any]:
        chars = CHARS if queued else SIMILAR_CHARS
        shown = [shorten(_cell_text(cell), chars) for cell in cells[: len(self.columns)]]
        row: dict[str, Any] = {"place": place, "cells": shown}
        if self.audit.auditor.flagged_[position]:
            row["flagged"] = True
        return row

    def _add_images(self, rows: dict[int, dict[str, Any]], cells: Array, queued: set[int]) -> None:
        if self.thumbnails is None:
            return
        sides = [SIDE if position in queued else SIMILAR_SIDE for position in rows]
        urls = self.thumbnails.read(list(zip(cells.flat, sides, strict=True)))
        for row, url in zip(rows.values(), urls, strict=True):
            row["image"] = url


def _given_labels(audit: AuditView, positions: list[int]) -> list[str]:
    if audit.kind == "tags":
        return [set_name(audit, tags) for tags in audit.given[positions]]
    return list(map(label_text, audit.auditor.target_.show(audit.given[positions]).tolist()))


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
    own = [position for position, _ in [*item["keys"], *item.get("rivals", [])]]
    return [*own, *item["similar"][0], *item["similar"][1]]


def _cell_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if needs_caption(cell):
        return caption(cell)
    if isinstance(cell, float | np.floating) and cell == cell:
        number = float(cell)
        return f"{number:.0f}" if number.is_integer() and abs(number) < 1e16 else f"{number:.7g}"
    if is_list(cell):
        return ", ".join(map(_cell_text, cell[:CHARS]))
    if isinstance(cell, pd.Timestamp):
        return str(cell).removesuffix(" 00:00:00")
    return label_text(cell) if pd.api.types.is_scalar(cell) else str(cell)
