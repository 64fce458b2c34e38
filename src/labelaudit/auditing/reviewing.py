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
        """The rows to review, with an empty `decision` column to fill in for `apply`.

        Parameters
        ----------
        top : int, optional
            Take so many of the most suspicious rows, flagged or not. By default, the flagged rows.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from labelaudit import audit
        >>> iris = load_iris(as_frame=True).frame
        >>> iris.loc[5, "target"] = 2
        >>> result = audit(iris, "target")
        >>> result.review_sheet(top=1)[["row", "given_label", "suggested_label"]]
           row  given_label  suggested_label
        0    5            2                0
        """
        sheet = review.review_sheet(
            self.table, self.label, self._for_review(top), self.ignored, self.kind
        )
        return sheet.assign(key=self._spot_checks.strata.stamp(sheet["key"]))

    def spot_check(self, n: int = 100, *, random_state: int | None = 0) -> pd.DataFrame:
        """A review sheet of rows drawn from the whole ranking, for `estimate_errors`.

        It shows no suggestion and no suspicion. Fill it in from the top, and stop where you like.

        Parameters
        ----------
        n : int, default=100
            From 20 to 10,000.
        random_state : int or None, default=0
            With the same one, a larger check starts with the same rows.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from labelaudit import audit
        >>> iris = load_iris(as_frame=True).frame
        >>> iris.loc[5, "target"] = 2
        >>> result = audit(iris, "target")
        >>> len(result.spot_check(30))
        30
        """
        drawn = self._spot_checks.sample(n, random_state)
        given = self._results(np.array(list(drawn), int), explain=False)["given_label"]
        return self._spot_checks.sheet(drawn, given, self.ignored)

    def estimate_errors(self, decisions: Any = None) -> dict[str, float]:
        """Estimate how many labels are wrong, from a spot check that has been filled in.

        Parameters
        ----------
        decisions : path or frame, or a list of them, optional
            The check and any other sheets, oldest first. By default, those given to `audit`.

        Returns
        -------
        dict
            The `share` of the labels that were wrong before any review, with `low` and `high` for
            its 95% interval. The same in rows: `count`, `count_low` and `count_high`. How many of
            them were flagged (`in_flags`), and were `found` by all the decisions. Those left:
            `remaining`, `remaining_low` and `remaining_high`. The rows of the check that count:
            `checked`.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from labelaudit import audit
        >>> iris = load_iris(as_frame=True).frame
        >>> iris.loc[5, "target"] = 2
        >>> result = audit(iris, "target")
        >>> check = result.spot_check(150)
        >>> check["decision"] = load_iris().target[check["row"]]  # in place of a person
        >>> result.estimate_errors(check)["count"]
        1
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
        """Write `review_sheet` or `spot_check` to a file.

        Parameters
        ----------
        path : str or path
            Its name ends in ``.csv``, ``.tsv`` or ``.xlsx``.
        top : int, optional
            Take so many of the most suspicious rows, flagged or not. By default, the flagged rows.
        spot_check : int, optional
            Write a spot check of so many rows instead.
        sep : {",", ";"}, optional
            For CSV. By default ";" if the audited file has it.
        force : bool, default=False
            Replace a file even if it is not an unfilled sheet.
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
        """Carry out a review, and any decisions that this audit was given.

        The audited table stays as it is.

        Parameters
        ----------
        decisions, output, log, force
            As in `apply_decisions`.

        Returns
        -------
        table, changes
            As in `apply_decisions`.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from labelaudit import audit
        >>> iris = load_iris(as_frame=True).frame
        >>> iris.loc[5, "target"] = 2
        >>> result = audit(iris, "target")
        >>> fixed, changes = result.apply(result.review_sheet(top=1).assign(decision="accept"))
        >>> int(fixed.loc[5, "target"])
        0
        """
        return apply_decisions(
            self.table, decisions, earlier=self.earlier, output=output, log=log, force=force
        )

    def topics(self, wanted: Array, length: int, n_checked: int) -> list[Topic]:
        """The lists of the review page. Its queue is the first `length` of the `wanted` rows.

        :meta private:
        """
        drawn = self._spot_checks.sample(n_checked) if n_checked else {}
        return topics(self._fit, wanted, length, self._spot_checks.strata, drawn)

    def twins(self, positions: Array) -> Twins | None:
        """For the review page: the rows of the reference that these rows repeat.

        :meta private:
        """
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
