"""Repeat an audit with planted mistakes, and count those that it finds."""

import warnings

import numpy as np
from sklearn.base import clone

from labelaudit.auditing.table_fit import TableFit


def self_check(fit: TableFit, share: float, random_state: int | None) -> dict[str, float]:
    """Put random mistakes into `share` of the labels, and refit."""
    from sklearn.metrics import average_precision_score  # slow to import

    if not 0 < share < 0.5:
        raise ValueError(f"share must be above 0 and below 0.5, got {share}.")
    rng, target = np.random.default_rng(random_state), fit.auditor.target_
    # Rows that are flagged already may be wrong already, so they count neither way.
    fair = fit.open & ~fit.auditor.flagged_
    if not fair.any():
        raise ValueError("Every row is flagged or settled, so no mistake can be planted.")
    candidates = np.flatnonzero(fit.open)
    planted = rng.choice(candidates, max(1, round(share * len(candidates))), replace=False)
    mistaken = target.with_mistakes(planted, rng)
    # The caller's probabilities stay: they are out of sample, so none saw its own row's label.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        again = clone(fit.auditor).fit(fit.encoded.rows, mistaken, **fit.options)
    wrong = (mistaken.encoded != target.encoded) & target.labelled
    counted = fair | wrong
    found = int(np.count_nonzero(again.flagged_ & wrong))
    flagged = int(np.count_nonzero(again.flagged_ & counted))
    ranks = np.argsort(again.ranking_)
    return {
        "rows": int(counted.sum()),
        "planted": len(planted),
        "recovered": found,
        "flagged": flagged,
        "recall": found / len(planted),
        "precision": found / flagged if flagged else 0.0,
        "average_precision": float(average_precision_score(wrong[counted], -ranks[counted])),
    }
