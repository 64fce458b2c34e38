"""Audit the training rows, and drop, relabel or down-weight those that the audit distrusts."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from labelaudit.core.rows import Array
from labelaudit.core.statistics import runs
from labelaudit.core.validation import as_weights
from labelaudit.estimators.auditor import RateReductionAuditor
from labelaudit.estimators.pipeline_input import as_numbers, take_rows
from labelaudit.targets.classes.evidence import NoiseEvidence

# The mean suspicion from which wrong labels cost a model more than dropping right ones does.
PLENTY = 0.045
# Up to this unevenness the noise is random, and so not the overlap in disguise.
RANDOM = 0.25
_REMEDY = "Put the step that encodes it before the cleaning, in a Pipeline."


@dataclass(frozen=True)
class _Cleaned:
    """The rows to train on, with their labels and the factors for their weights."""

    kept: Array
    labels: Any
    factors: Array


class Cleaner(BaseEstimator):
    """What the classifier and the sampler share."""

    policy: str
    level: str | float
    auditor: Any
    _default_auditor: type = RateReductionAuditor

    def _clean(self, X: Any, y: Any, policies: list[str], audit_params: dict[str, Any]) -> _Cleaned:
        self._check_options(policies)
        auditor = self._default_auditor() if self.auditor is None else clone(self.auditor)
        self.auditor_ = auditor.fit(as_numbers(X, _REMEDY), y, **audit_params)
        n = len(auditor.suspicion_)
        target, codes = auditor.target_, auditor.target_.encoded
        weights = as_weights(audit_params.get("sample_weight"), n)
        self.cleaned_ = self._distrusted(target.as_classes().codes, weights * target.labelled)

        factors = np.ones(n)
        if self.policy == "relabel":
            codes = np.where(self.cleaned_, auditor.findings_.alternative_labels, codes)
        elif self.policy == "weight":
            factors[self.cleaned_] = 1 - auditor.suspicion_[self.cleaned_]
        dropped = self.cleaned_ if self.policy == "drop" else False
        self.sample_indices_ = kept = np.flatnonzero(target.labelled & np.logical_not(dropped))
        return _Cleaned(kept, _like(y, target.decode(codes[kept]), kept), factors[kept])

    def _check_options(self, policies: list[str]) -> None:
        if self.policy not in policies:
            raise ValueError(f"policy must be one of {policies}, got {self.policy!r}.")
        is_share = isinstance(self.level, Real) and 0 <= float(self.level) <= 1
        if not is_share and self.level not in ("auto", "flagged", "likely_wrong"):
            raise ValueError(
                "level must be 'auto', 'flagged', 'likely_wrong' or a suspicion from 0 to 1, "
                f"got {self.level!r}."
            )

    def _at_level(self, weights: Array) -> Array:
        """Without evidence of noise, doubtful rows are the overlap, which a model must learn."""
        auditor = self.auditor_
        found, evidence = auditor.finding_ == "wrong labels", auditor.model_.verdict.evidence
        if not isinstance(self.level, str):
            return (auditor.suspicion_ > self.level) & found
        if self.level != "auto" or not isinstance(evidence, NoiseEvidence):
            return (
                auditor.likely_wrong_ if self.level == "likely_wrong" else auditor.flagged_
            ) & found
        plenty = np.average(auditor.suspicion_, weights=weights) >= PLENTY
        if found and (plenty or evidence.unevenness < RANDOM):
            return auditor.flagged_
        # A little noise does little harm, and the more it follows the overlap, the likelier it is
        # only that. So the bar rises from even odds toward certainty.
        return (auditor.suspicion_ > (1 + evidence.unevenness) / 2) & (found or plenty)

    def _distrusted(self, codes: Array, weights: Array) -> Array:
        """The rows at the chosen level, but no more than the worse half of any class."""
        chosen = self._at_level(weights) & (weights > 0)
        if self.auditor_.kind == "class":
            chosen &= self.auditor_.classes_checked_[codes]
        else:  # wrong numbers are wrong in whichever band they land
            codes = np.zeros_like(codes)
        worst = self.auditor_.ranking_[chosen[self.auditor_.ranking_]]
        worst = worst[np.argsort(codes[worst], kind="stable")]
        halves = np.bincount(np.maximum(codes, 0), weights) / 2
        for code, span in runs(codes[worst]):
            chosen[worst[span]] = np.cumsum(weights[worst[span]]) <= halves[code]
        return chosen


def _like(y: Any, labels: Any, kept: Array) -> Any:
    # Numbers are objects only if some were missing, and scikit-learn refuses them so.
    if labels.dtype == object and all(isinstance(label, Real) for label in set(labels)):
        labels = np.array(labels.tolist())
    if isinstance(y, pd.Series):
        return pd.Series(labels, y.index[kept], labels.dtype, y.name)
    return labels


class LabelCleaner(Cleaner):
    """Drops or relabels doubtful training rows, as a sampler in an imbalanced-learn pipeline.

    Such a pipeline skips samplers when it predicts, so test rows are never touched. Put this one
    before any that makes new rows. At most half of any class is cleaned, and rows without a label
    are left out.

    Parameters
    ----------
    policy : {"drop", "relabel"}, default="drop"
    level, auditor
        As in `CleanClassifier`.

    Attributes
    ----------
    auditor_, cleaned_, sample_indices_
        As in `CleanClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> y[0] = 2
    >>> cleaner = LabelCleaner()
    >>> X_clean, y_clean = cleaner.fit_resample(X, y)
    >>> 0 in cleaner.sample_indices_
    False
    """

    def __init__(
        self, *, policy: str = "drop", level: str | float = "auto", auditor: Any = None
    ) -> None:
        self.policy = policy
        self.level = level
        self.auditor = auditor

    def fit(self, X: Any, y: Any, groups: Any = None, trusted: Any = None) -> Self:
        """Audit the labels, and note which rows would be cleaned.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n, d)
        y : array-like of shape (n,)
        groups, trusted : array-like of shape (n,), optional
            As in `RateReductionAuditor.fit`.

        Returns
        -------
        self
        """
        self.fit_resample(X, y, groups, trusted)
        return self

    def fit_resample(
        self, X: Any, y: Any, groups: Any = None, trusted: Any = None
    ) -> tuple[Any, Any]:
        """Audit the labels, and return the cleaned rows.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n, d)
        y : array-like of shape (n,)
        groups, trusted : array-like of shape (n,), optional
            As in `RateReductionAuditor.fit`.

        Returns
        -------
        X, y
            Of the types that were given.
        """
        cleaned = self._clean(X, y, ["drop", "relabel"], {"groups": groups, "trusted": trusted})
        validate_data(self, X, skip_check_array=True)
        return take_rows(X, cleaned.kept), cleaned.labels

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags
