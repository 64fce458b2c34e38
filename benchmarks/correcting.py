"""What it costs to read a corrected file back: processor time of `apply`, and of its check."""

import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from labelaudit import apply_decisions
from labelaudit.io.source import open_table
from labelaudit.review.keys import row_keys

N_DECISIONS = 500
FORMATS = {
    "csv": (500_000, partial(pd.DataFrame.to_csv, index=False)),
    "jsonl": (100_000, partial(pd.DataFrame.to_json, orient="records", lines=True)),
    "parquet": (500_000, pd.DataFrame.to_parquet),
    "xlsx": (20_000, partial(pd.DataFrame.to_excel, index=False)),
}


def make_table(n_rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 10)).round(4)).add_prefix("x")
    frame.loc[::50, "x0"] = np.nan
    texts = [f"some words {row}" for row in range(n_rows)]
    return frame.assign(text=texts, label=rng.choice(["a", "b", "c"], n_rows))


def seconds_to_apply(path: Path, decisions: pd.DataFrame) -> float:
    """The best of three runs."""
    seconds = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            start = time.process_time()
            apply_decisions(path, decisions, output=Path(folder, path.name))
            seconds.append(time.process_time() - start)
    return min(seconds)


def main() -> None:
    for suffix, (n_rows, save) in FORMATS.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"data.{suffix}")
            save(make_table(n_rows), path)
            rows = list(range(5, n_rows, n_rows // N_DECISIONS))
            keys = row_keys(open_table(path), "label", rows, ["a"] * N_DECISIONS)
            actions = ["drop", "label:z"] * (N_DECISIONS // 2)
            decisions = pd.DataFrame({"key": keys, "decision": actions})
            checked = seconds_to_apply(path, decisions)
            with patch("labelaudit.io.correcting._differences", return_value=iter([])):
                unchecked = seconds_to_apply(path, decisions)
        print(f"{suffix}, {n_rows:,} rows: {unchecked:.2f} s unchecked, {checked:.2f} s checked")


if __name__ == "__main__":
    main()
