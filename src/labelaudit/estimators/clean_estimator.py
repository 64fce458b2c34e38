"""An estimator that is fitted to cleaned training rows."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from labelaudit.core.rows import Array
from labelaudit.core.validation import as_weights, check_cells
from labelaudit.estimators.cleaning import Cleaner
from labelaudit.estimators.pipeline_input import take_rows

_AUDITOR = "auditor__"
_ANSWERS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


class CleanEstimator(MetaEstimatorMixin, Cleaner):
    """Cleans in `fit`, and passes everything else on to the estimator."""

    # Under metadata routing, weights are for the estimator and the auditor to request.
    __metadata_request__fit: ClassVar = {"sample_weight": UNUSED}

    def __init__(
        self,
        estimator: Any,
        *,
        policy: str = "drop",
        level: str | float = "auto",
        auditor: Any = None,
    ) -> None:
        self.estimator = estimator
        self.policy = policy
        self.level = level
        self.auditor = auditor

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Audit the labels, clean the rows, and fit the estimator to them.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n, d)
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
            Goes to the auditor and the estimator.
        **params
            Those named `auditor__groups` and so on go to the auditor. The rest go to the estimator,
            less the dropped rows if they have a value for each row. With metadata routing on, each
            goes where it was requested, as does `sample_weight`.

        Returns
        -------
        self
        """
        self._check_estimator()
        self._check_gaps(X)
        # Named above because wrappers pass weights only to a `fit` whose signature has them.
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        audit_params, params = self._split(params)
        cleaned = self._clean(X, y, ["drop", "relabel", "weight"], audit_params)
        n = len(self.cleaned_)
        params = {
            name: take_rows(value, cleaned.kept) if _n_rows(value) == n else value
            for name, value in params.items()
        }
        if self.policy == "weight":
            weights = params.get("sample_weight")
            params["sample_weight"] = as_weights(weights, len(cleaned.kept)) * cleaned.factors
        X = X if len(cleaned.kept) == n else take_rows(X, cleaned.kept)
        self.estimator_ = clone(self.estimator).fit(X, cleaned.labels, **params)
        return self

    def predict(self, X: Any, **params: Any) -> Any:
        """The fitted estimator's `predict`.

        Parameters
        ----------
        X : array-like of shape (n, d)
        **params
            Passed on to it.
        """
        return self._ask("predict", X, **params)

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        return self.estimator_.feature_names_in_

    def get_metadata_routing(self) -> MetadataRouter:
        """Route `fit` to the auditor and the estimator, and the other methods to the estimator."""
        mapping = MethodMapping()
        for method in ("fit", *_ANSWERS):
            mapping.add(caller=method, callee=method)
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        router.add(estimator=self.estimator, method_mapping=mapping)
        if self.auditor is not None:
            only_fit = MethodMapping().add(caller="fit", callee="fit")
            router.add(auditor=self.auditor, method_mapping=only_fit)
        return router

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        for name in ("allow_nan", "sparse", "positive_only"):
            setattr(tags.input_tags, name, getattr(inner.input_tags, name))
        return tags

    def _check_estimator(self) -> None:
        if get_tags(self.estimator).input_tags.pairwise:
            raise ValueError(
                f"{type(self).__name__} needs features, not a precomputed kernel or metric."
            )
        if self.policy == "weight" and not has_fit_parameter(self.estimator, "sample_weight"):
            raise ValueError(
                f"policy='weight' needs sample_weight, which {type(self.estimator).__name__}.fit "
                "does not name. Use policy='drop', or wrap only the last step of a pipeline."
            )

    def _check_gaps(self, X: Any) -> None:
        """Refuse the NaN that the estimator would, even if cleaning would drop those rows."""
        # The tags of a pipeline or another wrapper do not show that it imputes.
        wraps = any("__" in name for name in self.estimator.get_params())
        allowed = wraps or get_tags(self.estimator).input_tags.allow_nan
        if not allowed and isinstance(X, np.ndarray) and X.ndim == 2:
            check_cells(X, None)

    def _split(self, params: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The auditor's fit parameters, and the estimator's."""
        weights = {"sample_weight": params["sample_weight"]} if "sample_weight" in params else {}
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            return weights if self.auditor is None else routed.auditor.fit, routed.estimator.fit
        ours = {k.removeprefix(_AUDITOR): v for k, v in params.items() if k.startswith(_AUDITOR)}
        return weights | ours, {k: v for k, v in params.items() if not k.startswith(_AUDITOR)}

    def _ask(self, method: str, X: Any, **params: Any) -> Any:
        check_is_fitted(self, "estimator_")
        if params and get_config()["enable_metadata_routing"]:
            params = process_routing(self, method, **params).estimator[method]
        return getattr(self.estimator_, method)(X, **params)


def _n_rows(value: Any) -> int | None:
    if isinstance(value, list | tuple):
        return len(value)
    return next(iter(getattr(value, "shape", ())), None)
