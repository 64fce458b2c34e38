"""What the benchmarks share."""

import argparse
import multiprocessing
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from joblib import Memory
from sklearn.preprocessing import scale
from threadpoolctl import ThreadpoolController

# Sets with more columns than this are embeddings or pixels, and keep one common scale.
WIDE = 200
_POOLS = ThreadpoolController()


def run(description, quality, timing):
    """Parse the command line, and call `quality(folder, cached, quick)` and `timing` likewise."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="holds NAME.npz files with X and y_true")
    parser.add_argument("--part", choices=["quality", "timing"], help="default: both")
    parser.add_argument("--cache", type=Path, help="keep the peers' quality results here")
    parser.add_argument("--quick", action="store_true", help="a small run, to see that it works")
    options = parser.parse_args()
    folder = options.folder / "detection"
    folder = folder if folder.is_dir() else options.folder
    if not any(folder.glob("*.npz")):
        parser.error(f"{folder} holds no .npz files")
    warnings.simplefilter("ignore")
    if options.part != "timing":
        quality(folder, Memory(options.cache, verbose=0).cache, options.quick)
    if options.part != "quality":
        timing(folder, options.quick)


def load(path, n_rows):
    """Scaled features, true labels and the noisy label vectors, of at most `n_rows` random rows."""
    data = np.load(path)
    kept = np.random.default_rng(0).permutation(np.flatnonzero(data["y_true"] >= 0))[:n_rows]
    noisy = {key.removeprefix("noisy_"): data[key][kept] for key in data if "noisy_" in key}
    return scaled(data["X"][kept]), data["y_true"][kept], noisy


def scaled(X):
    X = X.astype(np.float64)
    if X.shape[1] <= WIDE:
        return scale(X)
    X -= X.mean(axis=0)
    return X / np.sqrt(X.var(axis=0).sum())


def flip(y, share, rng):
    """Class numbers with a share moved to a random other class, and which were moved."""
    wrong, k = rng.permutation(len(y)) < share * len(y), y.max() + 1
    return (y + wrong * rng.integers(1, k, len(y))) % k, wrong


def seconds(func, *args, threads=(1, None)):
    """The shortest time that a call takes, over these thread counts; None is all."""
    times = []
    for limit in threads:
        with _POOLS.limit(limits=limit):
            start = time.perf_counter()
            func(*args)
            times.append(time.perf_counter() - start)
    return min(times)


def in_new_process(func, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(func, *args).result()


def show(table, digits=3):
    print(table.round(digits).to_string(), end="\n\n", flush=True)
