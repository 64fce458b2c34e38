import io

import numpy as np
import pytest
from PIL import Image

COLOURS = {"blue": (40, 60, 200), "green": (40, 190, 60), "red": (210, 40, 40)}


class Pixels:
    """A model for the tests that are about files, not about models."""

    def __init__(self):
        self.seen = []

    def encode(self, images):
        self.seen += images
        return np.array([np.asarray(image.resize((3, 3))).ravel() / 255 for image in images])


@pytest.fixture
def pixels():
    return Pixels()


@pytest.fixture
def picture():
    """The bytes of a new image of about this colour."""
    rng = np.random.default_rng(0)

    def draw(colour, kind="PNG", side=12):
        patches = np.clip(rng.normal(COLOURS[colour], 25, (3, 3, 3)), 0, 255).astype(np.uint8)
        written = io.BytesIO()
        Image.fromarray(patches).resize((side, side)).save(written, kind)
        return written.getvalue()

    return draw


@pytest.fixture
def put():
    def write(path, content):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    return write


@pytest.fixture
def photos(tmp_path, picture, put):
    """Each class has 0.png to 19.png. red/3.png is blue, and green/7.png is red."""
    root, wrong = tmp_path / "photos", {("red", 3): "blue", ("green", 7): "red"}
    for colour in COLOURS:
        for number in range(20):
            put(root / colour / f"{number}.png", picture(wrong.get((colour, number), colour)))
    return root


@pytest.fixture
def contents():
    def read(root):
        files = filter(lambda path: path.is_file(), root.rglob("*"))
        return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}

    return read
