"""Dicts of columns, Hugging Face datasets, and Arrow's less usual types."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from labelaudit import apply_decisions, audit
from labelaudit.io.source import open_table

TRUTH = np.arange(60) % 3
X = np.random.default_rng(0).normal(size=(60, 3)) + 9 * np.eye(3)[TRUTH]
NAMES = ["ash", "elm", "oak"]
GIVEN = ["elm", *(NAMES[code] for code in TRUTH[1:])]
FIXED = ["ash", "sycamore", *GIVEN[3:]]


def corrected(source):
    sheet = audit(source, "y").review_sheet(top=60)
    sheet = sheet if isinstance(sheet, pd.DataFrame) else sheet.to_pandas()
    sheet["decision"] = sheet["row"].map({0: "accept", 1: "drop", 2: "label:sycamore"})
    return apply_decisions(source, sheet).table


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pa.chunked_array])
def test_a_dict_of_columns_comes_back_as_one(container):
    labels = container([GIVEN] if container is pa.chunked_array else GIVEN)
    fixed = corrected({"X": X, "y": labels})
    np.testing.assert_array_equal(fixed["X"], np.delete(X, 1, axis=0))
    assert type(fixed["y"]) is type(labels)
    assert list(map(str, fixed["y"])) == FIXED
    assert list(map(str, labels)) == GIVEN


def test_a_dict_that_is_no_table_is_named():
    with pytest.raises(ValueError, match="'X' has 60, 'y' has 59"):
        open_table({"X": X, "y": GIVEN[1:]})
    with pytest.raises(TypeError, match="'about' is a str, not a column"):
        open_table({"X": X, "about": "trees"})


@dataclass
class ClassLabel:
    names: list

    def int2str(self, number):
        return self.names[number]


class Dataset:
    """As much of `datasets.Dataset` as is used."""

    def __init__(self, rows, info, split=None):
        self.rows, self.info, self.split, self.features = rows, info, split, info.features
        self.num_rows, self.column_names = len(rows), rows.column_names
        self.set_format(None, None, False)

    def with_format(self, kind):
        return {"arrow": self.rows}[kind]

    def set_format(self, kind, columns, everything):
        shown = {"type": kind, "columns": columns, "output_all_columns": everything}
        self.format = shown | {"format_kwargs": {}}


def test_a_dataset_shows_the_names_of_its_classes_and_stores_their_numbers():
    codes = [*map(NAMES.index, GIVEN[:-1]), -1]
    info = SimpleNamespace(features={"X": None, "y": ClassLabel(NAMES.copy())})
    dataset = Dataset(pa.table({"X": X.tolist(), "y": codes}), info, "train")
    given = audit(dataset, "y").rows["given_label"]
    assert given[:-1].tolist() == GIVEN[:-1]
    assert pd.isna(given.iloc[-1])
    fixed = corrected(dataset)
    assert (type(fixed), fixed.split) == (Dataset, "train")
    assert fixed.rows["y"].to_pylist() == [0, 3, *codes[3:]]
    assert (fixed.features["y"].names, info.features["y"].names) == ([*NAMES, "sycamore"], NAMES)
    with pytest.raises(TypeError, match=r"Choose one split.*data\['train'\]"):
        audit({"train": dataset, "test": dataset}, "y")


@pytest.mark.parametrize(
    "kind", [pa.string_view(), pa.large_string(), pa.dictionary(pa.int8(), pa.string())]
)
def test_arrow_labels_keep_their_type(kind):
    views = pa.array(["a", "b"] * 30, pa.string_view())
    table = pa.table({"X": X.tolist(), "s": views, "y": pa.array(GIVEN, kind)})
    fixed = corrected(table)
    assert fixed.schema == table.schema
    assert fixed["y"].to_pylist() == FIXED


@pytest.mark.parametrize("values", [[1, 2, 1], [True, False, True], ["a", "b", "a"]])
@pytest.mark.parametrize("in_pandas", [False, True])
def test_dictionary_labels_of_any_type(values, in_pandas):
    table = pa.table({"y": pa.array(values).dictionary_encode()})
    source = table.to_pandas(types_mapper=pd.ArrowDtype) if in_pandas else table
    fixed = pa.table(open_table(source).edited("y", {0: values[1], 2: None}))["y"]
    assert (fixed.type, fixed.to_pylist()) == (table["y"].type, [values[1]] * 2)


@pytest.mark.parametrize(
    "library", [pa.table, pl.DataFrame, lambda table: table.to_pandas(types_mapper=pd.ArrowDtype)]
)
def test_a_label_column_of_nulls_takes_the_type_of_its_new_labels(library):
    source = library(pa.table({"x": [1, 2], "y": pa.nulls(2)}))
    assert pa.table(open_table(source).edited("y", {1: "oak"}))["y"].to_pylist() == [None, "oak"]


def test_a_label_that_the_type_cannot_hold_is_refused():
    with pytest.raises(ValueError, match="does not fit its column's type, int8"):
        open_table(pa.table({"y": pa.array([1, 2], pa.int8())})).edited("y", {0: 300})
