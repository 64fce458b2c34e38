import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from sklearn.metrics import average_precision_score

from labelaudit import RateReductionAuditor, apply_decisions, audit
from labelaudit.cli import cli

CLASSES = np.array(["cat", "dog", "fox"])
PEOPLE = ["ann", "bo", "cy", "di", "ed", "flo"]
NAMES = {"annotator": "who", "item": "task"}


def crowd(each=3, n=300, rates=(0.03, 0.05, 0.05, 0.1, 0.15, 0.5), apart=2.5, seed=0):
    """A row for each answer, and each row's true class."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=n)
    X = rng.normal(size=(n, 3)) + apart * np.eye(3)[truth]
    item = np.repeat(np.arange(n), each)
    who = rng.random((n, 6)).argsort(axis=1)[:, :each].ravel()
    errs = rng.random(len(who)) < np.array(rates)[who]
    label = (truth[item] + errs * rng.integers(1, 3, len(who))) % 3
    table = pd.DataFrame(X[item].round(3), columns=list("xyz"))
    table = table.assign(task=item + 1000, who=np.array(PEOPLE)[who], label=CLASSES[label])
    return table, CLASSES[truth[item]]


def widened(table):
    wide = table.pivot(index=["task", "x", "y", "z"], columns="who", values="label")
    return wide.reset_index().rename_axis(columns=None)


@pytest.fixture(scope="module")
def long():
    table, truth = crowd()
    return table, truth, audit(table, "label", **NAMES)


def test_wrong_answers_true_classes_and_the_careless_annotator_are_found(long):
    table, truth, result = long
    assert result.summary()["finding"] == "wrong labels"
    assert average_precision_score(table.label != truth, result.rows.suspicion) > 0.98
    assert np.mean(result.consensus.label == truth[::3]) > 0.98
    assert result.consensus["item"].tolist() == table.task[::3].tolist()
    people = result.annotators.set_index("annotator")
    real = (table.label == truth).groupby(table.who).mean()[people.index]
    assert people.index[0] == "flo"
    assert real.between(people.low, people.high).all()
    assert (people.accuracy - real).abs().max() < 0.04
    assert "Weakest   flo" in str(result)


def test_a_reason_holds_the_other_answers_and_similar_rows_are_other_items(long):
    table, _, result = long
    worst = result.top(1).iloc[0]
    others = table[table.task == worst.task].drop(worst.position)
    assert worst.reason.startswith(f"by {worst.who}; {', '.join(others.who)} said")
    neighbours = table.task[result.similar([worst.position])["neighbour"]]
    assert neighbours.is_unique and len(neighbours) == 6 and worst.task not in set(neighbours)
    assert result.summary()["conflicting_rows"] == 0


def test_with_one_answer_an_item_the_annotator_is_found_by_name_and_helps():
    table, truth = crowd(each=1, n=600, apart=1.5)
    table = table.drop(columns="task").rename(columns={"who": "Worker_ID"})
    found, blind = audit(table, "label"), audit(table, "label", ignore=["Worker_ID"])
    ap = [average_precision_score(table.label != truth, r.rows.suspicion) for r in (found, blind)]
    assert ap[0] > ap[1] + 0.08
    assert "'Worker_ID' (found by its name)" in " ".join(str(found).split())
    assert blind.rows.equals(audit(table.drop(columns="Worker_ID"), "label").rows)
    with pytest.raises(AttributeError, match="no annotators"):
        _ = blind.consensus


@pytest.mark.parametrize("batches", [False, True])
def test_clean_labels_accuse_nobody(batches):
    table, _ = crowd(each=1, n=600, rates=[0] * 6, apart=1.5)
    if batches:  # each annotator was given one class
        table["who"] = table.label + (table.task % 2).astype(str)
    result = audit(table, "label", **NAMES)
    assert result.summary()["finding"] == "no evidence"
    blind = audit(table.drop(columns=["who", "task"]), "label")
    assert result.rows.flagged.sum() <= blind.rows.flagged.sum()
    assert (result.annotators.high == 1).all() and (result.annotators.pattern == "").all()
    assert result.consensus.label.tolist() == table.label.tolist()


def test_an_item_s_prior_is_untouched_by_its_own_answers():
    table, _ = crowd(apart=0, rates=[0] * 6)
    table["label"] = table.label.mask(np.arange(len(table)) % 3 == 0, "fox")
    assert not audit(table, "label", **NAMES).auditor.crowd_.has_features


def test_guessing_one_answer_for_all_and_an_exchange_are_told_apart():
    table, truth = crowd(each=5, rates=(0.05, 0.05, 0.05, 0, 0, 2 / 3))
    table.loc[table.who == "di", "label"] = "dog"
    swapped = table.label.replace({"cat": "fox", "fox": "cat"})
    table["label"] = table.label.mask(table.who == "ed", swapped)
    newcomer = table[:15:5].assign(who="new", label=np.where(truth[:15:5] == "cat", "dog", "cat"))
    people = audit(pd.concat([table, newcomer]), "label", **NAMES).annotators.set_index("annotator")
    assert people.pattern[people.pattern != ""].to_dict() == {
        "di": "always alike",
        "flo": "at random",
    }
    assert "cat -> fox" in people.confusions["ed"] and people.confusions["ann"] == ""
    assert people.high["new"] - people.low["new"] > 0.5 and people.confusions["new"] == ""


def test_answers_check_each_other_without_features(long, tmp_path):
    table, truth, _ = long
    result = audit(table[["task", "who", "label"]], "label", **NAMES)
    assert average_precision_score(table.label != truth, result.rows.suspicion) > 0.93
    assert "each other alone" in result.summary()["verdict"]
    assert len(result.conflicts) == len(result.similar([0])) == 0
    assert result.to_html(tmp_path / "page.html").exists()
    with pytest.raises(ValueError, match="No column is left"):
        audit(table[["task", "who", "label"]][::3], "label", **NAMES)


def test_alpha_is_that_of_krippendorff_s_worked_example():
    coders = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    cells = {f"c{n}": [None if x == "." else x for x in row] for n, row in enumerate(coders)}
    assert audit(cells, list(cells)).summary()["annotation"]["alpha"] == pytest.approx(
        0.743, abs=1e-3
    )


def test_a_repeated_answer_counts_once(long):
    table, _, result = long
    again = audit(pd.concat([table, *[table[table.who == "flo"]] * 4]), "label", **NAMES)
    assert again.rows.suspicion[: len(table)].tolist() == pytest.approx(
        result.rows.suspicion, abs=1e-4
    )
    assert again.summary()["annotation"]["alpha"] == result.summary()["annotation"]["alpha"]
    assert "repeat an annotator and an item" in again.notes[0]


def test_missing_names_missing_labels_and_a_single_annotator(long):
    table, truth, _ = long
    gaps = table.assign(
        who=table.who.mask(table.who > "d"), label=table.label.mask(table.task == 1000)
    )
    result = audit(gaps, "label", **NAMES)
    assert (
        result.annotators.annotator.isna().sum() == 1 and "no annotator's name" in result.notes[0]
    )
    assert result.consensus.loc[0, ["label", "answers"]].tolist() == [truth[0], 0]
    alone = audit(table[::3].assign(who="me"), "label", **NAMES)
    assert alone.annotators.annotator.tolist() == ["me"] and alone.rows.flagged.any()
    assert alone.summary()["annotation"]["alpha"] is None


def test_a_column_about_single_answers_is_no_feature(long):
    table, _, result = long
    timed = audit(table.assign(seconds=np.random.default_rng(0).random(900)), "label", **NAMES)
    assert timed.rows.equals(result.rows)
    assert list(timed.training_table()) == ["x", "y", "z", "task", "label", "confidence"]


def test_the_items_to_ask_again_are_the_unsure_ones(long):
    result = long[2]
    assert result.ask_again(5).confidence.max() < result.consensus.confidence.quantile(0.1)


def test_the_estimator_takes_the_same_information(long):
    table, _, result = long
    X = table[list("xyz")]
    auditor = RateReductionAuditor().fit(X, table.label, annotators=table.who, items=table.task)
    assert np.mean(auditor.flagged_ == result.rows.flagged) > 0.99
    assert auditor.annotators_.annotator[0] == "flo" and len(auditor.consensus_) == 300
    assert len(auditor.predict(X)) == 900
    assert not hasattr(auditor.fit(X, table.label), "consensus_")
    assert result.self_check()["recall"] > 0.8


def test_a_decision_settles_the_item_and_the_annotator_keeps_the_error(long):
    result = long[2]
    sheet = result.review_sheet().assign(decision="accept")
    again = audit(result.apply(sheet).table, "label", decisions=sheet, **NAMES)
    assert again.rows.flagged.sum() <= 2
    assert (again.consensus.confidence[sheet.row // 3] == 1).all()
    assert again.annotators.accuracy[0] == pytest.approx(result.annotators.accuracy[0], abs=0.03)


def test_a_wide_table_gives_the_results_of_the_long_one(long):
    table, _, result = long
    for frame in (widened(table), pl.from_pandas(widened(table))):
        wide = audit(frame, PEOPLE, ignore=["task"])
        pd.testing.assert_frame_equal(wide.annotators, result.annotators, check_dtype=False)
        assert wide.consensus.label.tolist() == result.consensus.label.tolist()
        worst = result.rows.suspicion.groupby(table.task).max()
        assert wide.rows["suspicion"].to_list() == pytest.approx(worst.tolist())
        assert wide.answers.flagged.sum() == result.rows.flagged.sum()


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".jsonl"])
def test_one_decision_corrects_every_answer_in_a_wide_row_and_no_gap(long, tmp_path, suffix):
    wide = widened(long[0])[:90]
    wide["bo"] = wide.bo.fillna("skip")
    path, fixed = tmp_path / f"wide{suffix}", tmp_path / f"fixed{suffix}"
    lines = {"lines": True, "orient": "records"} if suffix == ".jsonl" else {}
    kind = {".xlsx": "excel", ".jsonl": "json"}.get(suffix, suffix[1:])
    getattr(wide, f"to_{kind}")(path, index=False, **lines)
    options = {"missing_labels": ["skip"]}
    sheet = audit(path, PEOPLE, **options).review_sheet(top=12)
    sheet["decision"] = ["drop", "keep", "fox", *["accept"] * 9]
    for _ in range(2):  # its own output may be replaced
        changes = apply_decisions(path, sheet, output=fixed).changes

    wanted = wide.copy()
    chosen = [sheet.given_label[1], "fox", *sheet.suggested_label[3:]]
    for row, label in zip(sheet.row[1:], chosen, strict=True):
        wanted.loc[row, [p for p in PEOPLE if wide.loc[row, p] in CLASSES]] = label
    wanted = wanted.drop(sheet.row[0]).reset_index(drop=True)
    found = getattr(pd, f"read_{kind}")(fixed, **lines)
    assert found[PEOPLE].fillna("").equals(wanted[PEOPLE].fillna(""))
    assert changes.old_label.str.count(": ").eq(3).all()
    assert sorted(tmp_path.iterdir()) == [fixed, path]
    assert audit(fixed, PEOPLE, decisions=sheet, **options).summary()["trusted"] == 11


def test_a_wide_frame_of_numbers_with_gaps(long):
    table = long[0].assign(label=np.searchsorted(CLASSES, long[0].label))
    wide = widened(table).assign(full=table.label[::3].to_numpy())
    result = audit(wide, [*PEOPLE, "full"])
    assert result.classes.label.tolist() == [0, 1, 2]
    sheet = result.review_sheet(top=5).assign(decision="accept")
    fixed = result.apply(sheet).table
    assert fixed.dtypes.equals(wide.dtypes) and fixed.isna().equals(wide.isna())
    assert fixed.loc[sheet.row, [*PEOPLE, "full"]].nunique(axis=1).eq(1).all()


def test_an_export_with_several_annotations_in_a_task(long, tmp_path):
    table, _, result = long

    def annotation(row):
        answer = {"from_name": "kind", "type": "choices", "value": {"choices": [row.label]}}
        return {"completed_by": {"id": 1, "email": row.who}, "result": [answer]}

    tasks = [
        {
            "id": task,
            "data": rows[list("xyz")].iloc[0].to_dict(),
            "annotations": list(map(annotation, rows.itertuples())),
        }
        for task, rows in table.groupby("task")
    ]
    (path := tmp_path / "export.json").write_text(json.dumps(tasks))
    for source in (pd.DataFrame(tasks), path):
        nested = audit(source, "annotations.result.value.choices")
        pd.testing.assert_frame_equal(nested.annotators, result.annotators, check_dtype=False)
        assert nested.notes == []
    sheet = nested.review_sheet(top=1).assign(decision="accept")
    nested.apply(sheet, output=tmp_path / "fixed.json")
    for each in tasks[sheet.row[0]]["annotations"]:
        each["result"][0]["value"]["choices"] = [sheet.suggested_label[0]]
    assert json.loads((tmp_path / "fixed.json").read_text()) == tasks
    kept = nested.apply(sheet.assign(decision="keep")).changes
    assert kept.new_label.tolist() == sheet.given_label.tolist()


def test_the_command_line_writes_a_file_to_train_on(long, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    widened(long[0]).to_csv("wide.csv", index=False, na_rep="NA")
    words = ["audit", "wide.csv", *(word for name in PEOPLE for word in ("-l", name)), "-q"]
    files = ["--consensus=train.csv", "--annotators=people.csv", "--ask-again=again.csv"]
    run = CliRunner().invoke(cli, [*words, *files, "--sheet=review.csv"], catch_exceptions=False)
    assert "--label ann --label bo" in run.output
    train = pd.read_csv("train.csv")
    assert list(train) == ["task", "x", "y", "z", "label", "confidence"]
    assert train.label.tolist() == long[2].consensus.label.tolist()
    assert pd.read_csv("people.csv").annotator[0] == "flo" and len(pd.read_csv("again.csv")) == 100
    refused = CliRunner().invoke(cli, [*words, "--consensus=review.csv"])
    assert isinstance(refused.exception, FileExistsError)


@pytest.mark.parametrize(
    ("label", "options", "message"),
    [
        ("label", {"annotator": "whom"}, "Did you mean 'who'"),
        ("label", {"annotator": "who", "item": "who"}, "three different columns"),
        (["label", "who"], {"item": "task"}, "each row is an item"),
        ("label", {**NAMES, "auditor": RateReductionAuditor(method="plain")}, "calibrated"),
    ],
)
def test_refusals(long, label, options, message):
    with pytest.raises(ValueError, match=message):
        audit(long[0], label, **options)


def test_a_spot_check_of_columns_counts_rows_with_any_wrong_answer():
    wide = widened(crowd(n=120)[0])
    result = audit(wide, PEOPLE)
    sheet = result.spot_check(120)
    disputed = (wide[PEOPLE].nunique(axis=1) > 1).sum()
    for decision in ("keep", sheet["given_label"]):
        decided = sheet.assign(decision=decision)
        assert result.estimate_errors(decided)["count"] == disputed > 0
        assert len(result.apply(decided).changes) == disputed
    text = audit(wide, PEOPLE, decisions=decided).summary()["estimate_text"]
    assert "of the rows had a wrong answer" in text


@pytest.mark.parametrize("applied", [False, True])
def test_keep_makes_the_answer_shown_the_consensus(applied):
    wide = widened(crowd(n=120)[0])
    result = audit(wide, PEOPLE)
    sheet = result.review_sheet(top=5).assign(decision="keep")
    table = result.apply(sheet).table if applied else wide
    train = audit(table, PEOPLE, decisions=sheet[["key", "decision"]]).training_table()
    assert train.label[sheet.row].tolist() == sheet.given_label.tolist()


@pytest.mark.parametrize("shape", ["long", "wide"])
def test_decisions_that_are_not_applied_are_counted_and_dropped_items_left_out(shape):
    table = crowd(n=120)[0]
    table, label, names = (
        (table, "label", NAMES) if shape == "long" else (widened(table), PEOPLE, {})
    )
    result = audit(table, label, **names)
    sheet = result.review_sheet(top=len(table))
    tasks = sheet.task.unique()
    sheet["decision"] = np.where(sheet.task.isin(tasks[:5]), "drop", "")
    sheet.loc[sheet.task.isin(tasks[5:15]), "decision"] = "cat"
    again = audit(table, label, decisions=sheet, **names)
    assert set(again.training_table().task) == set(tasks[5:])
    assert len(again.ask_again(120)) == 115
    assert again.training_table().index.equals(again.consensus.index)
    assert f"drop or relabel {len(result.apply(sheet).changes)} rows" in " ".join(again.notes)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", ["long", "wide"])
def test_a_second_round_without_features(shape, tmp_path):
    table = crowd(n=120)[0]
    wide, table = widened(table)[PEOPLE], table[["task", "who", "label"]]
    table, label, names = (table, "label", NAMES) if shape == "long" else (wide, PEOPLE, {})
    result = audit(table, label, **names)
    sheet = result.review_sheet(top=10).assign(decision=["accept", "keep"] * 5)
    again = audit(result.apply(sheet).table, label, decisions=sheet, **names)
    assert again.rows.flagged.any() and not again.rows.flagged[sheet.row].any()
    page = again.to_html(tmp_path / "page.html").read_text("utf-8")
    assert "answers checked against each other" in page and "features supplied" not in page


@pytest.mark.parametrize("kind", ["number", "tags"])
def test_other_kinds_of_label_keep_the_annotator_out_and_say_so(long, kind):
    table = long[0]
    numbers = table.x + np.random.default_rng(0).normal(size=len(table))
    tags = table.label + np.where(table.x > 1, "|big", "") + np.where(table.y > 1, "|tall", "")
    result = audit(table.assign(label=numbers if kind == "number" else tags), "label", **NAMES)
    assert result.kind == kind and "only for class labels" in result.notes[0]
    assert result.columns.query("used")["column"].tolist() == ["x", "y", "z"]
