"""Audit a third of a table against the rest, as it is and after changes that users meet.

    python benchmarks/reference.py FILE.csv:LABEL [FILE.csv:LABEL ...]

A cell has the flagged rows and the likely wrong ones. A "!" marks the finding "wrong labels", a "?"
that the labels could not be checked, and a "-" a column that was left out. With planted errors it
has the average precision, and that of an audit without the reference.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from labelaudit import audit

MOST_ROWS = 9000
MARKS = {"wrong labels": "!", "no evidence": "", "cannot check": "?"}


def planted(table, label, share, rng):
    """Some rows take the label of another row."""
    drawn = table[label].to_numpy()[rng.permutation(len(table))]
    differs = drawn != table[label].to_numpy()
    wrong = differs & (rng.random(len(table)) < share / differs.mean())
    return table.assign(**{label: np.where(wrong, drawn, table[label])}), wrong


def counts(result):
    found = result.summary()
    left_out = any(shift["left_out"] for shift in found["reference"]["shifted_columns"])
    return f"{found['flagged']}/{found['likely_wrong']}{MARKS[found['finding']]}{'-' * left_out}"


def measure(path, label):
    rng = np.random.default_rng(0)
    table = pd.read_csv(path).dropna(subset=label).sample(frac=1, random_state=0).head(MOST_ROWS)
    test, train = table.iloc[::3], table.drop(table.index[::3])
    fitted = audit(train, label)

    def judged(rows, reference=fitted):
        return audit(rows, label, reference=reference)

    noisy, wrong = planted(test, label, 0.05, rng)
    results = judged(noisy), audit(noisy, label, kind=fitted.kind)
    precisions = [average_precision_score(wrong, -result.rows["rank"]) for result in results]
    found = {
        "rows": len(test),
        "as it is": counts(judged(test)),
        "5% wrong": counts(results[0]),
        "AP, alone": "{:.2f}, {:.2f}".format(*precisions),
        "noisy reference": counts(judged(test, audit(planted(train, label, 0.1, rng)[0], label))),
        "one label": counts(judged(test[test[label] == test[label].value_counts().index[1]])),
    }
    main = [c for c in fitted.summary()["main_columns"] if c in test and test[c].dtype.kind in "if"]
    for name in main[:1]:
        column, tenth = test[name], rng.random(len(test)) < 0.1
        found["x 2.54"] = counts(judged(test.assign(**{name: column * 2.54})))
        found["x 1.8 + 32"] = counts(judged(test.assign(**{name: column * 1.8 + 32})))
        found["a tenth x 100"] = counts(judged(test.assign(**{name: column * (1 + 99 * tenth)})))
        found["upper half"] = counts(judged(test[column >= column.median()]))
        found["upper half, 5%"] = counts(judged(noisy[column >= column.median()]))
        found["missing"] = counts(judged(test.drop(columns=name)))
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", metavar="FILE.csv:LABEL")
    warnings.simplefilter("ignore")
    pairs = [table.rpartition(":")[::2] for table in parser.parse_args().tables]
    rows = {f"{Path(path).stem}:{label}": measure(path, label) for path, label in pairs}
    print(pd.DataFrame(rows).T.fillna("").to_string())
