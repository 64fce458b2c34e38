"""Tell wrong labels from a table that differs from its reference, by a fit to the table itself.

Its own rows learn whatever its columns and labels now mean. A wrong label surprises them too; one
that only the reference doubts does not.
"""

import warnings
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from labelaudit.auditing.reference.judgement import Judgement
from labelaudit.core.rows import Array, sample_of
from labelaudit.detection.scorers.protocol import Metadata

LEAST_ROWS, MOST_ROWS = 60, 6000
# It refutes the reference if it speaks for this share of the accused labels, or rules out as many.
SUPPORTED = 0.4


class Opinion(NamedTuple):
    explained: Array  # nats of each label
    highest_rate: float  # of wrong labels that is not ruled out


class Arbiter:
    def __init__(self, first: Judgement) -> None:
        self.first = first
        self.positions = sample_of(np.flatnonzero(first.judged), MOST_ROWS)

    def refutes(self, judgement: Judgement) -> bool | None:
        """Whether the rows that the reference accuses look right. None if the table cannot say."""
        accused = np.isin(self.positions, judgement.accused)
        if not accused.any():
            return False
        if self._opinion is None:
            return None
        explained, highest_rate = self._opinion
        return bool(np.mean(explained[accused] > 0) > SUPPORTED or accused.mean() > highest_rate)

    @cached_property
    def _opinion(self) -> Opinion | None:
        """Of each half of the rows, by a fit to the other."""
        if len(self.positions) < LEAST_ROWS:
            return None
        # Copies stay in one half, or they would vouch for each other.
        sets = self.first.copies.sets[self.positions]
        halves = np.unique(sets, return_inverse=True)[1] % 2
        explained, highest_rate = np.zeros(len(sets)), 0.0
        for half in (0, 1):
            found = self._of_half(self.positions[halves != half], self.positions[halves == half])
            if found is None:
                return None
            explained[halves == half] = found.explained
            highest_rate = max(highest_rate, found.highest_rate)
        return Opinion(explained, highest_rate)

    def _of_half(self, taught: Array, judged: Array) -> Opinion | None:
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
        highest_rate = 1.0 if own.finding_ == "wrong labels" else own.model_.verdict.highest_rate
        return Opinion(found.explained * held_out.known, highest_rate)
