import numpy as np
import pandas as pd
import pytest

from labelaudit import audit
from labelaudit.encoding.number_style import NumberStyle

TRUE = np.arange(600) % 3


def table(labels):
    X = np.random.default_rng(0).normal(size=(600, 3)) + 6 * np.eye(3)[TRUE]
    return pd.DataFrame(X, columns=list("abc")).assign(label=labels)


@pytest.mark.parametrize("gap", ["NA", "N/A", "#N/A", "?", "null"])
@pytest.mark.parametrize("every", [10, 400])
def test_a_gap_is_no_label(gap, every):
    missing = np.arange(600) % every == 0
    result = audit(table(np.where(missing, gap, np.array(["x", "y", "z"])[TRUE])), "label")
    assert result.classes["label"].tolist() == ["x", "y", "z"]
    assert sorted(result.unlabelled["position"]) == np.flatnonzero(missing).tolist()
    assert f"Taken as no label: {gap!r}" in result.notes[0]


def test_north_america_is_a_class_unless_the_caller_says_otherwise():
    frame = table(np.array(["EU", "NA", "AS"])[TRUE])
    result = audit(frame, "label")
    assert result.classes["label"].tolist() == ["AS", "EU", "NA"]
    assert "Taken as a class" in result.notes[0]
    assert len(audit(frame, "label", missing_labels=["na"]).unlabelled) == 200


def test_any_label_can_be_named_as_missing():
    result = audit(table(np.where(np.arange(600) < 90, -1, TRUE)), "label", missing_labels=[-1])
    assert (result.unlabelled.sort_index()["suggested_label"] == TRUE[:90]).all()


def test_a_final_zero_is_a_spelling_but_a_power_is_not():
    labels = np.array(["1", "m2", "m²"], dtype=object)[TRUE]
    labels[:30:3] = "1.0"
    assert audit(table(labels), "label").classes["spellings"].tolist() == [
        ["1", "1.0"],
        ["m2"],
        ["m²"],
    ]


def test_fractions_are_classes_in_a_frame_as_in_its_file(tmp_path):
    frame = table(TRUE + 3.5)
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert (
        audit(frame, "label").rows["rank"].equals(audit(tmp_path / "t.csv", "label").rows["rank"])
    )


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["650000", "700k", "820000"], [650_000, 700_000, 820_000]),
        (["950", "1.2k", "1.5m"], [950, 1200, 1_500_000]),
        (["0.5", "64%", "0.7"], [0.5, 0.64, 0.7]),
        (["50", "64%", "70"], [50, 64, 70]),
        (["1.7", "1.8m", "1.6"], [1.7, 1.8, 1.6]),
        (["290k", "300k"], [290, 300]),
        (["12", "<10", "3 kg", "4 lb"], [12, np.nan, np.nan, np.nan]),
    ],
)
def test_a_suffix_never_gives_a_wrong_number(cells, numbers):
    np.testing.assert_allclose(NumberStyle.of(cells).read(pd.Series(cells)), numbers)


def test_reasons_quote_long_numbers_exactly_and_call_no_word_empty():
    given = np.append(1, TRUE[1:])
    amounts = 123_456_789 + 400_000_000 * TRUE + np.random.default_rng(0).integers(10**7, size=600)
    result = audit(pd.DataFrame({"amount": amounts, "label": given}), "label")
    assert f"amount = {amounts[0]} " in result.rows["reason"][0]
    levels = np.where(TRUE == 0, "<10", (10 + 20 * TRUE + np.arange(600) % 17).astype(str))
    result = audit(pd.DataFrame({"level": levels, "label": given}), "label")
    assert result.rows["reason"][0].startswith("level is not a number")


def test_many_categories_share_a_bounded_number_of_features():
    cells = np.random.default_rng(0).integers(40, size=(300, 200)).astype(str)
    frame = pd.DataFrame(np.char.add("v", cells)).add_prefix("c").assign(label=TRUE[:300])
    assert audit(frame, "label").auditor.n_features_in_ <= 2048
