import shutil

import numpy as np
import pandas as pd
import pytest

from labelaudit import audit

KINDS = ["ant", "bee", "cicada"]


def _make_table(labels=KINDS, n=180, n_wrong=12, seed=0):
    """Well separated classes. The first `n_wrong` rows have wrong labels, of all kinds."""
    rng = np.random.default_rng(seed)
    true = np.arange(n) % len(labels)
    cells = rng.normal(size=(n, 6)) + 8 * rng.normal(size=(len(labels), 6))[true]
    table = pd.DataFrame(cells.round(2), columns=[f"x{i}" for i in range(6)])
    steps = 1 + np.arange(n) // len(labels) % (len(labels) - 1)
    given = (true + steps * (np.arange(n) < n_wrong)) % len(labels)
    return table.assign(kind=[labels[code] for code in given])


@pytest.fixture(scope="session")
def make_table():
    return _make_table


@pytest.fixture(scope="session")
def result(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "insects.csv"
    _make_table().to_csv(path, index=False)
    found = audit(path, "kind")
    assert sorted(found.worst()) == list(range(12))
    return found


@pytest.fixture(scope="session")
def many_classes():
    return audit(_make_table([f"a long class name {i}" for i in range(77)], 1540, 100), "kind")


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    names = ["chromium", "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("No browser found: install chromium to test the review page.")
    with api.sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser):
    """Open pages in one browser profile. Any console message, error or request fails the test."""
    context = browser.new_context(viewport={"width": 1280, "height": 800}, offline=True)
    context.set_default_timeout(15_000)
    faults, opened = [], set()

    def on_request(request):
        if request.url.split("#")[0] not in opened and not request.url.startswith("data:"):
            faults.append(f"request to {request.url}")

    context.on("request", on_request)
    context.on("console", lambda message: faults.append(message.text))
    context.on("weberror", lambda error: faults.append(str(error.error)))

    def open_page(path, view="review", *, before=None):
        opened.add(path.as_uri())
        page = context.new_page()
        if before:
            page.add_init_script(before)
        page.goto(f"{path.as_uri()}#{view}")
        return page

    yield open_page
    context.close()
    assert not faults
