"""Which score picks the best clustering, and how fast is it?

    python benchmarks/clustering.py FOLDER [--part quality|timing] [--cache DIR] [--quick]

Each score picks one of a set's candidates. Its loss is the adjusted mutual information (AMI) of
the best candidate, less that of its pick. `clustering_sets.py` writes the real sets.
"""

import hashlib

import numpy as np
import pandas as pd
from measuring import load, run, scaled, seconds, show
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn import datasets, metrics
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.mixture import GaussianMixture

import labelaudit

ROWS = 1000
COUNTS = [2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 26, 32, 40]
REAL_ROWS = 1500
# Mixtures of more columns have diagonal covariances.
FULL_COLUMNS = 40
# The sets that prompted the design cannot count as held out.
KNOWN = ("Stat2Data-Hawks", "breast_cancer")


def synthetic_sets():
    rng = np.random.default_rng(0)

    def blobs(sizes, d, spread=1.0, seed=0):
        return datasets.make_blobs(sizes, d, cluster_std=spread, random_state=seed)

    def subspaces(k, rank, d):
        parts = [rng.normal(size=(200, rank)) @ rng.normal(size=(rank, d)) for _ in range(k)]
        return np.vstack(parts) + 0.05 * rng.normal(size=(200 * k, d)), np.repeat(range(k), 200)

    yield "blobs", *blobs([200] * 5, 2, 0.7, seed=3)
    yield "blobs_30d", *blobs([100] * 8, 30, 4.0)
    X, y = blobs([250] * 4, 3, seed=1)
    yield "stretched", X @ [[1, 0.9, 0.8], [0, 0.3, 0.1], [0, 0, 0.2]], y
    yield "unequal_sizes", *blobs([700, 200, 60, 30], 4, 1.5, seed=2)
    yield "unequal_spreads", *blobs([250] * 4, 3, [0.3, 0.7, 1.5, 2.5], seed=4)
    yield "lines", *subspaces(3, 1, 3)
    yield "planes", *subspaces(4, 2, 10)
    yield "moons", *datasets.make_moons(ROWS, noise=0.06, random_state=0)
    yield "rings", *datasets.make_circles(ROWS, noise=0.04, factor=0.5, random_state=0)
    y = rng.integers(2, size=ROWS)
    turn = np.sqrt(rng.uniform(2, 100, ROWS))
    X = (turn * (2 * y - 1) * [np.cos(turn), np.sin(turn)]).T
    yield "spirals", X + 0.15 * rng.normal(size=X.shape), y
    y = rng.integers(4, size=ROWS)
    yield "yes_no_answers", rng.random((ROWS, 24)) < rng.choice([0.1, 0.85], (4, 24))[y], y
    X, y = blobs([300] * 3, 6, 1.5, seed=5)
    yield "blobs_and_coin_flips", np.column_stack([X, rng.random((900, 3)) < [0.5, 0.3, 0.1]]), y


def all_sets(folder):
    for name, X, y in synthetic_sets():
        yield "synthetic", name, scaled(X), y
    for path in sorted(folder.glob("*.npz")):
        seen = path.stem in KNOWN or hashlib.sha256(path.stem.encode()).digest()[0] % 2 == 0
        yield "development" if seen else "held out", path.stem, *load(path, REAL_ROWS)[:2]


def candidates(X, by_density):
    """Clusterings by k-means, Ward linkage, Gaussian mixtures and, if asked, HDBSCAN."""
    tree, distinct = linkage(X, "ward"), len(np.unique(X, axis=0))
    covariance = "diag" if X.shape[1] > FULL_COLUMNS else "full"
    found = []
    for k in (k for k in COUNTS if 2 * k <= distinct):
        found.append(KMeans(k, n_init=2, random_state=0).fit_predict(X))
        found.append(fcluster(tree, k, "maxclust"))
        mixture = GaussianMixture(k, covariance_type=covariance, max_iter=30, random_state=0)
        found.append(mixture.fit_predict(X))
    if by_density:
        distances = metrics.pairwise_distances(X)
        for size in (5, 15, 40):
            found.append(HDBSCAN(size, metric="precomputed", copy=True).fit_predict(distances))
    return [labels for labels in found if len(set(labels)) > 1]


def peers(X, y, by_density):
    """The candidates, and a table of their AMI and of the peers' scores."""
    found = candidates(X, by_density)
    distances = metrics.pairwise_distances(X)
    table = [
        {
            "AMI": metrics.adjusted_mutual_info_score(y, labels),
            "silhouette": metrics.silhouette_score(distances, labels, metric="precomputed"),
            "Calinski-Harabasz": metrics.calinski_harabasz_score(X, labels),
            "Davies-Bouldin": -metrics.davies_bouldin_score(X, labels),
        }
        for labels in found
    ]
    return found, pd.DataFrame(table)


def quality(folder, cached, quick):
    picks = []
    for kind, name, X, y in all_sets(folder):
        found, scores = cached(peers)(X, y, kind == "synthetic")
        scores["net rate"] = [labelaudit.net_rate_reduction(X, labels) for labels in found]
        ami, known = scores.pop("AMI"), len(set(y))
        for score, pick in scores.idxmax().items():
            k = len(set(found[pick]) - {-1})
            near = known / 2 <= k <= 2 * known
            picks.append((kind, name, known, score, k, ami.max() - ami[pick], near))
        if quick:
            break
    columns = ["kind", "set", "known", "score", "k", "AMI lost", "within a factor of 2"]
    table = pd.DataFrame(picks, columns=columns)
    show(table.pivot_table(["k", "AMI lost"], ["kind", "set", "known"], "score"))
    show(table.groupby(["kind", "score"])[columns[-2:]].mean())


def timing(folder, quick):
    n = 2000 if quick else 50_000
    X, y = datasets.make_blobs(10 * n, 50, centers=10, random_state=0)
    ours = seconds(labelaudit.net_rate_reduction, X[:n], y[:n], threads=[1, None] * 3)
    larger = seconds(labelaudit.net_rate_reduction, X, y)
    theirs = seconds(metrics.silhouette_score, X[:n], y[:n])
    print(f"{n:,} x 50, 10 clusters: net_rate_reduction {ours:.3f} s")
    print(f"silhouette_score {theirs:.1f} s: {theirs / ours:.0f} times as long")
    print(f"Ten times the rows: {larger:.3f} s, {larger / ours:.1f} times as long")


if __name__ == "__main__":
    run(__doc__, quality, timing)
