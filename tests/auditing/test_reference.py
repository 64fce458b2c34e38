"""A table judged by a fit to another."""

import json
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes

from labelaudit import RateReductionAuditor, audit


@pytest.fixture(scope="module")
def train(pets):
    return pets(600, flips=0)[0]


@pytest.fixture(scope="module")
def fitted(train):
    return audit(train, "label")


@pytest.fixture
def test(pets):
    return pets(200, seed=1, flips=0)[0]


def about(result):
    return json.loads(json.dumps(result.summary()))["reference"]


def shifted(result):
    return {shift["column"]: shift for shift in about(result)["shifted_columns"]}


def values(n, seed):
    """A number and a set of tags that follow from three columns."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 3)).round(3) + 5, columns=["x", "y", "z"])
    number = (20 * frame["x"] + 5 * frame["y"] + rng.normal(size=n)).round(1)
    tags = [
        "|".join(["east"] * (x > 5) + ["north"] * (y > 5)) for x, y, _ in frame.to_numpy().tolist()
    ]
    return frame.assign(label=number), frame.assign(label=tags)


def test_a_clean_reference_finds_the_wrong_labels_of_a_noisy_table(pets, fitted):
    frame, wrong = pets(200, seed=1)
    result = audit(frame, "label", reference=fitted)
    assert result.summary()["finding"] == "wrong labels"
    assert result.rows["likely_wrong"].tolist() == wrong.tolist()
    assert "median" in result.flagged["reason"].iloc[0]
    assert len(result.similar(result.worst(1))) == 6
    assert result.self_check()["recall"] >= 0.8


def test_a_noisy_reference_does_not_accuse_a_clean_table(pets, test):
    found = audit(test, "label", reference=pets(600, flips=0.15)[0]).summary()
    assert (found["finding"], found["likely_wrong"]) == ("no evidence", 0)
    assert found["reference"]["shifted_columns"] == []


def test_labels_that_are_all_wrong_in_one_way_are_found(test, fitted):
    swapped = test.assign(label=test["label"].replace({"hen": "cat"}))
    flagged = audit(swapped, "label", reference=fitted).flagged
    assert sorted(flagged["position"]) == np.flatnonzero(test["label"] == "hen").tolist()
    assert set(flagged["suggested_label"]) == {"hen"}


def test_a_whole_batch_under_a_wrong_class_is_told_what_it_looks_like(test, fitted):
    dogs = test[test["label"] == "dog"]
    result = audit(dogs.assign(label="cat"), "label", reference=fitted)
    assert about(result)["lost_labels"] == [{"label": "dog", "rows": 0, "look_like_it": len(dogs)}]
    assert "look like 'dog'" in str(result) and not shifted(result)


def test_a_lost_tag_is_named_and_flagged_and_is_no_shift():
    # The batch has more rows in the east, which only their tags account for.
    frame = values(500, 1)[1]
    frame = frame[(frame["x"] > 5) | (frame.index % 3 == 0)]
    frame = frame[(frame["y"] < 5) | (frame.index % 2 == 0)]
    had = frame["label"].str.contains("north")
    lost = frame.assign(label=frame["label"].str.replace(r"\|?north", "", regex=True))
    result = audit(lost, "label", reference=values(600, 0)[1])
    assert [entry["label"] for entry in about(result)["lost_labels"]] == ["north"]
    assert not shifted(result) and (result.rows["flagged"] == had).mean() > 0.95


def test_other_units_are_not_taken_for_a_lost_class(test, fitted):
    heights = test.groupby("label")["height"].median().sort_values()
    batch = test[test["label"] != heights.index[-1]]
    batch = batch.assign(height=batch["height"] * heights.iloc[-1] / heights.iloc[-2])
    result = audit(batch, "label", reference=fitted)
    assert "height" in shifted(result) and result.summary()["likely_wrong"] == 0


def test_twins_under_a_new_label_are_labelled_otherwise(train, test, fitted):
    result = audit(pd.concat([test, train[:30].assign(label="duck")]), "label", reference=fitted)
    assert about(result)["labelled_otherwise"] == 30 and "30 with another label" in str(result)


def test_an_audit_of_another_column_is_refused_but_another_name_is_not(test, fitted):
    renamed = test.rename(columns={"label": "animal"})
    for frame, label in [(renamed, "home"), (test.assign(guess=test["label"]), "guess")]:
        with pytest.raises(ValueError, match=f"audit of 'label', .* column than '{label}'"):
            audit(frame, label, reference=fitted)
    assert audit(renamed, "animal", reference=fitted).summary()["finding"] == "no evidence"


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [((1, 2), ("1,0", "2,0")), ((False, True), (0, 1)), ((0, 1), (False, True))],
)
def test_labels_are_matched_by_their_value(train, test, theirs, ours):
    def coded(frame, labels):
        return frame.assign(label=np.array(labels)[(frame["label"] == "dog").astype(int)])

    batch = coded(test, ours)
    result = audit(batch, "label", reference=coded(train, theirs))
    assert not about(result)["new_labels"] and result.summary()["finding"] == "no evidence"
    pd.testing.assert_series_equal(
        result.rows["suggested_label"], batch["label"], check_names=False, check_dtype=False
    )


def test_one_row_is_singular_and_a_factor_is_written_out(test, fitted):
    batch = test.assign(label=test["label"].mask(test.index == 0, "duck"))
    result = audit(batch.assign(height=test["height"] / 2000), "label", reference=fitted)
    assert "its 1 row was not checked" in result.summary()["unchecked"]
    assert "1 rows" not in str(result) and "e+" not in shifted(result)["height"]["how"]


def test_a_reason_claims_no_other_class_for_a_row_that_the_fit_finds_right(test, fitted):
    result = audit(test, "label", reference=fitted)
    right = result.results(np.flatnonzero(result.rows["suspicion"] < 0.01))
    assert len(right) > 100 and not right["reason"].str.contains("suggest").any()


@pytest.mark.parametrize("n", [1, 3])
def test_a_tiny_batch_of_one_class_is_judged(test, fitted, n, tmp_path):
    batch = test[test["label"] == "dog"].head(n).assign(label="cat")
    result = audit(batch, "label", reference=fitted)
    assert result.flagged["suggested_label"].tolist() == ["dog"] * n
    assert "Reference" in str(result) and result.to_html(tmp_path / "page.html").exists()


def test_a_batch_of_one_class_has_not_shifted(test, fitted):
    result = audit(test[test["label"] == "dog"], "label", reference=fitted)
    assert not shifted(result) and not len(result.flagged)


def test_a_batch_without_labels_gets_suggestions(test, fitted, tmp_path):
    result = audit(test.assign(label=None), "label", reference=fitted)
    assert (result.rows["suggested_label"] == test["label"]).mean() > 0.98
    assert "no labels" in str(result)
    with pytest.raises(ValueError, match="No row has a label to review"):
        result.to_html(tmp_path / "page.html")


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "jsonl"])
def test_a_pickled_audit_judges_without_a_fit_or_its_file(
    train, pets, tmp_path, monkeypatch, suffix
):
    path, (frame, _) = tmp_path / f"train.{suffix}", pets(200, seed=1)
    if suffix == "jsonl":
        train.to_json(path, orient="records", lines=True)
    else:
        getattr(train, f"to_{suffix.replace('xlsx', 'excel')}")(path, index=False)
    frame = pd.concat([frame, train.head(2)], ignore_index=True)
    expected = audit(frame, "label", reference=path).rows
    kept = pickle.dumps(audit(path, "label", progress=lambda stage, share: None))
    path.unlink()
    monkeypatch.setattr(RateReductionAuditor, "fit", lambda *_, **__: pytest.fail("It refitted."))
    result = audit(frame, "label", reference=pickle.loads(kept))
    pd.testing.assert_frame_equal(result.rows, expected)
    assert result.count_copies() == 2 and result.to_html(tmp_path / "page.html").exists()


def test_the_reference_is_left_as_it_was(test, fitted):
    before = pickle.dumps(fitted.auditor.findings_), fitted.summary()
    audit(test.assign(label=test["label"].replace({"hen": "duck"})), "label", reference=fitted)
    assert (pickle.dumps(fitted.auditor.findings_), fitted.summary()) == before


def test_copies_are_listed_with_their_twins(train, test, fitted):
    copies = train.iloc[[5, 6, 7]].assign(label=[*train["label"][[5, 6]], "dog"])
    copies.loc[6, "weight"] += 0.001
    assert train.loc[7, "label"] != "dog"
    result = audit(pd.concat([test, copies, test[:1]]), "label", reference=fitted)
    found = result.duplicates.set_index("position")
    assert found["in_reference"].to_dict() == {0: False, 203: False, 200: 1, 201: 1, 202: 1}
    found = found[found["in_reference"]]
    assert found["reference_position"].tolist() == [5, 6, 7]
    assert found["reference_label"].tolist() == train["label"][[5, 6, 7]].tolist()
    assert found["match"].tolist() == ["identical", "near-identical", "identical"]
    assert [about(result)[key] for key in ("copies", "identical", "labelled_otherwise")] == [
        3,
        2,
        1,
    ]


def test_a_twin_does_not_vouch_for_its_copy():
    # In so many columns, a fit can learn every label by heart.
    rng = np.random.default_rng(0)
    true = np.arange(300) % 2
    X = rng.normal(size=(300, 200)) + 0.3 * true[:, None]
    table = pd.DataFrame({"label": true ^ (np.arange(300) < 20), "vector": list(X)})
    first = audit(table, "label")
    result = audit(table[:100], "label", reference=first)
    assert first.rows["flagged"][:20].sum() >= 16
    assert result.rows["flagged"][:20].sum() >= first.rows["flagged"][:20].sum() - 1


def test_new_labels_are_named_and_not_flagged_or_passed(test, fitted):
    frame = test.assign(label=test["label"].mask(test.index < 30, "duck").replace("cat", " CAT"))
    result = audit(frame, "label", reference=fitted)
    assert about(result)["new_labels"] == [{"label": "duck", "rows": 30}]
    assert not len(result.flagged) and "'duck'" in result.summary()["unchecked"]
    assert result.could_exceed(40) and not result.could_exceed(10)
    mostly = audit(
        frame.assign(label=frame["label"].mask(test.index < 150, "duck")), "label", reference=fitted
    )
    assert mostly.summary()["finding"] == "cannot check"


def test_a_file_and_a_frame_share_labels_and_columns_however_written(train, pets, tmp_path):
    codes = {"cat": 1, "dog": 2, "hen": 10}
    train.assign(label=train["label"].map(codes)).to_csv(tmp_path / "train.csv", index=False)
    frame, wrong = pets(200, seed=1)
    frame = frame.assign(label=frame["label"].map(codes))
    result = audit(frame, "label", reference=tmp_path / "train.csv")
    assert result.rows["suggested_label"].dtype == np.int64
    other = frame.assign(born=pd.to_datetime(frame["born"]).dt.strftime("%d.%m.%Y"), extra=1)
    other = other.rename(columns=str.upper).iloc[:, ::-1]
    other.to_csv(tmp_path / "test.csv", index=False, sep=";", decimal=",")
    again = audit(tmp_path / "test.csv", "label", reference=tmp_path / "train.csv")
    np.testing.assert_allclose(again.rows["suspicion"], result.rows["suspicion"], atol=1e-6)
    assert again.rows["likely_wrong"].tolist() == wrong.tolist()


@pytest.mark.parametrize(
    "gone", [lambda t: t.drop(columns="height"), lambda t: t.assign(height="")]
)
def test_a_missing_column_is_named_and_copies_are_still_found(train, test, fitted, gone):
    result = audit(gone(pd.concat([test, train[:4]])), "label", reference=fitted)
    assert about(result)["missing_columns"] == ["height"] and about(result)["identical"] == 4
    assert result.summary()["likely_wrong"] == 0


@pytest.mark.parametrize(
    "convert",
    [lambda x: x / 2.54, lambda x: 1.8 * x + 32, lambda x: x * np.where(x.index % 8, 1, 100)],
    ids=["a factor", "an offset too", "some rows"],
)
def test_a_column_in_other_units_is_left_out(test, fitted, convert):
    result = audit(test.assign(height=convert(test["height"])), "label", reference=fitted)
    assert list(shifted(result)) == ["height"] and shifted(result)["height"]["left_out"]
    assert result.summary()["likely_wrong"] == 0
    assert not result.columns.set_index("column").loc["height", "used"]


def test_a_category_that_is_spelt_otherwise_is_left_out(train, test):
    options = {"reference": train, "columns": ["home", "visits"]}
    result = audit(test.assign(home=test["home"].str[0]), "label", **options)
    assert shifted(result)["home"]["left_out"] and not len(result.flagged)


def test_a_harmless_shift_is_named_and_hides_no_errors(pets, fitted):
    frame, wrong = pets(200, seed=1)
    result = audit(
        frame.assign(home="boat", visits=frame["visits"] // 3), "label", reference=fitted
    )
    assert "'boat'" in shifted(result)["home"]["how"] and "visits" in shifted(result)
    assert result.rows["flagged"][wrong].all()


def test_rows_unlike_the_reference_are_neither_accused_nor_passed():
    rng, labels = np.random.default_rng(0), np.arange(400) % 4

    def table():
        X = rng.normal(size=(400, 64)) + rng.normal(size=(4, 64))[labels] + rng.normal(size=64)
        return pd.DataFrame({"label": labels, "vector": list(X)})

    result = audit(table(), "label", reference=table())
    assert result.summary()["finding"] == "cannot check" and list(shifted(result)) == ["vector"]
    assert not len(result.flagged) and not result.could_exceed(20)


def test_numbers_are_judged_unless_they_are_in_other_units():
    fitted, frame = audit(values(600, 0)[0], "label"), values(200, 1)[0]
    slipped = frame.assign(label=frame["label"] * np.where(frame.index == 3, 10, 1))
    result = audit(slipped, "label", reference=fitted)
    assert result.flagged[["position", "slip"]].to_numpy().tolist() == [[3, "10 times too large"]]
    assert result.self_check()["recall"] >= 0.7
    assert audit(slipped[3:4], "label", reference=fitted).rows["flagged"].all()
    result = audit(frame.assign(label=frame["label"] * 1000), "label", reference=fitted)
    assert result.summary()["finding"] == "cannot check" and not len(result.flagged)
    assert shifted(result)["label"]["factor"] == pytest.approx(1000, rel=0.1)


def test_a_gap_that_the_reference_never_has_accuses_no_row():
    fitted, frame = audit(values(600, 0)[0], "label"), values(200, 1)[0]
    result = audit(frame.assign(x=frame["x"].mask(frame.index < 4)), "label", reference=fitted)
    assert about(result)["rows_with_new_gaps"] == 4 and not result.rows["flagged"][:4].any()
    assert result.could_exceed(10) and not result.could_exceed(3)


def test_tags_are_judged_and_new_ones_named(tmp_path):
    frame = values(200, 1)[1]
    frame.loc[:2] = [[7, 7, 5, "east"], [7, 7, 5.5, "west"], [3, 7, 5, "north|west"]]
    result = audit(frame, "label", reference=values(600, 0)[1])
    assert result.top(1)[["position", "suggested_label"]].to_numpy().tolist() == [[0, "east|north"]]
    assert result.rows["flagged"][:3].tolist() == [True, False, False]
    assert about(result)["new_labels"] == [{"label": "west", "rows": 2}]
    assert result.classes["checked"].tolist() == [True, True, False]
    assert result.self_check()["recall"] >= 0.5 and result.to_html(tmp_path / "page.html").exists()


@pytest.mark.parametrize("answered_reference", [False, True])
def test_annotators_are_weighed_with_the_reference_as_a_witness(
    train, test, answered_reference, tmp_path
):
    def answers(items):
        items = items.assign(task=range(len(items)))
        careless = items["label"].mask(items["task"] % 3 == 0, "cat")
        both = [items.assign(who="a"), items.assign(who="b", label=careless)]
        return pd.concat(both, ignore_index=True)

    items = pd.concat([test, train[9:10]], ignore_index=True)
    reference = answers(train) if answered_reference else train
    result = audit(answers(items), "label", annotator="who", item="task", reference=reference)
    assert result.consensus["label"].tolist() == items["label"].tolist()
    assert result.annotators["annotator"].tolist() == ["b", "a"]
    assert result.duplicates[["position", "reference_position"]].to_numpy().tolist() == [[200, 9]]
    assert result.self_check()["recall"] >= 0.7 and result.to_html(tmp_path / "page.html").exists()


def test_a_review_is_applied_and_remembered(pets, fitted, tmp_path):
    (frame, wrong), true = pets(200, seed=1), pets(200, seed=1, flips=0)[0]["label"]
    result = audit(frame, "label", reference=fitted)
    sheet = result.review_sheet(int(wrong.sum())).assign(decision="accept")
    sheet.loc[sheet.index[0], "decision"] = "keep"
    fixed = result.apply(sheet).table
    assert (fixed["label"] != true).sum() == 1
    again = audit(fixed, "label", reference=fitted, decisions=sheet)
    assert again.summary()["trusted"] == wrong.sum() and not again.rows["likely_wrong"].any()
    check = result.spot_check(60)
    estimate = result.estimate_errors(check.assign(decision=true[check["row"]].to_numpy()))
    assert estimate["low"] <= wrong.mean() <= estimate["high"]


def test_no_output_replaces_the_reference(train, pets, tmp_path):
    path = tmp_path / "train.csv"
    train.to_csv(path, index=False)
    pets(200, seed=1)[0].to_csv(tmp_path / "test.csv", index=False)
    result = audit(tmp_path / "test.csv", "label", reference=path)
    apply = partial(result.apply, result.review_sheet().assign(decision="accept"))
    for write in (
        result.write_sheet,
        result.to_html,
        lambda to, force: apply(output=to, force=force),
    ):
        with pytest.raises(ValueError, match="would change the input"):
            write(path, force=True)


def test_groups_that_both_tables_have_are_counted(train, test):
    owners = train.assign(owner=train.index // 3), test.assign(owner=190 + test.index // 2)
    result = audit(owners[1], "label", reference=owners[0], groups="owner")
    assert about(result)["shared_groups"] == {"owner": 20}


def test_own_features_go_with_an_audit_that_had_them(train, test):
    columns = ["weight", "height"]
    fitted = audit(train, "label", features=train[columns].to_numpy())
    frame = test.assign(
        label=test["label"].mask(test.index == 0, "dog" if test["label"][0] != "dog" else "hen")
    )
    result = audit(frame, "label", features=test[columns].to_numpy(), reference=fitted)
    assert result.worst(1).tolist() == [0]
    with pytest.raises(ValueError, match="audited with 2 features, and this table has none"):
        audit(test, "label", reference=fitted)


def test_what_makes_no_sense_is_refused_by_name(train, test, fitted):
    judged = audit(test, "label", reference=fitted)
    for frame, options, message in [
        (test, {"pred_probs": np.ones((200, 3))}, "pred_probs cannot go with a reference"),
        (test, {"columns": ["weight"]}, "columns is settled by the Audit"),
        (test, {"kind": "tags"}, "the reference's is 'class'"),
        (test, {"reference": judged}, "itself judged by a reference"),
        (test, {"reference": train, "features": np.ones((200, 2))}, "features has the rows of one"),
        (test, {"reference": train.drop(columns="label")}, "the reference has no column 'label'"),
        (test.assign(label=test["label"].str[0]), {}, "no label in common"),
        (test[["label"]].assign(other=1), {}, "lacks the columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            audit(frame, "label", **{"reference": fitted} | options)


def overlapping(n, share, gap, seed):
    """Two classes, with this `share` of the second, whose means are a `gap` apart."""
    rng = np.random.default_rng(seed)
    is_rare = rng.random(n) < share
    frame = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    return frame.assign(a=frame["a"] + gap * is_rare, label=np.where(is_rare, "rare", "common"))


@pytest.mark.parametrize("seed", range(3))
def test_a_balanced_test_set_is_not_accused_by_a_weak_check(seed):
    train, test = overlapping(1000, 0.15, 0.8, seed), overlapping(300, 0.5, 0.8, seed + 10)
    assert not audit(test, "label", reference=train).summary()["likely_wrong"]


def test_a_mix_that_a_weak_check_cannot_confirm_is_no_all_clear():
    train, test = overlapping(1000, 0.5, 0.8, 0), overlapping(300, 0.5, 0.8, 1)
    result = audit(test.assign(label="common"), "label", reference=train)
    assert result.summary()["finding"] == "cannot check" and "another mix" in str(result)


def test_a_column_that_is_left_out_makes_no_copies():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"year": np.repeat(np.arange(1980, 2020), 16), "seed": [*range(16)] * 40})
    frame["label"] = frame["seed"] + (frame["year"] - 1980) / 8 + rng.normal(size=640) > 10
    result = audit(frame[448:], "label", reference=frame[:448])
    assert shifted(result)["year"]["left_out"] and result.count_copies() == 0


def test_a_copy_with_another_date_is_found():
    rows = overlapping(600, 0.5, 3, 0)
    days = np.random.default_rng(0).integers(400, size=620)
    table = pd.concat([rows, rows[:20]], ignore_index=True)
    table["exported"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    found = audit(table[400:], "label", reference=table[:400]).duplicates
    assert found["position"].tolist() == list(range(200, 220))
    assert found["reference_position"].tolist() == list(range(20))


def test_one_changed_copy_is_found_among_many_columns():
    rows = overlapping(600, 0.5, 3, 0)
    rows[["e", "f", "g"]] = np.random.default_rng(1).normal(size=(600, 3))
    table = pd.concat([rows[400:], rows[:1].assign(b=-999)])
    assert audit(table, "label", reference=rows[:400]).count_copies() == 1


def test_the_years_of_a_panel_are_no_copies():
    people = overlapping(150, 0.5, 3, 0)
    panel = pd.concat([people.assign(wave=wave) for wave in (1, 2, 3, 4)], ignore_index=True)
    panel = panel.sample(frac=1, random_state=0)
    assert audit(panel[400:], "label", reference=panel[:400]).count_copies() == 0


def test_an_oversampled_reference_does_not_make_a_leak_look_like_chance():
    rows = overlapping(500, 0.5, 3, 0)
    result = audit(rows[270:], "label", reference=pd.concat([rows[:300]] * 2))
    assert result.count_copies() == 30 and "chance" not in dict(about(result)["facts"])["Copies"]


def test_a_shift_between_two_values_is_told_by_the_mean():
    train, test = overlapping(400, 0.5, 3, 0), overlapping(200, 0.5, 3, 1)
    train["urban"], test["urban"] = [0, 0, 0, 1] * 100, [1, 1, 1, 0] * 50
    found = shifted(audit(test, "label", reference=train))
    assert found["urban"]["how"] == "the mean is 0.75, against 0.25"


def test_later_dates_do_not_excuse_a_lost_class():
    rows = load_breast_cancer(as_frame=True).frame.sample(frac=1, random_state=0)
    rows = rows.iloc[:, [*range(8), -1]].assign(day=pd.date_range("2020-01-01", periods=len(rows)))
    result = audit(rows[400:].assign(target=1), "target", reference=rows[:400])
    assert "day" in shifted(result) and result.summary()["likely_wrong"] > 50


@pytest.mark.parametrize("share", [0.5, 1.0])
def test_numbers_that_are_out_of_step_with_their_rows_get_no_all_clear(share):
    patients, rng = load_diabetes(as_frame=True).frame, np.random.default_rng(0)
    train, batch = patients.iloc[:300], patients.iloc[300:]
    assert audit(batch, "target", reference=train).summary()["finding"] == "no evidence"
    moved = batch["target"].mask(rng.random(len(batch)) < share, rng.permutation(batch["target"]))
    summary = audit(batch.assign(target=moved), "target", reference=train).summary()
    assert summary["finding"] == "cannot check" or summary["highest_error_rate"] >= share


@pytest.mark.parametrize("spelling", ["%d/%m/%y", "%m.%d.%y", "%a %d/%m/%Y", "%d/%m/%Y %I:%M %p"])
def test_the_reference_settles_the_order_of_dates_in_any_spelling(spelling):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(366, size=600), unit="D")
    table = pd.DataFrame({"date": days.strftime(spelling), "x": rng.normal(size=600).round(1)})
    table["label"] = np.where((days.month > 3) & (days.month < 10), "summer", "winter")
    batch = table[(days.month == 7) & (days.day < 7)]
    assert audit(batch, "label", reference=table).count_copies() == len(batch)


@pytest.mark.parametrize("n_rows", [1, 2])
def test_a_batch_of_nothing_but_one_wild_number_is_flagged(n_rows):
    patients = load_diabetes(as_frame=True).frame
    batch = patients.iloc[[0] * n_rows].assign(target=2500.0).reset_index(drop=True)
    result = audit(batch, "target", reference=patients[1:], kind="number")
    assert result.summary()["finding"] == "wrong labels" and len(result.flagged) == n_rows
    assert 0 < result.summary()["reach"] < 1
