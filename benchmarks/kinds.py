"""How well audits of numbers and tags find known errors, and how fast, beside cleanlab.

    python benchmarks/kinds.py FOLDER [--peers peers.py]
    python benchmarks/kinds.py --scale

FOLDER has `regression` and `multilabel` folders of CSV files, with the columns `label`,
`true_label` and `is_error`, and `peers.csv` with cleanlab's best result on each. With `--peers`,
the script that makes that file is run first, so that both times come from this machine. It needs
cleanlab in this environment. cleanlab is credited with the better accuracy of the two runs.
"""

import argparse
import io
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import average_precision_score, f1_score

from labelaudit import MultiLabelAuditor, audit

FOLDERS = ("regression", "multilabel")


def measure(folder, peer):
    table = pd.read_csv(folder / peer.kind / f"{peer.case}.csv", keep_default_na=False)
    start = time.process_time()
    result = audit(table.drop(columns=["true_label", "is_error"]), "label")
    seconds, auditor = time.process_time() - start, result.auditor
    return {
        "case": peer.case,
        "kind": result.kind,
        "finding": auditor.finding_,
        "ap": average_precision_score(table.is_error, -np.argsort(auditor.ranking_)),
        "peer_ap": peer.average_precision,
        "f1": f1_score(table.is_error, auditor.flagged_),
        "peer_f1": peer.f1,
        "seconds": seconds,
        "peer_seconds": peer.seconds,
    }


def compare(folder, script):
    peers = pd.read_csv(folder / "peers.csv")
    if script:
        command = [sys.executable, script, folder, *FOLDERS]
        again = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        runs = pd.concat([peers, pd.read_csv(io.StringIO(again))]).groupby(["kind", "case"])
        peers = runs.agg({"average_precision": "max", "f1": "max", "seconds": "last"}).reset_index()
    for name in FOLDERS:
        cases = pd.DataFrame(measure(folder, p) for p in peers[peers.kind == name].itertuples())
        gain = np.exp(np.log((1.005 - cases.peer_ap) / (1.005 - cases.ap)).mean())
        print(cases.round(3).to_string(index=False))
        print(
            f"{name}: gain {gain:.2f}, worst AP {(cases.ap - cases.peer_ap).min():+.3f}, "
            f"F1 {cases.f1.mean():.2f} against {cases.peer_f1.mean():.2f}, "
            f"{cases.peer_seconds.sum() / cases.seconds.sum():.1f} times as fast\n"
        )


def scale(n=100_000, d=384, k=1000):
    """Three tags a row, of which 2% go missing."""
    rng = np.random.default_rng(0)
    centres, tags = rng.standard_normal((k, d), np.float32), rng.integers(k, size=(n, 3))
    X = rng.standard_normal((n, d), np.float32)
    for rows in np.array_split(np.arange(n), 50):
        X[rows] += centres[tags[rows]].sum(axis=1)
    kept = rng.random(tags.shape) > 0.02
    Y = sparse.csr_array((np.ones(kept.sum(), bool), (kept.nonzero()[0], tags[kept])), (n, k))
    start = time.process_time()
    auditor = MultiLabelAuditor().fit(X, Y)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e6
    )
    dense = Y.astype(np.float32).toarray()
    start = time.process_time()
    X.T @ dense
    product = time.process_time() - start
    precision = average_precision_score(~kept.all(axis=1), auditor.suspicion_)
    print(f"{seconds:.1f} s, {seconds / product:.1f} products; {peak:.2f} GB; AP {precision:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--scale", action="store_true")
    arguments = parser.parse_args()
    scale() if arguments.scale else compare(arguments.folder, arguments.peers)
