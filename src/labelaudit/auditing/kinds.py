"""Decide which kind of label a column holds, and choose the auditor for it."""

from functools import partial
from typing import Any

import numpy as np
import sklearn
from scipy import stats

from labelaudit.auditing.reference.shared_labels import shared_numbers, shared_tags
from labelaudit.core.rows import Array, Block, dense
from labelaudit.core.strings import plural, some_of
from labelaudit.core.validation import as_rows, as_weights
from labelaudit.detection.features.preprocessing import Preprocessor
from labelaudit.encoding.label_reading import KINDS, RATINGS, LabelCells
from labelaudit.encoding.roles.registry import make_encoders
from labelaudit.encoding.roles.role import Context
from labelaudit.encoding.selection import Selection, draw_sample
from labelaudit.encoding.table_encoder import TableEncoder
from labelaudit.estimators.auditor import RateReductionAuditor
from labelaudit.estimators.value_auditors import MultiLabelAuditor, RegressionAuditor
from labelaudit.io.excel import ExcelTable
from labelaudit.io.table import Table
from labelaudit.io.tag_columns import TagColumns
from labelaudit.io.wide import WideTable
from labelaudit.targets.classes.class_target import ClassTarget
from labelaudit.targets.numbers.number_target import NumberTarget
from labelaudit.targets.tags.tag_target import TagTarget

AUDITORS = {"class": RateReductionAuditor, "number": RegressionAuditor, "tags": MultiLabelAuditor}
ORDER_ROWS = 3000
# Numbers are ordered if neighbouring ones keep this share of the likeness of equal ones.
ORDERED = 0.7
# Or if a line through their ranks gives this share of the differences between their rows.
STRAIGHT = 0.55
SIGNIFICANCE = 3.0
# Classes with neighbouring ids have rows that lie at least so many standard deviations apart.
APART = 2.5
# How often the features may show a trend along codes that were given out at random.
FALSE_TRENDS = 0.002


def asked_kind(kind: str, auditor: Any, class_options: dict[str, Any]) -> str:
    """The kind that the caller's arguments leave no doubt of, or "auto"."""
    if kind not in ("auto", *KINDS):
        raise ValueError(f"kind must be 'auto', 'class', 'number' or 'tags', got {kind!r}.")
    if auditor is not None and kind not in ("auto", auditor.kind):
        raise ValueError(f"kind={kind!r} needs a {AUDITORS[kind].__name__} as the auditor.")
    kind = kind if auditor is None else auditor.kind
    given = [name for name, value in class_options.items() if value is not None]
    if given and kind not in ("auto", "class"):
        raise ValueError(f"{given[0]} is for classes, and cannot go with kind={kind!r}.")
    return "class" if given else kind


def as_tag_columns(table: Table, columns: list[Any], kind: str) -> TagColumns | None:
    """Several label columns as tags; None if they are those of annotators."""
    if kind == "number":
        raise ValueError("kind='number' takes one label column. Audit them one at a time.")
    tags = TagColumns(table, [table.column(name) for name in columns])
    several = len(tags.tags) > 1
    return (
        tags if kind == "tags" or (kind == "auto" and several and tags.look_like_tags()) else None
    )


def find_kind(cells: LabelCells, table: Table, selection: Selection, features: Any) -> str:
    if isinstance(table, WideTable):
        return "tags" if isinstance(table, TagColumns) else "class"
    if table.image_column:  # folders named 0 to 999 are classes
        return "class"
    if len(cells.cells) > RATINGS:
        cells.refuse_durations()
    return cells.kind(partial(_is_ordered, table, selection, features))


def read_target(
    cells: LabelCells, kind: str, table: Table, weights: Array | None, fitted: Any, *, merge: bool
) -> NumberTarget | TagTarget:
    """`fitted` has the labels of the reference, if there is one."""
    if kind == "number" and fitted is not None:
        return shared_numbers(cells, fitted)
    if kind == "number":
        return cells.as_numbers(None if weights is None else as_weights(weights, table.n_rows))
    # A worksheet has no empty text, only empty cells.
    read = partial(cells.as_tags, merge=merge, absent="" if isinstance(table, ExcelTable) else None)
    return read() if fitted is None else shared_tags(read, fitted, merge=merge)


def reading_notes(cells: LabelCells, target: NumberTarget | TagTarget, *, found: bool) -> list[str]:
    """What was made of a column of numbers or tags."""
    kind = target.kind
    as_what = {"number": "numbers on a scale", "tags": "several tags a row"}[kind]
    notes = [f"The labels were taken as {as_what}. Set kind (--kind) to choose."] * found
    unread = cells.gaps | cells.words if kind == "number" else cells.gaps
    if unread.any():
        names = some_of([f"{cells.cells[at]!r:.30}" for at in np.flatnonzero(unread)], 3, ", ")
        notes.append(f"Taken as no label: {names} ({plural(cells.counts[unread].sum(), 'row')}).")
    n_absent = np.count_nonzero(~cells.written.labelled & ~target.labelled)
    if kind == "tags" and n_absent and not {"", ()} & set(cells.cells):
        notes.append(
            f"Taken as not labelled: {plural(n_absent, 'row')} with a missing value. For no "
            "tags, write empty text or an empty list."
        )
    return notes


def _is_ordered(
    table: Table,
    selection: Selection,
    features: Any,
    numbers: Array,
    *,
    trend_counts: bool = False,
    uneven: bool = False,
    like_amounts: bool = False,
    like_months: bool = False,
) -> bool | None:
    """Whether rows with neighbouring numbers are as alike as those with equal ones, or, if a
    trend counts, whether some feature rises or falls with the numbers.

    That holds for ages, and not for class ids. None if the features cannot tell.
    `uneven` says that some numbers are far commoner than others. Numbers `like_amounts` are
    doubted only beside text or embeddings, since a plain column may name them as a model of
    aircraft does its seats. Without those, numbers also count as ordered if the columns blur
    neighbours, and for a short and even run, `like_months`, nothing else counts.
    """
    if like_months and features is not None:
        return False
    sample = draw_sample(table)
    sample = sample[~np.isnan(numbers[sample.index])]
    sample = sample.iloc[:: 1 + len(sample) // ORDER_ROWS]
    positions = sample.index.to_numpy()
    if len(sample) < 2:
        return None
    levels = np.unique(numbers[positions], return_inverse=True)[1]
    classes = ClassTarget(np.arange(levels.max() + 1), levels)
    columns = selection.decide(sample, None)
    _, encoders = make_encoders(columns, Context(sample, table.n_rows, False), None)
    parts, plain = [np.empty((len(sample), 0))], features is None
    if encoders:
        encoder = TableEncoder(encoders, sample, None, 0)
        if like_amounts and features is None and not encoder.embeddings():
            return True
        plain = plain and not encoder.blocks
        if like_months and not plain:
            return False
        parts.append(_components(classes, encoder.embeddings(), encoder.encode(sample)[0]))
    if features is not None:
        parts.append(as_rows(features).on_sample(positions, partial(_components, classes, "auto")))
    Z = np.hstack(parts)
    if not Z.size:
        return None
    sums, sizes = classes.matrix().T @ Z, classes.counts()
    if trend_counts and _has_trend(sums / sizes[:, None]):
        return True
    if uneven and _lie_in_line(sums, sizes):
        return True
    # The mean product of two different rows' features: with equal numbers, and with neighbouring.
    n_equal, n_next = max(float(sizes @ (sizes - 1)) / 2, 1), max(float(sizes[1:] @ sizes[:-1]), 1)
    equal = (np.square(sums).sum(axis=0) - np.square(Z).sum(axis=0)) / 2 / n_equal
    neighbouring = (sums[1:] * sums[:-1]).sum(axis=0) / n_next
    telling = equal + neighbouring > SIGNIFICANCE * np.sqrt(1 / n_equal + 1 / n_next) + 0.01
    if not telling.any():
        return None
    near, same = neighbouring[telling].sum(), equal[telling].sum()
    # Wrong labels blur classes too, but make neighbouring ids no more alike than any others.
    may_blur = like_amounts or (plain and near > ORDERED / 2 * same)
    if may_blur and _neighbours_apart(sums[:, telling], sizes) < APART**2:
        return True
    return not like_months and bool(near > ORDERED * same)


def _neighbours_apart(sums: Array, sizes: Array) -> float:
    """The squared distance between neighbouring numbers' mean features, less that by chance."""
    means, weights = sums / sizes[:, None], 1 / (1 / sizes[1:] + 1 / sizes[:-1])
    within = (sizes.sum() - (sums * means).sum(axis=0)) / max(sizes.sum() - len(sizes), 1)
    steps = weights @ np.diff(means, axis=0) ** 2 / np.maximum(within, 1e-6)
    return float((steps - len(weights)).sum() / weights.sum())


def _lie_in_line(sums: Array, sizes: Array) -> bool:
    """Whether the features' means differ mostly along the numbers' order.

    Unlike the likeness of neighbours, this holds where one number has most rows, as 0 in a count.
    """
    freedom = len(sizes) - 1
    between = (np.square(sums) / sizes[:, None]).sum(axis=0) - freedom
    telling = between > SIGNIFICANCE * np.sqrt(2 * freedom)
    ranks = np.cumsum(sizes) - sizes / 2 - sizes.sum() / 2
    along = np.square(ranks @ sums[:, telling]) / max(sizes @ ranks**2, 1e-12) - 1
    return bool(along.sum() > STRAIGHT * between[telling].sum())


def _has_trend(means: Array) -> bool:
    """Whether a feature's mean follows the numbers' order. Each number is one observation."""
    means = means[:, np.ptp(means, axis=0) > 1e-9]
    if len(means) < 4 or not means.size:
        return False
    ranks = sklearn.preprocessing.scale(stats.rankdata(means, axis=0))
    best = np.abs(sklearn.preprocessing.scale(np.arange(len(means))) @ ranks / len(means)).max()
    t = best * np.sqrt((len(means) - 2) / max(1 - best**2, 1e-12))
    return bool(2 * stats.t.sf(t, len(means) - 2) * means.shape[1] < FALSE_TRENDS)


def _components(classes: ClassTarget, blocks: Any, sample: Block) -> Array:
    """The prepared columns, standardised. The labels have no say in them."""
    prepare = Preprocessor.fit(classes, np.ones(len(classes)), blocks, np.float64, sample)
    return sklearn.preprocessing.scale(
        np.hstack(
            [dense(part) for part in prepare.parts(sample, 32)[0]] + [np.zeros((len(classes), 1))]
        )
    )
