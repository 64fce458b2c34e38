import os

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from labelaudit import audit
from labelaudit.encoding.table_encoder import TableEncoder

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def frame(pets):
    frame = pets(900)[0].sort_values("label", kind="stable")
    frame["note"] = [f"a {home} pet seen {n} times" for home, n in frame[["home", "visits"]].values]
    return frame.assign(town=[f"t{i % 90}" for i in frame.index]).rename(index="r{}".format)


def unevenly(frame):
    cuts = [0, 0, 3, 400, 400, 900]
    parts = [dask.delayed(frame.iloc[a:b]) for a, b in zip(cuts, cuts[1:], strict=False)]  # noqa: RUF007
    return dd.from_delayed(parts, frame.iloc[:0])


def assert_same(rows, expected):
    assert rows.index.tolist() == expected.index.tolist()
    assert_allclose(rows["suspicion"], expected["suspicion"], atol=1e-3)
    for name in ("given_label", "suggested_label", "flagged", "reason"):
        assert rows[name].tolist() == expected[name].tolist()


def test_a_local_scheduler_and_features_in_a_dask_array(frame):
    X = frame[["weight", "height"]].to_numpy()
    options = {"columns": ["home"], "groups": "town"}
    with dask.config.set(scheduler="synchronous"):
        result = audit(unevenly(frame), "label", features=dask.array.from_array(X, 70), **options)
        assert_same(result.rows.compute(), audit(frame, "label", features=X, **options).rows)


def test_workers_encode_and_write_the_same_result(client, frame, tmp_path, monkeypatch):
    expected = audit(frame, "label")
    on_client = []
    encode = TableEncoder.encode

    def spy(self, *args):
        on_client.append(os.getpid())
        return encode(self, *args)

    spy.__name__ = "encode"  # a bound method travels by name, so the workers run their own
    monkeypatch.setattr(TableEncoder, "encode", spy)
    result = audit(unevenly(frame), "label")
    result.rows.to_parquet(tmp_path / "rows")
    assert_same(pd.read_parquet(tmp_path / "rows"), expected.rows)
    assert_same(result.flagged, expected.flagged)
    similar = [found.similar(expected.worst(4))["distance"] for found in (result, expected)]
    assert_allclose(*similar, rtol=1e-2)
    assert on_client == []


def test_the_loss_of_a_worker_mid_run(client, frame):
    def lose_a_worker(stage, share):
        if stage == "Checking the labels":
            holders = client.has_what()
            lost.append(max(holders, key=lambda worker: len(holders[worker])))
            assert holders[lost[0]]
            client.restart_workers(lost)

    lost = []
    result = audit(unevenly(frame), "label", progress=lose_a_worker)
    assert len(lost) == 1
    assert_same(result.rows.compute(), audit(frame, "label").rows)
