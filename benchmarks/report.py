"""The review page of a large audit: its size, and the time to write, open and use it.

python benchmarks/report.py [--quick]
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

from labelaudit import audit

NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def make_table(n_rows, n_classes):
    """Ten numbers and four categories, with 5% of the labels redrawn."""
    rng = np.random.default_rng(0)
    true = rng.integers(n_classes, size=n_rows)
    cells = rng.normal(size=(n_rows, 14)) + rng.normal(size=(n_classes, 14))[true]
    table = pd.DataFrame(cells[:, :10].round(3)).add_prefix("number ")
    for i in range(10, 14):
        table[f"category {i}"] = pd.cut(cells[:, i], 8, labels=list("abcdefgh"))
    given = np.where(rng.random(n_rows) < 0.05, rng.integers(n_classes, size=n_rows), true)
    return table.assign(label=given)


def timed(func):
    start = time.perf_counter()
    return func(), time.perf_counter() - start


def measure(browser, n_rows, n_classes, folder):
    table = make_table(n_rows, n_classes)
    result, audit_seconds = timed(lambda: audit(table, "label"))
    path, write_seconds = timed(lambda: result.to_html(Path(folder, "review.html")))
    page = browser.new_page()
    _, open_seconds = timed(lambda: (page.goto(path.as_uri()), page.evaluate(NEXT_FRAME)))
    page.click("#to-review")
    _, key_seconds = timed(lambda: [page.keyboard.press("a") for _ in range(20)])
    found = {
        "rows": n_rows,
        "flagged": len(result.worst()),
        "in the queue": page.inner_text("#to-review .count"),
        "MB": path.stat().st_size / 1e6,
        "elements": page.locator("*").count(),
        "audit s": audit_seconds,
        "write s": write_seconds,
        "open s": open_seconds,
        "decision ms": 1000 * key_seconds / 20,
    }
    page.close()
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    sizes = [2_000] if parser.parse_args().quick else [10_000, 100_000, 1_000_000]
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        found = [measure(browser, n_rows, 5, folder) for n_rows in sizes]
    print(pd.DataFrame(found).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
