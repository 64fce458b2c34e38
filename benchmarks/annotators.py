"""How well wrong answers, true classes and annotators' accuracies are found.

    python benchmarks/annotators.py FOLDER
    python benchmarks/annotators.py --speed

FOLDER holds annotators/CASE.csv with the columns item, annotator, label, true_label and is_error,
and peers.csv with cleanlab's best average_precision and consensus_accuracy for each case.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, f1_score

from labelaudit import audit

JUDGED_ANSWERS = 10


def vote_shares(items, codes):
    counts = pd.crosstab(items, codes).to_numpy(float)
    return counts / counts.sum(axis=1, keepdims=True)


def dawid_skene(items, who, codes):
    belief = vote_shares(items, codes)
    k = belief.shape[1]
    for _ in range(50):
        counts = np.full((who.max() + 1, k, k), 0.01)  # [annotator, given, true]
        np.add.at(counts, (who, codes), belief[items])
        logs = np.tile(np.log(belief.mean(axis=0)), (len(belief), 1))
        np.add.at(logs, items, np.log(counts / counts.sum(axis=1, keepdims=True))[who, codes])
        belief = np.exp(logs - logs.max(axis=1, keepdims=True))
        belief /= belief.sum(axis=1, keepdims=True)
    return belief


def measure(path):
    table = pd.read_csv(path, keep_default_na=False)
    result = audit(
        table, "label", annotator="annotator", item="item", ignore=["true_label", "is_error"]
    )
    truth, wrong = table.drop_duplicates("item").true_label.to_numpy(), table.is_error
    found = {
        "case": path.stem,
        "ap": average_precision_score(wrong, -result.rows["rank"]),
        "f1": f1_score(wrong, result.rows.flagged),
        "sure_precision": wrong[result.rows.likely_wrong].mean(),
        "consensus": np.mean(result.consensus.label == truth),
        "confidence": result.consensus.confidence.mean(),
    }
    (codes, names), items = pd.factorize(table.label), pd.factorize(table.item)[0]
    beliefs = {
        "vote": vote_shares(items, codes),
        "ds": dawid_skene(items, pd.factorize(table.annotator)[0], codes),
    }
    for name, belief in beliefs.items():
        found[f"{name}_ap"] = average_precision_score(wrong, -belief[items, codes])
        tied = belief == belief.max(axis=1, keepdims=True)  # a tie is settled by lot
        right = names.to_numpy() == truth[:, None]
        found[name] = np.mean((tied & right).sum(axis=1) / tied.sum(axis=1))
    people = result.annotators.set_index("annotator")
    people["real"] = 1 - wrong.groupby(table.annotator).mean()
    judged = people[people.answers >= JUDGED_ANSWERS]
    return found | {
        "correlation": judged.accuracy.corr(judged.real),
        "accuracy_error": (judged.accuracy - judged.real).abs().mean(),
        "coverage": judged.real.between(judged.low - 0.005, judged.high + 0.005).mean(),
    }


def quality(folder):
    peers = pd.read_csv(folder / "peers.csv").query("kind == 'annotators'").set_index("case")
    cases = pd.DataFrame(measure(folder / "annotators" / f"{name}.csv") for name in peers.index)
    cases = cases.set_index("case").assign(
        cleanlab_ap=peers.average_precision, cleanlab=peers.consensus_accuracy
    )
    print(pd.concat([cases, cases.mean().to_frame("mean").T]).round(3).to_string())
    gain = np.exp(np.log((1.005 - cases.cleanlab_ap) / (1.005 - cases.ap)).mean())
    print(f"gain {gain:.2f}, worst AP against cleanlab {(cases.ap - cases.cleanlab_ap).min():.3f}")


def speed(n_answers=1_000_000, n_annotators=5000, k=5, d=20):
    rng = np.random.default_rng(0)
    for each in (1, 3, 5):
        n = n_answers // each
        truth = rng.integers(k, size=n)
        X = rng.normal(size=(n, d)) + 0.6 * rng.normal(size=(k, d))[truth]
        item, who = np.repeat(np.arange(n), each), rng.integers(n_annotators, size=n * each)
        errs = rng.random(len(who)) < rng.beta(2, 10, n_annotators)[who]
        label = (truth[item] + errs * rng.integers(1, k, len(who))) % k
        table = pd.DataFrame(X[item].astype(np.float32)).add_prefix("x").assign(label=label)
        runs = {
            "plain": (table[::each].copy(), {}),
            "answers": (table.assign(task=item, who=who), {"annotator": "who", "item": "task"}),
        }
        audit(table[:2000], "label")  # imports
        seconds = {}
        for name, (data, options) in runs.items():
            start = np.array([time.perf_counter(), time.process_time()])
            result = audit(data, "label", **options)
            result.summary()
            seconds[name] = [time.perf_counter(), time.process_time()] - start
        print(f"AP {average_precision_score(errs, result.rows.suspicion):.4f}")
        for clock, plain, answers in zip(("wall", "processor"), *seconds.values(), strict=True):
            print(
                f"{each} an item, {clock}: {plain:.1f} s, {answers:.1f} s, {answers / plain:.2f}x"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--speed", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    speed() if arguments.speed else quality(arguments.folder)
