"""Gather what the auditor needs for each row beside its features, from columns or from arrays."""

from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from labelaudit.core.rows import Array, is_dask
from labelaudit.core.strings import fold
from labelaudit.core.validation import as_rows
from labelaudit.encoding.cell_text import distinct_texts, fold_all
from labelaudit.encoding.number_style import NumberStyle
from labelaudit.estimators.checks import by_class
from labelaudit.io.source import Table
from labelaudit.targets.classes.class_target import MISSING, ClassTarget
from labelaudit.targets.classes.label_column import Piece, compact, join


def read_columns(
    table: Table, label: str, groups: Any, weights: Any
) -> tuple[ClassTarget, ClassTarget | None, Array | None]:
    """The label cells, groups and weights, in one pass. The last two are column names or arrays."""
    names = [label, *(name for name in (groups, weights) if isinstance(name, str))]
    chunks = table.map(
        partial(_compact_columns, names, lists=label), columns=list(dict.fromkeys(names))
    )
    if table.n_rows == 0:
        raise ValueError(f"{table.name} has no rows.")
    pieces = {name: [chunk[i] for chunk in chunks] for i, name in enumerate(names)}
    if isinstance(groups, str):
        groups = join(pieces[groups])
    elif groups is not None:
        groups = ClassTarget.parse(aligned(table, groups, "groups"), table.n_rows, "groups")
    if isinstance(weights, str):
        weights = _read_weights(weights, join(pieces[weights]))
    elif weights is not None:
        weights = np.asarray(aligned(table, weights, "sample_weight"))
    return join(pieces[label], blanks=True), groups, weights


def read_groups(table: Table, name: str) -> ClassTarget:
    """The groups of a column of any type, told apart as the values of a category are."""
    return join(table.map(partial(_compact_texts, name), columns=[name]))


def _compact_texts(name: str, chunk: pd.DataFrame) -> Piece:
    places, texts = distinct_texts(chunk[name])
    return places, pd.Series(fold_all(texts), dtype=object)


def _compact_columns(names: list[str], chunk: pd.DataFrame, lists: str = "") -> list[Piece]:
    return [compact(chunk[name], lists=name == lists) for name in names]


def _read_weights(name: str, column: ClassTarget) -> Array:
    values = pd.Series(column.classes)
    style = NumberStyle.of([fold(value) for value in values.iloc[:1000]])
    weights = np.append(style.read(values), np.nan)[column.codes]
    if np.isnan(weights).any():
        position = np.isnan(weights).argmax()
        raise ValueError(f"The weight column {name!r} has no number at position {position}.")
    return weights


def aligned(table: Table, values: Any, name: str) -> Any:
    """`values`, once it is clear that they have one entry for each row, in the table's order."""
    length = values.shape[0] if hasattr(values, "shape") and values.shape else len(values)
    if not is_dask(values) and length != table.n_rows:
        raise ValueError(f"{name} has {length:,} rows, but {table.name} has {table.n_rows:,}.")
    frame = getattr(table, "frame", None)
    if isinstance(values, pd.Series | pd.DataFrame) and isinstance(frame, pd.DataFrame):
        theirs, ours = values.index, frame.index
        plain = theirs.equals(pd.RangeIndex(len(theirs)))
        if not plain and not theirs.equals(ours) and theirs.isin(ours).all():
            raise ValueError(
                f"{name} has the table's index in another order. Reorder it with "
                ".loc[table.index], or pass an array."
            )
    return values


def read_features(table: Table, features: Any) -> Any:
    """The caller's matrix in a form that can be cut into chunks, without a copy if possible."""
    features = aligned(table, features, "features")
    if is_dask(features):
        if hasattr(features, "to_dask_array"):
            features = features.to_dask_array(lengths=True)
        if np.isnan(features.shape).any():
            features = features.copy().compute_chunk_sizes()
        aligned(table, range(features.shape[0]), "features")
        return features
    return as_rows(features).parts[0]


def read_probabilities(table: Table, labels: ClassTarget, pred_probs: Any) -> Array:
    """A column for each class, from columns named after labels or in the labels' sorted order."""
    frame = nw.from_native(aligned(table, pred_probs, "pred_probs"), pass_through=True)
    numbers = {str(s): n for n, spellings in enumerate(labels.spellings) for s in spellings}
    probabilities = np.asarray(frame.to_numpy() if isinstance(frame, nw.DataFrame) else pred_probs)
    unnamed = isinstance(getattr(pred_probs, "columns", None), pd.RangeIndex)
    if not isinstance(frame, nw.DataFrame) or (unnamed and not set(numbers) <= _names(frame)):
        return _in_class_order(table, labels, probabilities)
    numbers = {fold(name): number for name, number in numbers.items()} | numbers
    columns = [numbers.get(str(name), numbers.get(fold(name), MISSING)) for name in frame.columns]
    if not set(columns) >= set(range(labels.n_classes)):
        raise ValueError(
            f"The columns of pred_probs must be named after the classes {labels.names[:8]}, "
            f"but are {frame.columns[:8]}."
        )
    return by_class(probabilities, np.array(columns), labels.n_classes)


def _names(frame: nw.DataFrame[Any]) -> set[str]:
    return set(map(str, frame.columns))


def _in_class_order(table: Table, labels: ClassTarget, probabilities: Array) -> Array:
    """Unnamed columns, in the one of their possible orders that clearly fits the labels best."""
    orders = _possible_orders(table, labels, probabilities.shape[-1])
    if probabilities.ndim != 2 or not orders:
        return probabilities  # the auditor says which shape it needs
    rows = np.flatnonzero(labels.labelled)
    fits = {order: probabilities[rows, np.array(order)[labels.codes[rows]]] for order in orders}
    best = max(fits, key=lambda order: fits[order].mean())
    for rival in orders - {best}:
        signs = np.sign(fits[best] - fits[rival])
        if not signs.sum() > 3 * np.sqrt(np.abs(signs).sum()):  # a sign test
            raise ValueError(
                "These labels can be sorted in more than one way, so the order of the columns of "
                "pred_probs is unclear. Give a DataFrame, or a CSV file as --pred-probs, whose "
                "columns are named after the labels."
            )
    classes = np.full(probabilities.shape[1], MISSING)
    classes[list(best)] = np.arange(labels.n_classes)
    in_order = np.array_equal(classes, np.arange(labels.n_classes))
    return probabilities if in_order else by_class(probabilities, classes, labels.n_classes)


def _possible_orders(table: Table, labels: ClassTarget, width: int) -> set[tuple[int, ...]]:
    """The column of each class, for each way in which a model may have seen the labels."""
    names = labels.names
    numbers = NumberStyle().read(pd.Series(names))
    orders = []
    if width == len(names):
        orders.append(np.arange(width))
        if any(len(spellings) > 1 for spellings in labels.spellings):
            orders.append(np.argsort(np.argsort(list(map(fold, names)))))
        if table.path is not None and not np.isnan(numbers).any():
            orders.append(np.argsort(np.argsort(numbers)))
    elif len(set(numbers)) == len(names):
        # Class ids from 0 or from 1, of which some have no rows.
        ids = (numbers - first for first in (0, 1))
        orders = [order.astype(int) for order in ids if np.isin(order, np.arange(width)).all()]
    return {tuple(order.tolist()) for order in orders}
