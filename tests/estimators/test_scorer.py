import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.cluster import DBSCAN, AgglomerativeClustering, FeatureAgglomeration, KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, make_blobs
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import IsolationForest
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    RandomizedSearchCV,
    StratifiedKFold,
    cross_validate,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from labelaudit import (
    RateReductionScorer,
    held_out_rate_reduction,
    net_rate_reduction,
    net_rate_samples,
    rate_reduction,
)

X, y = make_blobs(300, n_features=5, centers=4, random_state=1)
IRIS = load_iris(return_X_y=True)
ALL_ROWS = [(np.arange(300), np.arange(300))]
K_MEANS = KMeans(4, n_init=3, random_state=0)
scorer = RateReductionScorer()


@pytest.fixture(params=[False, True], ids=["routing off", "routing on"])
def routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield request.param


@pytest.mark.parametrize("cv", [2, ALL_ROWS], ids=["folds", "all rows"])
@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (K_MEANS, "n_clusters"),
        (GaussianMixture(random_state=0), "n_components"),
        (AgglomerativeClustering(), "n_clusters"),
        (Pipeline([("only", AgglomerativeClustering())]), "only__n_clusters"),
        (make_pipeline(StandardScaler(), K_MEANS), "kmeans__n_clusters"),
    ],
)
def test_a_search_finds_the_number_of_clusters(routing, estimator, name, cv):
    search = GridSearchCV(estimator, {name: [1, 2, 4, 8]}, scoring=scorer, cv=cv).fit(X)
    assert search.best_params_ == {name: 4}
    assert search.cv_results_["mean_test_score"][0] == 0


def test_a_search_passes_over_all_noise_and_one_cluster():
    search = GridSearchCV(DBSCAN(), {"eps": [0.01, 1, 3, 100]}, scoring=scorer, cv=ALL_ROWS)
    assert search.fit(X).best_params_ == {"eps": 3}


def test_labels_of_other_rows_are_never_used():
    fitted = AgglomerativeClustering(4).fit(X[:150])
    before = fitted.labels_.copy()
    assert scorer(fitted, X[150:]) == pytest.approx(net_rate_reduction(X[150:], y[150:]))
    assert (fitted.labels_ == before).all()


def test_the_same_clusters_score_the_same_after_any_preprocessing():
    for step in (StandardScaler(), PCA(3), "passthrough", make_pipeline(StandardScaler(), PCA(3))):
        fitted = Pipeline([("prepare", step), ("cluster", clone(K_MEANS))]).fit(X)
        assert scorer(fitted, X) == scorer(fitted, X, y) == pytest.approx(net_rate_reduction(X, y))


def test_clusters_of_a_frame_with_gaps_and_categories():
    frame = pd.DataFrame(X, columns=list("abcde")).assign(kind=np.array(list("wxyz"))[y])
    frame.loc[::40, "a"] = np.nan
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=SimpleImputer())
    grid = {"kmeans__n_clusters": [2, 4, 12]}
    search = GridSearchCV(make_pipeline(encode, K_MEANS), grid, scoring=scorer, cv=2).fit(frame)
    assert search.best_params_ == {"kmeans__n_clusters": 4}


def test_clusters_of_text_need_a_reference():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{10 * label + word}" for word in rng.integers(10, size=12)) for label in y]
    fitted = make_pipeline(TfidfVectorizer(), clone(K_MEANS)).fit(texts)
    with pytest.raises(ValueError, match="reference="):
        scorer(fitted, texts)
    expected = net_rate_reduction(TfidfVectorizer().fit_transform(texts), y)
    assert expected > 0
    assert RateReductionScorer(reference=TfidfVectorizer())(fitted, texts) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("last", [LogisticRegression(), "passthrough"])
def test_a_pipeline_is_scored_on_its_representation(last):
    fitted = Pipeline([("reduce", PCA(2)), ("last", last)]).fit(*IRIS)
    expected = held_out_rate_reduction(fitted["reduce"].transform(IRIS[0]), IRIS[1])
    assert scorer(fitted, *IRIS) == pytest.approx(expected)


@pytest.mark.parametrize(
    "transformer", [PCA(2), FeatureAgglomeration(2), LinearDiscriminantAnalysis(n_components=1)]
)
def test_a_transformer_is_scored_on_its_output(transformer):
    expected = held_out_rate_reduction(transformer.fit_transform(*IRIS), IRIS[1])
    assert scorer(transformer, *IRIS) == pytest.approx(expected)


def test_samplers_do_not_touch_the_scored_rows():
    imblearn = pytest.importorskip("imblearn")
    sampler = imblearn.under_sampling.RandomUnderSampler(sampling_strategy={0: 9}, random_state=0)
    fitted = imblearn.pipeline.make_pipeline(sampler, LogisticRegression()).fit(*IRIS)
    assert scorer(fitted, *IRIS) == held_out_rate_reduction(*IRIS)


def test_a_search_refuses_noise_columns_that_plain_rate_reduction_takes(routing):
    padded = np.hstack([3 * IRIS[0], 0.5 * np.random.default_rng(0).normal(size=(150, 60))])
    search = RandomizedSearchCV(
        PCA(),
        {"n_components": [3, 60]},
        n_iter=2,
        scoring={"held_out": scorer, "plain": RateReductionScorer(eps=0.5)},
        refit="held_out",
        cv=StratifiedKFold(2),
    ).fit(padded, IRIS[1])
    assert search.best_params_ == {"n_components": 3}
    assert search.cv_results_["rank_test_plain"].tolist() == [2, 1]


def test_eps_gives_plain_rate_reduction():
    plain = RateReductionScorer(eps=2)
    assert plain(clone(K_MEANS).fit(X), X) == pytest.approx(rate_reduction(X, y, eps=2))
    pca = PCA(2).fit(X)
    assert plain(pca, X, y) == pytest.approx(rate_reduction(pca.transform(X), y, eps=2))


@pytest.mark.parametrize("eps", [None, 1])
def test_a_fold_of_one_class_is_an_error(eps):
    with pytest.raises(ValueError, match="StratifiedKFold"):
        cross_validate(
            PCA(2), *IRIS, scoring=RateReductionScorer(eps=eps), cv=3, error_score="raise"
        )


def test_workers_give_the_same_scores(routing):
    scoring = {"bits": pickle.loads(pickle.dumps(scorer)), "inertia": lambda km, X: km.score(X)}
    alone, shared = (
        cross_validate(K_MEANS, X, scoring=scoring, n_jobs=n, params={}) for n in (1, 2)
    )
    assert shared["test_bits"] == pytest.approx(alone["test_bits"])
    assert (alone["test_bits"] > 0).all()


@pytest.mark.parametrize("in_dict", [False, True])
def test_routed_weights_reach_the_scorer(in_dict):
    weights = np.random.default_rng(0).exponential(size=300)
    with config_context(enable_metadata_routing=True):
        weighted = RateReductionScorer().set_score_request(sample_weight=True)
        found = cross_validate(
            AgglomerativeClustering(4),
            X,
            scoring={"score": weighted} if in_dict else weighted,
            cv=ALL_ROWS,
            params={"sample_weight": weights},
        )
    assert found["test_score"] == pytest.approx(np.average(net_rate_samples(X, y), weights=weights))


def test_weights_must_be_requested_only_when_routing_is_on(routing):
    estimator = clone(K_MEANS).set_fit_request(sample_weight=True) if routing else K_MEANS
    search = GridSearchCV(
        estimator, {"n_clusters": [2, 4]}, scoring={"bits": scorer}, refit="bits", cv=KFold(2)
    )
    if routing:
        with pytest.raises(UnsetMetadataPassedError, match="RateReductionScorer"):
            search.fit(X, sample_weight=np.ones(300))
    else:
        assert search.fit(X, sample_weight=np.ones(300)).best_params_ == {"n_clusters": 4}


def test_misuse_is_named():
    with pytest.raises(ValueError, match="eps must be a positive number"):
        RateReductionScorer(eps=0)
    with pytest.raises(TypeError, match="must be a transformer"):
        RateReductionScorer(reference=X)
    with pytest.raises(ValueError, match="pass y"):
        scorer(PCA().fit(X), X)
    with pytest.raises(TypeError, match="none of these"):
        scorer(IsolationForest(n_estimators=1).fit(X, y), X, y)
    with pytest.raises(ValueError, match="precomputed"):
        scorer(DBSCAN(metric="precomputed"), np.abs(X @ X.T))


@pytest.mark.parametrize("last", [LogisticRegression(), K_MEANS, AgglomerativeClustering(3)])
def test_freezing_does_not_change_the_score(last):
    fitted = make_pipeline(PCA(1), clone(last)).fit(X, y)
    expected = scorer(fitted, X, y)
    assert scorer(FrozenEstimator(fitted), X, y) == expected
    assert scorer(make_pipeline(fitted[0], FrozenEstimator(fitted[1])), X, y) == expected
