"""Time every way of calling labelaudit, at a small, a usual and ten times the usual size.

    python benchmarks/interfaces.py

The data is generated: 6 classes of 3 clusters in 40 columns, with 5% of the labels moved. As a
table it has 12 of those columns, two categories, a date and an id. `images.py` times image folders.
"""

import subprocess
import sys
import tempfile
import warnings
from functools import partial
from itertools import compress, cycle
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from cleanlab.classification import CleanLearning
from measuring import flip, seconds, show
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import silhouette_score
from sklearn.model_selection import cross_val_score
from speed import cross_validated

import labelaudit as la

SIZES = (200, 10_000, 100_000)
DEPENDENCIES = "chardet, click, joblib, narwhals, numpy, pandas, pyarrow, scipy, sklearn"
SLOW_PEERS = ("peer: silhouette_score", "peer: cleanlab, boosting")


def make_data(n):
    X, y = make_classification(
        n, 40, n_informative=10, n_classes=6, n_clusters_per_class=3, shuffle=False, random_state=7
    )
    rng = np.random.default_rng(7)
    order = rng.permutation(n)
    X, y = X[order], flip(y[order], 0.05, rng)[0]
    table = pd.DataFrame(X[:, :12].round(3)).add_prefix("reading ")
    table["grade"] = pd.qcut(X[:, 12], 5, labels=list("ABCDE")).astype(str)
    table["site"] = np.char.add("site ", rng.integers(30, size=n).astype(str))
    table["seen"] = (np.datetime64("2022-01-01") + rng.integers(900, size=n)).astype(str)
    table["id"], table["kind"] = np.arange(n), np.array(list("uvwxyz"))[y]
    return X, y, table


def array_calls(X, y):
    auditor, clusterer = la.RateReductionAuditor().fit(X, y), KMeans(6, random_state=0).fit(X)
    model, lazy = LogisticRegression(), da.from_array(X, (25_000, -1))
    calls = {
        "X.T @ X": lambda: X.T @ X,
        "coding_rate": partial(la.coding_rate, X),
        "rate_reduction": partial(la.rate_reduction, X, y),
        "move_gains": partial(la.move_gains, X, y),
        "net_rate_reduction": partial(la.net_rate_reduction, X, y),
        "net_rate_samples": partial(la.net_rate_samples, X, y),
        "net_rate_clusters": partial(la.net_rate_clusters, X, y),
        "RateReductionScorer, KMeans": partial(la.RateReductionScorer(), clusterer, X),
        "peer: silhouette_score": partial(silhouette_score, X, y),
        "held_out_rate_reduction": partial(la.held_out_rate_reduction, X, y),
        "peer: 5-fold logistic probe": partial(cross_val_score, model, X, y),
        "auditor.fit": partial(la.RateReductionAuditor().fit, X, y),
        "auditor.fit, plain": partial(la.RateReductionAuditor(method="plain").fit, X, y),
        "auditor.fit, groups": partial(
            la.RateReductionAuditor().fit, X, y, groups=np.arange(len(y)) // 4
        ),
        "auditor.fit, Dask array": partial(la.RateReductionAuditor().fit, lazy, y),
        "peer: cleanlab, logistic": partial(cross_validated, model, X, y),
        "peer: cleanlab, boosting": partial(
            cross_validated, HistGradientBoostingClassifier(), X, y
        ),
        "LabelCleaner": partial(la.LabelCleaner().fit_resample, X, y),
        "CleanClassifier, logistic": partial(la.CleanClassifier(model).fit, X, y),
        "peer: CleanLearning, logistic": partial(
            CleanLearning(model, find_label_issues_kwargs={"n_jobs": 1}).fit, X, y
        ),
    }
    for name in ("predict", "predict_proba"):
        calls[f"auditor.{name}"] = partial(getattr(auditor, name), X)
    for name in ("score", "audit"):
        calls[f"auditor.{name}"] = partial(getattr(auditor, name), X, y)
    return calls


def other_kinds(X, y, table):
    """Numbers, tags and annotators, on arrays and as tables."""
    rng, columns = np.random.default_rng(7), table.drop(columns="kind")
    numbers = (X[:, :4] @ [1, 2, -1, 0.5] + np.sin(X[:, 4]) + rng.normal(size=len(X))).round(2)
    tags = X[:, :8] + rng.normal(size=(len(X), 8)) > 2
    joined = ["|".join(compress("abcdefgh", row)) for row in tags.tolist()]
    answers = {name: flip(y, 0.15, rng)[0] for name in ("first", "second", "third")}
    return {
        "RegressionAuditor.fit": partial(la.RegressionAuditor().fit, X, numbers),
        "CleanRegressor, ridge": partial(la.CleanRegressor(Ridge()).fit, X, numbers),
        "MultiLabelAuditor.fit": partial(la.MultiLabelAuditor().fit, X, tags),
        "audit, numbers": partial(audit_rows, columns.assign(kind=numbers)),
        "audit, tags": partial(audit_rows, columns.assign(kind=joined)),
        "audit, 3 annotators": partial(audit_rows, columns.assign(**answers), list(answers)),
    }


def after_an_audit(table):
    """Each is asked of a fresh audit, since an audit keeps what it has worked out."""
    train, test = table.iloc[::2], table.iloc[1::2]
    kept = la.audit(train, "kind")
    check = kept.spot_check(100).assign(decision="keep")
    audits = [la.audit(table, "kind") for _ in range(2)]
    unsearched, unchecked, unplanted = (cycle(audits).__next__ for _ in range(3))
    return {
        "audit, half against half": partial(audit_rows, test, reference=train),
        "audit, half against an Audit": partial(audit_rows, test, reference=kept),
        "audit, with decisions": partial(audit_rows, table, decisions=check),
        "Audit.duplicates": lambda: unsearched().duplicates,
        "Audit.spot_check": lambda: unchecked().spot_check(),
        "Audit.estimate_errors": partial(kept.estimate_errors, check),
        "Audit.self_check": lambda: unplanted().self_check(),
    }


def audit_rows(source, label="kind", **options):
    rows = la.audit(source, label, **options).rows
    return rows.compute() if isinstance(rows, dd.DataFrame) else rows


def table_calls(table, folder):
    frames = {
        "pandas": table,
        "polars": pl.from_pandas(table),
        "pyarrow": pa.Table.from_pandas(table),
        "Dask": dd.from_pandas(table, chunksize=25_000),
    }
    calls = {f"audit, {name}": partial(audit_rows, frame) for name, frame in frames.items()}
    writers = {
        "csv": partial(table.to_csv, index=False),
        "tsv": partial(table.to_csv, index=False, sep="\t"),
        "parquet": table.to_parquet,
        "jsonl": partial(table.to_json, orient="records", lines=True),
        "xlsx": partial(table.to_excel, index=False),
    }
    for suffix, write in writers.items():
        write(folder / f"data.{suffix}")
        calls[f"audit, {suffix}"] = partial(audit_rows, folder / f"data.{suffix}")
    data, decisions = folder / "data.csv", folder / "decisions.csv"
    calls["peer: pandas.read_csv"] = partial(pd.read_csv, data)
    calls["peer: pandas.read_excel"] = partial(pd.read_excel, folder / "data.xlsx")
    la.audit(data, "kind").review_sheet(len(table) // 20).assign(decision="accept").to_csv(
        decisions, index=False
    )
    command = partial(python, "-m", "labelaudit")
    return calls | {
        "Audit.write_sheet": partial(la.audit(data, "kind").write_sheet, folder / "sheet.csv"),
        "Audit.to_html": partial(la.audit(data, "kind").to_html, folder / "page.html"),
        "apply_decisions, frame": partial(la.apply_decisions, table, decisions),
        "apply_decisions, csv": partial(
            la.apply_decisions, data, decisions, output=folder / "a.csv"
        ),
        "labelaudit audit": partial(command, "audit", data, "--label", "kind"),
        "labelaudit apply": partial(
            command, "apply", data, decisions, "--output", folder / "b.csv"
        ),
    }


def python(*arguments):
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def time_calls(n):
    X, y, table = make_data(n)
    with tempfile.TemporaryDirectory() as folder:
        calls = array_calls(X, y) | table_calls(table, Path(folder))
        calls |= other_kinds(X, y, table) | after_an_audit(table)
        times = {}
        for name, call in calls.items():
            if name in SLOW_PEERS and n == SIZES[-1]:
                continue
            # Peers get their better thread count. A second small call leaves out the imports.
            peer = name.startswith("peer") and "read_" not in name
            threads = (1, None) if peer else (None, None) if n == SIZES[0] else (None,)
            times[name] = seconds(call, threads=threads)
        return times


def main():
    warnings.simplefilter("ignore")
    starts = {
        "import labelaudit": ("-c", "import labelaudit"),
        "labelaudit --help": ("-m", "labelaudit", "--help"),
        "import the auditor": ("-c", "from labelaudit import RateReductionAuditor"),
        "import audit": ("-c", "from labelaudit import audit"),
        "import the dependencies": ("-c", f"import {DEPENDENCIES}"),
        "peer: import cleanlab": ("-c", "import cleanlab"),
    }
    with tempfile.TemporaryDirectory() as folder:
        make_data(SIZES[0])[2].to_csv(data := Path(folder, "data.csv"), index=False)
        starts["labelaudit audit, 200 rows"] = ("-m", "labelaudit", "audit", data, "-l", "kind")
        # In turns, so that a busy moment hits all alike.
        runs = [
            {name: seconds(python, *words, threads=[None]) for name, words in starts.items()}
            for _ in range(5)
        ]
    show(pd.DataFrame(runs).min())
    times = pd.DataFrame({f"{n:,} rows": time_calls(n) for n in SIZES})
    show(times.assign(growth=times.iloc[:, 2] / times.iloc[:, 1]))


if __name__ == "__main__":
    main()
