"""Read dates as people write them. pandas parses; this decides whether day or month comes first."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from labelaudit.core.records import Array
from labelaudit.core.strings import fold
from labelaudit.encoding.cell_text import distinct_texts

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_DAY_AND_MONTH = re.compile(r"(?:[A-Za-z]{3,9},? )?(\d{1,2})([-/.])(\d{1,2})\2(?:\d{4}|\d\d)\b")
# What may be offered to pandas, which would also take 1.2.3 or a lone number for a date.
_DATE = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}}|(?:19|20)\d\d-[01]\d"
    rf"|\d{{1,2}}([-/.])\d{{1,2}}\1(?:\d{{4}}|\d\d)"
    rf"|(?:{_DAY}[-. ]*)?{_MONTH}[-, ]+(?:{_DAY},? )?(?:\d{{4}}|\d\d))"
    r"(?:,?[ t]\d{1,2}:\d\d.{0,24})?"
)
MAX_DATE_FORMATS = 8


def looks_like_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


@dataclass(frozen=True)
class DateStyle:
    """How one column writes its dates. `ambiguous` is a cell that could be read either way."""

    day_first: bool = False
    formats: tuple[str, ...] = ()
    ambiguous: str | None = None
    settled: bool = False  # it has dates such as 25/03/24, and their order is known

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
        formats = tuple(dict.fromkeys(filter(None, guesses)))
        return cls(day_first, formats, ambiguous, bool(found) and not ambiguous)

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


def _days(cells: Array | pd.Series, form: str | None, *, day_first: bool = False) -> Array:
    dates = pd.to_datetime(
        cells, format=form, dayfirst=day_first, errors="coerce", utc=True, cache=False
    )
    seconds = pd.DatetimeIndex(dates).tz_localize(None).to_numpy().astype("datetime64[s]")
    return (seconds - np.datetime64(0, "s")) / np.timedelta64(1, "D")
