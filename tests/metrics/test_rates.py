import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from labelaudit import coding_rate, move_gains, rate_reduction
from labelaudit.core import statistics
from labelaudit.core.statistics import ClassStatistics


def naive_rate(X, eps):
    n, d = X.shape
    return 0.5 * np.linalg.slogdet(np.eye(d) + d / (n * eps**2) * X.T @ X)[1] / np.log(2)


def naive_reduction(X, y, eps):
    return naive_rate(X, eps) - sum(np.mean(y == c) * naive_rate(X[y == c], eps) for c in set(y))


@st.composite
def problems(draw):
    """Small data with singleton classes and d > n among the cases, a tolerance and a generator."""
    n, d, k = draw(st.integers(2, 14)), draw(st.integers(1, 16)), draw(st.integers(1, 5))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    y = np.unique(rng.integers(k, size=n), return_inverse=True)[1]
    return rng.standard_normal((n, d)) + rng.standard_normal(d), y, draw(st.floats(0.05, 5)), rng


def everything(X, y, eps):
    return coding_rate(X, eps=eps), rate_reduction(X, y, eps=eps), move_gains(X, y, eps=eps)


def assert_same(found, expected):
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-9)


def test_reference_values():
    example = Path(__file__).parents[2] / "examples" / "reference_values.py"
    whole, lines, saved, by_eps, signs, random, redrawn, iris = runpy.run_path(example)[
        "table"
    ].values()
    exact = [8.839, 4.908, 5.038, 4.478, 4.031, 5.114, 1.070, 0.318, 0.051, 0.025]
    np.testing.assert_allclose([*whole, *lines, *saved, *by_eps, *signs], exact, atol=5e-4)
    np.testing.assert_allclose(iris, [1.776868262772, 0.180479306420], atol=1e-12, rtol=0)
    assert 0.005 < random[0] < 0.025
    errors = np.abs(np.array(redrawn) - [2.385, 1.165, 0.371, 0.058])
    assert (errors < 3 * np.sqrt(2) * np.array([0.07, 0.05, 0.025, 0.008])).all()


def brute_force_gains(X, y, eps):
    before = naive_reduction(X, y, eps)
    moved = lambda i, j: np.where(np.arange(len(y)) == i, j, y)  # noqa: E731
    return [
        [naive_reduction(X, moved(i, j), eps) - before for j in range(y.max() + 1)]
        for i in range(len(y))
    ]


@given(problems())
def test_all_equal_brute_force(problem):
    X, y, eps, _ = problem
    expected = naive_rate(X, eps), naive_reduction(X, y, eps), brute_force_gains(X, y, eps)
    assert_same(everything(X, y, eps), expected)


def test_gains_with_many_classes_equal_brute_force():
    X, y = np.random.default_rng(0).standard_normal((32, 3)), np.minimum(np.arange(32) % 16, 13)
    np.testing.assert_allclose(move_gains(X, y, eps=0.3), brute_force_gains(X, y, 0.3), atol=1e-10)


@given(problems())
def test_row_order_and_label_names_do_not_matter(problem):
    X, y, eps, rng = problem
    rows, names = rng.permutation(len(y)), rng.permutation(y.max() + 1)
    rate, saved, gains = everything(X[rows], np.array(list("abcde"))[names[y[rows]]], eps)
    assert_same((rate, saved, gains[np.argsort(rows)][:, names]), everything(X, y, eps))


@given(problems(), st.floats(1e-6, 1e6))
def test_rotation_row_signs_and_common_scale_do_not_matter(problem, scale):
    X, y, eps, rng = problem
    rotation = np.linalg.qr(rng.standard_normal((X.shape[1],) * 2))[0]
    signs = rng.choice([-1, 1], (len(X), 1))
    assert_same(everything(scale * signs * X @ rotation, y, scale * eps), everything(X, y, eps))
    assert_same(everything(scale * X, y, None), everything(X, y, None))


@given(problems(), st.integers(2, 4))
def test_repeating_the_data_changes_no_rate(problem, times):
    X, y, eps, _ = problem
    repeated = everything(np.tile(X, (times, 1)), np.tile(y, times), eps)
    assert_same(repeated[:2], everything(X, y, eps)[:2])


@given(problems())
def test_reduction_is_never_negative_and_zero_for_one_class(problem):
    X, y, eps, _ = problem
    assert naive_reduction(X, y, eps) > -1e-12
    assert rate_reduction(X, y, eps=eps) >= 0
    assert rate_reduction(X, 0 * y, eps=eps) == 0


@given(problems())
def test_rate_falls_as_tolerance_grows(problem):
    X, _, eps, _ = problem
    assert coding_rate(X, eps=1.1 * eps) < coding_rate(X, eps=eps)


@given(problems())
def test_a_move_and_its_reverse_cancel(problem):
    X, y, eps, rng = problem
    X, y = np.vstack([X, X[0] + 1]), np.append(y, y[0])  # the class outlives the move
    moved = y.copy()
    moved[0] = rng.choice(y)
    there, back = move_gains(X, y, eps=eps)[0, moved[0]], move_gains(X, moved, eps=eps)[0, y[0]]
    assert there + back == pytest.approx(0, abs=1e-9)


@given(problems())
def test_statistics_of_blocks_add_up(problem):
    X, y, _, rng = problem
    weights, k = rng.random(len(y)), y.max() + 1
    total = ClassStatistics(k, X.shape[1])
    for rows in np.split(np.arange(len(y)), np.sort(rng.integers(len(y), size=3))):
        part = ClassStatistics(k, X.shape[1])
        part.add(X[rows], y[rows], weights[rows])
        total.merge(part)
    for c in range(k):
        Z, w = X[y == c], weights[y == c]
        found = total.counts[c], total.sums[c], total.grams[c].matrix()
        assert_same(found, (w.sum(), w @ Z, Z.T * w @ Z))


def test_batches_of_classes_and_sparse_input_change_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((5000, 6)).clip(0), rng.integers(9, size=5000)
    expected = everything(X, y, None)
    assert_same(everything(sparse.coo_array(X), y, None), expected)
    monkeypatch.setattr(statistics, "BATCH_BYTES", 500)
    assert_same(everything(X, y, None), expected)


@pytest.mark.parametrize(
    ("X", "labels", "eps", "message"),
    [
        ([[1, np.nan], [1, 2]], [0, 1], 1, "Column 1 of X contains NaN"),
        ([[1, 0], [1, 2]], [0, None], 1, "1 rows have no label"),
        ([[1, 0], [1, 2]], [0, 1], 0, "eps must be a positive number"),
        ([["a", "b"], ["c", "d"]], [0, 1], 1, r"labelaudit\.audit"),
        (sparse.eye(20_000), np.zeros(20_000), 1, "too much memory"),
    ],
)
def test_bad_input_is_named(X, labels, eps, message):
    with pytest.raises(ValueError, match=message):
        rate_reduction(X, labels, eps=eps)
