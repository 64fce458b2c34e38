"""A correction that could be taken in two ways is written rightly, or refused."""

from decimal import Decimal
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from labelaudit import audit


def table(write):
    """Labels from about 10 to 90. Row 5 is ten times too large."""
    rng = np.random.default_rng(0)
    a, b = rng.integers(100, 1000, (2, 200))
    y = 0.06 * a + 0.03 * b + rng.normal(0, 0.7, 200)
    y[5] *= 10
    return pd.DataFrame({"a": a, "b": b, "y": list(map(write, y))})


def written(result, decision):
    (label,) = result.apply(result.review_sheet(1).assign(decision=decision)).changes["new_label"]
    return label


def european(text):
    return text.translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    ("write", "doubtful", "clear", "stored"),
    [
        (lambda y: round(y / 10, 3), "7,125", "7,1250", 7.125),
        (lambda y: round(y * 100), "7.125", "7125", 7125),
        (lambda y: european(f"{y / 10:.2f}"), "7.125", "7,125", "7,125"),
        (lambda y: round(1.2**y / 100 if y < 99 else 1e9, 3), "7,125", "7.125", 7.125),
    ],
)
def test_a_typed_mark_that_may_be_the_other_one_is_refused(write, doubtful, clear, stored):
    result = audit(table(write), "y")
    with pytest.raises(ValueError, match=r"may mean 7\.125 or 7125"):
        written(result, doubtful)
    assert written(result, clear) == stored


def test_a_thousands_mark_that_suits_the_labels_is_read():
    assert written(audit(table(lambda y: round(y * 100, 2)), "y"), "7,125") == 7125


def test_a_number_cell_has_no_thousands_mark(tmp_path):
    result = audit(table(lambda y: european(f"{y * 100:,.2f}")), "y")
    assert written(result, 7.125) == "7,125"
    result.review_sheet(2).assign(decision=[7.125, "keep"]).to_excel(tmp_path / "sheet.xlsx")
    assert result.apply(tmp_path / "sheet.xlsx").changes["new_label"].tolist() == ["7,125"]


@pytest.mark.parametrize(
    ("write", "cells"),
    [
        (lambda y: european(f"{y * 400:,.0f} €"), {"950": "950 €", "12.500": "12.500 €"}),
        (lambda y: european(f"{y / 10 + 1:.3f}"), {"7,5": "7,5", "7,500": "7,500"}),
        (lambda y: f"${y * 400:,.0f}", {"12500": "$12,500", "95": "$95"}),
        (lambda y: f"{y / 10 + 1:.3f}", {"7.5": "7.500"}),
    ],
)
def test_a_guessed_mark_never_changes_the_size_of_a_typed_number(write, cells):
    result = audit(table(write), "y")
    assert {typed: written(result, typed) for typed in cells} == cells


def test_a_correction_does_not_change_the_currency():
    frame = table("${:.2f}".format)
    result = audit(frame, "y")
    assert written(result, "41.37 USD") == "$41.37"
    for typed in ("£2", "99¢"):
        with pytest.raises(ValueError, match=r"an amount in \$"):
            written(result, typed)
    frame.loc[5, "y"] = frame.loc[5, "y"].replace("$", "€")
    assert 5 not in audit(frame, "y").flagged["position"].tolist()
    frame.loc[::3, "y"] = frame.loc[::3, "y"].str.replace("$", "€")
    with pytest.raises(ValueError, match=r"like '€.* in one unit"):
        audit(frame, "y")


@pytest.mark.parametrize("start", [0, 30, 44])
def test_seconds_may_stand_beside_minutes(start):
    def write(y):
        minutes, seconds = divmod(round(y + start, 2), 60)
        return f"{minutes:.0f}:{seconds:05.2f}" if minutes else f"{seconds:.2f}"

    result = audit(table(write), "y")
    assert result.flagged["position"].tolist() == [5]
    assert written(result, "58.123") == "0:58.123"
    assert written(result, "1:02.123") == "1:02.123"


def test_whole_hours_stay_hours_beside_times():
    def write(y):
        hours, minutes = divmod(round(y) * 10, 60)
        return f"{hours}:{minutes:02}" if minutes else str(hours)

    assert audit(table(write), "y", kind="number").flagged["position"].tolist() == [5]


@pytest.mark.parametrize("write", [lambda y: int(y * 1e15), lambda y: Decimal(f"{y:.18f}")])
def test_digits_that_would_be_lost_are_refused(write):
    result = audit(table(write), "y")
    with pytest.raises(ValueError, match="over 15 digits"):
        written(result, "12345678901234567")
    assert written(result, "123456789012345000") == 123456789012345000


@pytest.mark.parametrize("joiner", [";", ", ", "|"])
def test_a_mark_within_a_tag_is_no_separator(joiner):
    names = ["python", "java", "c#", "sql", "html"]
    X = np.random.default_rng(0).normal(size=(500, 5)) - 0.5
    frame = pd.DataFrame(X).add_prefix("x")
    frame["y"] = [joiner.join(compress(names, row > 0)) for row in X]
    result = audit(frame, "y")
    assert result.kind == "tags" and set(result.classes.iloc[:, 0]) == set(names)


def marks(on, dtype):
    """Two columns of marks and blanks. Row 0 has the tag `e`, and should not."""
    frame = table(float).drop(columns="y")
    frame.loc[0, ["a", "b"]] = 100, 999
    frame["e"] = pd.Series(on, frame.index, dtype).where((frame["a"] > 550) | (frame.index == 0))
    frame["n"] = pd.Series(on, frame.index, dtype).where(frame["b"] > 550)
    return frame


def untag(source, **options):
    result = audit(source, ["e", "n"])
    sheet = result.review_sheet(1).assign(decision="accept")
    assert sheet["row"].tolist() == [0]
    return result.apply(sheet, **options)


MARKS = [(1, "Int64"), (1, "float64"), (True, "boolean"), (True, object)]


@pytest.mark.parametrize(("on", "dtype"), MARKS)
def test_a_removed_mark_leaves_a_gap_in_a_frame(on, dtype, in_library):
    frame = marks(on, dtype)
    corrected = pa.table(untag(in_library(frame)).table)["e"]
    assert corrected.equals(pa.table(in_library(frame.mask(frame.index.to_series() == 0)))["e"])


@pytest.mark.parametrize("dtype", ["Int64", "category"])
@pytest.mark.parametrize("holder", ["pandas", "dict", "dask"])
def test_a_removed_mark_costs_a_series_no_row_and_adds_no_category(holder, dtype):
    frame = marks(1, dtype)
    if holder == "dask":
        corrected = untag(
            pytest.importorskip("dask.dataframe").from_pandas(frame, 2)
        ).table.compute()
    else:
        corrected = untag(dict(frame) if holder == "dict" else frame).table
    pd.testing.assert_series_equal(corrected["e"], frame["e"].mask(frame.index == 0))


@pytest.mark.parametrize(("on", "dtype"), MARKS)
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "json", "parquet", "xlsx"])
def test_a_removed_mark_leaves_a_gap_in_a_file(on, dtype, suffix, tmp_path):
    def save(frame, path):
        if suffix in ("json", "jsonl"):
            return frame.to_json(path, orient="records", lines=suffix == "jsonl")
        return getattr(frame, f"to_{suffix.replace('xlsx', 'excel')}")(path, index=False)

    old, new, wanted = (tmp_path / f"{name}.{suffix}" for name in ("old", "new", "wanted"))
    save(frame := marks(on, dtype), old)
    save(frame.assign(e=frame["e"].mask(frame.index == 0)), wanted)
    untag(old, output=new)
    read = {"parquet": pd.read_parquet, "xlsx": pd.read_excel}.get(suffix)
    assert read(new).equals(read(wanted)) if read else new.read_bytes() == wanted.read_bytes()
