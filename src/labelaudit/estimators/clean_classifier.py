"""A classifier that is fitted to cleaned training rows."""

from typing import Any

from sklearn.base import ClassifierMixin
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from labelaudit.core.rows import Array
from labelaudit.estimators.clean_estimator import CleanEstimator


def _estimator_has(method: str) -> Any:
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), method))


class CleanClassifier(ClassifierMixin, CleanEstimator):
    """A classifier that audits its training labels first, and distrusts the doubtful ones.

    Only `fit` cleans, so in cross-validation the test rows are never touched. At most half of any
    class is cleaned. Rows without a label are left out.

    Parameters
    ----------
    estimator : classifier
        A copy of it is fitted.
    policy : {"drop", "relabel", "weight"}, default="drop"
        Leave the distrusted rows out, give them the best other label, or multiply their weights
        by 1 − suspicion. The last needs an estimator whose `fit` takes `sample_weight`.
    level : {"auto", "flagged", "likely_wrong"} or float, default="auto"
        Which rows to distrust. "auto" takes the flagged ones where the noise is random or
        about 1 label in 20 seems wrong, and otherwise only the surest. The others are one of
        the auditor's two masks, or the rows above a suspicion; they need evidence of wrong labels.
    auditor : RateReductionAuditor, optional
        An auditor with other options than the defaults. A copy of it is fitted.

    Attributes
    ----------
    estimator_ : classifier
    auditor_ : RateReductionAuditor
    cleaned_ : ndarray of shape (n,)
        Whether each training row was dropped, relabelled or down-weighted.
    sample_indices_ : ndarray
        The positions of the rows that `estimator_` was fitted to.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> y[0] = 2
    >>> CleanClassifier(DecisionTreeClassifier()).fit(X, y).predict(X[:1])
    array([0])
    """

    @_estimator_has("predict_proba")
    def predict_proba(self, X: Any, **params: Any) -> Array:
        """The fitted estimator's `predict_proba`.

        Parameters
        ----------
        X : array-like of shape (n, d)
        **params
            Passed on to it.
        """
        return self._ask("predict_proba", X, **params)

    @_estimator_has("predict_log_proba")
    def predict_log_proba(self, X: Any, **params: Any) -> Array:
        """The fitted estimator's `predict_log_proba`.

        Parameters
        ----------
        X : array-like of shape (n, d)
        **params
            Passed on to it.
        """
        return self._ask("predict_log_proba", X, **params)

    @_estimator_has("decision_function")
    def decision_function(self, X: Any, **params: Any) -> Array:
        """The fitted estimator's `decision_function`.

        Parameters
        ----------
        X : array-like of shape (n, d)
        **params
            Passed on to it.
        """
        return self._ask("decision_function", X, **params)

    @property
    def classes_(self) -> Array:
        return self.estimator_.classes_

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        if inner.classifier_tags is not None:
            tags.classifier_tags.multi_class = inner.classifier_tags.multi_class
            tags.classifier_tags.poor_score = inner.classifier_tags.poor_score
        return tags
