"""A review page with thumbnails, and the plots, for the digits that come with scikit-learn.

Needs the `images` and `plot` extras. It writes into a new temporary folder.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import load_digits

from labelaudit import NoiseMatrixDisplay, RowMapDisplay, SuspicionDisplay, audit

NAMES = np.array(["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"])

folder, digits = Path(tempfile.mkdtemp(prefix="digits-")), load_digits()
files = [f"{number}.png" for number in range(len(digits.target))]
for file, pixels in zip(files, digits.images, strict=True):
    Image.fromarray((255 - 255 / 16 * pixels).astype(np.uint8)).save(folder / file)

# Redraw one label in twenty.
rng = np.random.default_rng(0)
given = np.where(rng.random(len(files)) < 0.05, rng.integers(10, size=len(files)), digits.target)
pd.DataFrame({"file": files, "digit": NAMES[given]}).to_csv(folder / "digits.csv", index=False)

# The pixels are the features. For photographs, pass embeddings from an image model.
result = audit(folder / "digits.csv", "digit", features=digits.data)
page = result.to_html(folder / "review.html", images="file")

figure, axes = plt.subplots(1, 3, figsize=(17, 5), layout="constrained")
for display, ax in zip([NoiseMatrixDisplay, SuspicionDisplay, RowMapDisplay], axes, strict=True):
    display.from_audit(result, ax=ax)
figure.savefig(folder / "plots.png")

print(f"{len(result.worst())} rows to review. Open {page.as_uri()}")
print(f"The plots are in {folder / 'plots.png'}")
