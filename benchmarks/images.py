"""Images: ranking against cleanlab on the same embeddings, speed, and the choice of model.

    python benchmarks/images.py FOLDER --key KEY.csv --part quality
    python benchmarks/images.py FOLDER --part timing
    python benchmarks/images.py FOLDER --part models [--shrink 32]

FOLDER has a subfolder for each class, or is a zip of one. KEY.csv has the columns `image` and
`true_label`. `models` takes the folder's labels as true, and plants errors. It needs the `vision`
extra, and `quality` needs cleanlab.
"""

import argparse
import contextlib
import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import flip, in_new_process, scaled, show
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from labelaudit import RateReductionAuditor, audit
from labelaudit.encoding.image_reader import BATCH, ImageReader
from labelaudit.io.image_cells import decode
from labelaudit.io.source import open_table

MODELS = ("facebook/dinov2-small", "microsoft/resnet-50", "microsoft/resnet-18")


def opened(folder, model=None):
    table = open_table(folder)
    rows = table.take(range(table.n_rows))
    return rows, ImageReader.suited_to(rows["image"].tolist(), table.image_files, model)


def embeddings(rows, reader):
    cells = rows["image"].tolist()
    return np.stack(reader.vectors(cells, reader.digests(cells), lambda share: None))


def cleanlab_runs(X, y):
    """Each set-up's suspicion and flags."""
    from cleanlab import Datalab
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    with contextlib.redirect_stdout(io.StringIO()):
        lab = Datalab({"y": y}, label_name="y", verbosity=0)
        lab.find_issues(features=X, issue_types={"label": {}})
    found = lab.get_issues("label")
    yield "Datalab", -found["label_score"], found["is_label_issue"]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for C in (0.3, 1, 3, 10):
        model = LogisticRegression(C=C, max_iter=300)
        probabilities = cross_val_predict(model, scaled(X), y, cv=folds, method="predict_proba")
        flags = find_label_issues(y, probabilities, n_jobs=1)
        for method in ("self_confidence", "normalized_margin"):
            scores = get_label_quality_scores(y, probabilities, method=method)
            yield f"logistic, C={C}, {method}", -scores, flags


def quality(folder, key):
    rows, reader = opened(folder)
    truth = pd.read_csv(key).set_index("image")["true_label"]
    wrong = truth[rows["image"]].to_numpy() != rows["label"].to_numpy()
    ours = audit(folder).rows
    runs = [("labelaudit", -ours["rank"], ours["flagged"])]
    runs += cleanlab_runs(embeddings(rows, reader), pd.factorize(rows["label"])[0])
    scores = {
        name: {"AP": average_precision_score(wrong, suspicion), "F1": f1_score(wrong, flags)}
        for name, suspicion, flags in runs
    }
    show(pd.DataFrame(scores).T)


def model_seconds(folder):
    """The time to import and load the model, and that of its passes over ready-made tensors."""
    rows, reader = opened(folder)
    model, start = reader.model, time.perf_counter()
    network = model._pretrained.model
    loading = time.perf_counter() - start
    files = map(reader.files.content, rows["image"][:BATCH])
    pixels = network.tensor([model.prepared(decode(file, model.side)) for file in files])
    start = time.perf_counter()
    model.map(network.vectors, [pixels] * round(len(rows) / BATCH))
    return len(rows), loading, time.perf_counter() - start


def timing(folder):
    n_images, loading, passes = in_new_process(model_seconds, folder)
    times = {"loading the model": loading, "the model's passes": passes}
    with tempfile.TemporaryDirectory() as work:
        settings = {"env": os.environ | {"LABELAUDIT_CACHE": work}, "stdout": subprocess.DEVNULL}
        command = [sys.executable, "-m", "labelaudit", "audit", folder]
        runs = {
            "first audit": [],
            "second audit": [],
            "with a page": ["--report", f"{work}/p.html"],
        }
        for name, more in runs.items():
            start = time.perf_counter()
            subprocess.run([*command, *more], check=True, **settings)
            times[name] = time.perf_counter() - start
    show(pd.Series(times, name="seconds"), 1)
    print(f"{n_images / times['first audit']:.0f} images a second, from start to end")
    print(f"{times['first audit'] / (loading + passes) - 1:.0%} added to the model's time")


def models(folder):
    found = {}
    for name in MODELS:
        rows, reader = opened(folder, name)
        X, y = embeddings(rows, reader), pd.factorize(rows["label"])[0]
        auditor, scores = RateReductionAuditor(embeddings=[slice(0, X.shape[1])]), []
        for seed in range(10):
            noisy, wrong = flip(y, 0.15, np.random.default_rng(seed))
            scores.append(average_precision_score(wrong, auditor.fit(X, noisy).suspicion_))
        found[name] = {"side": reader.model.side, "AP": np.mean(scores), "sd": np.std(scores)}
    show(pd.DataFrame(found).T)


def shrunk(folder, side, target):
    for name in open_table(folder).take(range(open_table(folder).n_rows))["image"]:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        image = decode((folder / name).read_bytes(), side)
        image.resize((side, side), Image.Resampling.BICUBIC).save(target / name, "PNG")
    return target


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=["quality", "timing", "models"], required=True)
    parser.add_argument("--key", type=Path, help="the true labels, for quality")
    parser.add_argument("--shrink", type=int, metavar="SIDE", help="shrink the images first")
    options = parser.parse_args()
    if options.part == "quality" and not options.key:
        parser.error("quality needs --key")
    with tempfile.TemporaryDirectory() as work:
        folder = options.folder
        if folder.is_file():
            shutil.unpack_archive(folder, folder := Path(work, "images"))
        if options.shrink:
            folder = shrunk(folder, options.shrink, Path(work, "shrunk"))
        if options.part == "quality":
            quality(folder, options.key)
        else:
            {"timing": timing, "models": models}[options.part](folder)


if __name__ == "__main__":
    main()
