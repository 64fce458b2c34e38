"""A corrected Parquet file differs from its input by the decisions, to any reader."""

import datetime as dt
import shutil
import uuid
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelaudit.io.correcting import write_corrected
from labelaudit.io.source import open_table

FRAME = pd.DataFrame({"n": range(6), "label": ["cat", "cat", "dog", "dog", "owl", "owl"]})


def corrected(path, edits, name="fixed"):
    output = path.parent / (name + path.suffix)
    write_corrected(open_table(path), output, "label", edits)
    return output


def with_times(path, times, unit):
    rows = pa.table(FRAME).append_column("until", pa.array(times, pa.timestamp(unit)))
    pq.write_table(rows, path, use_deprecated_int96_timestamps=True, store_schema=False)
    return rows


@pytest.mark.parametrize(
    ("times", "unit"), [([dt.datetime(9999, 12, 31), None] * 3, "us"), (range(6), "ns")]
)
def test_int96_times_keep_their_values_and_their_type(tmp_path, times, unit):
    rows = with_times(tmp_path / "data.parquet", times, unit)
    fixed = corrected(tmp_path / "data.parquet", {0: "dog"})
    assert pq.ParquetFile(fixed).schema.column(2).physical_type == "INT96"
    assert pq.read_table(fixed, coerce_int96_timestamp_unit=unit)["until"] == rows["until"]


def test_distant_int96_times_are_read_rightly_except_for_version_1(tmp_path):
    path = tmp_path / "data.parquet"
    with_times(path, [dt.datetime(9999, 12, 31)] * 6, "us")
    assert open_table(path).take([0])["until"][0].year == 9999
    assert open_table(path, version=1).take([0])["until"][0].year == 1816


@pytest.mark.parametrize("index", [pd.RangeIndex(100, 112, 2), pd.RangeIndex(6, name="case")])
def test_ids_in_a_range_index_survive_two_rounds_of_drops(tmp_path, index):
    FRAME.set_axis(index).to_parquet(tmp_path / "data.parquet")
    fixed = corrected(corrected(tmp_path / "data.parquet", {1: None}), {2: None}, "again")
    pd.testing.assert_frame_equal(pd.read_parquet(fixed), FRAME.set_axis(index).iloc[[0, 2, 4, 5]])
    assert open_table(fixed).columns == ["n", "label"]


def test_extra_keys_of_the_footer_are_kept(tmp_path):
    rows = pa.table(FRAME)
    with pq.ParquetWriter(tmp_path / "data.parquet", rows.schema) as writer:
        writer.write_table(rows)
        writer.add_key_value_metadata({"licence": "CC-BY"})
    fixed = corrected(tmp_path / "data.parquet", {1: None})
    assert pq.read_metadata(fixed).metadata == pq.read_metadata(tmp_path / "data.parquet").metadata
    assert pd.read_parquet(fixed)["n"].tolist() == [0, 2, 3, 4, 5]


@pytest.mark.parametrize("library", ["pandas", "polars"])  # polars keeps the column in the files
def test_a_relabelled_row_moves_to_its_folder_whatever_lies_above(tmp_path, library):
    path = tmp_path / "label=v2" / "data"
    path.parent.mkdir()
    if library == "pandas":
        FRAME.to_parquet(path, partition_cols=["label"], index=False)
    else:
        pl.from_pandas(FRAME).write_parquet(path, partition_by="label")
    fixed = corrected(corrected(path, {0: "dog", 2: "a/b", 5: None}), {1: "dog"}, "again")
    rows = pl.read_parquet(fixed, hive_partitioning=True).sort("n").select("n", "label").rows()
    assert rows == [(0, "dog"), (1, "dog"), (2, "a/b"), (3, "dog"), (4, "owl")]
    assert sorted(open_table(fixed).take(range(5)).itertuples(index=False)) == rows
    assert sorted(entry.name for entry in path.parent.iterdir()) == ["again", "data", "fixed"]


def test_parts_without_a_suffix_are_read_except_for_version_1(tmp_path):
    (path := tmp_path / "data").mkdir()
    FRAME[:4].to_parquet(path / "000000_0")
    FRAME[4:].to_parquet(path / "part.parquet")
    assert pd.read_parquet(corrected(path, {0: None}))["n"].tolist() == [1, 2, 3, 4, 5]
    assert open_table(path, version=1).n_rows == 2


@pytest.mark.parametrize(
    ("log", "kind"), [("_delta_log/0.json", "Delta Lake"), ("metadata/1.metadata.json", "Iceberg")]
)
def test_a_table_with_a_log_is_refused_by_name_except_for_version_1(tmp_path, log, kind):
    (tmp_path / "data" / log).parent.mkdir(parents=True)
    (tmp_path / "data" / log).write_text("{}")
    FRAME.to_parquet(tmp_path / "data" / "part.parquet")
    with pytest.raises(ValueError, match=kind):
        open_table(tmp_path / "data")
    table = open_table(tmp_path / "data", version=1)
    write_corrected(table, tmp_path / "fixed", "label", {0: None})
    assert len(pd.read_parquet(tmp_path / "fixed" / "part.parquet")) == 5


def test_a_part_without_labels_takes_the_type_of_the_others(tmp_path):
    (path := tmp_path / "data").mkdir()
    FRAME[:3].to_parquet(path / "0.parquet")
    FRAME[3:].assign(label=None).to_parquet(path / "1.parquet")
    labels = pq.read_table(corrected(path, {4: "cat"}))["label"].to_pylist()
    assert labels == ["cat", "cat", "dog", None, "cat", None]


@pytest.mark.parametrize(
    ("labels", "new", "message"),
    [
        (pl.Series([1, 2], dtype=pl.Int8), 300, "int8, which cannot hold the label 300"),
        (pl.Series(["a", "b"], dtype=pl.Enum(["a", "b"])), "c", "Enum without 'c'"),
    ],
)
def test_a_label_that_the_column_cannot_hold_is_refused(tmp_path, labels, new, message):
    pl.DataFrame({"label": labels}).write_parquet(tmp_path / "data.parquet")
    with pytest.raises(ValueError, match=message):
        corrected(tmp_path / "data.parquet", {0: new})


def test_a_type_that_cannot_be_written_again_is_refused_by_name(tmp_path):
    # DuckDB's INTERVAL, which pyarrow reads, and would write, as plain bytes.
    path = shutil.copy(Path(__file__).with_name("interval.parquet"), tmp_path)
    with pytest.raises(ValueError, match=r"column 'wait' would be stored as .* Interval"):
        corrected(Path(path), {0: "dog"})


def test_lists_of_an_extension_type_are_read(tmp_path):
    ids = pa.array([uuid.UUID(int=n).bytes for n in range(6)], pa.uuid())
    rows = pa.table(FRAME).append_column("ids", pa.ListArray.from_arrays(range(7), ids))
    pq.write_table(rows, tmp_path / "data.parquet")
    assert open_table(tmp_path / "data.parquet").take([1])["ids"][1] == [uuid.UUID(int=1)]


TEXT, SMALL, FLOATS = st.text(max_size=4), st.integers(-100, 100), st.floats(width=32)
# Earlier versions cannot write this type.
VIEWS = [pa.string_view()] if int(pa.__version__.split(".")[0]) >= 21 else []
LABELS = [
    *((kind, TEXT) for kind in (pa.string(), pa.large_string(), *VIEWS)),
    (pa.dictionary(pa.int8(), pa.string()), TEXT),
    (pa.int8(), SMALL),
    (pa.uint64(), st.integers(0, 2**64 - 1)),
    (pa.float32(), SMALL.map(lambda n: n / 4)),
    (pa.bool_(), st.booleans()),
    (pa.date32(), st.dates()),
]
OTHERS = [
    *LABELS,
    (pa.null(), st.none()),
    (pa.float64(), st.floats()),
    (pa.binary(), st.binary(max_size=3)),
    (pa.binary(2), st.binary(min_size=2, max_size=2)),
    (pa.decimal128(5, 2), SMALL.map(lambda n: Decimal(n) / 100)),
    (pa.timestamp("us"), st.datetimes()),
    (pa.timestamp("ns", "Asia/Seoul"), SMALL),
    (pa.time64("us"), st.times()),
    (pa.duration("ms"), SMALL),
    (pa.list_(pa.float32()), st.lists(FLOATS | st.none(), max_size=3)),
    (pa.large_list(pa.list_(pa.string())), st.lists(st.lists(TEXT, max_size=2), max_size=2)),
    (pa.map_(pa.string(), pa.int8()), st.dictionaries(TEXT, SMALL, max_size=2)),
    (pa.struct({"a": pa.float32(), "b": pa.string()}), st.tuples(FLOATS, TEXT | st.none())),
]
OPTIONS = st.fixed_dictionaries(
    {
        "row_group_size": st.integers(1, 9),
        "compression": st.sampled_from(["none", "snappy", "zstd", "lz4"]),
        "store_schema": st.booleans(),
        "use_compliant_nested_type": st.booleans(),
        "store_decimal_as_integer": st.booleans(),
    }
)


def as_read(path):
    """Each reader's schema and rows, as text in which NaN equals NaN and differs from null."""
    rows, frame = pq.ParquetFile(path).read(), pl.read_parquet(path)
    for schema, records in [(rows.schema, rows.to_pylist()), (frame.schema, frame.to_dicts())]:
        yield schema, [{name: repr(cell) for name, cell in row.items()} for row in records]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.data(), st.integers(1, 8), OPTIONS, st.booleans())
def test_exactly_the_decided_cells_differ(tmp_path_factory, data, n_rows, options, by_polars):
    def column(kind, cells):
        drawn = data.draw(st.lists(cells | st.none(), min_size=n_rows, max_size=n_rows))
        return pa.array(drawn, kind)

    kind, labels = data.draw(st.sampled_from(LABELS))
    others = data.draw(st.lists(st.sampled_from(OTHERS), max_size=4))
    columns = [(f"c{number}", column(*other)) for number, other in enumerate(others)]
    columns.insert(data.draw(st.integers(0, len(others))), ("label", column(kind, labels)))
    edits = data.draw(st.dictionaries(st.integers(0, n_rows - 1), labels | st.none(), min_size=1))
    path = tmp_path_factory.mktemp("parquet") / "data.parquet"
    if by_polars:
        pl.from_arrow(pa.table(dict(columns))).write_parquet(path)
    else:
        pq.write_table(pa.table(dict(columns)), path, **options)
    for (schema, old), found in zip(as_read(path), as_read(corrected(path, edits)), strict=True):
        new = [{**row, "label": repr(edits[n])} if n in edits else row for n, row in enumerate(old)]
        assert found == (schema, [row for n, row in enumerate(new) if edits.get(n, "") is not None])
