"""Put the templates, the style, the scripts and the data together as one HTML file."""

import base64
import hashlib
from pathlib import Path
from typing import Any

import jinja2
from jinja2.utils import htmlsafe_json_dumps

from labelaudit import __version__
from labelaudit.core.strings import shorten

ASSETS = Path(__file__).with_name("assets")
# In this order they make one script. A file in kinds/ or views/ registers itself.
SCRIPTS = ("core/base.js", "core/*.js", "review/*.js", "charts/*.js", "kinds/*.js", "views/*.js")
MAX_LISTED = 1000


def as_json(value: Any) -> str:
    """JSON that is safe inside a script element."""
    return htmlsafe_json_dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def as_bytes(text: str) -> bytes:
    return text.encode(errors="replace")  # a file name may hold half a character


def render(summary: dict[str, Any], data: dict[str, Any], left_out: list[str]) -> bytes:
    """The page. Its templates read `summary`, and its scripts `data`."""
    style, script = _joined("page.css", "*/*.css"), _joined(*SCRIPTS, "main.js")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"commas": "{:,}".format, "percent": _percent, "cut": shorten}
    page = environment.get_template("page.html").render(
        summary=summary,
        data=data,
        json=as_json(data),
        left_out=left_out,
        plural=_plural,
        max_listed=MAX_LISTED,
        version=__version__,
        style=style,
        script=script,
        policy=_policy(style, script),
    )
    return as_bytes(page)


def _joined(*patterns: str) -> str:
    paths = dict.fromkeys(path for pattern in patterns for path in sorted(ASSETS.glob(pattern)))
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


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


def _plural(n: int, word: str, words: str = "") -> str:
    return f"{n:,} {word if n == 1 else words or word + 's'}"
