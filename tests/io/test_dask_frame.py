"""Dask collections keep their types, and are refused if their rows do not keep their order."""

import datetime as dt
import decimal
from itertools import count

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from labelaudit import RateReductionAuditor, audit
from labelaudit.io.source import open_table

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

N = 300
RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(3, size=N)
X = np.c_[LABELS, LABELS % 2] * 12 + RANDOM.normal(size=(N, 2))
FRAME = pd.DataFrame({"id": range(N), "user": np.arange(N) % 7, "label": LABELS})
FRAME[["x", "y"]] = X
SHUFFLES = {
    "merge": lambda frame: frame.merge(dd.from_pandas(FRAME[["id"]].assign(z=1), 4), on="id"),
    "set_index": lambda frame: frame.set_index("user"),
    "sort_values": lambda frame: frame.sort_values("user"),
}
SEEDS = count()


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def reordered(part):
    return part[np.random.default_rng(next(SEEDS)).permutation(part.shape[0])]


@pytest.mark.parametrize("name", SHUFFLES)
def test_a_shuffled_frame_is_refused_and_the_remedy_works(name):
    with dask.config.set({"dataframe.shuffle.method": "disk"}):
        frame = SHUFFLES[name](dd.from_pandas(FRAME, 4))
        with pytest.raises(ValueError, match=r"comes from a shuffle.*persist"):
            audit(frame, "label", columns=["x", "y"])
        with pytest.raises(ValueError, match=r"comes from a shuffle.*persist"):
            RateReductionAuditor().fit(frame[["x", "y"]].to_dask_array(lengths=True), LABELS)
        result = audit(frame.persist(), "label", columns=["x", "y"])
    assert (result.summary()["flagged"], result.summary()["checkable"]) == (0, True)


def test_a_frame_that_reorders_in_any_other_way_is_refused():
    frame = dd.from_pandas(FRAME, 3).map_partitions(
        lambda part: part.sample(frac=1, random_state=next(SEEDS)), meta=FRAME[:0]
    )
    with pytest.raises(ValueError, match=r"another order of rows.*persist"):
        audit(frame, "label", columns=["x", "y"])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_an_array_that_reorders_is_refused(form):
    lazy = da.from_array(X, (100, -1)).map_blocks(lambda x: reordered(form(x)), meta=form(X[:0]))
    with pytest.raises(ValueError, match=r"another order of rows.*persist"):
        RateReductionAuditor().fit(lazy, LABELS)


def test_rounding_that_differs_between_passes_is_no_reordering():
    def noisy(block):
        return block * (1 + 1e-6 * np.random.default_rng(next(SEEDS)).normal(size=block.shape))

    lazy = da.from_array(X, (100, -1)).map_blocks(noisy, meta=X[:0])
    assert not RateReductionAuditor().fit(lazy, LABELS).flagged_.any()


def test_a_corrected_frame_keeps_its_types(tmp_path):
    cells = {"day": dt.date(2020, 1, 1), "price": decimal.Decimal("1.50"), "raw": b"\xff"}
    frame = FRAME.assign(vector=list(X), **cells)
    frame.to_parquet(tmp_path / "data.parquet")
    lazy = dd.read_parquet(tmp_path / "data.parquet")
    fixed = open_table(lazy).edited("label", {0: 7, 1: None}).compute()
    expected = lazy.compute().drop(index=1)
    expected.loc[0, "label"] = 7
    pd.testing.assert_frame_equal(fixed, expected)


def test_a_new_category_is_known_to_every_partition():
    lazy = dd.from_pandas(FRAME.astype({"label": "category"}), 3)
    fixed = open_table(lazy).edited("label", {0: 7})
    assert fixed["label"].cat.categories.tolist() == [0, 1, 2, 7]
    assert all(part.compute()["label"].dtype == fixed["label"].dtype for part in fixed.partitions)
    assert fixed["label"].compute().tolist() == [7, *LABELS[1:]]
