"""Nothing that a person put in a sheet is ignored or erased without a word."""

import re
import shlex

import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner
from openpyxl.comments import Comment

from labelaudit import apply_decisions, audit
from labelaudit.cli import cli

FRAME = pd.DataFrame(
    {
        "size": [n % 3 * 5 + n / 100 for n in range(60)],
        "note": ["=1+1", "café\r\n_x0041_", "accept", "", "x"] * 12,
        "label": ["10%", "20%", "30%"] * 20,
    }
)


@pytest.fixture(scope="module")
def result():
    return audit(FRAME, "label")


@pytest.fixture
def workbook(result, tmp_path):
    result.write_sheet(tmp_path / "review.xlsx", top=5)
    return tmp_path / "review.xlsx", openpyxl.load_workbook(tmp_path / "review.xlsx")


def cell(tab, name, row):
    return tab.cell(row, [heading.value for heading in tab[1]].index(name) + 1)


def test_every_tab_is_read_and_tabs_must_agree(workbook):
    path, book = workbook
    first, second = book.active, book.copy_worksheet(book.active)
    cell(first, "decision", 2).value = cell(second, "decision", 3).value = "drop"
    book.save(path)
    assert len(apply_decisions(FRAME, path).table) == 58
    cell(second, "decision", 2).value = "keep"
    book.save(path)
    with pytest.raises(ValueError, match=r"tab 'labelaudit Copy'.*two different"):
        apply_decisions(FRAME, path)


@pytest.mark.parametrize(
    "edit",
    [
        lambda book: book.create_sheet("notes").append(["ask again"]),
        lambda book: [book.active.cell(row, 11, "mine") for row in (1, 2)],
        lambda book: setattr(cell(book.active, "suggested_label", 2), "value", "other"),
        lambda book: setattr(book.active["A2"], "comment", Comment("unsure", "reviewer")),
    ],
)
def test_a_sheet_that_was_changed_is_replaced_only_by_force(result, workbook, edit):
    path, book = workbook
    edit(book)
    book.save(path)
    before = path.read_bytes()
    with pytest.raises(FileExistsError, match="force"):
        result.write_sheet(path, top=5)
    assert path.read_bytes() == before
    result.write_sheet(path, top=5, force=True)
    assert path.read_bytes() != before


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_an_untouched_sheet_is_replaced(result, tmp_path, suffix):
    path = tmp_path / f"review.{suffix}"
    result.write_sheet(path, top=60)
    result.write_sheet(path, top=59)
    assert len((pd.read_csv if suffix == "csv" else pd.read_excel)(path)) == 59


def test_no_decisions_and_answers_in_another_column_are_reported(result):
    sheet = result.review_sheet(60)
    with pytest.warns(UserWarning, match="holds no decisions"):
        apply_decisions(FRAME, sheet)
    with pytest.warns(UserWarning, match="column 'mine', which are not applied"):
        apply_decisions(FRAME, sheet.assign(mine="drop"))


@pytest.mark.parametrize("rewritten", ["0.3", "0,3", "30.00%", "2/1/2020", "1-Feb", "43862"])
def test_what_a_spreadsheet_rewrote_is_not_offered_as_a_new_label(result, rewritten):
    with pytest.raises(ValueError, match="spreadsheet may have") as error:
        apply_decisions(FRAME, result.review_sheet(1).assign(decision=rewritten))
    assert f"label:{rewritten}" not in str(error.value)


@pytest.mark.parametrize(
    ("applied", "changed"), [("label:x", "keep"), ("label:x", "drop"), ("drop", "label:y")]
)
def test_a_decision_changed_after_it_was_applied_is_reported(result, applied, changed):
    sheet = result.review_sheet(2).assign(decision=[applied, "keep"])
    fixed = apply_decisions(FRAME, sheet).table
    second = audit(fixed, "label").review_sheet(1).assign(decision="keep")
    sheet["decision"] = [changed, "keep"]
    with pytest.warns(UserWarning, match=f"no effect.*reviewed: '{changed}' \\(table, row 0\\)\\."):
        apply_decisions(fixed, second, earlier=sheet)


def test_the_printed_commands_carry_a_missing_header(tmp_path, monkeypatch):
    def run(command):
        return CliRunner().invoke(cli, shlex.split(command)[1:], catch_exceptions=False).stdout

    monkeypatch.chdir(tmp_path)
    FRAME[["label", "size"]].to_csv("data.csv", header=False, index=False)
    shown = run("labelaudit audit data.csv --label 'column 1' --sheet review.csv --top 60")
    apply, again = re.findall(r"^  (labelaudit .*)", shown, re.MULTILINE)
    pd.read_csv("review.csv").query("row == 0").assign(decision="label:new one").to_csv(
        "review.csv"
    )
    run(apply)
    assert "data-fixed.csv: 60 rows" in run(again)
