import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from labelaudit import audit


@pytest.fixture(scope="module")
def found(pets):
    frame, wrong = pets(600)
    return frame, wrong, audit(frame, "label")


def test_flagged_rows_come_worst_first_with_their_data(found):
    frame, _, result = found
    assert len(result.flagged) == result.rows["flagged"].sum() == result.classes["flagged"].sum()
    assert result.flagged["rank"].is_monotonic_increasing
    assert result.flagged[list(frame)].equals(frame.loc[result.flagged.index])
    assert_array_equal(result.rows["reason"] != "", result.rows["flagged"])


def test_other_cut_offs_need_no_refit(found, monkeypatch):
    result = found[2]
    monkeypatch.delattr(type(result.auditor), "fit")
    assert result.top(100)["rank"].tolist() == list(range(1, 101))
    assert set(result.above(0.5).index) == set(result.rows.query("suspicion >= 0.5").index)


def test_the_figures_in_reasons_can_be_checked(found):
    frame, _, result = found
    checked = 0
    for _, row in result.flagged.iterrows():
        pattern = r"(weight|height) = ([\d.]+) \(median ([\d.]+) for (\w+), ([\d.]+) for (\w+)\)"
        for name, value, median, suggested, other, given in re.findall(pattern, row["reason"]):
            medians = frame.groupby("label")[name].median()
            assert (given, suggested) == (row["given_label"], row["suggested_label"])
            assert float(value) == row[name]
            assert_allclose([float(median), float(other)], medians[[suggested, given]], rtol=1e-3)
            checked += 1
    assert checked >= len(result.flagged)


def test_reasons_quote_categories_and_words():
    rng = np.random.default_rng(0)
    true = np.arange(200) % 2
    labels = np.array(["billing", "delivery"])[np.append(1, true[1:])]
    texts = [f"{['refund', 'parcel'][c]} for order {rng.integers(999)} please" for c in true]
    desk = np.where(true, "depot", np.where(np.arange(200) % 20 == 2, "depot", "bank"))
    result = audit(pd.DataFrame({"text": texts, "desk": desk, "label": labels}), "label")
    assert '"refund' in result.rows["reason"][0]
    assert "desk = bank (90% of billing, 1% of delivery)" in result.rows["reason"][0]


def test_similar_rows_are_the_nearest_of_each_class(pets):
    result = audit(pets(2500)[0], "label")
    positions = result.worst(5)
    similar = result.similar(positions, n=2)
    points = result.features(np.arange(2500), full=True)
    asked = result.results(positions)
    assert len(similar) == 20
    for (position, side), rows in similar.groupby(["position", "side"]):
        label = asked["given_label" if side == "given" else "alternative_label"][position]
        distances = cdist(points[[position]], points)[0]
        distances[(result.rows["given_label"] != label) | (np.arange(2500) == position)] = np.inf
        assert rows["neighbour"].tolist() == np.argsort(distances)[:2].tolist()
        assert_allclose(rows["distance"], np.sort(distances)[:2], rtol=1e-3)
        assert set(rows["label"]) == {label}


def test_identical_and_near_identical_conflicts_are_grouped(found):
    frame = found[0]
    copies = frame.iloc[[0, 1, 2]].copy()
    copies.loc[[0, 1], "label"] = copies["label"].map({"cat": "dog", "dog": "hen", "hen": "cat"})
    copies.loc[1, "height"] += 0.1
    result = audit(pd.concat([frame, copies], ignore_index=True).assign(id=range(603)), "label")
    groups = result.conflicts.groupby(["group", "match"])["position"].apply(sorted)
    matches = {tuple(rows): match for (_, match), rows in groups.items()}
    assert matches.pop((0, 600)) == "identical"
    assert matches.pop((1, 601)) == "near-identical"
    assert len(matches) <= 2
    assert 602 not in result.conflicts["position"].tolist()
    assert result.summary()["conflicting_rows"] == 2


def test_rows_that_fit_no_class_and_rows_without_a_label(found):
    frame = found[0].copy()
    frame.loc[7, ["weight", "height"]] = 900, -40
    frame.loc[100:129, "label"] = None
    result = audit(frame, "label")
    assert result.outliers["position"].iloc[0] == 7
    guesses = result.unlabelled.sort_index()
    assert guesses["position"].tolist() == list(range(100, 130))
    right = guesses["suggested_label"] == found[0]["label"][100:130]
    assert right[~found[1][100:130]].all()
    assert (guesses["reason"] != "").all()
    assert not set(result.worst(600)) & set(range(100, 130))


def test_two_names_for_one_class_are_reported(found):
    labels = found[0]["label"].mask((found[0]["label"] == "hen") & (found[0].index % 2), "chicken")
    pairs = audit(found[0].assign(label=labels), "label").pairs
    assert pairs[["first", "second", "verdict"]].to_numpy().tolist() == [
        ["chicken", "hen", "look like one class"]
    ]
    assert found[2].pairs.empty


def test_the_summary_fits_a_screen_and_keeps_text_as_text(found):
    frame = found[0].rename(columns={"weight": "<i>w</i>"}).assign(**{"<u>": 1})
    frame["label"] = frame["label"].replace({"cat": "<b>x</b>\x1b[2J", "dog": "d" * 300})
    result = audit(frame, "label")
    lines = str(result).splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 100
    assert "\x1b" not in str(result)
    page = result._repr_html_()
    assert "&lt;b&gt;x" in page
    assert not re.search("<[biu]>", page)
    summary = json.loads(json.dumps(result.summary(), allow_nan=False))
    assert summary["flagged"] == len(result.flagged)


def test_the_self_check_tells_good_columns_from_useless_ones(found):
    frame, _, result = found
    before = result.results()
    good = result.self_check()
    assert good["planted"] == 30
    assert good["recall"] > 0.85
    assert result.self_check() == good
    assert result.results().equals(before)
    useless = audit(frame, "label", columns=["visits"])
    assert useless.self_check()["average_precision"] < 0.2
    assert "cannot check" in str(useless)


def test_reviewed_rows_are_not_asked_about_again(found):
    frame, _, result = found
    sheet = result.review_sheet(top=6).assign(decision=["keep", "accept", "drop"] * 2)
    corrected, changes = result.apply(sheet)
    assert len(changes) == 4
    for table in (frame, corrected):
        again = audit(table, "label", decisions=sheet)
        assert not set(again.top(600).index) & set(sheet["row"])
        assert len(again.flagged) >= len(result.flagged) - 10
        assert again.summary()["trusted"] == (6 if table is frame else 4)


def test_data_columns_named_like_results_are_kept_apart(found):
    frame = found[0].rename(columns={"visits": "rank", "home": "rank_data"})
    flagged = audit(frame, "label").flagged
    assert flagged.columns.is_unique
    assert flagged["rank_data_data"].tolist() == frame["rank"][flagged.index].tolist()


def test_an_audit_pickles(found):
    assert pickle.loads(pickle.dumps(found[2])).top(50).equals(found[2].top(50))


@pytest.mark.parametrize("positions", [[600], [-1], ["a"], [True]])
def test_bad_positions_are_refused(found, positions):
    with pytest.raises(ValueError, match="from 0 to 599"):
        found[2].similar(positions)
