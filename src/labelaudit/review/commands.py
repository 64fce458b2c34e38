"""The commands that follow an audit, ready to paste: apply the decisions, and audit again."""

import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from labelaudit.io.atomic import StrPath
from labelaudit.io.compression import format_suffix

# What sh, cmd and PowerShell all take as it is, and what all take between double quotes.
BARE = re.compile(r"[\w./=+:-]+")
QUOTABLE = re.compile(r'[^"$`\\!\n]*')


def apply_words(
    source: Path, decisions: StrPath, earlier: Iterable[Path], read_options: Mapping[str, Any]
) -> list[str]:
    """The command that applies `decisions`, and the `earlier` ones that the audit was given."""
    words = ["labelaudit", "apply", path_word(source), path_word(decisions)]
    for path in earlier:
        words += ["--earlier", path_word(path)]
    words += ["--output", path_word(corrected_name(source))]
    return words + reading_words(read_options)


def reading_words(read_options: Mapping[str, Any]) -> list[str]:
    """The options that say how a file is read."""
    words = []
    for name, value in read_options.items():
        option = "worksheet" if name == "sheet" else name
        words += [f"--no-{option}"] if value is False else [f"--{option}", value_word(value)]
    return words


def decision_words(paths: Iterable[StrPath]) -> list[str]:
    """The options that give an audit the decisions of all rounds so far."""
    return [word for path in paths for word in ("--decisions", path_word(path))]


def value_word(value: Any) -> str:
    """An option's value as the command line takes it."""
    if isinstance(value, Path):
        return path_word(value)
    return "tab" if value == "\t" else str(value)  # a shell takes a pasted tab for a key press


def corrected_name(source: Path) -> Path:
    """data.csv gives data-fixed.csv, which gives data-fixed-2.csv."""
    stem, suffix = _split(source)
    name = (_next(stem) if re.search(r"-fixed(-\d+)?$", stem) else f"{stem}-fixed") + suffix
    # A folder's copy cannot be within it.
    return (
        source.resolve().with_name(name)
        if Path.cwd().is_relative_to(source.resolve())
        else Path(name)
    )


def unused_name(path: Path) -> Path:
    """review.csv gives review-2.csv, or the first after it that does not exist."""
    stem, suffix = _split(path)
    while path.with_name((stem := _next(stem)) + suffix).exists():
        pass
    return path.with_name(stem + suffix)


def path_word(path: StrPath) -> str:
    """A path from the working folder if it lies there, with slashes that every shell takes."""
    whole = Path(path).absolute()
    text = (whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole).as_posix()
    return f"./{text}" if text.startswith("-") else text


def command_line(words: Sequence[str]) -> str:
    """Words quoted for every system if that is possible, as a page may be opened on another."""
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    if BARE.fullmatch(word):
        return word
    if QUOTABLE.fullmatch(word) or sys.platform == "win32":
        return '"' + word.replace('"', '""') + '"'
    return shlex.quote(word)


def _split(path: Path) -> tuple[str, str]:
    """A name's stem and its extension, which is .csv.gz for a compressed file."""
    whole = path.absolute()
    suffix = format_suffix(whole)
    return whole.name.removesuffix(suffix), suffix


def _next(stem: str) -> str:
    numbered = re.fullmatch(r"(.*)-([1-9]\d?)", stem)
    return f"{numbered[1]}-{int(numbered[2]) + 1}" if numbered else f"{stem}-2"
