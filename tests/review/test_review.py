"""From a review sheet, through a spreadsheet, to a corrected file and a second audit."""

import csv
import errno
import os

import numpy as np
import pandas as pd
import pytest

from labelaudit import apply_decisions
from labelaudit.io.atomic import atomic_path
from labelaudit.io.export import write_frame
from labelaudit.io.source import open_table
from labelaudit.review.earlier import decided_rows
from labelaudit.review.keys import row_keys
from labelaudit.review.sheets import check_sheet, review_sheet, write_sheet

LABELS = ["01", "1", "NA", "Big Cat", "=1+1"]
LINES = [f"{n:03},{n}.50,{LABELS[n % 5]}\n" for n in range(30)]
RESULTS = pd.DataFrame(
    {
        "given_label": ["Big Cat", "=1+1", "NA"],
        "suggested_label": ["01", "NA", "=1+1"],
        "suspicion": [0.9, 0.8, 0.7],
        "reason": ["@size", "<b>x</b>", "-2+3"],
    },
    index=[13, 4, 22],
)


@pytest.fixture
def data(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("key,size,label\n" + "".join(LINES))
    return path


def sheet_with(data, *decisions):
    sheet = review_sheet(open_table(data), "label", RESULTS)
    return sheet.assign(decision=[*decisions, "", "", ""][:3])


def write(path, data, results):
    table = open_table(data)
    check_sheet(path)
    write_sheet(path, table, review_sheet(table, "label", results))


def new_labels(data, decisions):
    changes = apply_decisions(data, decisions).changes
    return dict(zip(changes["row"], changes["new_label"], strict=True))


def test_the_sheet_is_worst_first_with_places_data_and_no_decisions(data):
    sheet = review_sheet(open_table(data), "label", RESULTS)
    assert list(sheet) == [
        *("rank", "row", "line", "given_label", "suggested_label", "decision", "suspicion"),
        *("reason", "key (data)", "size", "key"),
    ]
    assert sheet.iloc[0, :-1].tolist() == [
        1,
        13,
        15,
        "Big Cat",
        "01",
        "",
        0.9,
        "@size",
        "013",
        "13.50",
    ]


def test_text_stays_text_in_csv(data, tmp_path):
    write(tmp_path / "review.csv", data, RESULTS)
    sheet = pd.read_csv(tmp_path / "review.csv", dtype=str, keep_default_na=False)
    assert sheet["given_label"].tolist() == ["Big Cat", "'=1+1", "NA"]
    assert sheet["reason"].tolist() == ["'@size", "<b>x</b>", "'-2+3"]


def test_an_xlsx_sheet_holds_no_formula_and_can_be_applied(data, tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    path = tmp_path / "review.xlsx"
    write(path, data, RESULTS)
    book = openpyxl.load_workbook(path)
    assert (book.active["D3"].value, book.active["D3"].data_type) == ("=1+1", "s")
    book.active["F2"], book.active["F4"] = "accept", "Accept "
    book.save(path)
    assert new_labels(data, path) == {13: "01", 22: "=1+1"}


@pytest.mark.parametrize(("sep", "encoding"), [(";", "cp1252"), ("\t", "utf-16"), (",", "utf-8")])
def test_a_sheet_that_was_sorted_and_saved_with_mangled_numbers(data, tmp_path, sep, encoding):
    sheet = sheet_with(data, "ACCEPT", " drop", "big  cat").sort_values("row").iloc[:, ::-1]
    sheet = sheet.assign(size="1,35E+01", suggested_label=["NA", "1", "2"], notes="é")
    sheet.rename(columns=str.title).to_csv(tmp_path / "r.csv", sep=sep, encoding=encoding)
    apply_decisions(data, tmp_path / "r.csv", output=tmp_path / "f.csv", log=tmp_path / "log.csv")
    lines = [*LINES[:4], *LINES[5:13], "013,13.50,01\n", *LINES[14:22], "022,22.50,Big Cat\n"]
    assert (tmp_path / "f.csv").read_text() == "key,size,label\n" + "".join(lines + LINES[23:])
    assert list(csv.reader((tmp_path / "log.csv").read_text().splitlines())) == [
        ["row", "line", "decision", "old_label", "new_label"],
        ["4", "6", "drop", "'=1+1", ""],
        ["13", "15", "accept", "Big Cat", "01"],
        ["22", "24", "relabel", "NA", "Big Cat"],
    ]


@pytest.mark.parametrize(
    ("typed", "label"),
    [
        *[("01", "01"), ("'01", "01"), ("label:1", "1"), ("NA", "NA"), ("'=1+1", "=1+1")],
        *[("label:owl", "owl"), ("action:accept", "01"), ("action:drop", None)],
    ],
)
def test_what_can_be_typed(data, typed, label):
    assert new_labels(data, sheet_with(data, typed)) == {13: label}


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("acept", "row 0: 'acept' is not .* Did you mean 'accept'"),
        ("1", "Write label:01 or label:1"),
        ("label:", "missing"),
        ("action:cat", "not an action"),
    ],
)
def test_what_is_unclear_is_refused(data, typed, message):
    with pytest.raises(ValueError, match=message):
        apply_decisions(data, sheet_with(data, typed))


def test_a_label_that_is_also_an_action_needs_a_prefix():
    frame = pd.DataFrame({"x": [1, 2], "label": ["accept", "reject"]})
    key = row_keys(open_table(frame), "label", [1], ["reject"])
    with pytest.raises(ValueError, match="action:accept or label:accept"):
        apply_decisions(frame, pd.DataFrame({"key": key, "decision": "accept"}))
    assert new_labels(frame, pd.DataFrame({"key": key, "decision": "label:accept"})) == {
        1: "accept"
    }


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda s: s.assign(key=s["key"].str[:30]), "key is missing or damaged"),
        (lambda s: s.assign(key=s["key"].str.replace("la2", "la3")), "version 3; upgrade"),
        (lambda s: s.assign(key=s["key"][::-1].to_numpy()), "only some of the columns sorted"),
        (lambda s: s.assign(suggested_label="NA"), "suggested_label was changed"),
        (lambda s: s.drop(columns="decision"), "not a review sheet"),
        (lambda s: pd.concat([s, s.assign(decision="drop")]), "two different decisions"),
    ],
)
def test_a_damaged_sheet_is_refused(data, damage, message):
    with pytest.raises(ValueError, match=message):
        apply_decisions(data, damage(sheet_with(data, "accept")))


def test_a_sheet_without_rows_changes_nothing(data, tmp_path):
    write(tmp_path / "review.csv", data, RESULTS[:0])
    apply_decisions(data, tmp_path / "review.csv", output=tmp_path / "fixed.csv")
    assert (tmp_path / "fixed.csv").read_bytes() == data.read_bytes()
    assert not decided_rows(open_table(data), "label", tmp_path / "review.csv").trusted.any()


def test_a_later_sheet_overrules_an_earlier_one_and_that_is_reported(data):
    sheets = [sheet_with(data, "drop", "drop"), sheet_with(data, "keep")]
    with pytest.warns(UserWarning, match="disagree.*row 13, 'keep' .* over 'drop'"):
        assert new_labels(data, sheets) == {4: None}


@pytest.mark.filterwarnings("error")
def test_reviewers_who_mean_the_same_do_not_disagree(data):
    sheets = [sheet_with(data, "accept", "keep"), sheet_with(data, "label:01", "'=1+1")]
    assert new_labels(data, sheets) == {13: "01"}


@pytest.mark.parametrize("row", [0, 4, 9, 13, 29])
@pytest.mark.parametrize("new", [["x,1,NA\n"], [], ["x,1,NA\n", None]], ids=["edit", "cut", "add"])
def test_changed_data_is_refused_with_the_first_row_that_differs(data, tmp_path, row, new):
    sheet = sheet_with(data, "accept")
    lines = [*LINES[:row], *(line or LINES[row] for line in new), *LINES[row + 1 :]]
    data.write_text("key,size,label\n" + "".join(lines))
    with pytest.raises(ValueError, match=rf"first row that differs is row {row}( \(line \d+\))?\."):
        apply_decisions(data, sheet, output=tmp_path / "fixed.csv")
    assert list(tmp_path.iterdir()) == [data]


def test_many_changes_are_narrowed_down_to_the_rows_between_two_keys(data):
    opened = open_table(data)
    sheet = sheet_with(opened, "accept")
    data.write_text(data.read_text().replace(",7.50", ",7").replace(",9.50", ",9"))
    with pytest.raises(ValueError, match=r"row 5 \(line 7\) or a later one, up to row 13"):
        apply_decisions(opened, sheet)


def test_confirmed_rows_are_found_in_the_original_and_in_the_corrected_file(data, tmp_path):
    sheet = sheet_with(data, "accept", "drop", "keep")
    apply_decisions(data, sheet, output=tmp_path / "fixed.csv")
    shuffled = pd.read_csv(tmp_path / "fixed.csv", dtype=str, keep_default_na=False)[::-1]
    for source, expected in [
        (data, [[22], [4, 13]]),
        (tmp_path / "fixed.csv", [[12, 21], []]),
        (shuffled, [[7, 16], []]),
    ]:
        found = decided_rows(open_table(source), "label", sheet)
        assert [np.flatnonzero(mask).tolist() for mask in found[:2]] == expected
    with pytest.raises(ValueError, match="No row of the earlier decisions"):
        decided_rows(open_table(shuffled.assign(size=0)), "label", sheet)


def test_each_decided_row_tells_its_action_and_its_labels_then_and_now(data, tmp_path):
    sheet = sheet_with(data, "accept", "drop", "keep")
    fixed, _ = apply_decisions(data, sheet)
    assert decided_rows(open_table(data), "label", sheet).rows == [
        (4, "drop", None, "=1+1"),
        (13, "accept", "01", "Big Cat"),
        (22, "keep", "NA", "NA"),
    ]
    assert decided_rows(open_table(fixed), "label", sheet).rows == [
        (12, "accept", "01", "Big Cat"),
        (21, "keep", "NA", "NA"),
    ]


def test_a_row_is_not_trusted_until_its_label_is_spelt_as_decided():
    frame = pd.DataFrame({"x": [0, 1], "label": ["1", "01"]})
    keys = row_keys(open_table(frame), "label", [0], ["01"])
    decisions = pd.DataFrame({"key": keys, "decision": "accept"})
    assert decided_rows(open_table(frame), "label", decisions).settled.tolist() == [1, 0]


def test_a_decision_about_one_of_several_identical_rows_stays_with_that_row():
    frame = pd.DataFrame({"x": [0, 1, 1, 1], "label": list("abbb")})
    keys = row_keys(open_table(frame), "label", [0, 2], "aa")
    decisions = pd.DataFrame({"key": keys, "decision": ["drop", "keep"]})
    fixed, _ = apply_decisions(frame, decisions)
    assert decided_rows(open_table(fixed), "label", decisions).trusted.tolist() == [0, 1, 0]


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_no_input_is_overwritten(data, tmp_path, link):
    sheet = tmp_path / "review.csv"
    sheet_with(data, "drop").to_csv(sheet)
    for source in (data, sheet):
        before, target = source.read_bytes(), tmp_path / f"to-{source.name}" if link else source
        if link:
            link(source, target)
        for option in ("output", "log"):
            with pytest.raises(ValueError, match="would change the input"):
                apply_decisions(data, sheet, **{option: target})
        assert source.read_bytes() == before


def test_a_new_sheet_replaces_an_unused_one_but_never_decisions(data, tmp_path):
    path = tmp_path / "review.csv"
    for _ in range(2):
        write(path, data, RESULTS)
    sheet_with(data, "keep").to_csv(path)
    with pytest.raises(FileExistsError, match="holds decisions"):
        write(path, data, RESULTS)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "disk full")])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(data, tmp_path, failure):
    before = data.read_bytes()
    with pytest.raises(type(failure)), atomic_path(data) as draft:
        draft.write_text("half")
        raise failure
    assert (list(tmp_path.iterdir()), data.read_bytes()) == ([data], before)


def test_a_replaced_file_keeps_its_permissions(data):
    data.chmod(0o600)
    write_frame(RESULTS, data)
    assert data.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet", "jsonl"])
def test_results_are_written_in_the_format_of_the_extension(tmp_path, suffix):
    pytest.importorskip({"xlsx": "openpyxl", "parquet": "pyarrow"}.get(suffix, "json"))
    texts = ["-1.5", "a\nb,c", "고양이"]
    write_frame(pd.DataFrame({"a": texts, "b": [1, "x", 2]}), tmp_path / f"rows.{suffix}")
    rows = open_table(tmp_path / f"rows.{suffix}").take([0, 1, 2]).astype(str)
    assert rows.to_dict("list") == {"a": texts, "b": ["1", "x", "2"]}
