"""What the auditors of every kind of label share."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from labelaudit.core.rows import Array, Rows, is_dask
from labelaudit.core.validation import as_rows, as_weights, checked
from labelaudit.detection.findings import RowFindings
from labelaudit.detection.model import Problem
from labelaudit.detection.scorers.protocol import Metadata
from labelaudit.estimators import checks
from labelaudit.targets.target import Target


class BaseAuditor(BaseEstimator):
    kind: str
    embeddings: Any
    random_state: Any
    # Other layers read these three, in which labels are still encoded.
    model_: Any
    findings_: Any
    target_: Any

    def prepare(self, X: Any, *, full: bool = False) -> Array:
        """The prepared features. For classes, `rate_reduction_` and `gains_` are exact on them.

        Parameters
        ----------
        X : array-like of shape (n, d)
            With the columns that were fitted.
        full : bool, default=False
            By default they are a constant and up to 31 leading components. If True, all components
            and no constant: distances between those rows say how alike the auditor finds them.

        Returns
        -------
        ndarray
        """
        rows = self._rows(X)
        return rows.collect(checked(rows, partial(self.model_.prepare, full=full)))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "ranking_")

    def _rows(self, X: Any, reset: bool = False) -> Rows:
        if not reset:
            check_is_fitted(self)
        rows = as_rows(X)
        # Only the width and the names are checked here, so no cell needs to be at hand.
        named = rows.names is not None and not is_dask(X) and not isinstance(X, Rows)
        header = X if named else np.empty((0, rows.shape[1]))
        if rows.names is not None and not named:
            header = pd.DataFrame(columns=rows.names)
        validate_data(self, header, reset=reset, skip_check_array=True)
        return rows

    def _problem(
        self,
        rows: Rows,
        metadata: Metadata,
        weights: Array,
        groups: Any,
        trusted: Any,
        earlier_labels: Any,
    ) -> Problem:
        """Check the arguments of `fit` that every kind of label has."""
        (n, d), target, seed = rows.shape, metadata.target, self._seed()
        checks.check_width(d, rows.is_sparse)
        checks.check_embeddings(self.embeddings, d)
        groups, trusted = checks.as_groups(groups, target), checks.as_mask(trusted, n)
        before = checks.as_earlier_labels(earlier_labels, target, trusted)
        return Problem(
            rows=rows,
            metadata=replace(metadata, target=before, folds=checks.as_folds(groups, n, seed)),
            weights=weights,
            trusted=trusted,
            reviewed=earlier_labels is not None,
            groups=groups,
            embeddings=self.embeddings,
            seed=seed,
        )

    def _score(self, rows: Rows, target: Target, sample_weight: Any) -> float:
        weights = as_weights(sample_weight, rows.shape[0])
        if not weights[target.labelled].any():
            raise ValueError(
                "No row has both a label and a positive weight, so none can be scored."
            )
        return self.model_.score(rows, target, weights)

    def _seed(self) -> int:
        # With None, scikit-learn would draw from numpy's global generator and so advance it.
        state = np.random.RandomState() if self.random_state is None else self.random_state
        return int(check_random_state(state).randint(2**31 - 1))

    def _keep(self, model: Any, findings: RowFindings, target: Any) -> None:
        """Set the attributes that every kind of label has."""
        self.model_, self.findings_, self.target_ = model, findings, target
        self.suspicion_, self.ranking_ = findings.suspicion, findings.ranking
        self.flagged_, self.likely_wrong_ = findings.flagged, findings.likely_wrong
        self.confidence_ = findings.confidence
        self.explained_bits_, verdict = model.explained_bits, model.verdict
        self.finding_, self.evidence_, self.reach_ = verdict.finding, verdict.nats, verdict.reach
        self.checkable_ = verdict.finding != "cannot check"
