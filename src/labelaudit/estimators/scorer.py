"""Rate reduction as the `scoring=` of a search."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import clone, is_classifier, is_outlier_detector, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from labelaudit.core.rows import is_dask
from labelaudit.core.validation import as_rows, as_weights
from labelaudit.estimators.pipeline_input import as_numbers, take_rows
from labelaudit.estimators.value_auditors import RegressionAuditor
from labelaudit.metrics.clustering.net_rate import net_rate_reduction, net_rate_samples
from labelaudit.metrics.held_out import held_out_rate_reduction, require_two_classes
from labelaudit.metrics.rates import measure_rates, tolerance
from labelaudit.targets.classes.class_target import ClassTarget

# Whole numbers are a measurement if there are more than so many, with fewer than so many rows each.
FEW_NUMBERS, FEW_ROWS = 20, 5
_REMEDY = "Give RateReductionScorer(reference=...) a transformer that turns X into numbers."


class RateReductionScorer:
    """Scores clusterers and representations in bits per row, for `scoring=`. Higher is better.

    A clusterer, alone or ending a pipeline, gets the `net_rate_reduction` of its clusters. That
    is measured on the pipeline's input, so that candidates that preprocess differently stay
    comparable, and y is ignored. A clusterer without `predict` is fitted again to the rows that
    are scored.

    A transformer, or a pipeline ending in one, gets the `held_out_rate_reduction` of its output
    and y. A pipeline ending in a classifier that has no `transform` gets that of the classifier's
    input, so the classifier's own parameters do not change the score.

    With a regressor, or a y of measurements, the score is the `explained_bits_` of a
    `RegressionAuditor` on those features: bits per row saved in writing y, each row left out.

    Parameters
    ----------
    eps : float, optional
        Give plain `rate_reduction` at this tolerance instead. It always prefers more clusters
        and more columns, so use it only among candidates that are alike in both.
    reference : transformer, optional
        Makes the features on which all clusterings are measured; a copy is fitted to the rows
        that are scored. By default they are X, with categories one-hot encoded and gaps filled
        by the median.

    See Also
    --------
    net_rate_reduction : The score of a clustering.
    held_out_rate_reduction : The score of a representation.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.model_selection import GridSearchCV
    >>> X, _ = make_blobs(600, n_features=5, centers=4, random_state=0)
    >>> grid = {"n_clusters": [2, 4, 8]}
    >>> search = GridSearchCV(KMeans(random_state=0), grid, scoring=RateReductionScorer())
    >>> search.fit(X).best_params_
    {'n_clusters': 4}
    """

    def __init__(self, *, eps: float | None = None, reference: Any = None) -> None:
        # A search turns errors in scoring into NaN, so options are checked here.
        self.eps = None if eps is None else tolerance(eps, None)
        if reference is not None and not hasattr(reference, "fit_transform"):
            raise TypeError(f"reference must be a transformer, got {type(reference).__name__}.")
        self.reference = reference
        self._weight_request: bool | str | None = None

    def __call__(
        self, estimator: Any, X: Any, y: Any = None, *, sample_weight: Any = None
    ) -> float:
        """Score a fitted estimator on X.

        Parameters
        ----------
        estimator : estimator
            A fitted clusterer, transformer, classifier or regressor, or a pipeline, search or
            `FrozenEstimator` that holds one.
        X : array-like of shape (n, d)
            The estimator's input.
        y : array-like of shape (n,), optional
            The labels. Only a clusterer needs none.
        sample_weight : array-like of shape (n,), optional
            The weight of each row's saving in the mean.

        Returns
        -------
        float
            The score. Higher is better.
        """
        *steps, last = _steps(estimator)
        if _is_clusterer(last):
            return self._score_clusters(steps, last, X, sample_weight)
        if hasattr(last, "transform"):
            steps.append(last)
        elif last is not None and not (is_classifier(last) or is_regressor(last)):
            raise TypeError(
                "RateReductionScorer scores clusterers, transformers, classifiers and regressors, "
                f"and {type(last).__name__} is none of these."
            )
        if y is None:
            raise ValueError(
                f"{type(last).__name__} is not a clusterer, so its score needs labels: pass y."
            )
        features = _filled(as_numbers(_transformed(steps, X), "Add a step that encodes it."))
        predicts = last is not None and not hasattr(last, "transform")
        if is_regressor(last) if predicts else _is_measurement(y):
            return self._score_numbers(features, y, sample_weight)
        if self.eps is None:
            return held_out_rate_reduction(features, y, sample_weight=sample_weight)
        return self._plain(features, y, sample_weight, supervised=True)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether metadata routing should pass weights to this scorer.

        Parameters
        ----------
        sample_weight : bool, str or None
            True to take them, False to leave them, the name under which they are passed, or
            None to raise an error if they are passed.

        Returns
        -------
        RateReductionScorer
            This scorer.
        """
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "set_score_request needs sklearn.set_config(enable_metadata_routing=True)."
            )
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """What this scorer asks of scikit-learn's metadata routing.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRequest
            The request that `set_score_request` made.
        """
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        # scikit-learn asks this of every scorer in a scoring dict when routing is off.
        return True

    def __repr__(self) -> str:
        options = {"eps": self.eps, "reference": self.reference}
        given = [f"{name}={value!r}" for name, value in options.items() if value is not None]
        return f"RateReductionScorer({', '.join(given)})"

    def _score_clusters(self, steps: list[Any], clusterer: Any, X: Any, weights: Any) -> float:
        if not steps and _takes_pairs(clusterer):
            raise ValueError(
                "RateReductionScorer needs features, and X is a precomputed matrix of distances. "
                "Compute them in an earlier step of a pipeline."
            )
        Z = _transformed(steps, X)
        # A fitted `labels_` may belong to other rows, even when it has the right length.
        predicts = hasattr(clusterer, "predict")
        labels = clusterer.predict(Z) if predicts else clone(clusterer).fit_predict(Z)
        X = X if self.reference is None else clone(self.reference).fit_transform(X)
        X = _filled(as_numbers(X, _REMEDY))
        if self.eps is not None:
            return self._plain(X, labels, weights, supervised=False)
        if weights is None:
            return net_rate_reduction(X, labels)
        weights = as_weights(weights, len(labels))
        used = np.flatnonzero(weights)
        saved = net_rate_samples(take_rows(X, used), labels[used])
        return float(np.average(saved, weights=weights[used]))

    def _score_numbers(self, features: Any, y: Any, weights: Any) -> float:
        if self.eps is not None:
            raise ValueError("eps is for classes and clusters, and y is numeric. Leave it out.")
        return float(RegressionAuditor().fit(features, y, weights).explained_bits_)

    def _plain(self, X: Any, labels: Any, weights: Any, *, supervised: bool) -> float:
        rows = as_rows(X)
        target = ClassTarget.parse(labels, rows.shape[0])
        weights = as_weights(weights, len(target)) * target.labelled
        if supervised:
            require_two_classes(int(np.count_nonzero(target.counts(weights))))
        return measure_rates(rows, target, self.eps, weights).reduction


def _is_measurement(y: Any) -> bool:
    """Numbers with fractions, or whole ones that are too many to be classes."""
    labels = ClassTarget.parse(y, len(y))
    if pd.api.types.infer_dtype(labels.labels) not in (
        "integer",
        "floating",
        "mixed-integer-float",
    ):
        return False
    numbers = np.array(labels.labels, float)
    consecutive = (
        np.ptp(numbers) < 1.25 * len(numbers) and numbers[0] in (0, 1) and not (numbers % 1).any()
    )
    many = len(numbers) > FEW_NUMBERS and not consecutive
    return bool(many and ((numbers % 1).any() or np.median(labels.counts()) < FEW_ROWS))


def _steps(estimator: Any) -> list[Any]:
    """The fitted steps inside pipelines, searches and frozen ones; None for one passed through."""
    if isinstance(estimator, FrozenEstimator):
        return _steps(estimator.estimator)
    if hasattr(estimator, "best_estimator_"):
        return _steps(estimator.best_estimator_)
    if isinstance(estimator, Pipeline):
        return [step for _, part in estimator.steps for step in _steps(part)]
    return [None if isinstance(estimator, str) else estimator]


def _transformed(steps: list[Any], X: Any) -> Any:
    for step in steps:
        # Samplers act on training rows only.
        if step is not None and not hasattr(step, "fit_resample"):
            X = step.transform(X)
    return X


def _is_clusterer(step: Any) -> bool:
    # `is_clusterer` leaves out mixtures, and takes in FeatureAgglomeration, a transformer.
    if not hasattr(step, "fit_predict"):
        return False
    return not hasattr(step, "__sklearn_tags__") or not (
        is_classifier(step) or is_outlier_detector(step)
    )


def _takes_pairs(clusterer: Any) -> bool:
    options = (getattr(clusterer, name, None) for name in ("metric", "affinity"))
    return any(str(option).startswith("precomputed") for option in options)


def _filled(X: Any) -> Any:
    """X, with the median of its column in each gap."""
    if is_dask(X):
        return X
    cells = as_rows(X).parts[0]
    if not np.isnan(cells.sum()):
        return X
    return SimpleImputer(strategy="median", keep_empty_features=True).fit_transform(cells)
