"""Audit a memory map of 5,000,000 × 384 with 100 classes, and 1,000 classes under a memory cap.

    python benchmarks/scale.py SCRATCH_FOLDER [--rows N]

Needs 8 GB in SCRATCH_FOLDER, and Linux for the cap. Classes are overlapping Gaussians, and a tenth
of the labels are moved.
"""

import argparse
import pickle
import resource
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import flip, in_new_process, seconds, show
from sklearn.metrics import average_precision_score

import labelaudit
from labelaudit.core.rows import Rows

SLICE = 200_000
CAP = 2 * 10**9


def write(path, n, d, k):
    rng = np.random.default_rng(0)
    y, means = rng.integers(k, size=n), 3 / np.sqrt(d) * rng.standard_normal((k, d), np.float32)
    spreads = np.linspace(1.5, 0.5, d, dtype=np.float32) ** 2
    X = np.lib.format.open_memmap(path, "w+", np.float32, (n, d))
    for start in range(0, n, 50_000):
        codes = y[start : start + 50_000]
        noise = rng.standard_normal((len(codes), d), np.float32)
        X[start : start + 50_000] = (noise + means[codes]) * spreads
    X.flush()
    return flip(y, 0.1, rng)


def one_pass(X):
    return sum(X[i : i + 20_000].T @ X[i : i + 20_000] for i in range(0, len(X), 20_000))


def peak_bytes(func, *args):
    tracemalloc.start()
    func(*args)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def out_of_core(folder, n):
    y, wrong = write(folder / "X.npy", n, 384, 100)
    X, auditor = np.load(folder / "X.npy", mmap_mode="r"), labelaudit.RateReductionAuditor()
    plain = seconds(one_pass, X, threads=(None, None))
    taken = seconds(auditor.fit, X, y, threads=(None,))
    alone = labelaudit.RateReductionAuditor().fit(np.array(X[:SLICE]), y[:SLICE])
    figures = {
        "seconds": taken,
        "rows a second": n / taken,
        "seconds for X.T @ X": plain,
        "ratio": taken / plain,
        "peak GB allocated": peak_bytes(auditor.fit, X, y) / 1e9,
        "AP on the slice": average_precision_score(wrong[:SLICE], auditor.suspicion_[:SLICE]),
        "AP of the slice alone": average_precision_score(wrong[:SLICE], alone.suspicion_),
    }
    show(pd.Series(figures), 4)
    show(traffic(X[:SLICE], y[:SLICE]))


def traffic(X, y):
    """For each pass over all rows, the bytes that a Dask task would be sent and would return."""
    passes = []

    class Metered(Rows):
        def accumulate(self, start, *per_row):
            total = super().accumulate(start, *per_row)
            passes.append(("statistics", *sent(start, per_row), size(total.statistics) / 1e6, 0))
            return total

        def collect(self, func, *per_row):
            found = super().collect(func, *per_row)
            passes.append(("per row", *sent(func, per_row), 0, size(found) / len(X)))
            return found

    def size(thing):
        return len(pickle.dumps(thing))

    def sent(job, per_row):
        return size(job) / 1e6, size(per_row) / len(X)

    labelaudit.RateReductionAuditor().fit(Metered([X]), y)
    names = ["pass", "model out, MB", "out, B a row", "statistics back, MB", "back, B a row"]
    return pd.DataFrame(passes, columns=names)


def under_cap(path, y, name):
    """Seconds for one call, in a process that may allocate `CAP` bytes, libraries included."""
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    X = np.load(path, mmap_mode="r")
    func = labelaudit.RateReductionAuditor().fit if name == "auditor" else getattr(labelaudit, name)
    start = time.perf_counter()
    func(X, y)
    return time.perf_counter() - start


def many_classes(folder):
    y, _ = write(folder / "wide.npy", 100_000, 768, 1000)
    names = ["auditor", "rate_reduction", "net_rate_reduction", "held_out_rate_reduction"]
    print(f"100,000 × 768 with 1,000 classes, under a cap of {CAP / 1e9:.0f} GB, in seconds")
    show(
        pd.Series({name: in_new_process(under_cap, folder / "wide.npy", y, name) for name in names})
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--rows", type=int, default=5_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        many_classes(Path(folder))
        out_of_core(Path(folder), options.rows)


if __name__ == "__main__":
    main()
