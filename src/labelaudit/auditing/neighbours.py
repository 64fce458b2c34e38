"""Find the nearest rows of chosen classes, and rows that are alike but labelled differently."""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from labelaudit.auditing.table_fit import Fit
from labelaudit.core.rows import Array, Block
from labelaudit.targets.classes import MISSING

Prepare = Callable[[Block], Array]

# Near-identical rows are this much closer than a row usually is to its nearest different row.
# In the many dimensions of text and embeddings, chance seldom brings rows even half as close.
NEAR = 0.25
NEAR_IN_BLOCKS = 0.5
# The search for them starts from the most suspicious rows, as many as this many comparisons allow.
MAX_COMPARISONS = 4 * 10**8
MIN_QUERIES = 500
_QUERY_BATCH = 2048


class Nearest:
    """For each query, the `n` nearest rows seen so far in its wanted class, itself left out.

    A row is left out if its `identity` is that of the query.
    """

    def __init__(
        self, prepare: Prepare, queries: Array, wanted: Array, identities: Array, n: int
    ) -> None:
        self.prepare, self.queries, self.identities = prepare, queries, identities
        self.askers = pd.Series(wanted).groupby(wanted).indices
        self.squares = np.full((len(queries), n), np.inf, dtype=np.float32)
        self.found = np.full((len(queries), n), -1, dtype=np.int64)

    def add(self, block: Block, codes: Array, positions: Array, identities: Array) -> None:
        points = self.prepare(block)
        for code in self.askers.keys() & set(np.unique(codes).tolist()):
            members = np.flatnonzero(codes == code)
            for start in range(0, len(self.askers[code]), _QUERY_BATCH):
                askers = self.askers[code][start : start + _QUERY_BATCH]
                self._compare(askers, points[members], positions[members], identities[members])

    def merge(self, other: Self) -> None:
        self._keep(np.arange(len(self.found)), other.squares, other.found)

    def _compare(self, askers: Array, points: Array, positions: Array, identities: Array) -> None:
        queries = self.queries[askers]
        squares = queries @ (-2 * points.T)
        squares += np.einsum("ij,ij->i", points, points)
        # After the first blocks, few queries have anything to gain from a new one.
        own = np.einsum("ij,ij->i", queries, queries)
        gain = np.flatnonzero(squares.min(axis=1) + own < self.squares[askers, -1])
        askers, squares = askers[gain], squares[gain]
        same = self.identities[askers, None] == identities
        squares[same] = np.inf
        n = min(self.found.shape[1], len(points))
        best = np.argpartition(squares, n - 1, axis=1)[:, :n]
        # The products above lose the small distances to rounding.
        exact = ((queries[gain, None] - points[best]) ** 2).sum(axis=2)
        exact[np.take_along_axis(same, best, axis=1)] = np.inf
        self._keep(askers, exact, np.where(np.isinf(exact), -1, positions[best]))

    def _keep(self, askers: Array, squares: Array, found: Array) -> None:
        squares = np.hstack([self.squares[askers], squares])
        found = np.hstack([self.found[askers], found])
        order = np.lexsort((found, squares))[:, : self.found.shape[1]]
        self.squares[askers] = np.take_along_axis(squares, order, axis=1)
        self.found[askers] = np.take_along_axis(found, order, axis=1)


def nearest(
    fit: Fit,
    positions: Array,
    wanted: Array,
    codes: Array,
    n: int,
    identities: Array | None = None,
) -> tuple[Array, Array]:
    """The positions (-1 for none) and distances of each row's `n` nearest, in one pass."""
    if len(positions) == 0:
        return np.empty((0, n), dtype=np.int64), np.empty((0, n))
    rows, prepare = fit.encoded.rows, fit.preparer(full=True)
    everyone = np.arange(rows.shape[0])
    identities = everyone if identities is None else identities
    queries = rows.on_sample(positions, prepare)
    start = partial(Nearest, prepare, queries, wanted, identities[positions], n)
    result = rows.accumulate(start, codes, everyone, identities)
    return result.found, np.sqrt(result.squares)


def identical_conflicts(keys: Array, codes: Array) -> Array:
    """Whether each row is labelled, and has an identical row with another label."""
    labelled = np.flatnonzero(codes != MISSING)
    groups, distinct = pd.factorize(keys[labelled])
    one_label = np.empty(len(distinct), dtype=codes.dtype)
    one_label[groups] = codes[labelled]
    mixed = np.zeros(len(distinct), dtype=bool)
    mixed[groups[one_label[groups] != codes[labelled]]] = True
    result = np.zeros(len(codes), dtype=bool)
    result[labelled] = mixed[groups]
    return result


def find_conflicts(fit: Fit) -> pd.DataFrame:
    """The `group` and `match` of rows in conflict, indexed by position, worst group first."""
    keys, codes, ranking = fit.encoded.keys, fit.codes, fit.auditor.ranking_
    ranking = ranking[codes[ranking] != MISSING]
    first, second = _near_pairs(fit, ranking)
    involved = np.isin(keys, keys[np.concatenate([first, second])])
    involved |= identical_conflicts(keys, codes)
    positions = ranking[involved[ranking]]
    copies, distinct = pd.factorize(keys[positions])
    ends = [pd.Index(distinct).get_indexer(keys[end]) for end in (first, second)]
    links = sparse.csr_matrix((np.ones(len(first)), ends), (len(distinct), len(distinct)))
    components = connected_components(links, directed=False)[1]
    near = np.bincount(components)[components[copies]] > 1
    found = pd.DataFrame(
        {
            "group": pd.factorize(components[copies])[0] + 1,
            "match": np.where(near, "near-identical", "identical"),
        },
        index=positions,
    )
    return found.sort_values("group", kind="stable")


def _near_pairs(fit: Fit, ranking: Array) -> tuple[Array, Array]:
    """Rows that are very close, but neither identical nor labelled alike."""
    encoded, codes = fit.encoded, fit.codes
    suspects = ranking[: max(MIN_QUERIES, MAX_COMPARISONS // len(codes))]
    usual = ranking[np.linspace(0, len(ranking) - 1, min(len(ranking), 200)).astype(int)]
    asked = np.concatenate([suspects, usual])
    any_class = np.where(codes == MISSING, MISSING, 0)
    found, distances = nearest(fit, asked, any_class[asked], any_class, 3, encoded.keys)
    limit = (NEAR_IN_BLOCKS if encoded.layout.alike else NEAR) * np.median(
        distances[len(suspects) :, 0]
    )
    found, distances = found[: len(suspects)], distances[: len(suspects)]
    close, place = np.nonzero((distances < limit) & (codes[found] != codes[suspects, None]))
    return suspects[close], found[close, place]
