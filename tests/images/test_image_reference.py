"""A folder of images judged by another."""

import io

from PIL import Image

from labelaudit import audit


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
