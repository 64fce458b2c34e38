"""Read cells as people write them: words, numbers, dates and lists of numbers."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from pandas.tseries.api import guess_datetime_format

from labelaudit.core.rows import Array
from labelaudit.core.strings import fold, is_list

# In a column of numbers or dates these stand for a gap. Labels and categories keep them.
GAP_WORDS = frozenset(
    ["", "-", "--", ".", "?", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "unknown"]
)

_CURRENCY = r"(?:[a-z]{0,2}\$|[£¥€₹₩₽₺₪₫฿¢]|usd|eur|gbp|chf|jpy|cny|inr)"
_NUMBER = re.compile(
    rf"(?P<before>[-−+(]? ?{_CURRENCY}? ?[-−]?)"
    r"(?P<digits>\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?|[.,]?\d[\d.,]*)(?P<power>e[-+]?\d+)?"
    rf" ?(?:%|{_CURRENCY}|(?P<unit>[^\W\d]{{1,10}}|°[cf]?))?\)?"
)
_DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(,\d\d)*(,\d{3})+)(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?"),
}
_CLOCK = re.compile(r"(\d{1,2}):([0-5]\d)(?::([0-5]\d))?")

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_DAY_AND_MONTH = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(?:\d{4}|\d\d)\b")
_DATE = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}}|(?:19|20)\d\d-[01]\d"
    rf"|\d{{1,2}}([-/.])\d{{1,2}}\1(?:\d{{4}}|\d\d)"
    rf"|(?:{_DAY}[-. ]*)?{_MONTH}[-, ]+(?:{_DAY},? )?(?:\d{{4}}|\d\d))"
    r"(?:,?[ t]\d{1,2}:\d\d.{0,24})?"
)
MAX_DATE_FORMATS = 8


def distinct_texts(column: pd.Series) -> tuple[Array, list[str]]:
    """Each row's place in a list of the distinct cells as text, which ends with "" for gaps."""
    try:
        codes, values = pd.factorize(column)
    except (TypeError, NotImplementedError):  # lists and records cannot be hashed
        codes, values = pd.factorize(np.array([_as_text(v) for v in column.tolist()], dtype=object))
    texts = [value if type(value) is str else _as_text(value) for value in values.tolist()]
    return np.where(codes < 0, len(texts), codes), [*texts, ""]


def fold_all(texts: list[str]) -> Array:
    return np.array([fold(text) for text in texts], dtype=object)


def _as_text(cell: Any) -> str:
    if is_list(cell):
        return " ".join(map(str, cell))
    if cell is None or cell is pd.NA:
        return ""
    if isinstance(cell, float):
        # pandas turns whole numbers into floats beside a gap; other libraries do not.
        return "" if np.isnan(cell) else str(cell).removesuffix(".0")
    return str(cell)


def holds_numbers(column: pd.Series) -> bool:
    """Whether the column's own type is a number or a length of time."""
    kind = column.dtype
    return (types.is_numeric_dtype(kind) and kind.kind not in "bc") or kind.kind == "m"


@dataclass(frozen=True)
class NumberStyle:
    """How one column writes its numbers."""

    decimal: str = "."
    unit: str | None = None
    either: bool = False  # the cells would do with either mark

    @classmethod
    def of(cls, texts: list[str], usual: str = ".") -> "NumberStyle":
        """The style that reads most of these folded cells; the `usual` mark where both would do."""
        found = [match for text in texts if (match := _NUMBER.fullmatch(text))]
        fits = {
            mark: sum(bool(pattern.fullmatch(_unspaced(match["digits"]))) for match in found)
            for mark, pattern in _DIGITS.items()
        }
        units = Counter(match["unit"] for match in found if match["unit"])
        marked = any(mark in match["digits"] for match in found for mark in _DIGITS)
        either = marked and fits["."] == fits[","]
        decimal = usual if either else max(fits, key=fits.__getitem__)
        return cls(decimal, min(units) if len(units) == 1 else None, either)

    def read(self, column: pd.Series) -> Array:
        """The column as floats, with NaN for whatever is not a finite number."""
        if column.dtype.kind == "m":
            column = column.dt.total_seconds()
        numbers = _cast(column) if self.decimal == "." or holds_numbers(column) else None
        if numbers is None:
            codes, texts = distinct_texts(column)
            numbers = np.array([self.read_cell(text) for text in texts])[codes]
        return np.where(np.isfinite(numbers), numbers, np.nan)

    def read_cell(self, text: str) -> float:
        if self.decimal == "." or "." not in text:
            try:
                return float(text.replace(self.decimal, "."))
            except ValueError:
                pass
        text = fold(text)
        match = _NUMBER.fullmatch(text)
        if match is None:
            clock = _CLOCK.fullmatch(text)
            return sum(int(n) / 60**i for i, n in enumerate(clock.groups(0))) if clock else np.nan
        digits = _unspaced(match["digits"])
        # A cell that cannot be in the column's style, such as 12.5 among 12,5, has the other.
        for decimal, group in ((",", "."), (".", ","))[:: 1 if self.decimal == "," else -1]:
            if match["unit"] in (None, self.unit) and _DIGITS[decimal].fullmatch(digits):
                size = float(digits.replace(group, "").replace(",", ".") + (match["power"] or ""))
                return -size if set(match["before"]) & set("-−(") else size
        return np.nan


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


def looks_like_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


@dataclass(frozen=True)
class DateStyle:
    """How one column writes its dates. `ambiguous` is a cell that could be read either way."""

    day_first: bool = False
    formats: tuple[str, ...] = ()
    ambiguous: str | None = None

    @classmethod
    def of(cls, texts: list[str], day_first: bool | None) -> "DateStyle":
        found = [match for text in texts if (match := _DAY_AND_MONTH.match(text.strip()))]
        ambiguous = None
        if day_first is None:
            days_first = sum(int(match[1]) > 12 for match in found)
            days_second = sum(int(match[3]) > 12 for match in found)
            dotted = any(match[2] == "." for match in found)
            day_first = days_first > days_second if days_first or days_second else dotted
            if bool(days_first) == bool(days_second):
                either = (m[0] for m in found if 12 >= int(m[1]) != int(m[3]) <= 12)
                ambiguous = next(either, None)
        shapes = {re.sub(r"[^\W\d]+", "a", re.sub(r"\d\d?", "0", text)): text for text in texts}
        with warnings.catch_warnings(action="ignore"):
            guesses = [
                guess_datetime_format(text, dayfirst=day_first and not text[:4].isdigit())
                for text in list(shapes.values())[:MAX_DATE_FORMATS]
            ]
        return cls(day_first, tuple(dict.fromkeys(filter(None, guesses))), ambiguous)

    def read(self, column: pd.Series) -> Array:
        """The column in days since 1970, with NaN for whatever is not a date."""
        if column.dtype.kind == "M":
            return _days(column, None)
        codes, texts = distinct_texts(column)
        cells = np.array(texts, dtype=object)
        days = np.full(len(cells), np.nan)
        for form in ("ISO8601", *self.formats, "mixed"):
            left = np.flatnonzero(np.isnan(days))
            if form == "mixed":  # slow, and would find a date in almost anything
                left = left[[looks_like_date(fold(cell)) for cell in cells[left]]]
            days[left] = _days(cells[left], form, day_first=self.day_first)
        return days[codes]


def _days(cells: Any, form: str | None, *, day_first: bool = False) -> Array:
    dates = pd.to_datetime(
        cells, format=form, dayfirst=day_first, errors="coerce", utc=True, cache=False
    )
    seconds = pd.DatetimeIndex(dates).tz_localize(None).to_numpy().astype("datetime64[s]")
    return (seconds - np.datetime64(0, "s")) / np.timedelta64(1, "D")


def read_vector(cell: Any) -> Array | None:
    """A list of numbers, or one written as "[0.1, 0.2]"; None for anything else."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        cell = cell.translate(str.maketrans("[],", "   ")).split()
    try:
        return np.asarray(cell, dtype=np.float32).ravel() if is_list(cell) and len(cell) else None
    except (TypeError, ValueError):
        return None
