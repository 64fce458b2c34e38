"""Held-out rate reduction: the bits that a row's class saves, in a code fitted without the row.

This is linear discriminant analysis with a ridge, called the tolerance: the classes share one
covariance and differ in their centres. Leaving a row out is a rank-one change of that covariance,
so one eigendecomposition serves every row and every tolerance.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize

from labelaudit.core.rows import Array, Block, Rows, dense, sample_of
from labelaudit.core.statistics import Totals, check_size
from labelaudit.core.threads import serial_blas
from labelaudit.core.validation import as_rows, as_weights
from labelaudit.metrics.column_scaling import ColumnScaling, fit_scaling, narrowed
from labelaudit.metrics.moves import BITS
from labelaudit.targets.classes.class_target import MISSING, ClassTarget

# The columns' scales, the tolerance and the two numbers of the calibration come from a sample.
SAMPLE_ROWS = 4096
# Tolerances are powers of ten times the mean variance. The search walks from the first.
FIRST_POWER, POWERS = 0, range(-6, 3)


def held_out_rate_reduction(features: Any, labels: Any, *, sample_weight: Any = None) -> float:
    """Bits per row that features save in writing the labels, with each row left out of the fit.

    This is the mean of log₂ p(label | row) / p(label) under a linear code. It lies between 0 and
    the entropy of the labels however many columns there are, so it compares representations of
    different widths. It does not depend on the columns' units or origins.

    Parameters
    ----------
    features : array-like, sparse matrix, memory map or Dask array of shape (n, d)
        They must have been made without these rows' labels.
    labels : array-like of shape (n,)
        Rows without a label are left out. A row alone in its class saves nothing.
    sample_weight : array-like of shape (n,), optional
        Each row's weight in the mean and in the classes' shares. Rows of weight 0 are left out.

    Returns
    -------
    float
        Bits per row. Higher is better, and 0 means that the features say nothing of the labels.

    See Also
    --------
    RateReductionScorer : This score as the `scoring=` of a search.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> held_out_rate_reduction(X, y) > held_out_rate_reduction(X[:, :2], y) > 0.5
    True
    """
    rows = as_rows(features)
    codes = ClassTarget.parse(labels, rows.shape[0], "labels").codes
    weights = as_weights(sample_weight, len(codes)) * (codes != MISSING)
    codes = _with_classmates(np.where(weights > 0, codes, MISSING))
    used = np.flatnonzero(codes != MISSING)
    check_size(rows.shape, min(len(used), rows.shape[1]), rows.shape[1])
    total, sample = weights.sum(), sample_of(used, SAMPLE_ROWS)
    with serial_blas():
        scaling = rows.on_sample(sample, partial(fit_scaling, rows.names))
        if len(used) < rows.shape[1]:
            rows = Rows([rows.on_sample(used, partial(narrowed, scaling, rows.names))])
            codes, weights, sample = codes[used], weights[used], np.searchsorted(used, sample)
            scaling = ColumnScaling(np.zeros(len(used)), np.ones(len(used)))
        code = _SharedCode(rows, codes, weights, scaling)
        tuning = rows.on_sample(sample, partial(code.tune, codes[sample], weights[sample]))
        if len(sample) == len(used):
            saved = tuning.saved * weights[codes != MISSING].sum()
        else:
            saved = rows.collect(partial(code.savings, tuning), codes) @ weights
    return max(float(BITS * saved / total), 0.0)


def require_two_classes(n_classes: int) -> None:
    """Refuse labels on which every representation would score 0."""
    if n_classes < 2:
        raise ValueError(
            f"The labels have {'only one class' if n_classes else 'no class'} to score, and two "
            "classes of two or more rows are needed. If these rows are a fold, split with "
            "cv=StratifiedKFold(shuffle=True): only classifiers get stratified folds by default."
        )


def _with_classmates(codes: Array) -> Array:
    """Renumber the classes that a row can be held out of, and mark other rows as missing."""
    counts = np.bincount(codes[codes != MISSING])
    kept = counts > 1
    if 2 * (counts == 1).sum() > counts.sum() > 2:
        raise ValueError(
            f"{(counts == 1).sum()} of {counts.sum()} labels occur only once. The labels must be "
            "classes, not continuous values or ids."
        )
    require_two_classes(int(kept.sum()))
    return np.append(np.where(kept, np.cumsum(kept) - 1, MISSING), MISSING)[codes]


@dataclass(frozen=True)
class _Tuning:
    """A tolerance, with its calibration and the nats per row that they save on the sample."""

    saved: float
    power: int
    calibration: Array


class _SharedCode:
    """One ellipsoid for all classes, about each class's own centre."""

    def __init__(self, rows: Rows, codes: Array, weights: Array, scaling: ColumnScaling) -> None:
        used = codes != MISSING
        self.counts, self.scaling = np.bincount(codes[used]), scaling
        self.shares = np.bincount(codes[used], weights[used]) / weights[used].sum()
        shape = (len(self.counts), rows.shape[1])
        found = rows.accumulate(partial(Totals, scaling, shape, rows.names), codes)
        self.centres = found.sums / self.counts[:, None]
        offsets = self.centres - found.sums.sum(axis=0) / self.counts.sum()
        total = found.whole.sums[0]
        whole = found.whole.grams[0].matrix() - np.outer(total, total / self.counts.sum())
        values, self.axes = np.linalg.eigh(whole - (offsets.T * self.counts) @ offsets)
        self.values, self.offsets = np.maximum(values, 0), offsets @ self.axes
        self.unit = np.trace(whole) / len(whole) or 1.0

    def tune(self, codes: Array, weights: Array, sample: Block) -> _Tuning:
        """Walk from tolerance to tolerance for as long as the next one saves more."""
        residuals, weights = self._residuals(sample, codes), weights / weights.sum()
        squares = np.square(residuals)

        def attempt(power: int, start: Array) -> _Tuning:
            scores = self._scores(residuals, squares, codes, power)
            fit = minimize(
                _loss,
                start,
                (scores, codes, self.shares, weights),
                method="L-BFGS-B",
                jac=True,
                bounds=[(-12, 4), (np.log(1e-5), 0)],
                options={"ftol": 1e-5},
            )
            return _Tuning(-fit.fun, power, fit.x)

        start = np.log([1, 0.05])
        best = attempt(FIRST_POWER, start)
        for step in (-1, 1):
            while best.power + step in POWERS:
                tried = attempt(best.power + step, start)
                if tried.saved < best.saved + 1e-5:
                    break
                best = tried
            if best.power != FIRST_POWER:
                break
        return best

    def savings(self, tuning: _Tuning, block: Block, codes: Array) -> Array:
        """The nats that each row saves; 0 if it has no class."""
        used, saved = codes != MISSING, np.zeros(len(codes))
        residuals = self._residuals(block[used], codes[used])
        scores = self._scores(residuals, np.square(residuals), codes[used], tuning.power)
        saved[used] = _savings(tuning.calibration, scores, codes[used], self.shares)[0]
        return saved

    def _residuals(self, block: Block, codes: Array) -> Array:
        return (self.scaling(dense(block)) - self.centres[codes]) @ self.axes

    def _scores(self, residuals: Array, squares: Array, codes: Array, power: int) -> Array:
        """(k, n) log-odds of each class against the row's own, with the row left out."""
        inverse = 1 / (self.values + self.unit * 10.0**power)
        leverage, own = squares @ inverse, (codes, np.arange(len(codes)))
        pulls = self.offsets * inverse
        along, products = pulls @ residuals.T, pulls @ self.offsets.T
        along = along[own] - along
        gaps = np.diag(products)[:, None] + np.diag(products) - 2 * products
        # Without a row of residual r, its class's scatter loses a·rrᵀ and its residual is a·r.
        a = (self.counts / (self.counts - 1))[codes]
        update = a / np.maximum(1 - a * leverage, 1e-12)
        distances = 2 * along + gaps[:, codes] + update * (leverage + along) ** 2
        distances[own] = (a * update - 1) * leverage
        # The noise in a small class's centre makes it seem further from every row.
        freedom = self.counts.sum() - len(self.counts)
        distances -= (self.values @ inverse / freedom / self.counts)[:, None]
        return (distances[own] - distances) * (freedom / 2)


def _savings(
    calibration: Array, scores: Array, codes: Array, shares: Array
) -> tuple[Array, Array, Array]:
    """Each row's saving, and its derivatives by the two numbers of the calibration.

    These are the logarithms of the scores' weight, and of the share of labels that are taken to
    have nothing to do with their row, so that a wrong label has a bounded cost.
    """
    sharpness, stray = np.exp(calibration)
    logits = sharpness * scores
    top = logits.max(axis=0)
    odds = np.exp(np.maximum(logits - top, -200))
    mass = shares @ odds
    ratio = odds[codes, np.arange(len(codes))] / mass
    mixed = (1 - stray) * ratio + stray
    by_sharpness = -(1 - stray) * ratio * (shares @ (odds * logits)) / mass
    return np.log(mixed), by_sharpness / mixed, stray * (1 - ratio) / mixed


def _loss(
    calibration: Array, scores: Array, codes: Array, shares: Array, weights: Array
) -> tuple[float, Array]:
    saved, *slopes = np.array(_savings(calibration, scores, codes, shares)) @ weights
    return -saved, -np.array(slopes)
