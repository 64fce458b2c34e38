"""Compare representations of handwritten digits, with no classifier to train."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from labelaudit import RateReductionScorer, held_out_rate_reduction, rate_reduction

X, y = load_digits(return_X_y=True)
few = PCA(8, random_state=0).fit_transform(X)
noise = np.random.default_rng(0).normal(scale=few.std(), size=(len(X), 200))
representations = {
    "pixels": X,
    "8 components": few,
    "8 components and noise": np.hstack([few, noise]),
}

print(f"The labels hold {np.log2(10):.2f} bits a row. Plain ΔR is fooled by the noise columns.")
print(f"{'':24} {'held-out':>9} {'plain':>7}")
for name, features in representations.items():
    held_out, plain = held_out_rate_reduction(features, y), rate_reduction(features, y)
    print(f"{name:24} {held_out:9.2f} {plain:7.2f}")

search = GridSearchCV(
    Nystroem(n_components=150, random_state=0),
    {"gamma": [1e-6, 3e-4, 1e-2]},
    scoring=RateReductionScorer(),
    cv=StratifiedKFold(3, shuffle=True, random_state=0),
).fit(X, y)
print(f"\nBest kernel: {search.best_params_}, saving {search.best_score_:.2f} bits a row")
