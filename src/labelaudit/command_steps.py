"""The steps of the commands: from options to arguments, and from a result to files and advice.

The rest of the package is imported inside them, so that `--help` answers at once.
"""

from functools import partial
from pathlib import Path
from typing import Any

import click

from labelaudit.terminal import (
    listed,
    local_separator,
    option_words,
    say,
)

TOO_MANY_FLAGS, FAILED, NOT_CHECKABLE, INTERRUPTED = 1, 2, 3, 130
ROLES = ("number", "category", "date", "text", "embedding", "image")
KINDS = ("auto", "class", "number", "tags")

# The further tables, each with a column by which an earlier one is known.
TABLE_OUTPUTS = {
    "consensus": "confidence",
    "annotators": "confusions",
    "ask_again": "next_answer",
    "duplicates": "in_reference",
}


def reading_options(options: dict[str, Any]) -> dict[str, Any]:
    if options["header"] and options["no_header"]:
        raise click.UsageError("Give --header or --no-header, not both.")
    return {
        "encoding": options["encoding"],
        "sep": options["sep"],
        "sheet": options["worksheet"],
        "header": False if options["no_header"] else options["header"],
    }


def check_audit_targets(file: Path, options: dict[str, Any]) -> None:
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
    if options["reference"] and options["embeddings"]:
        raise click.UsageError(
            "--embeddings has the rows of one table. With --reference, put the embeddings in a "
            "column of both."
        )
    inputs = [file, *options["decisions"]]
    inputs += [options[name] for name in ("embeddings", "pred_probs", "reference")]
    checks: dict[str, Any] = {
        "output": check_export,
        "sheet": partial(check_sheet, force=options["force"]),
        "report": check_output,
        **dict.fromkeys(TABLE_OUTPUTS, check_export),
    }
    targets = {name: options[name] for name in checks if options[name]}
    for name, path in targets.items():
        checks[name](path, inputs=inputs)
    if len({path.resolve() for path in targets.values()}) < len(targets):
        raise click.UsageError("--output, --sheet, --report and the like need different paths.")
    for name, column in TABLE_OUTPUTS.items():
        if options[name] and not options["force"]:
            protect_other_than(options[name], column)
    for name, protect in (
        ("output", protect_other_than_results),
        ("report", protect_other_than_page),
    ):
        if options[name] and not options["force"]:
            protect(options[name])


def audit_options(table: Any, options: dict[str, Any]) -> dict[str, Any]:
    roles = {}
    for pair in options["role"]:
        name, _, role = pair.rpartition("=")
        if not name or role.strip().lower() not in ROLES:
            raise click.UsageError(f"--role takes COLUMN={'|'.join(ROLES)}, not {pair!r}.")
        roles[name] = role.strip().lower()
    return {
        "columns": listed(table, options["columns"]) or None,
        "ignore": listed(table, options["ignore"]),
        "roles": roles,
        "features": _load_matrix(options["embeddings"]),
        "pred_probs": _load_probabilities(options["pred_probs"]),
        "missing_labels": [name for names in options["missing_labels"] for name in names.split(",")]
        or None,
        "merge_labels": not options["exact_labels"],
        "reference": options["reference"],
        **reading_options(options),
        "decisions": list(options["decisions"]) or None,
        **{
            name: options[name]
            for name in (
                "kind",
                "text_model",
                "image_model",
                "groups",
                "day_first",
                "annotator",
                "item",
            )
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


def write_results(result: Any, options: dict[str, Any], progress: Any) -> dict[str, str]:
    from labelaudit.io.export import write_frame

    shared = {"top": options["top"], "force": options["force"]}
    shared |= {"spot_check": options["spot_check"]} if options["spot_check"] else {}
    writers = {
        "consensus": lambda path: write_frame(result.training_table(), path),
        "annotators": lambda path: write_frame(result.annotators, path),
        "ask_again": lambda path: write_frame(result.ask_again(options["top"] or 100), path),
        "duplicates": lambda path: write_frame(result.duplicates, path),
        "output": lambda path: write_frame(result.rows, path),
        "sheet": lambda path: result.write_sheet(path, sep=local_separator(), **shared),
        "report": lambda path: result.to_html(
            path, images=options["images"], next_audit=next_audit(result, options), **shared
        ),
    }
    written = {name: str(options[name]) for name in writers if options[name]}
    for name, path in written.items():
        progress(f"Writing {path}", None)
        writers[name](path)
    return written


def next_audit(result: Any, options: dict[str, Any]) -> list[str]:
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
    tied |= _has_images(result) and not result.table.image_column
    source = result.table.path if tied else corrected_name(result.table.path)
    words = ["labelaudit", "audit", path_word(source)]
    for name in getattr(result.table, "annotators", [result.label]):
        words += [] if result.table.image_column else ["--label", name]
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


def afterword(result: Any, summary: dict[str, Any], options: dict[str, Any]) -> list[str]:
    """Paragraphs on the self-check, the files written, and what to do next."""
    from labelaudit.core.strings import plural

    paragraphs = []
    if check := summary.get("self_check"):
        paragraphs.append(
            f"Self-check: {check['recall']:.0%} of {check['planted']:,} planted errors were "
            f"flagged; the ranking's average precision is {check['average_precision']:.2f}."
        )
    if "copies" in summary and not summary["reference"]:
        repeat = "row repeats or nearly repeats", "rows repeat or nearly repeat"
        paragraphs.append(f"{plural(summary['copies'], *repeat)} an earlier row.")
    lines = [f"Wrote {path}" for path in summary["written"].values()]
    if _has_images(result) or options["text_model"]:
        from labelaudit.encoding.embedding_cache import cache_bytes, cache_folder

        if size := cache_bytes():
            lines.append(f"Embeddings are cached in {cache_folder()} (up to {size / 1e9:g} GB)")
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
            f"  {command_line(next_audit(result, options) + decision_words([sheet]))}",
        ]
    elif summary["flagged"] and not options["report"]:
        lines.append("To review these rows, add --report review.html or --sheet review.csv")
    return [*paragraphs, "\n".join(lines)] if lines else paragraphs


def _has_images(result: Any) -> bool:
    return bool((result.columns["role"] == "image").any())


def exit_code(result: Any, summary: dict[str, Any], options: dict[str, Any]) -> int:
    """The exit code for the limits that were set."""
    from labelaudit.core.strings import plural

    limits = {name: options[f"max_{name}"] for name in ("flagged", "likely_wrong")}
    for name, limit in limits.items():
        if limit and summary[name] > limit.of(summary["labelled"]):
            count = f"{plural(summary[name], 'row is', 'rows are')} {name.replace('_', ' ')}"
            say(f"Check failed: {count}; the limit is {limit.text}.", error=True)
            return TOO_MANY_FLAGS
    if (limit := options["max_copies"]) and summary["copies"] > limit.of(summary["rows"]):
        what = "a row of the reference" if summary["reference"] else "an earlier row"
        count = f"{plural(summary['copies'], 'row repeats', 'rows repeat')} {what}"
        say(f"Check failed: {count}; the limit is {limit.text}.", error=True)
        return TOO_MANY_FLAGS
    unseen = summary["uncompared"] + (summary["reference"] or {}).get("uncompared", 0)
    if limit and unseen > limit.of(summary["rows"]):
        say(
            f"Check failed: this audit cannot vouch for a limit of {limit.text} on copies. "
            f"{plural(unseen, 'row')} without a readable image could not be compared.",
            error=True,
        )
        return NOT_CHECKABLE
    for limit in filter(None, limits.values()):
        if not result.could_exceed(limit.of(summary["labelled"])):
            why = summary["unchecked"] or summary["verdict"]
            say(
                f"Check failed: this audit cannot vouch for a limit of {limit.text}. {why}",
                error=True,
            )
            return NOT_CHECKABLE
    return 0
