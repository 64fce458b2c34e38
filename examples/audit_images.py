"""Audit a folder of images, and write a corrected one, for digits that come with scikit-learn.

Needs the `vision` extra, and downloads a model of 102 MB once. It writes into a temporary folder.
"""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

from labelaudit import audit

work, digits = Path(tempfile.mkdtemp(prefix="digits-")), load_digits(n_class=3)
labels = digits.target[:90].copy()
labels[[10, 20]] = (labels[[10, 20]] + 1) % 3  # two images go into the wrong folder
for number, label in enumerate(labels):
    folder = work / "digits" / ["zero", "one", "two"][label]
    folder.mkdir(parents=True, exist_ok=True)
    pixels = 255 - 255 / 16 * digits.images[number]
    Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{number}.png")

result = audit(work / "digits")
print(result)
print(f"Open {result.to_html(work / 'review.html').as_uri()}")

# A person would look at each image first.
sheet = result.review_sheet(top=2).assign(decision="accept")
fixed, changes = result.apply(sheet, output=work / "digits-fixed")
print(changes[["image", "new_image"]])
print(f"The corrected folder is {fixed}")
