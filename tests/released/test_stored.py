"""What people stored with a release opens in every later one.

Each `stored/v1-*` folder was written by the first release: data, a filled sheet, and the corrected
copy and log that the release made of them. None of these files may be written again.
"""

import shutil
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest

from labelaudit import apply_decisions, audit

STORED = Path(__file__).parent / "stored"
CONTENTS = {
    "csv": Path.read_bytes,
    "jsonl": Path.read_bytes,
    "parquet": lambda path: (pq.read_schema(path), pq.read_table(path).to_pylist()),
    "xlsx": lambda path: list(openpyxl.load_workbook(path).active.values),
}


@pytest.fixture(params=CONTENTS)
def stored(request, tmp_path):
    folder = shutil.copytree(STORED / f"v1-{request.param}", tmp_path / "stored")
    return [next(folder.glob(f"{stem}.*")) for stem in ("data", "sheet", "fixed", "changes")]


def test_a_version_1_sheet_gives_the_file_that_it_gave_then(stored, tmp_path):
    data, sheet, fixed, changes = stored
    output, log = tmp_path / fixed.name, tmp_path / "log.csv"
    apply_decisions(data, sheet, output=output, log=log)
    read = CONTENTS[data.suffix[1:]]
    assert read(output) == read(fixed)
    then = pd.read_csv(changes, dtype=str)
    pd.testing.assert_frame_equal(pd.read_csv(log, dtype=str)[then.columns], then)


@pytest.mark.filterwarnings("ignore:Classes with")
def test_a_version_1_sheet_settles_its_rows_in_a_later_audit(stored):
    data, sheet, fixed, _ = stored
    assert audit(data, "label", decisions=sheet).summary()["trusted"] == 5
    assert audit(fixed, "label", decisions=sheet).summary()["trusted"] == 4


@pytest.mark.parametrize("name", ["sheet-v1.csv", "download-v1.csv"])
def test_version_1_files_with_awkward_cells_still_apply(tmp_path, name):
    apply_decisions(STORED / "data.csv", STORED / name, output=tmp_path / "fixed.csv")
    assert (tmp_path / "fixed.csv").read_bytes() == (STORED / "fixed.csv").read_bytes()
