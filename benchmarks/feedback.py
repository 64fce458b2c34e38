"""Does a review improve the next queue?

    python benchmarks/feedback.py FOLDER

FOLDER holds `detection` and `tasks/single`, of which the sets with real noise are used. The answer
key reviews 15% of the rows, in six rounds. The order of review is those rows, and then the last
ranking. Its gain is that of `detection.py`, but over the ranking with no feedback.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import show
from sklearn.metrics import average_precision_score

from labelaudit import RateReductionAuditor, audit

ROUNDS, SHARE = 6, 0.15


def cases(folder):
    """Yield a name, the given and true labels, and a function from decisions to a ranking."""
    for path in sorted((folder / "detection").glob("*.npz")):
        data = np.load(path)
        for key in (key for key in data if key.startswith("noisy_human")):
            X, given = data["X"], data[key]
            truth = np.where(data["y_true"] >= 0, data["y_true"], given)

            def rank(seen, X=X, given=given, truth=truth):
                options = {"trusted": seen, "earlier_labels": given} if seen.any() else {}
                return (
                    RateReductionAuditor().fit(X, np.where(seen, truth, given), **options).ranking_
                )

            yield f"{path.stem} {key[6:]}", given, truth, rank
    for path in sorted((folder / "tasks" / "single").glob("*.csv")):
        table = pd.read_csv(path, keep_default_na=False)
        truth = table.pop("true_label").to_numpy()
        table = table.drop(columns="is_error")
        sheet = audit(table, "label").review_sheet(len(table))

        def rank(seen, table=table, truth=truth, sheet=sheet):
            decided = sheet[seen[sheet["row"]]]
            decided = decided.assign(decision="label:" + truth[decided["row"]])
            return audit(table, "label", decisions=decided if seen.any() else None).auditor.ranking_

        yield path.stem, table["label"].to_numpy(), truth, rank


def measure(given, truth, rank):
    seen, order, wrong = np.zeros(len(given), bool), [], given != truth
    first = ranking = rank(seen)
    for _ in range(ROUNDS):
        order += ranking[~seen[ranking]][: round(SHARE * len(given) / ROUNDS)].tolist()
        seen[order] = True
        ranking = rank(seen)
    order += ranking[~seen[ranking]].tolist()
    return [average_precision_score(wrong, -np.argsort(rows)) for rows in (first, order)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    warnings.simplefilter("ignore")
    found = {name: measure(*case) for name, *case in cases(parser.parse_args().folder)}
    table = pd.DataFrame(found, index=["no feedback", "feedback"]).T
    table["gain"] = (1.005 - table["no feedback"]) / (1.005 - table["feedback"])
    show(table)
    print(f"Gain: {np.exp(np.log(table['gain']).mean()):.3f}")


if __name__ == "__main__":
    main()
