"""Tell wrong labels from a table that differs from its reference, by a fit to the table itself.

Its own rows learn whatever its columns and labels now mean. A wrong label surprises them too; one
that only the reference doubts does not.
"""

import warnings
from functools import cached_property

import numpy as np
from sklearn.base import clone

from labelaudit.auditing.reference.judgement import Judgement
from labelaudit.core.rows import Array, sample_of
from labelaudit.detection.scorers.protocol import Metadata

LEAST_ROWS, MOST_ROWS = 60, 6000
# It refutes the reference if it speaks for this share of the accused labels.
SUPPORTED = 0.4


class Arbiter:
    def __init__(self, first: Judgement) -> None:
        self.first = first
        self.positions = sample_of(np.flatnonzero(first.judged), MOST_ROWS)

    def refutes(self, judgement: Judgement) -> bool | None:
        """Whether the rows that the reference accuses look right. None if the table cannot say."""
        accused = np.isin(self.positions, judgement.accused)
        if not accused.any():
            return False
        if self._explained is None:
            return None
        return bool(np.mean(self._explained[accused] > 0) > SUPPORTED)

    @cached_property
    def _explained(self) -> Array | None:
        """The nats of each label that a fit to the other half of the rows explains."""
        if len(self.positions) < LEAST_ROWS:
            return None
        # Copies stay in one half, or they would vouch for each other.
        sets = self.first.copies.sets[self.positions]
        halves, found = np.unique(sets, return_inverse=True)[1] % 2, np.zeros(len(sets))
        for half in (0, 1):
            explained = self._explain(
                self.positions[halves != half], self.positions[halves == half]
            )
            if explained is None:
                return None
            found[halves == half] = explained
        return found

    def _explain(self, taught: Array, judged: Array) -> Array | None:
        rows, target = self.first.encoded.rows, self.first.target
        n_labels = len(np.unique(target[taught].codes))
        if (
            n_labels < 2
            or not len(judged)
            or (target.kind == "class" and n_labels > len(taught) / 5)
        ):
            return None
        # Numbers are scaled afresh, and classes that the table lacks are left out.
        labels = target if target.kind == "tags" else target.encoded
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            own = clone(self.first.fit.auditor).fit(rows.select(taught), labels[taught])
        if not own.checkable_:
            return None
        held_out = own.target_.parse_more(labels[judged], len(judged))
        found = own.model_.measure(rows.select(judged), Metadata.of_new_rows(held_out)).assessment
        return found.explained * held_out.known
