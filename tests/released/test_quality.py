"""The ranking and the suspicion are no worse than those of release 0.1.0.

The sets are small and their classes overlap, so that no figure is at its ceiling.
"""

from functools import cache

import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets
from sklearn.metrics import average_precision_score

from labelaudit import RateReductionAuditor

DRAWS = 3


def gaussians():
    y = np.arange(1200) % 4
    return np.random.default_rng(0).normal(size=(1200, 8)) + 2.2 * np.eye(8)[y], y


def embeddings():
    rng, y = np.random.default_rng(0), np.arange(1500) % 25
    return rng.normal(size=(1500, 160)) + 0.3 * rng.normal(size=(25, 160))[y], y


def documents():
    rng, y = np.random.default_rng(0), np.arange(900) % 3
    rates = rng.gamma(0.3, size=2000) * rng.gamma(2.0, size=(3, 2000))
    return sparse.csr_array(rng.poisson(25 * (rates / rates.sum(axis=1)[:, None])[y])), y


def diabetes():
    X, progress = datasets.load_diabetes(return_X_y=True)
    return X, (progress > np.median(progress)).astype(int)


def coarse_digits():
    X, y = datasets.load_digits(return_X_y=True)
    return X[:, 18:30], y


SETS = {
    "gaussians": gaussians,
    "embeddings": embeddings,
    "documents": documents,
    "moons": lambda: datasets.make_moons(800, noise=0.3, random_state=0),
    "cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "diabetes": diabetes,
    "digits": coarse_digits,
}
# The release's average precision and Brier score of suspicion, with a tenth of the labels moved.
RELEASED = {
    "gaussians": (0.858, 0.0329),
    "embeddings": (0.982, 0.0099),
    "documents": (0.980, 0.0113),
    "moons": (0.811, 0.0433),
    "cancer": (0.976, 0.0127),
    "diabetes": (0.487, 0.0719),
    "digits": (0.919, 0.0236),
}
# In each band of suspicion, how far its mean was from the share of rows that are wrong.
RELEASED_GAPS = {(0, 0.05): 0.0001, (0.05, 0.3): 0.0227, (0.3, 0.65): 0.1125, (0.65, 1): 0.0149}


@cache
def audited(name):
    """For each draw of the noise: which labels are wrong, and the fitted auditor."""
    X, y = SETS[name]()
    k, draws = y.max() + 1, []
    for seed in range(DRAWS):
        rng = np.random.default_rng(seed)
        wrong = rng.permutation(len(y)) < 0.1 * len(y)
        given = (y + wrong * rng.integers(1, k, len(y))) % k
        draws.append((wrong, RateReductionAuditor().fit(X, given)))
    return draws


def precision(name):
    found = [average_precision_score(w, -np.argsort(a.ranking_)) for w, a in audited(name)]
    return np.mean(found)


def brier_score(name):
    return np.mean([np.square(auditor.suspicion_ - wrong) for wrong, auditor in audited(name)])


@pytest.mark.parametrize("name", SETS)
def test_the_ranking_is_as_good_as_released(name):
    assert precision(name) > RELEASED[name][0] - 0.02


@pytest.mark.parametrize("name", SETS)
def test_suspicion_is_as_accurate_as_released(name):
    assert brier_score(name) < 1.1 * RELEASED[name][1]


@pytest.mark.parametrize(("low", "high"), RELEASED_GAPS)
def test_suspicion_is_the_share_of_rows_that_are_wrong(low, high):
    draws = [draw for name in SETS for draw in audited(name)]
    wrong = np.concatenate([wrong for wrong, _ in draws])
    suspicion = np.concatenate([auditor.suspicion_ for _, auditor in draws])
    inside = (suspicion > low) & (suspicion <= high)
    gap = abs(wrong[inside].mean() - suspicion[inside].mean())
    chance = wrong[inside].std() / np.sqrt(inside.sum())
    assert gap < RELEASED_GAPS[low, high] + 2 * chance
