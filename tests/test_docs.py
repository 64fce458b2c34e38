"""The README, the docs, the docstrings and the examples all run."""

import doctest
import inspect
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


def is_ours(thing):
    return (getattr(thing, "__module__", None) or "").startswith("labelaudit")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=lambda page: page.name)
def test_code_in_a_page_runs(page):
    exec(compile("\n".join(python_blocks(page)), page.name, "exec"), {"__name__": "page"})


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs(path, monkeypatch, capsys, tmp_path):
    if "images" in path.name:
        pytest.importorskip("torch", reason="needs the vision extra")
    monkeypatch.setattr(sys, "argv", [str(path)])
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out or any(tmp_path.iterdir())


@pytest.mark.skipif(np.__version__ < "2", reason="numpy 1 prints its scalars differently")
@pytest.mark.parametrize("name", labelaudit.__all__)
def test_a_docstring_is_right(name):
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    found = getattr(labelaudit, name)
    owners = [owner for owner in getattr(found, "__mro__", [found]) if is_ours(owner)]
    results = [runner.run(test) for owner in owners for test in doctest.DocTestFinder().find(owner)]
    assert sum(result.attempted for result in results) > 0, "it has no example"
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in labelaudit.__all__ if not re.search(rf":: {name}\b", reference)] == []


def public_callables():
    """Every public function and class, and the methods that the package gives those classes."""
    for name in labelaudit.__all__:
        found = getattr(labelaudit, name)
        if name != "Audit":  # only `audit` makes one
            yield pytest.param(found, id=name)
        for method, member in inspect.getmembers(found, inspect.isroutine):
            hidden = method.startswith("_") or ":meta private:" in (member.__doc__ or "")
            if is_ours(member) and callable(member) and not hidden:
                yield pytest.param(member, id=f"{name}.{method}")


@pytest.mark.parametrize("member", [*public_callables()])
def test_a_docstring_describes_every_parameter(member):
    text = inspect.getdoc(member)
    section = re.search(r"^Parameters\n-+\n(.*?)(?:\n\n[\w ]+\n-+\n|\Z)", text, re.M | re.S)
    headings = re.findall(r"^(\S.*?)(?: : .*)?$", section[1], re.M) if section else []
    described = {name.strip(" *") for heading in headings for name in heading.split(",")}
    assert described == set(inspect.signature(member).parameters) - {"self"}
