"""Find the nearest rows of chosen classes, and rows that are alike but labelled differently."""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
import sklearn
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from labelaudit.auditing.table_fit import TableFit
from labelaudit.core.rows import Array, Block
from labelaudit.targets.classes.class_target import MISSING

# Near-identical rows are this much closer than a row usually is to its nearest different row.
# In the many dimensions of text and embeddings, chance seldom brings rows even half as close.
NEAR = 0.25
NEAR_IN_BLOCKS = 0.5
# The search for them starts from the most suspicious rows, as many as this many comparisons allow.
MAX_COMPARISONS = 4 * 10**8
MIN_QUERIES = 500


class Nearest:
    """For each query, the `n` nearest rows seen so far in its wanted class."""

    def __init__(
        self, prepare: Callable[[Block], Array], queries: Array, wanted: Array, n: int
    ) -> None:
        self.prepare, self.queries, self.n = prepare, queries, n
        self.askers = pd.Series(wanted).groupby(wanted).indices
        self.distances = np.full((len(queries), n), np.inf)
        self.found = np.full((len(queries), n), -1, dtype=np.int64)

    def add(self, block: Block, codes: Array, positions: Array) -> None:
        points = self.prepare(block)
        for code in self.askers.keys() & set(np.unique(codes).tolist()):
            askers, members = self.askers[code], np.flatnonzero(codes == code)
            search = sklearn.neighbors.NearestNeighbors(
                n_neighbors=min(self.n, len(members)), algorithm="brute"
            )
            distances, best = search.fit(points[members]).kneighbors(self.queries[askers])
            self._keep(askers, distances, positions[members][best])

    def merge(self, other: Self) -> None:
        self._keep(np.arange(len(self.found)), other.distances, other.found)

    def _keep(self, askers: Array, distances: Array, found: Array) -> None:
        distances = np.hstack([self.distances[askers], distances])
        found = np.hstack([self.found[askers], found])
        order = np.lexsort((found, distances))[:, : self.n]
        self.distances[askers] = np.take_along_axis(distances, order, axis=1)
        self.found[askers] = np.take_along_axis(found, order, axis=1)


def nearest_rows(
    fit: TableFit, positions: Array, wanted: Array, codes: Array, n: int
) -> tuple[Array, Array]:
    """The positions (-1 for none) and distances of each row's `n` nearest others, in one pass."""
    if len(positions) == 0:
        return np.empty((0, n), dtype=np.int64), np.empty((0, n))
    prepare = partial(fit.auditor.model_.prepare, full=True)
    start = partial(Nearest, prepare, fit.features(positions, full=True), wanted, n + 1)
    result = fit.encoded.rows.accumulate(start, codes, np.arange(len(codes)))
    others = np.argsort(result.found == positions[:, None], axis=1, kind="stable")[:, :n]
    return np.take_along_axis(result.found, others, 1), np.take_along_axis(
        result.distances, others, 1
    )


def identical_conflicts(keys: Array, codes: Array) -> Array:
    """Whether each row is labelled, and has an identical row with another label."""
    ordered, found = np.sort(keys), np.zeros(len(keys), bool)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    copies = np.flatnonzero(pd.Series(keys).isin(repeated).to_numpy() & (codes != MISSING))
    by_row = pd.Series(codes[copies]).groupby(keys[copies], sort=False)
    found[copies] = by_row.transform("min") < by_row.transform("max")
    return found


def find_conflicts(fit: TableFit) -> pd.DataFrame:
    """The `group` and `match` of rows in conflict, indexed by position, worst group first."""
    keys, codes, ranking = fit.encoded.keys, fit.compared, fit.auditor.ranking_
    ranking = ranking[codes[ranking] != MISSING]
    # Near-identical rows are meant to have slightly different numbers.
    exact_only = fit.given.kind == "number"
    first, second = (ranking[:0], ranking[:0]) if exact_only else _near_pairs(fit, ranking)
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


def _near_pairs(fit: TableFit, ranking: Array) -> tuple[Array, Array]:
    """Rows that are very close, but neither identical nor labelled alike."""
    codes = fit.compared
    if not len(ranking):
        return ranking, ranking
    distinct = ranking[~pd.Index(fit.encoded.keys[ranking]).duplicated()]
    suspects = distinct[: max(MIN_QUERIES, MAX_COMPARISONS // len(codes))]
    usual = distinct[np.linspace(0, len(distinct) - 1, min(len(distinct), 200)).astype(int)]
    asked = np.concatenate([suspects, usual])
    searched = np.full(len(codes), MISSING)
    searched[distinct] = 0
    found, distances = nearest_rows(fit, asked, searched[asked], searched, 3)
    share = NEAR_IN_BLOCKS if fit.encoded.encoder.blocks else NEAR
    limit = share * np.median(distances[len(suspects) :, 0])
    found, distances = found[: len(suspects)], distances[: len(suspects)]
    close, place = np.nonzero((distances < limit) & (codes[found] != codes[suspects, None]))
    return suspects[close], found[close, place]
