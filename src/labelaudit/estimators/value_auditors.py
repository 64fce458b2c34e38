"""The estimators that find wrong numbers and wrong tags."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Bunch, ClassifierTags, Tags

from labelaudit.core.rows import Array
from labelaudit.core.threads import serial_blas
from labelaudit.core.validation import as_weights, checked
from labelaudit.detection.calibrated import fit_calibrated
from labelaudit.detection.scorers.protocol import Metadata
from labelaudit.estimators.base import BaseAuditor
from labelaudit.targets.numbers import slips
from labelaudit.targets.numbers.number_target import NumberTarget
from labelaudit.targets.tags.tag_target import TagTarget


class RegressedAuditor(BaseAuditor):
    """Fits and judges; a subclass reads its labels, and gives the findings their form."""

    def __init__(
        self, *, embeddings: Sequence[slice] | str = "auto", random_state: Any = 0
    ) -> None:
        self.embeddings = embeddings
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        trusted: Any = None,
        earlier_labels: Any = None,
    ) -> Self:
        """Audit the labels `y`.

        Parameters
        ----------
        X, sample_weight, groups, trusted, earlier_labels
            As in `RateReductionAuditor.fit`.
        y : array-like
            A label for each row: a number, or tags. A row without one gets a suggestion.

        Returns
        -------
        self
        """
        rows = self._rows(X, reset=True)
        weights = as_weights(sample_weight, rows.shape[0])
        target = self._parse(y, rows.shape[0], weights)
        metadata = Metadata.of_new_rows(target)
        problem = self._problem(rows, metadata, weights, groups, trusted, earlier_labels)
        with serial_blas():
            model, findings = fit_calibrated(problem)
        self._report(model, findings, target)
        return self

    def _report(self, model: Any, findings: Any, target: Any) -> None:
        self._keep(model, findings, target)
        for name, values in self._decoded(findings, target).items():
            setattr(self, f"{name}_", values)

    def audit(self, X: Any, y: Any) -> Bunch:
        """Audit new labelled rows against the fitted ones, with no refit.

        Do not pass rows that were in the fit: they would vouch for themselves.

        Parameters
        ----------
        X : array-like of shape (n, d)
            With the columns that were fitted.
        y : array-like
            Their labels, in the form that was fitted.

        Returns
        -------
        sklearn.utils.Bunch
            The per-row attributes of a fit, without the trailing underscore.
        """
        rows = self._rows(X)
        target = self.target_.parse_more(y, rows.shape[0])
        findings = self.model_.audit(rows, Metadata.of_new_rows(target))
        shared = {name: values for name, values in vars(findings).items() if name != "doubts"}
        return Bunch(**shared | self._decoded(findings, target))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Held-out rate reduction: bits per row of the labels that the features explain.

        It is meant for rows that were not in the fit. A wrong label has a bounded cost.

        Parameters
        ----------
        X : array-like of shape (n, d)
            With the columns that were fitted.
        y : array-like
            Their labels, in the form that was fitted.
        sample_weight : array-like of shape (n,), optional

        Returns
        -------
        float
        """
        rows = self._rows(X)
        return self._score(rows, self.target_.parse_more(y, rows.shape[0]), sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _predict(self, X: Any) -> Array:
        rows = self._rows(X)
        # The labels have no say: they matter only to a row that is to be left out.
        metadata = Metadata.of_new_rows(self.target_[np.zeros(rows.shape[0], int)])
        return rows.collect(checked(rows, self.model_.detector.predict), metadata)

    def _parse(self, y: Any, n_rows: int, weights: Array) -> NumberTarget | TagTarget:
        raise NotImplementedError

    def _decoded(self, findings: Any, target: Any) -> dict[str, Any]:
        raise NotImplementedError


class RegressionAuditor(RegressorMixin, RegressedAuditor):
    """Find the numbers that cost the most bits, given the features of their rows.

    Parameters
    ----------
    embeddings, random_state
        As in `RateReductionAuditor`.

    Attributes
    ----------
    expected_ : ndarray of shape (n,)
        The median of what each row's value should be, going by the other rows.
    expected_range_ : ndarray of shape (n, 2)
        The range that holds 95% of right values.
    slips_ : ndarray of shape (n,)
        For a flagged row, the usual slip that explains it, such as "10 times too large"; or "".
    suggested_labels_, alternative_labels_ : ndarray of shape (n,)
        The alternative is the value with its slip repaired, or else the expected one. It is the
        suggestion where the row is flagged or its label is NaN.
    confidence_ : ndarray of shape (n,)
        The probability that the suggested action is right; NaN for a row without a label.
    suspicion_, flagged_, likely_wrong_, ranking_
    finding_, evidence_, reach_, checkable_, explained_bits_
        As in `RateReductionAuditor`.

    Examples
    --------
    >>> from sklearn.datasets import make_regression
    >>> X, y = make_regression(300, 4, noise=5, bias=1000, random_state=0)
    >>> y[7] *= 10
    >>> auditor = RegressionAuditor().fit(X, y)
    >>> int(auditor.ranking_[0]), auditor.slips_[7]
    (7, '10 times too large')
    """

    kind = "number"
    score = RegressedAuditor.score

    def predict(self, X: Any) -> Array:
        """The expected value of each row.

        Parameters
        ----------
        X : array-like of shape (n, d)
            With the columns that were fitted.

        Returns
        -------
        ndarray of shape (n,)
        """
        return self._predict(X)

    def _parse(self, y: Any, n_rows: int, weights: Array) -> NumberTarget:
        return NumberTarget.parse(y, n_rows, weights)

    def _decoded(self, findings: Any, target: NumberTarget) -> dict[str, Any]:
        doubts = findings.doubts
        return {
            "suggested_labels": findings.suggested_labels,
            "alternative_labels": findings.alternative_labels,
            "expected": doubts.expected,
            "expected_range": np.column_stack([doubts.low, doubts.high]),
            "slips": slips.NAMES[doubts.slip * findings.flagged],
        }


class MultiLabelAuditor(RegressedAuditor):
    """Find the rows that lack a tag, or have one too many.

    `y` is a list of tags for each row, text joined by ``|``, ``#``, ``;`` or ``,``, or a dense or
    sparse matrix of 0 and 1. An empty list or text means no tags. None, or a row of NaN, means
    that the row was not labelled.

    Parameters
    ----------
    embeddings, random_state
        As in `RateReductionAuditor`.

    Attributes
    ----------
    classes_ : ndarray of shape (k,)
        The tags; for a matrix, the names or numbers of its columns.
    missing_tags_, extra_tags_ : ndarray of shape (n,)
        A list for each row: the tags that the suggestion adds, and those that it takes away.
    suggested_labels_, alternative_labels_
        In the form of `y`. The alternative is the likeliest other set of tags. It is the
        suggestion where the row is flagged or was not labelled.
    missing_rate_, extra_rate_ : float
        The fitted chance that a true tag is left off, and that a tag which does not apply is given.
    suspicion_, flagged_, likely_wrong_, ranking_, confidence_
    finding_, evidence_, reach_, checkable_, explained_bits_
        As in `RateReductionAuditor`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> y = [["east"] * int(a > 0) + ["north"] * int(b > 0) for a, b in X]
    >>> X[7], y[7] = (2, 2), ["east"]
    >>> auditor = MultiLabelAuditor().fit(X, y)
    >>> int(auditor.ranking_[0]), auditor.missing_tags_[7]
    (7, ['north'])
    """

    kind = "tags"

    def predict_proba(self, X: Any) -> Array:
        """The probability that each tag applies.

        Parameters
        ----------
        X : array-like of shape (n, d)
            With the columns that were fitted.

        Returns
        -------
        ndarray of shape (n, k)
            In the order of `classes_`.
        """
        return self._predict(X)

    def predict(self, X: Any) -> Array:
        """Which tags more likely apply than not.

        Parameters
        ----------
        X : array-like of shape (n, d)
            With the columns that were fitted.

        Returns
        -------
        ndarray of shape (n, k)
            Of 0 and 1, in the order of `classes_`.
        """
        return (self.predict_proba(X) > 0.5).astype(int)

    @property
    def classes_(self) -> Array:
        return np.array(self.target_.tags)

    @property
    def missing_rate_(self) -> float:
        return float(self.model_.detector.noise.rates[0])

    @property
    def extra_rate_(self) -> float:
        return float(self.model_.detector.noise.rates[1])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # As a classifier it would get stratified folds, which lists of tags cannot have.
        tags.target_tags.required, tags.classifier_tags = True, ClassifierTags(multi_label=True)
        return tags

    def _parse(self, y: Any, n_rows: int, weights: Array) -> TagTarget:
        return TagTarget.parse(y, n_rows).checked(weights)

    def _decoded(self, findings: Any, target: TagTarget) -> dict[str, Any]:
        missing, extra = target.differences(findings.suggested_labels)
        return {
            "suggested_labels": target.decode(findings.suggested_labels),
            "alternative_labels": target.decode(findings.alternative_labels),
            "missing_tags": missing,
            "extra_tags": extra,
        }
