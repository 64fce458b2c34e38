"""The review page of numbers and of tags, driven in a real browser."""

import numpy as np
import pandas as pd
import pytest

from labelaudit import audit

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def frame():
    X = np.random.default_rng(0).normal(size=(300, 3)).round(2)
    X[:2] = [[2.5, 2.5, -2], [2, 2, 2]]
    return pd.DataFrame(X, columns=["x", "y", "z"])


def corrected(page, result, folder):
    with page.expect_download() as started:
        page.click("#download")
    started.value.save_as(folder / "decisions.csv")
    return result.apply(folder / "decisions.csv").table["label"]


def test_numbers_are_shown_against_their_range_and_corrected(visit, frame, tmp_path):
    labels = (100 + 10 * frame["x"] + np.random.default_rng(1).normal(size=300)).round(1)
    labels[:2] = 125_000, 60
    result = audit(frame.assign(label=labels), "label")
    path = result.to_html(tmp_path / "page.html")
    page = visit(path, "overview")
    expect(page.locator("#where")).to_contain_text("1,000 times too large")
    expect(page.locator("#scatter .queued")).to_have_count(len(result.worst()))
    page = visit(path)
    expect(page.locator(".range")).to_contain_text("Given 125,000")
    page.keyboard.press("a")
    page.keyboard.press("r")
    page.keyboard.type("12x")
    expect(page.locator("#label-refusal")).to_contain_text("Type a number")
    page.fill("#label-search", "119.25")
    page.keyboard.press("Enter")
    page.select_option("#topic", "spot")
    expect(page.locator(".range")).to_have_count(0)
    assert corrected(page, result, tmp_path)[:2].tolist() == [125.0, 119.25]


@pytest.mark.parametrize("write", ["|".join, list])
def test_tags_are_switched_on_and_off(visit, frame, tmp_path, write):
    names = np.array(["<b>east</b>", 'no"rth', "up"])
    tags = [names[row > 0].tolist() for row in frame.to_numpy()]
    tags[0] = tags[0][:1]
    result = audit(frame.assign(label=list(map(write, tags))), "label")
    path = result.to_html(tmp_path / "page.html", top=2)
    expect(visit(path, "overview").locator("#where")).to_contain_text('Most often missing: no"rth')
    page = visit(path)
    east = page.locator(".switches button", has_text="<b>east</b>")
    east.click()
    expect(east).to_have_attribute("aria-pressed", "false")
    page.click("#save-tags")
    page.keyboard.press("a")
    labels, second = corrected(page, result, tmp_path), result.worst(2)[1]
    assert labels[0] == write(['no"rth'])
    assert labels[second] == result.results([second])["alternative_label"].iloc[0]


@pytest.mark.parametrize(
    ("write", "refused", "typed"),
    [
        ("{:,.0f}".format, "3,45", "3,450"),
        (lambda y: f"{y:,.2f} €".translate(str.maketrans(",.", ".,")), "4 kg", "4.100,00 €"),
        (lambda y: f"{y // 60:.0f}:{int(y % 60):02}", "2.5", "113:12"),
    ],
)
def test_numbers_are_typed_as_the_column_has_them(visit, frame, tmp_path, write, refused, typed):
    labels = 5000 + 500 * frame["x"] + np.random.default_rng(1).normal(0, 20, 300)
    labels[0] = 1200
    result = audit(frame.assign(label=labels.map(write)), "label")
    page = visit(result.to_html(tmp_path / "page.html"))
    expect(page.locator(".range")).to_contain_text("Given 20:00" if ":" in typed else "Given 1,200")
    page.keyboard.press("r")
    page.fill("#label-search", refused)
    expect(page.locator("#label-refusal")).to_contain_text("Type a")
    page.fill("#label-search", typed)
    page.keyboard.press("Enter")
    assert corrected(page, result, tmp_path)[0] == typed
