"""How often the verdict is a false all-clear or a false alarm, on generated tables.

    python benchmarks/verdicts.py [--tables 200] [--seed 2027]

Each table has a random size, number of classes, balance, separation and shape, with skewed
numbers, gaps and categories. It is audited with true labels, with 3% to 15% wrong ones, and with
those and a column made from them.

A false alarm: the labels are true, but over 5% of the rows are flagged. A false all-clear: labels
are wrong, but the audit finds no evidence of it, flags under half of them, and would pass a limit
of 1%.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from measuring import show

from labelaudit import audit


def draw_table(rng):
    n, k, d = int(10 ** rng.uniform(2.4, 3.8)), rng.choice([2, 2, 3, 4, 8]), rng.integers(3, 16)
    true = rng.choice(k, n, p=rng.dirichlet(np.full(k, 4.0)))
    blobs, apart = rng.integers(1, 4), rng.uniform(0.5, 6)
    centres = rng.normal(size=(k, blobs, d)) * apart / np.sqrt(2 * d)
    spread = rng.standard_t(rng.choice([6, 50]), (n, d))
    X = (centres[true, rng.integers(blobs, size=n)] + spread) @ np.linalg.qr(
        rng.normal(size=(d, d))
    )[0]
    table = pd.DataFrame(X).add_prefix("m")
    table["m0"] = np.exp(table["m0"] / 2).round(2)
    table["m1"] = table["m1"].mask(rng.random(n) < 0.1)
    odds = rng.dirichlet(np.full(5, 3.0), k).cumsum(axis=1)
    table["kind"] = np.array(list("pqrstt"))[(rng.random((n, 1)) > odds[true]).sum(axis=1)]
    return table, true, k, "apart" if apart > 3.5 else "overlapping"


def leak(rng, given, k):
    """Columns made from the labels, as they were before a few were corrected."""
    n = len(given)
    given = np.where(rng.random(n) < rng.choice([0, 0.005]), rng.integers(k, size=n), given)
    largest = given == np.bincount(given).argmax()
    votes = rng.multinomial(2, np.ones(k) / k, n) + 3 * np.eye(k, dtype=int)[given]
    kinds = [
        {"code": np.array(list("ABCDEFGH"))[given]},
        {"refund": np.where(largest, rng.gamma(2, 30, n), np.nan)},
        {"remark": np.where(largest, rng.choice(["late", "moved", "price"], n), "")},
        {"score": given + rng.random(n)},
        {f"votes {c}": votes[:, c] for c in range(k)},
        {"file": [f"all scans/folder {'ABCDEFGH'[c] * 3}/page {i}" for i, c in enumerate(given)]},
    ]
    return kinds[rng.integers(len(kinds))]


def judge(table, given, wrong):
    result = audit(table.assign(label=given), "label")
    summary, flagged = result.summary(), result.auditor.flagged_
    found = summary["finding"] == "wrong labels"
    recall = flagged[wrong].mean() if wrong.any() else np.nan
    passes = result.could_exceed(0.01 * len(given))
    return {
        "finds evidence": found,
        "flagged": flagged.mean(),
        "recall": recall,
        "false alarm": not wrong.any() and flagged.mean() > 0.05,
        "false all-clear": not found and recall < 0.5 and passes,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rng, results = np.random.default_rng(options.seed), {}
    for number in range(options.tables):
        table, true, k, shape = draw_table(rng)
        wrong = rng.random(len(true)) < rng.uniform(0.03, 0.15)
        steps = rng.integers(1, k, len(true)) if rng.random() < 0.5 else 1
        given = (true + wrong * steps) % k
        results["clean", shape, number] = judge(table, true, true != true)
        results["noisy", shape, number] = judge(table, given, wrong)
        results["leaky", shape, number] = judge(table.assign(**leak(rng, given, k)), given, wrong)
    cases = pd.DataFrame(results).T.astype(float).groupby(level=[0, 1])
    show(cases.mean().assign(tables=cases.size()))


if __name__ == "__main__":
    main()
