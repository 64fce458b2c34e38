"""For any CSV or JSON file: a refusal, or other readers find that only the edited cells differ.

For a longer search, set FUZZ_EXAMPLES.
"""

import csv
import io
import json
import os
import tempfile
import warnings
from copy import deepcopy
from pathlib import Path

import pandas as pd
import polars as pl
from hypothesis import event, given, settings
from hypothesis import strategies as st

from labelaudit.io.correcting import write_corrected
from labelaudit.io.source import open_table

quick = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "60")), derandomize=True, deadline=None
)
LABELS = st.sampled_from(["cat", "dog", "7"])
NEW_LABELS = st.none() | LABELS | st.sampled_from(["a,b", 'x"y', "é;\t", "two\nlines"])
STRAYS = st.sampled_from(['"Great film', '12"', '5" pipe', '"so" bad', '"', 'a ""b""', '"x" '])
PLAIN = st.sampled_from(["", "1.5", "-2", "plain words", "é", " padded "])
ANY_TEXT = PLAIN | st.text('a1 é,;\t"\r\n', max_size=5)


def copy_of(content, name, column, edits_for, **options):
    """The table's rows, some edits, and the corrected bytes, which are None after a refusal."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        Path(folder, name).write_bytes(content)
        table = open_table(Path(folder, name), expect=column, **options)
        rows = table.take(range(table.n_rows))
        edits = edits_for(table.n_rows)
        try:
            write_corrected(table, Path(folder, f"fixed-{name}"), column, edits)
        except ValueError:
            event("refused to write")
            return rows, edits, None
        return rows, edits, Path(folder, f"fixed-{name}").read_bytes()


def edit_drawer(data, labels):
    return lambda n: data.draw(st.dictionaries(st.integers(0, n - 1), labels, max_size=4))


@st.composite
def grids(draw, cells):
    """Rows under a header, with the label in any column, and the label's position."""
    width = draw(st.integers(1, 3))
    at = draw(st.integers(0, width))
    rows = draw(st.lists(st.lists(cells, min_size=width, max_size=width), min_size=2, max_size=9))
    names = [f"c{number}" for number in range(width)]
    rows = [[*row[:at], draw(LABELS), *row[at:]] for row in rows]
    return [[*names[:at], "label", *names[at:]], *rows], at


def with_edits(rows, at, edits):
    kept = [(n, row) for n, row in enumerate(rows) if edits.get(n, "") is not None]
    return [[*row[:at], edits.get(n, row[at]), *row[at + 1 :]] for n, row in kept]


@quick
@given(grids(ANY_TEXT), st.sampled_from(",;\t"), st.booleans(), st.data())
def test_csv_from_a_program_that_quotes(grid, sep, quote_all, data):
    (names, *rows), at = grid
    text = ""
    for row in [names, *rows]:
        line = io.StringIO()
        csv.writer(line, delimiter=sep, quoting=int(quote_all)).writerow(row)
        text += line.getvalue()[:-2] + data.draw(st.sampled_from(["\n", "\r\n"]))
    edits_for = edit_drawer(data, NEW_LABELS)
    read, edits, fixed = copy_of(text.encode(), "a.csv", "label", edits_for, sep=sep)
    assert read.to_numpy().tolist() == rows
    expected = with_edits(rows, at, edits)
    lines = io.StringIO(fixed.decode(), newline="")
    assert list(csv.reader(lines, delimiter=sep)) == [names, *expected]
    by_pandas = pd.read_csv(io.BytesIO(fixed), sep=sep, dtype=str, na_filter=False)
    assert by_pandas.to_numpy().tolist() == expected
    by_polars = pl.read_csv(fixed, separator=sep, infer_schema=False).fill_null("")
    assert list(map(list, by_polars.rows())) == expected


@quick
@given(grids(PLAIN | STRAYS), st.sampled_from(",\t"), st.data())
def test_csv_from_a_program_that_never_quotes(grid, sep, data):
    (names, *rows), at = grid
    for n in range(12):  # rows that show what the columns usually hold
        cells = [f"text {n}"] * (len(names) - 1)
        rows.append([*cells[:at], ["cat", "dog", "7"][n % 3], *cells[at:]])
    ends = [data.draw(st.sampled_from(["\n", "\r\n", "\r", "\n\n"])) for _ in range(len(rows) + 1)]
    text = "".join(sep.join(row) + end for row, end in zip([names, *rows], ends, strict=True))
    edits_for = edit_drawer(data, st.none() | LABELS)
    try:
        read, edits, fixed = copy_of(text.encode(), "a.csv", "label", edits_for, sep=sep)
    except ValueError as error:
        event("refused to read")
        assert "a.csv, line " in str(error)
        return
    assert read["label"].tolist() == [row[at] for row in rows]
    if fixed is not None:
        lines = io.StringIO(fixed.decode(), newline="")
        found = csv.reader(lines, delimiter=sep, quoting=csv.QUOTE_NONE)
        assert list(filter(None, found)) == [names, *with_edits(rows, at, edits)]


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(-9, 9)
    | st.text('a"\\{}[],: é😀', max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from('ab"}'), inner),
    max_leaves=4,
)


@quick
@given(
    st.lists(st.tuples(VALUES, LABELS, VALUES), min_size=2, max_size=5),
    st.lists(st.sampled_from(["y", 0]), max_size=3),
    st.sampled_from(["lines", None, 0, 2]),
    st.booleans(),
    st.data(),
)
def test_json_with_the_label_at_any_depth(rows, steps, indent, escape, data):
    steps = [step for n, step in enumerate(steps) if steps[n - 1 : n + 1] != [0, 0]]

    def record(before, label, after):
        for step in reversed(steps):
            label = [label] if step == 0 else {"x": deepcopy(before), step: label}
        return {"before": before, "label": label, "after": after}

    records = [record(*row) for row in rows]
    if indent == "lines":
        text = "".join(json.dumps(x, ensure_ascii=escape) + "\r\n" for x in records)
    else:
        text = json.dumps(records, indent=indent, ensure_ascii=escape)
    name = ".".join(["label", *filter(None, steps)])
    read, edits, fixed = copy_of(text.encode(), "a.json", name, edit_drawer(data, NEW_LABELS))
    assert read[name].tolist() == [row[1] for row in rows]
    found = list(map(json.loads, fixed.splitlines())) if indent == "lines" else json.loads(fixed)
    assert json.dumps(found) == json.dumps([record(*row) for row in with_edits(rows, 1, edits)])
