"""Tables whose labels are numbers or tags: telling the kind, results, review and correction."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from labelaudit import apply_decisions, audit
from labelaudit.auditing.finding import _how_far

N = 400
NAMES = np.array(["east", "north", "up"])


def features(n=N):
    X = np.random.default_rng(0).normal(size=(n, 3)).round(3)
    X[:2] = [[2.5, 2.5, -2], [-2.5, -2, -2]]
    return pd.DataFrame(X, columns=["x", "y", "z"])


def houses(write=lambda price: price):
    """Row 3 is ten times too large."""
    frame = features()
    noise = np.random.default_rng(1).normal(size=N)
    prices = (2000 * np.exp(0.3 * frame["x"] + 0.1 * frame["y"] + 0.03 * noise)).round(1)
    true = prices[3]
    prices[3] *= 10
    return frame.assign(label=[write(round(price, 1)) for price in prices]), write(true)


def places(write="|".join):
    """Row 0 lacks "north", and row 1 should have no tag."""
    frame = features()
    tags = [NAMES[row > 0].tolist() for row in frame.to_numpy()]
    tags[:2] = ["east"], ["east"]
    return frame.assign(label=list(map(write, tags)))


def save(frame, path):
    {
        ".csv": lambda: frame.to_csv(path, index=False),
        ".jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        ".parquet": lambda: frame.to_parquet(path),
        ".xlsx": lambda: frame.to_excel(path, index=False),
    }[path.suffix]()
    return path


def test_ages_are_numbers_and_few_are_flagged():
    frame = features()
    ages = 45 + 12 * frame["x"] + 4 * np.random.default_rng(1).normal(size=N)
    result = audit(frame.assign(age=ages.round().astype(int)), "age")
    assert (result.kind, result.summary()["finding"]) == ("number", "no evidence")
    assert result.summary()["flagged"] <= 0.02 * N
    assert "taken as numbers" in str(result)


@pytest.mark.parametrize("first", [0, 100])
def test_class_ids_stay_classes(first):
    rng = np.random.default_rng(0)
    ids = np.arange(770) % 77
    frame = pd.DataFrame(3 * rng.normal(size=(77, 6))[ids] + rng.normal(size=(770, 6)))
    assert audit(frame.assign(label=ids + first), "label").kind == "class"


@pytest.mark.parametrize(
    "names",
    [
        [1, 2, 3, 4, 5],
        ["Paris, France", "Lyon, France", "Rome, Italy", "Turin, Italy"],
        ["C#", "F#", "C", "Go"],
        ["red|small", "red|large", "blue|small", "blue|large"],
        ["animal", "animal|cat", "animal|dog", "plant"],
        ["a", "a|b", "a|b|c", "a|b|c|d", "a|b|c|e"],
        ["Black, non-Hispanic", "White, non-Hispanic", "Hispanic", "Black, Hispanic"],
        ["China", "Hong Kong, China", "Korea, Rep.", "Korea, Dem. Rep.", "Congo, Rep."],
    ],
)
def test_ratings_and_names_with_separators_stay_classes(names):
    frame = features(200)
    labels = [names[band] for band in pd.qcut(frame["x"], len(names), labels=False)]
    assert audit(frame.assign(label=labels), "label").kind == "class"


def routes(values):
    """Rows with one value share a place, and their time rises with the value's rank."""
    rng = np.random.default_rng(0)
    ranks = np.arange(10 * len(values)) % len(values)
    places = 3 * rng.normal(size=(len(values), 4))[ranks] + rng.normal(size=(len(ranks), 4))
    frame = pd.DataFrame(places).assign(time=ranks + rng.normal(size=len(ranks)))
    return frame.assign(label=np.array(values)[ranks])


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (np.arange(10, 40) ** 2, "number"),
        (np.arange(20, 100, 5), "number"),
        (np.arange(1980, 2010), "number"),
        ([f"{size:.1f}" for size in np.arange(1.6, 4, 0.2)], "number"),
        (np.arange(30), "class"),
        (np.arange(1, 13), "class"),
        ([100 * group + n for group in range(1, 5) for n in range(6)], "class"),
        (np.random.default_rng(0).permutation(np.arange(100, 900, 30)), "class"),
    ],
)
def test_measurements_are_told_from_ids_and_codes(values, kind):
    result = audit(routes(values), "label")
    assert result.kind == kind
    assert "--kind" in str(result)


@pytest.mark.parametrize(
    ("sizes", "name", "kind"),
    [
        ([3, 5, 9, 20, 40, 60, 70, 55, 35, 18, 8, 5, 3], "label", "number"),
        ([120, 80, 55, 40, 28, 20, 14, 10, 7, 5, 4, 3, 3], "label", "class"),
        ([120, 80, 55, 40, 28, 20, 14, 10, 7, 5, 0, 0, 4, 0, 0, 0, 3], "label", "number"),
        ([*(3 + 300 // np.arange(1, 50)), *[3, 0, 0] * 20], "label", "class"),
        ([3, 5, 9, 20, 40, 60, 70, 55, 35, 18, 8, 5, 3], "regionCode", "class"),
    ],
)
def test_how_often_values_occur_and_the_name_tell_measurements_from_ids(sizes, name, kind):
    rng = np.random.default_rng(0)
    values = np.repeat(np.arange(len(sizes)), sizes)
    places = 3 * rng.normal(size=(len(sizes), 4))[values] + rng.normal(size=(len(values), 4))
    assert audit(pd.DataFrame(places).assign(**{name: values}), name).kind == kind


def test_no_number_is_a_typo_for_another():
    frame = routes([1001, 1002, 1003])
    frame.loc[0, "label"] = 1004
    with pytest.warns(UserWarning, match="cannot be checked"):
        (note,) = audit(frame, "label").notes
    assert "'1004'" in note
    assert "typo" not in note


def test_nothing_is_said_of_flagged_rows_if_there_are_none():
    frame = features()
    fit = audit(frame.assign(label=frame["x"] + frame["y"]).drop(columns="y"), "label")._fit
    assert not fit.auditor.flagged_.any()
    assert "flagged rows" not in _how_far(fit, [], "weak", None)


def test_no_suggestion_is_empty_if_every_row_has_a_tag():
    frame = places(lambda tags: "|".join(tags) or "east")
    frame.loc[1, "label"] = None
    result = audit(frame, "label")
    assert all(result.alternatives)
    assert all(result.suggested)


def test_labels_that_fit_no_kind_are_refused():
    frame = features(60).assign(
        id=range(60), words=[f"w{n}x" for n in range(60)], few=list("ab") * 30
    )
    for name in ("id", "words"):
        with pytest.raises(ValueError, match="looks like an id or free text"):
            audit(frame, name)
    with pytest.raises(ValueError, match="does not hold numbers"):
        audit(frame, "few", kind="number")
    with pytest.raises(ValueError, match="kind must be"):
        audit(frame, "few", kind="regression")
    with pytest.raises(ValueError, match="pred_probs is for classes"):
        audit(frame, "x", kind="number", pred_probs=np.ones((60, 1)))


@pytest.mark.parametrize(
    "write",
    [float, "${}".format, lambda price: str(price).replace(".", ","), "{}%".format, "{} kg".format],
)
def test_a_number_is_repaired_as_the_column_writes_it(write):
    frame, true = houses(write)
    result = audit(frame, "label")
    (row,) = result.top(1).itertuples()
    assert (row.position, row.suggested_label, row.slip) == (3, true, "10 times too large")
    assert row.reason.startswith("expected ")
    sheet = result.review_sheet(2).assign(decision=["accept", "1234"])
    assert set(apply_decisions(frame, sheet).changes["new_label"]) == {true, write(1234.0)}


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_numbers_in_a_file_are_corrected_and_not_asked_about_again(tmp_path, suffix):
    frame, true = houses()
    path, fixed = save(frame, tmp_path / f"data{suffix}"), tmp_path / f"fixed{suffix}"
    sheet = audit(path, "label").review_sheet(1).assign(decision="accept")
    apply_decisions(path, save(sheet, tmp_path / "sheet.csv"), output=fixed)
    assert audit(fixed, "label").given[3] == true
    assert not audit(path, "label", decisions=sheet).rows["flagged"][3]
    with pytest.raises(ValueError, match="suggested_label was changed"):
        apply_decisions(path, sheet.assign(suggested_label=5.0))
    with pytest.raises(ValueError, match="or a number"):
        apply_decisions(path, sheet.assign(decision="acept"))


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        (".csv", "|".join),
        (".csv", ", ".join),
        (".csv", repr),
        (".csv", lambda tags: str(np.array(tags, object))),
        (".csv", lambda tags: repr(tuple(tags))),
        (".csv", lambda tags: f"{{{repr(tags)[1:-1]}}}" if tags else "set()"),
        (".xlsx", ";".join),
        (".jsonl", list),
        (".parquet", list),
    ],
)
def test_tags_in_a_file_are_corrected_in_their_own_form(tmp_path, suffix, write):
    path, fixed = save(places(write), tmp_path / f"data{suffix}"), tmp_path / f"fixed{suffix}"
    result = audit(path, "label")
    rows = result.rows.head(2)
    assert result.kind == "tags"
    assert rows["suggested_label"].tolist() == [write(["east", "north"]), write([])]
    assert rows["missing_tags"].tolist() == [["north"], []]
    assert rows["extra_tags"].tolist() == [[], ["east"]]
    assert rows["reason"][0].startswith("missing north")
    result.write_sheet(tmp_path / "sheet.csv", top=2)
    sheet = pd.read_csv(tmp_path / "sheet.csv", keep_default_na=False).assign(decision="accept")
    apply_decisions(path, sheet, output=fixed)
    again = audit(fixed, "label", decisions=sheet)
    assert again.rows["given_label"][:2].tolist() == rows["suggested_label"].tolist()


@pytest.mark.parametrize("write", ["|".join, list])
def test_typed_tags(write):
    frame = places(write)
    sheet = audit(frame, "label").review_sheet(3).sort_values("row")
    fixed = apply_decisions(frame, sheet.assign(decision=["North, up", "none", "label:down"]))
    found = fixed.table["label"][sheet["row"]].tolist()
    assert found == [write(["north", "up"]), write([]), write(["down"])]
    with pytest.raises(ValueError, match="Did you mean 'north'"):
        apply_decisions(frame, sheet.assign(decision="nroth|up"))


@pytest.mark.parametrize("leak", [lambda y: 1.1 * y, np.log, lambda y: y.round(-2) + 7])
def test_a_column_made_from_the_numbers_hides_no_error(leak):
    frame, _ = houses()
    frame.loc[10:29, "label"] *= 2
    result = audit(frame.assign(other=leak(frame["label"])), "label")
    assert result.rows["flagged"][10:30].mean() > 0.9
    assert not result.columns.set_index("column")["used"]["other"]


@pytest.mark.parametrize(
    "leak", [lambda tags: tags.str.upper(), lambda tags: tags.str.contains("north")]
)
def test_a_column_made_from_the_tags_hides_no_error(leak):
    frame = places()
    assert audit(frame.assign(other=leak(frame["label"])), "label").rows["flagged"][0]


@pytest.mark.parametrize("frame", [houses()[0], places()], ids=["number", "tags"])
def test_every_view_of_the_result(frame):
    frame = frame.copy()
    frame.loc[9, "label"] = None
    result = audit(frame, "label")
    assert result.unlabelled["position"].tolist() == [9]
    assert result.self_check()["average_precision"] > 0.5
    assert result.classes["rows"].sum() >= N - 1
    assert len(result.similar([3, 9])) >= 6
    assert len(result.spot_check(20)) == 20
    assert "identical" not in result.conflicts["match"].tolist()
    assert json.dumps(result.summary(), allow_nan=False)


@pytest.mark.parametrize("frame", [houses()[0], places()], ids=["number", "tags"])
def test_dask_and_polars_agree_with_pandas(frame):
    dd, pl = pytest.importorskip("dask.dataframe"), pytest.importorskip("polars")
    expected = audit(frame, "label").worst().tolist()
    assert audit(dd.from_pandas(frame, npartitions=3), "label").worst().tolist() == expected
    assert audit(pl.from_pandas(frame), "label").flagged["position"].to_list() == expected


def test_the_command_line(tmp_path):
    path = save(places(), tmp_path / "data.csv")
    words = ["audit", path, "-l", "label", "--kind", "tags", "--json", "-o", tmp_path / "rows.csv"]
    done = subprocess.run([sys.executable, "-m", "labelaudit", *words], capture_output=True)
    assert json.loads(done.stdout)["kind"] == "tags"
    assert pd.read_csv(tmp_path / "rows.csv")["suggested_label"][0] == "east|north"


@pytest.mark.parametrize(("off", "on"), [(0, 1), ("no", "yes"), ("", "x")])
def test_a_column_for_each_tag(tmp_path, off, on):
    frame = places(list)
    tags = frame.pop("label")
    frame = frame.assign(**{name: [on if name in row else off for row in tags] for name in NAMES})
    path, fixed = save(frame, tmp_path / "data.csv"), tmp_path / "fixed.csv"
    result = audit(path, NAMES.tolist())
    assert str(result).startswith("Audit of 'east', 'north' and 1 more in")
    assert "<q>east</q>, <q>north</q> and 1 more" in result.to_html(tmp_path / "a.html").read_text()
    assert result.rows["suggested_label"][:2].tolist() == [["east", "north"], []]
    apply_decisions(path, result.review_sheet(2).assign(decision="accept"), output=fixed)
    frame.loc[0, "north"], frame.loc[1, "east"] = on, off
    assert fixed.read_text() == frame.to_csv(index=False)
    with pytest.raises(ValueError, match="has no column"):
        apply_decisions(path, result.review_sheet(1).assign(decision="label:down"))
    with pytest.raises(ValueError, match="must hold 0 and 1"):
        audit(path, ["east", "x"], kind="tags")


@pytest.mark.parametrize("first", [0, 1])
def test_an_even_scale_whose_steps_the_columns_blur_is_numbers(first):
    frame = features(1000)
    level = frame["x"] + 0.5 * np.random.default_rng(1).normal(size=1000)
    result = audit(frame.assign(label=pd.qcut(level, 15, labels=False) + first), "label")
    assert result.kind == "number"
    assert result.summary()["flagged"] <= 20


def test_overlapping_classes_with_many_wrong_ids_stay_classes():
    rng = np.random.default_rng(0)
    ids = np.arange(1500) % 15
    frame = pd.DataFrame(0.7 * rng.normal(size=(15, 8))[ids] + rng.normal(size=(1500, 8)))
    ids[:500] = rng.permutation(ids[:500])
    assert audit(frame.assign(label=ids), "label").kind == "class"
