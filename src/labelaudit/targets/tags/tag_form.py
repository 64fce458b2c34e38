"""How a column writes its tags: as lists, or as text with a separator."""

import ast
import csv
import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from labelaudit.core.strings import fold, is_list

SEPARATORS = "|\n\t#;；,，、"
# Names hold these too, so they separate only parts that recombine as tags do.
WEAK_SEPARATORS = "/+& "
PROBE = 2000
_BRACKETS = ("[]", "()", "{}")
_EMPTY_VECTOR = "character(0)"
# A quoted or bare item, and the space that stands for a comma in numpy's ['a' 'b'].
_ITEM = re.compile(
    r"""np\.\w+(?=\()|('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\w.]+)(\s+(?=['"\w-]))?"""
)
# Items without quotes, as in Java's [a, b] and PostgreSQL's {a,"b c"}.
_BARE_LIST = re.compile(r"""[\[{](?:"(?:[^"\\]|\\.)*"|[^\[\]{}"])*[\]}]""")


class _Listed(tuple[Any, ...]):
    """The tags of a list or an array, in a form that can be hashed."""


class _Gathered(tuple[Any, ...]):
    """Those of a set."""


_CONTAINERS: dict[type, type] = {tuple: tuple, frozenset: frozenset, set: set, _Gathered: set}


@dataclass(frozen=True)
class TagForm:
    """With no `separator`, the cells are collections."""

    separator: str = ""
    joiner: str = ""  # the separator, with the spaces that usually go with it
    opening: str = ""  # what most cells start with, as in "#a #b"
    closing: str = ""  # and end with, as in "a;b;"
    quote: str = ""  # for lists that were saved as text, as in "['a', 'b']"
    brackets: str = "[]"  # of those, or of tuples or sets
    bare: bool = False  # their tags have quotes only where they need them
    empty: str = ""  # how they write no tags, if not as two brackets
    container: type = list  # of cells that are not text

    @classmethod
    def of(cls, cells: Sequence[Any]) -> "TagForm":
        """The form of these distinct cells."""
        if any(map(is_collection, cells)):
            kinds = Counter(type(cell) for cell in cells if is_collection(cell))
            return cls(container=_CONTAINERS.get(kinds.most_common(1)[0][0], list))
        texts = [text for cell in cells if (text := str(cell).strip())]
        listed = [text for text in texts if _as_list(text) is not None]
        if bare := cls._of_bare(texts, listed):
            return bare
        if 2 * len(listed) > len(texts):
            return cls._of_listed(listed)
        mark = _separator(texts)
        between = re.compile(rf"\s*{re.escape(mark)}+\s*")
        used = Counter(at[0] for text in texts if (at := between.search(text.strip(f"{mark} "))))
        opens = 2 * sum(text.startswith(mark) for text in texts) > len(texts)
        closes = 2 * sum(text.endswith(mark) for text in texts) > len(texts)
        return cls(mark, used.most_common(1)[0][0] if used else mark, mark * opens, mark * closes)

    @classmethod
    def _of_bare(cls, texts: list[str], listed: list[str]) -> "TagForm | None":
        """None for Python's or JSON's lists, and for tags with brackets of their own: [a]|[b]."""
        opened = [text for text in texts if text[0] in "[{"]
        if 2 * len(opened) <= len(texts) or not all(map(_is_bare_list, opened)):
            return None
        brackets = Counter(text[0] + text[-1] for text in opened).most_common(1)[0][0]
        quoted = sum("'" in text or ('"' in text and brackets == "[]") for text in listed)
        if len(set(opened) - set(listed)) <= quoted:
            return None
        return cls(",", _comma(opened), quote='"', brackets=brackets, bare=True)

    @classmethod
    def _of_listed(cls, texts: list[str]) -> "TagForm":
        if 2 * sum(text.startswith("c") for text in texts) > len(texts):  # R's c("a", "b")
            return cls(",", ", ", "c", quote='"', brackets="()", empty=_EMPTY_VECTOR)
        ends = Counter("{}" if text == "set()" else text[0] + text[-1] for text in texts)
        brackets = ends.most_common(1)[0][0]
        spaced = any(space for text in texts for _, space in _ITEM.findall(text))
        is_json = brackets == "[]" and not any(re.match(r"\[(np\.\w+\()?'", text) for text in texts)
        if brackets == "{}" and not any("'" in text or ", " in text for text in texts):
            return cls(",", ",", quote='"', brackets=brackets)  # PostgreSQL's {1,2}
        joiner, quote = " " if spaced else ", ", '"' if is_json else "'"
        return cls(",", joiner, quote=quote, brackets=brackets, empty="set()" * (brackets == "{}"))

    def split(self, cell: Any) -> list[Any]:
        """The tags of a cell. Beside lists, a single value is one tag."""
        if is_collection(cell):
            parts = list(as_tuple(cell))
        elif not isinstance(cell, str):
            parts = [cell]
        elif self.bare and _is_bare_list(text := cell.strip()):
            items = csv.reader([text[1:-1]], skipinitialspace=True, escapechar="\\")
            parts = [part.strip() for part in next(items, [])]
        elif self.quote and (listed := _as_list(cell.strip())) is not None:
            parts = listed
        elif self.quote and self.opening:  # R writes a single tag as a or "a"
            parts = [cell.strip().strip('"')]
        else:
            parts = [part.strip() for part in cell.split(self.separator or "|")]
        for part in parts:
            if is_collection(part) or isinstance(part, dict):
                raise ValueError(f"A tag must be one word or number, but {part!r:.60} is not.")
        return [part for part in parts if part is not None and part == part and str(part).strip()]

    def recombine(self, counts: Mapping[str, float]) -> bool:
        """Tags recombine freely. The parts of a name such as "Paris, France" keep their places."""
        folded = cache(fold)
        split = {text: [folded(str(tag)) for tag in self.split(text)] for text in counts}
        places = defaultdict(set)
        for parts in split.values():
            for place, part in enumerate(parts):
                places[part].add((place, len(parts)))
        # The levels of a hierarchy occur in names of any length, but never change places.
        if all(len({place for place, _ in found}) == 1 for found in places.values()):
            return False
        # A word such as "and" never comes first or last.
        outer = {part for parts in split.values() for part in parts[:1] + parts[-1:]}
        free = {part for part in outer if len(places[part]) > 1}
        joined = {text: parts for text, parts in split.items() if len(parts) > 1}
        mixing = [t for t, parts in joined.items() if 3 * len(free & {*parts}) > 2 * len(parts)]
        return 2 * sum(counts[text] for text in mixing) > sum(counts[text] for text in joined)

    def join(self, tags: list[Any]) -> Any:
        if not self.separator:
            return self.container(tags)
        if self.quote:
            return self._listed(tags)
        return self.opening + self.joiner.join(map(str, tags)) + self.closing if tags else ""

    def _listed(self, tags: list[Any]) -> str:
        if self.empty and not tags:
            return self.empty
        items = list(map(self._item, tags))
        start = self.opening + self.brackets[0]
        comma = "," * (start == "(" and len(tags) == 1)
        return start + self.joiner.join(items) + comma + self.brackets[1]

    def _item(self, tag: Any) -> str:
        needs_quotes = r'(?i)^null$|[][{},"\\\s]' if self.brackets == "{}" else r'[][{},"\\]'
        if self.bare and not re.search(needs_quotes, str(tag)):
            return str(tag)
        return repr(tag) if self.quote == "'" else json.dumps(tag, ensure_ascii=False)


def is_collection(cell: object) -> bool:
    return is_list(cell) or isinstance(cell, set | frozenset)


def as_tuple(cell: Any) -> Any:
    """A list of tags in a form that can be hashed. Any other cell stays as it is."""
    if isinstance(cell, tuple | frozenset):
        return cell
    if isinstance(cell, set):
        return _Gathered(sorted(cell, key=str))
    return _Listed(cell.tolist() if hasattr(cell, "tolist") else cell) if is_list(cell) else cell


def _separator(texts: list[str]) -> str:
    marks = SEPARATORS + WEAK_SEPARATORS
    uses = {mark: sum(mark in text.strip(f"{mark} ") for text in texts) for mark in marks}
    most = max(uses[mark] for mark in SEPARATORS)
    # Tags may hold a comma themselves, so it is the separator only if no other one recurs.
    variety = {mark: _variety(texts, mark) for mark in SEPARATORS if uses[mark] >= most / 4}
    # A mark within a tag, as in c#, cuts the cells into parts that seldom repeat.
    usual = next(mark for mark in variety if variety[mark] <= 2 * min(variety.values()))
    others = [mark for mark in WEAK_SEPARATORS if uses[mark] > 4 * most]
    counts = dict.fromkeys(texts, 1) if others else {}
    return next((mark for mark in [usual, *others] if TagForm(mark).recombine(counts)), usual)


def _variety(texts: list[str], mark: str) -> float:
    """The share of the parts between marks that differ."""
    parts = [part for text in texts[:PROBE] for part in TagForm(mark).split(text)]
    return len(set(parts)) / max(len(parts), 1)


def _is_bare_list(text: str) -> bool:
    enclosed = text[:1] + text[-1:] in _BRACKETS and text.isprintable()
    return enclosed and _BARE_LIST.fullmatch(text) is not None


def _comma(texts: list[str]) -> str:
    spaced = sum(text.count(", ") for text in texts)
    return ", " if 2 * spaced > sum(text.count(",") for text in texts) else ","


def _as_list(text: str) -> list[Any] | None:
    """The items of a list, tuple, set, numpy array or R vector that was saved as text."""
    if text in ("set()", "{}", _EMPTY_VECTOR):
        return []
    text = re.sub(r'(?s)^c\((".*")\)$', r"[\1]", text)
    if text[:1] + text[-1:] not in _BRACKETS:
        return None
    try:
        found = ast.literal_eval(_ITEM.sub(lambda m: (m[1] or "") + "," * bool(m[2]), text))
    except (ValueError, SyntaxError, RecursionError, TypeError):
        return None
    return list(as_tuple(found)) if is_collection(found) else None
