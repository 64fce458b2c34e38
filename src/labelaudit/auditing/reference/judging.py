"""Judge a table by its reference, without the columns that would only raise false alarms."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.auditing.fitting import refit, unread_rows
from labelaudit.auditing.job import Job
from labelaudit.auditing.labels import Labels
from labelaudit.auditing.per_row import read_groups
from labelaudit.auditing.reference.arbiter import Arbiter
from labelaudit.auditing.reference.comparison import Comparison
from labelaudit.auditing.reference.judgement import Judgement
from labelaudit.auditing.reference.shared_columns import SharedColumns, own_name
from labelaudit.auditing.reference.shifts import Shift, find_shifts, label_shifts
from labelaudit.auditing.table_fit import TableFit
from labelaudit.core.rows import Array
from labelaudit.core.strings import some_of
from labelaudit.detection.verdict import FAIR, STRONG
from labelaudit.encoding.encoded_table import encode_table
from labelaudit.encoding.roles.role import Column
from labelaudit.io.table import Table
from labelaudit.targets.classes.label_column import label_key

# Judges the table without these shifted columns.
Attempt = Callable[[list[str]], Judgement]

# A shifted column can do harm from this importance on. So many are tried one by one.
MATTERS, TRIED = 0.01, 3
# So many accused rows may have one cause. Where nothing has shifted, it takes this share.
MANY, SYSTEMATIC = 10, 0.15
# Shifted rows are beyond the reference if it explains under this share of what it does at home.
LEAST_EXPLAINED = 0.1
# Columns no longer tell rows apart if this share more of the reference's rows repeat in them.
COINCIDING = 0.01
ALONE = "Audit the table without a reference to check its labels against each other."
OUT_OF_STEP = "They may have been joined to the wrong rows, or mean something else here."
OTHER_MIX = "The table has another mix of classes. Unless that is intended, some labels are wrong."


@dataclass(frozen=True)
class Reference:
    table: Table
    fit: TableFit  # to its items

    @property
    def target(self) -> Any:
        return self.fit.auditor.target_

    def judge(self, job: Job, labels: Labels, pred_probs: Array | None) -> TableFit:
        """In place of `fit_table`."""
        comparison = self._compare(job, labels)
        judgement, fitted = comparison.judgement, comparison.fit.auditor
        used = [s for s in comparison.shifts if s.column not in comparison.left_out]
        reach = min(fitted.reach_, judgement.measured_reach()) if used else fitted.reach_
        checkable = fitted.checkable_ and not comparison.obstacle
        auditor = judgement.auditor(reach, checkable=checkable, with_priors=bool(job.answers))
        why = {own_name(job.table, s.column): s.how for s in comparison.shifts if s not in used}
        columns = [
            Column(c.name, "shifted", why[c.name]) if c.name in why else c for c in job.columns
        ]
        fit = TableFit(job, auditor, judgement.encoded, columns, judgement.labels, {"groups": None})
        return replace(fit, rests_on=comparison.fit.rests_on, comparison=comparison)

    def _compare(self, job: Job, labels: Labels) -> Comparison:
        missing = self._missing(job)
        first = _attempt(self.fit, job, labels, missing)

        def attempt(shifted: list[str]) -> Judgement:
            trial = _attempt(self.fit, job, labels, [*missing, *shifted])
            # Fewer columns show copies that other units hid, unless they match rows by chance.
            by_chance = trial.copies.repeated_in_reference - first.copies.repeated_in_reference
            return replace(trial, copies=first.copies) if by_chance > COINCIDING else trial

        job.report("Comparing with the reference", None)
        shifts = _shifts(first, job.sample[~first.is_new[job.sampled]])
        of_label = label_shifts(job.label, self.target, first.target)
        arbiter = Arbiter(first)
        chosen, left_out, harmful = _without_foreign(first, _harmful(first.fit, shifts), attempt)
        chosen, left_out = _without_false_alarms(chosen, left_out, harmful, attempt, arbiter)

        remaining = [shift for shift in harmful if shift.column not in left_out]
        if remaining and _lost_anyway(chosen, left_out, remaining, attempt):
            remaining = []
        obstacle, caution = _doubts(chosen, remaining, arbiter, label_shifted=bool(of_label))
        blamed = [*remaining, *of_label] if obstacle else []
        named = [s for s in shifts + of_label if s.is_large or s.column in left_out or s in blamed]
        groups = self._shared_groups(job.table)
        return Comparison(self.table, chosen, missing, named, left_out, groups, obstacle, caution)

    def _missing(self, job: Job) -> list[str]:
        missing = SharedColumns(job.table, job.columns).missing(self.fit)
        if missing and not _can_do_without(self.fit, missing):
            raise ValueError(
                f"{job.table.name} lacks the columns that the reference is checked by, or values "
                f"in them: {some_of(list(map(repr, missing)), 5, ', ')}."
            )
        return missing

    def _shared_groups(self, table: Table) -> dict[str, int]:
        groups, found = self.fit.options["groups"], {}
        for column in self.fit.columns:
            if column.role == "groups" and groups and (name := own_name(table, column.name)):
                ours, theirs = read_groups(table, name), set(map(label_key, groups.labels))
                shared = np.array([label_key(group) in theirs for group in ours.labels], bool)
                found[name] = int(ours.counts()[shared].sum())
        return {name: n_rows for name, n_rows in found.items() if n_rows}


def _attempt(fit: TableFit, job: Job, labels: Labels, without: list[str]) -> Judgement:
    if without:
        job.report(f"Fitting the reference without {some_of(without, 2, ', ')}", None)
        fit = refit(fit, [Column(name, "ignored", "left out") for name in without])
    job.report("Encoding the columns", None)
    encoder = SharedColumns(job.table, job.columns).encoder(fit.encoded.encoder)
    encoded = encode_table(job.table, encoder, job.features, job.report)
    if job.answers is None:
        labels = labels.without(unread_rows(encoded))
    job.report("Checking the labels", None)
    return Judgement.of(fit, encoded, labels)


def _can_do_without(fit: TableFit, names: list[str]) -> bool:
    used = {column.name for column in fit.columns if column.used}
    others = bool(used - set(names)) or fit.job.features is not None
    return others and used >= set(names) and fit.job.encoder is None


def _shifts(first: Judgement, sample: pd.DataFrame) -> list[Shift]:
    """The shifted columns, unless a lost label explains the rows better.

    Without that label the table's mix is false, so unchanged columns seem shifted, and its own rows
    agree with the mistake. A column in other units stays shifted once the label is given back, or
    else the columns that were right then seem shifted.
    """
    if not len(sample):
        return []
    shifts = find_shifts(first.fit, sample, first.encoded, first.target)
    if not shifts or not first.lost:
        return shifts
    remaining = find_shifts(first.fit, sample, first.encoded, first.restored())
    harmful, before = _harmful(first.fit, remaining), {shift.column for shift in shifts}
    if any(shift.is_large or shift.column not in before for shift in harmful):
        return shifts
    return [shift for shift in remaining if shift not in harmful]


def _harmful(fit: TableFit, shifts: list[Shift]) -> list[Shift]:
    """The shifts in columns that count in the check, worst first."""
    importance = (
        fit.importance if any(fit.importance.values()) else dict.fromkeys(fit.importance, 1)
    )
    found = [shift for shift in shifts if importance[shift.column] >= MATTERS]
    return sorted(found, key=lambda shift: -shift.size * importance[shift.column])


def _without_foreign(
    first: Judgement, harmful: list[Shift], attempt: Attempt
) -> tuple[Judgement, list[str], list[Shift]]:
    """The judgement without columns in other units, their names, and the shifts that remain."""
    names = [shift.column for shift in harmful if shift.is_foreign]
    if not names or not _can_do_without(first.fit, names):
        return first, [], harmful
    trial = attempt(names)
    worse = len(trial.accused) > len(first.accused) and trial.explained_bits < first.explained_bits
    if worse and first.judged.sum() >= trial.judged.sum():
        # The values are really larger or smaller, and the labels follow them.
        return first, [], [replace(shift, is_foreign=False) for shift in harmful]
    return trial, names, [shift for shift in harmful if not shift.is_foreign]


def _without_false_alarms(
    best: Judgement, left_out: list[str], shifts: list[Shift], attempt: Attempt, arbiter: Arbiter
) -> tuple[Judgement, list[str]]:
    """The judgement with the fewest columns left out that accuses no rows for their shifts."""
    if not shifts or not len(best.accused):
        return best, left_out
    refuted, others = arbiter.refutes(best), [shift.column for shift in shifts]
    for names in _choices(others) if refuted is not False else [others[:1]]:
        if not _can_do_without(best.fit, names):
            continue
        trial = attempt([*left_out, *names])
        # Unless the table itself speaks for the accused, a column must be worse than none.
        better = trial.fit.auditor.checkable_ and trial.explained_bits > best.explained_bits
        calmer = refuted and len(trial.accused) <= len(best.accused) / 2
        if (better or calmer) and not arbiter.refutes(trial):
            return trial, [*left_out, *names]
    return best, left_out


def _lost_anyway(
    chosen: Judgement, left_out: list[str], shifts: list[Shift], attempt: Attempt
) -> bool:
    """Whether a strong check by the other columns misses the same labels: no shift is to blame."""
    names = [shift.column for shift in shifts]
    if not chosen.lost or not _can_do_without(chosen.fit, names):
        return False
    trial = attempt([*left_out, *names])
    return trial.fit.auditor.reach_ >= STRONG and trial.lost.keys() == chosen.lost.keys()


def _choices(names: list[str]) -> Iterator[list[str]]:
    yield from ([name] for name in names[:TRIED])
    yield from (names[:count] for count in sorted({2, 4, len(names)}) if 1 < count <= len(names))


def _doubts(
    chosen: Judgement, shifts: list[Shift], arbiter: Arbiter, *, label_shifted: bool
) -> tuple[str, str]:
    """Why the reference cannot judge these labels at all, or else what to bear in mind."""
    target, n_accused = chosen.labels.target, len(chosen.accused)
    n_labelled = np.count_nonzero(target.labelled)
    if not chosen.fit.auditor.checkable_:
        return "", ""
    if not n_labelled:
        return "The table has no labels.", ""
    if np.count_nonzero(chosen.judged) < n_labelled / 2:
        return f"Most rows have a label, or a gap, that it has not seen enough of. {ALONE}", ""
    large = any(shift.is_large for shift in shifts)
    if large and chosen.explained_bits < LEAST_EXPLAINED * chosen.fit.auditor.explained_bits_:
        return f"The rows are too unlike its own. {ALONE}", ""
    if any(shift.is_foreign for shift in shifts):
        return f"The columns that it checks by hold other values here. {ALONE}", ""
    if chosen.excused_by_mix:
        return f"{OTHER_MIX} {ALONE}", ""
    if target.kind != "class" and not n_accused and chosen.is_unexplained:
        return f"The labels do not follow the columns as its own do. {OUT_OF_STEP}", ""
    if n_accused < MANY:
        return "", ""
    meaning = "a column or the label may be in other units, or mean something else here"
    if n_accused > n_labelled / 2:
        return f"It contradicts most of them: {meaning}. {ALONE}", ""
    if not (shifts or label_shifted) and n_accused < SYSTEMATIC * n_labelled:
        return "", ""
    refuted = arbiter.refutes(chosen)
    agree = f"The table's own rows agree with the labels that the reference doubts: {meaning}."
    if refuted and (shifts or target.kind == "number"):
        return f"{agree} {ALONE}", ""
    is_weak = target.kind == "class" and chosen.fit.auditor.reach_ < FAIR
    if is_weak and refuted is not False and n_accused >= SYSTEMATIC * n_labelled:
        return f"It doubts many, but its check is too weak to be believed. {ALONE}", ""
    return "", agree if refuted else "Shifted columns may be behind some flags." * large
