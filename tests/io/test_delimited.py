"""CSV files as people save them: read as written, and copied byte for byte."""

import csv
import io
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labelaudit.io import delimited, dialect, file, table
from labelaudit.io import text_file as text
from labelaudit.io.arrow import pandas_column
from labelaudit.io.source import open_table

HEADER = ["code", "name", "label"]
ROWS = [["007", "José, jr", "NA"], ["1.50", 'a "b"; c', "01"], ["", "Zoë", "None"]]


def written(rows, sep=",", end="\n", **options):
    out = io.StringIO()
    csv.writer(out, delimiter=sep, lineterminator=end, **options).writerows(rows)
    return out.getvalue()


def cells(source):
    return [row for chunk in source.chunks() for row in chunk.astype(object).to_numpy().tolist()]


@pytest.fixture
def opened(tmp_path):
    def open_text(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_table(path, **options)

    return open_text


CLEAN = written([HEADER, *ROWS])
SAVED = {
    "clean": CLEAN,
    "semicolons": written([HEADER, *ROWS], ";"),
    "tabs": written([HEADER, *ROWS], "\t"),
    "bars": written([HEADER, *ROWS], "|"),
    "separator line": "sep=;\n" + written([HEADER, *ROWS], ";"),
    "crlf": written([HEADER, *ROWS], end="\r\n"),
    "cr": written([HEADER, *ROWS], end="\r"),
    "all quoted": written([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "no last newline": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": written([HEADER, *ROWS], "\t", "\r\n").encode("utf-16"),
    "utf-16-be": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "windows-1252": CLEAN.encode("cp1252"),
    "title": "Survey of 2024, final\n\n" + CLEAN,
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "blank rows": written([HEADER, [], ROWS[0], ["", "", ""], [" "], *ROWS[1:], []]),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "one long row": written([HEADER, ROWS[0], [*ROWS[1], "", ""], ROWS[2]]),
    "spaces after commas": 'code, name, label\n007, "José, jr", NA\n1.50, "a ""b""; c", 01\n'
    ", Zoë, None\n",
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_every_way_of_saving_reads_as_the_clean_file(opened, content):
    source = opened(content)
    assert source.columns == HEADER
    assert cells(source) == ROWS


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_copy_differs_only_in_the_changed_label(opened, tmp_path, content):
    source = opened(content)
    source.copy_to(tmp_path / "copy.csv", "label", {1: "dog"})
    old, new = "01".encode(source.encoding), "dog".encode(source.encoding)
    assert (tmp_path / "copy.csv").read_bytes() == source.path.read_bytes().replace(old, new)


@given(
    rows=st.lists(
        st.lists(st.text('ab1 é,;"\r\n', max_size=4), min_size=2, max_size=2), min_size=1
    ),
    end=st.sampled_from(["\n", "\r\n"]),
    block=st.sampled_from([1, 30, 10_000]),
    data=st.data(),
)
def test_any_cells_survive_any_block_size_and_any_edits(rows, end, block, data):
    def line(row):
        return written([row], end="\r\n")[:-2] + end

    rows = [[f"r{number}", "cat", *row] for number, row in enumerate(rows)]
    labels = st.none() | st.text('x,"\n', min_size=1, max_size=3)
    edits = data.draw(st.dictionaries(st.integers(0, len(rows) - 1), labels))
    after = [[r[0], edits.get(at, r[1]), *r[2:]] for at, r in enumerate(rows) if edits.get(at, 1)]
    header = line(["id", "label", "a", "b"])
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        path, copy = Path(folder, "data.csv"), Path(folder, "copy.csv")
        path.write_bytes((header + "".join(map(line, rows))).encode())
        source = open_table(path, expect="label")
        patch.setattr(delimited, "BLOCK_CHARS", block)
        assert cells(source) == rows
        source.copy_to(copy, "label", edits)
        assert copy.read_bytes().decode() == header + "".join(map(line, after))


def test_places_are_lines_of_the_file(opened):
    source = opened('Title\n\na,label\n1,x\n\n"two\nlines",y\n3,x\n')
    assert source.places([0, 1, 2]).tolist() == [4, 6, 8]


def test_a_title_as_wide_as_the_table_is_told_by_the_expected_column(opened):
    assert opened("Pets, 2024\ntext,label\na,x\nb,y\n", expect="label").columns == ["text", "label"]


def test_a_value_given_as_the_expected_column_is_not_taken_for_a_header(opened):
    assert opened("text,label\na,cat\nb,cat\n", expect="cat").columns == ["text", "label"]
    assert opened("id,label\n1,cat\n2,dog\n", expect="2").columns == ["id", "label"]


def test_repeated_and_blank_names_become_distinct(opened):
    assert opened(",x,x,x.1\n1,2,3,4\n").columns == ["column 1", "x", "x.2", "x.1"]


def test_a_short_row_is_padded_and_can_be_labelled(opened, tmp_path):
    source = opened("a,b,label\n1\n2,3,x\n4,5,y\n")
    assert cells(source)[0] == ["1", "", ""]
    source.copy_to(tmp_path / "copy.csv", "label", {0: "y"})
    assert (tmp_path / "copy.csv").read_text() == "a,b,label\n1,,y\n2,3,x\n4,5,y\n"


@pytest.mark.parametrize("before", [0, 1, 500])
def test_a_long_row_is_refused_with_its_line(opened, before):
    source = opened("a,label\n" + "1,x\n" * before + "2,3,y\n" + "4,y\n" * 5)
    with pytest.raises(ValueError, match=f"line {before + 2}: 3 cells, but the header has 2"):
        cells(source)


def test_a_stray_quote_swallows_no_rows(opened):
    source = opened('text\tlabel\n"Great film\tx\n5" pipe\ty\n"so" bad\tx\nfine\ty\n')
    assert [row[0] for row in cells(source)] == ['"Great film', '5" pipe', "so bad", "fine"]


def test_an_unclosed_quote_that_breaks_its_row_is_refused(opened):
    with pytest.raises(ValueError, match="line 3: a quote is not closed"):
        cells(opened('a,label\n1,x\n"2,3,y\n4,y\n'))


def test_a_long_cell_after_many_short_ones_is_not_cut(opened):
    rows = [[str(number), "x"] for number in range(2500)] + [["é" * 40, "y"], ["a\0b", "y"]]
    assert cells(opened(written([["a", "label"], *rows[:-1]]))) == rows[:-1]
    assert cells(opened(written([["a", "label"], *rows]))) == rows


def test_the_encoding_is_found_from_late_in_the_file(opened):
    content = "a,b\n" + "1,x\n" * text.SAMPLE_BYTES + "2,café\n"
    assert cells(opened(content.encode("cp1252")))[-1][1] == "café"


def test_encoding_and_separator_can_be_named(opened):
    source = opened("이름:label\n고양이:x\n".encode("cp949"), encoding="cp949", sep=":")
    assert (source.columns, cells(source)) == (["이름", "label"], [["고양이", "x"]])


def test_only_plain_numbers_come_as_floats(opened):
    source = opened("a,b,c\n1.5,1_0,9007199254740993\n,2,1\n-2e3,3,2\n")
    chunk = next(source.chunks(numbers={"a", "b", "c"}))
    np.testing.assert_array_equal(chunk["a"], [1.5, np.nan, -2000])
    assert chunk.iloc[0, 1:].tolist() == ["1_0", "9007199254740993"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        (CLEAN, {"encoding": "klingon"}, "Unknown encoding"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "is not utf-8 text"),
        (bytes(range(256)), {}, "Name its encoding"),
        (CLEAN, {"sep": ";;"}, "one character"),
    ],
)
def test_what_cannot_be_read_is_named(opened, content, options, message):
    with pytest.raises(ValueError, match=message):
        opened(content, **options)


def test_limits(opened, monkeypatch):
    with pytest.raises(ValueError, match="50,001 columns; the limit is 50,000"):
        opened(",".join(["x"] * (table.MAX_COLUMNS + 1)))
    with pytest.raises(ValueError, match="line 2: a cell is over the limit"):
        cells(opened("a,b\n" + "x" * (dialect.MAX_CELL_CHARS + 1) + ",y\n"))
    monkeypatch.setattr(text, "MAX_LINE_CHARS", 100)
    monkeypatch.setattr(delimited, "BLOCK_CHARS", 10)
    with pytest.raises(ValueError, match="a line over the limit"):
        opened("x" * 200)


def test_a_file_is_parsed_once_unless_it_is_too_large_to_keep(opened, monkeypatch):
    for budget, passes in [(file.KEEP_BYTES, 1), (0, 2)]:
        monkeypatch.setattr(file, "KEEP_BYTES", budget)
        shares = []
        source = opened(CLEAN, progress=lambda stage, share, seen=shares: seen.append(share))
        assert cells(source) == cells(source) == ROWS
        assert shares == [1.0] * passes


def test_a_file_that_changes_between_passes_is_refused(opened, monkeypatch):
    monkeypatch.setattr(file, "KEEP_BYTES", 0)
    source = opened(CLEAN)
    cells(source)
    source.path.write_text("code,name,label\n1,2,3\n")
    with pytest.raises(ValueError, match="has changed"):
        cells(source)


@given(
    st.lists(
        st.from_regex(r"-?[0-9]{0,9}\.?[0-9]{0,6}", fullmatch=True) | st.text("01.-", max_size=3),
        min_size=1,
        max_size=4,
    )
)
def test_numbers_are_exactly_what_float_reads(texts):
    found = pandas_column(pa.chunked_array([texts]), as_numbers=True)
    try:
        expected = np.array([float(cell or "nan") for cell in texts])
    except ValueError:
        assert found.tolist() == texts
    else:
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("other", ["plain,1,cat", '"two\nlines",1,cat', "short"])
def test_a_space_after_a_closing_quote_does_not_move_the_label(opened, tmp_path, other):
    content = f'name,size,label\n"Smith, J" ,6.2,owl\n{other}\n'
    source = opened(content, expect="label")
    assert cells(source)[0] == ["Smith, J ", "6.2", "owl"]
    source.copy_to(tmp_path / "copy.csv", "label", {0: "dog"})
    assert (tmp_path / "copy.csv").read_text() == content.replace("owl", "dog")


def test_a_label_that_would_close_a_stray_quote_is_refused(opened, tmp_path):
    with pytest.raises(ValueError, match="line 2: cannot write 'a,b': a stray quote"):
        opened('text,label\n"Great,x\n').copy_to(tmp_path / "copy.csv", "label", {0: "a,b"})


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1250", ["źle zapisane", "łódź podwodna"]),
        ("cp1251", ["кошка", "собака"]),
        ("cp949", ["고양이", "강아지"]),
        ("cp932", ["ねこ", "子犬です"]),
        ("gbk", ["小猫", "这是一只狗"]),
        ("utf-32", ["😀", "é"]),
    ],
)
def test_encodings_are_detected(opened, encoding, words):
    rows = [["1", word] for word in words]
    assert cells(opened(written([["n", "label"], *rows]).encode(encoding))) == rows


def test_rows_keep_their_lines_at_any_block_size(opened, monkeypatch):
    rows = [[f"r{number}", "cat"] for number in range(60)]
    rows[23][1], rows[41][0] = "two\nlines", "long" * 20
    source = opened(written([["id", "label"], *rows]))
    for size in range(1, 60, 7):
        monkeypatch.setattr(delimited, "BLOCK_CHARS", size)
        again = open_table(source.path)
        assert cells(again) == rows
        assert again.places([0, 23, 24, 59]).tolist() == [2, 25, 27, 62]


def test_a_quoted_cell_whose_lines_could_be_rows_gets_a_warning(opened):
    rows = ['"great film,a', *(f"film {i},b{i}" for i in range(5)), 'he is 6",c', "last,d"]
    with pytest.warns(UserWarning, match="line 2: a quoted cell runs over 7 lines"):
        cells(opened("\n".join(["text,label", *rows])))
