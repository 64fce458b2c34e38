"""Every kind of source gives the same rows, and takes the same corrections."""

import json
import re
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from labelaudit import apply_decisions
from labelaudit.io import table
from labelaudit.io.source import open_table
from labelaudit.review.keys import row_keys

N = 25
FRAME = pd.DataFrame(
    {
        "size": [np.nan, *np.arange(1, N) / 7],
        "count": np.arange(N),
        "note": [f"naïve {number}" for number in range(N)],
        "seen": np.arange(N) % 2 == 0,
        "label": ["cat", "dog", "owl", "cat", "dog"] * 5,
    }
)
KINDS = ["pandas", "polars", "pyarrow", "dask", "csv", "tsv", "xlsx", "parquet", "jsonl", "parts"]
NEEDS = {"xlsx": "openpyxl", "parquet": "pyarrow", "parts": "pyarrow", "dask": "dask.dataframe"}


def make(kind, folder):
    library = None
    if kind in (*NEEDS, "polars", "pyarrow"):
        library = pytest.importorskip(NEEDS.get(kind, kind))
    path = folder / f"data.{kind}"
    if kind == "parts":
        path.mkdir()
        (path / "_SUCCESS").touch()
        for number, rows in [(2, slice(10)), (9, slice(0)), (10, slice(10, None))]:
            FRAME[rows].to_parquet(path / f"part.{number}.parquet")
        return path
    made = {
        "pandas": FRAME.copy,
        "polars": lambda: library.from_pandas(FRAME),
        "pyarrow": lambda: library.table(FRAME),
        "dask": lambda: library.from_pandas(FRAME, npartitions=3),
        "csv": lambda: FRAME.to_csv(path, index=False),
        "tsv": lambda: FRAME.to_csv(path, index=False, sep="\t"),
        "xlsx": lambda: FRAME.to_excel(path, index=False),
        "parquet": lambda: FRAME.to_parquet(path, row_group_size=10),
        "jsonl": lambda: FRAME.to_json(path, orient="records", lines=True, double_precision=15),
    }[kind]()
    return path if made is None else made


@pytest.fixture(params=KINDS)
def source(request, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "CHUNK_ROWS", 7)
    return make(request.param, tmp_path)


def whole(source):
    opened = open_table(source)
    return opened.take(range(opened.n_rows))


def decide(source, decisions, label="label"):
    keys = row_keys(open_table(source), label, list(decisions), ["owl"] * len(decisions))
    return pd.DataFrame({"key": keys, "decision": list(decisions.values())})


def test_chunks_map_and_take_agree(source):
    opened = open_table(source)
    assert (opened.columns, opened.n_rows) == (list(FRAME), N)
    assert pd.concat(list(opened.chunks(["note"])))["note"].to_dict() == FRAME["note"].to_dict()
    pairs = opened.map(lambda rows, own: list(zip(rows["note"], own, strict=True)), np.arange(N))
    assert [pair for some in pairs for pair in some] == [(f"naïve {i}", i) for i in range(N)]
    assert opened.take([24, 3, 24])["note"].tolist() == ["naïve 24", "naïve 3", "naïve 24"]
    assert opened.take([]).shape == (0, 5)


def test_decisions_made_on_a_frame_fit_the_same_data_in_any_form(source, tmp_path):
    decisions = decide(FRAME, {1: "accept", 8: "drop", 9: "keep", 23: "dog"})
    output = tmp_path / f"fixed{source.suffix}" if hasattr(source, "suffix") else None
    before = whole(source)
    fixed, changes = apply_decisions(source, decisions, output=output)
    assert type(fixed) is type(source)
    expected = before.astype(object)
    expected.loc[[1, 23], "label"] = ["owl", "dog"]
    expected = expected.drop(8).reset_index(drop=True)
    pd.testing.assert_frame_equal(whole(fixed).astype(object), expected)
    pd.testing.assert_frame_equal(whole(source), before)
    assert changes[["row", "decision", "old_label", "new_label"]].to_numpy().tolist() == [
        [1, "accept", "dog", "owl"],
        [8, "drop", "cat", None],
        [23, "relabel", "cat", "dog"],
    ]


@pytest.mark.parametrize("kind", KINDS[:4])
def test_results_return_to_the_callers_library(kind, tmp_path):
    source = make(kind, tmp_path)
    result = open_table(source).like(pd.DataFrame({"x": np.arange(N), "y": [None] + ["a"] * 24}))
    assert type(result) is type(source)
    assert whole(result)["x"].tolist() == list(range(N))


@pytest.mark.parametrize(
    "index", [[5, 3, 5, 1], list("dcba"), pd.MultiIndex.from_product([["b", "a"], [1, 1]])]
)
@pytest.mark.parametrize("dtype", ["Int64", "category", "uint8", "float32", object])
def test_a_pandas_frame_keeps_its_index_and_types(index, dtype):
    frame = pd.DataFrame({0: list("wxyz"), "label": pd.Series([1, 2, 1, 2]).astype(dtype)})
    frame = frame.set_axis(index)
    fixed, _ = apply_decisions(frame, decide(frame, {0: "2", 1: "drop", 3: "label:7"}))
    assert fixed["label"].tolist() == [2, 1, 7]
    assert str(fixed["label"].dtype) == str(frame["label"].dtype)
    assert fixed.index.equals(frame.index[[0, 2, 3]])
    assert frame["label"].tolist() == [1, 2, 1, 2]
    assert (
        open_table(frame)
        .like(pd.DataFrame({"x": [0, 0]}), [3, 0])
        .index.equals(frame.index[[3, 0]])
    )


def test_arrow_types_and_large_integers_with_gaps_survive():
    pa = pytest.importorskip("pyarrow")
    big = 2**62 + 1
    frame = pa.table(
        {
            "n": pa.array([big, None, 1]),
            "vector": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.float32(), 2)),
            "when": pa.array([0, None, 1], pa.timestamp("s", "Asia/Seoul")),
            "label": pa.array(["a", "b", None]).dictionary_encode(),
        }
    )
    first = open_table(frame).take([0]).iloc[0]
    assert (first["n"], list(first["vector"]), first["when"].hour) == (big, [1, 2], 9)
    fixed, _ = apply_decisions(frame, decide(frame, {2: "a"}))
    assert fixed.schema == frame.schema
    assert fixed["label"].to_pylist() == ["a", "b", "a"]


def test_ordered_categories_keep_their_order_in_parquet(tmp_path):
    pytest.importorskip("pyarrow")
    labels = pd.Categorical(["high", "low", "high"], ["low", "mid", "high"], ordered=True)
    path, fixed = tmp_path / "data.parquet", tmp_path / "fixed.parquet"
    frame = pd.DataFrame({"x": [1, 2, 3], "label": labels}, index=[7, 3, 5])
    frame.to_parquet(path)
    apply_decisions(path, decide(path, {2: "low"}), output=fixed)
    frame.loc[5, "label"] = "low"
    pd.testing.assert_frame_equal(pd.read_parquet(fixed), frame)


def test_empty_dask_partitions():
    dd = pytest.importorskip("dask.dataframe")
    frame = dd.from_pandas(FRAME, npartitions=5)
    frame = frame[frame["count"] >= 12]
    fixed, _ = apply_decisions(frame, decide(frame, {0: "cat", 1: "drop"}))
    assert fixed.compute()["label"].head(2).to_dict() == {12: "cat", 14: "dog"}


def test_a_relabelled_row_moves_between_folders_named_for_the_label(tmp_path):
    pytest.importorskip("pyarrow")
    FRAME.to_parquet(tmp_path / "data", partition_cols=["label"], index=False)
    decisions = decide(tmp_path / "data", {0: "owl", 1: "drop"})
    apply_decisions(tmp_path / "data", decisions, output=tmp_path / "fixed")
    labels = pd.read_parquet(tmp_path / "fixed").set_index("count")["label"].to_dict()
    assert labels == {**FRAME["label"].drop(3).to_dict(), 0: "owl"}


def test_json_lines_change_in_one_value_only(tmp_path):
    lines = [
        '{ "n": 1.50, "inner": {"label": "cat"},"label" : "cat" }\r\n',
        "\n",
        '{"n": 1e2, "label": "owl", "late": "\\u00e9"}\n',
        '{"n": 3}',
    ]
    path = tmp_path / "data.jsonl"
    path.write_bytes("".join(lines).encode())
    apply_decisions(path, decide(path, {0: "owl", 2: "cat"}), output=tmp_path / "fixed.jsonl")
    lines[0] = lines[0].replace(': "cat" }', ': "owl" }')
    lines[3] = '{"n": 3, "label": "cat"}'
    assert (tmp_path / "fixed.jsonl").read_bytes().decode() == "".join(lines)


def test_json_keys_that_first_appear_late_are_columns(tmp_path, monkeypatch):
    monkeypatch.setattr("labelaudit.io.json_file.BLOCK_CHARS", 1)
    (tmp_path / "data.jsonl").write_text(json.dumps({"a": 1}) + "\n" + json.dumps({"b": 2}))
    chunks = open_table(tmp_path / "data.jsonl").chunks()
    assert [list(chunk) for chunk in chunks] == [["a", "b"], ["a", "b"]]


def workbook_with_formulas(path):
    """A titled table at B3 of the second sheet, with a shared formula and its stored results."""
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Notes", "none"])
    sheet = book.create_sheet("Data")
    sheet["B1"] = "Survey"
    for number, row in enumerate([["n", "label", "twice"], *([n, "cat", "=X"] for n in (1, 2, 3))]):
        for column, value in enumerate(row, 2):
            sheet.cell(number + 3, column, value)
    book.save(path)
    formulas = ['<f t="shared" ref="D4:D6" si="0">B4*2</f><v>2</v>']
    formulas += [f'<f t="shared" si="0"/><v>{value}</v>' for value in (4, 6)]
    with zipfile.ZipFile(path) as old:
        parts = {name: old.read(name).decode() for name in old.namelist()}
    with zipfile.ZipFile(path, "w") as new:
        for name, text in parts.items():
            new.writestr(name, re.sub(r"<f>X</f><v ?/?>(</v>)?", lambda _: formulas.pop(0), text))


def test_a_workbook_keeps_its_formulas_their_results_and_its_other_sheets(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    path, fixed = tmp_path / "data.xlsx", tmp_path / "fixed.xlsx"
    workbook_with_formulas(path)
    opened = open_table(path, expect="label")
    assert opened.places([0, 2]).tolist() == [4, 6]
    apply_decisions(path, decide(opened, {0: "drop", 2: "label:=<é>"}), output=fixed)
    rows = whole(open_table(fixed, sheet="Data")).to_numpy().tolist()
    assert rows == [[2, "cat", 4], [3, "=<é>", 6]]
    book = openpyxl.load_workbook(fixed)
    assert [book["Data"][cell].value for cell in ("B4", "D5", "D6")] == [None, "=B5*2", "=B6*2"]
    assert (book["Data"]["C6"].data_type, book["Sheet"]["A1"].value) == ("s", "Notes")


def test_a_workbook_without_formulas_has_no_gap_where_a_row_was_dropped(tmp_path):
    path = make("xlsx", tmp_path)
    apply_decisions(path, decide(path, {3: "drop"}), output=tmp_path / "fixed.xlsx")
    fixed = pd.read_excel(tmp_path / "fixed.xlsx", engine="openpyxl")
    assert fixed["count"].tolist() == [0, 1, 2, *range(4, N)]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.xlsx", "not a whole xlsx"),
        ("a.parquet", "not a whole Parquet"),
        ("a.jsonl", "line 1 is not JSON Lines"),
        ("a.xls", "Cannot read .xls"),
    ],
)
def test_a_file_that_is_not_what_its_name_says(tmp_path, name, message):
    pytest.importorskip(NEEDS.get(name[2:], "json"))
    (tmp_path / name).write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match=message):
        open_table(tmp_path / name)


@pytest.mark.parametrize(("name", "module", "extra"), [("a.xlsx", "openpyxl", "excel")])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, name, module, extra):
    (tmp_path / name).touch()
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=re.escape(f'pip install ".[{extra}]"')):
        open_table(tmp_path / name)


def test_a_misspelt_column_gets_the_nearest_names():
    assert open_table(FRAME).column(" LABEL") == "label"
    with pytest.raises(ValueError, match=r"no column 'lable'\. Did you mean 'label'"):
        open_table(FRAME).column("lable")
