"""Repeat an audit with planted mistakes, and count those that it finds."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from labelaudit.auditing.table_fit import TableFit
from labelaudit.estimators.answered import judge_answers


def self_check(fit: TableFit, share: float, random_state: int | None) -> dict[str, float]:
    """Put random mistakes into `share` of the labels, and audit again."""
    from sklearn.metrics import average_precision_score  # slow to import

    if not 0 < share < 0.5:
        raise ValueError(f"share must be above 0 and below 0.5, got {share}.")
    rng, target = np.random.default_rng(random_state), fit.auditor.target_
    # Rows that are flagged already may be wrong already, so they count neither way.
    is_open = fit.open
    if fit.comparison is not None:
        is_open = (
            is_open & ~fit.comparison.judgement.is_beyond[fit.items_of(np.arange(len(target)))]
        )
    fair = is_open & ~fit.auditor.flagged_
    if not fair.any():
        raise ValueError("Every row is flagged or settled, so no mistake can be planted.")
    candidates = np.flatnonzero(is_open)
    planted = rng.choice(candidates, max(1, round(share * len(candidates))), replace=False)
    mistaken = target.with_mistakes(planted, rng)
    again = _refitted(fit, mistaken) if fit.comparison is None else _judged_again(fit, mistaken)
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


def _refitted(fit: TableFit, mistaken: Any) -> Any:
    # The caller's probabilities stay: they are out of sample, so none saw its own row's label.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return clone(fit.auditor).fit(fit.encoded.rows, mistaken, **fit.options)


def _judged_again(fit: TableFit, mistaken: Any) -> Any:
    """By the same fit to the reference."""
    assert fit.comparison is not None
    judgement, answers = fit.comparison.judgement, fit.job.answers
    if answers is not None:
        given = mistaken[answers.rows]
        answers = replace(answers, given=given, counted=given.codes)
        mistaken = answers.item_labels()
    judgement = replace(judgement, labels=replace(judgement.labels, target=mistaken))
    first = (fit.of_items or fit).auditor
    again = judgement.auditor(first.reach_, checkable=first.checkable_, with_priors=bool(answers))
    if answers is not None:
        judge_answers(again, answers, fit.settled)
    return again
