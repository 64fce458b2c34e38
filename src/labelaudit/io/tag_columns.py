"""A table with a column of 0 and 1 for each tag, seen as a table with one column of lists."""

from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.records import Array
from labelaudit.io.table import Edits, Table
from labelaudit.io.wide import WideTable
from labelaudit.targets.classes.label_column import compact, label_key

ON, OFF, BLANK, OTHER = 1, 0, -1, -2
STATES = {
    **dict.fromkeys(["1", "true", "yes", "y", "x"], ON),
    **dict.fromkeys(["0", "false", "no", "n"], OFF),
    **dict.fromkeys(["", "na", "n/a", "nan", "null"], BLANK),
}
# Annotators of one question agree far more than this, on average.
MOST_CORRELATION = 0.15
PROBE_ROWS = 5000


class TagColumns(WideTable):
    """A blank is 0. A row of blanks is not labelled, unless the columns never write a 0."""

    def __init__(self, table: Table, names: Collection[str], gaps: Iterable[int] = ()) -> None:
        super().__init__(table, names)
        self.tags = self.annotators

    def look_like_tags(self) -> bool:
        """Whether the columns are on and off throughout, and cannot be answers to one question."""
        probe = self.whole.take(
            np.arange(0, self.whole.n_rows, 1 + self.whole.n_rows // PROBE_ROWS)
        )
        states = self._states(probe)
        if set(np.unique(states).tolist()) == {ON, BLANK}:
            return True  # as answers, marks and blanks would all be one class
        if not len(states) or (states < OFF).any():
            return False
        correlations = pd.DataFrame(states).corr().to_numpy()[np.triu_indices(len(self.tags), 1)]
        return bool(np.nan_to_num(correlations).mean() < MOST_CORRELATION)

    def answers(self, column: str) -> Any:
        return None

    @cached_property
    def _spellings(self) -> dict[tuple[str, int], Any]:
        """How each column most often writes on and off. Under "", how all of them do."""
        uses: Counter[tuple[str, Any]] = Counter()
        for chunk in self.whole.chunks(self.tags):
            for name in self.tags:
                codes, cells = compact(chunk[name])
                for cell, n in zip(cells.tolist(), np.bincount(codes + 1)[1:], strict=True):
                    if _state(cell) == OTHER:
                        raise ValueError(
                            f"Column {name!r} holds {cell!r:.40}, but a column for a tag must "
                            "hold 0 and 1, or yes and no."
                        )
                    uses.update({(name, cell): n, ("", cell): n})
        return {(name, _state(cell)): cell for (name, cell), _ in reversed(uses.most_common())}

    def _passes(self, edits: Edits) -> list[tuple[str, Edits]]:
        rows = [row for row, tags in edits.items() if tags is not None]
        by_column: dict[str, dict[int, Any]] = {}
        for row, states in zip(rows, self._states(self.whole.take(rows)), strict=True):
            if unknown := set(edits[row]) - set(self.tags):
                raise ValueError(f"The tag {min(unknown)!r} has no column. Add one to the table.")
            unlabelled = (states == BLANK).all() and ("", OFF) in self._spellings
            for name, state in zip(self.tags, states, strict=True):
                wanted = ON if name in edits[row] else OFF
                if unlabelled or (state == ON) != (wanted == ON):
                    usual = self._spellings.get(("", wanted), self._blank(name))
                    by_column.setdefault(name, {})[row] = self._spellings.get((name, wanted), usual)
        *passes, (name, own) = list(by_column.items()) or [(self.label, {})]
        return [*passes, (name, own | {row: None for row, x in edits.items() if x is None})]

    def _blank(self, name: str) -> Any:
        """An empty cell that leaves the column's type as it is."""
        return "" if isinstance(self._spellings.get((name, ON)), str) else pd.NA

    def _states(self, chunk: pd.DataFrame) -> Array:
        pieces = (compact(chunk[name]) for name in self.tags)
        found = [np.array([*map(_state, cells.tolist()), BLANK])[codes] for codes, cells in pieces]
        return np.column_stack(found)

    def _narrowed(self, chunk: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
        states = self._states(chunk)
        cells = np.fromiter(
            (list(compress(self.tags, on)) for on in (states == ON).tolist()), object
        )
        if ("", OFF) in self._spellings:
            cells[(states == BLANK).all(axis=1)] = None
        narrowed = chunk[columns].copy(deep=False)
        narrowed[self.label] = pd.Series(cells, chunk.index, object)
        return narrowed


def _state(cell: object) -> int:
    return STATES.get(label_key(cell), OTHER)
