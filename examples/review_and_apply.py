"""Audit a file, review the flagged rows, write the corrected file, and audit that."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris

from labelaudit import apply_decisions, audit

iris = load_iris(as_frame=True)
truth = iris.target_names[iris.target]
flowers = iris.data.assign(species=truth)
flowers.loc[[5, 60, 120], "species"] = ["virginica", "setosa", "setosa"]

with tempfile.TemporaryDirectory() as folder:
    data, review, fixed = (Path(folder, f"{name}.csv") for name in ("iris", "review", "fixed"))
    flowers.to_csv(data, index=False)
    audit(data, "species").write_sheet(review, top=6)

    # A person would fill in the decision column in a spreadsheet. Here the true labels do.
    sheet = pd.read_csv(review)
    right = truth[sheet["row"]]
    choices = [sheet["given_label"] == right, sheet["suggested_label"] == right]
    sheet["decision"] = np.select(choices, ["keep", "accept"], default=right)
    sheet.to_csv(review, index=False)
    print(sheet[["row", "line", "given_label", "suggested_label", "decision"]], end="\n\n")

    corrected = apply_decisions(data, review, output=fixed)
    print(corrected.changes, end="\n\n")

    # The rows that were reviewed are trusted, and are not asked about again.
    print(audit(fixed, "species", decisions=review))
