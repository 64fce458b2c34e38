"""JSON Lines files: one object on each line."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.io.arrow import typed_column
from labelaudit.io.table import Progress, unique_names
from labelaudit.io.text_file import BLOCK_CHARS, TextTable

BETWEEN_TOKENS = re.compile(r"\s*[{:,]?\s*")


class JsonLinesTable(TextTable):
    """The columns are the keys of all lines, so opening the file reads it once."""

    suffixes = (".jsonl", ".ndjson", ".json")

    def __init__(
        self, path: Path, progress: Progress | None, encoding: str | None, version: int
    ) -> None:
        super().__init__(path, progress, encoding, version)
        self._keys: dict[str, None] = {}
        widths = self.map(lambda chunk: chunk.shape[1])
        if not widths:
            raise ValueError(f"{self.name} is empty.")
        if widths[0] != widths[-1]:
            self._kept = None  # early chunks lack the keys that came later

    def _edited(self, lines: list[str], line: int, column: str, label: object) -> str:
        key = list(self._keys)[self.columns.index(column)]
        return ("" if label is None else _relabelled(lines[0], key, label)) + "".join(lines[1:])

    def _read(self) -> Iterator[tuple[pd.DataFrame, Array, float]]:
        rows, places, size = [], [], 0
        with self._open() as file:
            for number, line in enumerate(iter(lambda: self._line(file), ""), 1):
                if line.strip():
                    rows.append(self._parse(line, number))
                    places.append(number)
                    size += len(line)
                if size > BLOCK_CHARS:
                    yield self._frame(rows), np.array(places), self._share(file)
                    rows, places, size = [], [], 0
        if rows:
            yield self._frame(rows), np.array(places), 1.0

    def _parse(self, line: str, number: int) -> dict[str, Any]:
        try:
            if isinstance(row := json.loads(line), dict):
                return row
            problem = "not an object"
        except (ValueError, RecursionError) as error:
            problem = getattr(error, "msg", str(error))
        expected = "JSON Lines, one object on each line"
        raise ValueError(f"{self.name}, line {number} is not {expected}: {problem}.")

    def _frame(self, rows: list[dict[str, Any]]) -> pd.DataFrame:
        self._keys.update(dict.fromkeys(key for row in rows for key in row))
        self.columns = unique_names(self._keys)
        names = zip(self.columns, self._keys, strict=True)
        return pd.DataFrame(
            {name: typed_column([row.get(key) for row in rows]) for name, key in names}
        )


def _relabelled(line: str, key: str, label: object) -> str:
    """The line with the value of one top-level key replaced or added."""
    new, decoder = json.dumps(label, ensure_ascii=line.isascii()), json.JSONDecoder()
    tokens, end = [], 0
    while line[start := BETWEEN_TOKENS.match(line, end).end()] != "}":  # type: ignore[union-attr]
        token, end = decoder.raw_decode(line, start)
        tokens.append((token, start, end))
    spans = {name[0]: value[1:] for name, value in zip(tokens[::2], tokens[1::2], strict=True)}
    if key in spans:
        return line[: spans[key][0]] + new + line[spans[key][1] :]
    return f"{line[:start]}{', ' * bool(spans)}{json.dumps(key)}: {new}{line[start:]}"
