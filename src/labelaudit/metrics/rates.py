"""Coding rate, rate reduction and move gains, exactly as defined."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from labelaudit.core.records import PerRow
from labelaudit.core.rows import Array, Block, Rows, dense
from labelaudit.core.statistics import MAX_SIDE, ClassStatistics, class_batches
from labelaudit.core.threads import parallel_map
from labelaudit.core.validation import as_rows
from labelaudit.metrics.moves import BITS, Moves
from labelaudit.targets.classes.class_target import ClassTarget

# The default tolerance, as a share of the root mean square row length.
DEFAULT_EPS_SHARE = 0.5


def coding_rate(X: Any, *, eps: float | None = None) -> float:
    """Bits per row to encode X within a tolerance: ½ log₂ det(I + d/(n ε²) XᵀX).

    Parameters
    ----------
    X : array-like, sparse matrix, memory map or Dask array of shape (n, d)
        The features, used as given: not centred and not scaled.
    eps : float, optional
        The tolerance ε, in the units of X. By default, half the root mean square row length.

    Returns
    -------
    float
        Bits per row. It grows with the volume that the rows fill.

    See Also
    --------
    rate_reduction : How much of this is saved by coding each class apart.

    Examples
    --------
    >>> round(coding_rate([[1, 0], [0, 1]], eps=1), 6)
    1.0
    """
    rows = as_rows(X)
    whole = _whole(rows)
    return float(class_rates(whole, tolerance(eps, whole))[0])


def rate_reduction(X: Any, labels: Any, *, eps: float | None = None) -> float:
    """Bits per row saved by coding each class apart: ΔR = R(X) − Σ (n_c/n) R(X_c).

    ΔR grows with the number of classes and of columns. To choose between clusterings use
    `net_rate_reduction`, and between representations `held_out_rate_reduction`.

    Parameters
    ----------
    X : array-like, sparse matrix, memory map or Dask array of shape (n, d)
        The features, used as given: not centred and not scaled.
    labels : array-like of shape (n,)
        Each row's class. None may be missing.
    eps : float, optional
        The tolerance ε, in the units of X. By default, half the root mean square row length.

    Returns
    -------
    float
        Bits per row, 0 or more. R is `coding_rate`, and X_c the n_c rows of class c.

    Examples
    --------
    >>> round(rate_reduction([[1, 0], [0, 1]], ["a", "b"], eps=1), 3)
    0.208
    """
    rows = as_rows(X)
    target = ClassTarget.parse(labels, rows.shape[0], "labels").require_all()
    return measure_rates(rows, target, eps).reduction


def move_gains(X: Any, labels: Any, *, eps: float | None = None) -> Array:
    """The exact change in ΔR if row i moved to class j, for every i and j.

    Parameters
    ----------
    X : array-like, sparse matrix, memory map or Dask array of shape (n, d)
        The features, used as given: not centred and not scaled.
    labels : array-like of shape (n,)
        Each row's class. None may be missing.
    eps : float, optional
        The tolerance ε, in the units of X. By default, half the root mean square row length.

    Returns
    -------
    ndarray of shape (n, k)
        Bits per row. Columns are in sorted class order, with 0 in each row's own class.

    Examples
    --------
    The last row lies along the rows of class 0, and gains most by moving:

    >>> X = [[1, 0], [2, 0], [0, 1], [0, 2], [3, 0]]
    >>> move_gains(X, [0, 0, 1, 1, 1], eps=0.1).max(axis=1).argmax().item()
    4
    """
    rows = as_rows(X)
    n, d = rows.shape
    target = ClassTarget.parse(labels, n, "labels").require_all()
    codes, n_classes = target.codes, target.n_classes
    eps = tolerance(eps, None if eps is not None else _whole(rows))
    gains, savings = np.empty((n, n_classes)), np.zeros(n)
    for span, statistics in class_batches(rows, codes, n_classes):
        moves = Moves(statistics, d / eps**2)
        costs = rows.collect(partial(_move_costs, moves), codes - span.start)
        gains[:, span] = costs.joining
        savings += costs.leaving
    np.subtract(savings[:, None], gains, out=gains)
    gains /= n
    gains[np.arange(n), codes] = 0
    return gains


@dataclass(frozen=True)
class Rates:
    """The rate of all rows and of each class, at the tolerance `eps`."""

    eps: float
    whole: float
    of_classes: Array
    counts: Array

    @property
    def reduction(self) -> float:
        # Concavity of log det makes this at least 0; rounding need not.
        saved = np.average(self.whole - self.of_classes, weights=self.counts)
        return max(float(saved), 0.0)


def rates_of(
    whole: ClassStatistics, batches: Iterable[ClassStatistics], eps: float | None
) -> Rates:
    """The rates, from the statistics of all rows and of the classes, a batch at a time."""
    eps = tolerance(eps, whole)
    by_batch = [(class_rates(batch, eps), batch.counts) for batch in batches]
    rates, counts = np.hstack(by_batch)
    return Rates(eps=eps, whole=class_rates(whole, eps)[0], of_classes=rates, counts=counts)


def measure_rates(
    rows: Rows, target: ClassTarget, eps: float | None, weights: Array | None = None
) -> Rates:
    """All the rates of labelled rows: in one pass, unless the classes need several batches."""
    codes, k = target.codes, target.n_classes
    batches = (statistics for _, statistics in class_batches(rows, codes, k, weights=weights))
    first = next(batches)
    complete = len(first.counts) == k and min(rows.shape) <= MAX_SIDE
    whole = first.pooled() if complete else _whole(rows, codes, weights)
    return rates_of(whole, chain([first], batches), eps)


def tolerance(eps: object, whole: ClassStatistics | None) -> float:
    """Check ε, or derive the default from the statistics of all rows."""
    if eps is None and whole is not None:
        mean_square = np.trace(whole.grams[0].smaller_side()) / whole.counts[0]
        return float(DEFAULT_EPS_SHARE * np.sqrt(mean_square)) or 1.0
    if not isinstance(eps, Real) or not 0 < float(eps) < np.inf:
        raise ValueError(f"eps must be a positive number, got {eps!r}.")
    return float(eps)


def class_rates(statistics: ClassStatistics, eps: float | Array) -> Array:
    """The rate of each class, at one tolerance or (k, m) at several. One spectrum serves all."""
    precision = statistics.sums.shape[1] / np.square(eps)

    def rate(code: int) -> Array:
        values = np.maximum(np.linalg.eigvalsh(statistics.grams[code].smaller_side()), 0)
        scaled = np.multiply.outer(precision / (statistics.counts[code] or 1), values)
        return 0.5 * BITS * np.log1p(scaled).sum(axis=-1)

    return np.array(parallel_map(rate, range(len(statistics.counts))))


def _whole(rows: Rows, codes: Array | None = None, weights: Array | None = None) -> ClassStatistics:
    """The statistics of all rows as one class, or of those with a class if `codes` are given."""
    together = np.zeros(rows.shape[0], np.int32) if codes is None else np.minimum(codes, 0)
    return next(class_batches(rows, together, 1, weights=weights))[1]


@dataclass(frozen=True)
class _MoveCosts(PerRow):
    joining: Array
    leaving: Array


def _move_costs(moves: Moves, block: Block, codes: Array) -> _MoveCosts:
    Z = dense(block)
    return _MoveCosts(joining=moves.joining(Z).T, leaving=moves.leaving(Z, codes))
