"""Write an audit as one self-contained page, on which its rows can be reviewed."""

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import partial
from importlib.resources import files
from numbers import Integral
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from labelaudit import __version__
from labelaudit.core.strings import label_text, shorten
from labelaudit.io.atomic import StrPath, atomic_path, check_output
from labelaudit.report import overview
from labelaudit.report.audit_view import AuditView
from labelaudit.report.queue import SIMILAR, Queue, as_bytes, as_json, choose_columns
from labelaudit.report.row_map import map_audit
from labelaudit.review.commands import apply_words, command_line, corrected_name, path_word
from labelaudit.review.keys import row_keys
from labelaudit.review.overwriting import protect_other_than_page

# In this order they make one script.
SCRIPTS = ("base.js", "decisions.js", "charts.js", "item.js", "review.js", "main.js")
MAX_ITEMS = 5000
# Each row in the queue is compared with the whole table, so a long table gets a shorter queue.
MAX_COMPARISONS, LONG_TABLE_ITEMS = 2 * 10**9, 1000
# So does a wide one, because rows are fetched whole.
MAX_CELLS = 30_000_000
MAX_HEAT_CLASSES = 120
MAX_LISTED = 1000
# Room for the sentences that say what was left out.
RESERVED_BYTES = 20_000
TIME = "YYYYMMDD-hhmmss"


def write_page(
    audit: AuditView,
    path: StrPath,
    *,
    images: str | None = None,
    top: int | None = None,
    columns: Any = None,
    max_megabytes: float = 9.5,
    force: bool = False,
    next_audit: Sequence[str] = (),
) -> Path:
    """Write the review page of an audit. It needs no server and makes no network request.

    Parameters
    ----------
    audit : Audit
    path : str or path
    images : str, optional
        A column of local image paths, to show as thumbnails. Needs the ``images`` extra. Relative
        paths start from the table's folder, or else from the working folder.
    top : int, optional
        Review the worst `top` rows, flagged or not. By default the flagged rows: up to 5,000,
        and fewer for a very long or wide table.
    columns : list of str, optional
        The columns to show. By default up to 40, without embeddings or ignored columns.
    max_megabytes : float, default=9.5
        The queue ends where the page would pass this size.
    force : bool, default=False
        Replace a file even if it is not a page.
    next_audit : list of str, optional
        The command line's words for the next round, to which the page adds its download.

    Returns
    -------
    pathlib.Path
        The page.
    """
    if top is not None and not (isinstance(top, Integral) and top > 0):
        raise ValueError(f"top must be a whole number of at least 1, got {top!r}.")
    target = check_output(path, inputs=[audit.table.path])
    if not force:
        protect_other_than_page(path)
    images = None if images is None else audit.table.column(images)
    shown, hidden = choose_columns(audit, columns, images)
    queue = Queue(audit, shown, images)
    render = partial(
        _render, audit.summary(), _charts(audit) | _next_steps(audit, next_audit), queue
    )

    wanted = audit.worst(top)
    room = 1e6 * max_megabytes - len(render([])) - RESERVED_BYTES
    queue.fill(wanted[: top or _default_length(audit)], room)
    _check(queue, len(wanted), room, max_megabytes)
    page = render(_left_out(queue, len(wanted), top, hidden))
    with atomic_path(path, inputs=[audit.table.path]) as draft:
        draft.write_bytes(page)
    return target


def _default_length(audit: AuditView) -> int:
    by_length = max(LONG_TABLE_ITEMS, MAX_COMPARISONS // audit.n_rows)
    by_width = MAX_CELLS // (len(audit.table.columns) * (1 + 2 * SIMILAR))
    return min(MAX_ITEMS, by_length, by_width)


def _check(queue: Queue, n_wanted: int, room: float, max_megabytes: float) -> None:
    if not room > 0 or (n_wanted and not queue.items):
        raise ValueError(
            f"The overview and one row do not fit in max_megabytes={max_megabytes}. Raise it."
        )
    thumbnails = queue.thumbnails
    if thumbnails and thumbnails.unread and not thumbnails.n_read:
        folders = " and ".join(dict.fromkeys(str(f.resolve()) for f in thumbnails.folders))
        raise ValueError(
            f"No cell of {queue.images!r} names a local image file that can be read. The first "
            f"is {shorten(thumbnails.unread[0], 200)!r}; looked in {folders}."
        )


def _charts(audit: AuditView) -> dict[str, Any]:
    flagged, k = audit.worst(), len(audit.classes)
    moves = overview.count_moves(audit.given[flagged], audit.suggested[flagged], k)
    order = overview.confused_first(moves[:, :2], k)[:MAX_HEAT_CLASSES]
    histogram = overview.suspicion_histogram(audit.auditor, audit.worst(audit.n_rows))
    found = map_audit(audit)
    ellipses = enumerate(found.ellipses.round(2).tolist())
    return {
        "id": _identity(audit),
        "classes": [label_text(label) for label in audit.classes["label"].tolist()],
        "flaggedByClass": audit.classes["flagged"].fillna(0).tolist(),
        "levels": overview.LEVELS,
        "palette": overview.PALETTE,
        "heat": {
            "order": order.tolist(),
            "moves": moves[np.isin(moves[:, :2], order).all(axis=1)].tolist(),
        },
        "histogram": histogram.counts.tolist(),
        "map": {
            "points": found.points.round(2).tolist(),
            "codes": found.codes.tolist(),
            "flagged": found.positions[found.flagged].tolist(),  # these are the last points
            "ellipses": [[code, *shape] for code, shape in ellipses if np.isfinite(shape).all()],
            "islands": found.islands,
        },
    }


def _identity(audit: AuditView) -> str:
    """The name under which the browser keeps decisions. Every page of one audit has the same."""
    digest = hashlib.sha256(as_bytes(audit.name + row_keys(audit.table, audit.label, [0], [""])[0]))
    digest.update(audit.suggested.astype(np.int32).tobytes())
    return digest.hexdigest()[:20]


def _left_out(queue: Queue, n_wanted: int, top: int | None, hidden: list[str]) -> list[str]:
    said, n_items = [], len(queue.items)
    n_flagged = int(queue.audit.auditor.flagged_.sum())
    if n_items < max(n_wanted, n_flagged):
        whole = f"{n_flagged:,} flagged rows" if n_items < n_flagged else f"{top:,} rows asked for"
        said.append(
            f"The queue holds the worst {n_items:,} of the {whole}; the charts count them all. "
            "For the next ones, audit again with your decisions, or write a review sheet."
        )
    if hidden:
        names = ", ".join(shorten(name, 40) for name in hidden[:8])
        more = f" and {len(hidden) - 8:,} more" if len(hidden) > 8 else ""
        said.append(f"Columns not shown with the rows: {names}{more}.")
    if queue.images and (unread := sum(row["image"] is None for row in queue.rows.values())):
        said.append(f"Rows shown without an image, because none could be read: {unread:,}.")
    if any(cell.endswith("…") for row in queue.rows.values() for cell in row["cells"]):
        said.append("Long cells are cut short, and end in “…”.")
    return said


def _render(
    summary: dict[str, Any], charts: dict[str, Any], queue: Queue, left_out: list[str]
) -> bytes:
    table = queue.audit.table
    data = {
        **charts,
        "placeName": table.place_name,
        "fields": queue.fields(),
        "items": queue.items,
        "rows": queue.rows,
    }
    style, script = _asset("page.css"), "\n".join(map(_asset, SCRIPTS))
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"commas": "{:,}".format, "percent": _percent, "cut": shorten}
    page = environment.from_string(_asset("page.html")).render(
        summary=summary,
        data=data,
        json=as_json(data),
        left_out=left_out,
        ranked_classes=sorted(enumerate(summary["classes"]), key=lambda c: -_concern(c[1])),
        max_listed=MAX_LISTED,
        version=__version__,
        style=style,
        script=script,
        policy=_policy(style, script),
    )
    return as_bytes(page)


def _next_steps(audit: AuditView, next_audit: Sequence[str]) -> dict[str, str]:
    """The download's name, and the commands that use it. The page fills in the time."""
    stem = re.sub(r"[^\w.-]+", "-", Path(audit.name).stem).lstrip("-")[:80]
    # With a name of its own for each download, no command can pick up an older one.
    download = f"{stem}-decisions-{TIME}.csv"
    source = audit.table.path
    earlier = [sheet.path for sheet in audit.earlier if sheet.path]
    if source is None:
        apply = f'fixed, changes = result.apply("{download}")'
    elif len(earlier) < len(audit.earlier):  # only the result has those that were frames
        apply = f'result.apply("{download}", output={path_word(corrected_name(source))!r})'
    else:
        apply = _shareable(apply_words(source, download, earlier, audit.table.read_options))
    again = _shareable([*next_audit, "--decisions", download]) if next_audit else ""
    outside = source is not None and Path(path_word(source)).is_absolute()
    folder = f"that holds {audit.name}" if outside else "in which you ran the audit"
    return {"time": TIME, "download": download, "folder": folder, "apply": apply, "again": again}


def _shareable(words: list[str]) -> str:
    """A command without the folders above the working one, which may tell who made the page."""
    return command_line([Path(word).name if _is_full_path(word) else word for word in words])


def _is_full_path(word: str) -> bool:
    path = Path(word)
    return path.is_absolute() and (bool(path.suffix) or path.exists())


def _policy(style: str, script: str) -> str:
    """Only this style and this script may run, and nothing may be fetched or parsed as markup."""
    style_hash, script_hash = (
        base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
        for text in (style, script)
    )
    return (
        f"default-src 'none'; style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )


def _percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def _asset(name: str) -> str:
    return (files("labelaudit.report") / "assets" / name).read_text(encoding="utf-8")


def _concern(of_class: dict[str, Any]) -> int:
    """The rows of a class that need attention: the flagged ones, or all if none was checked."""
    return of_class["flagged"] if of_class["checked"] else of_class["rows"]
