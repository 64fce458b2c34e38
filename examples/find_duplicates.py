"""List the rows that repeat another, exactly or with rounded numbers."""

import pandas as pd
from sklearn.datasets import load_breast_cancer

from labelaudit import audit

cells = load_breast_cancer(as_frame=True).frame
table = pd.concat([cells, cells.iloc[[10]], cells.iloc[[20, 30]].round(3)], ignore_index=True)

result = audit(table, "target")
print(result.duplicates[["group", "position", "match", "mean radius", "mean smoothness"]])
print(result.count_copies(), "rows repeat an earlier one")
