"""Tell wrong labels from a table that differs from its reference, by auditing it alone.

Its own rows learn whatever its columns and labels now mean. A wrong label stays suspicious to
them; one that only the reference doubts does not.
"""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from labelaudit.auditing.reference.judgement import Judgement
from labelaudit.core.rows import Array, sample_of

LEAST_ROWS, MOST_ROWS = 60, 6000
# The table's own check counts if it has this share of the reference's reach.
LEAST_REACH = 0.5
# It refutes the reference if it shares the doubt about less than this share of the accused rows.
SHARED, DOUBT = 0.5, 0.1


class Arbiter:
    def __init__(self, first: Judgement) -> None:
        self.first = first
        self.positions = sample_of(np.flatnonzero(first.judged), MOST_ROWS)

    def refutes(self, judgement: Judgement) -> bool | None:
        """Whether the rows that the reference accuses look right. None if the table cannot say."""
        accused = np.isin(self.positions, judgement.accused)
        if not accused.any():
            return False
        if self._suspicion is None:
            return None
        return bool(np.mean(self._suspicion[accused] > DOUBT) < SHARED)

    @cached_property
    def _suspicion(self) -> Array | None:
        first = self.first
        target: Any = first.target[self.positions]
        sizes = target.as_classes().counts()
        if len(target) < LEAST_ROWS or len(np.unique(target.codes)) < 2:
            return None
        if target.kind == "class" and np.count_nonzero(sizes) > len(target) / 5:
            return None
        # Numbers are scaled afresh, and classes that the table lacks are left out.
        labels = target if target.kind == "tags" else target.encoded
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            own = clone(first.fit.auditor).fit(first.encoded.rows.select(self.positions), labels)
        capable = own.checkable_ and own.reach_ >= LEAST_REACH * first.fit.auditor.reach_
        return own.suspicion_ if capable else None
