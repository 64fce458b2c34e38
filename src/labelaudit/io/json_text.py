"""Find values in JSON text, so that one can be replaced and all other text stay as it is."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

from labelaudit.io.text_file import BLOCK_CHARS, MAX_LINE_CHARS

# The keys and list indices that lead to a value.
Steps = tuple[str | int, ...]

DECODER = json.JSONDecoder()
BETWEEN_TOKENS = re.compile(r"\s*[:,]?\s*")
BETWEEN_ITEMS = re.compile(r"[ \t\r\n]*([\[,]?)[ \t\r\n]*")


class ArrayItem(NamedTuple):
    """An item, and the lengths of the text before it and of its own."""

    value: Any
    gap: int
    length: int


def array_items(file: TextIO) -> Iterator[ArrayItem]:
    """Yield the items of a JSON array of any size, which `json` can only load whole."""
    text, at, mark = "", 0, "["
    while True:
        gap: Any = BETWEEN_ITEMS.match(text, at)
        try:
            if text.startswith("]", gap.end()) and gap[1] == mark.strip(","):
                break
            value, end = DECODER.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:  # perhaps only because the block ends there
            if len(text) - at > MAX_LINE_CHARS:
                limit = f"the limit of {MAX_LINE_CHARS:,} characters"
                raise ValueError(f"{error.msg}, or it is over {limit}") from None
            if not (more := file.read(BLOCK_CHARS)):
                near = " ".join(text[max(error.pos - 20, 0) : error.pos + 20].split())
                ended = error.pos == len(text)
                problem = "the file ends too soon" if ended else f"{error.msg}, near {near!r}"
                raise ValueError(problem) from None
            text, at = text[at:] + more, 0
            continue
        if gap[1] != mark:
            raise ValueError(f"{mark!r} is missing before it")
        yield ArrayItem(value, gap.end() - at, end - gap.end())
        at, mark = end, ","
    if (text[gap.end() + 1 :] + file.read(BLOCK_CHARS)).strip():
        raise ValueError("there is more text after the end of the array")


def with_value(text: str, steps: Steps, value: object, *, escape: bool) -> str:
    """The text of an object with a value replaced, or added under a last key that is new."""
    new = json.dumps(value, ensure_ascii=escape)
    start = end = text.index("{")
    for step in steps:
        members, closing = _members(text, start)
        if step not in members:
            member = f"{', ' * bool(members)}{json.dumps(step)}: {new}"
            return text[:closing] + member + text[closing:]
        start, end = members[step]
    return text[:start] + new + text[end:]


def _members(text: str, opening: int) -> tuple[dict[str | int, tuple[int, int]], int]:
    """The span of each value in an object or array, and the place of its closing bracket."""
    tokens, spans, end = [], [], opening + 1
    between: Any = BETWEEN_TOKENS
    while text[start := between.match(text, end).end()] not in "]}":
        token, end = DECODER.raw_decode(text, start)
        tokens.append(token)
        spans.append((start, end))
    if text[opening] == "[":
        return dict(enumerate(spans)), start
    return dict(zip(tokens[::2], spans[1::2], strict=True)), start
