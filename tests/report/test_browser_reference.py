"""The review page of an audit with a reference, driven in a real browser."""

import pytest

from labelaudit import audit

expect = pytest.importorskip("playwright.sync_api").expect


def test_copies_are_shown_beside_their_twins_and_dropped(visit, make_table, tmp_path):
    table = make_table(n=300)
    table[148:].to_csv(tmp_path / "train.csv", index=False)
    test = table[:150].assign(x0=table["x0"] * 1000)
    test.loc[20, "kind"] = "<b>wasp</b>"
    result = audit(test, "kind", reference=tmp_path / "train.csv")
    path = result.to_html(tmp_path / "page.html")

    page = visit(path, "overview")
    for said in (
        "152 rows of train.csv",
        "2 identical",
        "<b>wasp</b>",
        "Shifted, and left out: x0",
    ):
        expect(page.locator("#reference")).to_contain_text(said)
    page.get_by_role("button", name="In the reference").click()
    expect(page.locator("#twin")).to_contain_text("line")
    page.keyboard.press("d")
    page.keyboard.press("d")
    with page.expect_download() as started:
        page.click("#download")
    started.value.save_as(tmp_path / "decisions.csv")
    assert result.apply(tmp_path / "decisions.csv").table.index.tolist() == list(range(148))
