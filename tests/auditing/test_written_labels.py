"""Numbers and tags are read as a table writes them, and written back the same way."""

import re
from dataclasses import replace
from datetime import time
from decimal import Decimal
from itertools import compress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelaudit import audit
from labelaudit.encoding.label_reading import LabelCells
from labelaudit.io.source import open_table
from labelaudit.report.number_data import _typing
from labelaudit.review.keys import row_keys
from labelaudit.review.typed_values import TypedNumbers
from labelaudit.targets.classes.class_target import ClassTarget
from labelaudit.targets.tags.tag_form import TagForm


def prices(write):
    """Row 5 is about ten times too large, and should be 8338.137."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0.3, 9, 200).round(2)
    x[5] = 8.34
    y = 1000 * x + 20 * rng.normal(size=200)
    y[5] = 83381.37
    return pd.DataFrame({"x": x, "y": list(map(write, y))})


def decide(result, decision, **options):
    return result.apply(result.review_sheet(1).assign(decision=decision), **options)


def german(number):
    return f"{number:,.0f}".replace(",", ".")


@pytest.mark.parametrize(
    ("cell", "tags"),
    [
        ("['a b' \"it's\"\n 'c, d']", ["a b", "it's", "c, d"]),
        ("[ 1 10 -2]", [1, 10, -2]),
        ("[np.str_('a'), np.str_('np.b(')]", ["a", "np.b("]),
        ("('a',)", ["a"]),
        ("{'b', 'a'}", ["a", "b"]),
    ],
)
def test_collections_saved_as_text(cell, tags):
    form = TagForm.of([cell, cell, "NA"])
    assert form.split(cell) == form.split(form.join(tags)) == tags


def test_other_columns_show_that_a_point_marks_thousands(tmp_path):
    prices(german).to_csv(tmp_path / "data.csv", sep=";", decimal=",", index=False)
    result = audit(tmp_path / "data.csv", "y")
    assert result.flagged["position"].tolist() == [5]
    for decision, written in [("accept", "8.338"), ("8.400", "8.400"), ("8400", "8.400")]:
        assert decide(result, decision).changes["new_label"].tolist() == [written]


def test_a_point_that_nothing_explains_is_refused():
    with pytest.raises(ValueError, match="thousands or decimals"):
        audit(prices(german), "y")


@pytest.mark.parametrize(
    ("write", "accepted", "typed"),
    [
        ("${:,.2f}".format, "$8,338.14", "$1,234.50"),
        ("{:.4E}".format, "8.3381E+03", "1.2345E+03"),
        (lambda y: f"{y:,.1f} kg".replace(",", " "), "8 338.1 kg", "1 234.5 kg"),
    ],
)
def test_corrections_are_written_like_the_other_numbers(write, accepted, typed):
    result = audit(prices(write), "y")
    assert decide(result, "accept").table["y"][5] == accepted
    assert decide(result, "1234.5").table["y"][5] == typed


@pytest.mark.parametrize("library", ["file", "pyarrow", "polars"])
def test_a_decimal_column_refuses_what_it_would_round(tmp_path, library):
    path, fixed = tmp_path / "data.parquet", tmp_path / "fixed.parquet"
    prices(lambda y: Decimal(f"{y:.1f}")).to_parquet(path)
    if library == "pyarrow":
        path = pytest.importorskip("pyarrow.parquet").read_table(path)
    elif library == "polars":
        path = pytest.importorskip("polars").read_parquet(path)
    result, output = audit(path, "y"), fixed if library == "file" else None
    with pytest.raises(ValueError, match=r"row 0: .* has 1 decimal, and cannot hold"):
        decide(result, "12.55", output=output)
    table, changes = decide(result, "accept", output=output)
    stored = pd.read_parquet(table) if output else table.to_pandas()
    assert stored["y"][5] == changes["new_label"][0] == Decimal("8338.1")


def clock(y, width=1):
    return f"{int(y // 600):0{width}}:{int(y // 10 % 60):02}"


def lakhs(y):
    return re.sub(r"\B(?=(\d\d)*\d{3}$)", ",", f"{abs(y) * 100:.0f}")


def magnitudes(y):
    size = abs(y) * 100
    return f"{size / 1e6:.1f}M" if size >= 1e6 else f"{max(size // 100 / 10, 1):.1f}k"


SPELLINGS = [
    *(spec.format for spec in ["{:.2f}", "{:+.1f}", "{:,.0f}", "{:+09.2f}", "{:.3e}"]),
    *(spec.format for spec in ["${:,.2f}", "{:.1f}%", "{:.1f} °C", "EUR {:.2f}"]),
    lambda y: f"(${-y:,.2f})" if y < 0 else f"${y:,.2f}",
    lambda y: f"{y:.1f}".replace("-", "−"),
    lambda y: f"{y:,.2f} €".translate(str.maketrans(",.", ".,")),
    lambda y: f"{y:,.2f}".replace(",", "'"),
    lambda y: f"{y / 1e5:.4f}".replace("0.", ".", 1),
    lambda y: "-" * (y < 0) + clock(abs(y)),
    lambda y: clock(abs(y), 2),
    lambda y: f"{clock(abs(y))}:{int(abs(y) % 10 * 6):02}",
    lambda y: f"{clock(abs(y))}.{int(abs(y) % 10 * 100):03}",
    lambda y: f"{clock(abs(y), 2)}:{int(abs(y) % 10 * 6):02},{int(abs(y) * 7 % 10)}",
    lakhs,
    magnitudes,
]


@pytest.mark.parametrize("write", SPELLINGS)
@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.floats(10, 90_000), st.sampled_from([1, -1]))
def test_every_spelling_is_written_as_it_is_read(write, size, sign):
    column = [write(s * y) for y in np.geomspace(11, 80_000, 60).tolist() for s in (1, -1)]
    cells = LabelCells("y", ClassTarget.parse(column, len(column)), None, lambda: ".")
    form, text = cells.number_form(cells.values), write(sign * size)
    number = cells.style.read_cell(text)
    assert replace(form, cells={}).cell(number) == text
    assert TypedNumbers(cells).read(text, new=False) == text
    assert re.fullmatch(_typing(form)["pattern"], text, re.IGNORECASE)
    suggestion = form.rounded(np.array([number * 1.0123]))[0]
    assert cells.style.read_cell(form.cell(suggestion)) == pytest.approx(suggestion, rel=1e-12)


def test_a_stored_suggestion_is_applied_as_its_key_spells_it():
    result = audit(prices("{:+.1f}".format), "y")
    keys = row_keys(open_table(prices("{:+.1f}".format)), "y", [5], ["8338.1"], "number")
    sheet = result.review_sheet(1).assign(key=keys, suggested_label="8338.1", decision="accept")
    assert result.apply(sheet).table["y"][5] == "8338.1"


def test_times_in_minutes_go_on_past_the_hour():
    def written(seconds):
        hours, rest = divmod(int(seconds), 3600)
        return (
            f"{hours}:{rest // 60:02}:{rest % 60:02}" if hours else f"{rest // 60}:{rest % 60:02}"
        )

    rng = np.random.default_rng(0)
    pace = rng.uniform(260, 440, 400)
    seconds = 10 * pace + rng.normal(0, 20, 400)
    pace[5], seconds[5] = 420, 2700
    result = audit(pd.DataFrame({"pace": pace, "y": list(map(written, seconds))}), "y")
    assert result.top(1)["given_label"].tolist() == ["45:00"]
    assert len(result.flagged) <= 3
    assert re.fullmatch(r"1:(09|10):\d\d", decide(result, "accept").table["y"][5])
    assert decide(result, "1:10:02").table["y"][5] == "1:10:02"
    assert decide(result, "59:02").table["y"][5] == "59:02"


def test_times_stay_times(tmp_path):
    prices(clock).to_csv(tmp_path / "data.csv", index=False)
    result = audit(tmp_path / "data.csv", "y")
    assert result.top(1)["given_label"].tolist() == ["138:58"]
    assert re.match(r"expected 13:\d\d \(", result.top(1)["reason"].iloc[0])
    for decision, written in [("accept", "13:54"), ("02:30:00", "2:30"), ("2:30:15", "2:30:15")]:
        assert decide(result, decision).table["y"][5] == written
    with pytest.raises(ValueError, match="times such as 2:30"):
        decide(result, "2.30")


@pytest.mark.parametrize("dtype", ["float16", "float32", "Float32", "float32[pyarrow]"])
@pytest.mark.parametrize("decision", ["accept", "8.3"])
def test_a_second_round_finds_narrow_floats_applied(dtype, decision, tmp_path):
    result = audit(prices(lambda y: round(y / 1000, 2)).astype({"y": dtype}), "y")
    sheet = result.review_sheet(1).assign(decision=decision)
    fixed, _ = result.apply(sheet, log=tmp_path / "log.csv")
    assert fixed["y"].dtype == dtype
    assert (tmp_path / "log.csv").read_text().strip().endswith((",8.338", ",8.34", ",8.3"))
    again = audit(fixed, "y", decisions=sheet)
    assert "applied" not in str(again)
    assert decide(again, "keep").changes.empty


@pytest.mark.parametrize("dtype", ["int16", "Int16", "uint16", "float16"])
def test_a_number_beyond_the_type_is_refused_with_its_line(dtype, tmp_path):
    result = audit(prices(lambda y: int(y / 10)).astype({"y": dtype}), "y")
    result.review_sheet(1).assign(decision="70000").to_csv(tmp_path / "sheet.csv", index=False)
    with pytest.raises(ValueError, match=r"sheet.csv, line 2: .*cannot hold '70000'"):
        result.apply(tmp_path / "sheet.csv")


@pytest.mark.parametrize("shown", ["0.0%", '0.0"%"', "General"])
def test_a_percentage_can_be_typed_where_the_worksheet_shows_them(shown, tmp_path):
    with pd.ExcelWriter(tmp_path / "data.xlsx") as writer:
        prices(lambda y: round(y / 1e4, 3)).to_excel(writer, index=False)
        for cell in writer.book.active["B"]:
            cell.number_format = shown
    result = audit(tmp_path / "data.xlsx", "y")
    if shown == "0.0%":
        assert decide(result, "83.4%").table["y"][5] == 0.834
    else:
        with pytest.raises(ValueError, match="or a number"):
            decide(result, "83.4%")


def tagged(write, names=("a", "b c", "d")):
    """Row 0 has the first tag, and should have all three."""
    X = np.random.default_rng(0).normal(size=(300, 3))
    tags = [list(compress(names, row > 0)) for row in X]
    X[0], tags[0] = 2, [names[0]]
    return pd.DataFrame(X, columns=["x", "y", "z"]).assign(tags=list(map(write, tags)))


@pytest.mark.parametrize(
    "write",
    [
        lambda tags: "".join(f"{tag};" for tag in tags),
        lambda tags: "|".join(["", *tags, ""]) if tags else "",
        lambda tags: "{" + ",".join(f'"{tag}"' if " " in tag else tag for tag in tags) + "}",
        lambda tags: f"[{', '.join(tags)}]",
        lambda tags: "|".join(f"[{tag}]" for tag in tags),
        *(set, frozenset, tuple),
    ],
)
def test_tags_come_back_in_their_form(write, tmp_path):
    result, whole = audit(tagged(write), "tags"), write(["a", "b c", "d"])
    assert result.top(1)["suggested_label"].tolist() == [whole]
    sheet = result.review_sheet(1).assign(decision="accept")
    fixed, _ = result.apply(sheet, log=tmp_path / "log.csv")
    assert (fixed["tags"][0], type(fixed["tags"][0])) == (whole, type(whole))
    assert decide(audit(fixed, "tags", decisions=sheet), "keep").changes.empty
    assert decide(result, "none").table["tags"][0] == write([])


def test_names_in_brackets_stay_classes():
    assert audit(tagged(lambda tags: f"[size {len(tags)}]"), "tags").kind == "class"


def test_single_tags_may_stand_beside_lists(tmp_path):
    path = tmp_path / "data.jsonl"
    tagged(lambda tags: tags[0] if len(tags) == 1 else tags).to_json(
        path, orient="records", lines=True
    )
    decide(audit(path, "tags"), "accept", output=tmp_path / "fixed.jsonl")
    assert pd.read_json(tmp_path / "fixed.jsonl", lines=True)["tags"][0] == ["a", "b c", "d"]


@pytest.mark.parametrize("write", ["|".join, list])
def test_none_needs_a_prefix_beside_a_tag_of_that_name(write):
    result = audit(tagged(write, ("a", "b", "None")), "tags")
    with pytest.raises(ValueError, match="Write action:none or label:none"):
        decide(result, "none")
    assert decide(result, "action:none").table["tags"][0] == write([])
    assert decide(result, "label:none").table["tags"][0] == write(["None"])


def r_vector(tags):
    quoted = ", ".join(f'"{tag}"' for tag in tags)
    return f"c({quoted})" if len(tags) > 1 else quoted or "character(0)"


@pytest.mark.parametrize(
    "write", [*(mark.join for mark in [" ", "/", " + ", "\n", "\r\n", "、", "||"]), r_vector]
)
def test_other_separators_are_found_and_kept(write):
    X = np.random.default_rng(0).normal(size=(300, 4))
    tags = [list(compress("abcd", row > 0)) for row in X]
    X[0], tags[0] = 2, ["a"]
    result = audit(pd.DataFrame(X).assign(tags=list(map(write, tags))), "tags")
    assert result.kind == "tags"
    assert decide(result, "accept").table["tags"][0] == write(list("abcd"))
    for typed in ("a, c", write(["a", "c"])):
        assert decide(result, typed).table["tags"][0] == write(["a", "c"])


@pytest.mark.parametrize(
    "names",
    [
        ["blue", "green", "blue green", "green blue"],
        [f"{size} {thing}" for size in ("small", "big", "huge") for thing in "abcde"],
        [f"{a} and {b}" for a in "abcd" for b in "abcd" if a != b],
        [
            f"{rank}{field}{job}"
            for rank in ("", "senior ", "lead ")
            for field in ("", "test ", "game ")
            for job in ("engineer", "analyst")
        ],
        [f"{a}/{b}" for a in "abcd" for b in "abcd" if a != b],
    ],
)
def test_names_of_several_words_stay_classes(names):
    cells = LabelCells("y", ClassTarget.parse(names, len(names)))
    assert cells.kind(lambda *_, **__: None) == "class"


def test_times_with_leading_zeros_are_no_codes():
    result = audit(prices(lambda y: clock(y, 2)), "y")
    assert decide(result, "7:05").table["y"][5] == "07:05"
    with pytest.raises(ValueError, match="have no decimals"):
        decide(result, "7:05.5")


def test_a_time_is_not_written_among_plain_numbers():
    with pytest.raises(ValueError, match="'0:45:00' is a time"):
        decide(audit(prices(float), "y"), "0:45:00")


@pytest.mark.parametrize("kind", ["auto", "number"])
def test_times_of_day_are_refused_by_name(kind):
    with pytest.raises(ValueError, match="times of day"):
        audit(prices(lambda y: time(int(y // 600) % 24, int(y // 10 % 60))), "y", kind=kind)


@pytest.mark.parametrize(
    "write",
    [
        lambda y: "35+" if y > 7000 else f"{y / 200:.0f}",
        lambda y: "<9" if y < 1800 else f"{y / 200:.1f}",
        lambda y: f"{y / 200:.0f}/100",
        lambda y: f"{y // 2400:.0f}'{y // 200 % 12:.0f}\"",
    ],
)
def test_measurements_that_cannot_be_read_are_not_taken_for_classes(write):
    with pytest.raises(ValueError, match="looks like a measurement"):
        audit(prices(write), "y")


def test_codes_with_digits_stay_classes():
    rng = np.random.default_rng(0)
    ids = np.arange(600) % 30
    frame = pd.DataFrame(3 * rng.normal(size=(30, 6))[ids] + rng.normal(size=(600, 6)))
    assert audit(frame.assign(y=[f"{n // 5}-{n % 5}" for n in ids]), "y").kind == "class"
