"""The numbers behind the charts, which the page and the plots share."""

from typing import Any, NamedTuple

import numpy as np

from labelaudit.core.rows import Array
from labelaudit.estimators.auditor import RateReductionAuditor

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c8c8c")
LEVELS = ("Not flagged", "Worth a look", "Likely wrong")


class Histogram(NamedTuple):
    """`counts[level, bin]` of rows by suspicion, for each of `LEVELS`."""

    edges: Array
    counts: Array


def require_classes(auditor: RateReductionAuditor, chart: str) -> None:
    if auditor.kind != "class":
        raise ValueError(
            f"{chart} needs classes, and the kind of these labels is {auditor.kind!r}."
        )


def levels(auditor: RateReductionAuditor) -> Array:
    """Each row's place in `LEVELS`."""
    return auditor.flagged_.astype(np.int8) + auditor.likely_wrong_


def suspicion_histogram(
    auditor: RateReductionAuditor, positions: Any = slice(None), bins: int = 20
) -> Histogram:
    """Count the rows at `positions` by suspicion and level."""
    if bins < 1:
        raise ValueError(f"bins must be at least 1, got {bins}.")
    places = np.minimum((auditor.suspicion_[positions] * bins).astype(int), bins - 1)
    cells = levels(auditor)[positions].astype(int) * bins + places
    counts = np.bincount(cells, minlength=len(LEVELS) * bins)
    return Histogram(np.linspace(0, 1, bins + 1), counts.reshape(len(LEVELS), bins))


def count_moves(given: Array, suggested: Array, n_classes: int) -> Array:
    """Rows of (given, suggested, count) for the pairs that occur, commonest first."""
    pairs, counts = np.unique(given.astype(np.int64) * n_classes + suggested, return_counts=True)
    moves = np.column_stack([*np.divmod(pairs, n_classes), counts])
    return moves[np.argsort(-counts, kind="stable")]


def confused_first(pairs: Array, n_classes: int) -> Array:
    """All classes, in the order in which `pairs` (heaviest first) name them.

    Any first part of this order holds the heaviest pairs whole, next to the diagonal.
    """
    named = np.concatenate([pairs.ravel(), np.arange(n_classes)])
    return named[np.sort(np.unique(named, return_index=True)[1])]
