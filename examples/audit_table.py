"""From an untidy table to a corrected one, on the wine data that comes with scikit-learn."""

import numpy as np
from sklearn.datasets import load_wine

from labelaudit import audit

wine = load_wine(as_frame=True)
table = wine.data.assign(grower=np.array(["North", "South", "West"])[wine.target])

# What real tables bring: wrong labels, other spellings, a gap, an id and numbers stored as text.
table.loc[[5, 80, 150], "grower"] = ["West", "North", "South"]
table.loc[[10, 11, 100], "grower"] = ["north", "NORTH ", None]
table.insert(0, "bottle", np.arange(len(table)) + 1001)
table["alcohol"] = [f"{share}%".replace(".", ",") for share in table["alcohol"]]

result = audit(table, "grower")
print(result, result.columns.head(3).to_string(), sep="\n\n", end="\n\n")
print(result.similar(result.worst(1), n=2), end="\n\n")
print(result.unlabelled[["suggested_label", "confidence"]], end="\n\n")

check = result.self_check()
print(f"The self-check recovered {check['recovered']} of {check['planted']} planted mistakes.\n")

# A person would fill in this column, in a spreadsheet (`write_sheet`) or on the page (`to_html`).
sheet = result.review_sheet(top=3).assign(decision="accept")
corrected, changes = result.apply(sheet)
print(changes)
