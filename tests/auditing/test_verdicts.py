"""No false all-clear, and no flood of false alarms."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from labelaudit import CleanClassifier, RateReductionAuditor, audit


def noisy(n=2000, k=2, shift=4.0, rate=0.04, seed=0):
    """Measurements of which the first few tell the class, the given labels, and the true ones."""
    rng = np.random.default_rng(seed)
    true = rng.integers(k, size=n)
    X = rng.normal(size=(n, 5)) + shift * np.eye(5)[true] / np.sqrt(2)
    given = (true + (rng.random(n) < rate) * rng.integers(1, k, n)) % k
    return pd.DataFrame(X, columns=list("abcde")).assign(label=given), given, true


def recall(result, wrong):
    return result.rows["flagged"].to_numpy()[wrong].mean()


def role(result, name):
    return result.columns.set_index("column")["role"][name]


def leaks(given, k):
    rng, n = np.random.default_rng(1), len(given)
    votes = rng.multinomial(2, np.ones(k) / k, n) + 3 * np.eye(k, dtype=int)[given]
    names = np.array(["ant", "bee", "cod"])[given]
    dissenter = rng.integers(3, size=n)
    return {
        "reason": {"x": np.where(given == 1, rng.choice(["price", "moved", "service"], n), "")},
        "refund": {"x": np.where(given == 1, rng.gamma(2, 30, n), np.nan)},
        "zero": {"x": np.where(given == 1, rng.gamma(2, 30, n), 0)},
        "partly": {"x": np.where((given == 1) & (rng.random(n) < 0.6), "left", "")},
        "score": {"x": given + rng.random(n)},
        "votes": {"x": votes[:, 0], **{f"v{c}": votes[:, c] for c in range(1, k)}},
        "answers": {"xyz"[i]: (given + (dissenter == i)) % k for i in range(3)},
        "path": {"x": [f"my photos/{name}/scan {i} of it.jpg" for i, name in enumerate(names)]},
        "record": {"x": [{"kind": name, "n": i % 900} for i, name in enumerate(names)]},
    }


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("kind", leaks(np.arange(2), 2))
def test_a_column_made_from_the_label_hides_nothing(kind, k):
    frame, given, true = noisy(k=k)
    result = audit(frame.assign(**leaks(given, k)[kind]), "label")
    assert result.summary()["finding"] == "wrong labels"
    assert recall(result, given != true) > 0.85
    assert "x" in set(result.columns.query("not used")["column"].str[0])


@pytest.mark.parametrize("with_decisions", [False, True])
def test_a_leak_stays_out_after_some_rows_are_corrected(with_decisions):
    frame, given, true = noisy()
    frame["code"] = np.array(["p", "q"])[given]
    first = audit(frame, "label")
    sheet = first.review_sheet(10).assign(decision="accept")
    second = audit(first.apply(sheet).table, "label", decisions=sheet if with_decisions else None)
    left = second.rows["given_label"] != true
    assert recall(second, left) > 0.85
    assert not second.rows["flagged"][sheet["row"]].any()


@pytest.mark.parametrize("rate", [0.01, 0.04])
@pytest.mark.parametrize("shift", [1, 3])
def test_an_honest_decisive_column_finds_every_error(rate, shift):
    frame, given, true = noisy(3000, shift=shift, rate=rate)
    result = audit(frame.assign(test=np.array(["clear", "reactive"])[true]), "label")
    assert (result.rows["flagged"] == (given != true)).all()
    assert result.summary()["main_columns"] == ["test"]


def test_a_column_that_is_often_right_raises_no_alarm():
    frame, given, _ = noisy(shift=0.5, rate=0)
    hint = given ^ (np.random.default_rng(1).random(len(given)) < 0.2)
    assert audit(frame.assign(hint=hint), "label").rows["flagged"].mean() <= 0.05


@pytest.mark.parametrize("name", ["customer_id", "account"])
def test_rows_of_one_customer_do_not_vouch_for_each_other(name):
    _, given, true = noisy(200, rate=0.08)
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(200), 15))
    X = np.random.default_rng(2).normal(size=(3000, 3)) + np.outer(true[rows], [4, 0, 0])
    frame = pd.DataFrame(X, columns=list("abc")).assign(label=given[rows])
    result = audit(frame.assign(**{name: [f"c{37 * row}" for row in rows]}), "label")
    assert role(result, name) == "groups"
    assert recall(result, (given != true)[rows]) > 0.85


def test_near_copies_do_not_vouch_for_each_other_and_wait_in_the_queue():
    frame, given, true = noisy(300, shift=6, rate=0.06)
    rows = np.repeat(np.arange(300), 20)
    copies = frame.iloc[rows].reset_index(drop=True)
    copies[list("abcde")] += 0.02 * np.random.default_rng(1).normal(size=(6000, 5))
    result = audit(copies, "label")
    assert recall(result, (given != true)[rows]) > 0.85
    assert len(set(rows[result.worst(12)])) == 12
    assert "near-copies" in result.notes[0]


def test_keeping_one_of_many_similar_texts_settles_the_others():
    rng = np.random.default_rng(0)
    words = [[f"{'ab'[c]}{i}x" for i in range(150)] for c in (0, 1)]
    true = np.arange(600) % 2
    texts = [" ".join(rng.choice(words[c], 12)) for c in true]
    given = true ^ (np.arange(600) % 23 == 0)
    retweet = " ".join(words[0][:14])
    replies = [f"{retweet} {word}" for word in rng.choice(words[0], 12, replace=False)]
    frame = pd.DataFrame({"text": texts + replies, "label": [*given, *[1] * 12]})
    first = audit(frame, "label")
    assert (first.worst(20) >= 600).sum() <= 1
    sheet = first.review_sheet().query("row >= 600").head(1).assign(decision="keep")
    second = audit(frame, "label", decisions=sheet)
    assert (
        second.rows["suspicion"][600:].max() < second.rows["suspicion"][:600][given != true].min()
    )


@pytest.mark.parametrize("name", ["created", "agent"])
def test_a_date_or_a_person_does_not_excuse_a_bad_batch(name):
    frame, given, true = noisy(k=3, shift=6, rate=0)
    frame["label"] = np.append(given[:1600], given[1599:-1])  # the labels slip by one row
    marks = {"created": pd.date_range("2020", periods=2000), "agent": np.arange(2000) // 400}
    result = audit(frame.assign(**{name: marks[name]}), "label")
    assert recall(result, frame["label"] != true) > 0.9


def test_two_columns_together_hide_nothing():
    frame, given, true = noisy(shift=6)
    opened = np.random.default_rng(1).uniform(0, 100, len(given))
    result = audit(frame.assign(opened=opened, due=opened + 2 + 28 * given), "label")
    assert recall(result, given != true) > 0.9


def test_missed_rows_of_a_rare_class_are_found():
    rng = np.random.default_rng(0)
    true = rng.random(4000) < 0.05
    given = true & (rng.random(4000) < 0.5)
    X = rng.normal(size=(4000, 4)) + np.outer(true, [5, 5, 0, 0])
    assert RateReductionAuditor().fit(X, given).flagged_[given != true].mean() > 0.85


def test_a_few_wrong_keeps_neither_empty_nor_flood_the_queue():
    frame, given, true = noisy(k=3, shift=6, rate=0.06)
    first = audit(frame, "label")
    second = audit(frame, "label", decisions=first.review_sheet(5).assign(decision="keep"))
    assert recall(second, given != true) > 0.85
    assert len(second.flagged) < len(first.flagged)


def test_who_labelled_a_row_is_never_a_feature():
    frame, _, _ = noisy(300)
    result = audit(frame.assign(annotator=np.resize(["x1", "x2", "x3"], 300)), "label")
    assert not result.columns.set_index("column")["used"]["annotator"]


@pytest.mark.parametrize("junk", ["other", -1])
def test_a_junk_class_is_named_and_never_suggested(junk):
    frame, given, _ = noisy(900, k=3, shift=6)
    frame["label"] = pd.Series(given, dtype=object).mask(np.arange(900) % 10 == 0, junk)
    result = audit(frame, "label")
    (entry,) = result.summary()["unchecked_classes"]
    assert (entry["label"], entry["rows"], len(entry["likely_classes"])) == (junk, 90, 3)
    assert str(junk) in str(result).splitlines()[2]
    assert result.classes.set_index("label")["flagged"][junk] is pd.NA
    assert junk not in set(result.results(np.arange(900))["alternative_label"])
    assert not result.could_exceed(10)


def test_many_copies_of_one_row_leave_the_rest_checkable():
    frame, given, true = noisy(1000, k=3, shift=6)
    copies = frame.iloc[[np.argmax(given == true)] * 20_000].reset_index(drop=True)
    copies.loc[::20, "label"] = (copies["label"][0] + 1) % 3
    flagged = audit(pd.concat([frame, copies], ignore_index=True), "label").rows["flagged"]
    assert flagged[:1000][given != true].mean() > 0.9


def test_a_limit_holds_only_if_the_audit_could_have_broken_it():
    assert not audit(noisy(shift=1, rate=0.2)[0], "label").could_exceed(10)
    assert audit(noisy(shift=6, rate=0)[0], "label").could_exceed(0)
    assert audit(noisy(shift=2.5, rate=0)[0], "label").could_exceed(200)


@pytest.mark.parametrize("k", [2, 3, 5])
def test_overlap_is_no_evidence(k):
    frame, _, _ = noisy(3000, k=k, shift=0.7, rate=0)
    result = audit(frame, "label")
    summary = result.summary()
    assert summary["flagged"] <= 0.05 * 3000 and summary["likely_wrong"] == 0
    assert (summary["finding"], summary["strength"]) == ("no evidence", "weak")
    assert "no evidence of wrong labels" in str(result).splitlines()[1]


def test_flips_between_tight_clusters_are_evidence():
    frame, given, true = noisy(400, shift=20, rate=0.1)
    result = audit(frame, "label")
    assert result.summary()["finding"] == "wrong labels"
    assert (result.rows["flagged"] == (given != true)).all()


def test_one_blatant_error_outside_the_sample_is_evidence():
    frame, given, _ = noisy(30_000, shift=12, rate=0)
    given[123] ^= 1
    auditor = RateReductionAuditor().fit(frame.drop(columns="label"), given)
    assert auditor.finding_ == "wrong labels"
    assert np.flatnonzero(auditor.flagged_).tolist() == [123]


@pytest.mark.parametrize("level", ["auto", "flagged", 0.2])
@pytest.mark.parametrize("shift", [0, 1, 2])
def test_cleaning_true_labels_does_no_harm(shift, level):
    frame, y, _ = noisy(3000, shift=shift, rate=0)
    X = frame.drop(columns="label").to_numpy()
    plain, cleaned = (
        log_loss(y[1000:], model.fit(X[:1000], y[:1000]).predict_proba(X[1000:]))
        for model in (LogisticRegression(), CleanClassifier(LogisticRegression(), level=level))
    )
    assert cleaned < 1.02 * plain


def test_a_rare_class_is_not_taken_for_noise():
    rng, n = np.random.default_rng(0), 30_000
    true = (np.arange(n) < 30).astype(int)
    given = true.copy()
    given[25:35] ^= 1
    X = rng.normal(size=(n, 6)) + np.outer(true, [4, 0, 0, 0, 0, 0])
    assert RateReductionAuditor().fit(X, given).likely_wrong_[:25].sum() <= 2


def test_small_clean_subgroups_raise_no_alarm():
    rng, sizes = np.random.default_rng(0), 1 / np.arange(1, 401) ** 1.1
    group = rng.choice(400, 40_000, p=sizes / sizes.sum())
    X = 3 * rng.normal(size=(400, 12))[group] + 0.7 * rng.normal(size=(40_000, 12))
    assert RateReductionAuditor().fit(X, group % 4).flagged_.sum() < 30


def test_a_review_teaches_what_a_rule_got_wrong():
    frame, _, true = noisy(shift=3, rate=0.02)
    by_rule = (frame["e"] > 1.2) & (true == 0)
    frame["label"] = frame["label"].mask(by_rule, 1)
    wrong = (frame["label"] != true).to_numpy()
    first = audit(frame, "label")
    sheet = first.review_sheet(150)
    sheet["decision"] = np.where(wrong[sheet["row"]], "accept", "keep")
    without = wrong[first.worst(250)[150:]].sum()
    pending = audit(frame, "label", decisions=sheet)
    applied = audit(first.apply(sheet).table, "label", decisions=sheet)
    assert wrong[pending.worst(100)].sum() > 1.5 * without
    assert len(set(pending.worst(100)) & set(applied.worst(100))) > 95


def test_probabilities_in_the_wrong_order_are_named_and_not_used():
    frame, _, true = noisy(600, k=3)
    probabilities = 0.85 * np.eye(3)[true] + 0.05
    with pytest.warns(UserWarning, match="pred_probs fit the labels far better"):
        result = audit(frame, "label", pred_probs=probabilities[:, ::-1])
    assert result.rows.equals(audit(frame, "label").rows)


def test_a_fit_to_clean_rows_still_flags_new_ones():
    frame, given, true = noisy(6000, shift=2.5, rate=0.05)
    X = frame.drop(columns="label")
    auditor = RateReductionAuditor().fit(X[:4000], true[:4000])
    assert auditor.finding_ == "no evidence"
    assert auditor.audit(X[4000:], given[4000:]).flagged[(given != true)[4000:]].mean() > 0.3


def test_new_labels_of_another_type_are_refused():
    frame, y, _ = noisy(200)
    auditor = RateReductionAuditor().fit(frame[["a", "b"]], y)
    with pytest.raises(ValueError, match="label '0', but the fit had 0"):
        auditor.audit(frame[["a", "b"]], y.astype(str))


def test_an_auditor_keeps_its_embeddings():
    frame, _, _ = noisy(200)
    mine = RateReductionAuditor(embeddings=[slice(0, 3)])
    result = audit(frame, "label", features=frame[list("abcde")].to_numpy(), auditor=mine)
    assert result.auditor.embeddings == [slice(0, 3)]


def test_no_column_is_singled_out_where_all_count_alike():
    rng = np.random.default_rng(0)
    labels = np.arange(300) % 2
    size = rng.normal(3 * labels)[:, None]  # which every column measures
    table = pd.DataFrame(size + 0.3 * rng.normal(size=(300, 30))).add_prefix("m")
    summary = audit(table.assign(label=labels), "label").summary()
    assert summary["checkable"] and summary["main_columns"] == []
