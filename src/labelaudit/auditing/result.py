"""What an audit of a table found."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.auditing import finding, summary
from labelaudit.auditing.neighbours import find_conflicts, identical_conflicts
from labelaudit.auditing.reviewing import Reviewing
from labelaudit.auditing.self_check import self_check
from labelaudit.auditing.skipped import skipped_table
from labelaudit.auditing.summary_text import SHOWN, as_html, as_text
from labelaudit.io.atomic import StrPath
from labelaudit.io.wide import WideTable

_NO_ANNOTATORS = (
    "This audit has no annotators. For class labels, give annotator and item (--annotator, "
    "--item), or a label column for each annotator."
)


class Audit(Reviewing):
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

    @cached_property
    def rows(self) -> Any:
        """The result for every row, in the input's order."""
        return self.table.like(self.results())

    @cached_property
    def flagged(self) -> Any:
        """The rows that are worth a look, with their data, worst first."""
        return self._with_data(self.worst())

    def top(self, n: int) -> Any:
        """The most suspicious rows, flagged or not, with their data.

        Parameters
        ----------
        n : int
            How many.
        """
        return self._with_data(self.worst(n))

    def above(self, suspicion: float) -> Any:
        """The rows with at least some suspicion, with their data, worst first.

        Parameters
        ----------
        suspicion : float
            From 0 to 1.
        """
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
    def duplicates(self) -> Any:
        """Identical and near-identical rows, whatever their labels, together by `group`.

        Rows are compared in the columns that the audit used, when this is first asked for. `match`
        is "identical" or "near-identical". `in_reference` says whether the row repeats one of the
        reference, and then `reference_position` and `reference_label` are that row's. With
        annotators, an item's first row stands for it.

        Examples
        --------
        >>> from sklearn.datasets import load_wine
        >>> from labelaudit import audit
        >>> wine = load_wine(as_frame=True).frame
        >>> result = audit(wine.iloc[[0, *range(1, 178, 2)]], "target", reference=wine.iloc[::2])
        >>> result.duplicates[["position", "in_reference", "reference_position"]]
           position  in_reference  reference_position
        0         0          True                   0
        """
        fit = self._fit
        found = fit.copies.table()
        items, more = found.index.to_numpy(), {name: found[name].array for name in found}
        if fit.comparison is not None:
            twins = fit.comparison.twins(items)
            more |= {f"reference_{name}": twins[name].array for name in twins}
        return self._with_data(fit.rows_of(items), explain=False, **more)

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
    def skipped(self) -> pd.DataFrame:
        """Each unreadable image, and each other `file` of an image folder, with its `problem`."""
        return skipped_table(self.table, self._fit)

    @cached_property
    def annotators(self) -> pd.DataFrame:
        """For each annotator, weakest first: their `accuracy`, from `low` to `high`, and habits.

        Examples
        --------
        >>> import pandas as pd
        >>> from labelaudit import audit
        >>> names = ["first", "second", "third"]
        >>> table = pd.DataFrame(dict.fromkeys(names, ["cat", "dog"] * 30))
        >>> table.loc[:9, "third"] = "cat"
        >>> result = audit(table, names)
        >>> result.annotators["annotator"][0]
        'third'
        """
        raise AttributeError(_NO_ANNOTATORS)

    @cached_property
    def consensus(self) -> pd.DataFrame:
        """For each item: its `label`, the `confidence` in that, and the bits of a `next_answer`.

        Examples
        --------
        >>> import pandas as pd
        >>> from labelaudit import audit
        >>> names = ["first", "second", "third"]
        >>> table = pd.DataFrame(dict.fromkeys(names, ["cat", "dog"] * 30))
        >>> table.loc[:9, "third"] = "cat"
        >>> result = audit(table, names)
        >>> result.consensus["label"].head(2).tolist()
        ['cat', 'dog']
        """
        raise AttributeError(_NO_ANNOTATORS)

    @cached_property
    def answers(self) -> pd.DataFrame:
        """The result for every answer, with the `position` of its row and its `annotator`."""
        raise AttributeError(_NO_ANNOTATORS)

    def answers_with(self, positions: Any) -> pd.DataFrame:
        """The `answers` to the items of these rows. `asked` is a place in `positions`.

        :meta private:
        """
        raise AttributeError(_NO_ANNOTATORS)

    def ask_again(self, n: int = 100) -> pd.DataFrame:
        """The items of `consensus` about which one more answer would tell most.

        Parameters
        ----------
        n : int, default=100
            How many.
        """
        return self.consensus.nlargest(n, "next_answer")

    def training_table(self) -> pd.DataFrame:
        """A row for each item, in pandas: its data, its consensus label and the `confidence`."""
        raise AttributeError(_NO_ANNOTATORS)

    def self_check(self, *, share: float = 0.05, random_state: int | None = 0) -> dict[str, Any]:
        """Plant wrong labels in a copy of these labels, audit again, and count those found.

        Random mistakes are easier to find than people's, so read the figures as an upper limit.

        Parameters
        ----------
        share : float, default=0.05
            Of the labels to spoil.
        random_state : int or None, default=0

        Returns
        -------
        dict
            The rows `planted` and `recovered`, and their ratio, `recall`. Among the `rows` that
            were planted or not flagged before: `flagged`, `precision` and `average_precision`.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from labelaudit import audit
        >>> iris = load_iris(as_frame=True).frame
        >>> iris.loc[5, "target"] = 2
        >>> result = audit(iris, "target")
        >>> result.self_check()["recall"] > 0.5
        True
        """
        return self_check(self._fit, share, random_state)

    def summary(self) -> dict[str, Any]:
        """The overall results, as plain values that `json.dumps` takes.

        `label` names the label, and `label_columns` lists the columns that hold it: one, or one
        for each tag or annotator.
        """
        conflicting = identical_conflicts(self._fit.encoded.keys, self._fit.compared)
        tables = {"classes": self.classes, "columns": self.columns, "pairs": self.pairs}
        tables["skipped"] = self.skipped
        named = self.table.annotators if isinstance(self.table, WideTable) else [self.label]
        about = {"name": self.name, "label": self.label, "label_columns": named, **self._estimate}
        return summary.overview(self._fit, about, tables, int(conflicting.sum()), self.notes)

    def count_copies(self) -> int:
        """How many rows repeat or nearly repeat a row of the reference, or else an earlier row.

        Examples
        --------
        >>> from sklearn.datasets import load_wine
        >>> from labelaudit import audit
        >>> wine = load_wine(as_frame=True).frame
        >>> audit(wine.iloc[[*range(178), 5, 5]], "target").count_copies()
        2
        """
        copies = self._fit.copies
        if self._fit.comparison is not None:
            return int(np.count_nonzero(copies.twins >= 0))
        return len(copies.sets) - len(np.unique(copies.sets))

    def could_exceed(self, n_rows: float) -> bool:
        """Whether this audit would have shown it, had more than so many labels been wrong.

        Parameters
        ----------
        n_rows : float
            The limit, as in ``--max-flagged``.

        Returns
        -------
        bool
        """
        return finding.could_exceed(self._fit, n_rows)

    def to_html(
        self,
        path: StrPath,
        *,
        images: str | None = None,
        top: int | None = None,
        spot_check: int = 100,
        columns: Any = None,
        max_megabytes: float = 9.5,
        force: bool = False,
        next_audit: Sequence[str] = (),
    ) -> Path:
        """Write the review page: one file, which needs no server and makes no network request.

        Parameters
        ----------
        path : str or path
        images : str, optional
            A column of local image paths or bytes, to show as thumbnails. By default, the images
            that were audited. Needs the ``images`` extra. Relative paths start from the table's
            folder, or else from the working folder.
        top : int, optional
            Review the worst `top` rows, flagged or not. By default the flagged rows: up to
            5,000, and fewer for a very long or wide table.
        spot_check : int, default=100
            The rows drawn for estimating how many labels are wrong. With 0 there are none.
        columns : list of str, optional
            The columns to show. By default up to 40, without embeddings or ignored columns.
        max_megabytes : float, default=9.5
            The queue ends where the page would pass this size.
        force : bool, default=False
            Replace a file even if it is not a page.
        next_audit : list of str, optional
            The words of the command for the next round, which the command line passes.

        Returns
        -------
        pathlib.Path
            The page.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from labelaudit import audit
        >>> iris = load_iris(as_frame=True).frame
        >>> iris.loc[5, "target"] = 2
        >>> result = audit(iris, "target")
        >>> result.to_html("review.html").name
        'review.html'
        """
        from labelaudit.report.page import write_page

        return write_page(
            self,
            path,
            images=images,
            top=top,
            spot_check=spot_check,
            columns=columns,
            max_megabytes=max_megabytes,
            force=force,
            next_audit=next_audit,
        )

    def __repr__(self) -> str:
        return as_text(self.summary(), self.results(self.worst()[:SHOWN]))

    def _repr_html_(self) -> str:
        return as_html(self.summary(), self.results(self.worst()[:SHOWN]))
