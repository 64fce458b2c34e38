"""The README, the docs, the docstrings and the examples all run."""

import doctest
import re
import runpy
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import labelaudit

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
matplotlib.use("Agg")


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=lambda page: page.name)
def test_code_in_a_page_runs(page):
    exec(compile("\n".join(python_blocks(page)), page.name, "exec"), {"__name__": "page"})


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs(path, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(sys, "argv", [str(path)])
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out or any(tmp_path.iterdir())


@pytest.mark.skipif(np.__version__ < "2", reason="numpy 1 prints its scalars differently")
@pytest.mark.parametrize("name", labelaudit.__all__)
def test_a_docstring_is_right(name):
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    results = [runner.run(t) for t in doctest.DocTestFinder().find(getattr(labelaudit, name), name)]
    assert sum(result.attempted for result in results) > 0, "it has no example"
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in labelaudit.__all__ if not re.search(rf":: {name}\b", reference)] == []
