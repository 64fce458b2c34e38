"""From a raw table to an `Audit`."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.auditing.answer_result import AnswerAudit
from labelaudit.auditing.answer_source import ONLY_CLASSES, as_wide, find_answers, set_aside
from labelaudit.auditing.fitting import Job, fit_table
from labelaudit.auditing.kinds import (
    AUDITORS,
    as_tag_columns,
    asked_kind,
    find_kind,
    read_target,
    reading_notes,
)
from labelaudit.auditing.labels import (
    MANY_CLASSES,
    Labels,
    as_classes,
    maybe_missing,
    missing_notes,
    named_missing,
    recognised,
    require_classes,
)
from labelaudit.auditing.per_row import read_columns, read_features, read_probabilities
from labelaudit.auditing.regressed_result import NumberAudit, TagAudit
from labelaudit.auditing.result import Audit
from labelaudit.auditing.table_fit import TableFit
from labelaudit.core.records import Array
from labelaudit.encoding.date_style import DateStyle
from labelaudit.encoding.label_reading import LabelCells
from labelaudit.encoding.roles.role import Column
from labelaudit.encoding.selection import Selection, decimal_beside, draw_sample
from labelaudit.io.source import Progress, open_table
from labelaudit.io.wide import WideTable
from labelaudit.review.earlier import decided_rows
from labelaudit.review.sheet_reading import read_sheets
from labelaudit.targets.classes.label_column import without_classes
from labelaudit.targets.target import TOO_RARE


def audit(
    table: Any,
    label: Any,
    *,
    kind: str = "auto",
    annotator: Any = None,
    item: Any = None,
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
    missing_labels: Sequence[Any] | None = None,
    day_first: bool | None = None,
    auditor: Any = None,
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
    label : str or list of str
        The column to check. Rows where it is empty get a suggestion. A dotted name reaches into
        nested records and one-item lists. A list names a column for each annotator or tag.
    kind : {"auto", "class", "number", "tags"}, default="auto"
        What the labels are. Tags are lists, or text joined by ``|``, ``#``, ``;`` or ``,``.
    annotator, item : str, optional
        For a row for each answer, the columns that say who gave it, and to which item. A column
        that is plainly named for the annotator is found, unless it is in `ignore`. Without
        `item`, each row is its own item.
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
        A column or array. Rows of one group do not vouch for each other. By default, a column
        whose repeated values tie together rows with one label is taken.
    sample_weight : str or array-like, optional
        A column or array of weights.
    decisions : path or DataFrame, optional
        An earlier review. Its rows are not flagged again, and the audit learns from it.
    merge_labels : bool, default=True
        Whether labels that differ only in case or spacing are one class.
    missing_labels : list, optional
        The labels that mean "no label", besides an empty cell. By default ``NA``, ``N/A``, ``?``,
        ``null`` and the like do, unless the other columns recognise them as a class.
    day_first : bool, optional
        How to read dates such as 03/04/2024, where the column does not show it.
    auditor : RateReductionAuditor, RegressionAuditor or MultiLabelAuditor, optional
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
    listed = isinstance(label, list | np.ndarray | pd.Series | pd.Index)
    names = list(label) if listed else [label]
    if isinstance(label, np.ndarray | pd.Series) or not 0 < len(names) == len(set(map(str, names))):
        raise TypeError("label must be the name of a column. Add the labels to the table first.")
    reading: dict[str, Any] = {"encoding": encoding, "sep": sep, "sheet": sheet, "header": header}
    table = open_table(table, progress=progress, expect=str(names[0]), **reading)
    asked = asked_kind(kind, auditor, {"pred_probs": pred_probs})
    if len(names) > 1:
        table = as_tag_columns(table, names, asked) or as_wide(table, names, missing_labels)
    label = table.label if isinstance(table, WideTable) else table.column(names[0])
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
    written, groups, weights = read_columns(table, label, groups, weights)
    features = None if features is None else read_features(table, features)
    cells = LabelCells(label, written, missing_labels, partial(decimal_beside, table, label))
    kind = find_kind(cells, table, selection, features) if asked == "auto" else asked
    source, unweighed = None, []
    if annotator is not None or item is not None:
        # Ratings on a short scale are classes too, and as such their annotators can be weighed.
        if (asked, kind) == ("auto", "number") and written.n_classes <= MANY_CLASSES:
            kind = "class"
        if kind != "class":
            groups = set_aside(table, selection, annotator, item, groups)
            unweighed = [ONLY_CLASSES]
    auditor = AUDITORS[kind](random_state=random_state) if auditor is None else auditor
    if kind == "class":
        written = as_classes(cells, merge=merge_labels)
        source = find_answers(table, label, annotator, item, selection.spoken_for)
        if source is not None and source.serves(written, auditor):
            written = source.labels(written, merge=merge_labels)
            selection.reserve(source.reserved, "as asked" if source.asked else "found by its name")
        else:
            source = None
        if missing_labels is not None:
            written = without_classes(written, named_missing(written, missing_labels))
        require_classes(label, written)
    earlier = read_sheets(decisions)
    decided = decided_rows(table, label, earlier) if earlier else None

    items = table if source is None else source.item_table
    sample = draw_sample(items)
    found = selection.decide(sample, day_first)
    _check_encoders(found, encoder, text_model)
    job = Job(
        table=items,
        label=label,
        sample=sample,
        columns=found,
        free=set(table.columns) - selection.settled.keys() - selection.asked.keys(),
        features=features,
        encoder=encoder,
        text_model=text_model,
        groups=groups,
        weights=weights,
        auditor=auditor,
        report=progress or (lambda stage, share: None),
    )

    if kind != "class":
        given = read_target(cells, kind, table, weights, merge=merge_labels)
        fit = fit_table(job, Labels.after(given, decided, cells), None)
        notes = [*unweighed, *reading_notes(cells, given, found=asked == "auto"), *table.notes]
        result = NumberAudit if kind == "number" else TagAudit
        return result(table, label, fit, job.sampled, notes + _warn_of_dates(found), earlier)

    def fit_without(missing: Array) -> TableFit:
        given = without_classes(written, missing) if missing.any() else written
        if source is not None:
            return source.fit(job, given, decided, pred_probs)
        probabilities = None if pred_probs is None else read_probabilities(table, given, pred_probs)
        return fit_table(job, Labels.after(given, decided), probabilities)

    # A label such as NA is tried as a class, unless it is too rare or a model had no such class.
    doubtful = maybe_missing(written) & (missing_labels is None)
    missing = doubtful & (written.counts() <= TOO_RARE)
    if pred_probs is not None:
        missing = doubtful & (np.shape(pred_probs)[-1] != written.n_classes)
    fit = fit_without(missing)
    if pred_probs is None and (tried := doubtful[~missing]).any():
        unrecognised = tried & ~(recognised(fit.auditor, tried) & fit.has_features)
        missing[~missing] = unrecognised
        fit = fit_without(missing) if unrecognised.any() else fit
    notes = [*missing_notes(written, doubtful, missing), *table.notes, *_warn_of_dates(found)]
    if source is not None:
        return AnswerAudit(source, label, fit, job.sampled, notes, earlier)
    return Audit(table, label, fit, job.sampled, notes, earlier)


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


def _check_encoders(columns: list[Column], own: Any, text_model: Any) -> None:
    if own is not None and text_model is not None:
        raise ValueError("Pass encoder or text_model, not both: encoder replaces all encoding.")
    if text_model is not None and not any(column.role == "text" for column in columns):
        raise ValueError(
            'text_model was given, but no column is free text. Name one: roles={"column": "text"}.'
        )
