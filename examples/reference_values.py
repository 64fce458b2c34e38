"""Coding rates of three noisy lines in space, and of iris."""

import numpy as np
from sklearn.datasets import load_iris
from sklearn.preprocessing import normalize

from labelaudit import coding_rate, rate_reduction

rng = np.random.default_rng(0)
lines = []
for azimuth, elevation in np.radians([(0, 0), (60, 0), (150, 40)]):
    flat = np.cos(elevation)
    direction = [flat * np.cos(azimuth), flat * np.sin(azimuth), np.sin(elevation)]
    along = np.outer(rng.standard_normal(100), direction)
    lines.append(along + 0.05 * rng.standard_normal((3, 100)).T)
X, y = np.vstack(lines), np.repeat([0, 1, 2], 100)


def redrawn(share):
    """The mean ΔR over 20 draws in which a share of the labels is drawn anew."""
    draws = [
        np.where(rng.permutation(300) < share * 300, rng.integers(3, size=300), y)
        for _ in range(20)
    ]
    return np.mean([rate_reduction(X, labels, eps=0.1) for labels in draws])


iris, species = load_iris(return_X_y=True)
iris, eps = normalize(iris), np.sqrt(0.5)
table = {
    "R of all 300 rows": [coding_rate(X, eps=0.1)],
    "R of each line": [coding_rate(line, eps=0.1) for line in lines],
    "ΔR": [rate_reduction(X, y, eps=0.1)],
    "ΔR at ε = 0.02, 0.5, 1, 2": [rate_reduction(X, y, eps=e) for e in (0.02, 0.5, 1, 2)],
    "Line 1, split by the sign of x": [rate_reduction(lines[0], lines[0][:, 0] > 0, eps=0.1)],
    "Line 1, split at random, mean of 20": [
        np.mean([rate_reduction(lines[0], rng.integers(2, size=100), eps=0.1) for _ in range(20)])
    ],
    "10, 30, 60, 100% of labels redrawn": [redrawn(share) for share in (0.1, 0.3, 0.6, 1)],
    "Unit-length iris, ε² = 0.5: R, ΔR": [
        coding_rate(iris, eps=eps),
        rate_reduction(iris, species, eps=eps),
    ],
}
print(f"{'Quantity (ε = 0.1 unless stated)':38}Bits")
for quantity, values in table.items():
    print(f"{quantity:38}{', '.join(f'{value:.3f}' for value in values)}")
