"""The auditor's time beside cleanlab's, its growth with the rows, and its memory.

    python benchmarks/speed.py FOLDER [--part peers|growth|memory|blas]

FOLDER holds NAME.npz files with `X` and `y_true`. Sets are grown by resampling with jitter, and a
tenth of the labels are then moved. cleanlab runs on one thread and on all; its best time counts.
"""

import argparse
import contextlib
import io
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import flip, seconds, show
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from labelaudit import RateReductionAuditor

THRICE = (None, None, None)
EMBEDDINGS = {"cifar10n": 50_000, "banking77": 30_000}
TABLES = {"letter": 100_000, "hpc": 100_000, "vehicle": 50_000, "spambase": 50_000}


def grown(folder, name, n):
    data, rng = np.load(folder / f"{name}.npz"), np.random.default_rng(0)
    X, chosen = data["X"].astype(np.float32), rng.integers(len(data["X"]), size=n)
    jitter = 0.1 * X.std(axis=0)
    jitter[np.isin(X, (0, 1)).all(axis=0)] = 0
    X = X[chosen] + jitter * rng.standard_normal((n, X.shape[1]), np.float32)
    return X, *flip(data["y_true"][chosen].astype(int), 0.1, rng)


def ours(X, y):
    return -np.argsort(RateReductionAuditor().fit(X, y).ranking_)


def cross_validated(model, X, y):
    from cleanlab.filter import find_label_issues

    proba = cross_val_predict(model, X, y, cv=5, method="predict_proba")
    find_label_issues(y, proba, n_jobs=1)
    return -proba[np.arange(len(y)), y]


def datalab(X, y):
    from cleanlab import Datalab

    with contextlib.redirect_stdout(io.StringIO()):
        lab = Datalab({"y": y}, label_name="y", verbosity=0)
        lab.find_issues(features=X, issue_types={"label": {}})
    return -lab.get_issues("label").label_score.to_numpy()


def best_time(peer, X, y):
    """The quicker of one thread and all, and the peer's suspicion."""
    times = []
    for threads in (1, None):
        with threadpool_limits(threads):
            start = time.perf_counter()
            suspicion = peer(X, y)
            times.append(time.perf_counter() - start)
    return min(times), suspicion


def peers(folder):
    from cleanlab import Datalab  # noqa: F401 (its import is not timed)

    rows = []
    for name, n in (EMBEDDINGS | TABLES).items():
        X, y, wrong = grown(folder, name, n)
        # cleanlab gets its features scaled for free.
        Z = scale(X) if name in TABLES else (X - X.mean(axis=0)) / np.sqrt(X.var(axis=0).sum())
        logistic, suspicion = best_time(partial(cross_validated, LogisticRegression()), Z, y)
        neighbours, boosting = best_time(datalab, Z, y)[0], np.nan
        if name in TABLES:
            model = HistGradientBoostingClassifier(early_stopping=True, random_state=0)
            boosting = best_time(partial(cross_validated, model), Z, y)[0]
        own = seconds(partial(ours, X, y), threads=THRICE)
        precisions = [average_precision_score(wrong, s) for s in (ours(X, y), suspicion)]
        ratios = min(logistic, neighbours) / own, boosting / own
        rows.append(
            (name, *X.shape, y.max() + 1, own, logistic, neighbours, boosting, *ratios, *precisions)
        )
    times = ["ours", "logistic", "Datalab", "boosting", "× faster of two", "× boosting"]
    show(
        pd.DataFrame(
            rows, columns=["set", "rows", "columns", "classes", *times, "AP ours", "AP logistic"]
        )
    )


def gaussian(n, d, k):
    rng = np.random.default_rng(0)
    y = rng.integers(k, size=n)
    spreads = np.linspace(1.5, 0.5, d, dtype=np.float32)
    X = rng.standard_normal((n, d), np.float32) + 0.4 * rng.standard_normal((k, d), np.float32)[y]
    return X * spreads, *flip(y, 0.1, rng)


def growth(folder):
    cases = [
        (name, *grown(folder, name, n))
        for name in ("cifar10n", "letter")
        for n in (150, 3000, 30_000, 300_000)
    ]
    rows = []
    for name, X, y, wrong in [*cases, ("Gaussian", *gaussian(100_000, 768, 1000))]:
        own = seconds(partial(ours, X, y), threads=THRICE)
        rows.append((name, *X.shape, y.max() + 1, own, average_precision_score(wrong, ours(X, y))))
    show(pd.DataFrame(rows, columns=["set", "rows", "columns", "classes", "seconds", "AP"]))


def memory(folder):
    rows = []
    for name, n in [*EMBEDDINGS.items(), ("banking77", 100_000), ("cifar10n", 300_000)]:
        X, y, _ = grown(folder, name, n)
        tracemalloc.start()
        ours(X, y)
        rows.append((name, n, X.nbytes / 1e6, tracemalloc.get_traced_memory()[1] / 1e6))
        tracemalloc.stop()
    show(pd.DataFrame(rows, columns=["set", "rows", "X, MB", "peak extra, MB"]))


def blas(folder):
    """The operations that the hot passes need, per second, beside one large float32 product."""
    from labelaudit.core.rows import Rows
    from labelaudit.detection.scorers.ellipsoids import EllipsoidScorer
    from labelaudit.detection.scorers.ensemble import EnsembleFit, Penalties
    from labelaudit.detection.scorers.protocol import Metadata

    A = np.ones((3000, 3000), np.float32)
    peak = 2 * 3000**3 / seconds(lambda: A @ A[::-1].copy(), threads=THRICE)
    rows = []
    for name, n in [("cifar10n", 50_000), ("letter", 100_000)]:
        X, y, _ = grown(folder, name, n)
        auditor = RateReductionAuditor().fit(X, y)
        detector, target, data = auditor.model_.detector, auditor.target_, Rows([X])
        space, k, ensemble = detector.space, target.n_classes, detector.ensembles[0]
        m, metadata = len(space.variances), Metadata.of_new_rows(target)
        landmarks, r = space.nystroem.directions.shape if space.nystroem else (0, 0)
        mapping = 2 * (X.shape[1] * m + m * landmarks + landmarks * r)
        squares = sum(s.n_columns**2 for s in ensemble.scorers if isinstance(s, EllipsoidScorer))
        candidates = len(ensemble.score(space(X[:1]), metadata[:1]).candidates)
        start = partial(EnsembleFit, space, k, Penalties((1.0,)), grouped=False)
        # A Gram matrix is half a product, and a triangular root three quarters of one.
        passes = {
            "statistics": (
                mapping + m**2 + r**2 + squares,
                partial(data.accumulate, start, target, np.ones(n)),
            ),
            "scoring": (
                mapping + 2 * (k * (m + r) + candidates * 0.75 * squares),
                partial(data.collect, detector.assess, metadata),
            ),
        }
        for label, (per_row, run) in passes.items():
            rate = n * per_row / seconds(run, threads=THRICE)
            rows.append((name, label, rate / 1e9, peak / 1e9, rate / peak))
    show(pd.DataFrame(rows, columns=["set", "pass", "GFLOP/s", "product, GFLOP/s", "share"]))


def main():
    parts = {part.__name__: part for part in (peers, growth, memory, blas)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=parts)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in [options.part] if options.part else parts:
        parts[name](options.folder)


if __name__ == "__main__":
    main()
