"""Whatever a writer gets wrong, the check finds it, and nothing is written."""

import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from labelaudit import audit
from labelaudit.io import delimited
from labelaudit.io.correcting import write_corrected
from labelaudit.io.source import open_table

FRAME = pd.DataFrame({"size": [n + 0.5 for n in range(40)], "label": ["cat"] * 20 + ["dog"] * 20})
EDITS = {0: None, 3: "owl", 4: None, 39: "owl"}


def saved(folder, suffix):
    path = folder / f"data.{suffix}"
    {
        "csv": lambda: FRAME.to_csv(path, index=False, lineterminator="\n"),
        "jsonl": lambda: FRAME.to_json(path, orient="records", lines=True),
        "xlsx": lambda: FRAME.to_excel(path, index=False),
        "parquet": lambda: pq.write_table(pa.table(FRAME), path, row_group_size=16),
    }[suffix]()
    return path


def spoil(monkeypatch, table, damage):
    """Make the writer call `damage` on each copy that it has written."""
    write = type(table).copy_to

    def faulty(self, draft, *arguments):
        write(self, draft, *arguments)
        damage(draft)

    monkeypatch.setattr(type(table), "copy_to", faulty)


def replacing(old, new):
    def damage(path):
        if path.suffix != ".xlsx":
            path.write_bytes(path.read_bytes().replace(old, new))
            return
        with zipfile.ZipFile(path) as book:
            parts = {name: book.read(name) for name in book.namelist()}
        with zipfile.ZipFile(path, "w") as book:
            for name, content in parts.items():
                book.writestr(name, content.replace(old, new))

    return damage


def rewriting(change):
    return lambda path: pq.write_table(change(pq.read_table(path)), path)


def with_cell(column, row, value):
    def change(rows):
        cells = rows[column].to_pylist()
        cells[row] = value
        return rows.set_column(column, rows.field(column), pa.array(cells, rows[column].type))

    return rewriting(change)


@pytest.mark.parametrize(
    ("suffix", "damage", "named"),
    [
        ("csv", replacing(b"\n7.5", b"\n7.50"), "line 9, column 'size' would be '7.50', not '7.5'"),
        ("csv", replacing(b"3.5,owl", b"3.5,cat"), "line 5, column 'label' would be 'cat'"),
        ("csv", replacing(b"3.5,owl", b"owl,owl"), "line 5, column 'size'"),
        ("csv", replacing(b"39.5,owl\n", b""), "lose a row"),
        ("csv", replacing(b"39.5,owl\n", b"39.5,owl\n1,cat\n"), "gain a row"),
        ("csv", replacing(b"\n7.5,cat", b'\n7.5,"cat"'), "bytes of line 9"),
        ("csv", replacing(b"size", b"SIZE"), "bytes of line 1"),
        ("csv", replacing(b"\n7.5,cat", b"\n7,5,cat"), "could not be read again"),
        ("jsonl", replacing(b":3.5", b':"3.5"'), "line 4, column 'size' would be '3.5', not 3.5"),
        ("jsonl", replacing(b":3.5", b':3.5,"new":1'), "columns would be"),
        ("jsonl", replacing(b":7.5", b":7.50"), "bytes of line 8"),
        ("xlsx", replacing(b">7.5<", b">7.6<"), "cell A9 would change"),
        ("xlsx", replacing(b">owl<", b">cat<"), "cell B5 would not be 'owl'"),
        ("xlsx", replacing(b">owl<", b">o\x0bl<"), "XML would be broken"),
        ("xlsx", replacing(b"Calibri", b"Arial"), "its part xl/"),
        ("xlsx", replacing(b'left="0.75"', b'left="1"'), "pageMargins would change"),
        ("parquet", with_cell(0, 5, 7.6), "row 7, column 'size' would be 7.6, not 7.5"),
        ("parquet", with_cell(1, 2, "cat"), "row 3, column 'label'"),
        ("parquet", rewriting(lambda rows: rows[1:]), "37 rows, not 38"),
        ("parquet", rewriting(lambda rows: rows.replace_schema_metadata()), "footer's key"),
        (
            "parquet",
            rewriting(lambda rows: rows.cast(rows.schema.set(0, pa.field("size", "f4")))),
            "stored as FLOAT, not as DOUBLE",
        ),
    ],
)
def test_any_other_difference_is_named(tmp_path, monkeypatch, suffix, damage, named):
    table, draft = open_table(saved(tmp_path, suffix)), tmp_path / f"fixed.{suffix}"
    write_corrected(table, draft, "label", EDITS)
    spoil(monkeypatch, table, damage)
    with pytest.raises(ValueError, match="Nothing was written") as refusal:
        write_corrected(table, draft, "label", EDITS)
    assert named in str(refusal.value)


@pytest.mark.parametrize("edits", [{}, EDITS, dict.fromkeys(range(40)), {38: None, 39: None}])
def test_rows_are_matched_across_chunks_that_end_elsewhere(tmp_path, monkeypatch, edits):
    monkeypatch.setattr(delimited, "BLOCK_CHARS", 8)
    write_corrected(open_table(saved(tmp_path, "csv")), tmp_path / "fixed.csv", "label", edits)
    rows = [[size, edits.get(row, label)] for row, size, label in FRAME.itertuples()]
    assert pd.read_csv(tmp_path / "fixed.csv").to_numpy().tolist() == [r for r in rows if r[1]]


def test_a_refused_copy_leaves_neither_an_output_nor_a_log(tmp_path, monkeypatch):
    path = saved(tmp_path, "csv")
    result = audit(path, "label", roles={"size": "number"})
    spoil(monkeypatch, open_table(path), replacing(b"size", b"SIZE"))
    sheet = result.review_sheet(top=1).assign(decision="drop")
    with pytest.raises(ValueError, match="Nothing was written"):
        result.apply(sheet, output=tmp_path / "fixed.csv", log=tmp_path / "log.csv")
    assert list(tmp_path.iterdir()) == [path]
