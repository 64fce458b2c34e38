"""From an audit to a review and back: sheets, the page's lists, the spot check and `apply`."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.auditing.row_results import RowResults
from labelaudit.auditing.spot_checking import SpotChecks
from labelaudit.auditing.topics import Topic, topics
from labelaudit.core.rows import Array
from labelaudit.io.atomic import StrPath
from labelaudit.report.audit_view import Twins
from labelaudit.review import sheets as review
from labelaudit.review.corrections import Corrected, apply_decisions
from labelaudit.review.spot_check.strata import Strata


class Reviewing(RowResults):
    """The part of `Audit` that hands rows to a reviewer, and takes their decisions."""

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
        inputs = [*self.inputs, *(sheet.path for sheet in self.earlier)]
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

    def topics(self, wanted: Array, length: int, n_checked: int) -> list[Topic]:
        """The lists of the review page. Its queue is the first `length` of the `wanted` rows."""
        drawn = self._spot_checks.sample(n_checked) if n_checked else {}
        return topics(self._fit, wanted, length, self._spot_checks.strata, drawn)

    def twins(self, positions: Array) -> Twins | None:
        """For the review page: the rows of the reference that these rows repeat."""
        if (comparison := self._fit.comparison) is None:
            return None
        found = comparison.twins(self._fit.items_of(positions)).set_axis(positions)
        return Twins(comparison.table, found.dropna(subset="position"))

    def _for_review(self, top: int | None) -> pd.DataFrame:
        results = self.results(self.worst(top))
        return results.assign(suggested_label=results["alternative_label"])

    @cached_property
    def _spot_checks(self) -> SpotChecks:
        strata = Strata.cut(self._fit.queue, self.auditor.suspicion_, self.auditor.flagged_)
        n_labelled = int(self._fit.given.labelled.sum())
        return SpotChecks(self.table, self.label, strata, self.earlier, n_labelled, self.kind)

    @cached_property
    def _estimate(self) -> dict[str, Any]:
        return self._spot_checks.summary()
