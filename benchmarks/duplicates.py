"""Recall of planted near-copies, false alarms, and time beside Datalab's near-duplicate check.

    python benchmarks/duplicates.py [--rows 200000] [--part recall|chance|scaling|datalab]

The data are generated. With `--texts FILE`, which has a sentence a line, the texts are real.
"""

import argparse
import contextlib
import io
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.preprocessing import scale

from labelaudit import audit

PLANTED = 1000


def numbers(n, rng, options):
    """Twelve related columns in different units. A copy keeps one decimal of each spread."""
    units = 10.0 ** np.arange(-2, 4).repeat(2)
    X = (rng.normal(size=(n, 12)) + rng.normal(size=(n, 3)) @ rng.normal(size=(3, 12)) / 2) * units
    return np.vstack([X, np.round(X[:PLANTED] / units, 1) * units])


def embeddings(n, rng, options):
    """Unit vectors of 384 numbers around 50 topics. A copy has a cosine of 0.98 with its twin."""
    spread = np.arange(1, 385, dtype=np.float32) ** -0.5
    X = rng.standard_normal((n, 384), np.float32) * spread
    X += (rng.standard_normal((50, 384), np.float32) * spread)[rng.integers(50, size=n)]
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    jitter = rng.standard_normal((PLANTED, 384), np.float32) * np.float32(0.2 / np.sqrt(384))
    return np.vstack([X, X[:PLANTED] + jitter])


def texts(n, rng, options):
    """Texts of 8 to 40 words. In a copy, one word is replaced."""
    if options.texts:
        lines = dict.fromkeys(options.texts.read_text(encoding="utf-8").splitlines())
        found = [words for words in map(str.split, lines) if 8 <= len(words) <= 40]
        found = [found[at] for at in rng.permutation(len(found))[:n]]
    else:
        sizes, zipf = rng.integers(8, 41, n), 1 / np.arange(1, 30_001)
        words = np.array(["".join(w) for w in rng.choice(list("aeioubdgklmnprst"), (30_000, 6))])
        drawn = rng.choice(words, sizes.sum(), p=zipf / zipf.sum())
        found = [part.tolist() for part in np.split(drawn, np.cumsum(sizes)[:-1])]
    for words, donor in zip(found[:PLANTED], found[PLANTED:], strict=False):
        at = rng.integers(len(words))
        new = rng.choice([word for word in [*donor, "other"] if word != words[at]])
        found.append([*words[:at], new, *words[at + 1 :]])
    return [" ".join(words) for words in found]


CASES = {"rounded numbers": numbers, "jittered embeddings": embeddings, "a changed word": texts}


def audited(data):
    table = pd.DataFrame({"label": np.random.default_rng(1).integers(2, size=len(data))})
    if isinstance(data, np.ndarray):
        return audit(table, "label", features=data)
    return audit(table.assign(text=data) if isinstance(data, list) else table.join(data), "label")


def timed(work):
    wall, processor = time.perf_counter(), time.process_time()
    return work(), time.perf_counter() - wall, time.process_time() - processor


def measure(data):
    result = audited(data)
    found, wall, processor = timed(lambda: result.duplicates)
    group = found.set_index("position")["group"].reindex(range(len(data))).to_numpy()
    others = np.isfinite(group[PLANTED:-PLANTED]).sum()
    return np.mean(group[:PLANTED] == group[-PLANTED:]), others, wall, processor


def recall(options, sizes=None):
    for name, make in CASES.items():
        for n in sizes or [options.rows]:
            data = make(n, np.random.default_rng(0), options)
            line = "{:20} {:9,} rows: recall {:.3f}, {:,} other rows, {:.1f} s ({:.1f} s of CPU)"
            print(line.format(name, len(data), *measure(data)), flush=True)


def scaling(options):
    recall(options, [options.rows // 4, options.rows // 2, options.rows, options.rows * 2])


def chance(options):
    """Tables without near-copies, whose rows lie close all the same."""
    n, rng = options.rows, np.random.default_rng(0)
    two = rng.normal(size=(n, 2))
    tables = {
        "1 number": two[:, :1],
        "2 numbers": two,
        "4 skewed numbers": rng.lognormal(size=(n, 4)),
        "20 numbers that follow from 2": np.sin(two @ rng.normal(size=(2, 20))),
        "10 ratings": rng.binomial(4, 0.5, (n, 10)),
        "30 rare flags": rng.random((n, 30)) < 0.1,
        "8 categories, 1 number": np.hstack([rng.geometric(0.6, (n, 8)), two[:, :1]]),
        "50 tight clusters": rng.normal(size=(50, 8))[rng.integers(50, size=n)]
        + rng.normal(size=(n, 8)) / 10,
    }
    for name, X in tables.items():
        match = audited(X.astype(float)).duplicates["match"]
        print(f"{name:30} {(match == 'near-identical').sum():,} near-identical rows", flush=True)


def datalab(options):
    from cleanlab import Datalab

    for name in ("rounded numbers", "jittered embeddings"):
        X = CASES[name](options.rows, np.random.default_rng(0), options)
        X = scale(X) if name == "rounded numbers" else X  # Datalab takes units as they are
        lab = Datalab({"row": np.arange(len(X))})
        with contextlib.redirect_stdout(io.StringIO()):
            _, wall, processor = timed(
                lambda lab=lab, X=X: lab.find_issues(features=X, issue_types={"near_duplicate": {}})
            )
        sets = lab.get_issues("near_duplicate")["near_duplicate_sets"].iloc[-PLANTED:]
        found = np.mean([twin in rows for twin, rows in enumerate(sets)])
        ours = measure(X)
        print(
            f"{name:20} Datalab: recall {found:.3f}, {wall:.1f} s ({processor:.1f} s of CPU). "
            f"labelaudit: recall {ours[0]:.3f}, {ours[2]:.1f} s ({ours[3]:.1f} s)",
            flush=True,
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (recall, chance, scaling, datalab)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--part", choices=parts, help="default: all")
    parser.add_argument("--texts", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in [options.part] if options.part else parts:
        parts[name](options)
