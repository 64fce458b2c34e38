"""The role "date"."""

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.encoding.date_style import DateStyle, looks_like_date
from labelaudit.encoding.roles.number import NumberEncoder
from labelaudit.encoding.roles.role import MOSTLY, Column, ColumnSample, Context, Hints, constant


class DateEncoder(NumberEncoder):
    """The moment itself, in days, then whichever of month, weekday and hour vary."""

    @staticmethod
    def recognise(cells: ColumnSample, hints: Hints) -> Column | None:
        if not hints.asked and cells.share(looks_like_date) < MOSTLY:
            return None
        style = DateStyle.of(cells.texts, hints.day_first)
        days = style.read(cells.column)
        known = days[~np.isnan(days)]
        if len(known) == 0:
            return None
        if not hints.asked and len(known) == len(days) and np.ptp(known) == 0:
            return constant(cells.name, 1)
        first, last = _calendar(np.array([known.min(), known.max()]))
        return Column(cells.name, "date", f"dates from {first} to {last}", style)

    def __init__(self, column: Column, context: Context) -> None:
        super().__init__(column, context)
        days = self.style.read(context.sample[self.name])
        parts = _date_parts(days[~np.isnan(days)])
        self.parts = [name for name, values in parts.items() if np.ptp(values) > 0]
        self.width = 1 + len(self.parts)

    def features(self, values: Array) -> Array:
        gaps = np.isnan(values)
        parts = _date_parts(np.where(gaps, 0, values))
        calendar = [np.where(gaps, np.nan, parts[name]) for name in self.parts]
        return np.array([self.levels(values), *calendar], np.float32).T

    def need_for_target_encoding(self, values: Array, Y: Array) -> float:
        return 0.0

    def show(self, features: Array, digits: int) -> list[str]:
        days = features.astype(np.float64) * self.unit + self.offset
        return np.where(np.isnan(days), "", _calendar(days)).tolist()


def _calendar(days: Array) -> Array:
    return np.floor(days).astype("datetime64[D]").astype(str)


def _date_parts(days: Array) -> dict[str, Array]:
    whole = np.floor(days).astype(np.int64)
    places, distinct = pd.factorize(whole)
    months = distinct.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
    # Day 0, the first of January 1970, was a Thursday.
    return {"month": months[places], "weekday": (whole + 3) % 7, "hour": (days - whole) * 24}
