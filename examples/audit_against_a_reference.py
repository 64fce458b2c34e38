"""Judge a test set by its training set, on the wines that come with scikit-learn."""

import pandas as pd
from sklearn.datasets import load_wine

from labelaudit import audit

wine = load_wine(as_frame=True).frame
train, test = wine.iloc[::2], wine.iloc[1::2].copy()

# A wrong label, three training rows that leaked, and a column in grams where it was in milligrams.
test.loc[1, "target"] = 2
test = pd.concat([test, train.head(3)])
test["proline"] /= 1000

result = audit(test, "target", reference=train)
print(result, end="\n\n")
print(result.duplicates[["position", "match", "reference_position", "reference_label"]])
