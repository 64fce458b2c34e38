"""A folder of images is read as people keep one, and corrected into a new one."""

import json
import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from labelaudit import apply_decisions, audit
from labelaudit.io import image_cells
from labelaudit.io.source import open_table

WRONG = {"red/3.png": "blue", "green/7.png": "red"}


def suggestions(result):
    return dict(result.flagged[["image", "suggested_label"]].to_numpy())


def decide(result, decisions):
    sheet = result.review_sheet(top=result.n_rows)
    return sheet.assign(decision=sheet["image"].map(decisions).fillna(""))


def test_misplaced_images_are_found_and_explained(photos, pixels):
    result = audit(photos, image_model=pixels)
    assert suggestions(result) == WRONG
    assert result.columns["role"].tolist() == ["image", "label"]
    assert all(re.match("image looks more like (blue|red)", x) for x in result.flagged["reason"])
    assert result.notes == [] and result.skipped.empty


@pytest.mark.parametrize(
    "layout",
    [
        "a/1.jpg=a b/1.JPG=b b/2.Tiff=b",
        "a/x/1.jpg=a a/y/1.jpg=a b/x/1.jpg=b",
        "a/1.jpg=a b/1.jpg=b loose.jpg=",
        "pets/a/1.jpg=a pets/b/1.jpg=b",
        "train/a/1.jpg=a train/b/1.jpg=b Test/a/1.jpg=a val/c/1.jpg=c",
        "pets/train/a/1.jpg=a pets/train/b/1.jpg=b pets/test/1.jpg=",
        "train/a/1.jpg=a train/b/1.jpg=b unsorted/1.jpg=",
        "seg_train/seg_train/a/1.jpg=a seg_test/seg_test/b/1.jpg=b",
        "train/a/x/1.jpg=a test/b/x/1.jpg=b",
        "a/train/1.jpg=a a/test/1.jpg=a b/train/1.jpg=b",
        "bus/1.jpg=bus train/1.jpg=train",
        "bus/x/1.jpg=bus car/x/1.jpg=car train/x/1.jpg=train",
        "train/bus/1.jpg=bus train/train/1.jpg=train test/train/1.jpg=train",
    ],
)
def test_the_class_is_told_from_the_layout(layout, tmp_path, put):
    expected = dict(entry.split("=") for entry in layout.split())
    for name in expected:
        put(tmp_path / name, b"")
    table = open_table(tmp_path)
    assert dict(table.take(range(table.n_rows)).fillna("").to_numpy()) == expected


def test_numbered_folders_are_classes(tmp_path, pixels, put, picture):
    for number in range(90):
        put(tmp_path / str(number // 3) / f"{number}.png", picture("red"))
    assert audit(tmp_path, image_model=pixels).kind == "class"


def test_a_folder_that_cannot_be_audited_says_why(tmp_path, put, pixels):
    with pytest.raises(ValueError, match="no Parquet files, and no images"):
        audit(tmp_path)
    put(tmp_path / "1.jpg", b"")
    with pytest.raises(ValueError, match="no subfolder for each class"):
        audit(tmp_path)
    for name in ("a/1.jpg", "a/2.jpg", "b/1.jpg", "b/2.jpg"):
        put(tmp_path / name, b"text")
    with pytest.raises(ValueError, match="None of the files is an image"):
        audit(tmp_path, image_model=pixels)
    with pytest.raises(ValueError, match="subfolders make the column 'label'"):
        audit(tmp_path, "species")
    with pytest.raises(TypeError, match="Name the column of labels"):
        audit(pd.DataFrame({"label": [1, 2]}))


def test_parquet_beside_images_counts_only_if_it_has_the_label(photos):
    pd.DataFrame({"x": [1], "kind": ["a"]}).to_parquet(photos / "about.parquet")
    assert open_table(photos, expect="kind").columns == ["x", "kind"]
    assert open_table(photos, expect="label").columns == ["image", "label"]


def test_bad_files_are_named_and_never_flagged(photos, pixels, put, picture, monkeypatch):
    monkeypatch.setattr(image_cells, "MAX_PIXELS", 100**2)
    monkeypatch.setattr(image_cells, "MAX_BYTES", 10**6)
    bad = {
        "red/cut.jpg": (picture("red", "JPEG", 90)[:-300], "damaged or cut short"),
        "red/empty.png": (b"", "empty"),
        "blue/empty.png": (b"", "empty"),
        "red/page.jpg": (b"<html>", "not an image"),
        "red/wide.png": (picture("blue", side=101), "larger than"),
        "red/heavy.png": (picture("blue") + bytes(10**6), "larger than 1 MB"),
        "grey/only.png": (b"?", "not an image"),
        "red/notes.txt": (b"", "not an image"),
        "red/.DS_Store": (b"", "hidden"),
        "red/._3.png": (b"", "hidden"),
        "Thumbs.db": (b"", "hidden"),
    }
    for name, (content, _) in bad.items():
        put(photos / name, content)
    result = audit(photos, image_model=pixels)
    assert suggestions(result) == WRONG
    problems = dict(result.skipped.to_numpy())
    assert problems.keys() == bad.keys()
    assert all(problems[name].startswith(problem) for name, (_, problem) in bad.items())
    assert "Unreadable images (7): blue/empty.png (empty)" in str(result)
    assert "Other files, skipped (4): red/notes.txt" in str(result)
    summary = result.summary()
    assert (len(summary["skipped"]), summary["trusted"], summary["conflicting_rows"]) == (11, 0, 0)
    unread = result.rows[result.data(range(result.n_rows))["image"].isin(bad)]
    assert set(unread["reason"]) == {"not checked, since no image was read"}
    assert unread["suggested_label"].equals(unread["given_label"])
    assert result.conflicts.empty and not set(result.outliers["image"]) & bad.keys()
    assert not result.could_exceed(6)
    result.to_html(photos.parent / "page.html")


def test_every_kind_of_file_reaches_the_model_as_it_looks(photos, pixels):
    upright = np.zeros((20, 10, 3), np.uint8)
    upright[:10] = 255  # white above, black below
    image, exif = Image.fromarray(upright), Image.Exif()
    exif[0x0112] = 6
    odd = photos / "odd"
    odd.mkdir()
    image.rotate(90, expand=True).save(odd / "turned.jpg", exif=exif, quality=95)
    image.convert("CMYK").save(odd / "print.jpg", quality=95)
    image.convert("L").save(odd / "grey.pgm")
    image.convert("P").save(odd / "palette.gif")
    image.convert("1").save(odd / "bits.bmp")
    image.convert("LA").save(odd / "grey-alpha.png")
    image.save(odd / "misnamed.jpg", "WEBP", lossless=True)
    Image.fromarray(upright[..., 0].astype(np.uint16) * 9 + 500).save(odd / "scan.png")
    Image.fromarray(upright[..., 0] / np.float32(255)).save(odd / "floats.tif")
    Image.new("RGBA", (10, 20), (255, 0, 0, 0)).save(odd / "clear.png")
    assert audit(photos, image_model=pixels).skipped.empty
    seen = [np.asarray(image) for image in pixels.seen if image.size == (10, 20)]
    assert sum(np.abs(x - upright.astype(int)).max() < 30 for x in seen) == 9
    assert sum((x == 128).all() for x in seen) == 1


def test_links_are_followed_but_not_in_circles(photos, tmp_path, pixels, contents):
    (photos / "blue").rename(tmp_path / "elsewhere")
    (photos / "blue").symlink_to(tmp_path / "elsewhere")
    (photos / "red/3.png").rename(tmp_path / "3.png")
    (photos / "red/3.png").symlink_to("../../3.png")
    (photos / "red/up").symlink_to(tmp_path)
    (photos / "red/gone.png").symlink_to("nowhere")
    os.mkfifo(photos / "red/pipe.png")
    result = audit(photos, image_model=pixels)
    assert suggestions(result) == WRONG and result.n_rows == 60
    assert set(result.skipped["file"]) == {"red/up", "red/gone.png", "red/pipe.png"}
    sheet = decide(result, {"red/3.png": "accept"})
    with pytest.raises(ValueError, match="links to the folder of the output"):
        result.apply(sheet, output=tmp_path / "elsewhere" / "fixed")
    assert len(list((tmp_path / "elsewhere").iterdir())) == 20
    with pytest.warns(UserWarning, match="Not copied: red/gone.png"):
        result.apply(sheet, output=tmp_path / "fixed")
    assert not any(path.is_symlink() for path in (tmp_path / "fixed").rglob("*"))
    assert contents(tmp_path / "fixed")["blue/3-2.png"] == (tmp_path / "3.png").read_bytes()


def test_apply_copies_and_no_names_collide(photos, tmp_path, pixels, put, picture, contents):
    put(photos / "green/3.PNG", picture("blue"))
    put(photos / "blue/3-2.png", picture("blue"))
    put(photos / "red/day 1/a.png", picture("green"))
    put(photos / "LICENSE", b"text")
    put(photos / ".DS_Store", b"litter")
    before, result = contents(photos), audit(photos, image_model=pixels)
    decisions = {"green/3.PNG": "accept", "red/3.png": "blue", "red/day 1/a.png": "accept"}
    decisions |= {"green/7.png": "drop", "blue/0.png": "label:navy", "red/0.png": "keep"}
    _, changes = result.apply(decide(result, decisions), output=tmp_path / "fixed")
    moves = {
        "blue/0.png": "navy/0.png",
        "green/3.PNG": "blue/3-3.PNG",
        "green/7.png": None,
        "red/3.png": "blue/3-4.png",
        "red/day 1/a.png": "green/day 1/a.png",
    }
    assert dict(changes[["image", "new_image"]].to_numpy()) == moves
    expected = {moves.get(name, name): content for name, content in before.items()}
    del expected[None], expected[".DS_Store"]
    assert contents(tmp_path / "fixed") == expected
    assert contents(photos) == before


def test_a_relabelled_image_stays_in_its_split(photos, tmp_path, pixels, contents):
    root = tmp_path / "splits"
    shutil.copytree(photos, root / "train")
    (root / "test/red").mkdir(parents=True)
    (root / "train/red/3.png").rename(root / "test/red/3.png")
    result = audit(root, image_model=pixels)
    assert "Taken as splits, and audited together: test, train." in result.notes
    result.apply(result.review_sheet().assign(decision="accept"), output=tmp_path / "fixed")
    assert {"test/blue/3.png", "train/red/7-2.png"} <= contents(tmp_path / "fixed").keys()


@pytest.mark.parametrize(
    "label",
    ["..", "../out", "/abs", "a/b", "a\\b", "C:", ".hidden", "NUL", "Red", "x" * 300, "LOG"],
)
def test_a_label_that_cannot_be_a_folder_is_refused(label, photos, tmp_path, pixels, put):
    put(photos / "log", b"")
    result = audit(photos, image_model=pixels)
    with pytest.raises(ValueError, match="The label"):
        result.apply(decide(result, {"red/3.png": f"label:{label}"}), output=tmp_path / "fixed")
    assert [path.name for path in tmp_path.iterdir()] == ["photos"]


def test_the_output_is_a_new_folder_outside_the_input(photos, tmp_path, pixels, contents):
    before, result = contents(photos), audit(photos, image_model=pixels)
    sheet = result.review_sheet().assign(decision="accept")
    for output in (photos, photos / "fixed", photos / "red" / ".." / "red" / "fixed"):
        with pytest.raises(ValueError, match="would change the input"):
            result.apply(sheet, output=output, force=True)
    with pytest.raises(FileExistsError):
        result.apply(sheet, output=tmp_path, force=True)
    assert contents(photos) == before


def test_an_image_that_changed_since_the_audit_stops_apply(photos, tmp_path, pixels):
    result = audit(photos, image_model=pixels)
    sheet, file = result.review_sheet().assign(decision="accept"), photos / "green/7.png"
    stat = file.stat()
    file.write_bytes(file.read_bytes()[::-1])
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    with pytest.raises(ValueError, match=r"after green/6\.png, up to green/7\.png"):
        apply_decisions(photos, sheet, output=tmp_path / "fixed")
    with pytest.raises(ValueError, match="not the image that was audited"):
        result.apply(sheet, output=tmp_path / "fixed")
    assert not (tmp_path / "fixed").exists()


def test_a_second_round_knows_moved_and_renamed_images(photos, tmp_path, pixels, recwarn):
    first = audit(photos, image_model=pixels)
    decisions = {"red/3.png": "accept", "green/7.png": "keep", "blue/1.png": "drop"}
    sheet = decide(first, decisions)
    fixed, _ = first.apply(sheet, output=tmp_path / "fixed")
    second = audit(fixed, image_model=pixels, decisions=sheet)
    settled = np.flatnonzero(second.rows["reason"] == "settled in an earlier review")
    assert second.data(settled)["image"].tolist() == ["blue/3-2.png", "green/7.png"]
    assert second.flagged.empty
    _, changes = second.apply(decide(second, {"red/0.png": "drop"}), output=tmp_path / "again")
    assert changes["image"].tolist() == ["red/0.png"] and not recwarn.list


def test_a_spot_check_estimates_the_errors(photos, pixels):
    result = audit(photos, image_model=pixels)
    sheet = result.spot_check(40)
    estimate = result.estimate_errors(
        sheet.assign(decision=sheet["image"].map(WRONG).fillna("keep"))
    )
    assert estimate["count_low"] <= 2 <= estimate["count_high"] and estimate["found"] == 2


@pytest.mark.parametrize("own_features", [False, True])
def test_the_page_shows_thumbnails_unasked(own_features, photos, tmp_path, pixels):
    result = audit(photos, image_model=pixels)
    if own_features:
        result = audit(photos, features=result.features(range(60)))
    page = result.to_html(tmp_path / "page.html").read_text(encoding="utf-8")
    data = json.loads(re.search(r'type="application/json"[^>]*>(.*?)</script>', page, re.S)[1])
    assert len(data["rows"]) > 8 and all(row["image"] for row in data["rows"].values())
    assert str(tmp_path) not in page


def test_names_in_any_encoding_survive(photos, tmp_path, pixels, contents):
    (photos / "red/3.png").rename(photos / "red" / os.fsdecode(b"caf\xe9 .png"))
    (photos / "blue").rename(photos / "青")
    result = audit(photos, image_model=pixels)
    result.to_html(tmp_path / "page.html")
    result.write_sheet(tmp_path / "sheet.csv")
    sheet = pd.read_csv(tmp_path / "sheet.csv").assign(decision="accept")
    result.apply(sheet, output=tmp_path / "fixed", log=tmp_path / "log.csv")
    assert os.fsdecode("青/".encode() + b"caf\xe9 .png") in contents(tmp_path / "fixed")
    (photos / "red").rename(photos / os.fsdecode(b"caf\xe9"))
    with pytest.raises(ValueError, match="is not UTF-8"):
        audit(photos, image_model=pixels)


@pytest.mark.parametrize("as_audit", [False, True])
def test_a_folder_is_judged_against_another(as_audit, photos, tmp_path, pixels, put, picture):
    test = tmp_path / "test"
    for colour in ("blue", "green", "red"):
        for number in range(5):  # the same names as in the reference, but other images
            put(test / colour / f"{number}.png", picture("red" if number == 4 else colour))
    put(test / "red/cut.png", b"")
    put(photos / "blue/cut.png", b"")
    shutil.copy(photos / "green/9.png", test / "green/copy.png")
    if as_audit:
        result = audit(test, reference=audit(photos, image_model=pixels))
    else:
        result = audit(test, reference=photos, image_model=pixels)
    assert suggestions(result) == {"blue/4.png": "red", "green/4.png": "red"}
    assert result.skipped["file"].tolist() == ["red/cut.png"]
    assert "not checked, since no image was read" in result.rows["reason"].tolist()
    result.to_html(tmp_path / "page.html")
    _, changes = result.apply(
        result.review_sheet().assign(decision="accept"), output=tmp_path / "out"
    )
    assert changes["new_image"].tolist() == ["red/4-2.png", "red/4-3.png"]
