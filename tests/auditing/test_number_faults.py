"""Awkward numeric labels: spikes, gaps, lone errors, repeated values and counts."""

import numpy as np
import pandas as pd
import pytest

from labelaudit import audit

N = 400


def masses(n=N):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["x", "y", "z"])
    label = 4200 + 600 * frame["x"] + 300 * rng.normal(size=n)
    return frame.assign(label=label.round()), rng


def left_out(result):
    return set(result.columns.query("not used")["column"]) - {"label"}


@pytest.mark.parametrize(("value", "n_rows"), [(0, 12), (0, 28), (0, 60), (-1, 120), (20000, 60)])
def test_a_spike_that_lies_apart_and_that_nothing_predicts_is_a_stand_in(value, n_rows):
    frame, _ = masses()
    true = frame["label"].copy()
    frame.loc[: n_rows - 1, "label"] = value
    result = audit(frame, "label")
    assert result.summary()["finding"] == "wrong labels"
    assert result.rows["flagged"][:n_rows].all()
    assert result.rows["flagged"][n_rows:].mean() < 0.02
    assert (result.rows["suggested_label"] - true)[:n_rows].std() < 400
    assert result.rows["slip"][:n_rows].str.contains("stand-in").all()


def test_a_spike_that_a_column_predicts_is_right():
    frame, _ = masses()
    frame.loc[frame["y"] > 1, "label"] = 0
    summary = audit(frame, "label").summary()
    assert summary["finding"] == "no evidence"
    assert summary["flagged"] <= 0.02 * N


def test_zeros_that_may_be_right_are_not_flagged_but_count_as_unchecked():
    frame, rng = masses()
    frame["label"] = (50 * np.exp(frame["x"] + 0.2 * rng.normal(size=N))).round(2)
    assert audit(frame, "label").could_exceed(40)
    frame.loc[:99, "label"] = 0
    result = audit(frame, "label")
    summary = result.summary()
    assert summary["flagged"] <= 0.02 * N
    assert summary["unchecked_classes"][0]["rows"] >= 95
    assert "were not checked" in summary["unchecked"]
    assert summary["highest_error_rate"] >= 0.24
    assert not result.could_exceed(40)


@pytest.mark.parametrize(
    ("law", "n_gaps"), [("line", 3), ("line", 40), ("curve", 40), ("names", 40)]
)
def test_a_gap_in_the_decisive_column_widens_the_range(law, n_gaps):
    frame, rng = masses(1000)
    if law == "names":
        frame["x"] = (2 * frame["x"]).round().clip(-4, 4)
    mean = np.abs(frame["x"]) if law == "curve" else frame["x"]
    frame["label"] = mean + 0.1 * frame["y"] + 0.05 * rng.normal(size=len(frame))
    if law == "names":
        frame["x"] = frame["x"].map(lambda x: f"kind {chr(101 + int(x))}")
    frame.loc[: n_gaps - 1, "x"] = np.nan
    result = audit(frame, "label", roles={"x": "category" if law == "names" else "number"})
    rows = result.rows[:n_gaps]
    assert rows["given_label"].between(rows["expected_low"], rows["expected_high"]).mean() > 0.85
    assert result.summary()["finding"] == "no evidence"


def test_a_rare_value_of_the_decisive_column_counts_as_a_gap():
    frame, rng = masses(1500)
    town = rng.zipf(1.5, len(frame)) % 150
    label = 10 + rng.normal(size=150)[town] + 0.1 * frame["x"] + 0.03 * rng.normal(size=len(town))
    frame = frame.assign(town=[f"town {t}" for t in town], label=label)
    summary = audit(frame, "label", roles={"town": "category"}).summary()
    assert summary["finding"] == "no evidence"
    assert summary["flagged"] <= 0.005 * len(frame)


@pytest.mark.parametrize("label", ["weight", "height"])
def test_two_swapped_cells_are_found(label):
    rng = np.random.default_rng(0)
    height = 170 + 9 * rng.normal(size=200)
    weight = 65 + 1.1 * (height - 170) + 8 * rng.normal(size=200)
    frame = pd.DataFrame({"weight": weight, "height": height})
    frame = frame.join(frame.add_prefix("told_") + 2 * rng.normal(size=(200, 2))).round()
    frame.loc[0, ["weight", "height"]] = frame.loc[0, ["height", "weight"]].tolist()
    result = audit(frame, label)
    assert result.summary()["finding"] == "wrong labels"
    assert result.flagged["position"].tolist()[0] == 0


def flights():
    """A distance names a route, and so its origin. The time follows the distance."""
    rng = np.random.default_rng(0)
    route = rng.integers(60, size=900)
    distance = np.exp(rng.uniform(5, 8, 60)).round()[route]
    return pd.DataFrame(
        {
            "origin": rng.choice(["north", "south", "west"], 60)[route],
            "time": (20 + distance / 8 * np.exp(0.14 * rng.normal(size=900))).round(),
            "fuel": distance * np.exp(0.3 * rng.normal(size=900)),
            "label": distance,
        }
    )


def test_what_a_repeated_label_determines_is_no_copy_of_it():
    assert not left_out(audit(flights(), "label"))


def test_a_column_that_overlaps_at_its_steps_is_no_copy():
    rng = np.random.default_rng(0)
    size = rng.integers(16, 56, 300) / 10
    cylinders = 4 + 2 * np.searchsorted([2.8, 4.2], size + 0.08 * rng.normal(size=300))
    thirst = size + 0.3 * rng.normal(size=300)
    frame = pd.DataFrame({"cylinders": cylinders, "thirst": thirst, "label": size})
    assert not left_out(audit(frame, "label", kind="number"))


@pytest.mark.parametrize(
    "leak", [lambda y: 1.609 * y, lambda y: y.round(-2), lambda y: pd.cut(y, 4).astype(str)]
)
def test_a_copy_of_a_repeated_label_is_left_out(leak):
    frame = flights()
    assert left_out(audit(frame.assign(other=leak(frame["label"])), "label")) == {"other"}


def counted(name):
    frame, rng = masses(1500)
    level = frame["x"] + 0.7 * rng.normal(size=len(frame))
    if name == "school":  # most leave after 8, 12 or 16 years
        years = (11 + 3.5 * level).round().clip(0, 18)
        return frame.assign(label=years.where(rng.random(1500) < 0.5, (years / 4).round() * 4))
    if name == "reports":
        return frame.assign(label=rng.poisson(np.exp(1.2 * level - 1.3)))
    seats = np.unique(np.exp(rng.uniform(1, 6, 40)).round())
    model = rng.choice(len(seats), 1500, p=rng.dirichlet(np.full(len(seats), 0.7)))
    return frame.assign(model=[f"model {m}" for m in model // 2], label=seats[model])


@pytest.mark.parametrize("name", ["school", "reports", "seats"])
def test_counts_are_numbers(name):
    assert audit(counted(name), "label").kind == "number"


def test_ids_whose_counts_differ_by_chance_stay_classes():
    frame, rng = masses(240)
    with pytest.warns(UserWarning, match="cannot be checked"):
        assert audit(frame.assign(label=rng.integers(77, size=240)), "label").kind == "class"


def test_durations_are_refused_by_name():
    frame, _ = masses()
    with pytest.raises(ValueError, match="'label' holds durations"):
        audit(frame.assign(label=pd.to_timedelta(frame["label"] // 100, unit="s")), "label")


def test_rows_at_a_sharp_step_are_not_flooded():
    rng = np.random.default_rng(1000)
    table = pd.DataFrame(rng.normal(size=(1000, 5))).add_prefix("x")
    table["y"] = 30 * (table["x0"] > 0.5) + table["x1"] + rng.normal(size=1000)
    assert len(audit(table, "y").flagged) <= 20
