"""The programs in the docs of release 0.1.0 keep working. They are copies: do not edit them."""

from pathlib import Path

import matplotlib
import pytest

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.txt"))
matplotlib.use("Agg")


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_a_released_program_runs(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile(path.read_text(encoding="utf-8"), path.name, "exec"), {"__name__": "program"})
