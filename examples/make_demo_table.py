"""Write wine.csv: the wine data that scikit-learn bundles, with six labels made wrong.

The measurements are by M. Forina and colleagues, from the UCI Machine Learning Repository.
"""

import numpy as np
from sklearn.datasets import load_wine

wine = load_wine(as_frame=True)
classes = wine.target.to_numpy().copy()
rng = np.random.default_rng(0)
planted = np.sort(rng.choice(len(classes), size=6, replace=False))
classes[planted] = (classes[planted] + rng.integers(1, 3, size=len(planted))) % 3

wine.data.assign(cultivar=wine.target_names[classes]).to_csv("wine.csv", index=False)
print(f"Wrote wine.csv, with wrong labels in rows {', '.join(map(str, planted))}.\n")
