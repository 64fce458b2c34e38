"""From a raw table to an `Audit`."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from labelaudit.auditing.per_row import read_columns, read_features, read_probabilities
from labelaudit.auditing.result import Audit
from labelaudit.auditing.table_fit import TableFit
from labelaudit.encoding.date_style import DateStyle
from labelaudit.encoding.encoded_table import encode_table
from labelaudit.encoding.roles.own import OwnEncoder
from labelaudit.encoding.roles.registry import make_encoder
from labelaudit.encoding.roles.role import Column, ColumnEncoder, Context
from labelaudit.encoding.selection import Selection, draw_sample
from labelaudit.encoding.table_encoder import TableEncoder
from labelaudit.estimators.auditor import RateReductionAuditor
from labelaudit.io.source import Progress, open_table
from labelaudit.review.rounds import decided_rows
from labelaudit.review.sheet_reading import read_sheets
from labelaudit.targets.classes.class_target import MISSING, ClassTarget


def audit(
    table: Any,
    label: Any,
    *,
    columns: Sequence[Any] | None = None,
    ignore: Sequence[Any] = (),
    roles: Mapping[Any, str] | None = None,
    features: Any = None,
    encoder: Any = None,
    text_model: Any = None,
    pred_probs: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    decisions: Any = None,
    merge_labels: bool = True,
    day_first: bool | None = None,
    auditor: RateReductionAuditor | None = None,
    random_state: int | None = 0,
    encoding: str | None = None,
    sep: str | None = None,
    sheet: str | None = None,
    header: int | None = None,
    progress: Progress | None = None,
) -> Audit:
    """Find the rows of a table whose label is probably wrong.

    Parameters
    ----------
    table : DataFrame or path
        A pandas, polars, pyarrow or Dask table; a dict of columns; a Hugging Face dataset; a CSV,
        TSV, xlsx, Parquet or JSON file; or a folder of Parquet parts. It is never changed.
    label : str
        The column to check. Rows where it is empty get a suggestion. A dotted name reaches into
        nested records and one-item lists.
    columns, ignore : list of str, optional
        The only columns to consider, and columns to leave out.
    roles : dict, optional
        Maps a column to "number", "category", "date", "text" or "embedding". A column named
        here is used even if it looks like an id or a copy of the label.
    features : array-like of shape (n_rows, n_features), optional
        Your own features: dense, sparse, memory-mapped or a Dask array. They are used instead of
        the table's columns, or beside those that `columns` or `roles` name.
    encoder : transformer or callable, optional
        Makes features from a pandas frame of the usable columns, in place of the built-in
        encoding. A copy is fitted, without the labels, on a sample of the rows.
    text_model : str, path or model, optional
        A sentence-transformers model for the text columns, which needs the ``text`` extra, or any
        object whose ``encode`` turns a list of texts into a matrix. The default is TF-IDF.
    pred_probs : array-like of shape (n_rows, n_classes), optional
        Out-of-sample probabilities from your own model: a frame with columns named after the
        labels, or an array with the classes in sorted order.
    groups : str or array-like, optional
        A column or array. Rows of one group do not vouch for each other.
    sample_weight : str or array-like, optional
        A column or array of weights.
    decisions : path or DataFrame, optional
        An earlier review. Its rows are trusted, and not flagged again.
    merge_labels : bool, default=True
        Whether labels that differ only in case or spacing are one class.
    day_first : bool, optional
        How to read dates such as 03/04/2024, where the column does not show it.
    auditor : RateReductionAuditor, optional
        An auditor with other settings. A copy is fitted.
    random_state : int, default=0
        The seed of the default auditor.
    encoding, sep, sheet : str, optional
        A text file's encoding and separator, and a workbook's sheet. Detected by default.
    header : int or False, optional
        The line or worksheet row of a file's header, counted from 1. With False there is none, and
        the columns are named ``column 1``, ``column 2`` and so on. Detected by default.
    progress : callable, optional
        Called as ``progress(stage, share)``, with a share from 0 to 1 or None.

    Returns
    -------
    Audit

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> wine = load_wine(as_frame=True).frame
    >>> wine.loc[3, "target"] = 2
    >>> audit(wine, "target").top(1)[["given_label", "suggested_label"]]
       given_label  suggested_label
    3            2                0
    """
    report = progress or (lambda stage, share: None)
    if isinstance(label, list | np.ndarray | pd.Series):
        raise TypeError("label must be the name of a column. Add the labels to the table first.")
    reading: dict[str, Any] = {"encoding": encoding, "sep": sep, "sheet": sheet, "header": header}
    table = open_table(table, progress=progress, expect=str(label), **reading)
    label = table.column(label)
    groups, weights = (table.column(v) if np.isscalar(v) else v for v in (groups, sample_weight))
    named = ((groups, "groups"), (weights, "weights"), (label, "label"))
    reserved = {name: role for name, role in named if isinstance(name, str)}
    selection = Selection(
        table,
        reserved,
        columns=columns,
        ignore=ignore,
        roles=roles,
        has_features=features is not None,
    )
    given, groups, weights = read_columns(table, label, groups, weights, merge_labels=merge_labels)
    _require_classes(label, given)
    features = None if features is None else read_features(table, features)
    probabilities = None if pred_probs is None else read_probabilities(table, given, pred_probs)
    trusted = pending = np.zeros(table.n_rows, bool)
    if earlier := read_sheets(decisions):
        trusted, pending, _ = decided_rows(table, label, earlier)
    # A label that is known to be wrong, but not yet corrected, must not teach the auditor.
    target = given.with_codes(np.where(pending, MISSING, given.codes))

    report("Encoding the columns", None)
    sample = draw_sample(table)
    sampled = sample.index.to_numpy()
    decided, notes = selection.decide(sample, label, given[sampled], day_first)
    notes = [*table.notes, *notes, *_warn_of_dates(decided)]
    # Features learnt from labels would let the rows of a group vouch for each other.
    context = Context(sample, table.n_rows, supervised=groups is None, text_model=text_model)
    decided, encoders = _encoders(decided, context, encoder)
    n_extra = 0 if features is None else features.shape[1]
    if not encoders and not n_extra:
        raise ValueError(_nothing_to_use(label, decided))
    learnt_from = target[sampled] if context.supervised else None
    encoded = encode_table(table, TableEncoder(encoders, sample, learnt_from, n_extra), features)

    report("Checking the labels", None)
    model = RateReductionAuditor(random_state=random_state) if auditor is None else clone(auditor)
    model.set_params(embeddings=encoded.encoder.embeddings())
    options = {
        "sample_weight": weights,
        "groups": groups,
        "pred_probs": probabilities,
        "trusted": trusted,
    }
    model.fit(encoded.rows, target, **options)
    fit = TableFit(model, encoded, given, trusted | pending, options)
    return Audit(table, label, fit, decided, sampled, notes, earlier)


def _require_classes(label: str, labels: ClassTarget) -> None:
    n_classes, n_labelled = labels.n_classes, np.count_nonzero(labels.labelled)
    if n_classes == 0:
        raise ValueError(f"The label column {label!r} is empty.")
    if n_classes == 1:
        merged = " Pass merge_labels=False to keep its spellings apart."
        raise ValueError(
            f"The label column {label!r} has only one class, {labels.names[0]!r}; an audit needs "
            f"two or more.{merged if len(labels.spellings[0]) > 1 else ''}"
        )
    if n_classes > max(n_labelled / 2, 20):
        raise ValueError(
            f"The label column {label!r} has {n_classes:,} classes in {n_labelled:,} rows, nearly "
            "one class per row. It looks like an id, text or a continuous measurement."
        )


def _warn_of_dates(columns: list[Column]) -> list[str]:
    notes = [
        f"Day and month are ambiguous in {column.name!r}: {column.style.ambiguous} was read with "
        f"the {'day' if column.style.day_first else 'month'} first. Set day_first to choose."
        for column in columns
        if isinstance(column.style, DateStyle) and column.style.ambiguous
    ]
    for note in notes:
        warnings.warn(note, UserWarning, stacklevel=3)
    return notes


def _encoders(
    columns: list[Column], context: Context, own: Any
) -> tuple[list[Column], list[ColumnEncoder]]:
    """The encoders of the used columns, and the columns with any that gave no feature left out."""
    if own is not None and context.text_model is not None:
        raise ValueError("Pass encoder or text_model, not both: encoder replaces all encoding.")
    if own is not None:
        usable = [column for column in columns if column.used or column.role == "constant"]
        return columns, [OwnEncoder(own, usable, context.sample)]
    if context.text_model is not None and not any(column.role == "text" for column in columns):
        raise ValueError(
            'text_model was given, but no column is free text. Name one: roles={"column": "text"}.'
        )
    made = [make_encoder(column, context) for column in columns if column.used]
    why = "no word occurs in more than one row"
    empty = {encoder.name: Column(encoder.name, "id", why) for encoder in made if not encoder.width}
    return [empty.get(c.name, c) for c in columns], [encoder for encoder in made if encoder.width]


def _nothing_to_use(label: str, columns: list[Column]) -> str:
    others = [f"{c.name!r} ({c.role}: {c.why})" for c in columns if c.name != label]
    listed = f" Left out: {', '.join(others[:5])}{', ...' if len(others) > 5 else ''}."
    return (
        f"No column is left to check {label!r} against.{listed if others else ''} "
        "Give a column a role to use it anyway, or pass features."
    )
