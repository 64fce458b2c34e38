"""Any number of tags for each row."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, ClassVar, Self

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from labelaudit.core.records import Array
from labelaudit.core.rows import is_dask
from labelaudit.targets.classes.class_target import MISSING, ClassTarget
from labelaudit.targets.regressed import Fits, RegressedTarget
from labelaudit.targets.tags.swaps import NO_TAG
from labelaudit.targets.tags.tag_form import TagForm, as_tuple, is_collection
from labelaudit.targets.tags.tag_noise import TagDoubts, TagNoise

# How tags go together is a matrix with a cell for every pair.
MAX_TAGS = 5000


@dataclass(frozen=True)
class MatrixForm:
    """Tags that came as a matrix of 0 and 1."""

    is_sparse: bool
    dtype: Any


@dataclass(frozen=True)
class TagTarget(RegressedTarget):
    """The `Target` with a set of tags for each row.

    Attributes
    ----------
    tags : list
    encoded : ndarray of shape (n,)
        A sorted tuple of places in `tags` for each row, or None if the row was not labelled.
    """

    tags: list[Any]
    form: TagForm | MatrixForm
    key: Callable[[Any], Hashable] = str  # what the spellings of a tag share
    kind: ClassVar[str] = "tags"
    # A wrong tag pulls a fit little, and to distrust its row would lose the row's right tags.
    second_round: ClassVar[bool] = False

    @classmethod
    def parse(cls, labels: Any, n_rows: int) -> "TagTarget":
        """Encode lists, joined text or a matrix. A target passes through."""
        if isinstance(labels, TagTarget):
            return labels
        if labels is None:
            raise ValueError("This requires y to be passed, but the target y is None.")
        labels = labels.compute() if is_dask(labels) else labels
        found = _of_matrix(labels) if _is_matrix(labels) else cls.of_cells(_cells(labels))
        if len(found) != n_rows:
            raise ValueError(
                f"Inconsistent numbers of samples: X has {n_rows} rows but y has {len(found)}."
            )
        return found

    @classmethod
    def of_cells(
        cls,
        cells: Sequence[Hashable],
        key: Callable[[Any], Hashable] = str,
        form: TagForm | None = None,
    ) -> "TagTarget":
        """Tags with one `key` are one tag, under their most frequent spelling."""
        counts = Counter(cell for cell in cells if cell is not None)
        form = form or TagForm.of(list(counts))
        split = {cell: form.split(cell) for cell in counts}
        uses: Counter[Any] = Counter()
        for cell, count in counts.items():
            uses.update(dict.fromkeys(split[cell], count))
        keys = {tag: key(tag) for tag in uses}
        spelt = {keys[tag]: tag for tag in sorted(uses, key=lambda tag: (uses[tag], str(tag)))}
        tags = sorted(spelt.values(), key=lambda tag: (isinstance(tag, str), tag))
        places = {keys[tag]: place for place, tag in enumerate(tags)}
        sets = {cell: tuple(sorted({places[keys[t]] for t in split[cell]})) for cell in counts}
        return cls(objects(sets.get(cell) for cell in cells), tags, form, key)

    def parse_more(self, labels: Any, n_rows: int) -> Self:
        """Encode other rows' labels with these tags. One that the fit never saw is left out."""
        if isinstance(labels, TagTarget) or _is_matrix(labels) or isinstance(self.form, MatrixForm):
            more = TagTarget.parse(labels, n_rows)
            if more.tags != self.tags:
                raise ValueError(
                    f"y must have the {len(self.tags)} tags of the fit, in that order."
                )
            return self.with_encoded(more.encoded)
        cells, places = _cells(labels), {self.key(tag): at for at, tag in enumerate(self.tags)}
        if len(cells) != n_rows:
            raise ValueError(f"X has {n_rows} rows but y has {len(cells)}.")
        sets = {
            cell: tuple(sorted({places.get(self.key(t), -1) for t in self.form.split(cell)} - {-1}))
            for cell in set(cells) - {None}
        }
        return self.with_encoded(objects(map(sets.get, cells)))

    def checked(self, weights: Array) -> Self:
        """Refuse tags that no audit could compare."""
        inside = self[(weights > 0) & self.labelled]
        if not len(inside):
            raise ValueError("No row has a label: every entry of y is missing or NaN.")
        if len(set(inside.encoded)) == 1:
            raise ValueError(
                f"All {len(inside)} samples have the same tags, so there is only one class of "
                "rows; an audit needs at least two."
            )
        if len(self.tags) > MAX_TAGS:
            raise ValueError(
                f"There are {len(self.tags):,} tags; the limit is {MAX_TAGS:,}. Drop the rarest."
            )
        return self

    @property
    def names(self) -> list[str]:
        return list(map(str, self.tags))

    @property
    def separator(self) -> str:
        """What no tag can hold, since it stands between them; or ""."""
        return self.form.separator if isinstance(self.form, TagForm) and not self.form.quote else ""

    @property
    def codes(self) -> Array:
        return self.as_classes().codes

    @property
    def n_outputs(self) -> int:
        return len(self.tags)

    def matrix(self) -> sparse.csr_array:
        """The (n, k) indicators."""
        sets = [tags or () for tags in self.encoded.tolist()]
        starts = np.append(0, np.cumsum(list(map(len, sets)), dtype=np.int64))
        places = np.fromiter(chain.from_iterable(sets), np.int32, starts[-1])
        ones = np.ones(len(places), np.float32)
        return sparse.csr_array((ones, places, starts), (len(sets), len(self.tags)))

    def counts(self) -> Array:
        return np.bincount(self.matrix().indices, minlength=len(self.tags))

    def sketch(self, max_columns: int) -> Array:
        """The indicators; of more tags than `max_columns`, their principal components."""
        Y = self.matrix().astype(float)
        if Y.shape[1] <= max_columns:
            return Y.toarray()
        means = Y.mean(axis=0)
        covariance = (Y.T @ Y).toarray() / Y.shape[0] - np.outer(means, means)
        return Y @ np.linalg.eigh(covariance)[1][:, -max_columns:]

    def as_classes(self, encoded: Array | None = None) -> ClassTarget:
        """A class for each set of tags that some row has."""
        sets = sorted(set(self.encoded.tolist()) - {None})
        places, names = {tags: place for place, tags in enumerate(sets)}, self.names
        wanted = (self.encoded if encoded is None else encoded).tolist()
        codes = np.array([places.get(tags, MISSING) for tags in wanted], np.int32)
        return ClassTarget(objects("|".join([names[t] for t in tags]) for tags in sets), codes)

    def with_mistakes(self, positions: Array, rng: np.random.Generator) -> Self:
        """Half of these rows lose a tag, and the others gain one, or lose it if they have it."""
        encoded, draws = self.encoded.copy(), rng.random((len(positions), 2)).tolist()
        for position, (way, which) in zip(positions.tolist(), draws, strict=True):
            tags = encoded[position]
            among = tags if tags and way < 0.5 else range(len(self.tags))
            encoded[position] = tuple(sorted({*tags} ^ {among[int(which * len(among))]}))
        return self.with_encoded(encoded)

    def first_trust(self) -> Array:
        return np.ones(len(self))

    def fit_noise(self, fits: Fits, weights: Array, trust: Array) -> TagNoise:
        return TagNoise.fit(fits, self, weights, trust)

    def mistakes(self, found: TagDoubts) -> tuple[Array, Array]:
        """Each row's worst tag, and whether the row has it."""
        worst = found.changes[:, 0]
        return worst, self.matrix()[np.arange(len(self)), worst] > 0

    def switched(self, changes: Array) -> Array:
        """The encoded labels, with each row's `changes` switched on or off."""
        pairs = zip(self.encoded.tolist(), changes.tolist(), strict=True)
        return objects(
            tuple(sorted({*(tags or ())} ^ {*changed} - {NO_TAG})) for tags, changed in pairs
        )

    def differences(self, other: Array) -> tuple[Array, Array]:
        """For each row, the tags that `other` encoded labels add, and those that they take away."""
        added, taken = (objects([] for _ in other) for _ in range(2))
        for row in np.flatnonzero(self.encoded != other).tolist():
            old, new = set(self.encoded[row] or ()), set(other[row] or ())
            added[row], taken[row] = self._named(sorted(new - old)), self._named(sorted(old - new))
        return added, taken

    def decode(self, encoded: Array) -> Any:
        """Encoded labels in the form in which they came."""
        if isinstance(self.form, TagForm):
            return self.show(encoded).to_numpy()
        Y = self.with_encoded(encoded).matrix().astype(self.form.dtype)
        return Y if self.form.is_sparse else Y.toarray()

    def show(self, encoded: Array) -> pd.Series:
        join = self.form.join if isinstance(self.form, TagForm) else list
        cells = (None if tags is None else join(self._named(tags)) for tags in encoded.tolist())
        return pd.Series(objects(cells), dtype=object)

    def _named(self, places: Iterable[int]) -> list[Any]:
        return [self.tags[place] for place in places]


def objects(items: Iterable[Any]) -> Array:
    """A vector of objects, which numpy would not make of tuples of one length."""
    return np.fromiter(items, dtype=object)


def _is_matrix(labels: Any) -> bool:
    if isinstance(labels, list | tuple):
        # Lists of tags that are all 0 or 1, and of one length, are the rows of a matrix.
        rows = all(is_collection(row) and len(row) == len(labels[0]) > 1 for row in labels)
        return rows and len(labels) > 0 and all(cell in (0, 1) for row in labels for cell in row)
    return len(getattr(labels, "shape", ())) == 2


def _cells(labels: Any) -> list[Any]:
    column = nw.from_native(labels, series_only=True, pass_through=True)
    cells = column.to_list() if column is not labels else labels
    cells = cells if isinstance(cells, list | tuple) else np.asarray(cells).tolist()
    found = [as_tuple(c) if is_collection(c) else None if pd.isna(c) else c for c in cells]
    if any(isinstance(cell, float) and not cell.is_integer() for cell in found):
        raise ValueError(
            "Unknown label type: y is continuous, and not tags. Use RegressionAuditor."
        )
    return found


def _of_matrix(labels: Any) -> TagTarget:
    if sparse.issparse(labels):
        Y = sparse.csr_array(labels, copy=True)
        blank: Any
        cells, blank = Y.data, np.zeros(Y.shape[0], bool)
    else:
        Y = np.asarray(labels)
        gaps = pd.isna(Y) if Y.dtype.kind in "fO" else np.zeros((len(Y), 1), bool)
        blank = gaps.all(axis=1)
        cells = Y = np.where(blank[:, None], 0, Y) if blank.any() else Y
    if not ((cells == 0) | (cells == 1)).all():
        raise ValueError(
            "A matrix of tags must hold only 0 and 1. For a row that was not labelled, make the "
            "whole row NaN."
        )
    Y = Y.astype(np.int8) if Y.dtype == object else Y
    encoded = _sets(Y)
    encoded[blank] = None
    names = getattr(labels, "column_names", getattr(labels, "columns", range(Y.shape[1])))
    return TagTarget(encoded, list(names), MatrixForm(sparse.issparse(labels), Y.dtype))


def _sets(Y: Any) -> Array:
    Y = sparse.csr_array(Y != 0)
    Y.sort_indices()
    places = Y.indices.tolist()
    return objects(tuple(places[start:end]) for start, end in pairwise(Y.indptr.tolist()))
