"""Read numbers as people write them: with a decimal comma, a currency or a unit."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pandas.api import types

from labelaudit.core.rows import Array
from labelaudit.core.strings import fold
from labelaudit.encoding.cell_text import distinct_texts

_CURRENCY = r"(?:[a-z]{0,2}\$|[£¥€₹₩₽₺₪₫฿¢]|usd|eur|gbp|chf|jpy|cny|inr)"
_SIGNS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥", "cny": "¥", "inr": "₹"}
CURRENCY = re.compile(_CURRENCY)
_NUMBER = re.compile(
    rf"(?P<before>[-−+(]? ?{_CURRENCY}? ?[-−]?)"
    r"(?P<digits>\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?|[.,]?\d[\d.,]*)(?P<power>e[-+]?\d+)?"
    rf" ?(?:{_CURRENCY}|(?P<unit>%|[^\W\d]{{1,10}}|°[cf]?))?\)?"
)
_DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(,\d\d)*(,\d{3})+)(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?"),
}
_SHAPE = str.maketrans("23456789", "11111111")
# Suffixes that may scale a number. They may as well be its unit: kelvin, metres, or points.
_SCALES = {"%": 0.01, "k": 1e3, "m": 1e6, "mn": 1e6, "mio": 1e6, "b": 1e9, "bn": 1e9}
_CLOCK = re.compile(r"([-−+]?)(\d{1,9}):([0-5]\d)(?::([0-5]\d))?(?:[.,](\d{1,6}))?")


def holds_numbers(column: pd.Series) -> bool:
    """Whether the column's own type is a number or a length of time."""
    kind = column.dtype
    return (types.is_numeric_dtype(kind) and kind.kind not in "bc") or kind.kind == "m"


@dataclass(frozen=True)
class NumberStyle:
    """How one column writes its numbers."""

    decimal: str = "."
    units: tuple[tuple[str, float], ...] = ()  # those that it reads, each with its factor
    either: bool = False  # the cells would do with either mark
    marked: bool = False  # some cell has a point or a comma
    hour: int = 1  # what 1:00:00 counts: 60 beside times in minutes and seconds
    bare: float = 1.0  # what 1 counts: a sixtieth where 58.5 stands beside 1:02.4
    currency: str = ""  # if there is one, amounts in any other are not read

    @classmethod
    def of(cls, texts: list[str], usual: str = ".") -> "NumberStyle":
        """The style that reads most of these folded cells; the `usual` mark where both would do."""
        found = [match for text in texts if (match := _NUMBER.fullmatch(text))]
        # Which digit stands where does not matter, so many numbers have one shape.
        shapes = Counter(match["digits"].translate(_SHAPE) for match in found)
        fits = {
            mark: sum(n for shape, n in shapes.items() if pattern.fullmatch(_unspaced(shape)))
            for mark, pattern in _DIGITS.items()
        }
        marked = any(mark in shape for shape in shapes for mark in _DIGITS)
        either = marked and fits["."] == fits[","]
        decimal = usual if either else max(fits, key=fits.__getitem__)
        units = sorted({match["unit"] for match in found if match["unit"]})
        as_written = cls(decimal, tuple((unit, 1.0) for unit in units), either, marked)
        as_written = replace(as_written, hour=_hour(texts))
        if not units:
            return replace(as_written, bare=_bare(texts, as_written))
        sizes = pd.Series([abs(as_written.read_cell(match[0])) for match in found], dtype=float)
        typical = sizes[sizes > 0].groupby(pd.Series([m["unit"] or "" for m in found])).median()
        return replace(as_written, units=_factors(units, typical.to_dict()))

    def in_one_currency(self, texts: list[str]) -> "NumberStyle":
        """The style that reads only the commonest currency of these folded cells."""
        used = Counter(filter(None, map(_currency, filter(_NUMBER.fullmatch, texts))))
        return replace(self, currency=max(used, key=used.__getitem__, default=""))

    @property
    def other_mark(self) -> str:
        return "," if self.decimal == "." else "."

    def read(self, column: pd.Series) -> Array:
        """The column as floats, with NaN for whatever is not a finite number."""
        if column.dtype.kind == "m":
            column = column.dt.total_seconds()
        plain = self.decimal == "." and self.bare == 1
        numbers = _cast(column) if plain or holds_numbers(column) else None
        if numbers is None:
            codes, texts = distinct_texts(column)
            numbers = np.array([self.read_cell(text) for text in texts])[codes]
        return np.where(np.isfinite(numbers), numbers, np.nan)

    def read_cell(self, text: str) -> float:
        if self.decimal == "." or "." not in text:
            try:
                return float(text.replace(self.decimal, ".")) * self.bare
            except ValueError:
                pass
        text = fold(text)
        match = _NUMBER.fullmatch(text)
        if match is None:
            return _time(text) * (self.hour if text.count(":") == 2 else 1)
        if self.currency and _currency(text) not in ("", self.currency):
            return np.nan
        digits = _unspaced(match["digits"])
        # A cell that cannot be in the column's style, such as 12.5 among 12,5, has the other.
        for decimal, group in ((",", "."), (".", ","))[:: 1 if self.decimal == "," else -1]:
            if _DIGITS[decimal].fullmatch(digits):
                size = float(digits.replace(group, "").replace(",", ".") + (match["power"] or ""))
                size *= dict(self.units).get(match["unit"], np.nan) if match["unit"] else self.bare
                return -size if set(match["before"]) & set("-−(") else size
        return np.nan


def _factors(units: list[str], typical: dict[str, float]) -> tuple[tuple[str, float], ...]:
    """What to multiply each unit's numbers by, given their medians. Mixed units are not read."""
    if len(units) > 1:
        magnitudes = set(units) <= _SCALES.keys() - {"%"}
        return tuple((unit, _SCALES[unit]) for unit in units if magnitudes)
    if units and units[0] in _SCALES and {"", units[0]} <= typical.keys():
        # Beside bare numbers, a suffix scales its numbers if that brings them closer to those.
        apart, scale = np.log(typical[""] / typical[units[0]]), _SCALES[units[0]]
        if abs(apart - np.log(scale)) < abs(apart):
            return ((units[0], scale),)
    return tuple((unit, 1.0) for unit in units)


def _hour(texts: list[str]) -> int:
    """Beside 1:02:10, 59:30 is in minutes and 1:05 in hours: whichever brings them closer."""
    times: dict[int, list[float]] = {1: [], 2: []}
    for text in texts:
        if ":" in text and (size := abs(_time(text))) > 0:
            times[text.count(":")].append(size)
    if not times[1] or not times[2]:
        return 1
    return 60 if np.median(times[1]) / np.median(times[2]) > np.sqrt(60) else 1


def _bare(texts: list[str], style: NumberStyle) -> float:
    """Beside 1:02.4, 58.5 is in seconds, but beside 7:30, 8 is in hours: whichever is closer."""
    if not any(":" in text for text in texts):
        return 1.0
    sizes = pd.Series([abs(style.read_cell(text)) for text in texts])
    typical = sizes[sizes > 0].groupby(pd.Series([":" in text for text in texts])).median()
    is_next_field = len(typical) == 2 and np.sqrt(60) * typical[True] < typical[False] < 60
    return 1 / 60 if is_next_field else 1.0


def _currency(text: str) -> str:
    found = CURRENCY.search(text)
    return _SIGNS.get(found[0], found[0]) if found else ""


def _time(text: str) -> float:
    """A time such as 19:45, 1:28.490 or 113:12:05, in the unit of its first field."""
    clock = _CLOCK.fullmatch(text)
    if clock is None:
        return np.nan
    hours, minutes, seconds = map(int, clock.groups("0")[1:4])
    fraction = float(f"0.{clock[5] or 0}") * (1 if clock[4] else 60)  # of the last field
    size = (3600 * hours + 60 * minutes + seconds + fraction) / 3600
    return -size if clock[1] in ("-", "−") else size


def _unspaced(digits: str) -> str:
    return digits.replace(" ", "").replace("'", "").replace("’", "")


def _cast(column: pd.Series) -> Array | None:
    """The quick way, for a column of plain numbers and empty cells; None if it has others."""
    if isinstance(column.dtype, pd.CategoricalDtype) and len(column.cat.categories) < len(column):
        distinct = _cast(pd.Series(column.cat.categories))
        return None if distinct is None else np.append(distinct, np.nan)[column.array.codes]
    try:
        if not holds_numbers(column):
            if (empty := column == "").any():
                column = column.mask(empty)
            if getattr(column.dtype, "storage", None) == "pyarrow":
                return column.astype("float64[pyarrow]").array.__arrow_array__().to_numpy()
        return column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError, NotImplementedError, OverflowError):
        return None
