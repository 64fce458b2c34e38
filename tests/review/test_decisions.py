"""What a reviewer typed is what is written, however the sheet was saved."""

from pathlib import Path

import pandas as pd
import pytest

from labelaudit import apply_decisions
from labelaudit.io.source import open_table
from labelaudit.review.sheets import check_sheet, review_sheet, write_sheet

WORDS = {
    "cp949": ("고양이", "개", "여우"),
    "cp932": ("猫", "犬", "狐"),
    "gbk": ("猫", "狗", "狐狸"),
    "cp1250": ("kůň", "żółw", "kočka"),
    "cp1251": ("да", "нет", "кот"),
    "mac_roman": ("façade", "été", "Größe"),
}


def table_of(*labels, note="x"):
    return pd.DataFrame({"n": range(len(labels)), "note": note, "label": labels})


def sheet_for(source, decision, **options):
    """A sheet about the first row, for which the second row's label is suggested."""
    table = open_table(source, **options)
    given, suggested = table.take([0, 1])["label"].tolist()
    columns = {"given_label": given, "suggested_label": suggested, "suspicion": 0.95, "reason": ""}
    return review_sheet(table, "label", pd.DataFrame([columns])).assign(decision=decision)


def new_label(source, sheet, **options):
    return apply_decisions(source, sheet, **options).changes["new_label"].item()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "review.csv"


@pytest.mark.parametrize("encoding", WORDS)
def test_a_sheet_saved_in_a_code_page_gives_the_typed_label(path, encoding):
    first, second, new = WORDS[encoding]
    labelled, noted = table_of(first, second), table_of("a", "b", note=f"{first} {second}")
    for table, decision, label in [
        (labelled, "accept", second),
        (labelled, second, second),
        (labelled, f"label:{new}", new),
        (noted, f"label:{new}", new),
        (table_of("a", "b", new), new, new),
    ]:
        sheet_for(table, decision).to_csv(path, index=False, encoding=encoding)
        assert new_label(table, path) == label
        with pytest.raises(FileExistsError, match="holds decisions"):
            check_sheet(path)


def test_a_new_label_in_an_unknown_code_page_is_never_garbled(path, tmp_path):
    data = tmp_path / "data.csv"
    table_of("a", "b").to_csv(data, index=False)
    sheet_for(data, "label:狐狸").to_csv(path, index=False, encoding="gbk")
    with pytest.raises(ValueError, match=r"line 2: .* Save the sheet as"):
        apply_decisions(data, path)
    assert new_label(data, path, encoding="gbk") == "狐狸"
    sheet_for(data, "label:café").to_csv(path, index=False, encoding="cp1252")
    assert new_label(data, path) == "café"


def test_a_label_that_its_code_page_could_not_hold_is_refused(path):
    table = table_of("고양이", "개")
    sheet_for(table, "accept").to_csv(path, index=False, encoding="cp1252", errors="replace")
    assert new_label(table, path) == "개"
    sheet_for(table, "label:여우").to_csv(path, index=False, encoding="cp1252", errors="replace")
    with pytest.raises(ValueError, match="Save the sheet as"):
        apply_decisions(table, path)


@pytest.mark.parametrize("typed", ["n/a", "#N/A", "null", "NaN"])
def test_a_gap_as_a_decision_is_not_the_label_none(path, typed):
    table = table_of("Severe", "Mild", "None")
    sheet_for(table, typed).to_csv(path, index=False)
    with pytest.raises(ValueError, match="is not keep, accept, drop or a label"):
        apply_decisions(table, path)


@pytest.mark.parametrize(
    ("labels", "typed", "written"),
    [
        (("010", "007"), "label:7", "7"),
        (("2.5", "1.10"), "label:1.1", "1.1"),
        (("c", "a"), "label:A", "A"),
        (("c", "a"), "Label: a ", "a"),
        (("010", "007"), "7", "007"),  # as a spreadsheet leaves 007
        (("2.0", "1.0"), "label:1", "1.0"),
        (("2", "1", "1", "1.0"), "1", "1"),
        ((10, 7), "label:007", 7),
        ((False, True), "label:true", True),
    ],
)
def test_a_prefixed_label_is_taken_as_typed(labels, typed, written):
    table = table_of(*labels)
    assert new_label(table, sheet_for(table, typed)) == written


def test_a_version_1_sheet_matches_prefixed_labels_as_it_did():
    stored = Path(__file__).parents[1] / "released" / "stored"
    sheet = pd.read_csv(stored / "download-v1.csv")[:1]
    typed = ("label:1", "label:DOG")
    labels = [new_label(stored / "data.csv", sheet.assign(decision=text)) for text in typed]
    assert labels == ["01", "dog"]


@pytest.mark.parametrize("shown", ["Cat", "wolf"])
def test_an_edited_suggestion_is_not_accepted_in_its_place(shown):
    table = table_of("fox", "dog", "cat")
    with pytest.raises(ValueError, match="suggested_label was changed"):
        apply_decisions(table, sheet_for(table, "accept").assign(suggested_label=shown))


@pytest.mark.parametrize(("label", "shown"), [("True", "WAHR"), ("3-4", "04. Mrz"), ("None", "")])
def test_a_suggestion_that_a_spreadsheet_rewrote_is_accepted(label, shown):
    table = table_of("x", label)
    assert new_label(table, sheet_for(table, "accept").assign(suggested_label=shown)) == label


def test_the_decision_cells_of_a_workbook_are_text(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    table = table_of("1", "01")
    write_sheet(tmp_path / "review.xlsx", open_table(table), sheet_for(table, ""))
    page = openpyxl.load_workbook(tmp_path / "review.xlsx").active
    assert (page["E1"].value, page["E2"].number_format) == ("decision", "@")


@pytest.mark.parametrize(("sep", "decimal"), [(";", ","), (",", ".")])
def test_a_csv_sheet_is_written_as_the_data_was(path, tmp_path, sep, decimal):
    data = tmp_path / "data.csv"
    table_of("a", "b").to_csv(data, sep=sep, index=False)
    write_sheet(path, open_table(data), sheet_for(data, "accept"))
    assert pd.read_csv(path, sep=sep, decimal=decimal)["suspicion"].tolist() == [0.95]
    assert new_label(data, path) == "b"
