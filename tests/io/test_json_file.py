"""JSON arrays, nested fields, and the exports of annotation tools."""

import gzip
import json
from copy import deepcopy

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from labelaudit import apply_decisions, audit
from labelaudit.io import json_file, json_text
from labelaudit.io.correcting import write_corrected
from labelaudit.io.source import open_table

WORDS = {
    "billing": ["invoice", "refund", "charge", "receipt"],
    "shipping": ["parcel", "courier", "late", "box"],
    "login": ["password", "locked", "reset", "code"],
}
TRUTH = list(WORDS) * 30
GIVEN = ["shipping", *TRUTH[1:]]
_rng = np.random.default_rng(0)
TEXTS = [" ".join(["about my", *_rng.choice(WORDS[topic], 6)]) for topic in TRUTH]
CHOICES = "annotations.result.value.choices"


def choice(label, question="topic"):
    value = {"choices": [label]}
    return {"value": value, "from_name": question, "to_name": "text", "type": "choices"}


def annotation(*results, by=1, cancelled=False):
    return {"id": 5, "completed_by": by, "result": list(results), "was_cancelled": cancelled}


def label_studio(n, label):
    return {
        "id": n,
        "annotations": [annotation(choice(label), by=n % 2) | {"lead_time": n / 7}],
        "predictions": [{"score": 0.5, "result": [choice(GIVEN[n])]}],
        "data": {"text": TEXTS[n]},
        "created_at": f"2024-03-01T10:{n % 60:02}:00Z",
    }


def label_studio_min(n, label):
    own = {"annotator": n % 2, "annotation_id": n, "lead_time": n / 7}
    return {"text": TEXTS[n], "id": n, "topic": label} | own


def doccano(n, label):
    return {"id": n, "text": TEXTS[n], "label": [label], "Comments": []}


def prodigy(n, label):
    own = {"_input_hash": -n, "_task_hash": n * 977, "_annotator_id": "a", "answer": "accept"}
    options = [{"id": topic, "text": topic} for topic in WORDS]
    return {"text": TEXTS[n], "options": options, "accept": [label]} | own


def argilla(n, label):
    return {
        "id": f"r{n}",
        "fields": {"text": TEXTS[n]},
        "metadata": {},
        "suggestions": {"topic": {"value": GIVEN[n], "score": None, "agent": "m"}},
        "responses": {"topic": [{"value": label, "user_id": "u1"}]},
        "status": "completed",
        "_server_id": f"s{n}",
    }


def argilla_flat(n, label):
    answers = {"topic.responses": [label] * (1 + n % 2), "topic.suggestion": GIVEN[n]}
    return {"id": f"r{n}", "status": "completed", "_server_id": f"s{n}", "text": TEXTS[n]} | answers


EXPORTS = {
    label_studio: (CHOICES, "data.text"),
    label_studio_min: ("topic", "text"),
    doccano: ("label", "text"),
    prodigy: ("accept", "text"),
    argilla: ("responses.topic.value", "fields.text"),
    argilla_flat: ("topic.responses", "text"),
}
WRITERS = {
    "a.json": json.dumps,
    "indented.json": lambda rows: json.dumps(rows, indent=2) + "\n",
    "a.jsonl": lambda rows: "".join(json.dumps(row) + "\n" for row in rows),
}


def export(make, labels=GIVEN):
    return [make(n, label) for n, label in enumerate(labels) if label]


def saved(folder, rows, name="a.json"):
    (folder / name).write_text(WRITERS[name](rows))
    return folder / name


def corrected(table, column, edits):
    draft = table.path.with_name(f"fixed-{table.name}")
    write_corrected(table, draft, column, edits)
    return json.loads(draft.read_text())


def column(table, name):
    return [None if pd.isna(x) else x for x in table.take(range(table.n_rows))[name]]


def decisions(result):
    sheet = result.review_sheet(top=len(GIVEN))
    sheet = sheet if isinstance(sheet, pd.DataFrame) else sheet.to_pandas()
    return sheet.assign(decision=sheet["row"].map({0: "accept", 1: "drop", 5: "label:other"}))


FIXED = ["billing", None, *TRUTH[2:5], "other", *TRUTH[6:]]


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("make", EXPORTS)
def test_an_export_is_audited_as_saved_and_comes_back_in_its_shape(tmp_path, make, name):
    label, text = EXPORTS[make]
    path = saved(tmp_path, export(make), name)
    table = open_table(path, expect=label)
    assert set(table.columns) - set(table.bookkeeping) - {label} == {text}
    result = audit(path, label, ignore=set(table.bookkeeping) - {label})
    assert result.top(1).index.tolist() == [0]
    fixed = apply_decisions(path, decisions(result), output=tmp_path / f"fixed-{name}").table
    assert fixed.read_text() == WRITERS[name](export(make, FIXED))


@pytest.mark.parametrize("make", EXPORTS)
def test_only_the_text_of_an_export_is_a_feature_by_default(tmp_path, make):
    label, text = EXPORTS[make]
    result = audit(saved(tmp_path, export(make)), label)
    assert result.columns.query("used")["column"].tolist() == [text]
    assert result.top(1).index.tolist() == [0]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
@pytest.mark.parametrize("make", [label_studio, doccano, argilla_flat])
def test_a_frame_of_an_export_is_corrected_in_its_shape(library, make):
    rows = export(make)
    frame = library(deepcopy(rows))
    fixed = apply_decisions(frame, decisions(audit(frame, EXPORTS[make][0]))).table
    for table, expected in [(fixed, export(make, FIXED)), (frame, rows)]:
        assert type(table) is type(frame)
        assert pa.table(table).select(list(rows[0])).to_pylist() == expected


@pytest.mark.parametrize(("make", "name"), [(label_studio, "annotations"), (argilla, "label")])
def test_nested_fields_are_offered_as_the_label(tmp_path, make, name):
    for source in (saved(tmp_path, export(make)), pd.DataFrame(export(make))):
        with pytest.raises(ValueError, match=rf"could be the label: '{EXPORTS[make][0]}'\.$"):
            audit(source, name)


def test_a_record_is_ignored_with_all_its_fields(tmp_path):
    rows = [row | {"meta": {"a": n, "b": {"c": n}}} for n, row in enumerate(export(prodigy))]
    roles = audit(saved(tmp_path, rows), "accept", ignore=["meta", "options"]).columns
    assert roles.query("role == 'ignored'")["column"].tolist()[:2] == ["meta.a", "meta.b.c"]


@pytest.mark.parametrize(
    "names", [["id", "Comments"], ["fields", "responses", "x"], ["id", "data", "annotations", "x"]]
)
def test_ordinary_columns_are_no_bookkeeping(names):
    assert open_table(pd.DataFrame(columns=[*names, "label"])).bookkeeping == []


def test_records_stay_whole_beside_a_plain_label(tmp_path):
    path = saved(tmp_path, [{"meta": {"a": 1}, "label": x} for x in "ab"], "a.jsonl")
    assert open_table(path, expect="label").columns == ["meta", "label"]


def test_tasks_with_no_annotation_or_with_several(tmp_path):
    remark = {"value": {"text": ["odd"]}, "from_name": "why", "type": "textarea"}
    annotations = [
        [annotation(remark, choice("a")), annotation(choice("a"), by=2)],
        [annotation(choice("a")), annotation(choice("b"), by=2)],
        [],
        [annotation(choice("a"), cancelled=True), annotation(choice("b"))],
    ]
    rows = [{"id": n, "data": {"text": "x"}, "annotations": x} for n, x in enumerate(annotations)]
    table = open_table(saved(tmp_path, rows), expect=CHOICES)
    assert column(table, CHOICES) == ["a", None, None, "b"]
    assert column(table, "annotations.completed_by") == ["1, 2", "1, 2", None, "1"]
    assert "differing answers" in table.notes[0]
    rows[0]["annotations"] = [annotation(remark, choice("c")), annotation(choice("c"), by=2)]
    rows[3]["annotations"][1] = annotation(choice("c"))
    assert corrected(table, CHOICES, {0: "c", 3: "c"}) == rows
    assert table.answers(CHOICES).to_numpy()[2:].tolist() == [[1, 1, "a"], [1, 2, "b"], [3, 1, "b"]]
    settled = [annotation(choice("c")), annotation(choice("c"), by=2)]
    assert corrected(table, CHOICES, {1: "c"})[1]["annotations"] == settled
    with pytest.raises(ValueError, match=r"record 3: .*no annotation"):
        corrected(table, CHOICES, {2: "c"})


def test_one_of_several_questions_is_named(tmp_path):
    def task(topic, tone):
        both = annotation(choice(topic), choice(tone, "tone"))
        return {"id": 1, "data": {"text": "x"}, "annotations": [both]}

    path = saved(tmp_path, [task("a", "calm"), task("b", "angry")])
    with pytest.raises(ValueError, match=r"Name 'annotations\.tone' or 'annotations\.topic'"):
        open_table(path, expect=CHOICES)
    table = open_table(path, expect="annotations.tone")
    assert corrected(table, "annotations.tone", {1: "calm"}) == [task(x, "calm") for x in "ab"]


def test_a_label_that_prodigy_rejected_is_none(tmp_path):
    own = {"_input_hash": 1, "_task_hash": 2, "text": "x", "label": "a"}
    path = saved(tmp_path, [own | {"answer": x} for x in ("accept", "reject", "ignore")], "a.jsonl")
    table = open_table(path, expect="label")
    assert column(table, "label") == ["a", None, None]
    assert column(open_table(table, expect="label", version=1), "label") == ["a"] * 3
    with pytest.raises(ValueError, match=r"line 2: .*not 'accept'"):
        corrected(table, "label", {1: "b"})


def test_a_row_without_a_label_gets_one_in_the_usual_shape(tmp_path):
    rows = [{"y": {"z": [1]}}, {"y": {"z": []}}, {"y": {}}, {"y": None}, {"x": 0}]
    table = open_table(saved(tmp_path, rows), expect="y.z")
    fixed = corrected(table, "y.z", dict.fromkeys(range(5), 2))
    assert fixed == [row | {"y": {"z": [2]}} for row in rows]


@pytest.mark.parametrize("odd", ["1", 1.0, "unsure"])
def test_a_mostly_numeric_label_stays_a_number(tmp_path, odd):
    labels = [list(WORDS).index(label) for label in GIVEN]
    labels[10:30:3] = [odd] * 7
    path = saved(tmp_path, [{"text": x, "y": y} for x, y in zip(TEXTS, labels, strict=True)])
    sheet = audit(path, "y").review_sheet(top=90)
    sheet["decision"] = sheet["row"].map({0: "0", 2: "1", 3: "label:7"})
    fixed = apply_decisions(path, sheet, output=tmp_path / "fixed.json").table
    assert [repr(row["y"]) for row in json.loads(fixed.read_text())[:4]] == ["0", "1", "1", "7"]


@pytest.mark.parametrize("block", [1, 7, 10_000])
def test_an_array_is_read_in_blocks_and_through_gzip(tmp_path, monkeypatch, block):
    for module in (json_file, json_text):
        monkeypatch.setattr(module, "BLOCK_CHARS", block)
    text = ' [ {"a": "],{", "y": 1} ,\r\n{"y": 2, "late": 1.50}\t,{"y": 3}]\n'
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(text.encode()))
    table = open_table(tmp_path / "a.json.gz")
    assert (table.columns, column(table, "y")) == (["a", "y", "late"], [1, 2, 3])
    write_corrected(table, tmp_path / "b.json.gz", "y", {0: None, 1: 9})
    fixed = gzip.decompress((tmp_path / "b.json.gz").read_bytes())
    assert fixed == b' [ {"y": 9, "late": 1.50}\t,{"y": 3}]\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[]", "is empty"),
        ("[1, 2]", "record 1: .*not an object"),
        ('[{"y": 1}, {"y": 2}', "record 3: .*ends too soon"),
        ('[{"y": 1} {"y": 2}]', "record 2: .*',' is missing"),
        ('[{"y": 1},]', "record 2: .*Expecting value"),
        ('[{"y": 1}]\n[{"y": 2}]', "more text after the end"),
        ('{"y": {"0": 1, "1": 2}}', "single JSON object"),
        ('{"rows": [{"y": 1}, {"y": 2}]}', "single JSON object"),
        ('{\n  "rows": []\n}', "as an array of objects"),
        ('[{"a.b": 1, "a": {"b": 2}, "y": [1]}, {"y": [2]}]', r"Two fields have the name 'a\.b'"),
    ],
)
def test_other_json_is_named(tmp_path, text, message):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        open_table(tmp_path / "a.json", expect="y")


@pytest.mark.parametrize("row", [0, 1])
def test_the_check_covers_fields_that_are_no_columns(tmp_path, monkeypatch, row):
    table = open_table(saved(tmp_path, export(label_studio)), expect=CHOICES)
    write = type(table).copy_to

    def faulty(self, draft, *arguments):
        write(self, draft, *arguments)
        rows = json.loads(draft.read_text())
        rows[row]["predictions"][0]["score"] = 1
        draft.write_text(json.dumps(rows))

    monkeypatch.setattr(type(table), "copy_to", faulty)
    with pytest.raises(ValueError, match=f"record {row + 1} would change outside its label"):
        corrected(table, CHOICES, {0: "login"})
