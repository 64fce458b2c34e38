"""Score a few candidate classes for each row, so that the cost does not grow with their number.

The candidates are the given class, the few likeliest others, and one class from each further band
of ranks, which stands for its whole band. Arrays are (s, n): s candidates for each of n rows.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from labelaudit.core.records import Array
from labelaudit.core.sorting import stable_order

SHORTLIST = 4
# With so few classes, bands would save next to nothing.
ALL_CLASSES_UP_TO = 10


@dataclass(frozen=True)
class Scores:
    """What the scorers say about the candidates, the given class first."""

    names: tuple[str, ...]
    values: Array  # (names, s, n), higher for a cheaper class
    candidates: Array  # (s, n) class numbers
    bands: Array  # (n,) the candidate whose band the given class is in, or 0

    @classmethod
    def join(cls, pieces: Sequence["Scores"], order: Array) -> "Scores":
        """The scores of several blocks of rows, with the rows then taken in this order."""

        def joined(field: str) -> Array:
            arrays = [getattr(piece, field) for piece in pieces]
            return np.concatenate(arrays, axis=-1).take(order, axis=-1)

        return cls(pieces[0].names, joined("values"), joined("candidates"), joined("bands"))

    def only(self, names: Iterable[str]) -> "Scores":
        names = tuple(names)
        if names == self.names:
            return self
        return replace(self, names=names, values=self.values[list(map(self.names.index, names))])

    def summed(self, weights: Array) -> "Scores":
        """One score, the weighted sum of these."""
        total = np.tensordot(weights.astype(self.values.dtype), self.values, 1)
        return replace(self, names=("sum",), values=total[None])

    def blind(self) -> "Scores":
        """The scores with each given class outside the shortlist replaced by its band's.

        A calibration needs these. Otherwise such a class meets one rival where there are many,
        and erratic scores would seem to save bits even on pure noise.
        """
        rows = np.flatnonzero(self.bands)
        values, candidates = self.values.copy(), self.candidates.copy()
        values[:, 0, rows] = values[:, self.bands[rows], rows]
        candidates[0, rows] = candidates[self.bands[rows], rows]
        return replace(self, values=values, candidates=candidates)


@cache
def rank_bands(n_classes: int) -> tuple[Array, Array]:
    """The first rank of each band (0 is the given class), and how many classes it holds."""
    if n_classes <= ALL_CLASSES_UP_TO:
        return np.arange(n_classes), np.ones(n_classes, int)
    edges = list(range(SHORTLIST + 2))
    # Each band ends at four times its start, and the last takes in a short remainder.
    while edges[-1] < n_classes:
        edges.append(n_classes if edges[-1] * 8 > n_classes else edges[-1] * 4)
    return np.array(edges[:-1]), np.diff(edges)


def is_single(candidates: Array, n_classes: int) -> Array:
    """(s, 1): whether each candidate stands for itself alone, not for a band."""
    s = len(candidates)
    return (np.arange(s) <= (s if s == n_classes else SHORTLIST))[:, None]


def choose_candidates(
    screens: Sequence[Array], codes: Array, n_classes: int, *, every_class: bool
) -> tuple[Array, Array]:
    """The `candidates` and `bands` of `Scores`, from some (n, k) rough probabilities."""
    n, k = len(codes), n_classes
    starts, sizes = rank_bands(k)
    if every_class or len(starts) == k:
        return (codes + np.arange(k)[:, None]) % k, np.zeros(n, np.int8)
    costs = -sum(screens[1:], screens[0])
    given = costs[np.arange(n), codes]
    costs[np.arange(n), codes] = -np.inf
    ranked = stable_order(costs)
    # Probability falls with rank, so a band's mean lies nearer its start than its middle.
    candidates = np.ascontiguousarray(ranked[:, starts + (sizes - 1) // 3].T)
    heads = np.take_along_axis(costs, ranked[:, starts[SHORTLIST + 1 :]], axis=1)
    passed = (heads <= given[:, None]).sum(axis=1)
    return candidates, np.where(passed > 0, SHORTLIST + passed, 0).astype(np.int8)
