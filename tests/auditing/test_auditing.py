import sys

import narwhals as nw
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import StandardScaler

from labelaudit import RateReductionAuditor, audit
from labelaudit.encoding import store, tfidf
from labelaudit.io import table as chunking

COLUMNS = "given_label suggested_label suspicion gain flagged likely_wrong rank reason".split()  # noqa: SIM905
TOPICS = {
    "english": [
        "refund money back",
        "parcel late courier",
        "password login locked",
        "my the why so",
    ],
    "chinese": ["退款 金额 返还", "包裹 快递 延误", "密码 登录 锁定", "我的 请问 为什么 谢谢"],
    "korean": ["환불 금액 결제", "택배 배송 지연", "비밀번호 로그인 잠금", "제 혹시 왜 감사합니다"],
    "thai": ["คืนเงิน จำนวน ชำระ", "พัสดุ จัดส่ง ล่าช้า", "รหัสผ่าน เข้าระบบ ล็อก", "ฉัน ทำไม ครับ ขอบคุณ"],
}


@pytest.fixture(scope="module")
def clean(pets):
    frame, wrong = pets()
    return frame, wrong, audit(frame, "label")


def precision(result, wrong):
    return average_precision_score(wrong, -result.results()["rank"])


def assert_same(result, expected, atol=1e-3):
    found, expected = result.results(), expected.results()
    assert_allclose(found["suspicion"], expected["suspicion"], atol=atol)
    for name in ("suggested_label", "flagged", "reason"):
        assert found[name].tolist() == expected[name].tolist()


def true_classes(frame):
    return np.digitize(frame["height"], [18.5, 37])


def messages(classes, language, seed=0):
    rng = np.random.default_rng(seed)
    *topics, filler = (words.split() for words in TOPICS[language])
    space = " " if language in ("english", "korean") else ""
    drawn = ([*rng.choice(topics[c], 3), *rng.choice(filler, 4)] for c in classes)
    return [space.join(rng.permutation(words)) for words in drawn]


def with_flips(n=300):
    true = np.arange(n) % 3
    wrong = np.random.default_rng(0).permutation(n) < n / 20
    return true, (true + wrong) % 3, wrong


def test_planted_flips_are_found(clean):
    frame, wrong, result = clean
    assert list(result.rows) == COLUMNS
    assert precision(result, wrong) > 0.95
    assert result.rows["flagged"][wrong].mean() > 0.9
    assert result.rows["given_label"].equals(frame["label"].rename("given_label"))


def test_every_library_gives_the_same_result_in_its_own_frames(clean, in_library):
    table = in_library(clean[0])
    result = audit(table, "label")
    assert_same(result, clean[2])
    for found in (result.rows, result.flagged, result.conflicts, result.outliers, result.top(0)):
        assert type(found) is type(table)
    assert nw.from_native(result.flagged)["position"].to_list() == result.worst().tolist()


@pytest.mark.parametrize(
    "values", [[10**18 + 1, 10**18 + 2, 3], [0.0, 1.0, 2.0], ["NA", "01", "1"]]
)
def test_labels_with_gaps_come_back_in_the_callers_values(clean, in_library, values):
    labels = clean[0]["label"].map({"cat": 0, "dog": 1, "hen": 2})
    cells = pd.array([None if i < 5 else values[c] for i, c in enumerate(labels)])
    result = audit(in_library(clean[0].assign(label=cells)), "label")
    rows = nw.from_native(result.rows)
    assert rows["given_label"].to_list()[5:] == list(cells[5:])
    assert rows["given_label"].null_count() == 5
    assert set(rows["suggested_label"].to_list()) == set(values)
    assert not any(rows["flagged"].to_list()[:5])


def test_a_categorical_label_keeps_its_type(clean):
    kind = pd.CategoricalDtype(["hen", "unused", "dog", "cat"], ordered=True)
    result = audit(clean[0].astype({"label": kind}), "label")
    assert result.rows["suggested_label"].dtype == kind
    assert_same(result, clean[2])


@pytest.mark.parametrize(
    "index",
    [
        np.random.default_rng(0).permutation(300),
        [f"row {i // 2}" for i in range(300)],
        pd.MultiIndex.from_product([["b", "a"], range(150)]),
    ],
)
def test_results_line_up_with_any_index(clean, index):
    frame = clean[0].set_axis(index)
    before = frame.copy()
    result = audit(frame, "label")
    assert result.rows.index.equals(frame.index)
    assert result.flagged[list(frame)].equals(frame.iloc[clean[2].worst()])
    assert frame.equals(before)


def test_spellings_are_merged_and_reported_unless_asked(clean):
    frame = clean[0].copy()
    cats = np.flatnonzero(frame["label"] == "cat")
    frame.loc[cats[:10], "label"], frame.loc[cats[10:16], "label"] = "Cat", " CAT"
    result = audit(frame, "label")
    assert_same(result, clean[2])
    assert result.summary()["merged_labels"] == {"cat": ["cat", "Cat", " CAT"]}
    assert "'cat' = 'Cat'" in str(result)
    assert len(audit(frame, "label", merge_labels=False).classes) == 5


def test_labels_in_a_file_are_kept_as_written(clean, tmp_path):
    written = ["01", "1", "NA", "None", "yes"]
    clean[0].assign(label=written * 60).to_csv(tmp_path / "pets.csv", index=False)
    result = audit(tmp_path / "pets.csv", "label", missing_labels=[])
    assert result.classes["label"].tolist() == written


def test_a_file_as_people_save_it_gives_the_same_result(clean, tmp_path):
    frame = clean[0].assign(
        born=pd.to_datetime(clean[0]["born"]).dt.strftime("%d.%m.%Y"),
        weight=[f"{weight} €".replace(".", ",") for weight in clean[0]["weight"]],
    )
    text = "Our pets\n\n" + frame.to_csv(index=False, sep=";", decimal=",")
    (tmp_path / "pets.csv").write_bytes(text.replace("\n", "\r\n").encode("cp1252"))
    assert_same(audit(tmp_path / "pets.csv", "label"), clean[2])


def test_ids_and_copies_in_a_sorted_table_are_named_and_do_not_vouch(clean):
    order = np.argsort(clean[0]["label"], kind="stable").to_numpy()
    frame = clean[0].iloc[order].assign(n=range(300), code=lambda t: t["label"].factorize()[0])
    result = audit(frame, "label")
    assert precision(result, clean[1][order]) > 0.95
    assert "code (copy of label), n (id)" in str(result)


def test_ambiguous_dates_get_a_message(clean):
    frame = clean[0].assign(born=[f"{i % 12 + 1:02}/{i % 7 + 1:02}/2024" for i in range(300)])
    with pytest.warns(UserWarning, match="Day and month are ambiguous in 'born'"):
        assert "ambiguous" in audit(frame, "label").notes[0]
    assert audit(frame, "label", day_first=True).notes == []


@pytest.mark.parametrize(("scale", "offset"), [(1e-42, 0), (1e42, 0), (1, 1e9)])
def test_units_do_not_matter(clean, scale, offset):
    frame = clean[0].assign(height=clean[0]["height"] * scale + offset)
    assert_allclose(audit(frame, "label").rows["suspicion"], clean[2].rows["suspicion"], atol=0.02)


@pytest.mark.parametrize("language", TOPICS)
def test_text_in_any_script(language):
    true, given, wrong = with_flips()
    result = audit(pd.DataFrame({"text": messages(true, language), "label": given}), "label")
    assert result.columns["role"][0] == "text"
    assert precision(result, wrong) > 0.95


@pytest.mark.parametrize("informative", ["text", "vector", "size"])
def test_no_kind_of_column_drowns_another(informative):
    true, given, wrong = with_flips(600)
    rng = np.random.default_rng(1)

    def classes(name):
        return true if name == informative else rng.integers(0, 3, 600)

    frame = pd.DataFrame(
        {
            "text": messages(classes("text"), "english"),
            "vector": list(
                rng.normal(size=(3, 100))[classes("vector")] + rng.normal(size=(600, 100))
            ),
            "size": classes("size") * 5 + rng.normal(size=600),
            "label": given,
        }
    )
    result = audit(frame, "label")
    assert precision(result, wrong) > 0.9
    assert result.rows["reason"][wrong].str.contains(informative).mean() > 0.8


@pytest.mark.parametrize("spell", ["t{}".format, int])
@pytest.mark.parametrize("beside", ["number", "text"])
def test_a_column_of_many_codes_is_used(spell, beside):
    rng = np.random.default_rng(0)
    town = rng.integers(0, 200, 3000)
    wrong = rng.random(3000) < 0.05
    frame = pd.DataFrame({"town": list(map(spell, town)), "label": (town + wrong) % 4})
    noise = rng.normal(size=3000) if beside == "number" else messages(wrong * 0, "english")
    assert precision(audit(frame.assign(x=noise), "label"), wrong) > 0.9


def test_many_valued_categories_do_not_leak_the_label():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"town": [f"t{i}" for i in rng.integers(0, 500, 2000)]})
    frame = frame.assign(x=rng.normal(size=2000), label=rng.integers(0, 2, 2000))
    assert not audit(frame, "label").summary()["checkable"]


@pytest.mark.parametrize("with_text", [False, True])
def test_chunks_and_spilling_do_not_change_the_result(pets, monkeypatch, with_text):
    frame = pets(900)[0]
    if with_text:
        frame["note"] = messages(true_classes(frame), "english")
    whole = audit(frame, "label")
    monkeypatch.setattr(chunking, "CHUNK_ROWS", 256)
    monkeypatch.setattr(tfidf, "BATCH_CHARACTERS", 3000)
    monkeypatch.setattr(store, "MEMORY_BYTES", 20_000)
    chunked = audit(frame, "label")
    last = chunked._fit.encoded.rows.parts[-1]
    assert not (last.data if with_text else last).flags.writeable
    assert_same(chunked, whole, atol=1e-4)


def test_numbered_columns_are_one_embedding_beside_the_others():
    true, given, wrong = with_flips()
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(300, 200))).add_prefix("e")
    result = audit(noise.assign(size=true * 5 + rng.normal(size=300), label=given), "label")
    assert result.auditor.embeddings == [slice(1, 201)]
    assert precision(result, wrong) > 0.9


def test_columns_can_be_chosen(clean):
    def used(**options):
        return audit(clean[0], "label", **options).columns.query("used")["column"].tolist()

    assert used(columns=["weight", "Home"]) == ["weight", "home"]
    assert used(ignore="born") == ["weight", "height", "visits", "home"]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, pd.DataFrame])
def test_own_features_replace_the_columns_or_join_them(clean, form):
    frame, wrong, _ = clean
    X = form(frame[["weight", "height"]].to_numpy())
    alone = audit(frame, "label", features=X)
    assert not alone.columns["used"].any()
    direct = RateReductionAuditor().fit(X, frame["label"])
    assert_allclose(alone.rows["suspicion"], direct.suspicion_, atol=1e-6)
    noise = form(np.random.default_rng(0).normal(size=(300, 5)))
    assert precision(audit(frame, "label", features=noise, columns=["height"]), wrong) > 0.8


def test_own_encoder_gets_numbers_and_stays_unfitted(clean, tmp_path):
    frame, wrong, _ = clean
    frame.to_csv(tmp_path / "pets.csv", index=False)
    encoder = make_column_transformer((StandardScaler(), ["weight", "height"]))
    assert precision(audit(tmp_path / "pets.csv", "label", encoder=encoder), wrong) > 0.95
    assert not hasattr(encoder, "transformers_")
    result = audit(frame, "label", encoder=lambda rows: np.log(rows[["weight"]]))
    assert result.features([0], full=True).shape[1] <= 2


def test_probabilities_are_matched_to_classes_by_name():
    true, given, wrong = with_flips()
    names = np.array(["b", "c", "a"])
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=300), "label": names[given]})
    named = pd.DataFrame(np.eye(3)[true] * 0.85 + 0.05, columns=names)
    result = audit(frame, "label", pred_probs=named)
    assert precision(result, wrong) > 0.95
    assert_same(audit(frame, "label", pred_probs=named[["a", "b", "c"]].to_numpy()), result)


def test_probabilities_in_an_unclear_order_are_refused(clean, tmp_path):
    clean[0].assign(label=[1, 2, 10] * 100).to_csv(tmp_path / "pets.csv", index=False)
    with pytest.raises(ValueError, match="named after the labels"):
        audit(tmp_path / "pets.csv", "label", pred_probs=np.full((300, 3), 1 / 3))


def test_groups_and_weights_are_columns_or_arrays(clean):
    frame = clean[0]
    litter, trust = np.arange(300) // 3, np.linspace(0.2, 3, 300)
    named = audit(frame.assign(g=litter, w=trust), "label", groups="g", sample_weight="w")
    assert named.columns["role"].tolist()[-2:] == ["groups", "weights"]
    assert_same(named, audit(frame, "label", groups=litter, sample_weight=trust))
    assert not np.allclose(named.rows["gain"], clean[2].rows["gain"])


def test_a_text_model_is_any_object_that_encodes():
    class Keywords:
        def encode(self, texts):
            words = " ".join(TOPICS["english"]).split()
            return [[text.count(word) for word in words] for text in texts]

    true, given, wrong = with_flips()
    frame = pd.DataFrame({"text": messages(true, "english"), "label": given})
    result = audit(frame, "label", text_model=Keywords())
    assert result.auditor.n_features_in_ == 13
    assert precision(result, wrong) > 0.95


def test_a_named_text_model_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    frame = pd.DataFrame({"text": messages(range(3), "english") * 9, "label": [0, 1, 1] * 9})
    with pytest.raises(ImportError, match=r"\[text\]"):
        audit(frame, "label", text_model="some/model", roles={"text": "text"})


def test_an_own_auditor_is_copied(clean):
    plain = RateReductionAuditor(method="plain")
    result = audit(clean[0], "label", auditor=plain, columns=["weight", "height"])
    assert_array_equal(result.worst(1), [result.rows["gain"].argmax()])
    assert not hasattr(plain, "ranking_")
    assert str(result)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.rename(columns={"label": "labels"}), {}, "Did you mean 'labels'"),
        (lambda t: t.iloc[:0], {}, "no rows"),
        (lambda t: t.assign(label=" "), {}, "'label' is empty"),
        (lambda t: t.assign(label=["cat", "Cat"] * 150), {}, "only one class.*merge_labels"),
        (lambda t: t.assign(label=t["weight"]), {"kind": "class"}, "nearly one class per row"),
        (lambda t: t.assign(label=[[1, 2]] * 300), {"kind": "class"}, "one value per row"),
        (lambda t: t[["label"]].assign(id=range(300)), {}, "No column is left.*'id'"),
        (lambda t: t.assign(v=[[1, 2]] * 299 + [[1]]), {}, "lists of 2 numbers, but one of 1"),
        (lambda t: t, {"ignore": ["wieght"]}, "Did you mean 'weight'"),
        (lambda t: t, {"features": np.ones((299, 2))}, "features has 299 rows"),
        (lambda t: t, {"sample_weight": "home"}, "no number at position 0"),
        (lambda t: t, {"groups": pd.Series(range(300))[::-1]}, "another order"),
        (lambda t: t, {"text_model": "some/model"}, "no column is free text"),
    ],
)
def test_bad_input_names_the_cause(clean, change, options, message):
    with pytest.raises(ValueError, match=message):
        audit(change(clean[0]), "label", **options)
