"""The estimator that finds wrong labels."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils import Bunch, Tags

from labelaudit.core.rows import Array
from labelaudit.core.threads import serial_blas
from labelaudit.core.validation import as_weights, checked
from labelaudit.detection.calibrated import fit_calibrated
from labelaudit.detection.checkable import entropy_bits
from labelaudit.detection.crowd import Crowd
from labelaudit.detection.findings import Findings
from labelaudit.detection.model import ClassModel
from labelaudit.detection.plain import fit_plain
from labelaudit.detection.scorers.protocol import Metadata
from labelaudit.estimators import checks
from labelaudit.estimators.answered import crowd_of, fit_answers
from labelaudit.estimators.base import BaseAuditor
from labelaudit.metrics.rates import tolerance
from labelaudit.targets.answers.layout import Answers
from labelaudit.targets.classes.class_target import ClassTarget

_METHODS: dict[str, Callable[..., Any]] = {"calibrated": fit_calibrated, "plain": fit_plain}


class RateReductionAuditor(ClassifierMixin, BaseAuditor):
    """Find the rows that are cheaper to encode in another class than in their own.

    Parameters
    ----------
    method : {"calibrated", "plain"}, default="calibrated"
        "calibrated" prepares the features, codes each row without itself in several ways, and
        weighs these against a model of label noise. "plain" ranks by the exact gain in ΔR on X as
        given; it is blind to class means and to units, and allows no NaN.
    eps : "auto" or float, default="auto"
        The tolerance ε. For "plain" it is in the units of X, and "auto" is half the root mean
        square row length. For "calibrated" prepared rows have a length of about 1, and "auto"
        takes the tolerance under which the labels cost the fewest bits.
    embeddings : "auto" or list of slice, default="auto"
        Blocks of like columns (an embedding, pixels, TF-IDF), which share one scale. Every other
        column is scaled on its own. "auto" looks at X to see if it is one such block.
    random_state : int, RandomState or None, default=0
        Seeds the choice of landmarks and samples.

    Attributes
    ----------
    suspicion_ : ndarray of shape (n,)
        From 0 to 1. It is the chance of a wrong label if errors do not depend on the row; people
        err on ambiguous rows, so its mean is not an error rate.
    flagged_, likely_wrong_ : ndarray of shape (n,)
        Rows worth a look, and the high-precision part of them.
    ranking_ : ndarray of shape (n,)
        Row positions, most suspicious first; still ordered where `suspicion_` rounds to 0 or 1.
    suggested_labels_ : array of shape (n,)
        The given label, or the likeliest other class where the row is flagged or has no label.
    alternative_labels_ : array of shape (n,)
        The likeliest class other than the given one.
    confidence_ : ndarray of shape (n,)
        The probability of the suggested label.
    gains_ : ndarray of shape (n,)
        The exact gain in `rate_reduction_` from the row's best move; negative if every move loses.
    novelty_, outliers_ : ndarray of shape (n,)
        Bits beyond a typical row's that the row costs in its nearest class; rows that fit no class.
    classes_, class_counts_, class_rates_ : ndarray of shape (k,)
        The sorted labels, with the weight and the coding rate of each.
    rate_reduction_, eps_ : float
        Plain ΔR of `prepare(X)`, and its tolerance.
    noise_matrix_ : ndarray of shape (k, k)
        [true, given]: the chance that a row of a class gets each label.
    overlap_ : ndarray of shape (k, k)
        [given, class]: the mean probability that the features give each class, by given label.
    label_bits_, explained_bits_ : float
        The entropy of the labels, and how much of it the features explain for a left-out row.
    checkable_ : bool
        False if these features cannot check these labels. Nothing is flagged then.
    classes_checked_ : ndarray of shape (k,)
        False for a class that is too rare, or that nothing sets apart. Its rows are never flagged.
    finding_ : {"wrong labels", "no evidence", "cannot check"}
        Without evidence of wrong labels few rows are flagged, and none is likely wrong.
    evidence_ : float
        The nats saved by supposing that some labels are wrong. From 3 on, that is convincing.
    reach_ : float
        The share of random mistakes that the features would contradict by ten to one.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> y[7] = 2
    >>> auditor = RateReductionAuditor().fit(X, y)
    >>> int(auditor.ranking_[0]), int(auditor.suggested_labels_[7])
    (7, 0)
    """

    kind = "class"

    def __init__(
        self,
        *,
        method: str = "calibrated",
        eps: float | str = "auto",
        embeddings: Sequence[slice] | str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.eps = eps
        self.embeddings = embeddings
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        pred_probs: Any = None,
        trusted: Any = None,
        earlier_labels: Any = None,
        annotators: Any = None,
        items: Any = None,
    ) -> Self:
        """Audit the labels `y`.

        Parameters
        ----------
        X : array-like, sparse matrix, memory map or Dask array of shape (n, d)
            Numbers in any unit. NaN marks a gap.
        y : array-like of shape (n,)
            Labels of any type. A row whose label is missing stays out of the fit, gets a
            suggestion, and is never flagged.
        sample_weight : array-like of shape (n,), optional
            A weight of 2 counts as two copies. A row of weight 0 is judged but teaches nothing.
        groups : array-like of shape (n,), optional
            Rows of one group (a patient, a document) do not vouch for each other.
        pred_probs : array-like of shape (n, k), optional
            Out-of-sample probabilities from your own model, in sorted class order: one more score.
            If their columns are plainly in another order, they are not used, with a warning.
        trusted : boolean array-like of shape (n,), optional
            Rows whose labels are known to be right. They keep full weight and are never flagged.
        earlier_labels : array-like of shape (n,), optional
            If the trusted rows are those of a review, the labels as they were before it. The
            auditor then learns which of its doubts are borne out.
        annotators, items : array-like of shape (n,), optional
            Who gave each label, and to which item. The rows of an item have the same features.
            Without `items`, each row is its own item. The fit then sets `annotators_` and
            `consensus_`, which are as `Audit.annotators` and `Audit.consensus`.
        """
        if self.method not in _METHODS:
            raise ValueError(f"method must be 'calibrated' or 'plain', got {self.method!r}.")
        eps = None if self.eps == "auto" else tolerance(self.eps, None)
        rows = self._rows(X, reset=True)
        # `Answers` pass through: X then has a row for each item, and y their first consensus.
        answers = annotators if isinstance(annotators, Answers) else None
        self.crowd_: Crowd | None = None
        if answers is None and (annotators is not None or items is not None):
            per_row = (sample_weight, groups, pred_probs, trusted, earlier_labels)
            fit_answers(self, rows, y, annotators, items, *per_row)
            self._rows(X, reset=True)  # the fit to the items saw no column names
            return self
        if answers is not None and self.method == "plain":
            raise ValueError("Annotators and items need method='calibrated'.")
        n = rows.shape[0]
        target, weights = ClassTarget.parse(y, n), as_weights(sample_weight, n)
        too_rare = checks.check_classes(target, weights, answers)
        metadata = Metadata.of_new_rows(target, checks.as_probabilities(pred_probs, target))
        problem = self._problem(rows, metadata, weights, groups, trusted, earlier_labels)
        problem = replace(problem, too_rare=too_rare, eps=eps, answers=answers)
        with serial_blas():
            model, findings = _METHODS[self.method](problem)

        self._report(model, findings, target)
        self.classes_, self.class_counts_ = np.asarray(target.classes), target.counts(weights)
        self.classes_checked_ = model.rules.checked & ~too_rare
        return self

    def _report(self, model: ClassModel, findings: Findings, target: ClassTarget) -> None:
        self._keep(model, findings, target)
        self.suggested_labels_ = target.decode(findings.suggested_labels)
        self.alternative_labels_ = target.decode(findings.alternative_labels)
        self.gains_ = findings.gains
        self.novelty_, self.outliers_ = findings.novelty, findings.outliers
        rates = model.exact.rates
        self.class_rates_, self.rate_reduction_ = rates.of_classes, rates.reduction
        self.eps_, self.noise_matrix_, self.overlap_ = rates.eps, model.noise_matrix, model.overlap
        self.label_bits_ = entropy_bits(model.rules.shares)

    @property
    def annotators_(self) -> pd.DataFrame:
        """After a fit with `annotators` or `items`: as `Audit.annotators`."""
        return crowd_of(self).annotator_table()

    @property
    def consensus_(self) -> pd.DataFrame:
        """After a fit with `annotators` or `items`: as `Audit.consensus`."""
        return crowd_of(self).item_table()

    def audit(self, X: Any, y: Any, pred_probs: Any = None) -> Bunch:
        """Audit new labelled rows against the fitted ones, with no refit.

        Do not pass rows that were in the fit: they would vouch for themselves. Labels that the fit
        never saw are flagged, with a suspicion of 1.

        Parameters
        ----------
        X : array-like of shape (n, d)
            With the columns that were fitted.
        y : array-like
            Their labels, in the form that was fitted.
        pred_probs : array-like of shape (n, k), optional
            Only if `fit` was given them too.

        Returns
        -------
        sklearn.utils.Bunch
            The per-row attributes of a fit, without the trailing underscore.
        """
        rows = self._rows(X)
        target = self.target_.parse_more(y, rows.shape[0])
        metadata = Metadata.of_new_rows(target, checks.as_probabilities(pred_probs, target))
        found = Bunch(**vars(self.model_.audit(rows, metadata)))
        found.suggested_labels = target.decode(found.suggested_labels)
        found.alternative_labels = target.decode(found.alternative_labels)
        return found

    def predict(self, X: Any) -> Array:
        """The class that codes each row most cheaply.

        Parameters
        ----------
        X : array-like of shape (n, d)
            With the columns that were fitted.

        Returns
        -------
        ndarray of shape (n,)
        """
        rows = self._rows(X)
        model = self.model_
        cheapest = checked(rows, lambda block: model.probabilities(block).argmax(axis=1))
        return self.classes_[rows.collect(cheapest)]

    def predict_proba(self, X: Any) -> Array:
        """The probabilities of each row's true class.

        Parameters
        ----------
        X : array-like of shape (n, d)
            With the columns that were fitted.

        Returns
        -------
        ndarray of shape (n, k)
            In the order of `classes_`.
        """
        rows = self._rows(X)
        return rows.collect(checked(rows, self.model_.probabilities))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Held-out rate reduction: bits per row of the labels that the features explain.

        It is at most the entropy of the labels, and meant for rows that were not in the fit. With
        `method="plain"` it is the plain ΔR of (X, y).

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
        # Plain ΔR needs no fit, so there every class counts, seen or not.
        parse = ClassTarget.parse if self.method == "plain" else self.target_.parse_more
        return self._score(rows, parse(y, rows.shape[0]), sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.method != "plain"
        tags.classifier_tags.poor_score = self.method == "plain"
        return tags
