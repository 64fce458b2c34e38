"""What an audit says of single rows: their results, their reasons and their data."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.auditing import finding, summary
from labelaudit.auditing.neighbours import nearest_rows
from labelaudit.auditing.skipped import skipped_notes
from labelaudit.auditing.table_fit import TableFit
from labelaudit.core.rows import Array
from labelaudit.encoding.reasons import Explanations, Reasons
from labelaudit.io.table import Table
from labelaudit.review.sheet_reading import Sheet
from labelaudit.targets.classes.class_target import MISSING

# Reasons are made for so many cells of features at a time.
_BATCH_CELLS = 4_000_000
# Reasons cite the columns that count most, up to this many.
_CITED_COLUMNS = 512


class RowResults:
    """The part of `Audit` that is asked by position. Each kind of label adapts its hooks."""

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
        self.notes[:0] = skipped_notes(table, fit)
        # The files that no output may replace.
        self.inputs = [table.path, fit.comparison.table.path if fit.comparison else None]
        self._fit, self._sample = fit, sample

    def worst(self, n: int | None = None) -> Array:
        """The positions of the most suspicious rows, worst first.

        Of three or more flagged near-copies, all but the first come after the other flagged rows.

        Parameters
        ----------
        n : int, optional
            How many. By default, the flagged rows.

        Returns
        -------
        ndarray
        """
        queue = self._fit.queue
        if n is None:
            return queue[self.auditor.flagged_[queue]]
        if n < 0:
            raise ValueError(f"The number of rows cannot be negative, got {n}.")
        return queue[:n].copy()

    def results(self, positions: Any = None) -> pd.DataFrame:
        """The columns of `rows` in pandas, indexed by position.

        Parameters
        ----------
        positions : array-like of int, optional
            By default, all rows. Rows asked for by position also get an `alternative_label`, the
            best label other than the given one, a reason for it, and the columns `cited` in that.
        """
        every = positions is None
        positions = np.arange(self.n_rows) if every else self._checked(positions)
        return self._results(positions, explain=not every, in_full=not every)

    def data(self, positions: Any) -> pd.DataFrame:
        """The cells of some rows, in pandas.

        Parameters
        ----------
        positions : array-like of int
        """
        return self.table.take(self._checked(positions))

    def features(self, positions: Any, *, full: bool = False) -> Array:
        """The prepared features of some rows.

        Parameters
        ----------
        positions : array-like of int
        full : bool, default=False
            As in `RateReductionAuditor.prepare`.
        """
        return self._fit.features(self._checked(positions), full=full)

    def similar(self, positions: Any, n: int = 3) -> pd.DataFrame:
        """The rows most like each of some rows, in its given class and in its best other class.

        Parameters
        ----------
        positions : array-like of int
            One pass over the table serves all of them, so ask for them together.
        n : int, default=3
            How many from each of the two classes.

        Returns
        -------
        pandas.DataFrame
            With `position`, `side` ("given" or "suggested"), `neighbour` (a position), `label`
            and `distance`.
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

    def _results(self, positions: Array, *, explain: bool, in_full: bool = False) -> pd.DataFrame:
        auditor, show = self.auditor, self._fit.given.show
        flagged, settled = auditor.flagged_[positions], self._fit.settled[positions]
        needs_reason = ~settled & (explain | flagged | ~self._fit.given.labelled[positions])
        explained = self._explain(positions[needs_reason])
        reasons = np.full(len(positions), "", dtype=object)
        reasons[needs_reason] = explained.sentences
        if (comparison := self._fit.comparison) is not None:
            reasons = comparison.with_remarks(reasons, self._fit.items_of(positions))
        reasons[settled] = "settled in an earlier review"
        reasons[self._fit.labels.unread[positions]] = "not checked, since no image was read"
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
        found = self._in_batches(positions, *sides, self._reasons.explain)
        # Where no column stands out, only the fit can speak for another class, and it may not.
        auditor = self.auditor
        doubted = auditor.flagged_[positions] | (auditor.suspicion_[positions] >= 0.5)
        unopposed = ~doubted & (sides[0] != MISSING) & (found.columns[:, 0] == "")
        found.sentences[unopposed] = "no single column speaks against this label"
        return found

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

    def _profiled(self, target: Any) -> Any:
        """The classes that reasons compare."""
        return target.as_classes()

    @cached_property
    def _reasons(self) -> Reasons:
        fit = self._fit
        names = list(fit.importance)[:_CITED_COLUMNS]
        target, rows, sample = self.auditor.target_, fit.encoded.rows, self._sample
        if fit.comparison is not None:  # reasons come from the rows that judge
            fitted = fit.comparison.fit
            rows, sample = fitted.encoded.rows, fitted.job.sampled
            target = target.with_encoded(fitted.auditor.target_.encoded)
        learn = partial(Reasons, fit.encoded.encoder, names, self._profiled(target)[sample])
        return rows.on_sample(sample, learn)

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
