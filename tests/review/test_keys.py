"""Keys tie decisions to data, whichever library or file holds it."""

import datetime as dt
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from labelaudit import apply_decisions
from labelaudit.io.source import open_table
from labelaudit.review.earlier import decided_rows
from labelaudit.review.fingerprint import Fingerprint
from labelaudit.review.hashes import hash_column
from labelaudit.review.keys import Key, row_keys

STORED = Path(__file__).parent / "stored"
MOMENT = dt.datetime(2020, 1, 2, 3, 4, 5, 600)
PARIS = dt.timezone(dt.timedelta(hours=1))
COLUMNS = {
    "float": [1.1, -2e-60],
    "whole": [2**31 + 1, None],
    "long id": [2**60 + 1, -(2**60) - 2],
    "truth": [True, None],
    "text": ["a", "é고"],
    "nul": ["a\0b", "a\0c"],
    "date": [dt.date(2020, 1, 1), dt.date(9999, 12, 31)],
    "moment": [MOMENT, None],
    "zoned": [MOMENT.replace(tzinfo=PARIS), None],
    "time": [dt.time(1), dt.time(2, 3, 4)],
    "duration": [dt.timedelta(1), dt.timedelta(seconds=1.5)],
    "decimal": [Decimal("1.50"), None],
    "bytes": [b"a", b"\xff"],
    "record": [{"a": 1.5, "b": [1, 2], "c": 7}, {"a": None, "b": [], "c": None}],
    "record of moments": [{"t": MOMENT.replace(tzinfo=PARIS)}, None],
    "numbers": [[1, None], None],
    "texts": [["a", None], ["b"]],
    "moments": [[MOMENT], []],
    "records": [[{"a": [1], "s": "x"}], [{"a": [2], "s": None}]],
    "lists": [[[1.5], [2.0, 3.0]], [[1.0], [2.0]]],
}


def checksum(source):
    table = open_table(source, expect="label")
    return Fingerprint(table, "label").checksum(table.n_rows)


def decide(source, row, decision, suggested="x"):
    keys = row_keys(open_table(source), "label", [row], [suggested])
    return pd.DataFrame({"key": keys, "decision": decision})


@pytest.mark.parametrize("name", COLUMNS)
def test_every_library_gives_the_stored_hashes(name, tmp_path):
    stored = json.loads((STORED / "hashes-v2.json").read_text())[name]
    arrow = pa.table({"c": COLUMNS[name], "label": ["a", "b"]})
    pq.write_table(arrow, tmp_path / "data.parquet")
    sources = [
        arrow,
        tmp_path / "data.parquet",
        pd.DataFrame({"c": pd.Series(COLUMNS[name], dtype=object), "label": ["a", "b"]}),
        pd.read_parquet(tmp_path / "data.parquet"),
        pd.read_parquet(tmp_path / "data.parquet", dtype_backend="pyarrow"),
        pytest.importorskip("polars").read_parquet(tmp_path / "data.parquet"),
    ]
    assert [f"{checksum(source):x}" for source in sources] == [stored] * len(sources)


@pytest.mark.parametrize(
    "cells",
    [
        [1, 1.0, "01", "+1.", " 1e0", Decimal("1.00"), np.float32(1), 1.0000000000000002],
        [0.1, "0.1", np.float32(0.1)],
        [np.inf, "Inf", "INF", "Infinity", "1e999"],
        [None, np.nan, pd.NA, pd.NaT, "", "NA", "-nan", "1.#IND", "#N/A N/A", "1.#QNAN"],
        [True, np.True_, "TRUE", "true"],
        [2**60 + 1, str(2**60 + 1), f"+0{2**60 + 1}"],
        [dt.date(2024, 3, 1), "2024-03-01", "2024-03-01 00:00:00", pd.Timestamp("2024-03-01")],
        [MOMENT, "2020-01-02T03:04:05.0006Z", "2020-01-02 01:34:05.000600-01:30"],
        [{"a": 1.5, "b": None}, {"a": np.float64(1.5)}],
        [[1, 2], (1.0, 2.0), np.array([1, 2], np.float32)],
    ],
)
def test_spellings_of_one_value_agree(cells):
    alone = [hash_column(pd.Series([cell]))[0] for cell in cells]
    assert len({*alone, *hash_column(pd.Series(cells, dtype=object))}) == 1


def test_different_values_differ():
    cells = [
        *(None, 0, 1, -1, 1.00001, 2**40, 2**40 + 1, 2**60, 2**60 + 1, 1e-60, 1e300, np.inf, True),
        *("a", "A", "a\0b", "a\0c", "a\ud83d", "1970-01-01", "1970-01-01 00:00:00.000001"),
        *([], [1, 2], [2, 1], ["a"], [["a"]], {"a": 1}, {"b": 1}, b"a", dt.timedelta(1)),
    ]
    assert len(set(hash_column(pd.Series(cells, dtype=object)))) == len(cells)


def test_a_frame_agrees_with_its_file_and_with_that_file_at_15_digits(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 5)) * [1, 1, 1e-3, 1e3, 1e20])
    frame = frame.assign(day=pd.date_range("2024-01-01", periods=2000, freq="7h"), label="a")
    frame.to_csv(tmp_path / "data.csv")  # with its index, in a column without a name
    frame.to_csv(tmp_path / "saved.csv", float_format="%.15g")
    read = pd.read_csv(tmp_path / "data.csv", parse_dates=["day"])
    assert checksum(read) == checksum(tmp_path / "data.csv") == checksum(tmp_path / "saved.csv")


@pytest.mark.parametrize("pair", [("01", "1"), ("1.1", "1.10"), ("NA", "None"), ("a", "A")])
def test_swapped_labels_are_refused(pair):
    frame = pd.DataFrame({"x": range(4), "label": [*pair, "y", "z"]})
    swapped = frame.assign(label=[*pair[::-1], "y", "z"])
    with pytest.raises(ValueError, match="not the data"):
        apply_decisions(swapped, decide(frame, 2, "z"))


@pytest.mark.parametrize("labels", [("01", "02", "03"), ("1", "2", ""), ("true", "false", "")])
@pytest.mark.parametrize("decision", ["accept", "label:{}"])
def test_decisions_on_parsed_labels_are_spelt_as_in_the_file(tmp_path, labels, decision):
    path = tmp_path / "data.csv"
    path.write_text("x,label\n" + "".join(f"{n},{label}\n" for n, label in enumerate(labels)))
    frame = pd.read_csv(path)
    parsed = frame["label"].tolist()[1]
    sheet = decide(frame, 0, decision.format(parsed), parsed)
    assert apply_decisions(path, sheet).changes["new_label"].tolist() == [labels[1]]


def test_a_key_of_an_unknown_kind_of_label_is_refused():
    frame = pd.DataFrame({"x": [1, 2], "label": ["a", "b"]})
    sheet = decide(frame, 0, "drop")
    key = Key.parse(sheet["key"][0])._replace(kind=0xABC, draw=7)
    assert Key.parse(str(key)) == key
    with pytest.raises(ValueError, match="unknown kind"):
        apply_decisions(frame, sheet.assign(key=str(key)))


@pytest.mark.parametrize("name", ["sheet-v2.csv", "download-v2.csv"])
def test_stored_decisions_of_version_2_apply(tmp_path, name):
    apply_decisions(STORED / "data.csv", STORED / name, output=tmp_path / "fixed.csv")
    assert (tmp_path / "fixed.csv").read_bytes() == (STORED / "fixed.csv").read_bytes()


def test_keys_are_made_as_they_were_stored():
    sheet = pd.read_csv(STORED / "sheet-v2.csv", dtype=str, keep_default_na=False)
    rows, suggested = sheet["row"].astype(int), sheet["suggested_label"]
    assert row_keys(open_table(STORED / "data.csv"), "label", rows, suggested) == [*sheet["key"]]


@pytest.mark.parametrize("folder", ["v1-quotes", "v1-cp949"])
@pytest.mark.filterwarnings("ignore:.*a quoted cell runs over")
def test_version_1_sheets_fit_files_that_are_read_otherwise_now(tmp_path, folder):
    """The first release wrote these. It joined two rows of one file, and garbled the other."""
    data, sheet, fixed = (
        next((STORED / folder).glob(f"{n}.*")) for n in ("data", "sheet", "fixed")
    )
    table = open_table(data)
    for source in (data, table):
        apply_decisions(source, sheet, output=tmp_path / fixed.name)
        assert (tmp_path / fixed.name).read_bytes() == fixed.read_bytes()
    rows = [row.position for row in decided_rows(table, "label", sheet).rows]
    assert table.places(rows).tolist() == sorted(pd.read_csv(sheet)["line"])
    assert decided_rows(open_table(fixed), "label", sheet).trusted.sum() == 2
