"""The page of an audit with annotators, in a real browser."""

import numpy as np
import pandas as pd
import pytest

from labelaudit import audit

expect = pytest.importorskip("playwright.sync_api").expect

PEOPLE = ["ann", "<b>bo</b>", "cy"]


def wide_table():
    rng = np.random.default_rng(0)
    truth = np.arange(90) % 3
    table = pd.DataFrame(rng.normal(size=(90, 3)) + 5 * np.eye(3)[truth], columns=list("xyz"))
    for step, name in enumerate(PEOPLE):
        errs = (np.arange(90) < 10) * step
        table[name] = np.array(["cat", "dog", "fox"])[(truth + errs) % 3]
    return table.assign(task=np.arange(90))


@pytest.mark.parametrize("key", ["a", "k"])
@pytest.mark.parametrize("shape", ["long", "wide"])
def test_one_decision_settles_an_item(visit, tmp_path, shape, key):
    table = wide_table()
    if shape == "long":
        table = table.melt(["task", *"xyz"], var_name="who", value_name="label")
        result = audit(table, "label", annotator="who", item="task")
    else:
        result = audit(table, PEOPLE, ignore=["task"])
    page = visit(result.to_html(tmp_path / "page.html"))
    expect(page.locator("#answers tbody th")).to_have_text(PEOPLE)
    page.keyboard.press(key)
    with page.expect_download() as started:
        page.click("#download")
    started.value.save_as(tmp_path / "decisions.csv")

    fixed, changes = result.apply(tmp_path / "decisions.csv")
    worst = result.top(1).iloc[0]
    answers = fixed.loc[fixed.task == worst.task, PEOPLE if shape == "wide" else ["label"]]
    assert set(answers.to_numpy().flat) == {
        worst.suggested_label if key == "a" else worst.given_label
    }
    assert len(changes) == (2 if shape == "long" else 1)
    page.click("#apply-dialog [data-close]")
    page.click("#to-annotators")
    expect(page.locator("#annotators-view tbody th").last).to_have_text("ann")


def test_the_page_the_estimate_and_apply_agree_on_kept_rows(visit, tmp_path):
    result = audit(wide_table(), PEOPLE, ignore=["task"])
    page = visit(result.to_html(tmp_path / "page.html"))
    page.keyboard.press("k")  # one in the queue, the others in the check
    page.click("#to-overview")
    page.get_by_text("Spot check →").click()
    for _ in range(30):
        page.keyboard.press("k")
    page.click("#to-overview")
    said = page.inner_text("#overview-view")
    assert "of the rows have a wrong answer" in said
    with page.expect_download() as started:
        page.click("#download")
    started.value.save_as(path := tmp_path / "decisions.csv")
    found = result.estimate_errors(path)["found"]
    assert found == len(result.apply(path).changes) > 1
    assert f"Review has found {found}," in said


def test_a_page_where_only_one_class_has_unflagged_answers(tmp_path):
    table = wide_table().assign(ann="cat", cy="cat")
    table = table.melt(["task", *"xyz"], var_name="who", value_name="label")
    result = audit(table, "label", annotator="who", item="task")
    assert set(table.label[~result.rows.flagged]) == {"cat"}
    assert result.to_html(tmp_path / "page.html").exists()
