import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.datasets import load_wine, make_blobs

from labelaudit import held_out_rate_reduction
from labelaudit.core.rows import Rows
from labelaudit.metrics import held_out


def about(value):
    return pytest.approx(value, abs=1e-3)


@pytest.fixture
def wine():
    return load_wine(return_X_y=True)


@st.composite
def labelled(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n, d, k = draw(st.integers(12, 120)), draw(st.integers(1, 60)), draw(st.integers(2, 5))
    labels = rng.permutation(n) % k
    X = rng.normal(size=(n, d)) + draw(st.floats(0, 2)) * rng.normal(size=(k, d))[labels]
    return X, labels, rng


@given(labelled())
def test_row_order_does_not_matter(case):
    X, y, rng = case
    order = rng.permutation(len(X))
    assert held_out_rate_reduction(X[order], y[order]) == about(held_out_rate_reduction(X, y))


@given(labelled())
def test_label_names_do_not_matter(case):
    X, y, rng = case
    names = rng.permutation(list("abcde"))
    assert held_out_rate_reduction(X, names[y]) == about(held_out_rate_reduction(X, y))


@given(labelled())
def test_translation_does_not_matter(case):
    X, y, rng = case
    moved = X + 1e8 * rng.normal(size=X.shape[1])
    assert held_out_rate_reduction(moved, y) == about(held_out_rate_reduction(X, y))


@given(labelled())
def test_column_units_do_not_matter(case):
    X, y, rng = case
    units = rng.choice([-1, 1], X.shape[1]) * 10 ** rng.uniform(-9, 9, X.shape[1])
    assert held_out_rate_reduction(X * units, y) == about(held_out_rate_reduction(X, y))


@given(labelled())
def test_the_score_lies_between_zero_and_the_label_entropy(case):
    X, y, _ = case
    assert 0 <= held_out_rate_reduction(X, y) <= stats.entropy(np.bincount(y), base=2)


def test_rank_one_updates_equal_refitting_without_each_row():
    X, y = make_blobs([8, 5, 3], n_features=4, cluster_std=6, random_state=0)
    code = held_out._SharedCode(Rows([X]), y, np.ones(16), held_out.ColumnScaling(0, 1))
    residuals = code._residuals(X, y)
    found = code._scores(residuals, residuals**2, y, -1).T
    freedom = 16 - 3
    centre_noise = (code.values / (code.values + code.unit / 10)).sum() / freedom / np.bincount(y)
    for i in range(16):
        rest, labels = np.delete(X, i, axis=0), np.delete(y, i)
        centres = np.array([rest[labels == c].mean(axis=0) for c in range(3)])
        spread = rest - centres[labels]
        inverse = np.linalg.inv(spread.T @ spread + code.unit / 10 * np.eye(4))
        distances = np.diag((X[i] - centres) @ inverse @ (X[i] - centres).T) - centre_noise
        assert found[i] == pytest.approx((distances[y[i]] - distances) * freedom / 2)


def test_the_score_estimates_the_mutual_information():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=20_000)
    x = rng.normal(size=20_000) + 2 * y - 1
    information = np.mean(1 - np.log2(1 + np.exp(-2 * x * (2 * y - 1))))
    assert held_out_rate_reduction(x[:, None], y) == pytest.approx(information, abs=0.005)


@pytest.mark.parametrize("d", [10, 199, 200, 1000])
def test_noise_saves_nothing_however_wide(d):
    rng = np.random.default_rng(0)
    assert held_out_rate_reduction(rng.normal(size=(200, d)), rng.integers(4, size=200)) < 0.04


def test_noise_columns_lower_the_score(wine):
    X, y = wine
    noise = np.random.default_rng(0).normal(size=(len(X), 1000))
    scores = [held_out_rate_reduction(np.hstack([X, noise[:, :d]]), y) for d in (0, 100, 1000)]
    assert scores[0] > scores[1] > scores[2] > 0.3


def test_wide_features_score_as_their_span_does(wine):
    X, y = wine
    assert held_out_rate_reduction(np.tile(X, 20), y) == pytest.approx(
        held_out_rate_reduction(X, y), abs=0.05
    )


def test_wrong_labels_keep_the_order_of_representations(wine):
    X, y = wine
    y[::5] = (y[::5] + 1) % 3
    assert held_out_rate_reduction(X, y) > held_out_rate_reduction(X[:, 1:5], y) > 0


@pytest.mark.parametrize("convert", [pd.DataFrame, np.float32, sparse.csr_array])
def test_other_containers_give_the_same_score(wine, convert):
    X, y = wine
    assert held_out_rate_reduction(convert(X), y) == about(held_out_rate_reduction(X, y))


def test_dask_gives_the_same_score():
    da = pytest.importorskip("dask.array")
    X, y = make_blobs(5000, cluster_std=3, shuffle=False, random_state=0)
    chunked = da.from_array(X, chunks=((7, 0, 4993), 1))
    assert held_out_rate_reduction(chunked, y) == about(held_out_rate_reduction(X, y))


def test_rows_without_a_label_or_a_weight_are_left_out(wine):
    X, y = wine
    used = np.arange(len(y)) % 3 > 0
    expected = about(held_out_rate_reduction(X[used], y[used]))
    assert held_out_rate_reduction(X, np.where(used, y, np.nan)) == expected
    assert held_out_rate_reduction(X, y, sample_weight=5.0 * used) == expected


def test_weights_set_the_shares_of_the_classes():
    X, y = make_blobs([90, 10], centers=[[0], [50]], random_state=0)
    assert held_out_rate_reduction(X, y) == about(stats.entropy([9, 1], base=2))
    assert held_out_rate_reduction(X, y, sample_weight=1 + 8 * y) == about(1)


def test_a_row_alone_in_its_class_saves_nothing(wine):
    X, y = wine
    y[0] = 7
    expected = held_out_rate_reduction(X[1:], y[1:]) * 177 / 178
    assert held_out_rate_reduction(X, y) == pytest.approx(expected)


def test_constant_features_save_nothing(wine):
    assert held_out_rate_reduction(np.full((178, 2), 0.1), wine[1]) == about(0)


def test_bad_input_is_named(wine):
    X, y = wine
    with pytest.raises(ValueError, match=r"only one class.*StratifiedKFold"):
        held_out_rate_reduction(X[:50], y[:50])
    with pytest.raises(ValueError, match="not continuous"):
        held_out_rate_reduction(X, np.linspace(0, 1, len(y)))
    X[3, 4] = np.inf
    with pytest.raises(ValueError, match="Column 4 of X contains infinity"):
        held_out_rate_reduction(X, y)
