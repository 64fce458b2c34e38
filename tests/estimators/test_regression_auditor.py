"""Wrong numbers, through the estimators."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from labelaudit import CleanRegressor, RateReductionScorer, RegressionAuditor
from labelaudit.detection.scorers.ridge import NormalEquations

quick = settings(max_examples=4, deadline=None, derandomize=True)


def table(n=500, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    return X, X[:, 0] + 0.5 * X[:, 1] + 0.4 * np.sin(2 * X[:, 2]), rng


def prices(n=500):
    X, mean, rng = table(n)
    return X, (200 * np.exp(0.5 * mean + 0.05 * rng.normal(size=n))).round(2)


@parametrize_with_checks([RegressionAuditor(), CleanRegressor(LinearRegression())])
def test_common_checks(estimator, check):
    check(estimator)


def test_slips_are_named_and_repaired():
    X, true = prices()
    y = true.copy()
    y[:4] *= [10, 0.001, -1, 1000]
    y[4] = 99999
    auditor = RegressionAuditor().fit(X, y)
    assert auditor.finding_ == "wrong labels"
    assert set(auditor.ranking_[:5]) == set(range(5))
    assert auditor.slips_[:5].tolist() == [
        "10 times too large",
        "1,000 times too small",
        "the wrong sign",
        "1,000 times too large",
        "a stand-in for a missing value",
    ]
    np.testing.assert_allclose(auditor.suggested_labels_[:4], true[:4])
    np.testing.assert_allclose(auditor.suggested_labels_[4], true[4], rtol=0.2)
    low, high = auditor.expected_range_.T
    assert 0.92 < np.mean((low < true) & (true < high)) < 0.99


def test_a_stand_in_is_found_in_a_fifth_of_the_rows():
    X, mean, rng = table()
    y = (45 + 8 * mean + 3 * rng.normal(size=len(X))).round()
    y[:100] = 999
    flagged = RegressionAuditor().fit(X, y).flagged_
    assert flagged[:100].all()
    assert flagged[100:].mean() < 0.02


@pytest.mark.parametrize("shape", ["normal", "t", "skewed", "counts", "zeros", "ratings", "fan"])
def test_clean_numbers_give_no_evidence(shape):
    X, mean, rng = table(800)
    noise = rng.normal(size=len(X))
    y = {
        "normal": mean + 0.4 * noise,
        "t": mean + 0.4 * rng.standard_t(5, len(X)),
        "skewed": np.exp(mean + 0.3 * noise),
        "counts": rng.poisson(np.exp(0.7 * mean)),
        "zeros": np.exp(mean / 2 + 0.3 * noise) * (X[:, 3] + rng.normal(size=len(X)) > 0),
        "ratings": np.clip((3 + mean + 0.6 * noise).round(), 1, 5),
        "fan": mean + noise * np.exp(0.6 * X[:, 3]),
    }[shape]
    auditor = RegressionAuditor().fit(X, y)
    assert auditor.finding_ == "no evidence"
    assert auditor.flagged_.mean() <= 0.02


def test_features_that_say_nothing_cannot_check():
    X, _, rng = table()
    auditor = RegressionAuditor().fit(X, rng.normal(size=len(X)))
    assert auditor.finding_ == "cannot check"
    assert not auditor.flagged_.any()


@pytest.mark.parametrize("size", [8, 50, -30])
def test_an_extreme_value_is_flagged_only_if_unexplained(size):
    X, _, rng = table()
    X[0, 0] = size
    y = 100 + 10 * X[:, 0] + 3 * X[:, 1] + rng.normal(size=len(X))
    y[1] = y[0]
    assert RegressionAuditor().fit(X, y).flagged_[:2].tolist() == [False, True]


def test_rows_of_a_group_do_not_vouch_for_each_other():
    X, y = prices(300)
    y[0] *= 3
    groups = np.repeat(np.arange(300), 4)
    X = X[groups] + 0.3 * (np.random.default_rng(1).normal(size=(1200, 4)) * [0, 0, 0, 1])
    assert RegressionAuditor().fit(X, y[groups], groups=groups).flagged_[:4].all()


def test_new_rows_and_rows_without_a_label():
    X, y = prices(700)
    true, y[0], y[600] = y[0], np.nan, 10 * y[600]
    auditor = RegressionAuditor().fit(X[:500], y[:500])
    assert not auditor.flagged_[0]
    assert auditor.suggested_labels_[0] == pytest.approx(true, rel=0.2)
    found = auditor.audit(X[500:], y[500:])
    assert (found.ranking[0], found.slips[100]) == (100, "10 times too large")
    assert auditor.score(X[500:], y[500:]) > 2


def test_memory_maps_and_dask_agree_with_arrays(tmp_path):
    da = pytest.importorskip("dask.array")
    X, y = prices()
    y[:5] *= 10
    np.save(tmp_path / "X.npy", X)
    expected = RegressionAuditor().fit(X, y).suspicion_
    for other in (np.load(tmp_path / "X.npy", mmap_mode="r"), da.from_array(X, (170, 4))):
        np.testing.assert_allclose(
            RegressionAuditor().fit(other, y).suspicion_, expected, atol=0.01
        )


def test_cleaning_restores_a_regression():
    X, mean, rng = table()
    y = 10 + mean + 0.2 * rng.normal(size=len(X))
    noisy = y * np.where(np.arange(len(y)) % 20, 1, 10)
    assert LinearRegression().fit(X, noisy).score(X, y) < 0
    for policy in ("drop", "relabel", "weight"):
        assert CleanRegressor(LinearRegression(), policy=policy).fit(X, noisy).score(X, y) > 0.85
    assert not CleanRegressor(LinearRegression()).fit(X, y).cleaned_.any()


def test_the_scorer_takes_a_numeric_y():
    X, y = prices()
    X = X * [1, 1, 1, 5]
    search = GridSearchCV(PCA(), {"n_components": [1, 4]}, scoring=RateReductionScorer(), cv=2)
    assert search.fit(X, y).best_params_ == {"n_components": 4}
    model = make_pipeline(PCA(), LinearRegression())
    assert cross_val_score(model, X, y, scoring=RateReductionScorer(), cv=2).min() > 1


@quick
@given(st.integers(0, 1000))
def test_row_order_has_no_say(seed):
    X, y = prices(200)
    y[:5] *= 2
    order = np.random.default_rng(seed).permutation(len(y))
    shuffled = RegressionAuditor().fit(X[order], y[order]).suspicion_
    np.testing.assert_allclose(shuffled, RegressionAuditor().fit(X, y).suspicion_[order], atol=1e-3)


@quick
@given(st.floats(-1e4, 1e4), st.floats(-6, 6))
def test_shifting_and_scaling_y_have_no_say(shift, power):
    X, y = prices(200)
    y[:5] *= 2
    plain, moved = (RegressionAuditor().fit(X, v) for v in (y, (y + shift) * 10**power))
    np.testing.assert_allclose(moved.suspicion_, plain.suspicion_, atol=1e-3)
    np.testing.assert_allclose(moved.expected_ / 10**power - shift, plain.expected_, rtol=1e-3)


@quick
@given(st.integers(0, 1000))
def test_leave_one_out_is_that_of_refitting(seed):
    rng = np.random.default_rng(seed)
    Z, Y, weights = rng.normal(size=(12, 5)), rng.normal(size=(12, 2)), rng.random(12) + 0.1

    def fit(weights):
        equations = NormalEquations(5, 2)
        equations.add([Z], Y, weights)
        return equations.solve(np.eye(5), float)

    whole, outside = fit(weights), np.zeros(12)
    for row in range(12):
        without = fit(weights * (np.arange(12) != row))
        np.testing.assert_allclose(
            whole.predict([Z], Y, weights)[row], without.predict([Z], Y, outside)[row], atol=1e-4
        )
        assert whole.uncertainty([Z], weights)[row] == pytest.approx(
            without.uncertainty([Z], outside)[row], abs=1e-4
        )


def test_a_review_reorders_the_queue():
    X, mean, rng = table(1500)
    true = mean + 0.2 * rng.normal(size=len(X))
    # Values that are too high are mistakes. Those as much too low are right.
    true[40:80] -= 1
    y = true + (np.arange(len(X)) < 40)
    reviewed = np.isin(np.arange(len(X)), np.r_[:15, 40:55])
    before = RegressionAuditor().fit(X, y).suspicion_
    after = RegressionAuditor().fit(
        X, np.where(reviewed, true, y), trusted=reviewed, earlier_labels=y
    )
    assert np.mean(before[15:40, None] > before[55:80]) < 0.7
    assert np.mean(after.suspicion_[15:40, None] > after.suspicion_[55:80]) > 0.8
    assert not after.flagged_[reviewed].any()
