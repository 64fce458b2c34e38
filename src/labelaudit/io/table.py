"""What every source of rows has in common."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from labelaudit.core.rows import Array
from labelaudit.core.series import concatenated
from labelaudit.core.strings import nearest
from labelaudit.io.annotation_tools import bookkeeping_columns
from labelaudit.io.arrow import edit_column, pandas_column
from labelaudit.io.image_cells import ImageFiles, held_size

R = TypeVar("R")
Progress = Callable[[str, float | None], None]
# New labels by row position. `None` drops the row, and `pd.NA` empties its cell.
Edits = Mapping[int, Any]
# Some rows as a format reads them. Arrow's are converted only as far as they are wanted.
Batch: TypeAlias = pd.DataFrame | pa.Table

MAX_COLUMNS = 50_000
CHUNK_ROWS = 100_000
CHUNK_CELLS = 8_000_000


class Table:
    """Rows that can be read any number of times, as pandas chunks that must not be changed."""

    name = "table"
    path: Path | None = None
    origin: object = None  # what to open again, for another version
    place_name = "row"
    is_dask = False
    records: Sequence[str] = ()  # the top-level names, if the columns are their nested fields
    layout: tuple[int, ...] = ()  # for keys: which columns make the label, if several do
    image_column: str | None = None  # of a folder of images
    skipped: Mapping[str, str] = {}  # its files that are no rows, with the reason
    version = 2  # of the review sheets whose keys fit the table as it is read

    def __init__(self, names: Iterable[object]) -> None:
        self.columns = unique_names(names)
        self.fingerprints: dict[str, Any] = {}  # by label column
        # The encoding, sep, sheet and header that were asked for.
        self.read_options: dict[str, Any] = {}
        # Those that were told from the cells, and so might not be in a corrected copy.
        self.detected_options: dict[str, Any] = {}
        # Sentences about how the table was read, which are complete after one pass.
        self.notes: list[str] = []
        self._lengths: list[int] | None = None

    def chunks(
        self, columns: Sequence[str] | None = None, numbers: Collection[str] = ()
    ) -> Iterator[pd.DataFrame]:
        """Yield the rows in order, indexed by position. No chunk is empty.

        Text files are read faster if only some `columns` are wanted, or if the columns in
        `numbers` may come as floats wherever their cells are plain numbers with a decimal point.
        """
        for start, block in self._numbered_blocks(columns):
            chunk = as_frame(block, columns, numbers)
            chunk.index = pd.RangeIndex(start, start + len(block))
            yield chunk

    @property
    def lengths(self) -> list[int]:
        """The rows in each chunk. Costs a pass if none has been completed."""
        return self.map(len, columns=[]) if self._lengths is None else self._lengths

    @property
    def n_rows(self) -> int:
        return sum(self.lengths)

    @property
    def bookkeeping(self) -> list[str]:
        """The columns in which an annotation tool keeps its ids, times, people and answers."""
        return bookkeeping_columns(self.columns)

    @property
    def options_for_copy(self) -> dict[str, Any]:
        """The options under which a corrected copy is read as this table was."""
        return self.detected_options | self.read_options

    @property
    def image_files(self) -> ImageFiles:
        """Paths in cells start from the table's folder, or else from the working folder."""
        own = [] if self.path is None else [self.path.parent, self.path]
        return ImageFiles([*filter(Path.is_dir, own), Path()])

    @property
    def for_keys(self) -> "Table":
        """The cells by which a review sheet knows the rows."""
        return self

    def describe_difference(self, first: int, last: int) -> str:
        """Where the table has changed, if the first row that differs is in this span."""
        one, other = self.describe_row(first), self.describe_row(last)
        later = f" or a later one, up to {other}" * (one != other)
        return f"the first row that differs is {one}{later}"

    def describe_row(self, row: int) -> str:
        if self.place_name == "row" or row >= self.n_rows:
            return f"row {row}"
        return f"row {row} ({self.place_name} {self.places([row])[0]})"

    def note(self, *sentences: str) -> None:
        self.notes += [sentence for sentence in sentences if sentence not in self.notes]

    def columns_under(self, name: object) -> list[str]:
        """The column that a user means by `name`, or all the fields of the record of that name."""
        wanted = str(name).strip()
        inside = [column for column in self.columns if column.startswith(f"{wanted}.")]
        if self.records and wanted not in self.columns and (inside or wanted in self.records):
            return inside
        return [self.column(name)]

    def column(self, name: object) -> str:
        """The column that a user means by `name`, whatever its case and outer spaces."""
        wanted = str(name).strip()
        if wanted in self.columns:
            return wanted
        folded = [column for column in self.columns if column.casefold() == wanted.casefold()]
        if len(folded) == 1:
            return folded[0]
        raise ValueError(f"{self.name} has no column {wanted!r}. {self._advice(wanted)}")

    def map(
        self,
        func: Callable[..., R],
        *per_row: Array,
        columns: Sequence[str] | None = None,
        numbers: Collection[str] = (),
    ) -> list[R]:
        """Call `func(chunk, *per_row)` on each chunk, with the `per_row` arrays cut to match."""
        return [
            func(chunk, *(values[chunk.index.start : chunk.index.stop] for values in per_row))
            for chunk in self.chunks(columns, numbers)
        ]

    def take(self, positions: ArrayLike) -> pd.DataFrame:
        """The rows at `positions`, in that order and indexed by them."""
        ascending, order = np.unique(np.asarray(positions, dtype=np.int64), return_inverse=True)
        if not len(ascending):
            return pd.DataFrame(columns=self.columns, index=ascending)
        pieces = [plain_columns(piece) for piece in self._pieces(ascending)]
        return concatenated(pieces).set_axis(ascending).iloc[order]

    def places(self, positions: ArrayLike) -> Array:
        """Where a person finds these rows: a line, a worksheet row, or else the position."""
        return np.asarray(positions, dtype=np.int64)

    def like(self, frame: pd.DataFrame, positions: ArrayLike | None = None) -> Any:
        """`frame` in the source's library and index. It has all rows, or those at `positions`."""
        return frame.set_axis(pd.RangeIndex(len(frame)) if positions is None else positions)

    def answers(self, column: str) -> pd.DataFrame | None:
        """If a row may hold several answers for `column`: each one's row, annotator and label."""
        return None

    def shows_percent(self, column: str) -> bool:
        """Whether the file formats `column` so that 0.32 is seen as 32%."""
        return False

    def edited(self, column: str, edits: Edits) -> Any:
        """The whole table as a frame, with `edits` made to `column`."""
        raise NotImplementedError

    def _advice(self, wanted: str) -> str:
        """What to tell someone who asks for a column that is not there."""
        return nearest(wanted, self.columns)

    def _blocks(self, columns: Sequence[str] | None) -> Iterator[Batch]:
        """Yield the rows in order, with at least these `columns`."""
        raise NotImplementedError

    def _numbered_blocks(self, columns: Sequence[str] | None = None) -> Iterator[tuple[int, Batch]]:
        lengths, start = [], 0
        for block in filter(len, self._blocks(columns)):
            yield start, block
            start += len(block)
            lengths.append(len(block))
        self._lengths = lengths

    def _pieces(self, ascending: Array) -> Iterator[pd.DataFrame]:
        for start, block in self._numbered_blocks():
            low, high = np.searchsorted(ascending, [start, start + len(block)])
            if high > low:
                yield as_frame(block.take(ascending[low:high] - start))
            if high == len(ascending):
                return


def unique_names(names: Iterable[object]) -> list[str]:
    """Column names as distinct text: a repeated `x` becomes `x.1`, a blank one `column 3`."""
    given = ["" if name is None else str(name).strip() for name in names]
    if len(given) > MAX_COLUMNS:
        raise ValueError(f"The table has {len(given):,} columns; the limit is {MAX_COLUMNS:,}.")
    reserved = set(given)
    result: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for number, name in enumerate(given, 1):
        base = candidate = name or f"column {number}"
        while candidate in result or (candidate != name and candidate in reserved):
            repeats[base] = repeats.get(base, 0) + 1
            candidate = f"{base}.{repeats[base]}"
        result[candidate] = None
    return list(result)


def chunk_rows(width: float) -> int:
    """The rows in a chunk, for rows of `width` numbers."""
    return int(np.clip(CHUNK_CELLS / max(width, 1), 256, CHUNK_ROWS))


def row_width(chunk: pd.DataFrame) -> int:
    """The numbers in the first row, counting those inside embeddings, and an image's bytes."""
    return sum(map(_cell_width, chunk.head(1).to_numpy(dtype=object).flat))


def _cell_width(cell: object) -> int:
    size = len(cell) if isinstance(cell, list) else getattr(cell, "size", 1)
    return (size if isinstance(size, int) else 1) + held_size(cell) // 8


def plain_columns(chunk: pd.DataFrame) -> pd.DataFrame:
    """The chunk without categoricals, whose categories differ from chunk to chunk."""
    return chunk.astype(dict.fromkeys(chunk.select_dtypes("category").columns, object))


def renamed(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The frame under other column names, without a copy of its cells."""
    frame = frame.copy(deep=False)
    frame.columns = pd.Index(names)
    return frame


def edit_pandas(frame: pd.DataFrame, column: int, edits: Edits) -> pd.DataFrame:
    """A copy of a pandas frame with `edits` made to the column at that position."""
    result = frame.copy(deep=False)
    result.isetitem(column, edit_series(frame.iloc[:, column], new_cells(edits)))
    return result.iloc[rows_left(len(frame), edits)]


def edit_series(cells: pd.Series, new: Mapping[int, Any]) -> pd.Series:
    """A copy of a pandas column with `new` cells, by position."""
    labels = cells.copy()
    if isinstance(labels.dtype, pd.CategoricalDtype):
        unseen = new_categories(labels, new)
        labels = labels.cat.add_categories(unseen) if unseen else labels
    if isinstance(labels.dtype, pd.ArrowDtype):
        edited = edit_column(pa.chunked_array(pa.array(labels)), new)
        labels = pd.Series(pd.arrays.ArrowExtensionArray(edited), labels.index, name=labels.name)
    elif new:
        values = np.fromiter(new.values(), object)  # a list is one cell
        labels.iloc[list(new)] = (
            values if labels.dtype == object else pd.array(values, labels.dtype)
        )
    return labels


def new_categories(cells: pd.Series, new: Mapping[int, Any]) -> list[Any]:
    """What a categorical column lacks to hold the `new` cells."""
    labels = dict.fromkeys(new.values())
    return [label for label in labels if label is not None and label not in cells.cat.categories]


def new_cells(edits: Edits) -> dict[int, Any]:
    """The edits of the rows that stay. Here, None is an empty cell."""
    return {row: None if x is pd.NA else x for row, x in edits.items() if x is not None}


def rows_left(n_rows: int, edits: Edits) -> Array:
    """The positions of the rows that `edits` do not drop."""
    return np.delete(np.arange(n_rows), [row for row, label in edits.items() if label is None])


def edits_within(edits: Edits, start: int, length: int) -> Edits:
    """The edits to one chunk, by position in that chunk."""
    return {row - start: label for row, label in edits.items() if start <= row < start + length}


def as_frame(
    block: Batch, columns: Sequence[str] | None = None, numbers: Collection[str] = ()
) -> pd.DataFrame:
    if isinstance(block, pd.DataFrame):
        return block.copy(deep=False) if columns is None else block[list(dict.fromkeys(columns))]
    names = block.column_names if columns is None else columns
    wanted = {name: pandas_column(block[name], name in numbers) for name in names}
    return pd.DataFrame(wanted, index=pd.RangeIndex(len(block)), copy=False)
