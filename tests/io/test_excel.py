"""A corrected workbook differs from its input by the decisions, and by nothing else."""

import datetime as dt
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.comments import Comment
from openpyxl.utils.escape import unescape
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.formula import ArrayFormula
from openpyxl.worksheet.table import Table

from labelaudit import audit
from labelaudit.io.correcting import write_corrected
from labelaudit.io.source import open_table

ROWS = [["n", "label"], *([n, label] for n, label in enumerate(["cat"] * 3 + ["dog"] * 3))]


@pytest.fixture
def sheet():
    page = openpyxl.Workbook().active
    for row in ROWS:
        page.append(row)
    return page


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.xlsx"


def corrected(sheet, path, edits):
    sheet.parent.save(path)
    write_corrected(open_table(path, expect="label"), path.with_stem("fixed"), "label", edits)
    return openpyxl.load_workbook(path.with_stem("fixed"))[sheet.title]


def labels(table):
    return table.take(range(table.n_rows))["label"].tolist()


def as_version_1(path):
    return open_table(path, expect="label", version=1)


def replace_in_xml(path, old, new):
    with zipfile.ZipFile(path) as book:
        parts = {name: book.read(name).decode() for name in book.namelist()}
    assert any(old in text for text in parts.values())
    with zipfile.ZipFile(path, "w") as book:
        for name, text in parts.items():
            book.writestr(name, text.replace(old, new))


ATTACHED = {
    "a cell beside the table": lambda sheet: sheet.cell(6, 5, "note"),
    "a table": lambda sheet: sheet.add_table(Table(displayName="T", ref="A1:B7")),
    "a name": lambda sheet: sheet.parent.defined_names.add(
        DefinedName("Baseline", attr_text="Sheet!$A$6")
    ),
    "a validation": lambda sheet: sheet.add_data_validation(
        DataValidation("list", '"dog"', sqref="B5:B7")
    ),
    "a formula elsewhere": lambda sheet: sheet.parent.create_sheet().append(["=Sheet!A6"]),
    "a comment": lambda sheet: setattr(sheet["A6"], "comment", Comment("odd", "")),
}


@pytest.mark.parametrize("attached", ATTACHED)
def test_rows_stay_in_place_if_anything_depends_on_it(sheet, path, attached):
    ATTACHED[attached](sheet)
    expected = [list(row) for row in sheet.values]
    expected[2][:2] = None, None
    assert [list(row) for row in corrected(sheet, path, {1: None}).values] == expected


def test_a_dropped_row_keeps_the_cells_beside_it(sheet, path):
    sheet["E3"] = "note"
    assert [cell.value for cell in corrected(sheet, path, {1: None})[3]] == [*[None] * 4, "note"]


def test_rows_move_up_under_a_filter_that_covers_them_all(sheet, path):
    sheet.auto_filter.ref = "A1:B7"
    assert [list(row) for row in corrected(sheet, path, {1: None}).values] == ROWS[:2] + ROWS[3:]


def test_a_visible_sheet_comes_before_a_hidden_one_except_for_version_1(sheet, path):
    live = sheet.parent.copy_worksheet(sheet)
    live.title, sheet.sheet_state, sheet.parent.active = "Live", "hidden", 1
    fixed = corrected(live, path, {0: "owl"})
    assert (fixed["B2"].value, fixed.parent["Sheet"]["B2"].value) == ("owl", "cat")
    assert as_version_1(path).sheet == "Sheet"
    assert str(audit(path, "label", roles={"n": "number"})).count("worksheet 'Live'") == 1


def test_merged_cells_count_in_each_of_their_rows_except_for_version_1(sheet, path):
    sheet.merge_cells("B2:B4")
    sheet.parent.save(path)
    assert labels(open_table(path))[:3] == ["cat"] * 3
    assert labels(as_version_1(path))[:3] == ["cat", None, None]


@pytest.mark.parametrize(
    ("cells", "edits"), [("B2:B4", {0: "owl"}), ("B2:B4", {1: "owl"}), ("A2:A4", {0: None})]
)
def test_a_decision_that_would_change_merged_rows_is_refused(sheet, path, cells, edits):
    sheet.merge_cells(cells)
    with pytest.raises(ValueError, match=f"merged cells {cells}"):
        corrected(sheet, path, edits)


def test_a_later_row_of_merged_cells_can_be_dropped(sheet, path):
    sheet.merge_cells("B2:B4")
    corrected(sheet, path, {1: None})
    assert labels(open_table(path.with_stem("fixed"))) == ["cat"] * 2 + ["dog"] * 3


def test_part_of_an_array_formula_is_not_replaced(sheet, path):
    sheet["B2"] = ArrayFormula("B2:B4", "=A2:A4")
    with pytest.raises(ValueError, match="array formula in B2:B4"):
        corrected(sheet, path, {1: "owl"})


@pytest.mark.parametrize("label", ["a\x0bb", "a\r\nb", "\0", "_x000D_", " =1+1 ", "<&>😀"])
def test_any_text_can_be_a_label(sheet, path, label):
    cell = corrected(sheet, path, {0: label})["B2"]
    assert (unescape(cell.value), cell.data_type) == (label, "s")
    assert labels(open_table(path.with_stem("fixed")))[0] == label


def test_escaped_text_is_read_as_shown_except_for_version_1(sheet, path):
    sheet["B2"], sheet["B3"] = "cat_x000D_\n", "cat_x005F_x000D_"
    sheet.parent.save(path)
    assert labels(open_table(path))[:2] == ["cat\r\n", "cat_x000D_"]
    assert labels(as_version_1(path))[0] == "cat_x000D_\n"


def test_a_worksheet_without_a_header_is_corrected_from_its_first_row(sheet, path):
    sheet.delete_rows(1)
    sheet.parent.save(path)
    fixed = path.with_stem("fixed")
    write_corrected(open_table(path, header=False), fixed, "column 2", {0: None, 1: "owl"})
    assert pd.read_excel(fixed, header=None).to_numpy().tolist() == [[1, "owl"], *ROWS[3:]]


def test_a_signed_workbook_is_refused(sheet, path):
    sheet.parent.save(path)
    with zipfile.ZipFile(path, "a") as book:
        book.writestr("_xmlsignatures/sig1.xml", "<Signature/>")
    with pytest.raises(ValueError, match="digital signature"):
        write_corrected(open_table(path), path.with_stem("fixed"), "label", {0: "owl"})


def test_strict_open_xml_is_named(sheet, path):
    sheet.parent.save(path)
    usual = "schemas.openxmlformats.org/officeDocument/2006"
    replace_in_xml(path, usual, "purl.oclc.org/ooxml/officeDocument")
    with pytest.raises(ValueError, match="Strict Open XML"):
        open_table(path)


WORDS = st.text(" aé<&\"'>=\n고😀", min_size=1, max_size=4).filter(str.strip)
VALUES = WORDS | st.integers(-99, 99) | st.floats(-9, 9).map(lambda x: round(x, 3)) | st.booleans()
CELLS = VALUES | st.none() | st.dates(dt.date(1950, 1, 1)) | st.sampled_from(["#N/A", "=A1"])


def filled_cells(page):
    return {
        (cell.row, cell.column): (cell.value, cell.data_type, cell.number_format)
        for row in page.iter_rows()
        for cell in row
        if cell.value is not None
    }


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.data(), st.integers(1, 3), st.integers(1, 3), st.permutations(["id", "x", "label"]))
def test_exactly_the_decided_cells_differ(tmp_path_factory, data, top, left, names):
    sheet, path = openpyxl.Workbook().active, tmp_path_factory.mktemp("xlsx") / "data.xlsx"
    places = sorted(data.draw(st.sets(st.integers(top + 1, top + 9), min_size=1)))
    for column, name in enumerate(names, left):
        sheet.cell(top, column, name)
        for row in places:
            sheet.cell(row, column, row if name == "id" else data.draw(CELLS))
    for row in data.draw(st.sets(st.sampled_from(places), max_size=1)):
        sheet.cell(row, left + 4, "beside")
    edits = data.draw(st.dictionaries(st.integers(0, len(places) - 1), VALUES | st.none()))
    after = filled_cells(corrected(sheet, path, edits))

    expected = filled_cells(openpyxl.load_workbook(path).active)
    dropped = [places[at] for at, label in edits.items() if label is None]
    for at, label in edits.items():
        if label is None:
            for column in range(left, left + 3):
                expected.pop((places[at], column), None)
        else:
            cell = places[at], left + names.index("label")
            kind = {str: "s", bool: "b"}.get(type(label), "n")
            is_number = not isinstance(label, str)  # which must not turn into a date
            style = "General" if is_number or cell not in expected else expected[cell][2]
            expected[cell] = label, kind, style
    moved = {(r - sum(gap < r for gap in dropped), c): cell for (r, c), cell in expected.items()}
    has_formulas = any(kind == "f" for _, kind, _ in expected.values())
    beside_stays = all(cell in moved for cell in expected if cell[1] == left + 4)
    assert after == expected or (after == moved and beside_stays and not has_formulas)
    ids = pd.read_excel(path.with_stem("fixed"), header=None)[left + names.index("id") - 1]
    assert ids.dropna().tolist() == ["id", *(row for row in places if row not in dropped)]
