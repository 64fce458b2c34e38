"""Check the auditor's options and per-row arguments."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from labelaudit.core.rows import Array
from labelaudit.core.strings import some_of
from labelaudit.detection.scorers.protocol import T
from labelaudit.targets.answers.layout import Answers
from labelaudit.targets.classes.class_target import MISSING, ClassTarget
from labelaudit.targets.classes.noise import pair_totals
from labelaudit.targets.target import TOO_RARE, Target

# The noise matrix has a cell for every pair of classes.
MAX_CLASSES = 5000
MAX_DENSE_COLUMNS = 65_536
MAX_SPARSE_COLUMNS = 1 << 25
# Groups are dealt into at most this many folds, and a row is judged without its whole fold.
GROUP_FOLDS = 8


def check_width(n_columns: int, is_sparse: bool) -> None:
    limit = MAX_SPARSE_COLUMNS if is_sparse else MAX_DENSE_COLUMNS
    if n_columns > limit:
        raise ValueError(
            f"X has {n_columns:,} columns; the limit is {MAX_DENSE_COLUMNS:,}, or "
            f"{MAX_SPARSE_COLUMNS:,} for a sparse matrix. Reduce the columns first."
        )


def check_classes(target: ClassTarget, weights: Array, answers: Answers | None = None) -> Array:
    """Refuse labels that are not classes. Returns which classes are too rare to judge."""
    values = np.asarray(target.classes)
    # Labels from a table have spellings, and `audit` has seen to it that they are classes.
    if not target.spellings and pd.api.types.infer_dtype(values) in (
        "floating",
        "mixed-integer-float",
    ):
        numbers = values.astype(float)
        if np.isinf(numbers).any():
            raise ValueError("y contains infinity, which is not a class.")
        if (numbers != numbers.round()).any():
            raise ValueError(
                "Unknown label type: y is continuous, and this audits classes. Use "
                "RegressionAuditor, or pass the labels as text if they really are classes."
            )
    sizes = target[weights > 0].counts()
    k, n = np.count_nonzero(sizes), sizes.sum()
    if k == 0:
        raise ValueError("No row has a label: every entry of y is missing or NaN.")
    if k == 1:
        only = values.tolist()[sizes.argmax()]
        where = "" if len(values) == 1 else " in the rows of positive sample_weight"
        raise ValueError(f"y holds only one class{where}, {only!r}; an audit needs at least two.")
    if n >= 10 and k > n / 2:
        raise ValueError(
            f"y has {k:,} classes in {n:,} rows: nearly one class per row, so no row can be "
            "compared with others of its class. Is it an id or a measurement?"
        )
    if len(values) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(values):,} classes; the limit is {MAX_CLASSES:,}. Audit them in groups."
        )
    rare = values[(sizes > 0) & (sizes <= TOO_RARE)].tolist()
    if rare and not (answers and answers.votes.sizes.max() > 1):  # then others check them
        names = ", ".join(map(repr, rare[:10])) + (f" and {len(rare) - 10} more" * (len(rare) > 10))
        warnings.warn(
            f"Classes with {TOO_RARE} rows or fewer cannot be checked, and their rows are never "
            f"flagged: {names}.",
            stacklevel=3,
        )
    return sizes <= TOO_RARE


def as_groups(groups: Any, target: Target) -> Array | None:
    """Number the groups. A row with no group is a group of its own. None if every row is."""
    if groups is None:
        return None
    n_rows = len(target)
    parsed = ClassTarget.parse(groups, n_rows, "groups")
    codes = np.where(
        parsed.labelled, parsed.codes, parsed.n_classes + np.cumsum(~parsed.labelled) - 1
    )
    if codes.max() == 0:
        raise ValueError("All rows are in one group, so no row is left to check another.")
    n_groups = pd.Series(codes).groupby(target.codes).nunique().drop(MISSING, errors="ignore")
    if target.kind == "class" and n_groups.max() == 1:
        raise ValueError("Each class is one group, so no row has others of its class to check it.")
    return None if len(np.unique(codes)) == n_rows else codes


def as_folds(groups: Array | None, n_rows: int, seed: int) -> Array:
    """Deal groups into folds."""
    if groups is None:
        return np.zeros(n_rows, np.int8)
    present, places = np.unique(groups, return_inverse=True)
    folds = np.random.default_rng(seed).permutation(len(present)) % GROUP_FOLDS
    return folds.astype(np.int8)[places]


def as_earlier_labels(labels: Any, target: T, trusted: Array) -> T:
    """The labels as they were before a review, where the fit can judge those."""
    if labels is None:
        return target
    before = labels if isinstance(labels, type(target)) else target.parse_more(labels, len(target))
    usable = trusted & before.known & target.known
    return target.with_encoded(np.where(usable, before.encoded, target.encoded))


def as_probabilities(pred_probs: Any, target: ClassTarget) -> Array | None:
    if pred_probs is None:
        return None
    n_rows, labels = len(target), target.classes.tolist()
    if isinstance(pred_probs, pd.DataFrame) and set(pred_probs.columns) >= set(labels):
        classes = pd.Index(labels).get_indexer(pred_probs.columns)
        pred_probs = by_class(pred_probs.to_numpy(), classes, len(labels))
    found = np.asarray(pred_probs, dtype=np.float32)
    if found.shape != (n_rows, len(labels)):
        raise ValueError(
            f"pred_probs has shape {found.shape}, but {(n_rows, len(labels))} is needed: a row for "
            "each row of X, and a column for each class in sorted order, or named after it."
        )
    if not (found.min() >= 0 and np.abs(found.sum(axis=1) - 1).max() < 0.05):
        raise ValueError("pred_probs must hold probabilities: at least 0, each row adding up to 1.")
    labelled = target.labelled
    if _out_of_order(found, target):
        warnings.warn(
            "pred_probs fit the labels far better with their columns in another order, so they "
            "are not used. The columns must be named after the classes, or follow them in sorted "
            f"order: {some_of(target.names, 5, ', ')}.",
            stacklevel=3,
        )
        return None
    if labelled.sum() >= 50 and (found.argmax(axis=1) == target.codes)[labelled].all():
        warnings.warn(
            "pred_probs agree with every label. If the model was trained on these rows, they hide "
            "all wrong labels: use cross_val_predict.",
            stacklevel=3,
        )
    return found


def _out_of_order(probabilities: Array, target: ClassTarget) -> bool:
    """Whether some other order of the columns agrees with clearly more labels."""
    k, known = target.n_classes, target.known
    agreed = pair_totals(target.codes[known], probabilities.argmax(axis=1)[known], known[known], k)
    rows, columns = linear_sum_assignment(agreed, maximize=True)
    moved = rows[rows != columns]
    as_given, at_best = agreed[moved, moved].sum(), agreed[moved, columns[moved]].sum()
    # A weak model of uneven classes gains by an exchange too, but not in most of their rows.
    clear = at_best - as_given > 4 * np.sqrt(at_best + as_given)
    return bool(clear and at_best > max(3 * as_given, agreed[moved].sum() / 2))


def by_class(probabilities: Array, classes: Array, n_classes: int) -> Array:
    """A column for each class, given the class of each column: -1 for one that has no rows.

    What the model gave to such a class is shared among the others, in proportion.
    """
    found = probabilities @ np.eye(n_classes + 1, n_classes, dtype=np.float32)[classes]
    if (classes >= 0).all():
        return found
    found = found + 1e-12  # a row may have nothing left
    return found * (probabilities.sum(axis=1) / found.sum(axis=1))[:, None]


def as_mask(trusted: Any, n_rows: int) -> Array:
    mask = np.zeros(n_rows, bool) if trusted is None else np.asarray(trusted)
    if mask.dtype != bool or mask.shape != (n_rows,):
        raise ValueError(f"trusted must hold True or False for each of the {n_rows} rows.")
    return mask


def check_embeddings(embeddings: Any, n_columns: int) -> None:
    if isinstance(embeddings, str) and embeddings == "auto":
        return
    if not isinstance(embeddings, list | tuple) or not all(type(b) is slice for b in embeddings):
        raise ValueError(f"embeddings must be 'auto' or a list of slices, got {embeddings!r}.")
    uses = np.zeros(n_columns, np.int8)
    for block in embeddings:
        uses[block] += 1
        if not len(uses[block]) or uses.max() > 1:
            raise ValueError(f"In embeddings, {block} is empty or overlaps another block.")
