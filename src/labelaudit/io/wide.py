"""A table with a column for each annotator, seen as a table with one label column.

That column has the name of the first annotator's, and holds the answer on which a row's annotators
agree, if they do. To relabel a row is to change all its answers. Gaps stay gaps.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from labelaudit.core.rows import Array
from labelaudit.core.series import concatenated
from labelaudit.core.strings import label_text
from labelaudit.io.compression import format_suffix
from labelaudit.io.correcting import write_corrected
from labelaudit.io.source import open_table
from labelaudit.io.table import Edits, Table
from labelaudit.io.text_file import TextTable
from labelaudit.targets.classes.label_column import compact, label_key


class WideTable(Table):
    def __init__(self, table: Table, annotators: Collection[str], gaps: Iterable[int] = ()) -> None:
        self.annotators = [name for name in table.columns if name in annotators]
        self.label = min(annotators)  # whatever the order of the columns
        super().__init__(n for n in table.columns if n not in annotators or n == self.label)
        self.whole, self._gaps = table, frozenset(gaps)
        # A bit for each annotator among the sorted columns, then the labels that mean none.
        mask = sum(1 << at for at, name in enumerate(sorted(table.columns)) if name in annotators)
        self.layout = (mask, *sorted(self._gaps))
        self.name, self.path, self.place_name = table.name, table.path, table.place_name
        self.read_options, self.notes = table.read_options, table.notes
        self.detected_options = table.detected_options
        # What tells how a table was typed or saved.
        self.frame, self.sep = getattr(table, "frame", None), getattr(table, "sep", None)

    @classmethod
    def of_layout(cls, table: Table, layout: Sequence[int]) -> "WideTable":
        mask, *gaps = layout
        if mask >> len(table.columns) or not mask:
            raise ValueError(f"{table.name} lacks columns that these decisions are about.")
        return cls(table, {n for at, n in enumerate(sorted(table.columns)) if mask >> at & 1}, gaps)

    def without_labels(self, labels: Iterable[object]) -> "WideTable":
        """The table in which these labels are gaps."""
        return WideTable(self.whole, self.annotators, map(_gap_hash, labels))

    @property
    def lengths(self) -> list[int]:
        return self.whole.lengths

    def chunks(
        self, columns: Sequence[str] | None = None, numbers: Collection[str] = ()
    ) -> Iterator[pd.DataFrame]:
        wanted = list(dict.fromkeys(self.columns if columns is None else columns))
        if self.label not in wanted:
            return self.whole.chunks(wanted, numbers)
        chunks = self.whole.chunks(list(dict.fromkeys([*wanted, *self.annotators])), numbers)
        return (self._narrowed(chunk, wanted) for chunk in chunks)

    def take(self, positions: ArrayLike) -> pd.DataFrame:
        return self._narrowed(self.whole.take(positions), self.columns)

    def places(self, positions: ArrayLike) -> Array:
        return self.whole.places(positions)

    def like(self, frame: pd.DataFrame, positions: ArrayLike | None = None) -> Any:
        return self.whole.like(frame, positions)

    def answers(self, column: str) -> pd.DataFrame:
        pieces = []
        for chunk in self.whole.chunks(self.annotators):
            found = self._answers(chunk)
            pieces.append(found.assign(row=found["row"] + chunk.index.start))
        return concatenated(pieces, ignore_index=True)

    def edited(self, column: str, edits: Edits) -> Any:
        table = self.whole
        for name, own in self._passes(edits):
            result = table.edited(name, own)
            table = open_table(result)
        return result

    def write_corrected(self, draft: Path, edits: Edits) -> None:
        """Correct one column after another, each with the check that nothing else has changed."""
        table: Any = self.whole
        if isinstance(table, TextTable):  # the later passes are told the encoding
            table.check_new_labels(edits)
        *passes, last = self._passes(edits)
        options = table.options_for_copy | {n: getattr(table, n, None) for n in ("encoding", "sep")}
        with TemporaryDirectory(dir=draft.parent, prefix=".") as folder:
            for number, (name, own) in enumerate(passes):
                copy = Path(folder, f"{number}{format_suffix(table.path)}")
                if table.path.is_dir():
                    copy.mkdir()
                write_corrected(table, copy, name, own)
                if number and table.path.is_file():
                    table.path.unlink()
                table = open_table(copy, expect=self.label, **options)
            write_corrected(table, draft, *last)

    def _passes(self, edits: Edits) -> list[tuple[str, Edits]]:
        """The edits to each column. Rows are dropped last, so that positions hold until then."""
        rows = [row for row, label in edits.items() if label is not None]
        by_column: dict[str, dict[int, Any]] = {}
        answers = self._answers(self.whole.take(rows))
        for at, name, old in answers.to_numpy(object):
            if label_key(old) != label_key(new := edits[rows[at]]):
                by_column.setdefault(name, {})[rows[at]] = new
        answered = set(answers["row"].tolist())
        if empty := [row for at, row in enumerate(rows) if at not in answered]:
            raise ValueError(
                f"Row {empty[0]} has no answer to correct, and a label in an annotator's column "
                "would be taken for theirs. Leave its decision empty, or drop it."
            )
        *passes, (name, own) = list(by_column.items()) or [(self.label, {})]
        return [*passes, (name, own | {row: None for row, x in edits.items() if x is None})]

    def _answers(self, chunk: pd.DataFrame) -> pd.DataFrame:
        """The filled cells, by their row's place in the chunk."""
        rows, labels = [], []
        for name in self.annotators:
            codes, values = compact(chunk[name])
            found = [_plain(value) for value in values.tolist()]
            filled = [bool(label_text(x).strip()) and _gap_hash(x) not in self._gaps for x in found]
            rows.append(np.flatnonzero(np.array([*filled, False])[codes]))
            labels.append(np.fromiter(found, object)[codes[rows[-1]]])
        names = np.repeat(np.array(self.annotators, object), list(map(len, rows)))
        cells = {"annotator": names, "label": np.concatenate(labels)}
        answers = pd.DataFrame(cells, dtype=object)
        answers.insert(0, "row", np.concatenate(rows))
        return answers.sort_values("row", kind="stable")

    def _narrowed(self, chunk: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
        answers = self._answers(chunk)
        codes, labels = pd.factorize(answers["label"])
        classes = pd.factorize(np.array([label_key(label) for label in labels], object))[0][codes]
        rows, agreed = answers["row"].to_numpy(), np.full(len(chunk), None, object)
        agreed[rows[::-1]] = answers["label"].to_numpy()[::-1]
        agreed[rows[1:][(np.diff(rows) == 0) & (np.diff(classes) != 0)]] = None
        narrowed = chunk[columns].copy(deep=False)
        narrowed[self.label] = pd.Series(agreed, chunk.index, object)
        return narrowed


def _plain(label: object) -> object:
    """Gaps turn a column of whole numbers into floats."""
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _gap_hash(label: object) -> int:
    return crc32(label_key(label).encode())
