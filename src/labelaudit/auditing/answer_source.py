"""Find out who answered what in a table, and fit the auditor to that."""

import re
from collections.abc import Callable, Collection
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.auditing.job import Job
from labelaudit.auditing.labels import NO_LABEL, Labels, named_missing
from labelaudit.auditing.per_row import read_probabilities
from labelaudit.auditing.table_fit import TableFit
from labelaudit.core.rows import Array, Block, Rows, sample_of
from labelaudit.core.series import concatenated
from labelaudit.encoding.encoded_table import EncodedTable
from labelaudit.encoding.roles.role import Column, name_words
from labelaudit.encoding.selection import Selection
from labelaudit.estimators.answered import judge_answers, reviewed
from labelaudit.estimators.auditor import RateReductionAuditor
from labelaudit.io import annotation_tools as tools
from labelaudit.io.subset import SubsetTable
from labelaudit.io.table import Table
from labelaudit.io.wide import WideTable
from labelaudit.review.earlier import Decided
from labelaudit.review.hashes import hash_cells
from labelaudit.targets.answers.layout import MAX_CELLS, Answers
from labelaudit.targets.classes.class_target import MISSING, ClassTarget
from labelaudit.targets.classes.label_column import compact, join, merge_spellings

# Narrower than the names that are kept out of the features: rater_2 holds answers, not names.
_PLAINLY = re.compile(
    r"(annotator|labell?er|rater|tagger|grader|worker|coder|turker) ?(id|name|email)?"
    r"|(annotated|labell?ed|rated|tagged) by"
)
# A column describes the answer, not the item, if it differs within this share of the items.
VARIES, COMPARED_ITEMS, COMPARED_CELLS = 0.1, 500, 200_000
ONLY_CLASSES = (
    "Annotators are weighed only for class labels. Here they are just kept out of the features, "
    "and there is no consensus."
)
OF_ANSWER = "differs between the answers to one item"


@dataclass(frozen=True)
class AnswerSource:
    """The places in a table that may hold an answer."""

    table: Table
    annotator: str | None  # the columns that name them
    item: str | None
    asked: bool  # whether the caller named them
    annotators: ClassTarget  # of each place
    items: ClassTarget | None  # of each row
    several: pd.DataFrame | None = None  # the table's `answers`, if a row may hold more than one

    @property
    def reserved(self) -> dict[str, str]:
        roles = ((self.annotator, "annotator"), (self.item, "item"))
        return {name: role for name, role in roles if name is not None}

    def labels(self, of_rows: ClassTarget, *, merge: bool) -> ClassTarget:
        """The label in each place."""
        if self.several is None:
            return of_rows
        found = join([compact(self.several["label"].infer_objects())])
        return merge_spellings(found) if merge else found

    def serves(self, labels: ClassTarget, auditor: RateReductionAuditor) -> bool:
        """An audit that nobody asked to weigh annotators must not fail for them."""
        fits = self.table.n_rows * labels.n_classes <= MAX_CELLS
        return self.asked or (fits and auditor.method != "plain")

    @cached_property
    def _layout(self) -> Answers:
        blank = self.annotators.with_codes(np.full(self.table.n_rows, MISSING, np.int32))
        return Answers.of_rows(blank, blank, self.items)

    @cached_property
    def item_table(self) -> Table:
        """The first row of each item."""
        first = self._layout.first_rows
        return self.table if len(first) == self.table.n_rows else SubsetTable(self.table, first)

    def of_items(self, job: Job) -> Job:
        """The job for a row of each item, without the columns that describe single answers."""
        first, varying = self._layout.first_rows, self._varying(job)
        columns = [
            Column(c.name, "ignored", OF_ANSWER) if c.name in varying else c for c in job.columns
        ]
        job = replace(job, columns=columns)
        if self.item_table is self.table:
            return job
        return replace(
            job,
            features=None if job.features is None else job.features[first],
            groups=None if job.groups is None else job.groups[first],
            weights=None if job.weights is None else self._layout.item_means(job.weights),
        )

    def fit(
        self,
        fit_items: Callable[..., TableFit],
        job: Job,
        given: ClassTarget,
        decided: Decided | None,
        pred_probs: Any,
    ) -> TableFit:
        """`job` has a sample of `item_table`, and `given` the label in each place."""
        places = np.flatnonzero(given.labelled)
        rows = places if self.several is None else self.several["row"].to_numpy()[places]
        answers = replace(
            self._layout,
            given=given[places],
            annotators=self.annotators[places],
            rows=rows,
            counted=given.codes[places],
        )
        labels = Labels.after(given if self.several is None else _agreed(answers), decided)
        before = labels.earlier if self.several is None else None
        counted = answers.counted if before is None else before.codes[rows]
        counted = np.where(labels.dropped[rows], MISSING, counted)
        verified = np.where(labels.trusted, labels.target.codes, MISSING)
        answers = reviewed(answers, verified, counted, job.weights)

        first, consensus, known = (
            answers.first_rows,
            answers.item_labels(),
            answers.known != MISSING,
        )
        if pred_probs is not None:
            one_a_row = np.full(self.table.n_rows, MISSING, np.int32)
            one_a_row[rows] = answers.given.codes
            pred_probs = read_probabilities(self.table, given.with_codes(one_a_row), pred_probs)
            pred_probs = pred_probs[first]
        # A review teaches by what the item's label would have been without it.
        unreviewed = replace(answers, known=self._layout.known).item_labels() if decided else None
        item_labels = Labels.after(consensus, None)
        item_labels = replace(item_labels, earlier=unreviewed, trusted=known, settled=known)
        of_items = fit_items(replace(self.of_items(job), answers=answers), item_labels, pred_probs)
        fit = replace(of_items, auditor=copy(of_items.auditor), of_items=of_items)
        judge_answers(fit.auditor, answers, labels.settled)
        of_items.auditor.model_ = fit.auditor.crowd_.model  # without its odds for every item

        if self.several is not None:
            shown = fit.auditor.target_
            now = np.where(labels.trusted, labels.target.codes, shown.codes)
            labels = replace(labels, given=shown, target=shown.with_codes(now))
        options = {
            "sample_weight": job.weights,
            "groups": _spread(fit.options["groups"], answers),
            "pred_probs": _spread(pred_probs, answers),
            "trusted": labels.trusted,
            "annotators": self.annotators,
            "items": answers.item_of_row,
        }
        return replace(fit, encoded=_of_rows(fit.encoded, answers), labels=labels, options=options)

    def _varying(self, job: Job) -> set[str]:
        layout, names = self._layout, [c.name for c in job.columns if c.used and c.name in job.free]
        later = np.flatnonzero(
            layout.first_rows[layout.item_of_row] != np.arange(self.table.n_rows)
        )
        later = sample_of(later, min(COMPARED_ITEMS, 20 + COMPARED_CELLS // max(len(names), 1)))
        if not len(later):
            return set()
        pairs = self.table.take(np.append(layout.first_rows[layout.item_of_row[later]], later))

        def differs(name: str) -> bool:
            first, other = np.split(hash_cells(pairs[[name]]), 2)
            # A sheet may give an item's data in its first row alone.
            blank = hash_cells(pd.DataFrame({name: [None]}))[0]
            return bool(np.mean((first != other) & (other != blank)) > VARIES)

        return set(filter(differs, names))


def as_wide(table: Table, columns: list[Any], missing_labels: Any) -> WideTable:
    """The table with a column for each annotator. There, NA and the like are always gaps."""
    wide = WideTable(table, [table.column(name) for name in columns])
    if len(wide.annotators) < 2:
        raise ValueError("label names one column twice.")
    written = join([compact(wide.answers(wide.label)["label"].drop_duplicates())])
    gaps = named_missing(written, list(NO_LABEL) if missing_labels is None else missing_labels)
    return wide.without_labels(compress(written.labels, gaps))


def find_answers(
    table: Table, label: str, annotator: Any, item: Any, off_limits: Collection[str]
) -> AnswerSource | None:
    """None if the table says nothing of annotators, other than in columns that are `off_limits`."""
    annotator, item = (_column(table, name) for name in (annotator, item))
    asked = annotator is not None or item is not None
    if isinstance(table, WideTable) and asked:
        raise ValueError(
            "With a column for each annotator, each row is an item. Leave out annotator and item."
        )
    if label in (annotator, item) or (annotator is not None and annotator == item):
        raise ValueError("label, annotator and item must be three different columns.")
    free = [name for name in table.columns if name not in {*off_limits, label, item}]
    nested = annotator is None or tools.is_annotator(annotator)
    if nested and (several := table.answers(label)) is not None:
        named = list(filter(tools.is_annotator, table.columns))
        names = several["annotator"].mask(np.full(len(several), bool(set(named) - set(free))))
        who = join([compact(names.infer_objects())])
        if isinstance(table, WideTable) or who.n_classes > 1 or several["row"].duplicated().any():
            items = _read_items(table, item)
            asked |= isinstance(table, WideTable)
            return AnswerSource(table, next(iter(named), None), item, asked, who, items, several)

    who = ClassTarget(np.empty(0, object), np.full(table.n_rows, MISSING, np.int32))
    if annotator is not None:
        who = merge_spellings(_read(table, annotator))
    for name in filter(_plainly_annotator, free) if annotator is None else ():
        try:
            found = merge_spellings(_read(table, name))
        except ValueError:  # lists or records, which are no names
            continue
        if 2 <= found.n_classes <= np.count_nonzero(found.labelled) / 2:
            annotator, who = name, found
            break
    if annotator is None and item is None:
        return None
    item = item or tools.item_column(table.columns)
    items = _read_items(table, item)
    return AnswerSource(table, annotator, item, asked, who, items)


def set_aside(
    table: Table, selection: Selection, annotator: Any, item: Any, groups: ClassTarget | None
) -> ClassTarget | None:
    """For other labels than classes: keep both columns out of the features, and give the groups."""
    roles = {_column(table, annotator): "annotator", _column(table, item): "item"}
    selection.reserve({name: role for name, role in roles.items() if name is not None})
    return _read(table, table.column(item)) if groups is None and item is not None else groups


def _column(table: Table, name: Any) -> str | None:
    if name is not None and not np.isscalar(name):
        raise TypeError("annotator and item must be names of columns. Add them to the table first.")
    return None if name is None else table.column(name)


def _plainly_annotator(name: str) -> bool:
    return _PLAINLY.fullmatch(" ".join(name_words(name))) is not None


def _read(table: Table, name: str) -> ClassTarget:
    return join(table.map(lambda chunk: compact(chunk[name]), columns=[name]))


def _read_items(table: Table, name: str | None) -> ClassTarget | None:
    """Ids are many, so they are neither sorted nor compared by spelling, as labels are."""
    if name is None:
        return None
    codes, ids = compact(concatenated(table.map(lambda chunk: chunk[name], columns=[name])))
    if ids.dtype.kind == "O":
        blank = np.append(ids.astype(str).str.strip() == "", True)
        codes[blank[codes]] = MISSING
    return ClassTarget(ids.to_numpy() if isinstance(ids.dtype, np.dtype) else ids.array, codes)


def _agreed(answers: Answers) -> ClassTarget:
    """The label of each row whose answers agree."""
    codes, rows = np.full(len(answers.item_of_row), MISSING, np.int32), answers.rows
    codes[rows] = answers.given.codes
    codes[rows[codes[rows] != answers.given.codes]] = MISSING
    return answers.given.with_codes(codes)


def _spread(of_items: Any, answers: Answers) -> Any:
    return None if of_items is None else of_items[answers.item_of_row]


def _of_rows(encoded: EncodedTable, answers: Answers) -> EncodedTable:
    if answers.n_items == len(answers.item_of_row):
        return encoded
    rows = Rows([_ItemFeatures(encoded.rows, answers.item_of_row)])
    keys, marks = encoded.keys[answers.item_of_row], encoded.marks[answers.item_of_row]
    return EncodedTable(rows, keys, encoded.encoder, marks)


class _ItemFeatures:
    """Each row's features, which are kept once for its item."""

    def __init__(self, rows: Rows, items: Array) -> None:
        self.rows, self.items, self.shape = rows, items, (len(items), rows.shape[1])
        if rows.is_sparse:
            self.nnz = sum(part.nnz for part in rows.parts) * len(items) / rows.shape[0]

    def __getitem__(self, index: slice | Array) -> Block:
        return self.rows.on_sample(self.items[index], lambda block: block)
