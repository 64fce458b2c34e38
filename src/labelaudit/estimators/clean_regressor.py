"""A regressor that is fitted to cleaned training rows."""

from sklearn.base import RegressorMixin

from labelaudit.estimators.clean_estimator import CleanEstimator
from labelaudit.estimators.value_auditors import RegressionAuditor


class CleanRegressor(RegressorMixin, CleanEstimator):
    """A regressor that audits its training values first, and distrusts the doubtful ones.

    Only `fit` cleans, and only if there is evidence of wrong values. At most half of the rows are
    cleaned. Rows whose value is NaN are left out.

    Parameters
    ----------
    estimator : regressor
        A copy of it is fitted.
    policy, level
        As in `CleanClassifier`. "relabel" repairs a slip, or else gives the expected value.
    auditor : RegressionAuditor, optional

    Attributes
    ----------
    estimator_, auditor_, cleaned_, sample_indices_
        As in `CleanClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import make_regression
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = make_regression(300, 4, noise=5, bias=1000, random_state=0)
    >>> y[7] *= 1000
    >>> bool(CleanRegressor(LinearRegression()).fit(X, y).cleaned_[7])
    True
    """

    _default_auditor = RegressionAuditor
