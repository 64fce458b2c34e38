import uuid
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from labelaudit import audit
from labelaudit.encoding.selection import Selection, draw_sample
from labelaudit.io.source import open_table

N = 600
COPY = "copy of label"


def decide(frame, label="label", **roles):
    table = open_table(frame)
    selection = Selection(
        table, {label: "label"}, columns=None, ignore=(), roles=roles, has_features=False
    )
    return {column.name: column for column in selection.decide(draw_sample(table), None)}


def kinds(rng):
    words = np.array(["late", "parcel", "refund", "thanks", "broken", "where", "is", "my"])
    numbers = rng.normal(50, 10, N).round(1)
    return {
        "number": {
            "plain": numbers,
            "salary": rng.choice(np.arange(20_000, 90_000), N, replace=False),
            "grid": rng.integers(0, N, N),
            "price": [f"${value * 100:,.2f}" for value in numbers],
            "share": [f"{value}%".replace(".", ",") for value in numbers],
            "one_word": ["not measured", *map(str, numbers[1:])],
            "many_gaps": np.where(rng.random(N) < 0.5, "refused", numbers.astype(str)),
            "seldom_filled": np.where(np.arange(N) % 100 == 7, numbers, np.nan),
        },
        "category": {
            "colour": rng.choice(["red", "Red ", "dark sea green", "NA"], N),
            "flag": rng.random(N) < 0.5,
            "grade": rng.choice(["1", "2", "3a", "3b", "none given"], N),
            "city": [f"town {i}" for i in rng.integers(0, 120, N)],
            "postcode": [f"{i:05}" for i in rng.integers(0, 40, N) * 997],
            "shop_id": [f"s{i}" for i in rng.integers(0, 12, N)],
        },
        "date": {
            "typed": pd.date_range("2020-01-01", periods=N, freq="7h", tz=ZoneInfo("Asia/Seoul")),
            "written": pd.date_range("2020-01-01", periods=N).strftime("%d %b %Y"),
        },
        "text": {
            "comment": [" ".join(rng.choice(words, 6)) for _ in range(N)],
            "chinese": ["".join(rng.choice(list("包裹退款谢损坏在哪里"), 9)) for _ in range(N)],
            "tags": [rng.choice(words, 4).tolist() for _ in range(N)],
        },
        "embedding": {
            "vector": rng.normal(size=(N, 4)).tolist(),
            "printed": [str(row) for row in rng.normal(size=(N, 4)).tolist()],
        },
        "id": {
            "n": np.arange(N) + 17,
            "shuffled": rng.permutation(N) + 1000,
            "filtered": rng.permutation(3 * N)[:N],
            "customerID": rng.integers(10**8, 10**9, N),
            "token": [uuid.UUID(int=int(i) << 60).hex for i in rng.integers(1, 2**62, N)],
            "file": [f"images/{i % 3}/{i}.jpg" for i in range(N)],
        },
        "constant": {"version": np.ones(N), "source": ["web"] * N, "blank": [None] * N},
    }


def test_roles_are_the_same_in_every_library_and_in_a_file(in_library, tmp_path):
    rng = np.random.default_rng(0)
    by_role = kinds(rng)
    frame = pd.DataFrame({k: v for columns in by_role.values() for k, v in columns.items()})
    frame["label"] = rng.choice(["a", "b"], N)
    frame.to_csv(tmp_path / "table.csv", index=False)
    expected = {name: role for role, names in by_role.items() for name in names}
    for source in (in_library(frame), tmp_path / "table.csv"):
        columns = decide(source)
        assert {name: c.role for name, c in columns.items()} == {**expected, "label": "label"}
        assert all(column.why for column in columns.values())


@pytest.fixture
def classes():
    return np.random.default_rng(0).integers(0, 3, N)


def role_of(column, classes, name="x", names=("cat", "dog", "hen")):
    other = np.random.default_rng(5).random(N)
    frame = pd.DataFrame({name: column, "other": other, "label": np.array(names)[classes]})
    return audit(frame, "label").columns["role"][0]


def disagreeing(classes, share):
    moved = np.random.default_rng(1).permutation(N) < share * N
    return (classes + moved) % (classes.max() + 1)


@pytest.mark.parametrize("values", [["CAT", "DOG", "HEN"], ["x", "y", "z"], [7, 3, 5], [0.5, 1, 2]])
def test_a_copy_of_the_label_is_left_out(classes, values):
    assert role_of(np.array(values)[classes], classes) == COPY


def test_a_rough_copy_is_known_by_its_values_or_its_name(classes):
    rough = disagreeing(classes, 0.12)
    assert role_of(np.array(["cat", "dog", "hen"])[rough], classes) == COPY
    assert role_of(rough, classes, name="label_code") == COPY
    assert role_of(np.array(["x", "y", "z"])[rough], classes) == "category"


def test_a_partly_filled_copy_is_left_out(classes):
    assert role_of(np.where(np.arange(N) % 3, classes, np.nan), classes) == COPY


def test_finer_coarser_and_one_hot_copies_are_left_out(classes):
    assert role_of([f"breed {c}{i % 4}" for i, c in enumerate(classes)], classes) == COPY
    assert role_of(np.where(classes == 2, "bird", "mammal"), classes) == COPY
    one_hot = pd.get_dummies(classes[:90], prefix="is").assign(label=classes[:90])
    roles = audit(one_hot.assign(other=np.arange(90) % 7), "label").columns["role"]
    assert roles.tolist() == [COPY] * 3 + ["label", "number"]


def test_strong_honest_features_stay(classes):
    rng = np.random.default_rng(2)
    finer = [f"smell {c}{i % 3}" for i, c in enumerate(disagreeing(classes, 0.01))]
    assert role_of(finer, classes) == "category"
    assert role_of(classes * 10 + rng.normal(size=N), classes) == "number"
    two = classes % 2
    votes = np.array(["no", "yes"])[disagreeing(two, 0.05)]
    assert role_of(votes, two, names=("no", "yes")) == "category"


def test_chance_evidence_without_the_best_measurements_does_not_overrule_them():
    flowers = load_iris(as_frame=True).frame.sample(frac=1, random_state=0).head(100)
    result = audit(flowers, "target")
    assert COPY not in result.columns["role"].tolist()
    assert result.summary()["finding"] == "no evidence"


def test_measurements_stay_beside_a_column_that_is_blank_for_one_class(classes):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"wing": 9 * classes + rng.normal(size=N), "label": classes})
    frame["tail"] = 3 * classes + rng.normal(size=N)
    is_blank = (classes == 0) ^ (np.arange(N) < 2)
    frame["sex"] = np.where(is_blank, "", rng.choice(["f", "m"], N))
    roles = audit(frame, "label").columns.set_index("column")["role"]
    assert roles[["wing", "sex"]].tolist() == ["number", COPY]


def test_a_month_that_goes_up_row_by_row_is_no_row_number(classes):
    assert role_of(np.arange(N) % 12 + 1, classes) == "number"
    assert role_of(np.arange(N) % 100, classes) == "id"


def test_agreeing_with_a_dominant_class_is_no_copy():
    rare = (np.arange(N) < 6).astype(int)
    assert role_of(np.roll(rare, 4), rare, names=(0, 1)) == "number"


def test_a_check_that_rests_on_one_number_says_so():
    score = np.random.default_rng(0).random(N)
    summary = audit(pd.DataFrame({"score": score, "label": score > 0.5}), "label").summary()
    assert (summary["strength"], summary["main_columns"]) == ("unproven", ["score"])


def test_a_check_that_rests_on_the_label_in_a_text_says_so(classes):
    labels = np.array(["cat", "dog", "hen"])[classes]
    texts = [f"Photo {i} of a {label.title()}" for i, label in enumerate(labels)]
    summary = audit(pd.DataFrame({"t": texts, "label": labels}), "label").summary()
    assert summary["verdict"].startswith("The check rests on 't'")


def test_a_clock_is_an_id_only_where_the_rows_are_sorted_by_label(classes):
    gaps = np.random.default_rng(0).integers(1, 999, N)
    saved = pd.to_datetime(1.7e9 + np.cumsum(gaps), unit="s")
    for column, role in ((saved, "date"), (np.cumsum(gaps), "number")):
        assert role_of(column, classes) == role
        assert role_of(column, np.sort(classes)) == "id"
    assert role_of(np.arange(N) % 12 * 2, np.sort(classes)) == "number"


def test_ids_and_measurements_differ_in_a_sample_of_a_large_table():
    rng, n = np.random.default_rng(0), 400_000
    frame = pd.DataFrame(
        {"a": rng.permutation(n), "b": rng.integers(0, n, n), "label": rng.integers(0, 2, n)}
    )
    assert [c.role for c in decide(frame).values()] == ["id", "number", "label"]


def test_numbers_declared_as_categories_are_categories(classes):
    assert role_of(pd.Categorical(np.arange(N) % 7), classes) == "category"
    assert role_of(pd.Categorical(np.arange(N) % 7, ordered=True), classes) == "number"


def test_an_asked_role_overrules_the_checks(classes):
    frame = pd.DataFrame({"id": range(N), "code": classes, "word": "x", "label": classes})
    columns = decide(frame, id="number", code="category")
    assert (columns["id"].role, columns["code"].role) == ("number", "category")
    with pytest.raises(ValueError, match="'word' 'number', but no cell"):
        decide(frame, word="number")
    with pytest.raises(ValueError, match="Choose from number"):
        decide(frame, word="numeric")


def test_thousands_follow_the_decimal_comma_of_another_column():
    prices = np.random.default_rng(0).integers(200, 3000, 60)
    frame = pd.DataFrame({"price": [f"{p:,}".replace(",", ".") for p in prices]})
    frame = frame.assign(width=[f"{i % 7},5" for i in range(60)], label=["a", "b"] * 30)
    why = audit(frame, "label").columns.set_index("column")["why"]
    assert f"from {prices.min()} to {prices.max()}" in why["price"]


@pytest.mark.filterwarnings("ignore:Classes with")
def test_labels_that_may_be_slips_are_named():
    labels = ["Adelie"] * 20 + ["Adleie"] + ["1"] * 10 + ["1.0"] * 9
    frame = pd.DataFrame({"x": np.random.default_rng(0).random(40), "label": labels})
    notes = " ".join(audit(frame, "label").notes)
    assert "'Adleie' (a typo for 'Adelie'?)" in notes
    assert "Merged label spellings: '1' = '1.0'" in notes
