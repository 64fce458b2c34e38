"""Train on labels of which a fifth are wrong, with and without cleaning."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from labelaudit import CleanClassifier

X_train, X_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
rng = np.random.default_rng(0)
wrong = rng.random(len(y_train)) < 0.2
given = np.where(wrong, (y_train + rng.integers(1, 10, len(y_train))) % 10, y_train)

tree = DecisionTreeClassifier(random_state=0)
print(f"Accuracy with the true labels: {tree.fit(X_train, y_train).score(X_test, y_test):.2f}")
print(
    f"With {wrong.sum()} wrong labels:         {tree.fit(X_train, given).score(X_test, y_test):.2f}"
)

model = CleanClassifier(tree).fit(X_train, given)
print(f"With them, and cleaning:       {model.score(X_test, y_test):.2f}")
print(
    f"{model.cleaned_.sum()} rows were cleaned; {wrong[model.cleaned_].sum()} of them were wrong."
)
