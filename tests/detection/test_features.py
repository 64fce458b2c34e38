import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import rbf_kernel

from labelaudit.detection.features.nystroem import GaussianKernel, NystroemMap
from labelaudit.detection.features.pca import leading_directions
from labelaudit.detection.features.relevance import relevance
from labelaudit.detection.features.scaling import ColumnScaler
from labelaudit.detection.features.splines import LinearSplines


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_scaling_keeps_the_order_and_ignores_units(rng):
    X = rng.lognormal(0, 2, (500, 1))
    scaled = ColumnScaler(X).transform(X, np.float64)
    assert (np.diff(scaled[np.argsort(X[:, 0]), 0]) >= 0).all()
    assert (scaled.mean(), scaled.std()) == pytest.approx((0, 1), abs=0.02)
    moved = 1e6 * X - 5
    assert_allclose(ColumnScaler(moved).transform(moved, np.float64), scaled, atol=1e-6)


def test_scaling_drops_constants_centres_flags_and_marks_gaps():
    X = np.array([[7, 0, 1], [7, 0, 2], [7, 0, 4], [7, 5, np.nan]])
    number, flag, gap = ColumnScaler(X).transform(X, np.float64).T
    assert number[3] == 0
    assert flag.tolist() == gap.tolist() == [-0.25, -0.25, -0.25, 0.75]


@pytest.mark.parametrize(
    ("n", "d", "form"), [(300, 20, np.array), (40, 200, np.array), (300, 200, sparse.csr_array)]
)
def test_components_are_those_of_pca(rng, n, d, form):
    X = rng.normal(size=(n, 3)) * [9, 6, 3] @ rng.normal(size=(3, d)) + rng.normal(size=(n, d)) + 2
    centred = X - X.mean(axis=0)
    found = centred @ leading_directions(centred if form is np.array else form(X), 3)
    expected = PCA(3).fit_transform(X)
    expected /= np.sqrt(np.square(expected).sum(axis=1).mean())
    assert_allclose(np.abs(found), np.abs(expected), atol=1e-3)


def test_the_kernel_is_gaussian(rng):
    Z = rng.normal(size=(60, 4))
    kernel = GaussianKernel(Z[:20])
    assert_allclose(kernel(Z)[:, 1:], rbf_kernel(Z, Z[:20], gamma=1 / kernel.width), atol=1e-12)


def test_nystroem_features_have_the_distances_of_the_kernel(rng):
    Z = rng.normal(size=(60, 4))
    nystroem = NystroemMap(Z, 0.5)
    F = nystroem.kernel(Z) @ nystroem.directions
    assert_allclose(F[:, 0], 0.5)
    assert np.square(F[:, 1:]).sum(axis=1).mean() == pytest.approx(1)
    apart, expected = np.square(F - F[0]).sum(axis=1), 1 - nystroem.kernel(Z)[0, 1:]
    assert_allclose(apart / apart.max(), expected / expected.max(), atol=1e-3)


def test_splines_can_follow_a_step_at_a_recurring_value(rng):
    x = rng.integers(0, 30, (3000, 1)).astype(float)
    basis = LinearSplines(x)(x).toarray()
    assert_allclose(basis.sum(axis=1), 1)
    y = x[:, 0] == 17
    assert_allclose(basis @ np.linalg.lstsq(basis, y, rcond=None)[0], y, atol=0.01)


@pytest.mark.parametrize("shape", [np.sign, np.square], ids=["class", "number"])
def test_relevance_favours_the_column_that_matters_for_any_y(rng, shape):
    Z = rng.normal(size=(800, 6))
    factors = relevance(Z, shape(Z[:, 2:3]), np.ones(800), np.arange(6))
    assert factors[2] > 3 * np.delete(factors, 2).max()
    by_chance = relevance(Z, rng.normal(size=(800, 1)), np.ones(800), np.arange(6))
    assert by_chance.max() < 1.5 * by_chance.min()
