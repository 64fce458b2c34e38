"""Which score ranks representations as a tuned linear probe does, and how fast is it?

    python benchmarks/representations.py FOLDER [--part quality|timing] [--cache DIR] [--quick]

The figure is Kendall's τ between a score and the probe's cross-validated accuracy on the true
labels, over the representations of one set. It is given for scores that see the true labels, and
for scores that see 20% of them moved to a random other class.
"""

import numpy as np
import pandas as pd
from measuring import load, run, seconds, show
from scipy.stats import kendalltau, rankdata
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import silhouette_score
from sklearn.model_selection import StratifiedKFold

import labelaudit

ROWS = 1500
# The sets are those of the folder with this many classes at most: the probe is slow with more.
MAX_CLASSES = 20


def representations(X):
    """Yield 14 named representations of X. None of them sees the labels."""
    rng = np.random.default_rng(0)
    n, d = X.shape
    components = PCA(min(n, d, 128), random_state=0).fit_transform(X)
    cell = X.std()
    yield "as given", X
    for share in (0.06, 0.2, 0.5):
        yield f"leading components {share}", components[:, : int(share * components.shape[1]) + 1]
    yield "lesser components", components[:, components.shape[1] // 4 :]
    yield "a quarter of the columns", X[:, rng.permutation(d)[: d // 4 + 1]]
    yield "random projection", X @ rng.normal(size=(d, min(d // 2, 32)))
    yield "random ReLU", np.maximum(X @ rng.normal(size=(d, 128)), 0)
    yield "RBF", Nystroem(gamma=0.5 / d / cell**2, n_components=64, random_state=0).fit_transform(X)
    yield "distances to centres", KMeans(12, n_init=1, random_state=0).fit_transform(X)
    few = components[:, :24]
    for width in (50, 300):
        yield f"{width} noise columns", np.hstack([few, few.std() * rng.normal(size=(n, width))])
    for level in (0.7, 2):
        yield f"added noise {level}", few + level * few.std() * rng.normal(size=few.shape)


def probe(Z, y):
    """Five-fold accuracy of logistic regression, at the best of five penalties."""
    Z = (Z - Z.mean(axis=0)) / np.sqrt(Z.var(axis=0).sum())
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    model = LogisticRegressionCV(Cs=np.logspace(-1, 3, 5), cv=folds, scoring="accuracy")
    return next(iter(model.fit(Z, y).scores_.values())).mean(axis=0).max()


def logme(Z, y):
    """LogME (You et al., 2021): the mean log evidence of Bayesian ridge fits, one per class."""
    n = len(Z)
    values, vectors = np.linalg.eigh(Z.T @ Z)
    kept = values > 1e-10 * values[-1]
    values, targets = values[kept, None], y[:, None] == np.unique(y)
    along = (vectors[:, kept].T @ (Z.T @ targets)) ** 2 / values
    outside = np.maximum(targets.sum(axis=0) - along.sum(axis=0), 0)
    ratio = np.ones(targets.shape[1])
    for _ in range(50):
        fitted = values / (values + ratio)
        weights = (along * fitted**2 / values).sum(axis=0)
        residual = (along * (1 - fitted) ** 2).sum(axis=0) + outside
        alpha = fitted.sum(axis=0) / (weights + 1e-5)
        beta = (n - fitted.sum(axis=0)) / (residual + 1e-5)
        ratio = alpha / beta
    evidence = n * np.log(beta / (2 * np.pi)) - np.log1p(values / ratio).sum(axis=0)
    return (evidence - beta * residual - alpha * weights).mean() / (2 * n)


def with_wrong_labels(y):
    rng = np.random.default_rng(0)
    classes, codes = np.unique(y, return_inverse=True)
    moved = codes + rng.integers(1, len(classes), len(y))
    return np.where(rng.random(len(y)) < 0.2, classes[moved % len(classes)], y)


def centred_logme(Z, y):
    """LogME has no intercept, so give it centred features and a constant column."""
    Z = Z - Z.mean(axis=0)
    return logme(np.column_stack([Z / np.sqrt(Z.var(axis=0).sum()), np.ones(len(Z))]), y)


PEERS = {
    "LogME": logme,
    "LogME, intercept": centred_logme,
    "silhouette": silhouette_score,
    "plain rate": labelaudit.rate_reduction,
}


def peers(X, y):
    """For each representation, the probe's accuracy and the peers' scores."""
    labels = {"true": y, "20% wrong": with_wrong_labels(y)}
    return pd.DataFrame(
        {("true", "probe"): probe(Z, y)}
        | {(kind, name): score(Z, labels[kind]) for kind in labels for name, score in PEERS.items()}
        for _, Z in representations(X)
    )


def all_sets(folder, n_rows):
    for path in sorted(folder.glob("*.npz")):
        X, y, _ = load(path, n_rows)
        if len(set(y)) <= MAX_CLASSES:
            yield path.stem, X, y


def quality(folder, cached, quick):
    taus = {}
    for name, X, y in all_sets(folder, 200 if quick else ROWS):
        scores = cached(peers)(X, y)
        found = [Z for _, Z in representations(X)]
        for kind, labels in [("true", y), ("20% wrong", with_wrong_labels(y))]:
            scores[kind, "held-out"] = [
                labelaudit.held_out_rate_reduction(Z, labels) for Z in found
            ]
        accuracy = rankdata(scores.pop(("true", "probe")))
        taus[name] = {key: kendalltau(accuracy, scores[key]).statistic for key in scores}
        if quick:
            break
    table = pd.DataFrame(taus).T
    table.loc["mean"] = table.mean()
    for kind in ("true", "20% wrong"):
        print(f"Labels: {kind}")
        show(table[kind])


def timing(folder, quick):
    scores = {"probe": probe, "LogME": logme, "held-out": labelaudit.held_out_rate_reduction}
    times = {}
    for name, X, y in list(all_sets(folder, 200 if quick else ROWS))[1 :: 99 if quick else 3]:
        found = [Z for _, Z in representations(X)]
        times[name] = {key: sum(seconds(f, Z, y) for Z in found) for key, f in scores.items()}
    table = pd.DataFrame(times).T
    table.loc["total"] = table.sum()
    print("Seconds for all representations of a set")
    show(table.assign(**{"probe / held-out": table["probe"] / table["held-out"]}))


if __name__ == "__main__":
    run(__doc__, quality, timing)
