"""A folder of images judged by another."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from labelaudit import audit
from labelaudit.command_steps import exit_code
from labelaudit.terminal import Share


@pytest.fixture
def splits(tmp_path, picture, put):
    for part, count in (("train", 30), ("test", 12)):
        for colour in ("blue", "green", "red"):
            for number in range(count):
                put(tmp_path / part / colour / f"{number}.png", picture(colour))
    return tmp_path / "test", tmp_path / "train"


def code_for(result, max_copies):
    limits = {"max_flagged": None, "max_likely_wrong": None}
    limits["max_copies"] = Share().convert(max_copies, None, None)
    return exit_code(result, result.summary() | {"copies": result.count_copies()}, limits)


@pytest.mark.parametrize("side", [0, 1], ids=["table", "reference"])
def test_unreadable_images_pass_no_leak_check_and_are_no_shift(splits, pixels, side):
    for path in splits[side].glob("*/[0-4].png"):
        path.write_bytes(b"")
    result = audit(splits[0], reference=splits[1], image_model=pixels)
    found = result.summary()["reference"]
    assert "blue/0.png" in str(result) and "could not be compared" in dict(found["facts"])["Copies"]
    assert len(found["skipped"]) == 15 * side and not found["shifted_columns"]
    assert (code_for(result, "14"), code_for(result, "15")) == (3, 0)


def test_an_unreadable_image_looks_like_no_class(splits, pixels, put):
    put(splits[0] / "pink" / "0.png", b"")
    assert not audit(splits[0], reference=splits[1], image_model=pixels).summary()["unchecked"]


def test_a_frame_is_a_reference_for_a_folder(splits, pixels):
    paths = sorted(splits[1].glob("*/*.png"))
    frame = pd.DataFrame({"image": map(str, paths), "label": [path.parent.name for path in paths]})
    assert audit(splits[0], reference=frame, image_model=pixels).summary()["checkable"]


def test_a_renamed_image_is_not_blamed_on_its_neighbour(splits, pixels, tmp_path):
    result = audit(splits[1], image_model=pixels)
    sheet = result.review_sheet(top=90).assign(decision="keep")
    (splits[1] / "red/7.png").rename(splits[1] / "red/z.png")
    with pytest.raises(ValueError, match=r"renamed.* after red/6\.png, up to red/8\.png"):
        result.apply(sheet, output=tmp_path / "fixed")


def test_a_resized_image_is_a_copy_and_an_unreadable_one_is_not(tmp_path, picture, put, pixels):
    for part, count in (("train", 30), ("test", 6)):
        put(tmp_path / part / "blue" / "0-broken.png", b"no image")
        for colour in ("blue", "green", "red"):
            for number in range(count):
                put(tmp_path / part / colour / f"{number}.png", picture(colour))
    larger = io.BytesIO()
    Image.open(tmp_path / "train/red/7.png").resize((36, 36)).save(larger, "PNG")
    put(tmp_path / "test/green/larger.png", larger.getvalue())

    result = audit(tmp_path / "test", reference=tmp_path / "train", image_model=pixels)
    found = result.duplicates[["image", "match", "reference_label", "flagged"]]
    assert found.to_numpy().tolist() == [["green/larger.png", "near-identical", "red", True]]
    assert result.skipped["file"].tolist() == ["blue/0-broken.png"]


def test_an_image_is_a_copy_whatever_is_beside_it_but_a_placeholder_is_not(picture, pixels):
    rng, larger, placeholder = np.random.default_rng(0), io.BytesIO(), picture("blue")

    def table(images):
        days = pd.to_timedelta(rng.integers(300, size=len(images)), "D")
        found = {"image": images, "uploaded": pd.Timestamp("2024-01-01") + days}
        return pd.DataFrame(found).assign(label=rng.integers(2, size=len(images)))

    images = [picture(colour) for colour in ("blue", "green", "red") * 40]
    Image.open(io.BytesIO(images[5])).resize((36, 36)).save(larger, "PNG")
    others = [placeholder] * 4 + [b"no image", None]
    train = table(images[:100] + others)
    test = table([images[3], larger.getvalue(), *images[100:], *others])
    found = audit(test, "label", reference=train, image_model=pixels).duplicates
    assert found[["position", "reference_position"]].to_numpy().tolist() == [[0, 3], [1, 5]]


def test_a_page_shows_small_webp_images(splits, pixels, tmp_path):
    for path in splits[0].glob("*/*.png"):
        Image.open(io.BytesIO(path.read_bytes())).save(path.with_suffix(".webp"))
        path.unlink()
    audit(splits[0], reference=splits[1], image_model=pixels).to_html(tmp_path / "page.html", top=5)
    assert "data:image/" in (tmp_path / "page.html").read_text(encoding="utf-8")
