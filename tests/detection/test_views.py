"""Each view's leave-one-out score equals that of a fit without the row."""

import numpy as np
import pytest
from scipy import sparse

from labelaudit.detection.views import ClassEllipsoids, SharedEllipsoid, TermFrequencies

N, K = 150, 3


def data(d):
    rng = np.random.default_rng(d)
    return rng.random((N, d)) ** 3, np.arange(N) % K, rng.random(N) + 0.5


def test_shared_ellipsoid_is_ridge_without_the_row():
    F, codes, weights = data(70)
    parts = [F[:, :30], sparse.csr_array(F[:, 30:])]
    view = SharedEllipsoid(K, 0.7 * np.eye(70))
    view.add(parts, codes, weights)
    view.finish(np.float64)
    found = view.scores(parts, codes, weights)
    for row in range(4):
        weighted = F.T * np.where(np.arange(N) == row, 0, weights)
        fit = np.linalg.solve(weighted @ F + 0.7 * np.eye(70), weighted @ np.eye(K)[codes])
        np.testing.assert_allclose(found[row], F[row] @ fit, atol=1e-4)


@pytest.mark.parametrize(("d", "copies"), [(5, 1), (100, 1), (100, 3)])
def test_class_ellipsoids_leave_the_row_out(d, copies):
    F, codes, weights = data(d)
    view = ClassEllipsoids(K, d, [0.5])
    for _ in range(copies):
        view.add(F, codes, weights / copies)
    view.finish(np.float64)
    candidates = (codes + np.arange(K)[:, None]) % K
    found = view.scores(F, candidates, weights)[0]
    for row in range(4):
        for score, code in zip(found[:, row], candidates[:, row], strict=True):
            w = np.where((codes == code) & (np.arange(N) != row), weights, 0)
            q = F[row] @ np.linalg.solve(F.T * w @ F + 0.5 * np.eye(d), F[row])
            assert score == pytest.approx(-np.log(q), abs=2e-3)


def test_term_frequencies_leave_the_row_out():
    F, codes, weights = data(20)
    view = TermFrequencies(K, 20, 0.1)
    view.add(sparse.csr_array(F), codes, weights)
    view.finish(np.float64)
    found = view.scores(sparse.csr_array(F), codes, weights)
    for row in range(4):
        others = np.where(np.arange(N) == row, 0, weights)
        counts = F.T * others @ np.eye(K)[codes] + view.floors
        np.testing.assert_allclose(found[row], F[row] @ np.log(counts / counts.sum(0)), atol=1e-3)
