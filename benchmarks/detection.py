"""How well the auditor's defaults rank known wrong labels, beside cleanlab's best set-up.

    python benchmarks/detection.py FOLDER

FOLDER holds NAME.npz files with `X`, `y_true` and label vectors `noisy_KIND`, and `cleanlab.csv`
with columns set, noise, average_precision and f1. Kinds that start with "human" are reported apart.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, f1_score

from labelaudit import RateReductionAuditor


def measure(folder, case):
    data = np.load(folder / f"{case.set}.npz")
    given, truth = data[f"noisy_{case.noise}"], data["y_true"]
    auditor = RateReductionAuditor().fit(data["X"], given)
    known = truth >= 0
    wrong, likely = (given != truth)[known], auditor.likely_wrong_[known]
    return {
        "group": "human" if case.noise.startswith("human") else "injected",
        "set": case.set,
        "noise": case.noise,
        "ap": average_precision_score(wrong, -np.argsort(auditor.ranking_)[known]),
        "cleanlab_ap": case.average_precision,
        "f1": f1_score(wrong, auditor.flagged_[known]),
        "cleanlab_f1": case.f1,
        # A case with nothing called likely wrong has no precision; they are counted below.
        "precision": wrong[likely].mean() if likely.any() else np.nan,
    }


def summarise(cases):
    errors = (1.005 - cases.cleanlab_ap) / (1.005 - cases.ap)
    return pd.Series(
        {
            "cases": len(cases),
            "gain": np.exp(np.log(errors).mean()),
            "worst_ap_difference": (cases.ap - cases.cleanlab_ap).min(),
            "f1": cases.f1.mean(),
            "cleanlab_f1": cases.cleanlab_f1.mean(),
            "likely_wrong_precision": cases.precision.mean(),
            "none_likely_wrong": cases.precision.isna().sum(),
        }
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore")
    peers = pd.read_csv(folder / "cleanlab.csv")
    results = pd.DataFrame(measure(folder, case) for case in peers.itertuples())
    print(results.round(3).to_string(index=False), end="\n\n")
    print(results.groupby("group").apply(summarise, include_groups=False).round(3).to_string())


if __name__ == "__main__":
    main()
