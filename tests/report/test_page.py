"""What goes into the page, and what stays out."""

import base64
import io
import json
import re
import sys
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from labelaudit import audit
from labelaudit.report import page as page_module


def read(path):
    text = path.read_text(encoding="utf-8")
    return text, json.loads(re.search(r'id="data">(.*?)</script>', text, re.DOTALL)[1])


def queue(data):
    return data["topics"]["queue"]["items"]


def test_the_queue_is_the_review_sheet(result, tmp_path):
    _, data = read(result.to_html(tmp_path / "page.html", top=20))
    sheet = result.review_sheet(top=20)
    assert [item["keys"][0][1] for item in queue(data)] == sheet["key"].tolist()
    suggested = [item["suggested"] for item in queue(data)]
    assert suggested == sheet["suggested_label"].tolist()
    for item, (_, row) in zip(queue(data), sheet.iterrows(), strict=True):
        shown = data["rows"][str(item["position"])]
        assert (shown["place"], shown["cells"]) == (row["line"], row["x0":"x5"].tolist())


def test_similar_rows_are_sound_rows_of_each_class(result, tmp_path):
    _, data = read(result.to_html(tmp_path / "page.html"))
    for item in queue(data):
        for side, positions in zip(["given", "suggested"], item["similar"], strict=True):
            assert result.given[positions].tolist() == [data["classes"].index(item[side])] * 3
            assert not result.auditor.flagged_[positions].any()


def test_the_policy_allows_nothing_but_the_pages_own_code(result, tmp_path):
    text, _ = read(result.to_html(tmp_path / "page.html"))
    policy = re.search(r'Content-Security-Policy" content="(.*?)"', text)[1]
    assert policy.startswith("default-src &#39;none&#39;") and "unsafe" not in policy
    assert set(re.findall(r"https?://[^\"']*", text)) == {"http://www.w3.org/2000/svg"}
    assert "This page contains rows of the data" in text
    assert str(result.table.path.parent) not in text


def test_ignored_columns_stay_out_unless_asked_for(make_table, tmp_path):
    table = make_table().assign(email=[f"private{i}@example.org" for i in range(180)])
    found = audit(table, "kind", ignore=["email"])
    text, _ = read(found.to_html(tmp_path / "page.html"))
    assert "@example.org" not in text and "Columns not shown with the rows: email." in text
    text, data = read(found.to_html(tmp_path / "page.html", columns=["EMAIL", "x1"]))
    assert [field["name"] for field in data["fields"]] == ["email", "x1"]
    assert "private0@example.org" in text


def test_the_page_keeps_to_its_size_and_says_so(make_table, tmp_path):
    table = make_table(n=900, n_wrong=90).assign(note="<가> " * 2000)
    found = audit(table, "kind")
    path = found.to_html(tmp_path / "page.html", max_megabytes=0.5)
    text, data = read(path)
    assert 400_000 < path.stat().st_size <= 500_000
    kept = [item["position"] for item in queue(data)]
    assert kept == found.worst()[: len(kept)].tolist()
    assert f"the worst {len(kept)} of the {len(found.worst())} flagged rows" in text
    assert "Long cells are cut short" in text


def test_charts_count_the_rows_that_the_queue_leaves_out(result, tmp_path, monkeypatch):
    monkeypatch.setattr(page_module, "MAX_ITEMS", 5)
    text, data = read(result.to_html(tmp_path / "page.html"))
    assert len(queue(data)) == 5 and "the worst 5 of the 12 flagged rows" in text
    assert sorted(data["heat"]["moves"]) == [[a, b, 2] for a, b in permutations(range(3), 2)]
    assert np.sum(data["histogram"]) == 180


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_typed_cells_and_gaps(make_table, tmp_path, library):
    table = make_table().assign(
        day=pd.Timestamp("2024-03-01"),
        gap=np.nan,
        big=123456789012.0,
        tags=[["a", "b"]] * 180,
        vector=[[1.0, 2.0]] * 180,
    )
    table.loc[50, "kind"] = None
    if library != "pandas":
        table = pytest.importorskip("pyarrow").Table.from_pandas(table)
    if library == "polars":
        table = pytest.importorskip("polars").from_arrow(table)
    _, data = read(audit(table, "kind").to_html(tmp_path / "page.html"))
    assert data["rows"]["0"]["cells"][6:] == ["2024-03-01", "", "123456789012", "a, b"]
    assert data["topics"]["unlabelled"]["total"] == 1


def test_labels_that_cannot_be_checked_get_a_warning(make_table, tmp_path):
    table = make_table()
    table["kind"] = np.random.default_rng(1).permutation(table["kind"].to_numpy())
    text, _ = read(audit(table, "kind").to_html(tmp_path / "page.html"))
    assert '"lead warning">These columns cannot check these labels' in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 0}, "top must be"),
        ({"max_megabytes": 0.01}, "max_megabytes"),
        ({"images": "x00"}, "Did you mean 'x0'"),
        ({"columns": ["nothing"]}, "no column 'nothing'"),
    ],
)
def test_a_refusal_leaves_the_old_page(result, tmp_path, options, message):
    path = tmp_path / "page.html"
    path.write_text("old")
    with pytest.raises(ValueError, match=message):
        result.to_html(path, **options)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_the_input_is_never_overwritten(result):
    with pytest.raises(ValueError, match="would change the input"):
        result.to_html(result.table.path)


class TestImages:
    @pytest.fixture
    def pillow(self):
        return pytest.importorskip("PIL.Image")

    @pytest.fixture
    def audit_of(self, make_table, tmp_path):
        def make(names):
            photos = np.resize(names, 180)
            make_table().assign(photo=photos).to_csv(tmp_path / "photos.csv", index=False)
            return audit(tmp_path / "photos.csv", "kind", ignore="photo")

        return make

    def test_only_real_images_from_the_named_column(self, pillow, audit_of, tmp_path):
        pillow.new("RGB", (8, 8)).save(tmp_path / "real.png")
        with (tmp_path / "real.png").open("ab") as file:
            file.write(b"appended secret")
        (tmp_path / "text.png").write_text("a secret")
        (tmp_path / "drawing.svg").write_text("<svg></svg>")
        (tmp_path / "cut.png").write_bytes((tmp_path / "real.png").read_bytes()[:45])
        found = audit_of(["real.png", "text.png", "drawing.svg", "cut.png", "gone.png", ".", ""])
        assert "base64," not in read(found.to_html(tmp_path / "page.html"))[0]
        text, data = read(found.to_html(tmp_path / "page.html", images="photo"))
        for position, row in data["rows"].items():
            assert bool(row["image"]) == (int(position) % 7 == 0)
        assert b"secret" not in base64.b64decode(data["rows"]["0"]["image"].split(",")[1])
        assert "Rows shown without an image" in text

    def test_photographs_are_upright_and_scans_keep_their_range(self, pillow, audit_of, tmp_path):
        exif = pillow.Exif()
        exif[0x0112], exif[0x013B] = 6, "the photographer"  # lying on its side; its author
        pillow.new("RGB", (900, 450)).save(tmp_path / "photo.jpg", exif=exif)
        pillow.fromarray(np.array([[1000, 2000, 3000]], np.uint16)).save(tmp_path / "scan.png")
        found = audit_of(["photo.jpg", "scan.png"])
        rows = read(found.to_html(tmp_path / "page.html", images="photo"))[1]["rows"]
        photo, scan = (base64.b64decode(rows[at]["image"].split(",")[1]) for at in "01")
        assert pillow.open(io.BytesIO(photo)).size == (112, 224) and b"photographer" not in photo
        assert np.asarray(pillow.open(io.BytesIO(scan))).tolist() == [[0, 127, 255]]

    def test_a_column_without_any_image_is_an_error(self, pillow, audit_of, tmp_path):
        with pytest.raises(ValueError, match=r"No cell of 'photo'.*'gone.png'"):
            audit_of(["gone.png"]).to_html(tmp_path / "page.html", images="photo")

    def test_only_thumbnails_need_the_extra(self, result, tmp_path, monkeypatch):
        monkeypatch.setitem(sys.modules, "PIL.Image", None)
        assert result.to_html(tmp_path / "page.html").exists()
        with pytest.raises(ImportError, match="'images' extra"):
            result.to_html(tmp_path / "page.html", images="x0")
