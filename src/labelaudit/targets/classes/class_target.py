"""Class labels, encoded once as class numbers and given back in the caller's values and dtype."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from labelaudit.core.records import Array, Index
from labelaudit.core.rows import is_dask
from labelaudit.targets.classes.noise import ClassNoise
from labelaudit.targets.classes.shortlist import Scores
from labelaudit.targets.classes.typed_labels import TypedLabels
from labelaudit.targets.target import Assessment

MISSING = -1
LabelArray: TypeAlias = Array | pd.api.extensions.ExtensionArray


@dataclass(frozen=True)
class ClassTarget:
    """The `Target` with one class for each row.

    Attributes
    ----------
    classes : array of shape (k,)
        The distinct labels, sorted: a numpy array, or a pandas one if the caller's was.
    codes : ndarray of shape (n,)
        Each row's class number: `MISSING` for no label, and k for one that is not in `classes`.
    spellings : list of list
        For labels from a table, the ways in which each class was written.
    """

    classes: LabelArray
    codes: Array
    spellings: Sequence[list[Any]] = ()
    kind: ClassVar[str] = "class"
    second_round: ClassVar[bool] = True

    @classmethod
    def parse(cls, labels: Any, n_rows: int, name: str = "y") -> "ClassTarget":
        """Encode labels of any type. A target passes through, so none is encoded twice."""
        if isinstance(labels, ClassTarget):
            return labels
        values = as_vector(labels, name)
        if len(values) != n_rows:
            raise ValueError(
                f"Inconsistent numbers of samples: X has {n_rows} rows but {name} has "
                f"{len(values)}."
            )
        codes, distinct = pd.factorize(values)
        if isinstance(values, np.ndarray):
            distinct = distinct.astype(values.dtype)
        plain = np.asarray(distinct)
        try:
            order = np.argsort(plain, kind="stable")
        except TypeError:  # numbers or lists mixed with text
            order = np.argsort(list(map(str, plain)), kind="stable")
        renumber = np.append(np.argsort(order), MISSING).astype(np.int32)
        return cls(distinct.take(order), renumber[codes])

    def parse_more(self, labels: Any, n_rows: int) -> Self:
        """Encode other rows' labels with these classes."""
        more = ClassTarget.parse(labels, n_rows)
        known = {label: code for code, label in enumerate(self.classes.tolist())}
        table = [known.get(label, self.n_classes) for label in more.classes.tolist()]
        for label, code in zip(more.classes.tolist(), table, strict=True):
            if code == self.n_classes and str(label) in self.names:
                fitted = self.labels[self.names.index(str(label))]
                raise ValueError(
                    f"y holds the label {label!r}, but the fit had {fitted!r}, of another type. "
                    "Convert y to the type that was fitted."
                )
        return self.with_codes(np.array([*table, MISSING], dtype=np.int32)[more.codes])

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, index: Index) -> Self:
        return self.with_codes(self.codes[index])

    def with_codes(self, codes: Array) -> Self:
        return replace(self, codes=codes)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    n_outputs = n_strata = n_classes

    def with_encoded(self, encoded: Array) -> Self:
        return self.with_codes(encoded)

    @property
    def encoded(self) -> Array:
        return self.codes

    strata = encoded

    def as_classes(self, encoded: Array | None = None) -> Self:
        return self if encoded is None else self.with_codes(encoded)

    def with_mistakes(self, positions: Array, rng: np.random.Generator) -> Self:
        """These rows move to a random other class."""
        classes, codes = np.flatnonzero(self.counts()), self.codes.copy()
        places = np.searchsorted(classes, codes[positions])
        steps = rng.integers(1, len(classes), len(positions))
        codes[positions] = classes[(places + steps) % len(classes)]
        return self.with_codes(codes)

    @property
    def labels(self) -> list[Any]:
        """The classes as Python values."""
        return pd.Series(self.classes, dtype=self.classes.dtype).tolist()

    @property
    def names(self) -> list[str]:
        return list(map(str, self.labels))

    @property
    def labelled(self) -> Array:
        return self.codes != MISSING

    @property
    def known(self) -> Array:
        """Whether each row's label is one of the classes."""
        return self.labelled & (self.codes < self.n_classes)

    def counts(self, weights: Array | None = None) -> Array:
        """The number of rows in each class, or their weight."""
        return np.bincount(self.codes + 1, weights, self.n_classes + 2)[1:-1]

    def require_all(self) -> Self:
        """Refuse missing labels, for the quantities that are defined only without them."""
        missing = np.flatnonzero(~self.labelled)
        if len(missing):
            raise ValueError(
                f"{len(missing)} rows have no label (the first is row {missing[0]}). "
                "Drop them first."
            )
        return self

    def matrix(self) -> sparse.csr_array:
        """The (n, k) class indicators."""
        known = self.known
        starts = np.append(0, np.cumsum(known))
        ones = np.ones(starts[-1], np.float32)
        return sparse.csr_array((ones, self.codes[known], starts), (len(self), self.n_classes))

    def sketch(self, max_columns: int) -> Array:
        """The indicators; of more classes than `max_columns`, a random projection."""
        k = self.n_classes
        if k > max_columns:
            return self.matrix() @ np.random.default_rng(0).standard_normal((k, max_columns))
        # Of two classes, one indicator says all.
        return self.matrix() @ np.eye(k)[:, int(k == 2) :]

    def first_trust(self) -> Array:
        return np.ones(len(self))

    def mistakes(self, found: Assessment) -> tuple[Array, Array]:
        return self.codes, found.alternative

    def fit_noise(
        self, scores: Scores, weights: Array, checked: Array | None = None, coarse: bool = False
    ) -> tuple[ClassNoise, Assessment]:
        """Weigh the scorers and learn how classes are confused. Also assess these rows."""
        from labelaudit.targets.classes.calibration import calibrate  # `apply` starts without it

        return calibrate(scores, weights, self.counts(weights), checked, coarse)

    def decode(self, codes: Array) -> LabelArray:
        """The labels for class numbers."""
        return self.classes.take(codes)

    def show(self, codes: Array) -> pd.Series:
        """The labels for class numbers as a column of results, with gaps for `MISSING`."""
        classes = pd.Series(self.classes, dtype=self.classes.dtype)
        if (codes == MISSING).any() and classes.dtype.kind in "iub":
            classes = classes.convert_dtypes()  # a gap would turn whole numbers into floats
        return pd.Series(classes.array.take(codes, allow_fill=True), dtype=classes.dtype)

    def typed_labels(self) -> TypedLabels:
        """What reads a reviewer's answers, as labels to write back."""
        labels = self.labels
        return TypedLabels([labels[code] for code in np.argsort(-self.counts(), kind="stable")])


def as_vector(labels: Any, name: str) -> LabelArray:
    if labels is None:
        raise ValueError(f"This requires {name} to be passed, but the target {name} is None.")
    if is_dask(labels):
        labels = labels.compute()
    if isinstance(labels, pd.Series | pd.Index):
        labels = labels.to_numpy() if isinstance(labels.dtype, np.dtype) else labels.array
    if isinstance(labels, pd.api.extensions.ExtensionArray):
        return labels
    column = nw.from_native(labels, series_only=True, pass_through=True)
    if column is not labels and column.null_count():  # numpy would turn its integers to floats
        labels = column.to_list()
    values = np.asarray(labels)
    if isinstance(labels, list | tuple) and values.dtype.kind in "Uf":
        # numpy would turn ["a", nan] and ["a", 1] into text, and round integers beside a NaN.
        mixed = np.asarray(labels, dtype=object)
        if pd.api.types.infer_dtype(mixed.ravel(), skipna=False) not in ("string", "floating"):
            values = mixed
    if values.ndim == 2 and values.shape[1] == 1:
        from sklearn.utils import column_or_1d  # likewise

        values = column_or_1d(values, warn=True)
    if values.ndim != 1:
        raise ValueError(f"{name} should be a 1d array of one label per row, got {values.shape}.")
    return values
