"""Turn the caller's `reference`, a table or an earlier audit, into a fit that can judge."""

from collections.abc import Callable
from typing import Any

import numpy as np

from labelaudit.auditing.reference.judging import Reference
from labelaudit.auditing.reference.shared_columns import own_name
from labelaudit.auditing.result import Audit
from labelaudit.encoding.selection import listed_names
from labelaudit.io.source import open_table
from labelaudit.io.table import Table

# The options that shape a fit, and so belong to the reference alone.
OF_THE_FIT = ("columns", "roles", "encoder", "text_model", "auditor", "groups", "sample_weight")
# Those that name columns, which either table may lack.
OF_EITHER = ("annotator", "item")
READING = ("encoding", "sep", "sheet", "header")


def open_reference(
    audit: Callable[..., Audit], source: Any, table: Table, label: Any, options: dict[str, Any]
) -> tuple[Reference, dict[str, Any]]:
    """The reference, and those of `audit`'s `options` that are left for the table."""
    if options["pred_probs"] is not None:
        raise ValueError(
            "pred_probs cannot go with a reference, whose fit takes their place. Leave one out."
        )
    left = options | dict.fromkeys(OF_THE_FIT)
    if isinstance(source, Audit):
        if given := [name for name in OF_THE_FIT if options[name] is not None]:
            raise ValueError(
                f"{given[0]} is settled by the Audit that is the reference. Give it to that audit."
            )
    else:
        _require_no_arrays(options)
        reading = {name: options[name] for name in READING}
        expect = str(listed_names(label)[0])
        other = open_table(source, progress=options["progress"], expect=expect, **reading)
        other.name = other.name if other.path else "the reference"
        left |= _naming(options, table, other)
        source = audit(
            other, label, **options | _naming(options, other, table) | {"decisions": None}
        )
    fit = source._fit.of_items or source._fit
    _require_a_judge(source, options)
    return Reference(source.table, fit), left | {"kind": source.kind}


def _naming(options: dict[str, Any], table: Table, other: Table) -> dict[str, Any]:
    """The options that name columns, without the names that only the `other` table has."""

    def applies(name: Any) -> bool:
        return name is None or _has(table, name) or not _has(other, name)

    found = {name: options[name] if applies(options[name]) else None for name in OF_EITHER}
    return found | {"ignore": list(filter(applies, listed_names(options["ignore"])))}


def _has(table: Table, name: Any) -> bool:
    nested = any(column.startswith(f"{name}.") for column in table.columns)
    return nested or own_name(table, name) is not None


def _require_no_arrays(options: dict[str, Any]) -> None:
    for name in ("features", "groups", "sample_weight"):
        if options[name] is not None and not np.isscalar(options[name]):
            raise ValueError(
                f"{name} has the rows of one table, and there are two. Put it in a column of "
                f"both, or audit the reference with its own {name} and pass that Audit."
            )


def _require_a_judge(source: Audit, options: dict[str, Any]) -> None:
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
    if options["kind"] not in ("auto", source.kind):
        raise ValueError(f"kind is {options['kind']!r}, but the reference's is {source.kind!r}.")
    theirs, ours = fit.job.features, options["features"]
    widths = [0 if matrix is None else np.shape(matrix)[-1] for matrix in (theirs, ours)]
    if widths[0] != widths[1]:
        raise ValueError(
            f"The reference was audited with {widths[0] or 'no'} features, and this table has "
            f"{widths[1] or 'none'}. Give both the same features."
        )
