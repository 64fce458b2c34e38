import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics.pairwise import cosine_similarity, pairwise_distances

from labelaudit import net_rate_clusters, net_rate_reduction, net_rate_samples
from labelaudit.metrics.clustering.student_t import StudentT, pool


def k_means(X, k):
    return KMeans(k, n_init=1, random_state=0).fit_predict(X)


@pytest.fixture
def blobs():
    return make_blobs(600, n_features=4, centers=4, random_state=1)


@st.composite
def clusterings(draw):
    """Rows with a skewed and a 0/1 column, their clusters (-1 among them), and a generator."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n, d, k = draw(st.integers(8, 200)), draw(st.integers(1, 30)), draw(st.integers(2, 5))
    labels = rng.integers(-1, k, n)
    X = rng.normal(size=(n, d)) + 3 * rng.normal(size=(k + 1, d))[labels]
    return np.column_stack([X, rng.lognormal(size=n), rng.random(n) < 0.4]), labels, rng


@given(clusterings())
def test_row_order_does_not_matter(case):
    X, labels, rng = case
    order = rng.permutation(len(X))
    expected = net_rate_samples(X, labels)[order]
    assert net_rate_samples(X[order], labels[order]) == pytest.approx(expected, abs=1e-6)


@given(clusterings())
def test_label_names_do_not_matter(case):
    X, labels, rng = case
    names = np.array([*rng.permutation(list("abcde")).tolist(), -1], dtype=object)
    assert net_rate_reduction(X, names[labels]) == pytest.approx(net_rate_reduction(X, labels))


@given(clusterings())
def test_translation_does_not_matter(case):
    X, labels, rng = case
    moved = X + 1e4 * rng.normal(size=X.shape[1])
    assert net_rate_reduction(moved, labels) == pytest.approx(
        net_rate_reduction(X, labels), abs=1e-6
    )


@given(clusterings())
def test_column_units_do_not_matter(case):
    X, labels, rng = case
    units = rng.choice([-1, 1], X.shape[1]) * 10 ** rng.uniform(-9, 9, X.shape[1])
    assert net_rate_reduction(X * units, labels) == pytest.approx(
        net_rate_reduction(X, labels), abs=1e-6
    )


@given(clusterings())
def test_rows_and_clusters_add_up_to_the_score(case):
    X, labels, _ = case
    per_row, table = net_rate_samples(X, labels), net_rate_clusters(X, labels)
    assert per_row.mean() == pytest.approx(net_rate_reduction(X, labels))
    assert table["contribution"].sum() == pytest.approx(per_row.mean())
    assert np.allclose(pd.Series(per_row).groupby(labels).mean(), table["net_bits"])


def test_the_held_out_length_is_that_of_fitting_again_without_each_row():
    Y, blur = np.random.default_rng(0).normal(size=(60, 3)), np.zeros((3, 3))

    def fit(rows):
        return StudentT(rows, pool([rows], blur), 5, blur)

    def length(code, rows):
        shape = np.linalg.inv(code.whitener @ code.whitener.T)
        constant = stats.multivariate_t(np.zeros(3), df=4).logpdf(np.zeros(3))
        return np.mean(constant - stats.multivariate_t(code.centre, shape, df=4).logpdf(rows))

    expected = np.mean([length(fit(np.delete(Y, i, 0)), Y[i]) for i in range(60)])
    assert fit(Y).lengths(Y).mean() == pytest.approx(expected, abs=0.04)
    assert length(fit(Y), Y) < expected - 0.12


def test_two_far_clusters_save_what_their_densities_say():
    labels = np.arange(2000) % 2
    x = np.random.default_rng(0).normal(size=2000) + 8 * labels

    def bits(x):
        return -stats.t.logpdf(x, *stats.t.fit(x, fdf=4)).mean() / np.log(2)

    expected = bits(x) - (bits(x[::2]) + bits(x[1::2])) / 2 - 1
    # The 5% resolution costs about 0.04 bits here.
    assert net_rate_reduction(x[:, None], labels) == pytest.approx(expected - 0.04, abs=0.03)


def awkward_group(kind, n, rng):
    related = 0.8 * rng.normal(size=(n, 1)) + 0.6 * rng.normal(size=(n, 4))
    return {
        "skewed": np.exp(0.8 * related),
        "heavy tails": related / np.sqrt(rng.chisquare(3, (n, 1)) / 3),
        "rounded": related.round(),
    }[kind]


@pytest.mark.parametrize("n", [500, 8000])
@pytest.mark.parametrize("groups", [1, 3])
@pytest.mark.parametrize("kind", ["skewed", "heavy tails", "rounded"])
def test_the_shape_of_a_group_does_not_pay_for_a_split(kind, groups, n):
    rng = np.random.default_rng(0)
    y = rng.integers(groups, size=n)
    X = awkward_group(kind, n, rng) + 12 * np.eye(4)[y]
    pieces = [net_rate_reduction(X, groups * k_means(X, k) + y) for k in (groups + 1, 8, 30)]
    assert net_rate_reduction(X, y) > max(pieces)


def test_more_rows_of_the_same_groups_give_the_same_score():
    X, y = make_blobs(60_000, n_features=5, centers=4, random_state=1)
    labels = 2 * y + (X[:, 0] > np.median(X[y == 0, 0]))
    few = net_rate_reduction(X[:2000], labels[:2000])
    assert net_rate_reduction(X, labels) == pytest.approx(few, rel=0.05)


def test_a_cut_has_less_separation_than_a_gap(blobs):
    X, y = blobs
    cut = np.where((y == 0) & (X[:, 0] > np.median(X[y == 0, 0])), 4, y)
    separation = net_rate_clusters(X, cut)["separation"]
    assert separation[[0, 4]].max() < 0.9 < 0.97 < separation[[1, 2, 3]].min()


def test_copies_of_rows_make_no_gap():
    X = np.random.default_rng(0).normal(size=(100, 8))
    labels = k_means(X, 10)
    assert net_rate_clusters(X.repeat(10, 0), labels.repeat(10))["separation"].mean() < 0.7


def test_a_few_stray_rows_do_not_beat_overlapping_groups():
    y = np.arange(1000) % 2
    X = np.random.default_rng(0).normal(size=(1000, 2)) + 2 * y[:, None]
    strays = X[:, 0] > np.sort(X[:, 0])[-6]
    assert 0 > net_rate_reduction(X, k_means(X, 2)) > net_rate_reduction(X, strays)


def test_a_cluster_that_the_sample_misses_is_still_coded():
    X, y = make_blobs([30_000, 30_000, 12], centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    assert net_rate_clusters(X, y)["separation"][2] == 1


def test_one_telling_column_is_found_among_many_unrelated_ones():
    y = np.arange(900) % 3
    X = np.random.default_rng(0).normal(size=(900, 60))
    X[:, 0] += 10 * y
    assert net_rate_reduction(X, y) > 0.5


@pytest.mark.parametrize("convert", [str, lambda label: str(float(label))])
def test_the_noise_label_may_be_text(blobs, convert):
    X, y = blobs
    texts = [convert(label) for label in y - 1]
    assert net_rate_samples(X, texts) == pytest.approx(net_rate_samples(X, y - 1))
    assert not net_rate_samples(X, texts)[y == 0].any()


@pytest.mark.parametrize("convert", [np.float32, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("pairwise", [pairwise_distances, cosine_similarity])
def test_distances_and_similarities_are_refused(blobs, pairwise, convert):
    X, y = blobs
    with pytest.raises(ValueError, match="Pass the features"):
        net_rate_reduction(convert(pairwise(X)), y)


@pytest.mark.parametrize("shape", [(600, 2), (600, 20), (120, 400), (120, 120)])
def test_the_true_number_of_blobs_wins(shape):
    X, y = make_blobs(*shape, centers=4, cluster_std=0.5, random_state=1)
    others = [net_rate_reduction(X, k_means(X, k)) for k in (2, 3, 5, 8, 16)]
    assert net_rate_reduction(X, y) > max(*others, 0)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        make_moons(800, noise=0.05, random_state=1),
        make_circles(800, noise=0.03, factor=0.4, random_state=1),
    ],
    ids=["moons", "rings"],
)
def test_curved_clusters_beat_their_pieces(X, y):
    pieces = [net_rate_reduction(X, k_means(X, k)) for k in (2, 4, 8, 12, 20)]
    assert net_rate_reduction(X, y) > max(*pieces, 0)
    assert net_rate_clusters(X, y)["curved"].all()


@pytest.mark.parametrize("shape", [(40, 3), (600, 1), (600, 4), (100, 300)])
@pytest.mark.parametrize("kind", ["normal", "uniform", "lognormal", "poisson", "yes/no"])
def test_structureless_data_saves_nothing(kind, shape):
    rng = np.random.default_rng(0)
    X = rng.binomial(1, 0.3, shape) if kind == "yes/no" else getattr(rng, kind)(size=shape)
    for k in {2, min(8, len(np.unique(X, axis=0)))}:
        assert net_rate_reduction(X, k_means(X, k)) < 0.05


@pytest.mark.parametrize("share", [0.5, 0.1])
def test_a_coin_flip_column_is_not_a_cluster(blobs, share):
    X, y = blobs
    flips = np.random.default_rng(0).random(len(X)) < share
    X = np.column_stack([X, flips])
    assert net_rate_reduction(X, flips) < 0.02
    assert net_rate_reduction(X, y) > net_rate_reduction(X, 2 * y + flips)


def test_clusters_of_yes_no_answers_are_found():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=600)
    X = rng.random((600, 20)) < rng.choice([0.05, 0.9], (3, 20))[y]
    assert net_rate_reduction(X, y) > max(net_rate_reduction(X, k_means(X, 8)), 0)


@pytest.mark.parametrize("label", [0, -1, "all"])
def test_one_cluster_scores_zero(blobs, label):
    assert net_rate_reduction(blobs[0], [label] * 600) == 0
    assert not net_rate_samples(blobs[0], [label] * 600).any()


def test_singletons_and_tiny_clusters_give_a_finite_score():
    X = np.random.default_rng(0).normal(size=(10_000, 3))
    assert net_rate_reduction(X, np.arange(10_000) < 2) == pytest.approx(-1, abs=0.05)
    assert -np.inf < net_rate_reduction(X[:50], np.arange(50)) < 0
    assert np.isfinite(net_rate_samples(X[:2], [0, 1])).all()
    assert net_rate_reduction(X[:1], [0]) == 0


def test_identical_rows_only_pay_for_their_labels():
    assert net_rate_reduction(np.full((40, 3), 0.1), np.arange(40) % 2) == pytest.approx(-1)
    assert net_rate_samples(np.full((40, 3), 0.1), np.arange(40) % 2) == pytest.approx(-1)


@pytest.mark.parametrize("convert", [pd.DataFrame, np.float32, sparse.csr_array, np.ndarray.tolist])
def test_other_containers_give_the_same_score(blobs, convert):
    X, y = blobs
    assert net_rate_reduction(convert(X), y) == pytest.approx(net_rate_reduction(X, y), abs=1e-4)


def test_constant_columns_and_a_wild_cell_change_little(blobs):
    X, y = blobs
    expected = net_rate_reduction(X, y)
    assert net_rate_reduction(np.column_stack([X, np.full(600, 0.1)]), y) == pytest.approx(expected)
    X[0, 0] = 1e12
    assert net_rate_reduction(X, y) == pytest.approx(expected, rel=0.25)


def test_noise_rows_save_nothing_and_mostly_noise_does_not_win(blobs):
    X, y = blobs
    centres = np.array([X[y == label].mean(axis=0) for label in range(4)])
    distances = np.linalg.norm(X - centres[y], axis=1)
    scores = [net_rate_reduction(X, y)]
    for share in (0.9, 0.5, 0.1):
        cores = np.where(distances < np.quantile(distances, share), y, -1)
        assert not net_rate_samples(X, cores)[cores == -1].any()
        scores.append(net_rate_reduction(X, cores))
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize("curved", [False, True])
def test_misplaced_rows_save_least(blobs, curved):
    X, y = make_moons(600, noise=0.05, random_state=0) if curved else blobs
    y[:3] = (y[:3] + 1) % (y.max() + 1)
    assert set(np.argsort(net_rate_samples(X, y))[:12]) > {0, 1, 2}


def test_bad_input_is_named(blobs):
    X, y = blobs
    with pytest.raises(ValueError, match="600 rows but labels has 599"):
        net_rate_reduction(X, y[1:])
    with pytest.raises(ValueError, match="no label"):
        net_rate_reduction(X, [None, *y[1:]])
    with pytest.raises(ValueError, match="Reduce the columns"):
        net_rate_reduction(sparse.eye(3000, 200_000), np.arange(3000) % 2)
    X[5, 2] = np.nan
    with pytest.raises(ValueError, match="Column 'c' of X contains NaN"):
        net_rate_reduction(pd.DataFrame(X, columns=list("abcd")), y)


def test_a_gap_outside_the_sample_is_refused_too():
    X = np.random.default_rng(0).normal(size=(100_000, 2))
    X[-1, 1] = np.nan
    with pytest.raises(ValueError, match="Column 1 of X contains NaN"):
        net_rate_reduction(X, X[:, 0] > 0)


def test_a_memory_map_gives_the_same(blobs, tmp_path):
    X, y = blobs
    expected = net_rate_samples(X, y)
    np.save(tmp_path / "X.npy", X)
    assert net_rate_samples(np.load(tmp_path / "X.npy", "r"), y) == pytest.approx(expected)


def test_dask_gives_the_same():
    da = pytest.importorskip("dask.array")
    X, y = make_moons(9000, noise=0.05, shuffle=False, random_state=0)
    chunked = da.from_array(X, chunks=((10, 0, 5000, 3990), 1))
    assert net_rate_samples(chunked, y) == pytest.approx(net_rate_samples(X, y), abs=1e-6)


def test_many_clusters_need_no_matrix_each():
    X, y = make_blobs(2000, n_features=200, centers=400, random_state=0)
    tracemalloc.start()
    score = net_rate_reduction(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score > 0
    assert peak < 400 * 200**2 * 8 / 4


@pytest.mark.parametrize("n_far", [15, 30])
@pytest.mark.parametrize("gap", [20, 50, 1000])
def test_a_small_cluster_far_away_pays(n_far, gap):
    X, y = make_blobs([1000 - n_far, n_far], centers=[[0, 0], [gap, 0]], random_state=0)
    assert net_rate_reduction(X, y) > max(0, net_rate_reduction(X, k_means(X, 5)))
