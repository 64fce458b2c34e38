"""Rounds of review add up, and no output that holds work is replaced by one that lacks it."""

import shlex
from itertools import permutations
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris

from labelaudit import apply_decisions, audit
from labelaudit.io.source import open_table
from labelaudit.review.commands import command_line, corrected_name
from labelaudit.review.keys import row_keys

FRAME = pd.DataFrame({"x": range(6), "label": list("aabbcc")})
WRITERS = {
    "csv": lambda path: FRAME.to_csv(path, index=False),
    "jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "parquet": lambda path: FRAME.to_parquet(path),
    "xlsx": lambda path: FRAME.to_excel(path, index=False),
}


def decide(source, decisions):
    keys = row_keys(open_table(source), "label", list(decisions), "a" * len(decisions))
    return pd.DataFrame({"key": keys, "decision": list(decisions.values())})


@pytest.fixture(params=WRITERS)
def data(request, tmp_path):
    path = tmp_path / f"data.{request.param}"
    WRITERS[request.param](path)
    return path


@pytest.mark.parametrize("first", ["drop", "c", "label:new"])
def test_a_corrected_file_is_replaced_only_by_one_with_its_corrections(data, first):
    output = data.with_stem("fixed")
    apply_decisions(data, decide(data, {0: first}), output=output)
    before = output.read_bytes()
    for lacking in ({3: "drop"}, {0: "keep"}, {0: "b"}):
        with pytest.raises(FileExistsError, match="holds corrections"):
            apply_decisions(data, decide(data, lacking), output=output)
    assert output.read_bytes() == before
    apply_decisions(data, decide(data, {0: first, 3: "drop"}), output=output)
    assert 3 not in open_table(output).take(range(4))["x"].astype(int).tolist()
    apply_decisions(data, decide(data, {0: "keep"}), output=output, force=True)
    assert open_table(output).n_rows == 6


@pytest.mark.parametrize("option", ["output", "log"])
def test_apply_replaces_neither_another_sheet_nor_another_log(tmp_path, option):
    data, sheet, log = (tmp_path / f"{name}.csv" for name in ("data", "sheet", "log"))
    FRAME.to_csv(data, index=False)
    decide(data, {0: "drop"}).to_csv(sheet)
    apply_decisions(data, sheet, log=log)
    for target in (sheet, log):
        before = target.read_bytes()
        with pytest.raises(FileExistsError, match="force"):
            apply_decisions(data, decide(data, {1: "drop"}), **{option: target})
        assert target.read_bytes() == before


def test_an_audit_applies_the_decisions_that_it_was_given_too(tmp_path):
    iris = load_iris(as_frame=True).frame
    iris.loc[[5, 120], "target"] = [2, 0]
    first = audit(iris, "target").review_sheet(top=1).assign(decision="accept")
    second = audit(iris, "target", decisions=first)
    fixed, _ = second.apply(second.review_sheet(top=1).assign(decision="accept"))
    assert fixed["target"][[5, 120]].tolist() == [0, 2]


def test_a_new_round_overrules_an_earlier_one():
    earlier = decide(FRAME, {0: "drop", 1: "c"})
    changes = apply_decisions(FRAME, decide(FRAME, {0: "keep"}), earlier=earlier).changes
    assert changes["row"].tolist() == [1]


def test_a_dropped_row_does_not_take_its_twin_along_in_the_next_round():
    frame = pd.DataFrame({"x": [0, 1, 1, 2], "label": list("abba")})
    first = decide(frame, {1: "drop", 0: "keep"})
    grown = pd.concat([apply_decisions(frame, first).table, FRAME[4:]], ignore_index=True)
    assert apply_decisions(grown, decide(grown, {0: "keep"}), earlier=first).changes.empty


ROUND = st.dictionaries(st.integers(0, 11), st.sampled_from(["keep", "drop", "label:a", "label:z"]))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 3), min_size=12, max_size=12), ROUND, ROUND, st.booleans())
def test_two_rounds_give_what_one_would_even_among_identical_rows(cells, first, second, on_fixed):
    frame = pd.DataFrame({"x": cells, "label": list("ab" * 6)})
    second = {row: decision for row, decision in second.items() if row not in first}
    expected = apply_decisions(frame, decide(frame, first | second)).table
    earlier = decide(frame, first)
    table = apply_decisions(frame, earlier).table if on_fixed else frame
    sheet = decide(table, {table.index.get_loc(row): text for row, text in second.items()})
    pd.testing.assert_frame_equal(apply_decisions(table, sheet, earlier=earlier).table, expected)


@pytest.mark.parametrize("platform", ["linux", "win32"])
def test_commands_are_quoted_for_every_shell(monkeypatch, platform):
    monkeypatch.setattr("sys.platform", platform)
    words = ["C:/my data/a&b (1).csv", "Tom's", ";", "a,b", "고양이.csv"]
    assert command_line(words) == '"C:/my data/a&b (1).csv" "Tom\'s" ";" "a,b" 고양이.csv'
    assert shlex.split(command_line(words)) == words
    assert command_line(["$x"]) == {"linux": "'$x'", "win32": '"$x"'}[platform]


def test_each_round_has_a_corrected_file_of_its_own():
    names = [Path("in/v1.2.csv.gz")]
    for _ in range(3):
        names.append(corrected_name(names[-1]))
    assert [str(name) for name in names[1:]] == [f"v1.2-fixed{n}.csv.gz" for n in ("", "-2", "-3")]


@pytest.mark.parametrize("order", permutations(range(3)))
def test_copies_that_took_each_others_labels_are_not_relabelled_again(order):
    """Rows change places when images move to another folder."""
    frame = pd.DataFrame({"x": [0, 0, 0, 1], "label": list("cabd")})
    first = decide(frame, {2: "c", 1: "b", 0: "keep"})
    fixed = apply_decisions(frame, first).table.iloc[[*order, 3]]
    assert apply_decisions(fixed, decide(fixed, {3: "keep"}), earlier=first).changes.empty
