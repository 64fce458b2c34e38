"""A table's images are audited by their pixels, and never by their paths."""

import io
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from PIL import Image

from labelaudit import audit

WRONG = [27, 43]


@pytest.fixture
def table(photos, monkeypatch):
    monkeypatch.chdir(photos.parent)
    labels = np.repeat(["blue", "green", "red"], 20)
    files = [f"photos/{label}/{at % 20}.png" for at, label in enumerate(labels)]
    return pd.DataFrame({"file": files, "label": labels})


@pytest.fixture
def held(table, photos):
    return [(photos.parent / file).read_bytes() for file in table["file"]]


def roles(result):
    return dict(result.columns[["column", "role"]].to_numpy())


@pytest.mark.parametrize(
    "form", ["paths", "windows", "bytes", "records", "pillow", "polars", "parquet", "dask"]
)
def test_every_form_of_column_gives_the_same_result(form, table, held, pixels, tmp_path):
    records = table.assign(file=[{"bytes": content, "path": None} for content in held])
    records.to_parquet("table.parquet")
    source = {
        "paths": table,
        "windows": table.assign(file=" " + table["file"].str.replace("/", "\\")),
        "bytes": table.assign(file=held),
        "records": records,
        "pillow": {"file": [Image.open(io.BytesIO(x)) for x in held], "label": table["label"]},
        "polars": pl.DataFrame({"file": held, "label": table["label"].tolist()}),
        "parquet": "table.parquet",
        "dask": dd.from_pandas(table, 3),
    }[form]
    result = audit(source, "label", image_model=pixels)
    assert sorted(result.worst()) == WRONG
    assert result.review_sheet()["file"].str.len().max() < 30
    page = result.to_html(tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.count("data:image/png;base64") > 8 and "IHDR" not in page
    _, changes = result.apply(result.review_sheet().assign(decision="accept"))
    assert changes["new_label"].tolist() == ["red", "blue"]


def test_paths_start_from_the_file(table, pixels, photos, tmp_path, monkeypatch, put, picture):
    table.to_csv("table.csv", index=False)
    put(tmp_path / "work/photos/red/3.png", picture("red"))
    monkeypatch.chdir(tmp_path / "work")
    assert sorted(audit("../table.csv", "label", image_model=pixels).worst()) == WRONG


def test_no_part_of_a_path_is_a_feature(table, pixels, photos):
    for at, (file, label) in table.iterrows():
        table.loc[at, "file"] = f"photos/{label}/a {label} thing {at}.png"
        (photos.parent / file).rename(table.loc[at, "file"])
    table["name"] = table["file"].str.rpartition("/")[2]
    table["stem"] = table["name"].str.removesuffix(".png")
    table["folder"] = table["file"].str.rpartition("/")[0]
    table["full"] = f"{photos.parent}/" + table["file"]
    table["url"] = "https://example.invalid/" + table["name"] + "?size=2"
    table["weight"] = np.random.default_rng(0).normal(size=60)
    result = audit(table, "label", image_model=pixels)
    assert result.columns.query("used")["column"].tolist() == ["file", "weight"]
    assert sorted(result.worst()) == WRONG


def test_paths_that_lead_nowhere_say_so(table):
    with pytest.raises(ValueError, match="paths of images that were not found"):
        audit(table.assign(file="old photos of/" + table["file"]), "label")
    urls = table.assign(file="https://example.invalid/" + table["file"])
    with pytest.raises(ValueError, match="URLs, which are not fetched"):
        audit(urls, "label", roles={"file": "image"})
    with pytest.raises(ValueError, match="image_model was given, but no column"):
        audit(urls, "label", image_model="microsoft/resnet-18")


def test_an_icon_for_each_class_does_not_vouch(table, pixels):
    table["icon"] = "photos/" + table["label"] + "/0.png"
    result = audit(table, "label", image_model=pixels)
    assert roles(result)["icon"] != "image" and sorted(result.worst()) == WRONG


def test_files_without_a_suffix_need_the_role(table, pixels, photos):
    for file in photos.rglob("*.png"):
        file.rename(file.with_suffix(""))
    table["file"] = table["file"].str.removesuffix(".png")
    result = audit(table, "label", roles={"file": "image"}, image_model=pixels)
    assert sorted(result.worst()) == WRONG


@pytest.mark.parametrize("kind", ["class", "number", "tags"])
def test_rows_without_an_image_are_not_checked(kind, table, pixels):
    table.loc[[0, 1, 2], "file"] = [None, "photos/gone.png", "https://example.invalid/1.png"]
    if kind == "number":
        table["label"] = np.repeat([10, 20, 30], 20) + np.random.default_rng(0).normal(size=60)
    result = audit(table, "label", kind=kind, image_model=pixels)
    assert sorted(result.worst(2)) == WRONG and not result.rows["flagged"][:3].any()
    assert result.skipped["problem"].tolist() == ["not found", "a URL, which is not fetched"]
    assert "Not checked: 1 row without an image." in result.notes


def test_other_columns_check_a_row_without_an_image(table, pixels):
    table["hue"] = np.repeat([0, 9, 18], 20) + np.random.default_rng(0).normal(size=60)
    table.loc[[27, 43, 5], "hue"] = [18, 0, 18]
    table.loc[[5, 6, 30, 50], "file"] = None
    result = audit(table, "label", image_model=pixels)
    assert sorted(result.worst(3)) == [5, *WRONG] and not result.rows["flagged"][[6, 30, 50]].any()
    assert "file" not in result.results([5])["reason"].item()


def test_annotators_answers_share_one_embedding(table, pixels):
    answers = pd.concat([table.assign(who=who) for who in "abc"], ignore_index=True)
    answers.loc[0, "label"] = "red"
    result = audit(
        answers, "label", annotator="who", item="file", roles={"file": "image"}, image_model=pixels
    )
    assert 0 in result.worst() and len(pixels.seen) == 61


def test_an_own_encoder_gets_no_paths(table):
    table["x"] = np.repeat([0, 9, 18], 20) + np.random.default_rng(0).normal(size=60)
    assert roles(audit(table, "label", encoder=pd.DataFrame.to_numpy))["file"] == "id"


def test_without_the_extra_the_message_names_it(table, photos, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ImportError, match=r"'vision' extra.*\.\[vision\]"):
        audit(photos)
    # Beside other columns, such a table was audited before there was the extra.
    result = audit(table.assign(x=np.arange(60) // 20 + np.arange(60) % 7 / 9), "label")
    assert "'file' was left out" in result.notes[0] and "'vision' extra" in result.notes[0]
    assert "data:image/png" in result.to_html("page.html", images="file").read_text("utf-8")


def test_a_plain_table_needs_no_model_library():
    program = """
import sys, labelaudit
labelaudit.audit({"x": [n % 9 + n // 30 * 20 for n in range(60)], "y": [0] * 30 + [1] * 30}, "y")
assert not {"torch", "transformers", "huggingface_hub", "diskcache"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
