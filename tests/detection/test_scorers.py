"""Each scorer's leave-one-out score equals that of a fit without the row."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from labelaudit.detection.scorers.ellipsoids import EllipsoidFit
from labelaudit.detection.scorers.naive_bayes import NaiveBayesFit
from labelaudit.detection.scorers.ridge import NormalEquations
from labelaudit.targets.classes.class_target import ClassTarget

N, K = 150, 3
TARGET = ClassTarget.parse(np.arange(N) % K, N)


def data(d):
    rng = np.random.default_rng(d)
    return rng.random((N, d)) ** 3, rng.random(N) + 0.5


def space(d):
    prepare = SimpleNamespace(dtype=np.float64)
    return SimpleNamespace(prepare=prepare, variances=np.ones(d - 1), term_widths=[d])


@pytest.mark.parametrize(
    "Y",
    [
        TARGET.matrix(),
        np.random.default_rng(0).normal(size=(N, 1)),
        sparse.random_array((N, 6), density=0.4, random_state=0, format="csr"),
    ],
    ids=["classes", "numbers", "tags"],
)
def test_ridge_of_any_matrix_leaves_the_row_out(Y):
    F, weights = data(70)
    parts = [F[:, :30], sparse.csr_array(F[:, 30:])]
    equations = NormalEquations(70, Y.shape[1])
    equations.add(parts, Y, weights)
    found = equations.solve(0.7 * np.eye(70), np.float64).predict(parts, Y, weights)
    for row in range(4):
        weighted = F.T * np.where(np.arange(N) == row, 0, weights)
        fit = np.linalg.solve(weighted @ F + 0.7 * np.eye(70), weighted @ Y)
        np.testing.assert_allclose(found[row], F[row] @ fit, atol=1e-4)


@pytest.mark.parametrize(("d", "copies"), [(5, 1), (100, 1), (100, 3)])
def test_class_ellipsoids_leave_the_row_out(d, copies):
    F, weights = data(d)
    fit = EllipsoidFit(space(d), K, [0.5])
    for _ in range(copies):
        fit.add(SimpleNamespace(linear=F), TARGET, weights / copies)
    candidates = (TARGET.codes + np.arange(K)[:, None]) % K
    (found,) = fit.solve().score(F, SimpleNamespace(taught=TARGET, left_out=weights), candidates)
    for row in range(4):
        for score, code in zip(found[:, row], candidates[:, row], strict=True):
            w = np.where((TARGET.codes == code) & (np.arange(N) != row), weights, 0)
            q = F[row] @ np.linalg.solve(F.T * w @ F + 0.5 * np.eye(d), F[row])
            assert score == pytest.approx(-np.log(q), abs=2e-3)


def test_naive_bayes_leaves_the_row_out():
    F, weights = data(20)
    fit = NaiveBayesFit(space(20), K)
    fit.add(SimpleNamespace(terms=sparse.csr_array(F)), TARGET, weights)
    scorer = fit.solve()
    found = scorer.log_likelihoods(sparse.csr_array(F), TARGET.codes, weights)
    for row in range(4):
        others = np.where(np.arange(N) == row, 0, weights)
        counts = F.T * others @ TARGET.matrix() + scorer.floors
        np.testing.assert_allclose(found[row], F[row] @ np.log(counts / counts.sum(0)), atol=1e-3)
