"""What the command line reads from and writes to a terminal."""

import locale
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from typing import Any, NamedTuple

import click

# Cells and names come from the data, and must not be able to steer the terminal.
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Limit(NamedTuple):
    """A number of rows, or a percentage of them."""

    text: str

    def __str__(self) -> str:
        return self.text

    def of(self, n_rows: int) -> Fraction:
        number = Fraction(self.text.removesuffix("%"))
        return number * n_rows / 100 if self.text.endswith("%") else number


class Share(click.ParamType):
    name = "N|P%"

    def convert(self, value: Any, param: Any, ctx: Any) -> Limit:
        if not re.fullmatch(r"\d+|\d*\.?\d+%", value):
            self.fail(f"{value!r} is not a count such as 20 or a share such as 2.5%.", param, ctx)
        return Limit(value)


def listed(table: Any, values: Iterable[str]) -> list[str]:
    """The columns named by an option that may be repeated, or hold a list with commas."""
    groups = ([value] if value in table.columns else value.split(",") for value in values)
    return [name for group in groups for name in group]


def option_words(option: click.Parameter, value: Any, spell: Callable[[Any], str]) -> list[str]:
    """The words that give an option this value."""
    if getattr(option, "is_flag", False):
        return (option.opts if value else option.secondary_opts)[:1]
    values = value if option.multiple else [value]
    return [word for each in values for word in (option.opts[0], spell(each))]


def local_separator() -> str | None:
    """Where numbers have a decimal comma, Excel splits a CSV file at semicolons."""
    before = locale.setlocale(locale.LC_NUMERIC)
    try:
        with suppress(locale.Error):
            locale.setlocale(locale.LC_NUMERIC, "")
        return ";" if locale.localeconv()["decimal_point"] == "," else None
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)


def say(text: str, *, error: bool = False) -> None:
    """Print text, whatever the terminal's encoding can show of it."""
    encoding = getattr(sys.stderr if error else sys.stdout, "encoding", None) or "utf-8"
    click.echo(CONTROL.sub("?", text).encode(encoding, "replace").decode(encoding), err=error)


def describe(error: Exception) -> str:
    """An error in one line."""
    if isinstance(error, click.ClickException):
        text = error.format_message()
    elif isinstance(error, MemoryError):
        text = f"Out of memory. {error}"
    elif isinstance(error, OSError) and error.strerror:
        text = f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    elif isinstance(error, ValueError | TypeError | ImportError | OSError):
        text = str(error)
    else:
        text = f"unexpected {type(error).__name__}: {error}"
    return " ".join(line.strip() for line in text.splitlines())


@contextmanager
def warnings_as_lines() -> Iterator[None]:
    """Show warnings without the source line that raised them."""

    def show(message: Any, *_: Any, **__: Any) -> None:
        say(f"Warning: {' '.join(str(message).split())}", error=True)

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield


@contextmanager
def progress_bar(quiet: bool) -> Iterator[Callable[[str, float | None], None]]:
    """Yield a progress hook. It draws on standard error if that is a terminal, and clears up."""
    if quiet or not sys.stderr.isatty():
        yield lambda stage, share: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    bar = Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True), transient=True)

    def update(stage: str, share: float | None) -> None:
        stage = CONTROL.sub("?", stage)
        if not bar.tasks or bar.tasks[0].description != stage:
            for task in bar.task_ids:
                bar.remove_task(task)
            bar.add_task(stage, total=None)
        if share is not None:
            bar.update(bar.task_ids[0], total=1, completed=share)

    with bar:
        yield update
