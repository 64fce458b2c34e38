"""Fit the auditor to answers: first to their items, and then to who said what."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from labelaudit.core.rows import Array, Rows
from labelaudit.core.threads import serial_blas
from labelaudit.core.validation import as_weights
from labelaudit.detection.crowd import Crowd
from labelaudit.estimators import checks
from labelaudit.targets.answers.layout import Answers
from labelaudit.targets.classes.class_target import MISSING, ClassTarget

if TYPE_CHECKING:
    from labelaudit.estimators.auditor import RateReductionAuditor


def fit_answers(
    auditor: "RateReductionAuditor",
    rows: Rows,
    y: Any,
    annotators: Any,
    items: Any,
    sample_weight: Any,
    groups: Any,
    pred_probs: Any,
    trusted: Any,
    earlier_labels: Any,
) -> None:
    """`rows` and the other arguments of the auditor's `fit` have an entry for each answer."""
    n = rows.shape[0]
    target, weights = ClassTarget.parse(y, n), as_weights(sample_weight, n)
    who = ClassTarget.parse(
        np.full(n, np.nan) if annotators is None else annotators, n, "annotators"
    )
    items = None if items is None else ClassTarget.parse(items, n, "items")
    if target.n_classes < 2:
        checks.check_classes(target, weights)
    trusted = checks.as_mask(trusted, n)
    before = checks.as_earlier_labels(earlier_labels, target, trusted)
    answers = Answers.of_rows(target, who, items)
    verified = np.where(trusted, target.codes, MISSING)
    answers = reviewed(answers, verified, before.codes[answers.rows], weights)
    first = answers.first_rows
    probabilities = checks.as_probabilities(pred_probs, target)
    auditor.fit(
        rows.select(first),
        answers.item_labels(),
        sample_weight=answers.item_means(weights),
        groups=None if groups is None else ClassTarget.parse(groups, n, "groups")[first],
        pred_probs=None if probabilities is None else probabilities[first],
        trusted=answers.known != MISSING,
        annotators=answers,
    )
    judge_answers(auditor, answers, trusted)


def reviewed(answers: Answers, verified: Array, before: Array, weights: Array | None) -> Answers:
    """With the class that a person has `verified` in a row, and each answer as it was `before`."""
    rows, known = np.flatnonzero(verified != MISSING), answers.known.copy()
    known[answers.item_of_row[rows]] = verified[rows]
    # Decisions that contradict each other settle nothing.
    known[answers.item_of_row[rows[known[answers.item_of_row[rows]] != verified[rows]]]] = MISSING
    counted = before if weights is None else np.where(weights[answers.rows] > 0, before, MISSING)
    return replace(answers, known=known, counted=counted)


def judge_answers(auditor: "RateReductionAuditor", answers: Answers, trusted: Array) -> None:
    """Turn an auditor that was fitted to the items into one of the rows that hold the answers."""
    with serial_blas():
        crowd = Crowd.weigh(answers, auditor.model_, auditor.findings_, trusted)
    target = answers.given.with_codes(crowd.of_rows(answers.given.codes, MISSING))
    auditor._report(crowd.model_of_answers(), crowd.findings(), target)
    auditor.classes_checked_, auditor.crowd_ = crowd.classes_checked(), crowd


def crowd_of(auditor: "RateReductionAuditor") -> Crowd:
    if auditor.crowd_ is None:
        raise AttributeError("This needs a fit with annotators or items.")
    return auditor.crowd_
