"""Find every row's nearest rows, in close to linear time.

The rows are put in several orders in which like rows follow each other, and compared within short
windows of each. An order is that of the leaves of a k-d tree on random projections, or of a few
MinHashes. A row that is far closer than the rest is seldom missed; the others are approximate.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import sklearn
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from labelaudit.core.records import Array
from labelaudit.core.threads import parallel_map, serial_blas

Order = Callable[[], Array]

WINDOW = 64
BATCH_WINDOWS = 256
TREE_DIRECTIONS, LEAF_ROWS = 16, 16
HASHES_IN_ORDER = 4
# Up to so many pairs, all are compared.
EXACT_PAIRS = 50_000_000


def tree_orders(Z: Array, count: int) -> list[Order]:
    return [partial(_tree_order, Z, seed) for seed in range(count)]


def hash_orders(hashes: Array) -> list[Order]:
    """An order for every other column of 16-bit MinHashes: by that one, then by the next few."""
    return [partial(_hash_order, hashes, first) for first in range(0, hashes.shape[1], 2)]


def nearest(
    Z: Array, k: int, orders: Sequence[Order], asked: Array | None = None
) -> tuple[Array, Array]:
    """The distances and numbers of the `k` nearest other rows, for every row or those `asked`."""
    asked = np.arange(len(Z)) if asked is None else asked
    if len(asked) * len(Z) <= EXACT_PAIRS or len(Z) <= WINDOW:
        return _exact(Z, k, asked)
    distances = np.full((len(Z), k), np.inf, np.float32)
    found = np.tile(np.arange(len(Z), dtype=np.uint32)[:, None], k)
    with serial_blas() as threads:
        for first in range(0, len(orders), threads):
            for order in parallel_map(lambda make: make(), orders[first : first + threads]):
                parallel_map(partial(_improve, Z, distances, found), _batches(order))
                _improve(Z, distances, found, order[-WINDOW:])
    return np.sqrt(distances[asked]), found[asked].astype(np.intp)


def linked_sets(n_rows: int, first: Array, second: Array) -> Array:
    """Number the sets of rows that these pairs link, directly or through others."""
    graph = sparse.coo_matrix((np.ones(len(first), bool), (first, second)), (n_rows, n_rows))
    return connected_components(graph, directed=False)[1]


def _exact(Z: Array, k: int, asked: Array) -> tuple[Array, Array]:
    search = sklearn.neighbors.NearestNeighbors(n_neighbors=k + 1, algorithm="brute").fit(Z)
    distances, found = search.kneighbors(Z[asked])
    others = np.argsort(found == asked[:, None], axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, others, 1), np.take_along_axis(found, others, 1)


def _tree_order(Z: Array, seed: int) -> Array:
    directions = np.random.default_rng(seed).standard_normal((Z.shape[1], TREE_DIRECTIONS))
    return KDTree(Z @ directions.astype(Z.dtype), LEAF_ROWS, compact_nodes=False).indices


def _hash_order(hashes: Array, first: int) -> Array:
    chosen = hashes.take(range(first + HASHES_IN_ORDER - 1, first - 1, -1), axis=1, mode="wrap")
    return np.argsort(np.ascontiguousarray(chosen).view("<u8").ravel(), kind="stable")


def _batches(order: Array) -> list[Array]:
    """The whole windows of an order, a few at a time."""
    whole, size = order[: len(order) - len(order) % WINDOW], WINDOW * BATCH_WINDOWS
    return [whole[start : start + size] for start in range(0, len(whole), size)]


def _improve(Z: Array, squares: Array, found: Array, rows: Array) -> None:
    """Bring the nearest in each window of `rows` into their lists of `found` neighbours."""
    k, windows = found.shape[1], rows.reshape(-1, WINDOW)
    points = Z[windows]
    points -= points[:, :1].copy()  # so that small distances survive in single precision
    apart = points @ points.transpose(0, 2, 1)
    lengths = apart.diagonal(axis1=1, axis2=2).copy()
    apart *= -2
    apart += lengths[:, :, None]
    apart += lengths[:, None, :]
    np.abs(apart, out=apart)
    apart[:, np.arange(WINDOW), np.arange(WINDOW)] = np.inf
    # Positive floats sort as their bits do. With a place in the lowest bits, one sort gives both.
    places = np.uint32(WINDOW - 1)
    packed = apart.view(np.uint32)
    packed &= ~places
    packed |= np.arange(WINDOW, dtype=np.uint32)
    best = np.sort(packed)[:, :, :k].reshape(len(windows), -1)
    new = np.take_along_axis(windows, best & places, 1).reshape(-1, k)
    numbers = np.hstack([found[rows], new]).astype(np.uint64)
    bits = np.hstack([squares[rows].view(np.uint32), (best & ~places).reshape(-1, k)])

    half = np.uint64(32)
    by_number = np.sort(numbers << half | bits)
    by_distance = by_number << half | by_number >> half
    by_distance[:, 1:][np.diff(by_number >> half) == 0] = np.iinfo(np.uint64).max  # found before
    best = np.sort(by_distance)[:, :k]
    squares[rows] = (best >> half).astype(np.uint32).view(np.float32)
    found[rows] = best.astype(np.uint32)
