"""The command line: arguments, messages and exit codes.

The rest of the package is imported inside the commands, so that `--help` answers at once.
"""

import gc
import json
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from labelaudit import __version__
from labelaudit.command_steps import (
    FAILED,
    INTERRUPTED,
    KINDS,
    ROLES,
    afterword,
    audit_options,
    check_audit_targets,
    exit_code,
    reading_options,
    write_results,
)
from labelaudit.terminal import (
    Share,
    describe,
    progress_bar,
    say,
    warnings_as_lines,
)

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
    """Find wrong labels in a table or an image folder, review them, and write a corrected copy.

    \b
      labelaudit audit data.csv --label species --sheet review.csv
      labelaudit apply data.csv review.csv --output fixed.csv
    """


def _common_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option(
            "--quiet",
            "-q",
            is_flag=True,
            help="Show no progress. There is none unless standard error is a terminal.",
        ),
        click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON."),
        click.option("--force", is_flag=True, help="Replace files that hold earlier work."),
        click.option(
            "--no-header",
            is_flag=True,
            help="FILE has no header: its columns are 'column 1', 'column 2' and so on.",
        ),
        click.option(
            "--header",
            type=click.IntRange(1),
            metavar="N",
            help="The header's line, counted from 1.",
        ),
        click.option("--worksheet", metavar="NAME", help="The worksheet of an xlsx FILE."),
        click.option("--sep", metavar="CHAR", help="FILE's separator, such as ';' or 'tab'."),
        click.option("--encoding", metavar="NAME", help="FILE's encoding, such as cp1252."),
    ):
        command = option(command)
    return command


@cli.command("audit")
@click.argument("file", type=SOURCE)
@click.option(
    "--label",
    "-l",
    multiple=True,
    metavar="COLUMN",
    help="The column of labels. Repeat it for a column for each annotator or tag. "
    "A folder of images needs none.",
)
@click.option(
    "--kind",
    type=click.Choice(KINDS),
    default="auto",
    help="What the labels are, if the summary shows that they were taken for something else.",
)
@click.option("--annotator", metavar="COLUMN", help="Who gave each label.")
@click.option("--item", metavar="COLUMN", help="Rows with one value here answer the same item.")
@click.option("--reference", type=SOURCE, help="Judge FILE by a fit to this table.")
@click.option("--duplicates", type=TARGET, help="Write the rows that have a copy or near-copy.")
@click.option(
    "--consensus",
    type=TARGET,
    help="With annotators, write each item with its consensus label, to train on.",
)
@click.option("--annotators", type=TARGET, help="Write the result for every annotator.")
@click.option(
    "--ask-again", type=TARGET, help="Write the 100 or --top items that need one more answer most."
)
@click.option(
    "--output",
    "-o",
    type=TARGET,
    help="Write the result for every row (.csv, .tsv, .xlsx, .parquet or .jsonl).",
)
@click.option(
    "--sheet", type=TARGET, help="Write a review sheet of the flagged rows (.csv, .tsv or .xlsx)."
)
@click.option("--report", type=TARGET, help="Write a review page (.html).")
@click.option(
    "--top",
    type=click.IntRange(1),
    metavar="N",
    help="Put the worst N rows in the sheet and the page, flagged or not.",
)
@click.option(
    "--spot-check",
    type=click.IntRange(20, 10_000),
    metavar="N",
    help="Make the sheet a sample of N rows to check, and give the page's check that size. "
    "Given back as --decisions, it estimates how many labels are wrong.",
)
@click.option("--images", metavar="COLUMN", help="Show this column's image files in the page.")
@click.option("--columns", multiple=True, metavar="A,B", help="Use only these columns.")
@click.option("--ignore", multiple=True, metavar="A,B", help="Leave these columns out.")
@click.option("--role", multiple=True, metavar="COLUMN=ROLE", help=f"One of {', '.join(ROLES)}.")
@click.option(
    "--embeddings",
    type=SOURCE,
    help="A .npy matrix with a row for each row of FILE. It is audited in place of the "
    "columns, or beside those in --columns.",
)
@click.option(
    "--pred-probs",
    type=SOURCE,
    help="Your model's out-of-sample probabilities: a .npy matrix with the classes in sorted "
    "order, or a table with a column named after each class.",
)
@click.option(
    "--text-model",
    metavar="NAME",
    help="A sentence-embedding model for text: a hub name or a folder.",
)
@click.option("--image-model", metavar="NAME", help="A model for images: a hub name or a folder.")
@click.option("--groups", metavar="COLUMN", help="Rows of a group do not vouch for each other.")
@click.option("--day-first/--month-first", default=None, help="How to read 01/02/2024.")
@click.option(
    "--missing-labels",
    multiple=True,
    metavar="A,B",
    help="The labels that mean none, in place of NA and the like. With '', every label is a class.",
)
@click.option("--exact-labels", is_flag=True, help="Keep 'Cat' and 'cat ' apart.")
@click.option(
    "--decisions",
    multiple=True,
    type=SOURCE,
    help="An earlier review. Its rows are not asked about again, and the audit learns from it. "
    "Repeatable.",
)
@click.option("--self-check", is_flag=True, help="Plant errors, and report how many are found.")
@click.option(
    "--max-flagged",
    type=Share(),
    help="Exit with 1 if more rows, or a larger share of the labelled rows, are flagged.",
)
@click.option("--max-likely-wrong", type=Share(), help="The same, for rows likely to be wrong.")
@click.option(
    "--max-copies",
    type=Share(),
    help="The same, for rows that repeat a row of the --reference, or else an earlier row. Exits "
    "with 3 if more rows than this could not be compared, as their images are unreadable.",
)
@_common_options
def audit_command(file: Path, label: tuple[str, ...], **options: Any) -> int:
    """Find the rows of FILE whose label is probably wrong.

    FILE is CSV, TSV, xlsx, Parquet, JSON, a folder of Parquet parts, or a folder of images with a
    subfolder for each class.
    """
    if not label and not file.is_dir():
        raise click.UsageError("Missing option '--label' / '-l'.")
    with progress_bar(options["quiet"]) as progress:
        progress("Starting", None)
        with _importing():
            check_audit_targets(file, options)
            from labelaudit.auditing.pipeline import audit
            from labelaudit.io.source import LABEL, label_column, open_table

        expected = label[0] if label else LABEL
        table = open_table(file, expect=expected, progress=progress, **reading_options(options))
        label = label or (label_column(table),)
        if options["images"]:
            options["images"] = table.column(options["images"])
        result = audit(
            table, list(dict.fromkeys(label)), progress=progress, **audit_options(table, options)
        )
        summary = result.summary()
        summary["written"] = write_results(result, options, progress)
        if options["duplicates"] or options["max_copies"]:
            progress("Looking for copies", None)
            summary["copies"] = result.count_copies()
        if options["self_check"]:
            progress("Planting errors for the self-check", None)
            summary["self_check"] = result.self_check()
    if options["as_json"]:
        click.echo(json.dumps(summary, indent=2, default=str))
    else:
        say("\n\n".join([str(result), *afterword(result, summary, options)]))
    return exit_code(result, summary, options)


@cli.command("apply")
@click.argument("file", type=SOURCE)
@click.argument("decisions", type=SOURCE, nargs=-1, required=True)
@click.option("--output", "-o", type=TARGET, required=True, help="Write the corrected copy here.")
@click.option(
    "--earlier", multiple=True, type=SOURCE, help="The decisions of an earlier round. Repeatable."
)
@click.option("--log", type=TARGET, help="Write the changes here.  [default: OUTPUT.changes.csv]")
@_common_options
def apply_command(file: Path, decisions: tuple[Path, ...], output: Path, **options: Any) -> int:
    """Write a copy of FILE with the DECISIONS of a review carried out.

    DECISIONS are edited review sheets, or downloads from the review page. A folder of images is
    copied to a new folder, with each image in that of its class.
    """
    log = options["log"] or output.absolute().with_suffix(".changes.csv")
    with progress_bar(options["quiet"]) as progress:
        progress("Starting", None)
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
            **reading_options(options),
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
