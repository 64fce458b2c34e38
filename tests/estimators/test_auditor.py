import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from labelaudit import RateReductionAuditor, coding_rate, move_gains, rate_reduction
from labelaudit.detection import training_set


def flip(y, share=0.1):
    rng, k = np.random.default_rng(0), y.max() + 1
    wrong = rng.permutation(len(y)) < share * len(y)
    return (y + wrong * rng.integers(1, k, len(y))) % k, wrong


@pytest.fixture(scope="module")
def digits():
    X, truth = load_digits(return_X_y=True)
    y, wrong = flip(truth)
    return X, y, wrong, truth, RateReductionAuditor().fit(X[:1200], y[:1200])


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([RateReductionAuditor(), RateReductionAuditor(method="plain")])
def test_common_checks(estimator, check):
    check(estimator)


def test_finds_and_corrects_planted_flips(digits):
    _, _, wrong, truth, auditor = digits
    wrong, truth = wrong[:1200], truth[:1200]
    assert average_precision_score(wrong, auditor.suspicion_) > 0.98
    assert wrong[auditor.likely_wrong_].mean() > 0.95
    assert not (auditor.likely_wrong_ & ~auditor.flagged_).any()
    assert (auditor.suggested_labels_ == truth).mean() > 0.985
    assert (np.diff(auditor.suspicion_[auditor.ranking_]) <= 0).all()
    np.testing.assert_allclose(auditor.noise_matrix_.sum(axis=1), 1)
    assert auditor.noise_matrix_.diagonal().mean() == pytest.approx(0.9, abs=0.02)


def test_noise_matrix_shows_where_labels_go():
    X, y = make_blobs(1500, centers=7 * np.eye(3), random_state=0)
    given = np.where((y == 0) & (np.arange(1500) % 4 == 0), 2, y)
    expected = [[0.75, 0, 0.25], [0, 1, 0], [0, 0, 1]]
    np.testing.assert_allclose(
        RateReductionAuditor().fit(X, given).noise_matrix_, expected, atol=0.04
    )


@pytest.mark.parametrize("method", ["calibrated", "plain"])
@pytest.mark.parametrize("eps", ["auto", 0.3])
def test_rates_and_gains_are_exact_on_the_prepared_features(method, eps):
    X, y = load_iris(return_X_y=True)
    auditor = RateReductionAuditor(method=method, eps=eps).fit(X, y)
    if eps != "auto":
        assert auditor.eps_ == eps
    elif method == "plain":
        assert auditor.eps_ == pytest.approx(np.sqrt(np.square(X).sum(axis=1).mean()) / 2)
    else:  # λ = n ε²/d for a class of n rows, and lies between the two that are tried
        assert 0.3 <= 50 * auditor.eps_**2 / auditor.prepare(X).shape[1] <= 3
    Z, eps = auditor.prepare(X), auditor.eps_
    gains = np.where(np.eye(3)[y], -np.inf, move_gains(Z, y, eps=eps)).max(axis=1)
    np.testing.assert_allclose(auditor.gains_, gains, atol=1e-10)
    assert auditor.rate_reduction_ == pytest.approx(rate_reduction(Z, y, eps=eps))
    assert auditor.class_rates_[1] == pytest.approx(coding_rate(Z[y == 1], eps=eps))


def test_plain_ranks_and_scores_the_rows_as_given():
    X, y = load_iris(return_X_y=True)
    y[7] = 2
    auditor = RateReductionAuditor(method="plain", eps=0.1).fit(X, y)
    assert auditor.ranking_[0] == 7
    assert auditor.suggested_labels_[7] == 0
    assert (np.diff(auditor.gains_[auditor.ranking_]) <= 0).all()
    assert auditor.score(X[::2], y[::2]) == pytest.approx(rate_reduction(X[::2], y[::2], eps=0.1))
    with pytest.raises(ValueError, match="StratifiedKFold"):
        auditor.score(X[50:100], y[50:100])


def test_new_rows_are_audited_and_classified_after_pickling(digits):
    X, y, wrong, truth, auditor = digits
    auditor = pickle.loads(pickle.dumps(auditor))
    found = auditor.audit(X[1200:], y[1200:])
    assert average_precision_score(wrong[1200:], found.suspicion) > 0.95
    predicted = auditor.predict(X[1200:])
    assert (predicted == truth[1200:]).mean() > 0.93
    np.testing.assert_array_equal(predicted, auditor.predict_proba(X[1200:]).argmax(axis=1))
    assert 2 < auditor.score(X[1200:], y[1200:]) < auditor.label_bits_


def test_new_rows_with_unknown_or_missing_labels(digits):
    X, _, _, truth, auditor = digits
    found = auditor.audit(X[1300:1302], [42, None])
    assert found.flagged.tolist() == [True, False]
    assert found.suspicion.tolist() == [1, 0]
    np.testing.assert_array_equal(found.suggested_labels, truth[1300:1302])


def test_a_row_unlike_any_class_is_an_outlier(digits):
    X, y, _, _, auditor = digits
    static = np.random.default_rng(0).choice([0, 16], (5, 64))
    assert auditor.audit(static, y[:5]).outliers.all()
    assert auditor.audit(X[1200:], y[1200:]).outliers.mean() < 0.01


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_over_a_pipeline_prefers_informative_features(routing):
    X, y = load_digits(return_X_y=True)
    with sklearn.config_context(enable_metadata_routing=routing):
        pipeline = make_pipeline(PCA(), RateReductionAuditor())
        search = GridSearchCV(pipeline, {"pca__n_components": [1, 12]}, cv=2).fit(X[:400], y[:400])
    assert search.best_params_ == {"pca__n_components": 12}


def test_rows_of_a_group_do_not_vouch_for_each_other():
    rng = np.random.default_rng(0)
    centres, truth = make_blobs(90, centers=4 * np.eye(3, 20), random_state=0)
    y, wrong = flip(truth)
    groups = np.repeat(np.arange(90), 8)
    X = centres[groups] + 0.3 * rng.standard_normal((720, 20))  # too far apart for near-copies
    assert RateReductionAuditor().fit(X, y[groups]).flagged_[wrong[groups]].mean() < 0.2
    auditor = RateReductionAuditor().fit(X, y[groups], groups=groups)
    assert auditor.flagged_[wrong[groups]].mean() > 0.75
    assert (auditor.predict(centres) == truth).mean() > 0.85


def test_probabilities_from_another_model_are_one_more_view():
    rng = np.random.default_rng(0)
    truth = np.arange(600) % 3
    (y, wrong), X = flip(truth), rng.standard_normal((600, 4))
    probabilities = 0.7 * np.eye(3)[truth] + 0.1
    reordered = pd.DataFrame(probabilities)[[2, 0, 1]]
    auditor = RateReductionAuditor().fit(X, y, pred_probs=reordered)
    assert (auditor.flagged_ == wrong).all()
    assert (auditor.audit(X + 1, y, pred_probs=probabilities).flagged == wrong).mean() > 0.98
    assert auditor.predict_proba(X).max() < 0.7


def test_probabilities_that_repeat_the_labels_are_warned_of():
    X, y = load_iris(return_X_y=True)
    with pytest.warns(UserWarning, match="cross_val_predict"):
        RateReductionAuditor().fit(X, y, pred_probs=np.eye(3)[y])


@pytest.mark.parametrize("seed", range(3))
def test_a_lone_error_at_the_edge_of_its_true_class_is_flagged(seed):
    y = np.arange(600) % 3
    X = np.random.default_rng(seed).standard_normal((600, 2)) + np.outer(y, [10, 0])
    X[0, 0], y[0] = 2.5, 1
    assert np.flatnonzero(RateReductionAuditor().fit(X, y).flagged_).tolist() == [0]


def test_rows_of_zero_weight_teach_nothing_but_are_judged(digits):
    X, y, wrong, _, auditor = digits
    weighted = RateReductionAuditor().fit(X, y, sample_weight=np.arange(len(y)) < 1200)
    np.testing.assert_allclose(weighted.suspicion_[:1200], auditor.suspicion_, atol=0.01)
    assert weighted.flagged_[1200:][wrong[1200:]].mean() > 0.9


def test_trusted_rows_are_never_flagged():
    X, y = load_iris(return_X_y=True)
    y[[7, 8]] = 2
    auditor = RateReductionAuditor().fit(X, y, trusted=np.arange(150) == 7)
    assert auditor.flagged_[[7, 8]].tolist() == [False, True]


def documents(y, rng):
    """Twelve words each, a third of them from the class's own forty."""
    own = 40 * y[:, None] + rng.integers(40, size=(len(y), 4))
    words = np.hstack([own, rng.integers(5000, size=(len(y), 8))])
    rows = np.repeat(np.arange(len(y)), 12)
    return TfidfTransformer().fit_transform(
        sparse.coo_array((np.ones(rows.size), (rows, words.ravel())))
    )


def test_sparse_text_with_many_classes():
    truth = np.arange(1500) % 25
    y, wrong = flip(truth)
    auditor = RateReductionAuditor().fit(documents(truth, np.random.default_rng(0)), y)
    assert average_precision_score(wrong, auditor.suspicion_) > 0.97


@pytest.mark.parametrize("informative", ["column", "block"])
def test_a_wide_block_neither_drowns_a_column_nor_is_drowned(informative):
    rng = np.random.default_rng(0)
    truth = np.arange(800) % 2
    X = rng.standard_normal((800, 210))
    if informative == "column":
        X[:, 0] += 6 * truth
    else:
        X[:, 10:] += 0.45 * truth[:, None]
    y, wrong = flip(truth)
    auditor = RateReductionAuditor(embeddings=[slice(10, None)]).fit(
        X * np.repeat([1e4, 1], [10, 200]), y
    )
    assert average_precision_score(wrong, auditor.suspicion_) > 0.97


def test_rows_outside_the_samples_are_judged_as_well_as_those_inside(monkeypatch, digits):
    X, y, wrong, _, _ = digits
    monkeypatch.setattr(training_set, "CALIBRATION_ROWS", 400)
    monkeypatch.setattr(training_set, "STATISTICS_ROWS", 900)
    monkeypatch.setattr(training_set, "STATISTICS_PER_CLASS", 1)
    assert average_precision_score(wrong, RateReductionAuditor().fit(X, y).suspicion_) > 0.98


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"method": "quick"}, {}, "method must be"),
        ({"eps": -1}, {}, "eps must be"),
        ({"embeddings": [slice(0, 3), slice(2, 4)]}, {}, "overlaps"),
        ({"method": "plain"}, {"groups": np.arange(150) // 5}, "need method='calibrated'"),
        ({}, {"groups": np.zeros(150)}, "one group"),
        ({}, {"pred_probs": np.ones((150, 2))}, r"\(150, 3\) is needed"),
        ({}, {"pred_probs": np.ones((150, 3))}, "adding up to 1"),
        ({}, {"sample_weight": -np.ones(150)}, "not negative"),
        ({}, {"trusted": [1, 2]}, "True or False"),
    ],
)
def test_bad_options_are_named(options, arguments, message):
    with pytest.raises(ValueError, match=message):
        RateReductionAuditor(**options).fit(*load_iris(return_X_y=True), **arguments)


def test_input_past_the_limits_is_refused():
    with pytest.raises(ValueError, match="6,000 classes; the limit"):
        RateReductionAuditor().fit(np.zeros((18_000, 1)), np.arange(18_000) // 3)
    with pytest.raises(ValueError, match="70,000 columns; the limit"):
        RateReductionAuditor().fit(np.zeros((6, 70_000), np.int8), np.arange(6) % 2)
