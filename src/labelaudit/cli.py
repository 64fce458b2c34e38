"""The command line: arguments, messages and exit codes.

The rest of the package is imported inside the commands, so that `--help` answers at once.
"""

import gc
import json
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click

from labelaudit import __version__
from labelaudit.terminal import (
    Share,
    describe,
    listed,
    local_separator,
    option_words,
    progress_bar,
    say,
    warnings_as_lines,
)

TOO_MANY_FLAGS, FAILED, NOT_CHECKABLE, INTERRUPTED = 1, 2, 3, 130
ROLES = ("number", "category", "date", "text", "embedding")

# The files about annotators, each with a column by which an earlier one is known.
ANSWER_OUTPUTS = {"consensus": "confidence", "annotators": "confusions", "ask_again": "next_answer"}

SOURCE = click.Path(exists=True, path_type=Path)
TARGET = click.Path(path_type=Path)


def main() -> None:
    """Run a command, and turn any failure into one line and an exit code."""
    # Leave by an exception, so that half-written files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with warnings_as_lines():
            code = cli.main(prog_name="labelaudit", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        say(error.format_message())
        code = 0
    except click.Abort:
        say("Interrupted.", error=True)
        code = INTERRUPTED
    except Exception as error:
        say(f"Error: {describe(error)}", error=True)
        code = FAILED
        sys.unraisablehook = lambda _: None  # abandoned writers fail again as they are freed
    sys.exit(code)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__)
def cli() -> None:
    """Find wrong labels in a table, review them, and write the corrected file.

    \b
      labelaudit audit data.csv --label species --sheet review.csv
      labelaudit apply data.csv review.csv --output fixed.csv
    """


def _common_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option("--quiet", "-q", is_flag=True, help="Show no progress."),
        click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON."),
        click.option("--force", is_flag=True, help="Replace files that hold earlier work."),
        click.option("--no-header", is_flag=True, help="FILE's columns are 'column 1' and so on."),
        click.option("--header", type=click.IntRange(1), metavar="N", help="The header's line."),
        click.option("--worksheet", metavar="NAME", help="The worksheet of an xlsx FILE."),
        click.option("--sep", metavar="CHAR", help="The separator, if it is not detected."),
        click.option("--encoding", metavar="NAME", help="The encoding, if it is not detected."),
    ):
        command = option(command)
    return command


@cli.command("audit")
@click.argument("file", type=SOURCE)
@click.option(
    "--label",
    "-l",
    required=True,
    multiple=True,
    metavar="COLUMN",
    help="The column of labels. Repeat it for a column for each annotator.",
)
@click.option("--annotator", metavar="COLUMN", help="Who gave each label.")
@click.option("--item", metavar="COLUMN", help="Rows with one value here answer the same item.")
@click.option("--consensus", type=TARGET, help="Write each item with its consensus label.")
@click.option("--annotators", type=TARGET, help="Write the result for every annotator.")
@click.option("--ask-again", type=TARGET, help="Write the items that need one more answer most.")
@click.option("--output", "-o", type=TARGET, help="Write the result for every row.")
@click.option("--sheet", type=TARGET, help="Write a review sheet (.csv, .tsv or .xlsx).")
@click.option("--report", type=TARGET, help="Write a review page (.html).")
@click.option("--top", type=click.IntRange(1), metavar="N", help="Review the worst N rows.")
@click.option(
    "--spot-check",
    type=click.IntRange(20, 10_000),
    metavar="N",
    help="Draw N rows to check, for an estimate of how many labels are wrong.",
)
@click.option("--images", metavar="COLUMN", help="Show this column's image files in the page.")
@click.option("--columns", multiple=True, metavar="A,B", help="Use only these columns.")
@click.option("--ignore", multiple=True, metavar="A,B", help="Leave these columns out.")
@click.option("--role", multiple=True, metavar="COLUMN=ROLE", help=f"One of {', '.join(ROLES)}.")
@click.option("--embeddings", type=SOURCE, help="Use this .npy matrix, a row for each row.")
@click.option("--pred-probs", type=SOURCE, help="Held-out probabilities: .npy, or a table.")
@click.option("--text-model", metavar="NAME", help="A sentence-embedding model for text.")
@click.option("--groups", metavar="COLUMN", help="Rows of a group do not vouch for each other.")
@click.option("--day-first/--month-first", default=None, help="How to read 01/02/2024.")
@click.option("--missing-labels", multiple=True, metavar="A,B", help="These labels mean none.")
@click.option("--exact-labels", is_flag=True, help="Keep 'Cat' and 'cat ' apart.")
@click.option("--decisions", multiple=True, type=SOURCE, help="Trust what a review confirmed.")
@click.option("--self-check", is_flag=True, help="Plant errors, and report how many are found.")
@click.option("--max-flagged", type=Share(), help="Exit with 1 if more rows are flagged.")
@click.option("--max-likely-wrong", type=Share(), help="The same, for rows likely to be wrong.")
@_common_options
def audit_command(file: Path, label: tuple[str, ...], **options: Any) -> int:
    """Find the rows of FILE whose label is probably wrong.

    FILE is CSV, TSV, xlsx, Parquet, JSON, or a folder of Parquet parts.
    """
    with _importing():
        _check_audit_targets(file, options)
    with progress_bar(options["quiet"]) as progress:
        progress("Starting", None)
        with _importing():
            from labelaudit.auditing.pipeline import audit
            from labelaudit.io.source import open_table

        table = open_table(file, expect=label[0], progress=progress, **_reading(options))
        if options["images"]:
            options["images"] = table.column(options["images"])
        result = audit(
            table, list(dict.fromkeys(label)), progress=progress, **_audit_options(table, options)
        )
        summary = result.summary()
        summary["written"] = _write_results(result, options, progress)
        if options["self_check"]:
            progress("Planting errors for the self-check", None)
            summary["self_check"] = result.self_check()
    if options["as_json"]:
        click.echo(json.dumps(summary, indent=2, default=str))
    else:
        say("\n\n".join([str(result), *_afterword(result, summary, options)]))
    return _verdict(result, summary, options)


@cli.command("apply")
@click.argument("file", type=SOURCE)
@click.argument("decisions", type=SOURCE, nargs=-1, required=True)
@click.option("--output", "-o", type=TARGET, required=True, help="Write the corrected copy here.")
@click.option("--earlier", multiple=True, type=SOURCE, help="Decisions of an earlier round.")
@click.option("--log", type=TARGET, help="Write the changes here.  [default: OUTPUT.changes.csv]")
@_common_options
def apply_command(file: Path, decisions: tuple[Path, ...], output: Path, **options: Any) -> int:
    """Write a copy of FILE with the DECISIONS of a review carried out.

    DECISIONS are edited review sheets, or downloads from the review page.
    """
    log = options["log"] or output.absolute().with_suffix(".changes.csv")
    with progress_bar(options["quiet"]) as progress:
        with _importing():
            from labelaudit.review.commands import command_line, decision_words
            from labelaudit.review.corrections import apply_decisions

        _, changes = apply_decisions(
            file,
            decisions,
            earlier=options["earlier"],
            output=output,
            log=log,
            force=options["force"],
            progress=progress,
            **_reading(options),
        )
    dropped = int((changes["decision"] == "drop").sum())
    counts = {"relabelled": len(changes) - dropped, "dropped": dropped}
    if options["as_json"]:
        click.echo(json.dumps({**counts, "output": str(output), "log": str(log)}, indent=2))
    else:
        say(f"Wrote {output}: {counts['relabelled']:,} relabelled, {dropped:,} dropped.")
        say(f"The changes are listed in {options['log'] or output.with_name(log.name)}.")
        reviewed = command_line(decision_words([*options["earlier"], *decisions]))
        say(f"So that reviewed rows do not come back, give the next audit {reviewed}")
    return 0


@contextmanager
def _importing() -> Iterator[None]:
    """Keep the garbage collector from searching modules, while they load and again at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _reading(options: dict[str, Any]) -> dict[str, Any]:
    if options["header"] and options["no_header"]:
        raise click.UsageError("Give --header or --no-header, not both.")
    return {
        "encoding": options["encoding"],
        "sep": options["sep"],
        "sheet": options["worksheet"],
        "header": False if options["no_header"] else options["header"],
    }


def _check_audit_targets(file: Path, options: dict[str, Any]) -> None:
    """Refuse now what would otherwise fail after the audit."""
    from labelaudit.core.extras import require
    from labelaudit.io.atomic import check_output
    from labelaudit.io.export import check_export
    from labelaudit.review.overwriting import (
        protect_other_than,
        protect_other_than_page,
        protect_other_than_results,
    )
    from labelaudit.review.sheets import check_sheet

    if options["top"] and not (options["sheet"] or options["report"] or options["ask_again"]):
        raise click.UsageError("--top needs --sheet or --report.")
    if options["spot_check"] and not (options["sheet"] or options["report"]):
        raise click.UsageError("--spot-check needs --sheet or --report.")
    if options["spot_check"] and options["top"] and options["sheet"]:
        raise click.UsageError("A sheet holds the --top rows or a --spot-check, not both.")
    if options["images"] and not options["report"]:
        raise click.UsageError("--images needs --report.")
    if options["images"]:
        require("PIL", "images", "Showing images")
    inputs = [file, options["embeddings"], options["pred_probs"], *options["decisions"]]
    checks: dict[str, Any] = {
        "output": check_export,
        "sheet": partial(check_sheet, force=options["force"]),
        "report": check_output,
        **dict.fromkeys(ANSWER_OUTPUTS, check_export),
    }
    targets = {name: options[name] for name in checks if options[name]}
    for name, path in targets.items():
        checks[name](path, inputs=inputs)
    if len({path.resolve() for path in targets.values()}) < len(targets):
        raise click.UsageError("--output, --sheet, --report and the like need different paths.")
    for name, column in ANSWER_OUTPUTS.items():
        if options[name] and not options["force"]:
            protect_other_than(options[name], column)
    for name, protect in (
        ("output", protect_other_than_results),
        ("report", protect_other_than_page),
    ):
        if options[name] and not options["force"]:
            protect(options[name])


def _audit_options(table: Any, options: dict[str, Any]) -> dict[str, Any]:
    roles = {}
    for pair in options["role"]:
        name, _, role = pair.rpartition("=")
        if not name or role.strip().lower() not in ROLES:
            raise click.UsageError(f"--role takes COLUMN={'|'.join(ROLES)}, not {pair!r}.")
        roles[table.column(name)] = role.strip().lower()
    return {
        "columns": listed(table, options["columns"]) or None,
        "ignore": listed(table, options["ignore"]),
        "roles": roles,
        "features": _load_matrix(options["embeddings"]),
        "pred_probs": _load_probabilities(options["pred_probs"]),
        "missing_labels": [name for names in options["missing_labels"] for name in names.split(",")]
        or None,
        "merge_labels": not options["exact_labels"],
        "decisions": list(options["decisions"]) or None,
        **{
            name: options[name]
            for name in ("text_model", "groups", "day_first", "annotator", "item")
        },
    }


def _load_matrix(path: Path | None) -> Any:
    from numpy.lib.format import open_memmap

    try:
        return open_memmap(path, mode="r") if path else None
    except ValueError:
        raise ValueError(f"{path} is not a matrix of numbers written by numpy.save.") from None


def _load_probabilities(path: Path | None) -> Any:
    """A matrix, or a table with a column named after each class."""
    from labelaudit.io.source import open_table

    if path is None or path.suffix.lower() == ".npy":
        return _load_matrix(path)
    table = open_table(path)
    frame = table.take(range(table.n_rows))
    frame = frame.drop(columns="column 1", errors="ignore")  # the index, as pandas saves it
    try:
        return frame.replace(",", ".", regex=True).astype(float)
    except ValueError as error:
        raise ValueError(f"{path} must hold only probabilities: {error}.") from None


def _write_results(result: Any, options: dict[str, Any], progress: Any) -> dict[str, str]:
    from labelaudit.io.export import write_frame

    shared = {"top": options["top"], "force": options["force"]}
    shared |= {"spot_check": options["spot_check"]} if options["spot_check"] else {}
    writers = {
        "consensus": lambda path: write_frame(result.training_table(), path),
        "annotators": lambda path: write_frame(result.annotators, path),
        "ask_again": lambda path: write_frame(result.ask_again(options["top"] or 100), path),
        "output": lambda path: write_frame(result.rows, path),
        "sheet": lambda path: result.write_sheet(path, sep=local_separator(), **shared),
        "report": lambda path: result.to_html(
            path, images=options["images"], next_audit=_next_audit(result, options), **shared
        ),
    }
    written = {name: str(options[name]) for name in writers if options[name]}
    for name, path in written.items():
        progress(f"Writing {path}", None)
        writers[name](path)
    return written


def _next_audit(result: Any, options: dict[str, Any]) -> list[str]:
    """This audit's command for the next round, to which that round's decisions are to be added."""
    from labelaudit.review.commands import (
        corrected_name,
        decision_words,
        path_word,
        reading_words,
        unused_name,
        value_word,
    )

    # Matrices and image paths go with the file as it is, and not with a copy that lacks rows.
    tied = any(options[name] for name in ("embeddings", "pred_probs", "images"))
    source = result.table.path if tied else corrected_name(result.table.path)
    words = ["labelaudit", "audit", path_word(source)]
    for name in getattr(result.table, "annotators", [result.label]):
        words += ["--label", name]
    fresh = {name: unused_name(options[name]) for name in ("sheet", "report") if options[name]}
    context = click.get_current_context()
    for option in context.command.params:
        name = str(option.name)
        given = context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE
        if given and name not in ("file", "label", "decisions", "force", "spot_check"):
            words += option_words(option, fresh.get(name, options[name]), value_word)
    table = result.table
    detected = {k: x for k, x in table.detected_options.items() if k not in table.read_options}
    return words + reading_words(detected) + decision_words(options["decisions"])


def _afterword(result: Any, summary: dict[str, Any], options: dict[str, Any]) -> list[str]:
    """Paragraphs on the self-check, the files written, and what to do next."""
    paragraphs = []
    if check := summary.get("self_check"):
        paragraphs.append(
            f"Self-check: {check['recall']:.0%} of {check['planted']:,} planted errors were "
            f"flagged; the ranking's average precision is {check['average_precision']:.2f}."
        )
    lines = [f"Wrote {path}" for path in summary["written"].values()]
    if options["sheet"]:
        from labelaudit.review.commands import apply_words, command_line, decision_words

        sheet, table = options["sheet"], result.table
        apply = apply_words(table.path, sheet, options["decisions"], table.options_for_copy)
        checking = bool(options["spot_check"])
        how = (
            "from the top (keep, drop or a label)"
            if checking
            else "(keep, accept, drop or a label)"
        )
        lines += [
            f"Fill in the sheet's decision column {how}, then:",
            f"  {command_line(apply)}",
            f"After that, to {'see the estimate and ' * checking}review more:",
            f"  {command_line(_next_audit(result, options) + decision_words([sheet]))}",
        ]
    elif summary["flagged"] and not options["report"]:
        lines.append("To review these rows, add --report review.html or --sheet review.csv")
    return [*paragraphs, "\n".join(lines)] if lines else paragraphs


def _verdict(result: Any, summary: dict[str, Any], options: dict[str, Any]) -> int:
    """The exit code for the limits that were set."""
    limits = {name: options[f"max_{name}"] for name in ("flagged", "likely_wrong")}
    for name, limit in limits.items():
        if limit and summary[name] > limit.of(summary["labelled"]):
            count = f"{summary[name]:,} rows are {name.replace('_', ' ')}"
            say(f"Check failed: {count}; the limit is {limit.text}.", error=True)
            return TOO_MANY_FLAGS
    for limit in filter(None, limits.values()):
        if not result.could_exceed(limit.of(summary["labelled"])):
            why = summary["unchecked"] or summary["verdict"]
            say(
                f"Check failed: this audit cannot vouch for a limit of {limit.text}. {why}",
                error=True,
            )
            return NOT_CHECKABLE
    return 0
