"""The steps of one audit: read the labels, choose the columns, fit, and gather the notes."""

import warnings
from functools import partial
from typing import Any

import numpy as np

from labelaudit.auditing.answer_result import AnswerAudit
from labelaudit.auditing.answer_source import (
    ONLY_CLASSES,
    AnswerSource,
    as_wide,
    find_answers,
    set_aside,
)
from labelaudit.auditing.fitting import fit_table
from labelaudit.auditing.job import Job, no_report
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
from labelaudit.auditing.options import Options
from labelaudit.auditing.per_row import read_columns, read_features, read_probabilities
from labelaudit.auditing.reference.judging import Reference
from labelaudit.auditing.reference.shared_columns import columns_like
from labelaudit.auditing.reference.shared_labels import gaps_among, shared_classes
from labelaudit.auditing.regressed_result import NumberAudit, TagAudit
from labelaudit.auditing.result import Audit
from labelaudit.auditing.table_fit import TableFit
from labelaudit.core.records import Array
from labelaudit.encoding.date_style import DateStyle
from labelaudit.encoding.label_reading import LabelCells
from labelaudit.encoding.roles.role import Column
from labelaudit.encoding.selection import Selection, decimal_beside, draw_sample
from labelaudit.io.table import Table
from labelaudit.io.wide import WideTable
from labelaudit.review.earlier import Decided, decided_rows
from labelaudit.review.sheet_reading import read_sheets
from labelaudit.targets.classes.class_target import ClassTarget
from labelaudit.targets.classes.label_column import without_classes
from labelaudit.targets.target import TOO_RARE


class Run:
    """With a `reference`, its columns, its labels and its fit take the place of the table's own."""

    def __init__(
        self, table: Table, names: list[Any], options: Options, reference: Reference | None = None
    ) -> None:
        self.options, self.reference = options, reference
        self.fit_rows = fit_table if reference is None else reference.judge
        self.asked = asked_kind(options.kind, options.auditor, {"pred_probs": options.pred_probs})
        if len(names) > 1:
            as_tags = as_tag_columns(table, names, self.asked)
            table = as_tags or as_wide(table, names, options.missing_labels)
        label = table.label if isinstance(table, WideTable) else table.column(names[0])
        self.table, self.label = table, label

        per_row = (options.groups, options.sample_weight)
        groups, weights = (table.column(x) if np.isscalar(x) else x for x in per_row)
        named = ((groups, "groups"), (weights, "weights"), (label, "label"))
        self.selection = Selection(
            table,
            {name: role for name, role in named if isinstance(name, str)},
            columns=options.columns,
            ignore=options.ignore,
            roles=options.roles,
            has_features=options.features is not None,
            image_model=options.image_model,
        )
        written, self.groups, self.weights = read_columns(table, label, groups, weights)
        self.features = None if options.features is None else read_features(table, options.features)
        decimal = partial(decimal_beside, table, label)
        self.cells = LabelCells(label, written, options.missing_labels, decimal)
        self.has_answers = options.annotator is not None or options.item is not None
        self.kind = self._find_kind() if self.asked == "auto" else self.asked
        self.auditor = options.auditor
        if self.auditor is None:
            self.auditor = AUDITORS[self.kind](random_state=options.random_state)
        self.earlier = read_sheets(options.decisions)

    def result(self) -> Audit:
        return self._of_classes() if self.kind == "class" else self._of_values()

    def _find_kind(self) -> str:
        kind = find_kind(self.cells, self.table, self.selection, self.features)
        # Ratings on a short scale are classes too, and as such their annotators can be weighed.
        ratings = kind == "number" and self.cells.written.n_classes <= MANY_CLASSES
        return "class" if ratings and self.has_answers else kind

    def _of_values(self) -> Audit:
        table, options, cells = self.table, self.options, self.cells
        if self.has_answers:
            named = options.annotator, options.item
            self.groups = set_aside(table, self.selection, *named, self.groups)
        decided, job = self._decided(), self._job(table)
        fitted = None if self.reference is None else self.reference.target
        given = read_target(
            cells, self.kind, table, self.weights, fitted, merge=options.merge_labels
        )
        fit = self.fit_rows(job, Labels.after(given, decided, cells), None)
        notes = [ONLY_CLASSES] * self.has_answers
        notes += reading_notes(cells, given, found=self.asked == "auto")
        notes += [*table.notes, *_warn_of_dates(job.columns)]
        result = NumberAudit if self.kind == "number" else TagAudit
        return result(table, self.label, fit, job.sampled, notes, self.earlier)

    def _of_classes(self) -> Audit:
        written, source = self._classes()
        decided, job = (
            self._decided(),
            self._job(self.table if source is None else source.item_table),
        )
        fit_without = partial(self._fit_classes, job, source, decided, written)
        doubtful, missing = self._gaps(written)
        fit = fit_without(missing)
        # A label such as NA is tried as a class.
        if self.options.pred_probs is None and (tried := doubtful[~missing]).any():
            unrecognised = tried & ~(recognised(fit.auditor, tried) & fit.has_features)
            missing[~missing] = unrecognised
            fit = fit_without(missing) if unrecognised.any() else fit
        notes = missing_notes(written, doubtful, missing)
        notes += [*self.table.notes, *_warn_of_dates(job.columns)]
        if source is not None:
            return AnswerAudit(source, self.label, fit, job.sampled, notes, self.earlier)
        return Audit(self.table, self.label, fit, job.sampled, notes, self.earlier)

    def _classes(self) -> tuple[ClassTarget, AnswerSource | None]:
        """The labels, and who gave them, if that is known."""
        options, selection = self.options, self.selection
        written = as_classes(self.cells, merge=options.merge_labels)
        named = options.annotator, options.item
        source = find_answers(self.table, self.label, *named, selection.spoken_for)
        if source is not None and source.serves(written, self.auditor):
            written = source.labels(written, merge=options.merge_labels)
            selection.reserve(source.reserved, "as asked" if source.asked else "found by its name")
        else:
            source = None
        if options.missing_labels is not None:
            written = without_classes(written, named_missing(written, options.missing_labels))
        if self.reference is None:
            require_classes(self.label, written)
        return written, source

    def _gaps(self, written: ClassTarget) -> tuple[Array, Array]:
        """The classes that may stand for no label, and those of them that need no trial."""
        unnamed, pred_probs = self.options.missing_labels is None, self.options.pred_probs
        if self.reference is not None:
            gaps = gaps_among(written, self.reference.target) & unnamed
            return gaps, gaps
        doubtful = maybe_missing(written) & unnamed
        if pred_probs is not None:  # a model had no such class
            return doubtful, doubtful & (np.shape(pred_probs)[-1] != written.n_classes)
        return doubtful, doubtful & (written.counts() <= TOO_RARE)

    def _fit_classes(
        self,
        job: Job,
        source: AnswerSource | None,
        decided: Decided | None,
        written: ClassTarget,
        missing: Array,
    ) -> TableFit:
        given, pred_probs = written, self.options.pred_probs
        if missing.any():
            given = without_classes(written, missing)
        if self.reference is not None:
            given = shared_classes(given, self.reference.target, merge=self.options.merge_labels)
        if source is not None:
            return source.fit(self.fit_rows, job, given, decided, pred_probs)
        if pred_probs is not None:
            pred_probs = read_probabilities(self.table, given, pred_probs)
        return self.fit_rows(job, Labels.after(given, decided), pred_probs)

    def _decided(self) -> Decided | None:
        return decided_rows(self.table, self.label, self.earlier) if self.earlier else None

    def _job(self, items: Table) -> Job:
        options, selection, sample = self.options, self.selection, draw_sample(items)
        if self.reference is None:
            columns = selection.decide(sample, options.day_first)
        else:
            fit = self.reference.fit
            columns = columns_like(fit, self.table, selection, sample, options.day_first)
        _check_encoders(columns, options)
        return Job(
            table=items,
            label=self.label,
            sample=sample,
            columns=columns,
            free=set(self.table.columns) - selection.settled.keys() - selection.asked.keys(),
            features=self.features,
            encoder=options.encoder,
            text_model=options.text_model,
            groups=self.groups,
            weights=self.weights,
            auditor=self.auditor,
            report=options.progress or no_report,
        )


def _warn_of_dates(columns: list[Column]) -> list[str]:
    notes = [
        f"Day and month are ambiguous in {column.name!r}: {column.style.ambiguous} was read with "
        f"the {'day' if column.style.day_first else 'month'} first. Set day_first to choose."
        for column in columns
        if isinstance(column.style, DateStyle) and column.style.ambiguous
    ]
    for note in notes:
        warnings.warn(note, UserWarning, stacklevel=5)
    return notes


def _check_encoders(columns: list[Column], options: Options) -> None:
    own, text_model, image_model = options.encoder, options.text_model, options.image_model
    for name, model in (("text_model", text_model), ("image_model", image_model)):
        if own is not None and model is not None:
            raise ValueError(f"Pass encoder or {name}, not both: encoder replaces all encoding.")
    if image_model is not None and not any(column.role == "image" for column in columns):
        raise ValueError(
            "image_model was given, but no column that is used holds images or the paths of local "
            'ones. Name one: roles={"column": "image"}.'
        )
    if text_model is not None and not any(column.role == "text" for column in columns):
        raise ValueError(
            'text_model was given, but no column is free text. Name one: roles={"column": "text"}.'
        )
