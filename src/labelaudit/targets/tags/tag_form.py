"""How a column writes its tags: as lists, or as text with a separator."""

import ast
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from labelaudit.core.strings import is_list

SEPARATORS = "|#;,"
_BRACKETS = ("[]", "()", "{}")
# A quoted or bare item, and the space that stands for a comma in numpy's ['a' 'b'].
_ITEM = re.compile(
    r"""np\.\w+(?=\()|('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\w.]+)(\s+(?=['"\w-]))?"""
)


@dataclass(frozen=True)
class TagForm:
    """With no `separator`, the cells are lists."""

    separator: str = ""
    joiner: str = ""  # the separator, with the spaces that usually go with it
    opening: str = ""  # what most cells start with, as in "#a #b"
    quote: str = ""  # for lists that were saved as text, as in "['a', 'b']"
    brackets: str = "[]"  # of those, or of tuples or sets

    @classmethod
    def of(cls, cells: Sequence[Any]) -> "TagForm":
        """The form of these distinct cells."""
        if any(map(is_collection, cells)):
            return cls()
        texts = [text for cell in cells if (text := str(cell).strip())]
        listed = [text for text in texts if _as_list(text) is not None]
        if 2 * len(listed) > len(texts):
            return cls._of_listed(listed)
        # Tags may hold a comma themselves, so it is the separator only if no other one recurs.
        uses = {mark: sum(mark in text.strip(f"{mark} ") for text in texts) for mark in SEPARATORS}
        most = max(uses.values())
        mark = next(mark for mark in SEPARATORS if uses[mark] >= most / 4)
        ways = (f" {mark} ", f"{mark} ", f" {mark}", mark)
        used = Counter(next(w for w in ways if w in text) for text in texts if mark in text[1:])
        opens = 2 * sum(text.startswith(mark) for text in texts) > len(texts)
        return cls(mark, used.most_common(1)[0][0] if used else mark, mark * opens)

    @classmethod
    def _of_listed(cls, texts: list[str]) -> "TagForm":
        ends = Counter("{}" if text == "set()" else text[0] + text[-1] for text in texts)
        brackets = ends.most_common(1)[0][0]
        spaced = any(space for text in texts for _, space in _ITEM.findall(text))
        is_json = brackets == "[]" and not any(re.match(r"\[(np\.\w+\()?'", text) for text in texts)
        return cls(",", " " if spaced else ", ", "", '"' if is_json else "'", brackets)

    def split(self, cell: Any) -> list[Any]:
        """The tags of a cell. Beside lists, a single value is one tag."""
        if is_collection(cell):
            parts = cell.tolist() if hasattr(cell, "tolist") else list(cell)
        elif not isinstance(cell, str):
            parts = [cell]
        elif self.quote and (listed := _as_list(cell.strip())) is not None:
            parts = listed
        else:
            parts = [part.strip() for part in cell.split(self.separator or "|")]
        for part in parts:
            if is_collection(part) or isinstance(part, dict):
                raise ValueError(f"A tag must be one word or number, but {part!r:.60} is not.")
        return [part for part in parts if part is not None and part == part and str(part).strip()]

    def join(self, tags: list[Any]) -> Any:
        if not self.separator:
            return tags
        if self.quote:
            return self._listed(tags)
        return self.opening * bool(tags) + self.joiner.join(map(str, tags))

    def _listed(self, tags: list[Any]) -> str:
        if self.brackets == "{}" and not tags:
            return "set()"
        items = [repr(t) if self.quote == "'" else json.dumps(t, ensure_ascii=False) for t in tags]
        comma = "," * (self.brackets == "()" and len(tags) == 1)
        return self.brackets[0] + self.joiner.join(items) + comma + self.brackets[1]


def is_collection(cell: object) -> bool:
    return is_list(cell) or isinstance(cell, set | frozenset)


def as_tuple(cell: Any) -> Any:
    """A list of tags in a form that can be hashed. Any other cell stays as it is."""
    if isinstance(cell, set | frozenset):
        return tuple(sorted(cell, key=str))
    return tuple(cell.tolist() if hasattr(cell, "tolist") else cell) if is_list(cell) else cell


def _as_list(text: str) -> list[Any] | None:
    """The items of a list, tuple, set or numpy array that was saved as text."""
    if text in ("set()", "{}"):
        return []
    if text[:1] + text[-1:] not in _BRACKETS:
        return None
    try:
        found = ast.literal_eval(_ITEM.sub(lambda m: (m[1] or "") + "," * bool(m[2]), text))
    except (ValueError, SyntaxError, RecursionError, TypeError):
        return None
    return list(as_tuple(found)) if is_collection(found) else None
