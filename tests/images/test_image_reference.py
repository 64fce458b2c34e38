"""A folder of images judged by another."""

import io

import numpy as np
import pandas as pd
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
