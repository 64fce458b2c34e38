"""The role "date"."""

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.encoding.cell_text import MOSTLY
from labelaudit.encoding.date_style import DateStyle, looks_like_date
from labelaudit.encoding.roles.number import NumberEncoder
from labelaudit.encoding.roles.role import Column, ColumnSample, Context


class DateEncoder(NumberEncoder):
    """The moment itself, in days, then whichever of month, weekday and hour vary."""

    @staticmethod
    def recognise(cells: ColumnSample) -> Column | None:
        if not cells.asked and cells.share(looks_like_date) < MOSTLY:
            return None
        style = DateStyle.of(cells.texts, cells.day_first)
        days = style.read(cells.column)
        known = days[~np.isnan(days)]
        if len(known) == 0:
            return None
        if not cells.asked and len(known) == len(days) and np.ptp(known) == 0:
            return cells.as_constant(1)
        first, last = _calendar(np.array([known.min(), known.max()]))
        return Column(cells.name, "date", f"dates from {first} to {last}", style)

    def __init__(self, column: Column, context: Context) -> None:
        super().__init__(column, context)
        varied = np.nanstd(_date_parts(self.style.read(context.sample[self.name])), axis=1) > 0
        self.parts, self.width = np.flatnonzero(varied), 1 + int(varied.sum())

    def features(self, values: Array) -> Array:
        return np.vstack([self.levels(values), _date_parts(values)[self.parts]], dtype=np.float32).T

    def need_for_target_encoding(self, values: Array, Y: Array) -> float:
        return 0.0

    def show(self, features: Array, digits: int) -> list[str]:
        days = features.astype(np.float64) * self.unit + self.offset
        return np.where(np.isnan(days), "", _calendar(days)).tolist()


def _calendar(days: Array) -> Array:
    return np.floor(days).astype("datetime64[D]").astype(str)


def _date_parts(days: Array) -> Array:
    """The month, weekday and hour of each moment."""
    dates = pd.DatetimeIndex((days * 86_400).astype("datetime64[s]"))
    return np.array([dates.month, dates.day_of_week, days % 1 * 24])
