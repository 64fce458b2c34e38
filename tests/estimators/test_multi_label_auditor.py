"""Wrong tags, through the estimator."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from labelaudit import MultiLabelAuditor
from labelaudit.targets.tags.company import Company

quick = settings(max_examples=4, deadline=None, derandomize=True)
NAMES = np.array(["a", "b", "c", "d", "e"])


def tagged(n=600):
    """Row 0 lacks the tag a, and row 1 has it in error."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 5))
    X[:2, 0] = 2.5, -2.5
    Y = X + 0.2 * rng.normal(size=X.shape) > 0.4
    Y[:2, 0] = False, True
    return X, Y.astype(int)


ONE_LABEL = {
    f"check_estimator_sparse_{form}": "it expects one prediction a row, and not one for each tag"
    for form in ("array", "matrix")
}


@parametrize_with_checks([MultiLabelAuditor()], expected_failed_checks=lambda _: ONE_LABEL)
def test_common_checks(estimator, check):
    check(estimator)


FORMS = {
    "lists": lambda Y: [NAMES[row > 0].tolist() for row in Y],
    "matrix": lambda Y: Y,
    "sparse": sparse.csr_array,
    "columns": lambda Y: pd.DataFrame(Y, columns=NAMES),
    **{
        mark: lambda Y, mark=mark: [mark.join(NAMES[row > 0]) for row in Y]
        for mark in ("|", "#", "; ", ",")
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_missing_and_the_extra_tag(form):
    X, Y = tagged()
    auditor = MultiLabelAuditor().fit(X, FORMS[form](Y))
    first = auditor.classes_[0]
    assert set(auditor.ranking_[:2]) == {0, 1}
    assert auditor.missing_tags_[:2].tolist() == [[first], []]
    assert auditor.extra_tags_[:2].tolist() == [[], [first]]
    Y[:2, 0] = 1, 0
    suggested = auditor.suggested_labels_[:2]
    if form in ("matrix", "sparse", "columns"):
        assert sparse.issparse(suggested) == (form == "sparse")
        np.testing.assert_array_equal(sparse.csr_array(suggested).toarray(), Y[:2])
    else:
        assert suggested.tolist() == FORMS[form](Y[:2])


def test_no_tags_differs_from_not_labelled():
    X, Y = tagged()
    X[2:4] = 2.5, 2.5, -2, -2, -2
    y = FORMS["lists"](Y)
    y[2:4] = [], None
    auditor = MultiLabelAuditor().fit(X, y)
    assert auditor.flagged_[2:4].tolist() == [True, False]
    assert auditor.suggested_labels_[2:4].tolist() == [["a", "b"], ["a", "b"]]


def test_the_other_tags_are_evidence():
    X, Y = tagged()
    twin = np.random.default_rng(1).random(len(Y)) < 0.3
    Y = np.column_stack([Y, twin, twin])
    broken = np.flatnonzero(twin)[5:10]
    Y[broken, -1] = 0
    assert MultiLabelAuditor().fit(X, Y).flagged_[broken].all()


def test_the_two_rates_are_fitted_apart():
    X, Y = tagged(2000)
    Y *= np.random.default_rng(1).random(Y.shape) > 0.15
    auditor = MultiLabelAuditor().fit(X, Y)
    assert auditor.finding_ == "wrong labels"
    assert auditor.missing_rate_ == pytest.approx(0.15, abs=0.04)
    assert auditor.extra_rate_ < 0.01


def test_clean_tags_give_no_evidence_and_noise_no_check():
    X, _ = tagged()
    rng = np.random.default_rng(1)
    clean = MultiLabelAuditor().fit(X, X + rng.logistic(size=X.shape) / 2 > 0.5)
    assert clean.finding_ == "no evidence"
    assert clean.flagged_.mean() <= 0.02
    assert MultiLabelAuditor().fit(X, rng.random(X.shape) < 0.3).finding_ == "cannot check"


def test_pipelines_predict_and_score():
    X, Y = tagged()
    model = make_pipeline(StandardScaler(), MultiLabelAuditor())
    assert cross_val_score(model, X, Y, cv=2).min() > 2
    assert (model.fit(X[:400], Y[:400]).predict(X[400:]) == Y[400:]).mean() > 0.9


def test_sparse_features_agree_with_dense_ones():
    X, Y = tagged()
    auditor = MultiLabelAuditor().fit(sparse.csr_array(X), Y)
    assert set(auditor.ranking_[:2]) == {0, 1}
    np.testing.assert_array_equal(auditor.predict(sparse.csr_array(X)), auditor.predict(X))


def test_dask_agrees_with_arrays():
    da = pytest.importorskip("dask.array")
    X, Y = tagged()
    found = MultiLabelAuditor().fit(da.from_array(X, (250, 5)), da.from_array(Y)).suspicion_
    np.testing.assert_allclose(found, MultiLabelAuditor().fit(X, Y).suspicion_, atol=0.01)


@quick
@given(st.integers(0, 1000))
def test_the_order_of_rows_and_of_tags_has_no_say(seed):
    X, Y = tagged(200)
    rng = np.random.default_rng(seed)
    rows, tags = rng.permutation(200), rng.permutation(5)
    found = MultiLabelAuditor().fit(X[rows], Y[rows][:, tags]).suspicion_
    np.testing.assert_allclose(found, MultiLabelAuditor().fit(X, Y).suspicion_[rows], atol=0.01)


@quick
@given(st.integers(0, 1000))
def test_a_row_is_left_out_of_its_own_company(seed):
    rng = np.random.default_rng(seed)
    Y, weights = rng.random((30, 3)) < 0.4, rng.random(30) + 0.5
    residuals = (Y - rng.random((30, 3))).astype(np.float32)
    company, tags = Company.fit(Y, residuals, weights), np.tile(np.arange(3), (30, 1))
    shifts = company.shifts(residuals, residuals, weights)
    odds = company.set_odds(Y, tags, Y, weights)
    for row, r in enumerate(residuals):
        P = np.linalg.inv(np.linalg.inv(company.precision) - weights[row] * np.outer(r, r))
        np.testing.assert_allclose(shifts[row], r - P @ r / P.diagonal(), atol=1e-4)
        without = Company.fit(Y, residuals, weights * (np.arange(30) != row))
        np.testing.assert_allclose(
            odds[row], without.set_odds(Y, tags, None, weights)[row], atol=1e-9
        )


def test_a_review_reorders_the_queue():
    X, true = tagged(1500)
    # The tag b was left off by mistake. The tag c is as surprisingly absent, but rightly so.
    wrong, right = np.flatnonzero(X[:, 1] > 1)[:40], np.flatnonzero(X[:, 2] > 1)[-40:]
    true[right, 2] = 0
    Y = true.copy()
    Y[wrong, 1] = 0
    reviewed = np.isin(np.arange(len(X)), [*wrong[:15], *right[:15]])
    before = MultiLabelAuditor().fit(X, Y).suspicion_
    after = MultiLabelAuditor().fit(
        X, np.where(reviewed[:, None], true, Y), trusted=reviewed, earlier_labels=Y
    )
    assert np.mean(before[wrong[15:], None] > before[right[15:]]) < 0.7
    assert np.mean(after.suspicion_[wrong[15:], None] > after.suspicion_[right[15:]]) > 0.8
    assert not after.flagged_[reviewed].any()


def one_tag_each(wrong_share, n=900):
    """Where a rater errs, the tag is that of another class, or none."""
    rng = np.random.default_rng(0)
    true = rng.integers(6, size=n)
    X = 3 * np.eye(6)[true] + rng.normal(size=(n, 6))
    given = np.where(rng.random(n) < wrong_share, rng.integers(6, size=n), true)
    return X, np.eye(6, 5, dtype=int)[given], np.eye(6, 5, dtype=int)[true]


def test_a_tag_in_place_of_another_is_found_in_fitted_and_new_rows():
    X, Y, true = one_tag_each(0.3)
    auditor, wrong = MultiLabelAuditor().fit(X[:700], Y[:700]), (true != Y).any(axis=1)
    new = auditor.audit(X[700:], Y[700:])
    assert auditor.finding_ == "wrong labels"
    flagged = np.append(auditor.flagged_, new.flagged)
    suggested = np.vstack([auditor.suggested_labels_, new.suggested_labels])
    for part in (slice(700), slice(700, None)):
        assert flagged[part][wrong[part]].mean() > 0.85
        assert wrong[part][flagged[part]].mean() > 0.7
    assert (suggested == true).all(axis=1)[flagged & wrong].mean() > 0.85
    assert len(auditor.audit(X[:1], np.ones((1, 5), int)).flagged) == 1


def test_right_single_tags_give_no_evidence():
    X, Y, _ = one_tag_each(0)
    auditor = MultiLabelAuditor().fit(X, Y)
    assert auditor.finding_ == "no evidence"
    assert auditor.flagged_.mean() <= 0.02


def test_two_like_rows_far_from_the_rest_do_not_hide_each_other():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4))
    X[:2] = [8, 0, 0, 0] + 0.1 * rng.normal(size=(2, 4))
    Y = (X + 0.2 * rng.normal(size=X.shape) > 0.4).astype(int)
    Y[:2, 0] = 0
    assert MultiLabelAuditor().fit(X, Y).flagged_[:2].all()
