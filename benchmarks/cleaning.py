"""Does cleaning the training rows give a better classifier, and what does it cost?

    python benchmarks/cleaning.py FOLDER [--part quality|timing] [--cache DIR] [--quick]

Each set is split into training rows, with noisy labels, and test rows, with true ones. The figure
is test accuracy in percent. Embeddings and pixels are cut to their leading components first.
Times are for whole sets, with all their columns.
"""

from itertools import product

import numpy as np
import pandas as pd
from cleanlab.classification import CleanLearning
from measuring import WIDE, load, run, seconds, show
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import has_fit_parameter

import labelaudit

ROWS = 3000  # half for training
COMPONENTS = 48
NOISES = ["uniform10", "pair20", "human"]
MODELS = {
    "tree": DecisionTreeClassifier(random_state=0),
    "forest": RandomForestClassifier(50, random_state=0),
    "k-NN": KNeighborsClassifier(),
    "logistic": LogisticRegression(max_iter=200),
}
POLICIES = {
    "default": {},
    "drop flagged": {"level": "flagged"},
    "relabel": {"policy": "relabel"},
    "weight": {"policy": "weight"},
    "drop likely_wrong": {"level": "likely_wrong"},
}


def cases(folder, n_rows):
    """Yield (set, noise, training rows, their labels, test rows, their true labels)."""
    for path in sorted(folder.glob("*.npz")):
        X, y, noisy = load(path, n_rows)
        half = len(y) // 2
        if X.shape[1] > WIDE:
            X = PCA(COMPONENTS, random_state=0).fit(X[:half]).transform(X)
            X /= X[:half].std()
        for noise, labels in ({"none": y} | noisy).items():
            if noise in ["none", *NOISES]:
                yield path.stem, noise, X[:half], labels[:half], X[half:], y[half:]


def clean_learning(model, X, y):
    """Fit cleanlab's CleanLearning, which wants classes numbered from 0, and return `predict`."""
    classes, codes = np.unique(y, return_inverse=True)
    cleaner = CleanLearning(clone(model), seed=0, find_label_issues_kwargs={"n_jobs": 1})
    cleaner.fit(X, codes)
    return lambda rows: classes[cleaner.predict(rows)]


def peers(model, X, y, X_test, y_test):
    return {
        "no cleaning": clone(model).fit(X, y).score(X_test, y_test),
        "CleanLearning": np.mean(clean_learning(model, X, y)(X_test) == y_test),
    }


def quality(folder, cached, quick):
    results = {}
    for name, noise, X, y, X_test, y_test in cases(folder, 300 if quick else ROWS):
        for kind, model in MODELS.items():
            found = results[noise, kind, name] = cached(peers)(model, X, y, X_test, y_test)
            for policy, options in POLICIES.items():
                if policy != "weight" or has_fit_parameter(model, "sample_weight"):
                    cleaned = labelaudit.CleanClassifier(model, **options).fit(X, y)
                    found[policy] = cleaned.score(X_test, y_test)
        if quick and noise != "none":
            break
    table = 100 * pd.DataFrame(results).T.rename_axis(["noise", "model", "set"])
    noisy = table.drop("none")
    show(table.groupby(["noise", "model"]).mean(), 2)
    print("By set, with wrong labels; k-NN takes no weights, so 'weight' is left out from here")
    show(noisy.drop(columns="weight").groupby("set").mean(), 2)
    means = table.groupby("noise").mean()
    means.loc["all with wrong labels"], means.loc["all"] = noisy.mean(), table.mean()
    show(means.drop(columns="weight"), 2)
    print("Largest losses of the default with no wrong labels")
    show((table["default"] - table["no cleaning"])["none"].nsmallest(5), 2)
    harm(folder, 300 if quick else ROWS)


def harm(folder, n_rows):
    """With true labels, the rise in log loss on held-out rows, in percent."""
    rng, rises = np.random.default_rng(0), {}
    sets = [(case[0], *case[2:]) for case in cases(folder, n_rows) if case[1] == "none"]
    for k, n, shift in product((2, 3, 5), (200, 2000), (0.5, 1, 2)):
        y = rng.integers(k, size=n + 5000)
        X = rng.normal(size=(len(y), 6)) + shift * np.eye(6)[y]
        sets.append((f"overlap {k} {n} {shift}", X[:n], y[:n], X[n:], y[n:]))
    for name, X, y, X_test, y_test in sets:
        known, model = np.isin(y_test, y), MODELS["logistic"]
        plain, cleaned = (
            log_loss(y_test[known], m.fit(X, y).predict_proba(X_test[known]), labels=np.unique(y))
            for m in (clone(model), labelaudit.CleanClassifier(model))
        )
        rises[name] = 100 * (cleaned / plain - 1)
    print(f"Rise in log loss with true labels: {np.mean(list(rises.values())):.2f}% on average")
    show(pd.Series(rises).nlargest(6), 2)


def timing(folder, quick):
    forest = RandomForestClassifier(random_state=0)
    ways = {
        "no cleaning": clone(forest).fit,
        "CleanLearning": lambda X, y: clean_learning(forest, X, y),
        "CleanClassifier": labelaudit.CleanClassifier(forest).fit,
    }
    times = {}
    for path in sorted(folder.glob("*.npz")):
        X, _, noisy = load(path, 200 if quick else 6000)
        # With many classes, a forest would take minutes.
        if "uniform10" in noisy and len(set(noisy["uniform10"])) <= 30:
            y = noisy["uniform10"]
            times[path.stem] = {
                way: seconds(fit, X, y, threads=[None]) for way, fit in ways.items()
            }
            if quick:
                break
    table = pd.DataFrame(times).T
    table.loc["total"] = table.sum()
    print("Seconds to fit a forest of 100 trees")
    show(table.assign(ratio=table["CleanLearning"] / table["CleanClassifier"]), 2)


if __name__ == "__main__":
    run(__doc__, quality, timing)
