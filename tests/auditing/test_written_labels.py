"""Numbers and tags are read as a table writes them, and written back the same way."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from labelaudit import audit
from labelaudit.targets.tags.tag_form import TagForm


def prices(write):
    """Row 5 is about ten times too large, and should be 8338.137."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0.3, 9, 200).round(2)
    x[5] = 8.34
    y = 1000 * x + 20 * rng.normal(size=200)
    y[5] = 83381.37
    return pd.DataFrame({"x": x, "y": list(map(write, y))})


def decide(result, decision, **options):
    return result.apply(result.review_sheet(1).assign(decision=decision), **options)


def german(number):
    return f"{number:,.0f}".replace(",", ".")


@pytest.mark.parametrize(
    ("cell", "tags"),
    [
        ("['a b' \"it's\"\n 'c, d']", ["a b", "it's", "c, d"]),
        ("[ 1 10 -2]", [1, 10, -2]),
        ("[np.str_('a'), np.str_('np.b(')]", ["a", "np.b("]),
        ("('a',)", ["a"]),
        ("{'b', 'a'}", ["a", "b"]),
    ],
)
def test_collections_saved_as_text(cell, tags):
    form = TagForm.of([cell, cell, "NA"])
    assert form.split(cell) == form.split(form.join(tags)) == tags


def test_other_columns_show_that_a_point_marks_thousands(tmp_path):
    prices(german).to_csv(tmp_path / "data.csv", sep=";", decimal=",", index=False)
    result = audit(tmp_path / "data.csv", "y")
    assert result.flagged["position"].tolist() == [5]
    for decision, written in [("accept", "8.338"), ("8.400", "8.400"), ("8400", "8.400")]:
        assert decide(result, decision).changes["new_label"].tolist() == [written]


def test_a_point_that_nothing_explains_is_refused():
    with pytest.raises(ValueError, match="thousands or decimals"):
        audit(prices(german), "y")


@pytest.mark.parametrize(
    ("write", "accepted", "typed"),
    [
        ("${:,.2f}".format, "$8,338.14", "$1,234.50"),
        ("{:.4E}".format, "8.3381E+03", "1.2345E+03"),
        (lambda y: f"{y:,.1f} kg".replace(",", " "), "8 338.1 kg", "1 234.5 kg"),
    ],
)
def test_corrections_are_written_like_the_other_numbers(write, accepted, typed):
    result = audit(prices(write), "y")
    assert decide(result, "accept").table["y"][5] == accepted
    assert decide(result, "1234.5").table["y"][5] == typed


@pytest.mark.parametrize("library", ["file", "pyarrow", "polars"])
def test_a_decimal_column_refuses_what_it_would_round(tmp_path, library):
    path, fixed = tmp_path / "data.parquet", tmp_path / "fixed.parquet"
    prices(lambda y: Decimal(f"{y:.1f}")).to_parquet(path)
    if library == "pyarrow":
        path = pytest.importorskip("pyarrow.parquet").read_table(path)
    elif library == "polars":
        path = pytest.importorskip("polars").read_parquet(path)
    result, output = audit(path, "y"), fixed if library == "file" else None
    with pytest.raises(ValueError, match=r"cannot hold|does not fit"):
        decide(result, "12.55", output=output)
    table, changes = decide(result, "accept", output=output)
    stored = pd.read_parquet(table) if output else table.to_pandas()
    assert stored["y"][5] == changes["new_label"][0] == Decimal("8338.1")
