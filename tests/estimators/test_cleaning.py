import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from labelaudit import CleanClassifier, LabelCleaner, RateReductionAuditor

X, TRUTH = make_blobs(240, n_features=4, centers=3, random_state=1)
WRONG = np.arange(240) % 10 == 0
GIVEN = np.where(WRONG, (TRUTH + 1) % 3, TRUTH)
TREE = DecisionTreeClassifier(random_state=0)


class Recorder(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None, ids=None, note=None):
        self.X_, self.y_, self.weights_, self.ids_, self.note_ = X, y, sample_weight, ids, note
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.classes_[0])


class Distrustful(RateReductionAuditor):
    def fit(self, X, y):
        super().fit(X, y)
        self.flagged_ = np.ones(len(y), bool)
        return self


@parametrize_with_checks([CleanClassifier(LogisticRegression()), LabelCleaner()])
def test_common_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("policy", ["drop", "relabel", "weight"])
def test_cleaning_repairs_a_classifier_that_would_learn_wrong_labels(policy):
    model = DecisionTreeClassifier(min_weight_fraction_leaf=0.002, random_state=0)
    X_before, y_before = X.copy(), GIVEN.copy()
    cleaned = CleanClassifier(model, policy=policy).fit(X, GIVEN)
    assert cleaned.score(X, TRUTH) > 0.95 > 0.91 > model.fit(X, GIVEN).score(X, TRUTH)
    assert (cleaned.cleaned_ == WRONG).all()
    assert cleaned.auditor_.flagged_[WRONG].all()
    assert (X_before == X).all() and (y_before == GIVEN).all()


def test_fit_parameters_follow_their_rows():
    weights = np.linspace(1, 2, 240)
    cleaned = CleanClassifier(Recorder()).fit(
        X, GIVEN, sample_weight=weights, ids=list(range(240)), note="a"
    )
    kept, seen = np.flatnonzero(~WRONG), cleaned.estimator_
    assert seen.ids_ == kept.tolist() == cleaned.sample_indices_.tolist()
    assert (seen.weights_ == weights[kept]).all() and (X[kept] == seen.X_).all()
    assert seen.note_ == "a"


def test_down_weighting_multiplies_the_given_weights():
    cleaned = CleanClassifier(Recorder(), policy="weight").fit(
        X, GIVEN, sample_weight=np.full(240, 2)
    )
    assert (cleaned.estimator_.weights_[~WRONG] == 2).all()
    trust = 1 - cleaned.auditor_.suspicion_[WRONG]
    assert cleaned.estimator_.weights_[WRONG] == pytest.approx(2 * trust)
    assert trust.mean() < 0.5


def test_parameters_reach_the_auditor():
    trusted = np.arange(240) == 0
    assert not CleanClassifier(TREE).fit(X, GIVEN, auditor__trusted=trusted).cleaned_[0]
    assert not LabelCleaner(level=0).fit(X, GIVEN, trusted=trusted).cleaned_[0]


def test_routing_sends_each_parameter_where_it_was_requested():
    with config_context(enable_metadata_routing=True):
        inner = Recorder().set_fit_request(ids="names", sample_weight=True)
        auditor = RateReductionAuditor().set_fit_request(trusted=True, sample_weight=False)
        model = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=False),
            CleanClassifier(inner, auditor=auditor),
        )
        rows = np.arange(240)
        model.fit(X, GIVEN, names=rows, trusted=rows == 0, sample_weight=rows + 1.0)
        seen = model[-1].estimator_
        assert seen.ids_.tolist() == [0, *np.flatnonzero(~WRONG)]
        assert (seen.weights_ == seen.ids_ + 1).all()
        assert model.score(X, TRUTH) == pytest.approx(1 / 3)
        with pytest.raises(UnsetMetadataPassedError):
            CleanClassifier(Recorder()).fit(X, GIVEN, ids=rows)


def test_a_weighted_search_works_with_routing():
    with config_context(enable_metadata_routing=True):
        inner = LogisticRegression().set_fit_request(sample_weight=True)
        model = CleanClassifier(inner).set_score_request(sample_weight=True)
        search = GridSearchCV(model, {"estimator__C": [1]}, cv=2)
        assert search.fit(X, GIVEN, sample_weight=1.0 - 0.999 * WRONG).best_score_ > 0.99


def test_only_the_estimators_own_methods_are_offered():
    fitted = CleanClassifier(LogisticRegression()).fit(X, GIVEN)
    for method in ("predict_proba", "predict_log_proba", "decision_function"):
        assert (getattr(fitted, method)(X) == getattr(fitted.estimator_, method)(X)).all()
    assert not hasattr(CleanClassifier(LinearSVC()), "predict_proba")
    assert not hasattr(CleanClassifier(TREE), "decision_function")


def test_no_class_loses_more_than_its_worse_half():
    y = GIVEN.copy()
    y[[1, 2, 3]] = [7, 8, 8]
    with pytest.warns(UserWarning):
        cleaned = CleanClassifier(TREE, auditor=Distrustful()).fit(X, y)
    assert cleaned.classes_.tolist() == [0, 1, 2, 7, 8]
    assert np.bincount(y[cleaned.cleaned_]).tolist() == (np.bincount(y)[:3] // 2).tolist()
    assert cleaned.cleaned_[WRONG].all()


def test_a_level_can_be_a_suspicion():
    assert not LabelCleaner(level=1).fit(X, GIVEN).cleaned_.any()
    assert (LabelCleaner(level=0.5).fit(X, GIVEN).cleaned_ == WRONG).all()


def test_only_training_folds_are_cleaned():
    folds = StratifiedKFold(3)
    found = cross_validate(CleanClassifier(TREE), X, GIVEN, cv=folds, return_estimator=True)
    assert [len(fitted.cleaned_) for fitted in found["estimator"]] == [160] * 3
    # The wrong labels of the test folds still count against it, as they must.
    assert 0.85 < found["test_score"].mean() < 0.905


@pytest.mark.parametrize("routing", [False, True])
def test_a_sampler_in_a_pipeline_cleans_only_training_folds(routing):
    pipelines = pytest.importorskip("imblearn.pipeline")
    with config_context(enable_metadata_routing=routing):
        model = pipelines.make_pipeline(StandardScaler(), LabelCleaner(), KNeighborsClassifier(1))
        predicted = cross_val_predict(model, X, GIVEN, cv=3, params={})
    assert len(predicted) == 240
    assert np.mean(predicted == TRUTH) > 0.95


def test_a_frame_with_categories_reaches_the_estimator_as_it_was():
    frame = pd.DataFrame(X, columns=list("abcd"), index=np.arange(240)[::-1] // 2)
    frame["kind"] = np.resize(["x", "y", "z", "w", "v", "u", "t"], 240)
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    cleaned = CleanClassifier(make_pipeline(encode, TREE)).fit(frame, GIVEN)
    assert cleaned.score(frame, TRUTH) > 0.98
    assert cleaned.feature_names_in_.tolist() == list(frame)


@pytest.mark.parametrize("dtype", ["category", "string", object])
def test_the_sampler_keeps_pandas_types_and_index(dtype):
    index, names = [f"r{i}" for i in range(240)], np.array(["ant", "bee", "cat"])
    frame, y = pd.DataFrame(X, index), pd.Series(names[GIVEN], index, dtype, "kind")
    X_clean, y_clean = LabelCleaner().fit_resample(frame, y)
    pd.testing.assert_frame_equal(X_clean, frame[~WRONG])
    pd.testing.assert_series_equal(y_clean, y[~WRONG])
    relabelled = LabelCleaner(policy="relabel").fit_resample(frame, y)[1]
    pd.testing.assert_series_equal(relabelled, pd.Series(names[TRUTH], index, dtype, "kind"))


def test_the_sampler_keeps_polars_types():
    pl = pytest.importorskip("polars")
    X_clean, y_clean = LabelCleaner().fit_resample(pl.DataFrame(X), pl.Series("y", GIVEN))
    assert X_clean.equals(pl.DataFrame(X[~WRONG]))
    assert y_clean.tolist() == GIVEN[~WRONG].tolist()


def test_the_sampler_takes_sparse_rows_and_lists():
    cleaner = LabelCleaner()
    X_clean, _ = cleaner.fit_resample(sparse.coo_array(X), GIVEN.tolist())
    assert (X_clean.toarray() == X[cleaner.sample_indices_]).all()
    assert cleaner.fit_resample(X.tolist(), GIVEN)[0] == X[~WRONG].tolist()


@pytest.mark.parametrize("wrap", [list, pd.Series, lambda y: pd.array(y, "Int64")])
def test_rows_without_a_label_are_left_out(wrap):
    cleaned = CleanClassifier(TREE).fit(X, wrap([0, None, *GIVEN[2:].tolist()]))
    assert 1 not in cleaned.sample_indices_
    assert cleaned.score(X, TRUTH) > 0.98


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (CleanClassifier(TREE, policy="mend"), "policy must be one of"),
        (LabelCleaner(policy="weight"), "policy must be one of"),
        (LabelCleaner(level=2), "level must be"),
        (CleanClassifier(KNeighborsClassifier(), policy="weight"), "KNeighborsClassifier.fit"),
        (CleanClassifier(SVC(kernel="precomputed")), "precomputed"),
    ],
)
def test_bad_options_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, GIVEN)


def test_text_is_refused_with_a_remedy():
    texts = [f"text {i}" for i in range(300)]
    for data in (texts, pd.DataFrame({"note": texts})):
        with pytest.raises(ValueError, match="before the cleaning"):
            CleanClassifier(TREE).fit(data, np.arange(300) % 2)


def test_calibration_passes_its_weights_on():
    weights = 1.0 + np.arange(240) % 3
    calibrated = CalibratedClassifierCV(CleanClassifier(LogisticRegression()), cv=2, ensemble=False)
    inner = calibrated.fit(X, GIVEN, sample_weight=weights).calibrated_classifiers_[0].estimator
    direct = CleanClassifier(LogisticRegression()).fit(X, GIVEN, sample_weight=weights)
    assert inner.estimator_.coef_ == pytest.approx(direct.estimator_.coef_)
