"""Write an audit as one self-contained page, on which its rows can be reviewed."""

import hashlib
from collections.abc import Sequence
from importlib.util import find_spec
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from labelaudit.core.strings import shorten
from labelaudit.io.atomic import StrPath, atomic_path, check_output
from labelaudit.report import overview
from labelaudit.report.answer_data import annotator_data
from labelaudit.report.audit_view import AuditView
from labelaudit.report.class_data import class_data
from labelaudit.report.next_steps import next_steps
from labelaudit.report.number_data import number_data
from labelaudit.report.queue import SIMILAR, Queue, choose_columns
from labelaudit.report.rendering import as_bytes, render
from labelaudit.report.tag_data import tag_data
from labelaudit.review.keys import row_keys
from labelaudit.review.overwriting import protect_other_than_page
from labelaudit.review.spot_check.draw import BITS
from labelaudit.review.spot_check.strata import FEWEST

KIND_DATA = {"class": class_data, "number": number_data, "tags": tag_data}
MAX_ITEMS = 5000
# Each row in the queue is compared with the whole table, so a long table gets a shorter queue.
MAX_COMPARISONS, LONG_TABLE_ITEMS = 2 * 10**9, 1000
# So does a wide one, because rows are fetched whole.
MAX_CELLS = 30_000_000
# Room for the sentences that say what was left out.
RESERVED_BYTES = 20_000


def write_page(
    audit: AuditView,
    path: StrPath,
    *,
    images: str | None,
    top: int | None,
    spot_check: int,
    columns: Any,
    max_megabytes: float,
    force: bool,
    next_audit: Sequence[str],
) -> Path:
    """Write the review page of an audit. `Audit.to_html` describes the options."""
    if top is not None and not (isinstance(top, Integral) and top > 0):
        raise ValueError(f"top must be a whole number of at least 1, got {top!r}.")
    if not audit.auditor.target_.labelled.any():
        raise ValueError("No row has a label to review. The suggestions are in `rows` (--output).")
    target = check_output(path, inputs=audit.inputs)
    if not force:
        protect_other_than_page(path)
    images = _usual_images(audit) if images is None else audit.table.column(images)
    shown, hidden = choose_columns(audit, columns, images)
    queue = Queue(audit, shown, images)
    summary = audit.summary()
    data = (
        _common_data(audit, summary) | KIND_DATA[audit.kind](audit) | next_steps(audit, next_audit)
    )
    data |= annotator_data(audit, summary)

    wanted = audit.worst(top)
    room = 1e6 * max_megabytes - len(render(summary, data | queue.data(), [])) - RESERVED_BYTES
    queue.fill(audit.topics(wanted, top or _default_length(audit), spot_check), room)
    _check(queue, len(wanted), room, max_megabytes)
    page = render(summary, data | queue.data(), _left_out(queue, len(wanted), top, hidden))
    with atomic_path(path, inputs=audit.inputs) as draft:
        draft.write_bytes(page)
    return target


def _usual_images(audit: AuditView) -> str | None:
    audited = audit.columns.query("role == 'image'")["column"].tolist()
    # A folder that was audited by the caller's own features needs no extra, not even Pillow.
    own = audit.table.image_column
    return audited[0] if audited else own if find_spec("PIL") and own not in audit.ignored else None


def _default_length(audit: AuditView) -> int:
    by_length = max(LONG_TABLE_ITEMS, MAX_COMPARISONS // audit.n_rows)
    by_width = MAX_CELLS // (len(audit.table.columns) * (1 + 2 * SIMILAR))
    return min(MAX_ITEMS, by_length, by_width)


def _check(queue: Queue, n_wanted: int, room: float, max_megabytes: float) -> None:
    if not room > 0 or (n_wanted and not queue.n_queued):
        raise ValueError(
            f"The overview and one row do not fit in max_megabytes={max_megabytes}. Raise it."
        )
    thumbnails = queue.thumbnails
    if thumbnails and thumbnails.unread and not thumbnails.n_read:
        raise ValueError(
            f"No cell of {queue.images!r} names a local image file that can be read. The first "
            f"is {shorten(thumbnails.unread[0], 200)!r}; looked in {thumbnails.files}."
        )


def _common_data(audit: AuditView, summary: dict[str, Any]) -> dict[str, Any]:
    histogram = overview.suspicion_histogram(audit.auditor, audit.worst(audit.n_rows))
    return {
        "id": _identity(audit),
        "placeName": audit.table.place_name,
        "levels": overview.LEVELS,
        "spotCheck": {
            "bits": list(BITS.items()),
            "fewest": FEWEST,
            "labelled": summary["labelled"],
            "several": summary.get("annotation", {}).get("several_a_row", False),
        },
        "histogram": histogram.counts.tolist(),
    }


def _identity(audit: AuditView) -> str:
    """The name under which the browser keeps decisions. Every page of one audit has the same."""
    digest = hashlib.sha256(as_bytes(audit.name + row_keys(audit.table, audit.label, [0], [""])[0]))
    if audit.kind == "class":
        digest.update(audit.suggested.astype(np.int32).tobytes())
    else:
        digest.update(repr(audit.suggested[audit.worst()].tolist()).encode())
    return digest.hexdigest()[:20]


def _left_out(queue: Queue, n_wanted: int, top: int | None, hidden: list[str]) -> list[str]:
    said, n_items = [], queue.n_queued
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
