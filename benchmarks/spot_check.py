"""Does the spot check's interval hold the truth, and what is its sample worth?

    python benchmarks/spot_check.py FOLDER [--checks 1000] [--rows 100]

FOLDER holds `detection` and `tasks/single`. Each set with injected noise gets a case with 1% too.
The answer key is the reviewer. Coverage is measured for a check alone, for half of one, and for
one with all flagged rows decided as well. A check's worth is the size of a plain random sample
with the same mean squared error, as a multiple of its own; means of it are geometric.
On the sets in `detection`, a second audit is given one check's decisions, and the F1 of the flags
on the other rows is compared.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import show
from scipy.stats import gmean
from sklearn.metrics import f1_score

from labelaudit import RateReductionAuditor, audit
from labelaudit.review.spot_check.draw import Draw
from labelaudit.review.spot_check.estimator import estimate
from labelaudit.review.spot_check.strata import Strata


def cases(folder):
    """Yield a group, a name, a fitted auditor, which labels are wrong, and a way to refit."""
    for path in sorted((folder / "detection").glob("*.npz")):
        data = np.load(path)
        truth = data["y_true"]
        labels = {key[6:]: data[key] for key in data if key.startswith("noisy_")}
        if "uniform03" in labels:
            rng, k = np.random.default_rng(0), truth.max() + 1
            other = (truth + rng.integers(1, k, len(truth))) % k
            labels["uniform01"] = np.where(rng.random(len(truth)) < 0.01, other, truth)
        for kind, given in labels.items():
            group = "real" if kind.startswith("human") else "injected"
            auditor = RateReductionAuditor().fit(data["X"], given)
            right = np.where(truth >= 0, truth, given)
            again = partial(refit, data["X"], given, right)
            yield group, f"{path.stem} {kind}", auditor, given != right, again
    for path in sorted((folder / "tasks" / "single").glob("*.csv")):
        table = pd.read_csv(path, keep_default_na=False)
        result = audit(table.drop(columns=["true_label", "is_error"]), "label")
        yield "real", path.stem, result.auditor, table["is_error"].to_numpy(bool), None


def refit(X, given, right, seen):
    decided = np.where(seen, right, given)
    return RateReductionAuditor().fit(X, decided, trusted=seen, earlier_labels=given)


def measure(auditor, wrong, again, n_checks, n):
    flagged = auditor.flagged_
    ranking = auditor.ranking_[np.argsort(~flagged[auditor.ranking_], kind="stable")]
    strata, size, truth = Strata.cut(ranking, auditor.suspicion_, flagged), len(wrong), wrong.mean()
    flags = ranking[: flagged.sum()]
    queue = dict(zip(flags, map(Draw.unpack, strata.draws(flags)), strict=True))

    def outcomes(rows):
        return {(draw.stratum, draw.place): bool(wrong[row]) for row, draw in rows}

    found, reviewed = {"alone": [], "half": [], "with flags": []}, outcomes(queue.items())
    for seed in range(n_checks):
        drawn = list(strata.sample(n, seed).items())
        for name, rows, more in zip(
            found, (drawn, drawn[: n // 2], drawn), ({}, {}, reviewed), strict=True
        ):
            found[name].append(estimate([draw for _, draw in rows], outcomes(rows) | more, size))
    found = {name: pd.DataFrame(each) for name, each in found.items()}
    alone = found["alone"]
    plain = truth * (1 - truth) / n * (size - n) / (size - 1)
    # Wilson's interval, for a plain sample with the true share.
    plain_width = 2 * 1.96 * np.sqrt(plain + 0.96 / n**2) / (1 + 3.84 / n)
    seen = np.isin(np.arange(size), list(strata.sample(n, 0)))
    flags = {"f1 before": flagged, "f1 after": again(seen).flagged_} if again else {}
    return {
        "share": truth,
        **{name: ((f.low <= truth) & (truth <= f.high)).mean() for name, f in found.items()},
        "bias with flags": found["with flags"].share.mean() - truth,
        # Where the flags are exactly the wrong rows, the error is 0.
        "worth": plain / max(((alone.share - truth) ** 2).mean(), plain / 100),
        "width to plain": (alone.high - alone.low).mean() / plain_width,
        **{name: f1_score(wrong[~seen], each[~seen]) for name, each in flags.items()},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--checks", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=100)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    found = {
        (group, name): measure(*case, options.checks, options.rows)
        for group, name, *case in cases(options.folder)
    }
    table = pd.DataFrame(found).T
    show(table)
    groups = table.groupby(level=0)
    lowest = groups[["alone", "half", "with flags"]].min().add_prefix("lowest coverage, ")
    means = (
        groups[["worth", "width to plain"]]
        .agg(gmean)
        .join(groups[["f1 before", "f1 after"]].mean())
    )
    show(lowest.join(means).assign(cases=groups.size(), median_worth=groups["worth"].median()).T)


if __name__ == "__main__":
    main()
