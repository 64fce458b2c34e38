"""From a raw table to an `Audit`."""

from collections.abc import Mapping, Sequence
from typing import Any

from labelaudit.auditing.options import Options
from labelaudit.auditing.reference.opening import open_reference
from labelaudit.auditing.result import Audit
from labelaudit.auditing.run import Run
from labelaudit.io.source import Progress


def audit(
    table: Any,
    label: Any = None,
    *,
    kind: str = "auto",
    annotator: Any = None,
    item: Any = None,
    reference: Any = None,
    columns: Sequence[Any] | None = None,
    ignore: Sequence[Any] = (),
    roles: Mapping[Any, str] | None = None,
    features: Any = None,
    encoder: Any = None,
    text_model: Any = None,
    image_model: Any = None,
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
        TSV, xlsx, Parquet or JSON file; a folder of Parquet parts; or a folder of images with a
        subfolder for each class, whose columns are ``image`` and ``label``. It is never changed.
    label : str or list of str
        The column to check. Rows where it is empty get a suggestion. A dotted name reaches into
        nested records and one-item lists. A list names a column for each annotator or tag. A
        folder of images needs none.
    kind : {"auto", "class", "number", "tags"}, default="auto"
        What the labels are. Tags are lists, or text joined by ``|``, ``#``, ``;`` or ``,``.
    annotator, item : str, optional
        For a row for each answer, the columns that say who gave it, and to which item. A column
        that is plainly named for the annotator is found, unless it is in `ignore`. Without
        `item`, each row is its own item.
    reference : table, path or Audit, optional
        Judge the labels by a fit to these rows, such as the training set, and not by each other.
        The result names the rows that repeat one of them, new labels, and missing or shifted
        columns. A table is audited with the same options. An `Audit` is used as it is, with no
        refit unless a column has to be left out.
    columns, ignore : list of str, optional
        The only columns to consider, and columns to leave out.
    roles : dict, optional
        Maps a column to "number", "category", "date", "text", "embedding" or "image". A column
        named here is used even if it looks like an id or a copy of the label.
    features : array-like of shape (n_rows, n_features), optional
        Your own features: dense, sparse, memory-mapped or a Dask array. They are used instead of
        the table's columns, or beside those that `columns` or `roles` name.
    encoder : transformer or callable, optional
        Makes features from a pandas frame of the usable columns, in place of the built-in
        encoding. A copy is fitted, without the labels, on a sample of the rows.
    text_model : str, path or model, optional
        A sentence-transformers model for the text columns, which needs the ``text`` extra, or any
        object whose ``encode`` turns a list of texts into a matrix. The default is TF-IDF.
    image_model : str, path or model, optional
        The model for columns of image paths or bytes: a transformers model by hub name or folder,
        which needs the ``vision`` extra, or any object whose ``encode`` turns a list of Pillow
        images into a matrix. The default is ``facebook/dinov2-small``, or ``microsoft/resnet-50``
        for images under 48 pixels a side. A named model's embeddings are cached, as are those of
        a `text_model`.
    pred_probs : array-like of shape (n_rows, n_classes), optional
        Out-of-sample probabilities from your own model: a frame with columns named after the
        labels, or an array with the classes in sorted order. Where a file's labels sort in two
        ways, as 0 to 10 do, the order that clearly fits them is taken. A class without rows may
        have a column if it is named, or if the labels are ids that count from 0 or 1.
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
    options = Options.among(locals())
    table, names = options.open(table, label)
    if reference is None:
        return Run(table, names, options).result()
    reference, options = open_reference(reference, table, label, options)
    return Run(table, names, options, reference).result()
