"""Outputs on Windows, whose locks and permissions are imitated here."""

import sys
from pathlib import Path

import pytest

from labelaudit.io.atomic import atomic_path, check_output


def refuse(*args, **options):
    raise PermissionError(13, "The process cannot access the file")


def test_a_locked_output_is_refused_before_any_work(tmp_path, monkeypatch):
    (tmp_path / "out.csv").write_text("old")
    monkeypatch.setattr(Path, "open", refuse)
    with pytest.raises(PermissionError, match=r"out\.csv: it is locked"):
        check_output(tmp_path / "out.csv")


def test_an_output_that_is_locked_meanwhile_is_named_and_kept(tmp_path, monkeypatch):
    path = tmp_path / "out.csv"
    path.write_text("old")
    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(PermissionError, match=r"out\.csv: it is locked"), atomic_path(path) as new:
        new.write_text("new")
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
def test_the_scratch_folder_is_private_except_on_windows(tmp_path, monkeypatch):
    (tmp_path / "ordinary").mkdir()
    ordinary = (tmp_path / "ordinary").stat().st_mode
    for platform, mode in [("linux", ordinary & ~0o077), ("win32", ordinary)]:
        monkeypatch.setattr(sys, "platform", platform)
        with atomic_path(tmp_path / "out.csv") as draft:
            draft.touch()
            assert draft.parent.stat().st_mode == mode
