"""What each scorer adds to the ranking, and what the exact gain in ΔR would.

    python benchmarks/scorers.py FOLDER

FOLDER holds `detection` and `tasks/single`. The last round's scores are calibrated again without
one scorer, with it alone, or with ΔR as one more. The figure is the gain of `detection.py`, but
over the default: below 1 is worse.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from measuring import show
from sklearn.metrics import average_precision_score

from labelaudit import RateReductionAuditor, audit, move_gains
from labelaudit.detection import calibrated
from labelaudit.detection.scorers.protocol import pick

SCORERS = [
    "ellipsoids",
    "ridge",
    "kernel ellipsoids",
    "kernel ridge",
    "naive Bayes",
    "term ridge",
    "neighbours",
]


def cases(folder):
    """Yield the kind of noise, which labels are wrong, the fitted auditor and its prepared rows."""
    for path in sorted((folder / "detection").glob("*.npz")):
        data = np.load(path)
        for key in (key for key in data if key.startswith("noisy_")):
            auditor = RateReductionAuditor().fit(data["X"], data[key])
            wrong = (data[key] != data["y_true"]) & (data["y_true"] >= 0)
            yield (
                "crowd" if "human" in key else "injected",
                wrong,
                auditor,
                auditor.prepare(data["X"]),
            )
    for path in sorted((folder / "tasks" / "single").glob("*.csv")):
        table = pd.read_csv(path, keep_default_na=False)
        result = audit(table, "label", ignore=["true_label", "is_error"])
        yield "raw", table["is_error"].to_numpy() > 0, result.auditor, result.features(table.index)


def variants(scores, gains):
    owners = [name.removeprefix("log ").split(",")[0] for name in scores.names]
    for scorer in SCORERS:
        others = [name for name, owner in zip(scores.names, owners, strict=True) if owner != scorer]
        yield f"without {scorer}", scores.only(others)
    own = [name for name, owner in zip(scores.names, owners, strict=True) if owner == "ellipsoids"]
    yield "ellipsoids alone", scores.only(own)
    exact = pick(gains, scores.candidates)[None].astype(scores.values.dtype)
    exact -= exact.mean(axis=1, keepdims=True)
    values = np.concatenate([scores.values, exact])
    with_exact = replace(scores, names=(*scores.names, "ΔR"), values=values)
    yield "with ΔR", with_exact
    yield "ΔR alone", with_exact.only(["ΔR"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    warnings.simplefilter("ignore")
    rounds, fit_round, results = {}, calibrated.fit_round, []

    def recorded(*arguments):
        found = fit_round(*arguments)
        rounds[id(found.detector.noise)] = found
        return found

    with patch.object(calibrated, "fit_round", recorded):
        for kind, wrong, auditor, prepared in cases(parser.parse_args().folder):
            last = rounds[id(auditor.model_.informed.noise)]
            rounds.clear()
            rows = last.positions
            gains = move_gains(prepared, auditor.target_.codes, eps=auditor.eps_)[rows] * len(rows)
            errors, weights = {}, last.sample.weights[last.sample.order]
            for name, scores in [("default", last.scores), *variants(last.scores, gains)]:
                odds = auditor.target_[rows].fit_noise(scores, weights)[1].log_odds
                errors[name] = np.log(1.005 - average_precision_score(wrong[rows], odds))
            results.append({"noise": kind, **{n: errors["default"] - e for n, e in errors.items()}})
    show(np.exp(pd.DataFrame(results).groupby("noise").mean()).T.drop("default"), 2)


if __name__ == "__main__":
    main()
