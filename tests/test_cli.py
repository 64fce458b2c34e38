"""The command line, from a raw file to a corrected one."""

import html
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from labelaudit import audit
from labelaudit.cli import main
from labelaudit.terminal import progress_bar

PLANTED = [3, 50, 100]
AUDIT = ("audit", "data.csv", "--label", "kind")


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    classes = np.arange(150) % 3
    points = rng.normal(size=(150, 3)) + 8 * np.eye(3)[classes]
    frame = pd.DataFrame(points.round(3), columns=["x", "y", "z"])
    classes[PLANTED] = (classes[PLANTED] + 1) % 3
    frame = frame.assign(noise=rng.normal(size=150), kind=np.array(["01", "1", "NA"])[classes])
    frame.to_csv("data.csv", index=False)
    return frame


@pytest.fixture
def run(monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["labelaudit", *arguments])
        monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
        handler = signal.getsignal(signal.SIGTERM)
        with pytest.raises(SystemExit) as stopped:
            main()
        signal.signal(signal.SIGTERM, handler)
        return stopped.value.code, *capsys.readouterr()

    return call


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def printed(out):
    """The arguments of the commands that an audit offers."""
    return [shlex.split(line)[1:] for line in out.splitlines() if line.startswith("  labelaudit")]


def test_audit_review_apply_and_audit_again(run):
    code, out, _ = run(*AUDIT, "--sheet", "review.csv", "--top", "3", "--output", "rows.csv")
    assert code == 0
    assert "labelaudit apply data.csv review.csv --output data-fixed.csv" in out
    assert len(read("rows.csv")) == 150
    sheet = read("review.csv")
    assert sorted(map(int, sheet["row"])) == PLANTED
    sheet.assign(decision="accept").to_csv("review.csv", index=False)

    code, out, _ = run("apply", "data.csv", "review.csv", "--output", "fixed.csv", "--json")
    assert (code, json.loads(out)["relabelled"]) == (0, 3)
    assert read("fixed.csv")["kind"].tolist() == ["01", "1", "NA"] * 50
    assert read("fixed.changes.csv")["line"].tolist() == ["5", "52", "102"]

    _, out, _ = run("audit", "fixed.csv", "-l", "KIND", "--decisions", "review.csv", "--json")
    assert (json.loads(out)["trusted"], json.loads(out)["likely_wrong"]) == (3, 0)


@pytest.mark.parametrize(
    ("sep", "encoding", "title", "decimal"),
    [(";", "cp1252", "Relevé 2024\r\n\r\n", ","), ("\t", "utf-16", "", ".")],
)
def test_a_file_from_a_spreadsheet_gives_the_same_rows(run, frame, sep, encoding, title, decimal):
    text = frame.to_csv(index=False, sep=sep, decimal=decimal, lineterminator="\r\n")
    Path("saved.csv").write_bytes((title + text).encode(encoding))
    run(*AUDIT, "--output", "clean.csv")
    run("audit", "saved.csv", "--label", "kind", "--output", "rows.csv")
    pd.testing.assert_frame_equal(read("rows.csv"), read("clean.csv"))


def test_embeddings_take_the_place_of_the_columns(run, frame):
    np.save("points.npy", frame[["x", "y", "z"]].to_numpy())
    frame[["kind"]].to_csv("data.csv", index=False)
    run(*AUDIT, "--embeddings", "points.npy", "--sheet", "review.csv", "--top", "3")
    assert sorted(map(int, read("review.csv")["row"])) == PLANTED


def test_columns_roles_and_the_self_check(run):
    options = ("--ignore", "noise,Z", "--role", "x=number", "--self-check")
    summary = json.loads(run(*AUDIT, *options, "--json")[1])
    assert [column["column"] for column in summary["columns"] if column["used"]] == ["x", "y"]
    assert summary["self_check"]["recall"] > 0.8
    assert "planted errors" in run(*AUDIT, *options)[1]


def test_the_report_is_written(run):
    assert run(*AUDIT, "--report", "review.html")[0] == 0
    assert "la2-" in Path("review.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "code"),
    [
        (("--max-flagged", "2"), 1),
        (("--max-flagged", "10%"), 0),
        (("--max-likely-wrong", "0"), 1),
        (("--max-likely-wrong", "2%"), 0),
        (("--max-flagged", "50%", "--columns", "noise"), 3),
    ],
)
def test_exit_codes_for_data_checks(run, options, code):
    assert run(*AUDIT, *options)[0] == code


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("audit", "data.csv"), "--label"),
        (("audit", "absent.csv", "-l", "kind"), "does not exist"),
        (("audit", "data.csv", "-l", "knd"), "Did you mean 'kind'"),
        ((*AUDIT, "--role", "x=colour"), "--role takes"),
        ((*AUDIT, "--max-flagged", "0.05"), "a share such as"),
        ((*AUDIT, "--embeddings", "data.csv"), "numpy.save"),
        ((*AUDIT, "--header", "1", "--no-header"), "not both"),
        ((*AUDIT, "--top", "5"), "--top needs --sheet"),
        (("apply", "data.csv", "data.csv", "-o", "fixed.csv"), "not a review sheet"),
    ],
)
def test_errors_are_one_line(run, arguments, message):
    code, out, err = run(*arguments)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--output", "data.csv"), "would change the input"),
        (("--report", "data.csv"), "would change the input"),
        (("--output", "absent/rows.csv"), "no folder"),
        (("--output", "rows.docx"), "must end in"),
        (("--output", "a.csv", "--sheet", "a.csv"), "different paths"),
        (("--sheet", "review.xlsx"), 'pip install ".[excel]"'),
    ],
)
def test_outputs_are_checked_before_any_work(run, monkeypatch, options, message):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    assert message in run("audit", "data.csv", "--label", "no such column", *options)[2]
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


def test_an_interrupted_write_leaves_nothing(run, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    assert run(*AUDIT, "--output", "rows.csv")[0] == 130
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


def test_labels_cannot_steer_the_terminal(run, frame):
    frame.replace({"kind": {"NA": "\x1b]0;title\x07"}}).to_csv("data.csv", index=False)
    out = run(*AUDIT)[1]
    assert "title" in out
    assert "\x1b" not in out


def test_progress_is_drawn_only_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setenv("TERM", "xterm")
    for terminal in (False, True):
        monkeypatch.setattr("sys.stderr.isatty", partial(bool, terminal))
        with progress_bar(quiet=False) as progress:
            progress("Reading [data].csv", 0.5)
        assert ("Reading [data].csv" in capsys.readouterr().err) == terminal


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "labelaudit", "audit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "--label" in done.stdout
    assert "click" in loaded
    assert not loaded & {"numpy", "pandas", "sklearn", "rich"}


@pytest.mark.parametrize(("sep", "spelt"), [(":", ":"), ("\t", "tab")])
def test_the_page_and_the_terminal_repeat_the_reading_options(run, frame, sep, spelt):
    frame.to_csv("data.csv", index=False, sep=sep, encoding="cp949")
    reading = ("--encoding", "cp949", "--sep", sep)
    _, out, _ = run(*AUDIT, *reading, "--report", "page.html", "--sheet", "review.csv")
    shown = re.search('<pre id="command">(.*)</pre>', Path("page.html").read_text("utf-8"))[1]
    for command in (shlex.split(html.unescape(shown)), *printed(out)):
        assert f"--encoding cp949 --sep {spelt}" in " ".join(command)
    assert [run(*command)[0] for command in printed(out)] == [0, 0]


@pytest.mark.parametrize(
    ("header", "label", "title"),
    [("--no-header", "column 5", ""), ("--header=2", "kind", "a,b,c,d,kind\n")],
)
def test_the_header_is_named_once(run, frame, header, label, title):
    Path("data.csv").write_text(title + frame.to_csv(index=False, header=bool(title)))
    out = run("audit", "data.csv", "-l", label, header, "--sheet", "review.csv")[1]
    fill("review.csv", "accept")
    assert [run(*command)[0] for command in printed(out)] == [0, 0]
    assert read("data-fixed.changes.csv")["row"].astype(int).item() in PLANTED


def fill(path, *decisions):
    sheet = read(path)
    sheet.loc[: len(decisions) - 1, "decision"] = decisions
    sheet.to_csv(path, index=False)
    return sheet[: len(decisions)]


@pytest.mark.parametrize("options", [(), ("--embeddings", "points.npy")])
def test_three_rounds_by_the_printed_commands_lose_nothing(run, frame, options):
    np.save("points.npy", frame[["x", "y", "z"]].to_numpy())
    Path("my data").mkdir()
    frame.assign(id=range(150)).to_csv("my data/raw.csv", index=False)
    audit = ["audit", "my data/raw.csv", "-l", "kind", "--ignore", "noise,z", *options]
    audit += ["--sheet", "review.csv", "--top", "5", "--month-first", "--force"]
    expected, seen = dict(enumerate(frame["kind"])), set()
    for sheet in ("review.csv", "review-2.csv", "review-3.csv"):
        code, out, _ = run(*audit)
        assert code == 0
        assert seen.isdisjoint(read(sheet)["id"]) and "noise" not in read(sheet)
        decided = fill(sheet, "accept", "drop", "keep")
        seen |= set(decided["id"])
        expected[int(decided["id"][0])] = decided["suggested_label"][0]
        del expected[int(decided["id"][1])]
        apply, audit = printed(out)
        assert "--month-first" in audit and "--force" not in audit
        assert run(*apply)[0] == 0
        fixed = read(apply[apply.index("--output") + 1])
        assert dict(zip(map(int, fixed["id"]), fixed["kind"], strict=True)) == expected


def test_a_second_review_of_the_original_does_not_erase_the_first(run):
    def review(sheet, *decisions, options=()):
        out = run(*AUDIT, "--sheet", sheet, "--top", "3", *options)[1]
        fill(sheet, *decisions)
        return printed(out)[0]

    assert run(*review("first.csv", "accept"))[0] == 0
    first = Path("data-fixed.csv").read_bytes()
    alone = review("alone.csv", "", "drop")
    code, _, err = run(*alone)
    assert (code, Path("data-fixed.csv").read_bytes()) == (2, first)
    assert "holds corrections" in err and "--force" in err
    assert run(*review("next.csv", "drop", options=("--decisions", "first.csv")))[0] == 0
    assert sorted(read("data-fixed.changes.csv")["decision"]) == ["accept", "drop"]
    assert run(*alone, "--force")[0] == 0
    assert read("data-fixed.changes.csv")["decision"].tolist() == ["drop"]


@pytest.mark.parametrize("option", ["--output", "--sheet", "--report"])
@pytest.mark.parametrize("name", ["review.csv", "fixed.csv", "fixed.changes.csv", "broken.xlsx"])
def test_an_audit_replaces_earlier_work_only_by_force(run, option, name):
    run(*AUDIT, "--sheet", "review.csv")
    fill("review.csv", "accept")
    run("apply", "data.csv", "review.csv", "-o", "fixed.csv")
    Path("broken.xlsx").write_bytes(b"PK, cut short")
    before = Path(name).read_bytes()
    code, _, err = run(*AUDIT, option, name)
    assert (code, "--force" in err, Path(name).read_bytes()) == (2, True, before)
    assert run(*AUDIT, option, name, "--force")[0] == 0
    assert Path(name).read_bytes() != before


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "jsonl"])
def test_the_same_commands_can_be_run_twice(run, suffix):
    audit = (*AUDIT, "--output", f"rows.{suffix}", "--report", "page.html", "--sheet", "review.csv")
    assert [run(*audit)[0] for _ in range(2)] == [0, 0]
    fill("review.csv", "accept", "drop", "label:=x")
    apply = ("apply", "data.csv", "review.csv", "-o", "fixed.csv", "--log", f"log.{suffix}")
    assert [run(*apply)[0] for _ in range(2)] == [0, 0]


def test_the_sheet_has_semicolons_on_a_computer_with_decimal_commas(run, monkeypatch):
    monkeypatch.setattr("locale.localeconv", lambda: {"decimal_point": ","})
    run(*AUDIT, "--sheet", "review.csv")
    assert pd.read_csv("review.csv", sep=";", decimal=",")["suspicion"].dtype == float


@pytest.mark.parametrize("form", ["numbers", "text", "absent class", "named"])
def test_probabilities_for_the_classes_0_to_10(run, form):
    rng = np.random.default_rng(0)
    true = np.arange(330) % 11
    true[true == 4] = 5 if form in ("absent class", "named") else 4
    given = np.where(np.isin(np.arange(330), PLANTED), 10, true)
    pd.DataFrame({"x": rng.normal(size=330), "kind": given}).to_csv("data.csv", index=False)
    scores = np.exp(5 * np.eye(11)[true] + rng.normal(size=(330, 11)))
    probabilities = pd.DataFrame(scores / scores.sum(axis=1, keepdims=True))
    order = sorted(range(11), key=str if form == "text" else int)
    np.save("p.npy", probabilities[order].to_numpy())
    probabilities.iloc[:, ::-1].to_csv("p.csv")
    path = "p.csv" if form == "named" else "p.npy"
    assert run(*AUDIT, "--pred-probs", path, "--sheet", "review.csv", "--top", "3")[0] == 0
    assert sorted(map(int, read("review.csv")["row"])) == PLANTED


def test_a_reference_gives_copies_a_limit_and_a_next_round(run, frame):
    frame.iloc[50:].to_csv("train.csv", index=False)
    frame.iloc[:55].assign(split="test").to_csv("test.csv", index=False)
    against = ("audit", "test.csv", "-l", "kind", "--reference", "train.csv", "--ignore", "split")
    code, out, err = run(*against, "--max-copies", "4", "--duplicates", "d.csv", "--sheet", "s.csv")
    assert code == 1 and "5 rows repeat a row of the reference; the limit is 4" in err
    assert "100 rows of train.csv" in out and "--reference train.csv" in out
    assert pd.read_csv("d.csv")["reference_position"].tolist() == [0, 1, 2, 3, 4]
    code, out, _ = run(*against, "--max-copies", "10%", "--json")
    assert code == 0 and json.loads(out)["reference"]["copies"] == 5
    before = Path("train.csv").read_bytes()
    assert run(*against, "--output", "train.csv", "--force")[0] == 2
    assert Path("train.csv").read_bytes() == before


def test_without_a_reference_the_limit_counts_repeats(run, frame):
    frame.iloc[[*range(150), 9, 9]].to_csv("data.csv", index=False)
    code, _, err = run(*AUDIT, "--max-copies", "1")
    assert code == 1 and "2 rows repeat an earlier row" in err


def modules_loaded_by(*arguments, folder):
    program = (
        "import sys; from labelaudit.cli import cli; "
        "cli(sys.argv[1:], standalone_mode=False); "
        "print(*sys.modules, file=sys.stderr)"
    )
    command = [sys.executable, "-c", program, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=True)
    return done.stdout, set(done.stderr.decode().split())


def test_a_plain_audit_loads_no_library_that_it_does_not_need(tmp_path):
    """scikit-learn loads a subpackage when it is first used, as in `sklearn.neighbors.X`."""
    load_iris(as_frame=True).frame.to_csv(tmp_path / "iris.csv", index=False)
    out, loaded = modules_loaded_by("audit", "iris.csv", "-l", "target", folder=tmp_path)
    unneeded = {"torch", "PIL", "faiss", "dask", "sklearn.metrics", "sklearn.neighbors"}
    assert b"Finding" in out
    assert "sklearn" in loaded and unneeded.isdisjoint(loaded)


@pytest.mark.parametrize("label", ["target", "petal length (cm)"])
def test_applying_decisions_does_not_load_scikit_learn(tmp_path, label):
    """Importing it would take longer than all the rest."""
    load_iris(as_frame=True).frame.to_csv(data := tmp_path / "iris.csv", index=False)
    sheet = audit(data, label).review_sheet(3).assign(decision="accept")
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    _, loaded = modules_loaded_by(
        "apply", data, "sheet.csv", "--output", "new.csv", folder=tmp_path
    )
    assert (tmp_path / "new.csv").exists() and "sklearn" not in loaded
