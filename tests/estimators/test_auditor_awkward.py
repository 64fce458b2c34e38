"""Inputs that break similar tools."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, load_wine, make_blobs, make_circles
from sklearn.metrics import average_precision_score

from labelaudit import RateReductionAuditor


def blobs(n=600, d=6, k=3, seed=0):
    centres = 7 * np.eye(k, d)
    return make_blobs(n, centers=centres, random_state=seed)


def flip(y, share=0.08, seed=0):
    rng = np.random.default_rng(seed)
    wrong = rng.permutation(len(y)) < share * len(y)
    k = y.max() + 1
    return np.where(wrong, (y + rng.integers(1, k, len(y))) % k, y), wrong


def precision(auditor, wrong):
    return average_precision_score(wrong, -np.argsort(auditor.ranking_))


def fit(X, y, **options):
    return RateReductionAuditor().fit(X, y, **options)


LABEL_KINDS = {
    "text": lambda y: np.array(["ant", "bee"])[y],
    "objects": lambda y: np.array(["ant", 7], dtype=object)[y],
    "boolean": lambda y: y.astype(bool),
    "small": lambda y: y.astype(np.uint8),
    "huge": lambda y: y + 2**62 + 1,
    "unsigned": lambda y: y.astype(np.uint64) + np.uint64(2**63 + 1),
    "categorical": lambda y: pd.Series(pd.Categorical.from_codes(y, ["z", "a", "unused"])),
    "nullable": lambda y: pd.Series(y + 2**60 + 1, dtype="Int64"),
    "nullable boolean": lambda y: pd.Series(y == 1, dtype="boolean"),
    "string": lambda y: pd.Series(np.array(["01", "1"])[y], dtype="string"),
}


@pytest.mark.parametrize("kind", LABEL_KINDS)
def test_suggestions_keep_the_callers_values_and_dtype(kind):
    X, y = blobs(120, k=2)
    given, truth = LABEL_KINDS[kind](flip(y, 0.04)[0]), LABEL_KINDS[kind](y)
    suggested = fit(X, given).suggested_labels_
    assert suggested.dtype == truth.dtype
    assert list(suggested) == list(truth)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda v: v,
        lambda v: [np.nan if x is None else x for x in v],
        lambda v: pd.Series(v, dtype="Int64"),
        pl.Series,
    ],
)
def test_rows_without_a_label_get_a_suggestion_and_change_nothing(wrap):
    X, y = blobs(200)
    big = (y + 2**60 + 1).tolist()
    auditor = fit(X, wrap([None] * 20 + big[20:]))
    assert list(auditor.suggested_labels_[:20]) == big[:20]
    assert not auditor.flagged_[:20].any()
    assert not auditor.suspicion_[:20].any()
    np.testing.assert_allclose(auditor.suspicion_[20:], fit(X[20:], y[20:]).suspicion_, atol=1e-9)


def test_tiny_classes_are_named_once_and_not_condemned():
    X, y = blobs()
    y, wrong = flip(y)
    y[:3], wrong[:3] = [7, 8, 8], False
    with pytest.warns(UserWarning, match="7, 8") as caught:
        auditor = fit(X, y)
    assert len(caught) == 1
    assert not auditor.flagged_[:3].any()
    assert precision(auditor, wrong) > 0.97


@pytest.mark.parametrize(
    ("n", "y", "message"),
    [
        (40, np.zeros(40), "one class"),
        (0, [], "0 sample"),
        (40, np.linspace(0, 1, 40), "continuous"),
        (40, np.arange(40) % 37, "nearly one class per row"),
        (40, [None] * 40, "No row has a label"),
        (40, [0, 1], "40 rows but y has 2"),
    ],
)
def test_labels_that_are_not_classes_are_refused(n, y, message):
    with pytest.raises(ValueError, match=message):
        fit(blobs()[0][:n], y)


@pytest.mark.parametrize("distance", [0, 2, 4, 8])
def test_a_rare_class_is_not_flagged_wholesale(distance):
    X = np.random.default_rng(distance).standard_normal((6012, 5))
    y = np.arange(6012) < 12
    X[y, 0] += distance
    flagged = fit(X, y).flagged_
    assert flagged[y].mean() <= 0.5
    assert flagged[~y].mean() < 0.005


def test_clean_separable_classes_are_left_alone():
    auditor = fit(*blobs())
    assert auditor.checkable_
    assert auditor.flagged_.sum() <= 1
    assert auditor.explained_bits_ > 0.9 * auditor.label_bits_


@pytest.mark.parametrize(("n", "d", "k"), [(60, 4, 2), (500, 20, 3), (100, 400, 2), (1500, 30, 40)])
@pytest.mark.parametrize("embeddings", ["auto", []])
def test_pure_noise_cannot_check_labels(n, d, k, embeddings):
    rng = np.random.default_rng(n)
    auditor = RateReductionAuditor(embeddings=embeddings)
    auditor.fit(rng.standard_normal((n, d)), rng.integers(k, size=n))
    assert not auditor.checkable_
    assert not auditor.flagged_.any()
    assert auditor.explained_bits_ < 0.1


def opposite(rng):
    y = np.arange(600) % 2
    return rng.standard_normal((600, 8)) + 2 * (2 * y[:, None] - 1), y


def xor(rng):
    corners = rng.integers(2, size=(600, 2))
    return corners + 0.12 * rng.standard_normal((600, 2)), corners.sum(axis=1) % 2


def coarse_xor(rng):
    corners = rng.integers(2, size=(600, 2))
    return corners, corners.sum(axis=1) % 2


def rings(rng):
    return make_circles(600, noise=0.06, factor=0.5, random_state=0)


@pytest.mark.parametrize("shape", [opposite, xor, coarse_xor, rings])
def test_flips_are_found_whatever_the_shape_of_the_classes(shape):
    X, y = shape(np.random.default_rng(1))
    y, wrong = flip(y)
    auditor = fit(X, y)
    assert precision(auditor, wrong) > 0.97
    assert (auditor.flagged_ != wrong).sum() <= 5


@pytest.mark.parametrize("copies", [3, 10, 30])
def test_copies_do_not_vouch_for_each_other(copies):
    X, y = load_wine(return_X_y=True)
    y[0] = 2
    rows = np.append(np.arange(len(y)), np.zeros(copies, int))
    auditor = fit(X[rows], y[rows])
    assert auditor.flagged_[rows == 0].all()
    assert auditor.flagged_[rows != 0].sum() <= 4


def with_gaps(X):
    X[np.random.default_rng(0).random(X.shape) < 0.03] = np.nan
    X[5] = np.nan
    return X


def with_outlier(X):
    X[3, 1] = 1e30
    return X


def read_only(X):
    X.flags.writeable = False
    return X


CHANGES = {
    "gaps": with_gaps,
    "useless columns": lambda X: np.c_[X, np.ones(len(X)), X[:, :2], np.full(len(X), np.nan)],
    "sparse": sparse.csc_matrix,
    "large": lambda X: X * 1e9,
    "small": lambda X: X * 1e-9,
    "mixed units": lambda X: X * np.resize([1e9, 1, 1e-9], X.shape[1]),
    "offset": lambda X: X + 1e9,
    "outlier": with_outlier,
    "float16": lambda X: X.astype(np.float16),
    "integer": lambda X: (X * 100).astype(np.int32),
    "read-only": read_only,
    "nullable frame": lambda X: pd.DataFrame(with_gaps(X)).astype("Float64"),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("load", [load_wine, load_digits])
def test_awkward_features_do_as_well_as_tame_ones(load, change):
    X, y = load(return_X_y=True)
    X, (y, wrong) = CHANGES[change](X[:600].copy()), flip(y[:600])
    before = X.copy()
    assert precision(fit(X, y), wrong) > 0.93
    if sparse.issparse(X):
        X, before = X.toarray(), before.toarray()
    pd.testing.assert_frame_equal(pd.DataFrame(X), pd.DataFrame(before))


def test_more_columns_than_rows():
    rng = np.random.default_rng(0)
    y = np.arange(120) % 3
    X = rng.standard_normal((120, 2000)) + 0.3 * rng.standard_normal((3, 2000))[y]
    y, wrong = flip(y)
    assert precision(fit(X, y), wrong) > 0.97


def test_constant_features_cannot_check_labels():
    auditor = fit(np.ones((50, 3)), np.arange(50) % 2)
    assert not auditor.checkable_
    assert np.isfinite(auditor.predict_proba(np.ones((2, 3)))).all()


@pytest.mark.parametrize("method", ["calibrated", "plain"])
def test_infinity_names_its_column(method):
    X, y = blobs()
    X[4, 2] = -np.inf
    with pytest.raises(ValueError, match="Column 'c' of X contains infinity"):
        RateReductionAuditor(method=method).fit(pd.DataFrame(X, columns=list("abcdef")), y)
    with pytest.raises(ValueError, match="Column 2 of X contains infinity"):
        RateReductionAuditor(method=method).fit(sparse.csr_array(X), y)


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_nearly_half_of_a_class_flipped(k, seed):
    X, y = blobs(k=k, seed=seed)
    wrong = (y == 0) & (np.random.default_rng(seed).permutation(600) < 270)
    auditor = fit(X, np.where(wrong, 1, y))
    assert auditor.flagged_[wrong].mean() > 0.8
    assert auditor.flagged_[~wrong].mean() < 0.05


@pytest.mark.parametrize("seed", range(6))
def test_one_way_flips_in_a_small_separable_set(seed):
    X, y = blobs(160, 4, seed=seed)
    wrong = np.arange(160) % 10 == 0
    assert fit(X, np.where(wrong, (y + 1) % 3, y)).flagged_[wrong].mean() > 0.8


def test_row_order_changes_nothing():
    X, y = load_digits(return_X_y=True)
    y, _ = flip(y)
    order = np.argsort(y, kind="stable")
    np.testing.assert_allclose(
        fit(X[order], y[order]).suspicion_, fit(X, y).suspicion_[order], atol=2e-3
    )


@pytest.mark.parametrize("random_state", [0, None])
def test_the_global_generator_is_untouched(random_state):
    before = np.random.get_state()  # noqa: NPY002
    RateReductionAuditor(random_state=random_state).fit(*blobs())
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


def test_the_same_call_gives_the_same_result():
    X, y = blobs(5000)
    y, _ = flip(y)
    np.testing.assert_array_equal(fit(X, y).suspicion_, fit(X, y).suspicion_)


def test_probabilities_may_name_a_class_without_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 2)), np.array(["ash", "elm"] * 30)
    two = pd.DataFrame(rng.dirichlet([1, 1], 60), columns=["elm", "ash"])
    three = (two * 0.8).assign(oak=0.2)
    found = [RateReductionAuditor().fit(X, y, pred_probs=p).suspicion_ for p in (two, three)]
    np.testing.assert_allclose(*found, atol=1e-4)
