import numpy as np
import pytest
from scipy.spatial.distance import cdist

from labelaudit.core import neighbour_search
from labelaudit.core.neighbour_search import nearest, tree_orders


@pytest.fixture(autouse=True)
def never_exact(monkeypatch):
    monkeypatch.setattr(neighbour_search, "EXACT_PAIRS", 0)


@pytest.mark.parametrize("n", [65, 1000, 1025])
def test_in_few_dimensions_the_neighbours_are_the_true_ones(n):
    Z = np.random.default_rng(0).normal(size=(n, 3)).astype(np.float32)
    distances, found = nearest(Z, 5, tree_orders(Z, 12))
    apart = cdist(Z, Z)
    np.testing.assert_allclose(distances, np.take_along_axis(apart, found, 1), atol=2e-3)
    assert np.mean(found == np.argsort(apart)[:, 1:6]) > 0.97
    assert all(len({row, *others}) == 6 for row, others in enumerate(found))


def test_in_many_dimensions_a_close_row_is_found():
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(3000, 100)).astype(np.float32)
    Z[:200] = Z[-200:] + rng.normal(size=(200, 100)) / 5
    found = nearest(Z, 3, tree_orders(Z, 12))[1]
    assert np.mean(found[:200, 0] == np.arange(2800, 3000)) > 0.97
