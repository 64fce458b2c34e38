"""Choose the rows that the review page asks about, list by list."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from labelaudit.auditing.neighbours import find_conflicts
from labelaudit.auditing.table_fit import TableFit
from labelaudit.core.rows import Array
from labelaudit.report.audit_view import Topic
from labelaudit.review.spot_check.draw import Draw
from labelaudit.review.spot_check.strata import Strata
from labelaudit.targets.classes.class_target import MISSING

# The rows of each list but the queue.
MAX_ROWS = 300
# Near-copies of the queue's rows are sought among so many of the flagged rows after it.
MAX_COPIES = 5000
MAX_RIVALS = 6


def topics(
    fit: TableFit, wanted: Array, length: int, strata: Strata, drawn: dict[int, Draw]
) -> list[Topic]:
    """The queue, which is the first `length` of the `wanted` rows, and the other lists."""
    auditor, unsettled = fit.auditor, ~fit.settled
    outliers = np.empty(0, int)
    if auditor.kind == "class":
        outliers = _highest_first(auditor.outliers_ & unsettled, auditor.novelty_)
    unlabelled = _highest_first(~fit.given.labelled & unsettled, auditor.confidence_)
    others = [
        *_against_reference(fit),
        _conflicts(fit),
        _duplicates(fit),
        Topic("outliers", len(outliers), fit.near_copy_sets(outliers[:MAX_ROWS])),
        Topic("unlabelled", len(unlabelled), fit.near_copy_sets(unlabelled[:MAX_ROWS])),
    ]
    found = [_queue(fit, wanted, length), *(topic for topic in others if topic.n_rows)]
    found = [replace(topic, stamp=strata.stamp) for topic in found]
    check = Topic("spot", len(drawn), [[row] for row in drawn], partial(strata.stamp, drawn=drawn))
    return [*found, check] if drawn else found


def _queue(fit: TableFit, wanted: Array, length: int) -> Topic:
    """Its rows bring their flagged near-copies along, which `TableFit.queue` has put last."""
    head, rest = wanted[:length], fit.queue[length:]
    rest = rest[fit.auditor.flagged_[rest]][-MAX_COPIES:]
    sets = fit.near_copy_sets(np.concatenate([head, rest]))
    leading = set(head.tolist())
    return Topic("queue", len(wanted), [rows for rows in sets if rows[0] in leading])


def _against_reference(fit: TableFit) -> list[Topic]:
    """The rows that repeat one of the reference, and those with a label that it lacks."""
    if fit.comparison is None:
        return []
    ranking, judgement = fit.auditor.ranking_, fit.comparison.judgement
    ranking = ranking[~fit.settled[ranking]]
    items = fit.items_of(ranking)
    lists = {"copies": judgement.copies.twins[items] >= 0, "new": judgement.is_new[items]}
    return [
        Topic(name, int(chosen.sum()), fit.near_copy_sets(ranking[chosen][:MAX_ROWS]))
        for name, chosen in lists.items()
    ]


def _conflicts(fit: TableFit) -> Topic:
    groups, codes = find_conflicts(fit)["group"], fit.given.codes
    positions = groups.index[fit.open[groups.index]].to_numpy()
    sets, rivals = fit.near_copy_sets(positions[:MAX_ROWS]), {}
    for first, *_ in sets:
        group = groups.index[groups == groups[first]].to_numpy()
        rivals[first] = group[codes[group] != codes[first]][:MAX_RIVALS].tolist()
    return Topic("conflicts", len(positions), sets, rivals=rivals)


def _duplicates(fit: TableFit) -> Topic:
    """Rows that are the same in their label and in all the columns that were used."""
    positions = np.flatnonzero(fit.open & (fit.compared != MISSING))
    rows = pd.DataFrame({"cells": fit.encoded.keys[positions], "label": fit.given.codes[positions]})
    rows = rows.set_axis(positions)[rows.duplicated(keep=False).to_numpy()]
    numbers = rows.groupby(["cells", "label"], sort=False).ngroup().sort_values(kind="stable")
    shown = numbers.head(MAX_ROWS)
    sets = [group.index.tolist() for _, group in shown.groupby(shown) if len(group) > 1]
    return Topic("duplicates", len(rows), sets)


def _highest_first(chosen: Array, values: Array) -> Array:
    positions = np.flatnonzero(chosen)
    return positions[np.argsort(-values[positions], kind="stable")]
