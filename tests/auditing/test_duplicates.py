"""`Audit.duplicates` without a reference."""

import numpy as np
import pandas as pd
import pytest

from labelaudit import audit
from labelaudit.auditing.copies import Copies
from labelaudit.core import neighbour_search

N, PLANTED = 1500, 40


@pytest.fixture(params=["exact", "approximate"])
def either_search(request, monkeypatch):
    if request.param == "approximate":
        monkeypatch.setattr(neighbour_search, "EXACT_PAIRS", 0)


def audited(data):
    labels = pd.DataFrame({"label": np.random.default_rng(1).integers(2, size=len(data))})
    if isinstance(data, list):
        return audit(labels.assign(text=data), "label")
    return audit(labels, "label", features=data)


def groups(result):
    found = result.duplicates
    return {tuple(rows) for _, rows in found.groupby("group")["position"]}


def rounded_numbers(rng):
    X = rng.normal(size=(N, 10)) * 10.0 ** np.arange(10)
    return np.vstack([X, [[float(f"{x:.2g}") for x in row] for row in X[:PLANTED]]])


def jittered_embeddings(rng):
    X = rng.normal(size=(N, 200))
    return np.vstack([X, X[:PLANTED] + rng.normal(size=(PLANTED, 200)) / 4])


def changed_words(rng):
    words = ["".join(letters) for letters in rng.choice(list("aeioubdgklmnprst"), (800, 6))]
    texts = rng.choice(words, (N, 12))
    edited = texts[:PLANTED].copy()
    edited[:, 5] = "other"
    return [" ".join(text) for text in [*texts, *edited]]


@pytest.mark.parametrize("make", [rounded_numbers, jittered_embeddings, changed_words])
def test_near_copies_are_found_whatever_their_labels(make, either_search):
    result = audited(make(np.random.default_rng(0)))
    found, planted = groups(result), {(row, N + row) for row in range(PLANTED)}
    assert len(found & planted) >= 0.95 * PLANTED and len(found - planted) <= 1
    assert set(result.duplicates["match"]) == {"near-identical"}
    assert not result.duplicates["in_reference"].any()


def test_round_numbers_give_a_copy_away_in_a_crowd():
    X = np.random.default_rng(0).normal(size=(4000, 4)).round(4)
    found = groups(audited(np.vstack([X, X[:PLANTED].round(1)])))
    planted = {(row, 4000 + row) for row in range(PLANTED)}
    assert len(found & planted) >= 0.9 * PLANTED and len(found - planted) <= 3


def test_a_large_set_of_near_copies_is_one_group(either_search):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, 60))
    X[:50] = X[0] + rng.normal(size=(50, 60)) / 20
    assert groups(audited(X)) == {tuple(range(50))}


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.normal(size=(4000, 1)),
        lambda rng: rng.lognormal(size=(4000, 3)),
        lambda rng: np.sin(rng.normal(size=(4000, 2)) @ rng.normal(size=(2, 20))),
        lambda rng: np.vstack([rng.normal(size=(2000, 3)), rng.normal(size=(2000, 3)).round(1)]),
        lambda rng: rng.binomial(4, 0.5, (4000, 8)),
        lambda rng: np.column_stack([rng.geometric(0.6, (4000, 8)), rng.normal(size=4000)]),
        lambda rng: rng.normal(size=(4, 8)).repeat(1000, 0) + rng.normal(size=(4000, 8)) / 50,
        lambda rng: rng.normal(size=(40, 64)).repeat(100, 0) + rng.normal(size=(4000, 64)) / 5,
    ],
    ids=[
        "a line",
        "skewed",
        "a curved sheet",
        "half rounded",
        "ratings",
        "categories",
        "tight clusters",
        "topics",
    ],
)
def test_rows_that_are_close_by_chance_are_not_listed(make):
    found = audited(make(np.random.default_rng(0)).astype(float)).duplicates
    assert (found["match"] == "near-identical").sum() <= 12


def test_identical_rows_are_found_in_any_library_and_counted(pets, in_library):
    frame = pets(100)[0].iloc[[*range(100), 7, 7, 30]].reset_index(drop=True)
    frame.loc[102, "label"] = "cat" if frame.loc[30, "label"] != "cat" else "dog"
    table = in_library(frame)
    result = audit(table, "label")
    assert type(result.duplicates) is type(table)
    assert np.asarray(result.duplicates["position"]).tolist() == [7, 100, 101, 30, 102]
    assert np.asarray(result.duplicates["group"]).tolist() == [1, 1, 1, 2, 2]
    assert result.count_copies() == 3


def test_the_answers_to_one_item_are_no_duplicates(pets):
    items = pets(60)[0].iloc[[*range(60), 4]].assign(task=range(61))
    answers = pd.concat([items.assign(who=name) for name in "ab"], ignore_index=True)
    assert groups(audit(answers, "label", annotator="who", item="task")) == {(4, 60)}


def test_an_audit_and_its_summary_do_not_search(pets, monkeypatch):
    monkeypatch.setattr(Copies, "find", lambda *_: pytest.fail("It searched."))
    assert audit(pets()[0], "label").summary()["reference"] is None


def labelled(**columns):
    table = pd.DataFrame(columns)
    return table.assign(label=np.random.default_rng(1).integers(2, size=len(table)))


def identical(result):
    return result.duplicates.query("match == 'identical'")["position"].tolist()


@pytest.mark.parametrize("single_side", [0, 1])
@pytest.mark.parametrize("form", ["frame", "csv", "features"])
def test_single_precision_on_one_side_hides_no_copy(single_side, form, tmp_path):
    rng = np.random.default_rng(0)
    table = labelled(
        length=rng.normal(40, 5, 300).round(1),
        ratio=rng.random(300),
        latitude=rng.normal(52.5, 0.01, 300),
        revenue=rng.lognormal(18, 1, 300).round(2),
    )
    sides, names = [table[170:], table[:200]], table.columns[:-1]
    sides[single_side] = sides[single_side].astype(dict.fromkeys(names, "float32"))
    if form == "csv":
        sides[single_side].to_csv(tmp_path / "single.csv", index=False)
        sides[single_side] = tmp_path / "single.csv"
    if form == "features":
        test, train = ({"features": side[names].to_numpy()} for side in sides)
        reference = audit(sides[1][["label"]], "label", **train)
        result = audit(sides[0][["label"]], "label", reference=reference, **test)
    else:
        result = audit(sides[0], "label", reference=sides[1])
    assert identical(result) == list(range(30))


@pytest.mark.parametrize(
    ("start", "spread", "step"),
    [(10**12, 10**11, 1), (1.7e9, 10**8, 0.25), (2e6, 10**6, 0.01), (52.5, 0.01, 1e-7)],
    ids=["long numbers", "timestamps", "cents", "latitudes"],
)
def test_numbers_that_single_precision_would_merge_stay_apart(start, spread, step):
    rng = np.random.default_rng(0)
    fine = start + rng.integers(spread / step, size=200) * step
    train = labelled(fine=fine, length=rng.normal(40, 5, 200).round(1))
    test = train[:40].assign(fine=fine[:40] + step * (np.arange(40) >= 10))
    result = audit(test.astype({"length": "float32"}), "label", reference=train)
    assert identical(result) == list(range(10))
    assert len(identical(audit(pd.concat([train, test]), "label"))) == 20


def test_texts_that_differ_in_their_only_content_word_are_no_copies(either_search):
    rng = np.random.default_rng(0)
    names = ["".join(letters) for letters in rng.choice(list("aeioubdgklmnprst"), (400, 7))]
    forms = ["What is {} ?", "What does {} mean ?", "Who was the king of {} ?"]
    # Half of the names occur once, and so are in no vocabulary.
    questions = [forms[at % 3].format(name) for at, name in enumerate(names + names[:200])]
    edited = changed_words(rng)
    found = groups(audited([*questions, *edited[:300], edited[N]]))
    assert found == {(600, 900)}


def test_a_long_text_is_a_copy_whatever_is_beside_it_but_boilerplate_is_not():
    rng = np.random.default_rng(0)
    edited = changed_words(rng)
    notice = "this post was removed because it broke the rules of the forum"
    texts = [*edited[:400], edited[7], edited[N], *["thanks a lot"] * 3, *[notice] * 30]
    table = labelled(text=texts, **{name: rng.normal(size=len(texts)) for name in "abc"})
    assert groups(audit(table, "label")) == {(7, 400), (0, 401)}


def test_questions_on_one_passage_are_no_copies():
    texts = changed_words(np.random.default_rng(0))
    table = labelled(passage=texts[:100] * 3, question=texts[100:400], votes=np.arange(300) % 7)
    assert not groups(audit(table, "label"))
