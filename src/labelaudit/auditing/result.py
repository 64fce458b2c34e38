"""What an audit of a table found."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.auditing import finding, summary
from labelaudit.auditing.neighbours import find_conflicts, identical_conflicts, nearest_rows
from labelaudit.auditing.self_check import self_check
from labelaudit.auditing.spot_checking import SpotChecks
from labelaudit.auditing.summary_text import SHOWN, as_html, as_text
from labelaudit.auditing.table_fit import TableFit
from labelaudit.auditing.topics import Topic, topics
from labelaudit.core.rows import Array
from labelaudit.encoding.reasons import Explanations, Reasons
from labelaudit.io.atomic import StrPath
from labelaudit.io.table import Table
from labelaudit.io.wide import WideTable
from labelaudit.review import sheets as review
from labelaudit.review.corrections import Corrected, apply_decisions
from labelaudit.review.sheet_reading import Sheet
from labelaudit.review.spot_check.strata import Strata
from labelaudit.targets.classes.class_target import MISSING

# Reasons are made for so many cells of features at a time.
_BATCH_CELLS = 4_000_000
# Reasons cite the columns that count most, up to this many.
_CITED_COLUMNS = 512
_NO_ANNOTATORS = (
    "This audit has no annotators. For class labels, give annotator and item (--annotator, "
    "--item), or a label column for each annotator."
)


class Audit:
    """The result of `audit`. Print it for a summary.

    A position is a row's number in the table, from 0. Tables of rows come in the input's frame
    library, with its index; tables of classes, pairs and columns are pandas.

    Attributes
    ----------
    name, label : str
        The table, and the column that was checked.
    kind : {"class", "number", "tags"}
    n_rows : int
    notes : list of str
        What you should know before you trust the result.
    given, suggested : ndarray of shape (n_rows,)
        Each row's class, as a row number of `classes`. `given` is -1 without a label. Numbers
        are floats, and tags are tuples of such row numbers.
    auditor : RateReductionAuditor
        Fitted to the encoded columns.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from labelaudit import audit
    >>> iris = load_iris(as_frame=True).frame
    >>> iris.loc[5, "target"] = 2
    >>> result = audit(iris, "target")
    >>> result.top(1)[["position", "suggested_label"]].to_numpy().tolist()
    [[5, 0]]
    """

    def __init__(
        self,
        table: Table,
        label: str,
        fit: TableFit,
        sample: Array,
        notes: list[str],
        earlier: list[Sheet],
    ) -> None:
        self.table, self.name, self.label, self.n_rows = table, table.name, label, table.n_rows
        self.auditor, self.kind = fit.auditor, fit.given.kind
        self.given, findings = fit.given.encoded, fit.auditor.findings_
        self.suggested = np.where(
            fit.settled & fit.given.labelled, self.given, findings.suggested_labels
        )
        self.alternatives = findings.alternative_labels
        self.ignored = [column.name for column in fit.columns if column.private]
        self.earlier = earlier  # the decisions that the audit was given
        self.notes = [*summary.label_notes(fit), *notes, *finding.unchecked_notes(fit)]
        self._fit, self._sample = fit, sample

    @cached_property
    def rows(self) -> Any:
        """The result for every row, in the input's order."""
        return self.table.like(self.results())

    @cached_property
    def flagged(self) -> Any:
        """The rows that are worth a look, with their data, worst first."""
        return self._with_data(self.worst())

    def top(self, n: int) -> Any:
        """The `n` most suspicious rows, flagged or not, with their data."""
        return self._with_data(self.worst(n))

    def above(self, suspicion: float) -> Any:
        """The rows with at least this suspicion, with their data, worst first."""
        if not 0 <= suspicion <= 1:
            raise ValueError(f"suspicion runs from 0 to 1, got {suspicion}.")
        positions = self.worst(self.n_rows)
        return self._with_data(positions[self.auditor.suspicion_[positions] >= suspicion])

    @cached_property
    def outliers(self) -> Any:
        """The rows that fit no class, strangest first. `novelty` is their extra cost in bits."""
        positions = np.flatnonzero(self.auditor.outliers_)
        positions = positions[np.argsort(-self.auditor.novelty_[positions], kind="stable")]
        return self._with_data(positions, explain=False, novelty=self.auditor.novelty_[positions])

    @cached_property
    def unlabelled(self) -> Any:
        """The rows without a label, with a suggestion and its `confidence`, surest first."""
        positions = np.flatnonzero(~self._fit.given.labelled)
        positions = positions[np.argsort(-self.auditor.confidence_[positions], kind="stable")]
        return self._with_data(positions, confidence=self.auditor.confidence_[positions])

    @cached_property
    def conflicts(self) -> Any:
        """Identical and near-identical rows with different labels, together by `group`."""
        found = find_conflicts(self._fit)
        group, match = found["group"].to_numpy(), found["match"].to_numpy()
        return self._with_data(found.index.to_numpy(), explain=False, group=group, match=match)

    @cached_property
    def classes(self) -> pd.DataFrame:
        """For each class: its rows, flags, suggestions, coding rate and spellings."""
        return summary.class_table(self._fit, self.suggested)

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """The pairs of classes that are confused or look like one class, closest first."""
        return summary.pair_table(self._fit, self.suggested)

    @cached_property
    def columns(self) -> pd.DataFrame:
        """For each column: its role, whether it was used, and why."""
        found = [(c.name, c.role, c.used, c.why) for c in self._fit.columns]
        return pd.DataFrame(found, columns=["column", "role", "used", "why"])

    @cached_property
    def annotators(self) -> pd.DataFrame:
        """For each annotator, weakest first: their `accuracy`, from `low` to `high`, and habits."""
        raise AttributeError(_NO_ANNOTATORS)

    @cached_property
    def consensus(self) -> pd.DataFrame:
        """For each item: its `label`, the `confidence` in that, and the bits of a `next_answer`."""
        raise AttributeError(_NO_ANNOTATORS)

    @cached_property
    def answers(self) -> pd.DataFrame:
        """The result for every answer, with the `position` of its row and its `annotator`."""
        raise AttributeError(_NO_ANNOTATORS)

    def answers_with(self, positions: Any) -> pd.DataFrame:
        """The `answers` to the items of these rows. `asked` is a place in `positions`."""
        raise AttributeError(_NO_ANNOTATORS)

    def ask_again(self, n: int = 100) -> pd.DataFrame:
        """The `n` items of `consensus` about which one more answer would tell most."""
        return self.consensus.nlargest(n, "next_answer")

    def training_table(self) -> pd.DataFrame:
        """A row for each item, in pandas: its data, its consensus label and the `confidence`."""
        raise AttributeError(_NO_ANNOTATORS)

    def worst(self, n: int | None = None) -> Array:
        """The positions of the `n` most suspicious rows, or of the flagged ones, worst first.

        Of three or more flagged near-copies, all but the first come after the other flagged rows.
        """
        queue = self._fit.queue
        if n is None:
            return queue[self.auditor.flagged_[queue]]
        if n < 0:
            raise ValueError(f"The number of rows cannot be negative, got {n}.")
        return queue[:n].copy()

    def topics(self, wanted: Array, length: int, n_checked: int) -> list[Topic]:
        """The lists of the review page. Its queue is the first `length` of the `wanted` rows."""
        drawn = self._spot_checks.sample(n_checked) if n_checked else {}
        return topics(self._fit, wanted, length, self._spot_checks.strata, drawn)

    def results(self, positions: Any = None) -> pd.DataFrame:
        """The columns of `rows` in pandas, indexed by position.

        Rows asked for by position all get an `alternative_label`, the best class other than the
        given one, a reason for it, and the names of the columns `cited` in that.
        """
        every = positions is None
        positions = np.arange(self.n_rows) if every else self._checked(positions)
        return self._results(positions, explain=not every, in_full=not every)

    def data(self, positions: Any) -> pd.DataFrame:
        """The cells of the rows at `positions`, in pandas."""
        return self.table.take(self._checked(positions))

    def features(self, positions: Any, *, full: bool = False) -> Array:
        """The prepared features of the rows at `positions`: the leading ones, or all."""
        return self._fit.features(self._checked(positions), full=full)

    def similar(self, positions: Any, n: int = 3) -> pd.DataFrame:
        """Each row's `n` most similar rows in its given class, and in its best other class.

        One pass over the table serves all `positions`, so ask for them together. The columns are
        `position`, `side` ("given" or "suggested"), `neighbour` (a position), `label`, `distance`.
        """
        if n < 1:
            raise ValueError(f"n must be at least 1, got {n}.")
        positions, fit = self._checked(positions), self._fit
        target, sides = fit.auditor.target_, (self.given, self.alternatives)
        wanted = np.column_stack([target.as_classes(s[positions]).codes for s in sides]).ravel()
        asked = np.flatnonzero(wanted != MISSING)
        among = target.as_classes().codes if self.kind == "number" else fit.compared
        found, distances = nearest_rows(fit, positions[asked // 2], wanted[asked], among, n)
        exists = found >= 0
        asked = asked[exists.nonzero()[0]]
        return pd.DataFrame(
            {
                "position": positions[asked // 2],
                "side": np.array(["given", "suggested"])[asked % 2],
                "neighbour": found[exists],
                "label": fit.given.show(
                    wanted[asked] if self.kind == "class" else target.encoded[found[exists]]
                ),
                "distance": distances[exists],
            }
        )

    def self_check(self, *, share: float = 0.05, random_state: int | None = 0) -> dict[str, Any]:
        """Plant wrong labels in a copy of these labels, audit again, and report how many are found.

        The keys are `planted`, `recovered`, `recall`, and, among the `rows` that were planted or
        not flagged before, `flagged`, `precision` and `average_precision`. Random mistakes are
        easier to find than people's, so read the figures as an upper limit.
        """
        return self_check(self._fit, share, random_state)

    def summary(self) -> dict[str, Any]:
        """The overall results, as plain values that `json.dumps` takes."""
        conflicting = identical_conflicts(self._fit.encoded.keys, self._fit.compared)
        tables = {"classes": self.classes, "columns": self.columns, "pairs": self.pairs}
        named = self.table.annotators if isinstance(self.table, WideTable) else [self.label]
        about = {"name": self.name, "label": self.label, "label_columns": named, **self._estimate}
        return summary.overview(self._fit, about, tables, int(conflicting.sum()), self.notes)

    def could_exceed(self, n_rows: float) -> bool:
        """Whether this audit would have shown it, had more than `n_rows` labels been wrong."""
        return finding.could_exceed(self._fit, n_rows)

    def review_sheet(self, top: int | None = None) -> pd.DataFrame:
        """The flagged or `top` rows, with an empty `decision` column to fill in for `apply`."""
        sheet = review.review_sheet(
            self.table, self.label, self._for_review(top), self.ignored, self.kind
        )
        return sheet.assign(key=self._spot_checks.strata.stamp(sheet["key"]))

    def spot_check(self, n: int = 100, *, random_state: int | None = 0) -> pd.DataFrame:
        """A review sheet of `n` rows drawn from the whole ranking, for `estimate_errors`.

        It shows no suggestion and no suspicion. Fill it in from the top, and stop where you like.
        """
        drawn = self._spot_checks.sample(n, random_state)
        given = self._results(np.array(list(drawn), int), explain=False)["given_label"]
        return self._spot_checks.sheet(drawn, given, self.ignored)

    def estimate_errors(self, decisions: Any = None) -> dict[str, float]:
        """How many labels are wrong, by a spot check among `decisions` or the audit's own.

        The keys are the `share` of the labels, with `low` and `high` for its 95% interval; the same
        as `count`, `count_low` and `count_high`; how many of them are `in_flags`; those `found` by
        all decisions; `remaining`, `remaining_low` and `remaining_high`; and the rows `checked`.
        """
        return self._spot_checks.estimate(decisions)

    def write_sheet(
        self,
        path: StrPath,
        *,
        top: int | None = None,
        spot_check: int | None = None,
        sep: str | None = None,
        force: bool = False,
    ) -> None:
        """Write `review_sheet`, or a `spot_check` of so many rows, as CSV, TSV or xlsx.

        `sep` is "," or ";" for CSV: by default ";" if the audited file has it. Only with `force`
        is a file replaced that is not an unfilled sheet.
        """
        if top is not None and spot_check is not None:
            raise ValueError("A sheet holds the top rows or a spot check. Write one for each.")
        inputs = [self.table.path, *(sheet.path for sheet in self.earlier)]
        review.check_sheet(path, inputs=inputs, force=force)
        sheet = self.review_sheet(top) if spot_check is None else self.spot_check(spot_check)
        review.write_sheet(path, self.table, sheet, sep, force=force)

    def apply(
        self,
        decisions: Any,
        *,
        output: StrPath | None = None,
        log: StrPath | None = None,
        force: bool = False,
    ) -> Corrected:
        """The corrected `table` and its `changes`, from edited sheets or the page's downloads.

        The decisions that this audit was given are carried out too. The audited table stays as it
        is. `output` is where to write the corrected copy of a file, and `log` where to write the
        changes. Only with `force` do they replace a file with corrections that they lack.
        """
        return apply_decisions(
            self.table, decisions, earlier=self.earlier, output=output, log=log, force=force
        )

    def to_html(self, path: StrPath, *, images: str | None = None, **options: Any) -> Path:
        """Write a self-contained review page. `images` names a column of local image paths."""
        from labelaudit.report.page import write_page

        return write_page(self, path, images=images, **options)

    def __repr__(self) -> str:
        return as_text(self.summary(), self.results(self.worst()[:SHOWN]))

    def _repr_html_(self) -> str:
        return as_html(self.summary(), self.results(self.worst()[:SHOWN]))

    def _for_review(self, top: int | None) -> pd.DataFrame:
        results = self.results(self.worst(top))
        return results.assign(suggested_label=results["alternative_label"])

    def _results(self, positions: Array, *, explain: bool, in_full: bool = False) -> pd.DataFrame:
        auditor, show = self.auditor, self._fit.given.show
        flagged, settled = auditor.flagged_[positions], self._fit.settled[positions]
        needs_reason = ~settled & (explain | flagged | ~self._fit.given.labelled[positions])
        explained = self._explain(positions[needs_reason])
        reasons = np.full(len(positions), "", dtype=object)
        reasons[needs_reason] = explained.sentences
        reasons[settled] = "settled in an earlier review"
        columns = {
            "given_label": show(self.given[positions]),
            "suggested_label": show(self.suggested[positions]),
            "suspicion": auditor.suspicion_[positions],
            **self._measures(positions, in_full=in_full),
            "flagged": flagged,
            "likely_wrong": auditor.likely_wrong_[positions],
            "rank": self._ranks[positions],
            "reason": reasons,
        }
        if in_full:
            cited = iter(explained.columns.tolist())
            columns["alternative_label"] = show(self.alternatives[positions])
            columns["cited"] = [next(cited) if needed else [] for needed in needs_reason]
        return pd.DataFrame(columns, copy=False).set_axis(positions)

    def _with_data(self, positions: Array, *, explain: bool = True, **more: Array) -> Any:
        found = self._results(positions, explain=explain).assign(**more, position=positions)
        data = self.table.take(positions).rename(columns=partial(_apart, found, self.table.columns))
        return self.table.like(pd.concat([found, data], axis=1), positions)

    def _measures(self, positions: Array, *, in_full: bool) -> dict[str, Any]:
        """The columns of results that this kind of label has."""
        return {"gain": self.auditor.gains_[positions]}

    def _explain(self, positions: Array) -> Explanations:
        if not len(positions):
            return Explanations.blank(0)
        sides = self.given[positions], self.alternatives[positions]
        return self._in_batches(positions, *sides, self._reasons.explain)

    def _in_batches(
        self, positions: Array, given: Array, other: Array, explain: Callable[..., Explanations]
    ) -> Explanations:
        rows, reasons = self._fit.encoded.rows, Explanations.blank(len(positions))
        order = np.argsort(positions)
        size = max(10_000, _BATCH_CELLS // rows.shape[1])
        for start in range(0, len(order), size):
            at = order[start : start + size]
            reasons[at] = rows.on_sample(positions[at], partial(explain, given[at], other[at]))
        return reasons

    def _profiled(self) -> Any:
        """The classes that reasons compare, for the rows of the sample."""
        return self.auditor.target_.as_classes()[self._sample]

    @cached_property
    def _reasons(self) -> Reasons:
        fit = self._fit
        names = list(fit.importance)[:_CITED_COLUMNS]
        learn = partial(Reasons, fit.encoded.encoder, names, self._profiled())
        return fit.encoded.rows.on_sample(self._sample, learn)

    @cached_property
    def _spot_checks(self) -> SpotChecks:
        strata = Strata.cut(self._fit.queue, self.auditor.suspicion_, self.auditor.flagged_)
        n_labelled = int(self._fit.given.labelled.sum())
        return SpotChecks(self.table, self.label, strata, self.earlier, n_labelled, self.kind)

    @cached_property
    def _estimate(self) -> dict[str, Any]:
        return self._spot_checks.summary()

    @cached_property
    def _ranks(self) -> Array:
        ranks = np.empty(self.n_rows, dtype=np.int64)
        ranks[self.auditor.ranking_] = np.arange(1, self.n_rows + 1)
        return ranks

    def _checked(self, positions: Any) -> Array:
        found = np.atleast_1d(np.asarray(positions))
        whole = found.ndim == 1 and found.dtype.kind in "iu"
        if found.size and not (whole and found.min() >= 0 and found.max() < self.n_rows):
            raise ValueError(
                f"Positions must be whole numbers from 0 to {self.n_rows - 1}, as in the "
                "`position` column of `flagged`."
            )
        return found.astype(np.int64)


def _apart(results: pd.DataFrame, columns: list[str], name: str) -> str:
    """A name for a column of the data that no column of the results has."""
    renamed = name
    while renamed in results or (renamed != name and renamed in columns):
        renamed += "_data"
    return renamed
