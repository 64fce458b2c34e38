"""The auditor fitted to an encoded table, and the same fit repeated with planted mistakes."""

import copy
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from labelaudit.auditing.label_column import Labels
from labelaudit.core.rows import Array, Block
from labelaudit.encoding.table_encoder import Encoded
from labelaudit.io.source import Table
from labelaudit.review.corrections import decided_rows
from labelaudit.targets.classes import MISSING


def read_earlier(table: Table, label: str, labels: Labels, decisions: Any) -> tuple[Array, Array]:
    """The class numbers after an earlier review, and the rows that it settled."""
    if decisions is None:
        return labels.codes, np.zeros(len(labels.codes), dtype=bool)
    trusted, pending = decided_rows(table, label, decisions)
    # A label that is known to be wrong, but not yet corrected, must not teach the auditor.
    return np.where(pending, MISSING, labels.codes), trusted | pending


class Fit:
    """An auditor and all that it was fitted on.

    `codes` are the labels after earlier decisions, and `settled` the rows that have one.
    """

    def __init__(
        self,
        auditor: Any,
        encoded: Encoded,
        labels: Labels,
        codes: Array,
        settled: Array,
        options: dict[str, Any],
    ) -> None:
        self.encoded, self.labels, self.codes, self.settled = encoded, labels, codes, settled
        self.open = (codes != MISSING) & ~settled
        trusted = settled & (codes != MISSING)
        self.options = {**options, "trusted": trusted if trusted.any() else None}
        self.auditor = self._run(auditor, codes)

    def preparer(self, *, full: bool) -> Callable[[Block], Array]:
        """`auditor.prepare`, without the per-row results that would travel to workers with it."""
        light = copy.copy(self.auditor)
        for name, values in vars(self.auditor).items():
            if name.endswith("_") and np.shape(values) == self.codes.shape:
                setattr(light, name, values[:0])
        return partial(light.prepare, full=full)

    def self_check(self, share: float, random_state: int | None) -> dict[str, Any]:
        """Move `share` of the labels to a random other class, refit, and count those found."""
        from sklearn.metrics import average_precision_score  # slow to import

        if not 0 < share < 0.5:
            raise ValueError(f"share must be above 0 and below 0.5, got {share}.")
        rng = np.random.default_rng(random_state)
        # Rows that are flagged already may be wrong already, so they count neither way.
        fair = self.open & ~self.auditor.flagged_
        candidates = np.flatnonzero(self.open)
        if not fair.any():
            raise ValueError("Every row is flagged or settled, so no mistake can be planted.")
        planted = rng.choice(candidates, max(1, round(share * len(candidates))), replace=False)
        classes = np.unique(self.codes[self.codes != MISSING])
        steps = rng.integers(1, len(classes), len(planted))
        codes = self.codes.copy()
        codes[planted] = classes[(np.searchsorted(classes, codes[planted]) + steps) % len(classes)]
        # The caller's probabilities stay: they are out of sample, so none saw its own row's label.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            again = self._run(clone(self.auditor), codes)
        wrong = codes != self.codes
        counted = fair | wrong
        found = int(np.count_nonzero(again.flagged_ & wrong))
        flagged = int(np.count_nonzero(again.flagged_ & counted))
        ranks = np.argsort(again.ranking_)
        return {
            "rows": int(counted.sum()),
            "planted": len(planted),
            "recovered": found,
            "flagged": flagged,
            "recall": found / len(planted),
            "precision": found / flagged if flagged else 0.0,
            "average_precision": float(average_precision_score(wrong[counted], -ranks[counted])),
        }

    def _run(self, auditor: Any, codes: Array) -> Any:
        return auditor.fit(self.encoded.rows, self.labels.categorical(codes), **self.options)
