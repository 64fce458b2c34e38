import numpy as np
import pandas as pd
import pytest


def make_pets(n=300, seed=0, flips=0.05):
    """A mixed table whose classes are far apart, with some labels moved; and which."""
    rng = np.random.default_rng(seed)
    true = rng.integers(0, 3, n)
    wrong = rng.permutation(n) < flips * n
    usual = np.where(rng.random(n) < 0.7, true, rng.integers(0, 3, n))
    frame = pd.DataFrame(
        {
            "weight": (np.array([4.0, 20, 8])[true] * rng.lognormal(0, 0.12, n)).round(2),
            "height": (np.array([25.0, 50, 12])[true] + rng.normal(0, 3, n)).round(1),
            "visits": rng.integers(0, 9, n),
            "home": np.array(["flat", "house", "garden"])[usual],
            "born": (np.datetime64("2015-01-01") + rng.integers(0, 3000, n)).astype(str),
            "label": np.array(["cat", "dog", "hen"])[(true + wrong * rng.integers(1, 3, n)) % 3],
        }
    )
    return frame, wrong


@pytest.fixture(scope="session")
def pets():
    return make_pets


@pytest.fixture(params=["pandas", "polars", "pyarrow"])
def in_library(request):
    """Turns a pandas frame into a frame of each library."""
    library = pytest.importorskip(request.param)

    def convert(frame):
        if library is pd:
            return frame
        cells = frame.astype(object).where(frame.notna(), None).to_dict("list")
        return library.table(cells) if request.param == "pyarrow" else library.DataFrame(cells)

    return convert
