"""Coding rate, rate reduction and move gains, exactly as defined."""

from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from labelaudit.core.rows import Array, Block, Rows, dense
from labelaudit.core.statistics import MAX_SIDE, ClassStatistics, Gram, class_batches
from labelaudit.core.threads import parallel_map
from labelaudit.core.validation import as_rows
from labelaudit.metrics.moves import BITS, Moves
from labelaudit.targets.classes import encode_labels, require_labels

# The default tolerance, as a share of the root mean square row length.
DEFAULT_EPS_SHARE = 0.5


def coding_rate(X: Any, *, eps: float | None = None) -> float:
    """Bits per row to encode X within a tolerance: ½ log₂ det(I + d/(n ε²) XᵀX).

    Parameters
    ----------
    X : array-like, sparse matrix or Dask array of shape (n, d)
        Used as given: not centred and not scaled.
    eps : float, optional
        The tolerance ε, in the units of X. By default, half the root mean square row length.

    Examples
    --------
    >>> round(coding_rate([[1, 0], [0, 1]], eps=1), 6)
    1.0
    """
    rows = as_rows(X)
    whole = _whole(rows)
    return _rate(whole.grams[0], rows.shape[0], rows.shape[1] / tolerance(eps, whole) ** 2)


def rate_reduction(X: Any, labels: Any, *, eps: float | None = None) -> float:
    """Bits per row saved by coding each class apart: ΔR = R(X) − Σ (n_c/n) R(X_c).

    ΔR grows with the number of classes and of columns. To choose between clusterings use
    `net_rate_reduction`, and between representations `held_out_rate_reduction`.

    Parameters
    ----------
    X : array-like, sparse matrix or Dask array of shape (n, d)
    labels : array-like of shape (n,)
    eps : float, optional
        As in `coding_rate`.

    Examples
    --------
    >>> round(rate_reduction([[1, 0], [0, 1]], ["a", "b"], eps=1), 3)
    0.208
    """
    rows, codes, n_classes = _labelled(X, labels)
    return measure_rates(rows, codes, n_classes, eps).reduction


def move_gains(X: Any, labels: Any, *, eps: float | None = None) -> Array:
    """The exact change in ΔR if row i moved to class j, for every i and j.

    Parameters
    ----------
    X : array-like, sparse matrix or Dask array of shape (n, d)
    labels : array-like of shape (n,)
    eps : float, optional
        As in `coding_rate`.

    Returns
    -------
    ndarray of shape (n, k)
        Bits per row. Columns are in sorted class order, with 0 in each row's own class.

    Examples
    --------
    >>> X = [[1, 0], [2, 0], [0, 1], [0, 2], [3, 0]]
    >>> move_gains(X, [0, 0, 1, 1, 1], eps=0.1).max(axis=1).argmax()
    np.int64(4)
    """
    rows, codes, n_classes = _labelled(X, labels)
    n, d = rows.shape
    eps = tolerance(eps, None if eps is not None else _whole(rows))
    gains, savings = np.empty((n, n_classes)), np.zeros(n)
    for span, statistics in class_batches(rows, codes, n_classes):
        moves = Moves(statistics, d / eps**2)
        gains[:, span], saved = rows.collect(partial(_move_costs, moves), codes - span.start)
        savings += saved
    np.subtract(savings[:, None], gains, out=gains)
    gains /= n
    gains[np.arange(n), codes] = 0
    return gains


class Rates:
    """The rate of all rows and of each class, gathered from batches of class statistics."""

    def __init__(self, whole: ClassStatistics, eps: float | None) -> None:
        self.eps = tolerance(eps, whole)
        self.precision = whole.sums.shape[1] / self.eps**2
        self.whole = _rate(whole.grams[0], whole.counts[0], self.precision)
        self.counts, self.of_classes = np.empty(0), np.empty(0)

    def include(self, statistics: ClassStatistics) -> "Rates":
        pairs = list(zip(statistics.grams, statistics.counts, strict=True))
        rates = parallel_map(lambda pair: _rate(pair[0], pair[1], self.precision), pairs)
        self.counts = np.append(self.counts, statistics.counts)
        self.of_classes = np.append(self.of_classes, rates)
        return self

    @property
    def reduction(self) -> float:
        # Concavity of log det makes this at least 0; rounding need not.
        saved = np.average(self.whole - self.of_classes, weights=self.counts)
        return max(float(saved), 0.0)


def measure_rates(
    rows: Rows, codes: Array, n_classes: int, eps: float | None, weights: Array | None = None
) -> Rates:
    """All the rates of labelled rows: in one pass, unless the classes need several batches."""
    rates = None
    for span, statistics in class_batches(rows, codes, n_classes, weights=weights):
        if rates is None:
            complete = span.stop == n_classes and min(rows.shape) <= MAX_SIDE
            rates = Rates(statistics.pooled() if complete else _whole(rows, codes, weights), eps)
        rates.include(statistics)
    assert rates is not None
    return rates


def tolerance(eps: float | None, whole: ClassStatistics | None) -> float:
    """Check ε, or derive the default from the statistics of all rows."""
    if eps is None and whole is not None:
        mean_square = np.trace(whole.grams[0].smaller_side()) / whole.counts[0]
        return float(DEFAULT_EPS_SHARE * np.sqrt(mean_square)) or 1.0
    if not isinstance(eps, Real) or not 0 < float(eps) < np.inf:
        raise ValueError(f"eps must be a positive number, got {eps!r}.")
    return float(eps)


def _rate(gram: Gram, count: float, precision: float) -> float:
    if not count:
        return 0.0
    values = np.maximum(np.linalg.eigvalsh(gram.smaller_side()), 0)
    return float(0.5 * BITS * np.log1p(precision / count * values).sum())


def _whole(rows: Rows, codes: Array | None = None, weights: Array | None = None) -> ClassStatistics:
    together = np.zeros(rows.shape[0], np.int32) if codes is None else np.minimum(codes, 0)
    return next(class_batches(rows, together, 1, weights=weights))[1]


def _labelled(X: Any, labels: Any) -> tuple[Rows, Array, int]:
    rows = as_rows(X)
    classes, codes = encode_labels(labels, rows.shape[0], "labels")
    require_labels(codes)
    return rows, codes, len(classes)


def _move_costs(moves: Moves, block: Block, codes: Array) -> tuple[Array, Array]:
    Z = dense(block)
    return moves.joining(Z).T, moves.leaving(Z, codes)
