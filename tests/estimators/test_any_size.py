"""Memory maps and Dask arrays give the results of arrays in memory."""

import os
import tracemalloc

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn.datasets import make_blobs
from threadpoolctl import threadpool_limits

import labelaudit
from labelaudit import RateReductionAuditor
from labelaudit.detection import training_set

METRICS = ["rate_reduction", "move_gains", "net_rate_reduction", "held_out_rate_reduction"]
N = 2500


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    """So that a small set takes every path that a large one does."""
    monkeypatch.setattr(training_set, "CALIBRATION_ROWS", 500)
    monkeypatch.setattr(training_set, "STATISTICS_ROWS", 1200)


@pytest.fixture(scope="module")
def data():
    X, y = make_blobs(N, centers=3 * np.eye(4, 7), random_state=0)
    y[::11] = (y[::11] + 1) % 4
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


def assert_same_audit(found, X, y):
    expected = RateReductionAuditor().fit(X, y)
    np.testing.assert_allclose(found.suspicion_, expected.suspicion_, atol=1e-4)
    np.testing.assert_allclose(found.gains_, expected.gains_, atol=1e-7)
    np.testing.assert_array_equal(found.flagged_, expected.flagged_)


@pytest.mark.parametrize("chunks", [(N, 7), ((1, 0, 1700, 0, 799), (3, 4)), (300, 7)])
def test_chunking_changes_nothing(data, chunks):
    X, y = data
    lazy, labels = da.from_array(X, chunks), da.from_array(y, 900)
    with dask.config.set(scheduler="threads"):
        assert_same_audit(RateReductionAuditor().fit(lazy, labels), X, y)
        assert labelaudit.coding_rate(lazy) == pytest.approx(labelaudit.coding_rate(X))
        for metric in (getattr(labelaudit, name) for name in METRICS):
            np.testing.assert_allclose(metric(lazy, labels), metric(X, y), rtol=1e-4, atol=1e-10)


def test_a_worker_may_die_mid_run(data, client, tmp_path):
    X, y = data
    here, calls = os.getpid(), tmp_path

    def load(block):
        assert os.getpid() != here, "features were computed on the client"
        # The first pass reads the nine blocks; die in a later one, once.
        (calls / os.urandom(8).hex()).touch()
        if len(list(calls.iterdir())) > 22 and not (calls / "died").exists():
            (calls / "died").touch()
            os._exit(1)
        return block

    lazy = da.from_array(X, (300, 7)).map_blocks(load, meta=X[:0])
    found = RateReductionAuditor().fit(lazy, y)
    assert (calls / "died").exists()
    assert_same_audit(found, X, y)


@pytest.mark.parametrize("name", ["RateReductionAuditor", "rate_reduction", "net_rate_reduction"])
def test_a_memory_map_is_not_copied(tmp_path, name):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=120_000)
    np.save(tmp_path / "X.npy", rng.random((120_000, 200), np.float32) + np.eye(200, dtype="f")[y])
    X, func = np.load(tmp_path / "X.npy", mmap_mode="r"), getattr(labelaudit, name)
    func = func().fit if name == "RateReductionAuditor" else func
    with threadpool_limits(2):
        tracemalloc.start()
        func(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 0.7 * X.nbytes
