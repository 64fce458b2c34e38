"""Headers, stray quotes, R's output, compression, encodings, and formats that are not CSV."""

import bz2
import csv
import gzip
import io
import lzma

import pandas as pd
import pytest

from labelaudit import apply_decisions, audit
from labelaudit.io.correcting import write_corrected
from labelaudit.io.source import open_table

KINDS = ["cat", "dog", "owl"]
ROWS = [[f"{n % 3 * 5 + n / 100}", f"word{n % 3} and {n}", KINDS[n % 3]] for n in range(60)]
NAMES = ["size", "text", "label"]


def joined(rows, sep=","):
    return "".join(sep.join(row) + "\n" for row in rows)


def cells(table):
    return [row for chunk in table.chunks() for row in chunk.astype(object).to_numpy().tolist()]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def corrected(table, edits, column="label"):
    draft = table.path.with_name(f"fixed-{table.name}")
    write_corrected(table, draft, column, edits)
    return draft.read_bytes()


@pytest.fixture(params=["csv", "xlsx"])
def grid(request, saved, tmp_path):
    def save(rows):
        if request.param == "csv":
            return saved(joined(rows))
        pd.DataFrame(rows).to_excel(tmp_path / "data.xlsx", header=False, index=False)
        return tmp_path / "data.xlsx"

    return save


@pytest.mark.parametrize("header", [None, False])
def test_a_file_without_a_header_keeps_its_first_row(grid, header):
    path = grid(ROWS)
    result = audit(path, "column 3", header=header)
    assert cells(result.table) == ROWS
    sheet = result.review_sheet(top=60).query("row == 0").assign(decision="owl")
    fixed = apply_decisions(path, sheet, output=path.with_stem("fixed"), header=header).table
    assert cells(open_table(fixed, header=False)) == [[*ROWS[0][:2], "owl"], *ROWS[1:]]


@pytest.mark.parametrize("value", ["cat", "0.0"])
def test_a_value_of_the_first_row_is_no_name(grid, value):
    with pytest.raises(ValueError, match=r"looks like data.*header=False"):
        open_table(grid(ROWS), expect=value)
    assert open_table(grid(ROWS), expect=value, header=1).n_rows == 59
    assert open_table(grid(ROWS), expect=value, version=1).n_rows == 59


def test_a_missing_name_points_to_the_header_option(saved):
    with pytest.raises(ValueError, match=r"no column 'label'.*header=False"):
        audit(saved(joined(ROWS)), "label")


@pytest.mark.parametrize(
    ("rows", "label"),
    [
        ([["text", "spam"], ["buy it now", "spam"], ["see you", "ham"]], "spam"),
        ([["0", "1", "2"], ["1.5", "3", "2"], ["2.5", "4", "1"]], "2"),
        ([["2019", "2020", "kind"], ["1", "2", "x"], ["3", "4", "x"]], "kind"),
        ([["a", "label"], ["x", "y"], ["a", "label"], ["z", "y"]], "label"),
    ],
)
def test_names_that_resemble_values_are_still_names(grid, rows, label):
    assert open_table(grid(rows), expect=label).columns == rows[0]


def test_the_header_can_be_named_by_its_line(grid):
    table = open_table(grid([["a", "b", "label"]] * 300 + [NAMES, *ROWS]), header=301)
    assert (table.columns, cells(table), table.places([0])[0]) == (NAMES, ROWS, 302)


@pytest.mark.parametrize(("header", "message"), [(0, "from 1"), ("2", "from 1"), (99, "is empty")])
def test_an_impossible_header_is_refused(grid, header, message):
    with pytest.raises(ValueError, match=message):
        open_table(grid(ROWS), header=header)


@pytest.mark.parametrize("sep", ["\t", ","])
@pytest.mark.parametrize("last", [11, 17])
@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1], [1, 2]])
def test_stray_quotes_on_two_lines_join_no_rows(saved, sep, last, order):
    rows = [row.copy() for row in ROWS]
    rows[10][1], rows[last][1] = '"Great film', 'it was 12"'
    names, *rows = [[row[at] for at in order] for row in [NAMES, *rows]]
    table = open_table(saved(joined([names, *rows], sep)), expect="label")
    assert cells(table) == rows
    assert corrected(table, {10: None}).decode() == joined([names, *rows[:10], *rows[11:]], sep)
    rows[10][names.index("label")] = "owl"
    assert corrected(table, {10: "owl"}).decode() == joined([names, *rows], sep)
    assert "Stray quotes in data.csv were read as text, on line 12." in table.notes


def test_stray_quotes_on_one_line_join_no_cells(saved):
    rows = [['"Great', '12"', "cat"], *(["a" * n, "b" * n, "cat"] for n in range(1, 9))]
    table = open_table(saved(joined([NAMES, *rows], "\t")), expect="label")
    assert cells(table) == rows
    assert b'"Great\t12"\towl\n' in corrected(table, {0: "owl"})


@pytest.mark.filterwarnings("ignore:.*quoted cell runs over")
@pytest.mark.parametrize(
    ("sep", "text"), [(",", "hello\nyou, too"), (",", "it costs\n1,000 dollars"), ("\t", "a\nb\tc")]
)
def test_a_quoted_text_whose_lines_resemble_rows_stays_one_cell(saved, sep, text):
    rows = [[str(n % 2), f"text {n}"] for n in range(20)] + [["0", "yes, this"], ["1", text]]
    content = io.StringIO()
    csv.writer(content, delimiter=sep).writerows([["label", "text"], *rows])
    assert cells(open_table(saved(content.getvalue()))) == rows


@pytest.mark.parametrize("sep", ["\t", " ", ","])
@pytest.mark.parametrize("row_names", [True, False])
def test_write_table_from_r(saved, sep, row_names):
    def written(rows):
        lines = [
            [f'"{n}"'] * row_names + [size, '"{}"'.format(text.replace('"', '\\"')), f'"{kind}"']
            for n, (size, text, kind) in enumerate(rows, 1)
        ]
        return joined([[f'"{name}"' for name in NAMES], *lines], sep)

    rows = [row.copy() for row in ROWS]
    if row_names or sep == " ":
        rows[4][1] = 'he said "no", twice'
    table = open_table(saved(written(rows), "data.txt"), expect="label")
    assert table.columns == ["column 1"] * row_names + NAMES
    assert [row[-3:] for row in cells(table)] == rows
    rows[4][2] = "new"
    assert corrected(table, {4: "new"}).decode() == written(rows)


def test_neither_a_title_nor_a_column_of_phrases_is_taken_for_r(saved):
    assert open_table(saved("Pets\nid,label\n1,x\n2,y\n"), expect="label").columns[0] == "id"
    assert cells(open_table(saved("label\nbig cat\nold dog\n"), expect="label"))[0] == ["big cat"]


@pytest.mark.parametrize(("suffix", "library"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
def test_a_compressed_file_comes_back_compressed(saved, suffix, library):
    content = joined([NAMES, *ROWS]).encode("utf-8-sig")
    table = open_table(saved(library.compress(content), f"data.csv{suffix}"))
    assert cells(table) == ROWS
    assert library.decompress(corrected(table, {1: "x"})) == content.replace(b"dog", b"x", 1)
    for damaged in (library.compress(content)[:-20], content):
        with pytest.raises(ValueError, match=f"not a whole {suffix} file"):
            cells(open_table(saved(damaged, f"bad.csv{suffix}")))


def test_a_character_with_two_spellings_keeps_its_bytes(saved):
    content = b"name,label,again\r\n" + b"\xfb\xfc\x8b\xb4,cat,\xee\xe0\xfb\xfc\r\n" * 3
    table = open_table(saved(content), encoding="cp932")
    assert corrected(table, {0: "猫"}) == content.replace(b"cat", "猫".encode("cp932"), 1)
    with pytest.raises(ValueError, match=r"line 2: cannot write '고'.*cp932"):
        corrected(table, {0: "고"})


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp949", ["고양이", "강아지", "여우"]),
        ("shift_jis", ["良品", "不良", "保留"]),
        ("gbk", ["正面", "负面", "中性"]),
        ("cp1251", ["кошка", "собака", "лиса"]),
    ],
)
def test_legacy_labels_among_numbers_are_decoded_and_noted(saved, encoding, labels):
    rows = [[row[0], labels[n % 3]] for n, row in enumerate(ROWS)]
    table = open_table(saved(joined([["size", "label"], *rows]).encode(encoding)))
    assert cells(table) == rows
    assert table.encoding in table.notes[0]
    assert open_table(saved(joined([NAMES, *rows]))).notes == []


@pytest.mark.parametrize("offset", [4096, 200_000, 200_704, 1 << 20])
def test_an_emoji_across_any_boundary_of_utf_16(saved, offset):
    start = "text,label\n" + "good day,x\n" * (offset // 22 - 2)
    text = "a" * (offset // 2 - len(start) - 2) + "😀"
    assert cells(open_table(saved(f"{start}{text},y\n".encode("utf-16"))))[-1] == [text, "y"]


@pytest.mark.filterwarnings("ignore:.*quoted cell runs over")
def test_version_1_reads_as_the_first_release_did(saved):
    def then(content):
        return cells(open_table(open_table(saved(content)), version=1))

    assert then("a,b\n1,고양이\n2,강아지\n".encode("cp949"))[0] == ["1", "°í¾çÀÌ"]
    assert then('a\tb\n"x\t1\ny"\t1\nz\t1\nw\t1\n')[0] == ["x\t1\ny", "1"]
    assert then('a,b\n"x"y,1\n')[0] == ["xy", "1"]
    assert then('a,b\n"x"y,1\n"two\nlines",2\n')[0] == ['"x"y', "1"]


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("a.arff", "@relation trees\n@attribute label {a,b}\n@data\na\n", "ARFF"),
        ("a.txt", "% Trees\n\n@RELATION trees\n@data\n1,a\n", "ARFF"),
        ("a.yml", "nlu:\n- intent: greet\n", "YAML"),
        ("a.txt", 'version: "3.1"\nnlu:\n- intent: greet\n', "YAML"),
        ("a.train", "__label__good a fine, long film\n__label__bad dull\n", "fastText"),
        ("a.txt", "+1 1:0.5 4:-1\n-1 2:0.25\n", "LIBSVM"),
        ("a.csv", "<!DOCTYPE html>\n<html>Sign in</html>", "HTML"),
        ("a.txt", '{"text": "x", "label": "a"}\n', r"JSON\. Give it a name that ends in \.json"),
        ("a.csv", gzip.compress(b"a,label\n" * 50, mtime=0), "gzip"),
        ("a.sav", "", "SPSS"),
    ],
)
def test_other_formats_are_named(saved, name, content, named):
    with pytest.raises(ValueError, match=named):
        open_table(saved(content, name), expect="label")


def test_a_table_below_notes_in_another_format_is_read(saved):
    content = "---\nfields:\n- name: size\n---\n" + joined([NAMES, *ROWS])
    assert cells(open_table(saved(content), expect="label")) == ROWS


@pytest.mark.parametrize("sep", ["\t", ","])
@pytest.mark.parametrize("title", ["", "# made in R\n"])
@pytest.mark.parametrize(("n_rows", "last"), [(60, ""), (60, '"seen"'), (300, '"seen"')])
def test_row_names_beside_an_empty_last_column(saved, sep, title, n_rows, last):
    rows = [[f'"{n + 1}"', "0.5", '"north"', f'"{KINDS[n % 3]}"', ""] for n in range(n_rows)]
    rows[-1][-1] = last
    content = title + joined([['"a"', '"site"', '"label"', '"note"'], *rows], sep)
    table = open_table(saved(content), expect="label")
    assert table.columns == ["column 1", "a", "site", "label", "note"]
    assert cells(table) == [[cell.strip('"') for cell in row] for row in rows]
    assert corrected(table, {0: "owl"}).decode() == content.replace("cat", "owl", 1)
    assert "row names" in table.notes[0]


@pytest.mark.parametrize(
    ("header", "row", "outcome"),
    [
        ("a,label,site", "{n},0.5,cat,north", "cat"),
        ("a,label,site", "{n}.5,cat,north,7", "4 cells, but the header has 3"),
        ("id,label,site", "{n},cat,north,7", "unclear which column"),
        ("sample,label,site", "s{n},cat,north,7", "unclear which column"),
        ("a,label,note", "{n},0.5,cat,", "unclear which column"),
        ('"a","label","note"', '"s{n}",0.5,"cat",', "unclear which column"),
        ("id,label,site", "{n},cat,north,", "cat"),
        ("a,label,site", "{n}.5,cat,north,", "cat"),
        ("a,site,label", "{n},north,cat,", "cat"),
        ("id, label, name", '{n}, cat, "Smith, J"', "cat"),
        ("id,name,label", '{n}, "Smith, J", cat', "cat"),
    ],
)
def test_one_more_cell_than_names_never_moves_the_label(saved, header, row, outcome):
    path = saved("\n".join([header, *(row.format(n=n) for n in range(1, 30))]))
    if outcome == "cat":
        assert set(open_table(path, expect="label").take(range(29))["label"]) == {"cat"}
    else:
        with pytest.raises(ValueError, match=outcome):
            cells(open_table(path, expect="label"))


@pytest.mark.parametrize("text", ["well, yes, {}", "[{},2,3]"])
def test_commas_in_every_text_are_no_separator(saved, text):
    rows = [[KINDS[n % 3], text.format(n)] for n in range(30)]
    assert cells(open_table(saved(joined(rows, "\t")), expect="column 1")) == rows
    with pytest.raises(ValueError, match="--sep"):
        open_table(saved(joined(rows, ";")), expect="column 1")


def test_a_comment_that_lists_the_columns_is_no_header(grid):
    table = open_table(grid([["# columns: size", *NAMES[1:]], NAMES, *ROWS]), expect="label")
    assert (table.columns, cells(table)) == (NAMES, ROWS)
    names = ["# size", *NAMES[1:]]
    assert open_table(grid([names, *ROWS]), expect="label").columns == names


def test_joined_exports_each_with_a_byte_order_mark(saved):
    table = open_table(saved(joined([NAMES, *ROWS]).encode("utf-8-sig") * 2), expect="label")
    assert (table.columns, cells(table)[:60], cells(table)[61:]) == (NAMES, ROWS, ROWS)


def test_stray_quotes_in_a_column_of_repeated_texts(saved):
    rows = [[KINDS[n % 3], f"{n}.5", f"{n}.25", "the same"] for n in range(60)]
    rows[10][3], rows[11][3] = '"Great film', 'it was 12"'
    assert cells(open_table(saved(joined([["label", *"abc"], *rows], "\t")))) == rows


@pytest.mark.parametrize(("encoding", "label"), [("mac_roman", "été"), ("cp1254", "ılık")])
def test_no_new_label_is_written_in_a_guessed_code_page(saved, encoding, label):
    content = f"a,label\n1,{label}\n2,x\n".encode(encoding)
    guessed = open_table(saved(content))
    assert corrected(guessed, {1: cells(guessed)[0][1]}) == content.replace(b"x", content[10:-5])
    with pytest.raises(ValueError, match="--encoding"):
        corrected(guessed, {1: "café"})
    named = open_table(saved(content), encoding=encoding)
    assert corrected(named, {1: "café"}) == content.replace(b"x", "café".encode(encoding))


def test_a_field_of_a_parquet_struct_is_refused_with_the_remedy(tmp_path):
    pd.DataFrame({"a": [1], "meta": [{"kind": "x"}]}).to_parquet(tmp_path / "data.parquet")
    with pytest.raises(ValueError, match=r"not supported.*read_parquet"):
        audit(tmp_path / "data.parquet", "meta.kind")


def test_a_spreadsheets_error_is_no_label(saved):
    errors = [[*row[:2], ["#DIV/0!", "#REF!"][n % 2]] for n, row in enumerate(ROWS[:12])]
    summary = audit(saved(joined([NAMES, *errors, *ROWS[12:]])), "label").summary()
    assert summary["labelled"] == 48


@pytest.mark.parametrize(("header", "cell"), [("price", "£{}.50"), ("Price (£)", "{}.50")])
def test_a_lone_pound_sign_is_western(tmp_path, header, cell):
    rows = [f"{cell.format(i)},{['cat', 'dog'][i % 2]}" for i in range(200)]
    (tmp_path / "t.csv").write_bytes("\n".join([f"{header},label", *rows]).encode("cp1252"))
    assert open_table(tmp_path / "t.csv").take([3])[header].tolist() == [cell.format(3)]
