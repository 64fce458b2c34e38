"""`audit` on raw files beside cleanlab on prepared matrices, and on a CSV of a million rows.

    python benchmarks/tables.py FOLDER

FOLDER holds adult.csv, hpc.csv, penguins.csv and banking77.csv. A tenth of the labels are moved to
a random other class. cleanlab's average precision is that of its best set-up and score, chosen for
each draw of the flips with knowledge of the truth.
"""

import argparse
import resource
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory
from measuring import in_new_process, seconds, show
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_union

import labelaudit

TABLES = {"adult": "income", "hpc": "class", "penguins": "species"}
FLIPS = 0.1
BOOSTING = [
    {"early_stopping": True},
    {"early_stopping": False},
    {"early_stopping": False, "max_depth": 3, "learning_rate": 0.05},
]
TERMS = {
    "words": lambda: TfidfVectorizer(sublinear_tf=True),
    "words and pairs": lambda: TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
    "words, pairs and pieces": lambda: make_union(
        TERMS["words and pairs"](),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), min_df=2, sublinear_tf=True),
    ),
}


def flipped(frame, label, seed):
    """The frame with some labels moved, and which."""
    rng = np.random.default_rng(seed)
    codes, classes = pd.factorize(frame[label])
    wrong = rng.permutation(len(frame)) < FLIPS * len(frame)
    codes = (codes + wrong * rng.integers(1, len(classes), len(frame))) % len(classes)
    return frame.assign(**{label: classes[codes]}), wrong


def untidy(frame, label, wrong):
    """The same rows sorted by label, with an id column and three spellings of each label."""
    order = np.argsort(frame[label].to_numpy(), kind="stable")
    frame = frame.iloc[order].reset_index(drop=True)
    spelling = np.random.default_rng(0).choice(3, len(frame), p=[0.8, 0.1, 0.1])
    labels = frame[label].mask(spelling == 1, frame[label].str.swapcase())
    labels = labels.mask(spelling == 2, labels + " ")
    return frame.assign(**{label: labels, "record": 1000 + np.arange(len(frame))}), wrong[order]


def audit_file(frame, label, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        frame.to_csv(path, index=False)
        return labelaudit.audit(path, label, **options).rows


def our_precision(frame, label, wrong, **options):
    return average_precision_score(wrong, -audit_file(frame, label, **options)["rank"])


def cleanlab_scores(model, X, labels):
    from cleanlab.rank import get_label_quality_scores

    y = pd.factorize(labels)[0]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    proba = cross_val_predict(model, X, y, cv=folds, method="predict_proba")
    methods = ("self_confidence", "normalized_margin")
    return [-get_label_quality_scores(y, proba, method=method) for method in methods]


def boosting_precision(frame, label, wrong, settings):
    X = pd.get_dummies(frame.drop(columns=label), dummy_na=True).to_numpy(dtype=float)
    model = HistGradientBoostingClassifier(random_state=0, **settings)
    return max(average_precision_score(wrong, s) for s in cleanlab_scores(model, X, frame[label]))


def text_scores(frame, terms, C):
    X = TERMS[terms]().fit_transform(frame["text"]).astype(np.float32)
    return cleanlab_scores(LogisticRegression(C=C, max_iter=300), X, frame["label"])


def text_precision(frame, wrong, terms, C):
    return max(average_precision_score(wrong, s) for s in text_scores(frame, terms, C))


def read(folder, name, quick):
    frame = pd.read_csv(folder / f"{name}.csv")
    return frame.sample(min(len(frame), 1500), random_state=0) if quick else frame


def mixed_tables(folder, cached, quick):
    rows = []
    for name, label in TABLES.items():
        for seed in range(1 if quick else 3):
            frame, wrong = flipped(read(folder, name, quick), label, seed)
            peer = [cached(boosting_precision)(frame, label, wrong, s) for s in BOOSTING]
            messy, moved = untidy(frame, label, wrong)
            ours = our_precision(frame, label, wrong), our_precision(messy, label, moved)
            rows.append((name, *ours, peer[0], max(peer)))
    names = ["table", "audit", "audit, untidy", "cleanlab, boosting", "cleanlab, best boosting"]
    print("Average precision, mean over the draws")
    show(pd.DataFrame(rows, columns=names).groupby("table").mean())


def text_quality(folder, cached, quick):
    frame, wrong = flipped(read(folder, "banking77", quick), "label", 0)
    found = {"audit": our_precision(frame, "label", wrong)}
    for terms in list(TERMS)[: 1 if quick else None]:
        for C in (1, 10):
            name = f"cleanlab, {terms}, C = {C}"
            found[name] = cached(text_precision)(frame, wrong, terms, C)
    show(pd.DataFrame({"average precision on banking77": found}), 4)


def text_timing(folder, quick):
    frame, _ = flipped(read(folder, "banking77", quick), "label", 0)
    times = {"audit": seconds(audit_file, frame, "label", threads=(1, None, None))}
    for terms in list(TERMS)[: 1 if quick else None]:
        times[f"cleanlab, {terms}, C = 1"] = seconds(text_scores, frame, terms, 1)
    times = pd.Series(times)
    show(pd.DataFrame({"seconds on banking77": times, "times ours": times / times["audit"]}), 2)


def large_table(n, *, text):
    """Fifteen columns: an id, numbers, categories, a date and a label, or text for one category."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 5, n)
    table = {"id": np.arange(n)}
    for i in range(4):
        table[f"measure_{i}"] = (rng.normal(size=5)[y] + rng.normal(size=n)).round(3)
    table["count"] = rng.poisson(3 + y)
    table["amount"] = np.where(rng.random(n) < 0.05, np.nan, rng.lognormal(3 + y / 3).round(2))
    table["age"] = rng.integers(18, 70, n) + 2 * y
    for levels in (3, 8, 20, 300):
        values = np.where(rng.random(n) < 0.3, y * 7 % levels, rng.integers(0, levels, n))
        table[f"kind_{levels}"] = np.array([f"k{i}" for i in range(levels)])[values]
    table["active"] = np.where(rng.random(n) < 0.2 + y / 10, "yes", "no")
    table["day"] = (np.datetime64("2020-01-01") + rng.integers(0, 1500, n)).astype(str)
    if text:
        words = np.array([f"w{i}" for i in range(3000)], dtype=object)
        drawn = words[(rng.zipf(1.3, (n, 6)) + (rng.random((n, 6)) < 0.3) * y[:, None]) % 3000]
        table["note"] = [" ".join(row) for row in drawn]
        del table["kind_20"]
    table["label"] = np.array(list("ABCDE"))[y]
    return flipped(pd.DataFrame(table), "label", 0)


def write_large(path, n, text):
    frame, wrong = large_table(n, text=text)
    frame.to_csv(path, index=False)
    return wrong


def measure_audit(path):
    """Seconds to audit a file and give every flagged row a reason, peak memory, and the ranks."""
    audit = labelaudit.audit
    start = time.perf_counter()
    result = audit(path, "label")
    ranks = result.rows["rank"].to_numpy()
    result.summary()
    taken = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return taken, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024), ranks


def measure_reading(path):
    return seconds(pd.read_csv, path)


def large_files(quick):
    rows = {}
    sizes = [(20_000, False)] if quick else [(100_000, False), (10**6, False), (10**6, True)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.csv"
        for n, text in sizes:
            wrong = in_new_process(write_large, path, n, text)
            reading = in_new_process(measure_reading, path)
            taken, peak, ranks = in_new_process(measure_audit, path)
            rows[f"{n:,} rows{', one column of text' * text}"] = {
                "read_csv, s": reading,
                "audit, s": taken,
                "ratio": taken / reading,
                "peak GB": peak,
                "average precision": average_precision_score(wrong, -ranks),
            }
    show(pd.DataFrame(rows).T, 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="holds the four CSV files")
    parser.add_argument("--part", choices=["quality", "timing"], help="default: both")
    parser.add_argument("--cache", type=Path, help="keep cleanlab's quality results here")
    parser.add_argument("--quick", action="store_true", help="a small run, to see that it works")
    options = parser.parse_args()
    folder = options.folder / "tables" if (options.folder / "tables").is_dir() else options.folder
    warnings.simplefilter("ignore")
    if options.part != "quality":
        # First, as a new process starts with the peak memory of its parent.
        large_files(options.quick)
        text_timing(folder, options.quick)
    if options.part != "timing":
        cached = Memory(options.cache, verbose=0).cache
        mixed_tables(folder, cached, options.quick)
        text_quality(folder, cached, options.quick)


if __name__ == "__main__":
    main()
