import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from labelaudit.core.rows import dense
from labelaudit.encoding.encoded_table import encode_table
from labelaudit.encoding.roles.registry import find_role, make_encoder
from labelaudit.encoding.roles.role import Context
from labelaudit.encoding.table_encoder import TableEncoder
from labelaudit.encoding.target_encoding import TargetEncoder
from labelaudit.io.source import open_table
from labelaudit.targets.classes.class_target import ClassTarget


def test_an_encoder_fitted_on_one_table_encodes_another(tmp_path):
    rng, n = np.random.default_rng(0), 600
    train = pd.DataFrame(
        {
            "price": [f"${value:,.2f}" for value in rng.random(n) * 5000],
            "town": [f"t{i}" for i in rng.integers(0, 80, n)],
            "day": (np.datetime64("2020-01-01") + rng.integers(0, 900, n)).astype(str),
            "note": [" ".join(rng.choice(list("abcdefg"), 5)) for _ in range(n)],
        }
    )
    context = Context(train, n, supervised=True)
    encoders = [make_encoder(find_role(train[name], None, None, "."), context) for name in train]
    encoder = TableEncoder(encoders, train, ClassTarget.parse(np.arange(n) % 3, n), 0)
    other = pd.concat([train[:3], train[:1].assign(town="new")]).iloc[:, ::-1].assign(more=1)
    other.to_csv(tmp_path / "other.csv", index=False)
    expected, found = (
        encode_table(open_table(table), encoder).rows.on_sample(np.arange(4), dense)
        for table in (train, tmp_path / "other.csv")
    )
    assert_allclose(found[:3], expected[:3], rtol=1e-6)
    assert not found[3, encoder.parts[1].span].any()
    with pytest.raises(ValueError, match="no column 'town'"):
        encode_table(open_table(other.drop(columns="town")), encoder)


def test_target_encoding_takes_any_y_and_never_a_rows_own():
    rng = np.random.default_rng(0)
    levels, keys = np.arange(2000.0) % 20, rng.integers(2**63, size=2000, dtype=np.uint64)
    Y = np.column_stack([levels - 9.5, rng.normal(size=2000)])
    found = TargetEncoder(levels, Y, keys)(levels, keys)
    assert_allclose(found[:, 0], Y[:, 0], rtol=0.03)
    Y[7] += 1000
    assert_allclose(TargetEncoder(levels, Y, keys)(levels, keys)[7], found[7], atol=1e-6)
