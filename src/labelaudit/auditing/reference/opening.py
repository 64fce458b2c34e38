"""Turn the caller's `reference`, a table or an earlier audit, into a fit that can judge."""

from dataclasses import replace
from typing import Any

import numpy as np

from labelaudit.auditing.options import Options
from labelaudit.auditing.reference.judging import Reference
from labelaudit.auditing.reference.shared_columns import own_name
from labelaudit.auditing.result import Audit
from labelaudit.auditing.run import Run
from labelaudit.core.strings import fold
from labelaudit.encoding.selection import listed_names
from labelaudit.io.table import Table
from labelaudit.io.wide import WideTable

# The options that shape a fit, and so belong to the reference alone.
OF_THE_FIT = (
    *("columns", "roles", "groups", "sample_weight"),
    *("encoder", "text_model", "image_model", "auditor"),
)


def open_reference(
    source: Any, table: Table, names: list[Any], options: Options
) -> tuple[Reference, Options]:
    """The reference, and the options that are left for the table."""
    if options.pred_probs is not None:
        raise ValueError(
            "pred_probs cannot go with a reference, whose fit takes their place. Leave one out."
        )
    if isinstance(source, Audit):
        if given := [name for name in OF_THE_FIT if getattr(options, name) is not None]:
            raise ValueError(
                f"{given[0]} is settled by the Audit that is the reference. Give it to that audit."
            )
        _require_same_label(source, table, names)
    else:
        _require_no_arrays(options)
        other, _ = options.open(source, names)
        if other.path is None and other is not source:
            other.name = "the reference"
        source = Run(other, names, replace(_naming(options, other, table), decisions=None)).result()
        options = _naming(options, table, other)
    _require_a_judge(source, options)
    unset: dict[str, Any] = dict.fromkeys(OF_THE_FIT)
    fit = source._fit.of_items or source._fit
    return Reference(source.table, fit), replace(options, kind=source.kind, **unset)


def _naming(options: Options, table: Table, other: Table) -> Options:
    """The options without the names of columns that only the `other` table has."""

    def applies(name: Any) -> bool:
        return _has(table, name) or not _has(other, name)

    return replace(
        options,
        annotator=options.annotator if applies(options.annotator) else None,
        item=options.item if applies(options.item) else None,
        ignore=list(filter(applies, listed_names(options.ignore))),
    )


def _has(table: Table, name: Any) -> bool:
    nested = any(column.startswith(f"{name}.") for column in table.columns)
    return nested or own_name(table, name) is not None


def _require_same_label(source: Audit, table: Table, names: list[Any]) -> None:
    """The label may have another name in each table, but not that of another column."""
    other = source.table
    theirs = other.annotators if isinstance(other, WideTable) else [source.label]
    if set(map(fold, names)) & set(map(fold, theirs)):
        return
    other = other.whole if isinstance(other, WideTable) else other
    if any(own_name(other, x) for x in names) or any(own_name(table, x) for x in theirs):
        raise ValueError(
            f"The reference is an audit of {theirs[0]!r}, which is another column than "
            f"{names[0]!r}. Pass its table as the reference, or give the label one name in both."
        )


def _require_no_arrays(options: Options) -> None:
    for name in ("features", "groups", "sample_weight"):
        if getattr(options, name) is not None and not np.isscalar(getattr(options, name)):
            raise ValueError(
                f"{name} has the rows of one table, and there are two. Put it in a column of "
                f"both, or audit the reference with its own {name} and pass that Audit."
            )


def _require_a_judge(source: Audit, options: Options) -> None:
    fit = source._fit
    if fit.comparison is not None:
        raise ValueError(
            "The reference was itself judged by a reference, and has no fit of its own. Pass "
            "that one, or both tables joined."
        )
    if fit.job.is_plain:
        raise ValueError("A reference needs an auditor with method='calibrated'.")
    if not fit.has_features:
        raise ValueError("The reference has no columns besides its answers to judge a table by.")
    if options.kind not in ("auto", source.kind):
        raise ValueError(f"kind is {options.kind!r}, but the reference's is {source.kind!r}.")
    theirs, ours = fit.job.features, options.features
    widths = [0 if matrix is None else np.shape(matrix)[-1] for matrix in (theirs, ours)]
    if widths[0] != widths[1]:
        raise ValueError(
            f"The reference was audited with {widths[0] or 'no'} features, and this table has "
            f"{widths[1] or 'none'}. Give both the same features."
        )
