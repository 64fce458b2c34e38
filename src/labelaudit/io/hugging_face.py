"""A Hugging Face `Dataset`, which is known by its methods so that the package is not needed."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelaudit.io.arrow import edit_arrow
from labelaudit.io.frames import FrameTable
from labelaudit.io.table import Edits, as_frame, chunk_rows, new_cells, row_width, rows_left


def is_dataset(source: object) -> bool:
    return hasattr(source, "with_format") and hasattr(source, "features")


class DatasetTable(FrameTable):
    """A `ClassLabel` is read as its names, also inside a list."""

    def __init__(self, dataset: Any) -> None:
        if not hasattr(dataset, "num_rows"):
            raise TypeError("A streamed dataset cannot be audited. Load it with streaming=False.")
        super().__init__(dataset.column_names)
        self._dataset = dataset
        self._rows = dataset.with_format("arrow")  # which, unlike its `data`, knows of a shuffle
        self._stored_names = dict(zip(self.columns, dataset.column_names, strict=True))

    def cells(self, column: str, rows: list[int]) -> list[Any]:
        return self._named(self._rows[rows])[column].to_pylist() if rows else []

    def edited(self, column: str, edits: Edits) -> Any:
        info, stored = deepcopy(self._dataset.info), self._stored_names[column]
        new = new_cells(edits)
        if (classes := _class_label(info.features[stored])) is not None:
            names = list(classes.names)
            new = {row: _numbered(label, names) for row, label in new.items()}
            feature = info.features[stored]
            if feature is classes:
                info.features[stored] = type(classes)(names=names)
            else:
                info.features[stored] = type(feature)(type(classes)(names=names))
        whole = self._rows[:].replace_schema_metadata()
        rows = edit_arrow(whole, self.columns.index(column), new, rows_left(len(whole), edits))
        result = type(self._dataset)(rows, info=info, split=self._dataset.split)
        shown = self._dataset.format
        result.set_format(
            shown["type"], shown["columns"], shown["output_all_columns"], **shown["format_kwargs"]
        )
        return result

    def _blocks(self, columns: Sequence[str] | None) -> Iterator[pa.Table]:
        size = chunk_rows(row_width(as_frame(self._rows[:1])))
        for start in range(0, self._dataset.num_rows, size):
            yield self._named(self._rows[start : start + size])

    def _named(self, rows: pa.Table) -> pa.Table:
        features = self._dataset.features
        columns = [_with_names(rows[name], features[name]) for name in self._stored_names.values()]
        return pa.table(columns, self.columns)


def _class_label(feature: Any) -> Any:
    inner = getattr(feature, "feature", feature)
    return inner if hasattr(inner, "int2str") else None


def _with_names(cells: pa.ChunkedArray, feature: Any) -> pa.ChunkedArray | pa.Array:
    classes = _class_label(feature)
    if classes is None:
        return cells
    if classes is not feature:
        named = [x and [classes.names[n] for n in x if n >= 0] for x in cells.to_pylist()]
        return pa.array(named, pa.list_(pa.string()))
    # -1 stands for no label.
    return pa.array(classes.names, pa.string()).take(pc.if_else(pc.less(cells, 0), None, cells))


def _numbered(label: Any, names: list[str]) -> object:
    """A label's number, or a list's numbers. A new label is added to `names`."""
    if isinstance(label, list | np.ndarray):
        return [_numbered(item, names) for item in label]
    if label not in names:
        names.append(label)
    return names.index(label)
