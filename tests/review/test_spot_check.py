"""The spot check, and the estimate of how many labels are wrong."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.stats import binomtest
from sklearn.metrics import f1_score

from labelaudit import audit
from labelaudit.cli import cli
from labelaudit.review.spot_check.draw import Draw
from labelaudit.review.spot_check.estimator import estimate
from labelaudit.review.spot_check.strata import Strata

NAMES = np.array(["ant", "bee", "cicada"])
N = 600


@pytest.fixture(scope="module")
def world():
    """A table of overlapping classes with a tenth of its labels wrong, and the true labels."""
    rng = np.random.default_rng(0)
    true = np.arange(N) % 3
    table = pd.DataFrame(
        (rng.normal(size=(N, 3)) + 2.6 * np.eye(3)[true]).round(3), columns=[*"abc"]
    )
    return table.assign(kind=NAMES[(true + (np.arange(N) < N // 10)) % 3]), NAMES[true]


@pytest.fixture(scope="module")
def result(world):
    return audit(world[0], "kind")


@pytest.fixture(scope="module")
def fill(world):
    return lambda sheet: sheet.assign(decision=world[1][sheet["row"]])


def test_the_sheet_is_blind_and_a_longer_one_goes_on(result):
    sheet = result.spot_check(40)
    assert list(sheet) == ["rank", "row", "given_label", "decision", "a", "b", "c", "key"]
    assert sheet["key"].tolist() == result.spot_check(90)["key"].tolist()[:40]
    assert sheet["row"].tolist() != result.spot_check(40, random_state=1)["row"].tolist()
    assert sorted(result.spot_check(5000)["row"]) == list(range(N))
    assert result.estimate_errors(sheet.assign(decision="accept"))["count"] == 0


def test_estimates_are_unbiased_and_cover_with_or_without_a_queue():
    rng, n = np.random.default_rng(0), 3000
    suspicion = np.linspace(1, 0, n) ** 12
    wrong = rng.random(n) < 0.04 + 0.8 * suspicion
    strata = Strata.cut(np.arange(n), suspicion, suspicion > 0.3)
    # The head of the queue, and a lucky search that finds wrong rows alone.
    looked_at = [row for row in range(n) if row < 200 or (wrong[row] and row % 4 == 0)]
    queue = dict(zip(looked_at, map(Draw.unpack, strata.draws(looked_at)), strict=True))
    for more in ({}, queue):
        found = []
        for seed in range(200):
            drawn = strata.sample(150, seed)
            decided = {(d.stratum, d.place): bool(wrong[row]) for row, d in (more | drawn).items()}
            found.append(estimate(list(drawn.values()), decided, n))
        found = pd.DataFrame(found)
        assert ((found["low"] <= wrong.mean()) & (wrong.mean() <= found["high"])).mean() >= 0.93
        assert found["count"].mean() == pytest.approx(wrong.sum(), rel=0.07)


@pytest.mark.parametrize("n_wrong", [0, 7, 50])
def test_one_stratum_gives_wilsons_upper_limit(n_wrong):
    sample = [Draw(2, 0, 10 * turn, turn, n_strata=1, size=10**8) for turn in range(1, 101)]
    found = estimate(sample, {(0, draw.place): draw.turn <= n_wrong for draw in sample}, 10**8)
    wilson = binomtest(n_wrong, 100).proportion_ci(method="wilson")
    assert found["high"] == pytest.approx(wilson.high, abs=1e-4)
    assert wilson.low - 0.003 <= found["low"] <= wilson.low + 1e-9


def test_rows_of_the_queue_count_exactly(result, fill):
    check, flags = fill(result.spot_check(60)), fill(result.review_sheet())
    alone, both = result.estimate_errors(check), result.estimate_errors([check, flags])
    assert alone["count_low"] <= N // 10 <= alone["count_high"]
    assert both["in_flags"] == (flags["row"] < N // 10).sum()
    assert both["count"] == both["found"] + both["remaining"]
    assert both["high"] - both["low"] < alone["high"] - alone["low"]
    whole = result.estimate_errors([fill(result.review_sheet(N)), check])
    assert (whole["low"], whole["share"], whole["high"], whole["remaining"]) == (0.1, 0.1, 0.1, 0)


def test_a_later_audit_of_the_corrected_table_gives_the_same_estimate(result, world, fill):
    sheets = [fill(result.spot_check(60)), fill(result.review_sheet(15))]
    first = result.estimate_errors(sheets)
    later = audit(result.apply(sheets).table, "kind", decisions=sheets)
    assert later.summary()["estimate"] == later.estimate_errors(sheets) == first
    assert f"{first['share']:.1%} of the labels were wrong" in " ".join(str(later).split())

    # What the next round finds was in the estimate already.
    more = fill(later.review_sheet(10))
    second, n_more = later.estimate_errors(more), (more["row"] < N // 10).sum()
    assert n_more and (second["count"], second["found"]) == (
        first["count"],
        first["found"] + n_more,
    )
    assert later.estimate_errors(fill(later.spot_check()).head(3))["checked"] == 60
    # And a new check adds the earlier finds to its own.
    assert later.estimate_errors(fill(later.spot_check(N)))["count"] == N // 10


def test_a_check_sets_the_cut_off_of_the_next_audit(result, world, fill):
    check = fill(result.spot_check(150))
    later = audit(world[0], "kind", decisions=check).rows.drop(check["row"])
    wrong = later.index < N // 10
    before = f1_score(wrong, result.rows["flagged"].drop(check["row"]))
    assert f1_score(wrong, later["flagged"]) > before


def test_a_half_finished_check_counts_up_to_its_first_gap(result, fill):
    check = fill(result.spot_check(100))
    half = result.estimate_errors(check.head(50).sample(frac=1, random_state=0))
    assert half == result.estimate_errors(fill(result.spot_check(50))) and half["checked"] == 50
    check.loc[30, "decision"] = ""
    with pytest.warns(UserWarning, match="first undecided row, which is number 31"):
        assert result.estimate_errors(check)["checked"] == 30
    with pytest.raises(ValueError, match="at least the first 20"):
        result.estimate_errors(check[check["given_label"] == "ant"])


def test_refusals(result, world, fill):
    with pytest.raises(ValueError, match="no decided row of a spot check"):
        result.estimate_errors(fill(result.review_sheet()))
    with pytest.raises(ValueError, match="from 20 to 10,000 rows"):
        result.spot_check(5)
    check, other = fill(result.spot_check()), world[0].copy()
    other.loc[50:, "a"] += 1
    with pytest.warns(match="no effect"), pytest.raises(ValueError, match="Most rows of these"):
        audit(other, "kind").estimate_errors(check)


def test_a_tiny_table_is_checked_whole(world, fill):
    tiny = audit(world[0].iloc[np.r_[:2, 100:113]].reset_index(drop=True), "kind")
    sheet = tiny.spot_check()
    found = tiny.estimate_errors(sheet.assign(decision=np.where(sheet["row"] < 2, "drop", "keep")))
    assert (found["count_low"], found["count_high"], found["checked"]) == (2, 2, 15)


def test_the_printed_commands_lead_to_the_estimate(world, fill, tmp_path, monkeypatch):
    def run(command):
        done = CliRunner().invoke(cli, shlex.split(command)[1:], catch_exceptions=False)
        return done.stdout

    monkeypatch.chdir(tmp_path)
    world[0].to_csv("bugs.csv", index=False)
    start = "labelaudit audit bugs.csv -l kind --sheet check.csv --spot-check 40"
    run(start)
    apply, again = re.findall(r"^  (labelaudit .*)", run(start), re.MULTILINE)
    fill(pd.read_csv("check.csv")).to_csv("check.csv", index=False)
    run(apply)
    found = json.loads(run(f"{again} --json"))["estimate"]
    assert found["checked"] == 40 and found["low"] <= 0.1 <= found["high"]
    assert "suggested_label" in pd.read_csv("check-2.csv")
