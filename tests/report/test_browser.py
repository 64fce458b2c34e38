"""The review page, driven in a real browser."""

import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from labelaudit import audit
from labelaudit.cli import cli

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = [
    "</script><script>document.title = 'ran'</script>",
    '<img src="missing.png" onerror="document.title = \'ran\'">, "quoted"; {{ 7 * 7 }}',
    "=1+1 <!-- <b>고양이</b>",
]


@pytest.fixture(scope="module")
def path(result, tmp_path_factory):
    return result.to_html(tmp_path_factory.mktemp("page") / "review.html")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def relabel(page, typed, *keys):
    press(page, "r")
    page.keyboard.type(typed)
    press(page, *keys, "Enter")


def download(page, folder):
    with page.expect_download() as started:
        page.click("#download")
    saved = folder / started.value.suggested_filename
    started.value.save_as(saved)
    return saved


def third_label(found, position):
    """The one of three labels that is neither given to a row nor suggested for it."""
    return found.classes["label"][3 - found.given[position] - found.suggested[position]]


def expect_row(page, position):
    expect(page.locator(".facts b")).to_have_text(f"line {position + 2}")


def test_review_by_keyboard_reload_download_and_apply(visit, path, result, tmp_path):
    page, worst = visit(path), result.worst()
    original = pd.read_csv(result.table.path, dtype=str)
    expected = original.copy()
    third = third_label(result, worst[3])
    expect_row(page, worst[0])
    press(page, "a", "k", "d")
    relabel(page, third[:2].upper())
    relabel(page, "moth", "ArrowDown")
    press(page, "d", "u")
    expected.loc[worst[0], "kind"] = ["ant", "bee", "cicada"][worst[0] % 3]
    expected.loc[worst[3:5], "kind"] = [third, "moth"]

    page.reload()
    expect_row(page, worst[5])
    expect(page.locator("#share")).to_have_text("80%")
    saved = download(page, tmp_path)
    command = page.inner_text("#command").split()
    assert command[:4] == ["labelaudit", "apply", "insects.csv", saved.name]
    command[2] = str(result.table.path)
    subprocess.run([sys.executable, "-m", *command], cwd=tmp_path, check=True)
    fixed = pd.read_csv(tmp_path / "insects-fixed.csv", dtype=str)
    pd.testing.assert_frame_equal(fixed, expected.drop(worst[2]).reset_index(drop=True))


def test_two_rounds_by_the_pages_own_commands_add_up(visit, make_table, tmp_path, monkeypatch):
    def run(command):
        assert (
            not CliRunner().invoke(cli, shlex.split(command)[1:], catch_exceptions=False).exit_code
        )

    monkeypatch.chdir(tmp_path)
    (tmp_path / "raw data").mkdir()
    table = make_table(["ant", "bee", "cicada"])
    table.to_csv(tmp_path / "raw data" / "bugs.csv", index=False)
    again = 'labelaudit audit "raw data/bugs.csv" -l kind --report review.html --top 5'
    for day, name in enumerate(["review.html", "review-2.html"], 1):
        run(again)
        page = visit(tmp_path / name)
        press(page, "k", "a")
        page.clock.set_fixed_time(f"2030-01-0{day} 10:00")
        stale = download(page, tmp_path)
        press(page, "Escape", "d")
        page.clock.set_fixed_time(f"2030-01-0{day} 10:01")
        assert download(page, tmp_path) != stale  # or the browser would rename it
        run(page.inner_text("#command"))
        again = page.inner_text("#next-command")
    fixed = pd.read_csv(tmp_path / "bugs-fixed-2.csv").merge(table, on=["x0", "x1"])
    assert len(fixed) == len(table) - 2
    assert (fixed["kind_x"] != fixed["kind_y"]).sum() == 2
    result = audit(tmp_path / "bugs-fixed-2.csv", "kind", decisions=[*tmp_path.glob("*100100.csv")])
    assert result.summary()["trusted"] == 4


def test_undo_restores_the_earlier_decision_even_after_a_reload(visit, path):
    page = visit(path)
    press(page, "k", "ArrowLeft", "d")
    page.reload()
    press(page, "u")
    expect(page.locator(".facts .badge")).to_contain_text("Kept")
    press(page, "u", "u")
    expect(page.locator("#download")).to_be_disabled()


def test_typing_and_held_keys_decide_nothing_unseen(visit, path, result):
    page = visit(path)
    relabel(page, "beee")  # a slip, which must not become a class
    press(page, "Escape", "Control+a")
    page.focus("#state")
    press(page, "a", "Enter", "/")
    page.keyboard.type("cicada")
    expect(page.locator("#decided")).to_have_text("0")
    page.fill("#search", str(result.data([7]).iloc[0, 0]) + " " + str(result.data([7]).iloc[0, 1]))
    expect(page.locator(".entry")).to_have_count(1)
    expect_row(page, 7)
    page.click("#clear")
    for _ in range(3):
        page.keyboard.down("a")
    expect(page.locator("#decided")).to_have_text("1")


def test_heat_map_filters_and_a_group_is_accepted_and_undone(visit, path, result, tmp_path):
    page = visit(path, "overview")
    page.locator("#heat").get_by_label("bee → ant: 2 rows").click()
    expect(page.locator(".entry .move")).to_have_text(["bee→ant"] * 2)
    page.select_option("#suggested", "")
    expect(page.locator(".entry")).to_have_count(4)
    press(page, "k", "Shift+A", "Enter")
    expect(page.locator("#share-note")).to_have_text("wrong: 0 of 1 reviewed")
    changes = result.apply(download(page, tmp_path))
    before = pd.read_csv(result.table.path)["kind"]
    changed = np.flatnonzero(changes.table["kind"].astype(str) != before)
    assert len(changed) == 3 and set(before[changed]) == {"bee"}
    press(page, "Escape", "u")
    expect(page.locator("#decided")).to_have_text("1")


def test_class_table_and_map_lead_to_the_queue(visit, path, result):
    page = visit(path, "overview")
    page.locator("#classes").get_by_text("cicada").click()
    expect(page.locator(".entry .given")).to_have_text(["cicada"] * 4)
    page.click("#to-overview")
    page.locator("#map .mark").first.dispatch_event("click")
    expect_row(page, result.worst()[-1])


def test_decisions_belong_to_one_audit(visit, path, result, make_table, tmp_path):
    page = visit(path)
    press(page, "a", "a", "a")
    table = make_table()
    table.loc[100, "x0"] += 0.01
    table.to_csv(tmp_path / "insects.csv", index=False)
    other = audit(tmp_path / "insects.csv", "kind").to_html(tmp_path / "other.html")
    expect(visit(other).locator("#decided")).to_have_text("0")


def test_a_shorter_page_downloads_all_and_undoes_only_its_own(visit, path, result, tmp_path):
    page = visit(path)
    press(page, "a", "a", "a")
    shorter = visit(result.to_html(tmp_path / "shorter.html", top=2))
    press(shorter, "u")
    assert result.apply(download(shorter, tmp_path)).changes["row"].tolist() == sorted(
        result.worst()[:3]
    )
    press(shorter, "Escape", "d")
    page.bring_to_front()
    expect(page.locator(".entry .badge")).to_have_text(["Dropped", "Accepted", "Accepted"])
    press(page, "u", "u", "u")
    expect(page.locator(".entry .badge")).to_have_text(["Dropped"])

    # What is not in the shorter page is no link.
    shorter.bring_to_front()
    shorter.click("#to-overview")
    pairs = {(result.given[row], result.suggested[row]) for row in result.worst()[:2]}
    expect(shorter.locator("#heat button:enabled")).to_have_count(len(pairs))
    expect(shorter.locator("#map .linked")).to_have_count(2)
    expect(shorter.locator("#map .absent").first).to_have_css("pointer-events", "none")


def test_one_gesture_makes_at_most_one_decision(visit, path):
    page = visit(path, "overview")
    decided = page.locator("#decided")
    page.locator("#heat button").first.click()
    page.hover("#keep")  # where the second click lands, if the cell lay there
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(decided).to_have_text("0")

    page.click("#clear")
    page.click("#keep")
    press(page, "Space", "Enter")
    expect(decided).to_have_text("1")
    page.dblclick("#drop")
    expect(decided).to_have_text("2")
    page.focus("#accept")
    for _ in range(3):
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    expect(decided).to_have_text("3")
    press(page, "r", "Enter")
    page.locator("#relabel-dialog").get_by_text("Cancel").click()
    expect(page.locator("#relabel-dialog")).to_be_hidden()
    expect(decided).to_have_text("3")
    page.dispatch_event("#item", "keydown", {"key": "л", "code": "KeyK"})
    expect(decided).to_have_text("4")


def test_undo_keeps_the_filters_and_no_unflagged_row_is_accepted(visit, result, tmp_path):
    page = visit(result.to_html(tmp_path / "review.html", top=40))
    expect(page.locator("#accept-all")).to_have_text("Accept all (12)")
    press(page, "k")
    other = result.classes["label"][(result.given[result.worst()[0]] + 1) % 3]
    page.select_option("#given", other)
    page.click("#undo")
    expect_row(page, result.worst()[0])
    expect(page.locator("#given")).to_have_value(other)
    expect(page.locator("#accept-all")).to_have_text("Accept all (4)")

    # It does not advise stopping while likely wrong rows wait, however many rows were right.
    page.click("#clear")
    press(page, *["ArrowRight"] * 12, *"k" * 20)
    expect(page.locator("#advice")).to_contain_text("Go on")


def test_a_new_label_is_offered_again_and_found(visit, path, result):
    page, worst = visit(path), result.worst()
    relabel(page, "cica", "ArrowDown")
    relabel(page, "cica")
    expect(page.locator("#status")).to_contain_text(" as cica")
    relabel(page, "moth", "ArrowDown")
    page.fill("#search", "moth")
    expect_row(page, worst[2])
    page.fill("#search", "Line 3")
    expect(page.locator(".entry")).to_have_count(1)
    expect_row(page, 1)
    expect(page.locator("#suggested option")).to_have_count(2)


def test_back_and_a_reload_keep_the_place(visit, path):
    page = visit(path, "overview")
    page.click("#theme")
    page.locator("#classes").get_by_text("cicada").scroll_into_view_if_needed()
    top = page.evaluate("scrollY")
    page.locator("#classes").get_by_text("cicada").click()
    press(page, "ArrowRight")
    place = page.inner_text(".facts b")
    page.go_back()
    expect(page.locator("#overview-view")).to_be_visible()
    assert page.evaluate("scrollY") == top > 0
    page.go_forward()
    page.reload()
    expect(page.locator("#given")).to_have_value("cicada")
    expect(page.locator(".facts b")).to_have_text(place, ignore_case=True)
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.click("#to-overview")
    page.get_by_text("Review 12 rows").click()
    expect(page.locator("#matches")).to_contain_text("12 rows")


def test_near_copies_are_one_item_and_other_lists_are_decided_on(visit, make_table, tmp_path):
    table = make_table().join(make_table(seed=1).drop(columns="kind").add_prefix("more "))
    copies = pd.concat([table.iloc[[0]]] * 4).assign(x0=table.loc[0, "x0"] + np.arange(1, 5) / 100)
    extra = [copies, table.iloc[[60, 60]], table.iloc[[90]].assign(kind="bee")]
    table = pd.concat([table, *extra], ignore_index=True)
    table.loc[100, "kind"], table.loc[101, "x3"] = None, 900.123456789
    found = audit(table, "kind")
    page = visit(found.to_html(tmp_path / "review.html", top=30))
    page.fill("#search", "row 0")
    expect(page.locator("#copies li")).to_have_count(4)
    press(page, "Enter", "a")
    expect(page.locator("#decided")).to_have_text("5")
    page.get_by_text("Decide one by one").click()
    page.locator(".entry").last.click()
    last = int(page.inner_text(".facts b").split()[1])
    press(page, "d")
    page.reload()
    page.fill("#search", str(table.loc[0, "x1"]))
    expect(page.locator(".entry .badge")).to_have_text(["Accepted"] * 4 + ["Dropped"])

    for topic, row, key in [
        ("Conflicts", 186, "a"),
        ("Duplicates", 60, "d"),
        ("Outliers", 101, "d"),
        ("Unlabelled", 100, "a"),
    ]:
        page.click("#to-overview")
        page.locator("#where").get_by_text(topic).click()
        page.fill("#search", f"row {row}")
        expect(page.locator("#rivals .chip")).to_have_text(["ant"] * (topic == "Conflicts"))
        if topic == "Outliers":
            expect(page.locator("td.mine").nth(4)).to_have_text("900.12")
        press(page, "Enter", key)
    changes = found.apply(download(page, tmp_path)).changes.set_index("row")["new_label"]
    expected = dict.fromkeys([0, 180, 181, 182, 183, 186], "ant") | {100: "bee"}
    assert changes.to_dict() == expected | dict.fromkeys([last, 101, 184, 185])


def test_without_storage_the_page_says_so_and_still_works(visit, path, tmp_path):
    page = visit(path, before="Storage.prototype.setItem = () => { throw new Error('full'); }")
    press(page, "a")
    expect(page.locator("#unsaved")).to_be_visible()
    assert pd.read_csv(download(page, tmp_path))["decision"].tolist() == ["action:accept"]


def test_markup_stays_text(visit, make_table, tmp_path):
    table = make_table(MARKUP).rename(columns={"x0": MARKUP[0], "kind": MARKUP[1]})
    table[MARKUP[2]] = [f"{MARKUP[i // 3 % 3]} {i}" for i in range(len(table))]
    found = audit(table, MARKUP[1])
    page = visit(found.to_html(tmp_path / "review.html"), "overview")
    expect(page.locator("h1")).to_contain_text(MARKUP[1])
    assert sorted(page.locator("#classes tbody button").all_inner_texts()) == sorted(MARKUP)
    page.click("#to-review")
    worst = found.worst()[:3]
    expect(page.locator(".own .prose")).to_have_text(table.loc[worst[0], MARKUP[2]])
    expect(page.locator(".compare tbody th").first).to_have_text(MARKUP[0])
    thirds = [third_label(found, position) for position in worst]
    for label in thirds:
        relabel(page, label[:9])
    relabel(page, 'new, "odd"; <i>', "ArrowDown")
    fixed = found.apply(download(page, tmp_path)).table
    assert fixed.loc[found.worst()[:4], MARKUP[1]].tolist() == [*thirds, 'new, "odd"; <i>']
    assert page.title() != "ran"
    assert page.locator("img").count() == 0 and page.locator("script").count() == 2


@pytest.mark.parametrize("labels", [[10, 2, 33], [0.0, 1.0, 2.0], ["keep", "drop", "01"]])
def test_labels_come_back_in_their_own_type(visit, make_table, tmp_path, labels):
    table = make_table(labels)
    found = audit(table, "kind")
    page, (first, second) = visit(found.to_html(tmp_path / "review.html")), found.worst()[:2]
    press(page, "a")
    relabel(page, str(third_label(found, second)))
    press(page, "r")
    page.keyboard.type("moth")  # which only a column of text can hold
    expect(page.locator("#label-choices div")).to_have_count(isinstance(labels[0], str) * 1)
    press(page, "Escape")
    fixed = found.apply(download(page, tmp_path)).table["kind"]
    assert fixed.dtype == table["kind"].dtype
    assert fixed[[first, second]].tolist() == [labels[first % 3], third_label(found, second)]


def test_many_classes_in_a_narrow_dark_window(visit, many_classes, tmp_path):
    page = visit(many_classes.to_html(tmp_path / "review.html"), "overview")
    page.set_viewport_size({"width": 375, "height": 700})
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 19, 23)")
    expect(page.locator("#heat tbody tr")).to_have_count(20)
    page.click("#heat-all")
    expect(page.locator("#heat tbody tr")).to_have_count(77)
    assert len(set(page.locator("#heat tbody th").all_text_contents())) == 77
    shares = page.locator("#classes tbody td:last-child").all_text_contents()
    assert shares == sorted(shares, key=lambda share: -float(share[:-1]))
    page.locator("#classes").get_by_text("Label").click()
    expect(page.locator("#classes tbody th").nth(2)).to_have_text("a long class name 2")
    counts = page.locator("#heat button").all_text_contents()
    assert sum(map(int, counts)) == len(many_classes.worst())
    for view in ["overview", "review"]:
        page.click(f"#to-{view}")
        expect(page.locator(f"#{view}-view")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.locator(".entry").count() < 30 < len(many_classes.worst())
    page.click("#theme")
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")


def test_thumbnails_show(visit, make_table, tmp_path):
    image = pytest.importorskip("PIL.Image")
    image.new("RGB", (600, 300), "red").save(tmp_path / "one.jpg")
    found = audit(make_table().assign(photo=str(tmp_path / "one.jpg")), "kind")
    page = visit(found.to_html(tmp_path / "review.html", images="photo"))
    expect(page.locator("#item img")).to_have_count(7)
    expect(page.locator(".subject img")).to_have_js_property("naturalWidth", 224)


def test_a_page_with_nothing_flagged(visit, make_table, tmp_path):
    page = visit(audit(make_table(n_wrong=0), "kind").to_html(tmp_path / "review.html"))
    press(page, "a", "r", "u", "ArrowRight", "Shift+A")
    expect(page.locator("#item")).to_contain_text("No row is flagged")
    page.click("#to-overview")
    expect(page.locator("#map ellipse")).to_have_count(3)


def test_the_spot_check_is_blind_and_its_estimate_is_pythons(visit, make_table, tmp_path):
    found = audit(make_table(n=300, n_wrong=30), "kind")
    page = visit(found.to_html(tmp_path / "review.html", spot_check=40))
    press(page, *"aakaad")
    page.select_option("#given", "bee")
    page.click("#accept-all")  # these rows were not seen, so they say nothing
    page.click("#confirm-group")
    page.click("#to-overview")
    page.get_by_text("Spot check →").click()
    expect(page.locator("#review-view .suggested:visible")).to_have_count(0)
    assert "uspicion" not in page.inner_text("#review-view")

    for keys in ["akkkdkkkkdkkkkdkkkdkkkd", "kkdkkkkkdk"]:
        press(page, *keys)
        expected = found.estimate_errors(download(page, tmp_path))
        press(page, "Escape")
        words = (
            "By a spot check of {checked} rows, {share:.1%} of the labels are wrong (95%: "
            "{low:.1%} to {high:.1%}): about {count}, with {in_flags} among the flags. Review has "
            "found {found}, and about {remaining} remain ({remaining_low} to {remaining_high})."
        )
        expect(page.locator("#share")).to_have_text(f"{expected['share']:.1%}")
        page.click("#to-overview")
        expect(page.locator("#estimate")).to_have_text(words.format(**expected))
        page.go_back()
        expect(page.locator("#review-view")).to_be_visible()
    assert expected["found"] == 5 + 7
