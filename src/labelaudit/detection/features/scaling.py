"""Put table columns of any unit and skew on one scale."""

import numpy as np
from numpy.typing import DTypeLike

from labelaudit.core.rows import Array

# A number's scaling is a table with this many steps on each side of the median.
STEPS = 48
# Values this many spreads from the centre all look alike.
FARTHEST = 30.0
FEW_VALUES = 6


class ColumnScaler:
    """Scales each column by its own spread, and fills gaps with the middle.

    A number becomes the sum of its standardised rank, which ignores skew, and its standardised
    arcsinh, which keeps distances. A two-valued column is only centred: dividing by its spread
    would let a rare category outweigh everything else. Constant columns are dropped, and a
    column with gaps gains a two-valued one that marks them.
    """

    def __init__(self, sample: Array) -> None:
        ordered = np.sort(sample.T, axis=1)
        present = (~np.isnan(ordered)).sum(axis=1)
        rises = (np.diff(ordered, axis=1) > 0).sum(axis=1)
        self.numbers, self.flags = np.flatnonzero(rises > 1), np.flatnonzero(rises == 1)
        self.gaps = np.flatnonzero((present > 0) & (present < len(sample)))
        self.gap_shares = 1 - present[self.gaps] / len(sample)
        found = np.array([_table(ordered[j, : present[j]]) for j in self.numbers])
        found = found.reshape(len(self.numbers), 2 * STEPS + 4)
        self.medians, self.units, self.paces = found[:, :3, None].transpose(1, 0, 2)
        self.heights = found[:, 3:].ravel()
        self.slopes = np.diff(self.heights, append=0)
        self.flag_means = np.nanmean(ordered[self.flags], axis=1, keepdims=True)
        steps = ordered[self.flags, present[self.flags] - 1] - ordered[self.flags, 0]
        self.flag_steps = steps[:, None]
        self.sources = np.concatenate([self.numbers, self.flags, self.gaps])
        self.n_columns = len(self.sources)
        self.few_valued = self.sources[rises[self.sources] < FEW_VALUES]

    def transform(self, X: Array, dtype: DTypeLike) -> Array:
        """The numbers first, then the two-valued columns, then the marks of gaps."""
        scaled: Array = np.empty((self.n_columns, len(X)), dtype)
        numbers, flags, gaps = np.split(scaled, np.cumsum([len(self.numbers), len(self.flags)]))
        numbers[:] = self.scale_numbers(X, np.arange(len(numbers)), dtype)
        centred = _in_units(X.T[self.flags], self.flag_means, self.flag_steps, dtype)
        np.clip(centred, -2, 2, out=flags)
        np.copyto(flags, 0, where=np.isnan(flags))
        gaps[:] = np.isnan(X.T[self.gaps]) - self.gap_shares[:, None]
        return scaled.T

    def scale_numbers(self, X: Array, which: Array, dtype: DTypeLike) -> Array:
        """Some of the number columns, each as a row."""
        values = _in_units(X.T[self.numbers[which]], self.medians[which], self.units[which], dtype)
        gaps = np.isnan(values)
        place = np.log(np.abs(values) + 1)
        place *= self.paces[which].astype(dtype)
        place = np.copysign(np.fmin(place, STEPS, out=place), values, out=place)
        below = np.floor(place)
        place -= below
        cells = below.astype(np.intp) + (which * (2 * STEPS + 1) + STEPS)[:, None]
        place *= self.slopes.astype(dtype).take(cells)
        place += self.heights.astype(dtype).take(cells)
        np.copyto(place, 0, where=gaps)
        return place


def _in_units(columns: Array, origins: Array, units: Array, dtype: DTypeLike) -> Array:
    """(columns − origins)/units. `columns` is a copy, and may be overwritten."""
    # A large offset must come off in the data's own precision.
    exact = np.result_type(columns.dtype, dtype)
    columns = columns.astype(exact, copy=False)
    with np.errstate(over="ignore"):
        columns -= origins.astype(exact)
        columns /= units.astype(exact)
        return columns.astype(dtype, copy=False)


def _table(ordered: Array) -> Array:
    """One column's median, unit and pace, then its scaled value at each step.

    Steps are even in log(1 + |x − median|/unit), so a value's step is found without a search.
    """
    tame = np.clip(ordered, *_bulk(ordered))
    # Squares of very large or small numbers would leave the range of a float.
    size = np.abs(tame).max()
    centre, spread, median = tame.mean(), size * (tame / size).std(), ordered[len(ordered) // 2]
    distances = np.abs(ordered[ordered != median] - median)
    unit = np.partition(distances, len(distances) // 4)[len(distances) // 4]
    pace = STEPS / np.log1p(min(FARTHEST * spread, 3 * distances.max()) / unit)
    steps = np.arange(-STEPS, STEPS + 1)
    knots = median + unit * np.sign(steps) * np.expm1(np.abs(steps) / pace)
    starts = np.flatnonzero(np.append(True, np.diff(ordered) > 0))
    ranks = np.interp(knots, ordered[starts], starts + np.append(starts[1:], len(ordered)))

    def standardised(heights: Array) -> Array:
        values = np.interp(ordered, knots, heights)
        return (heights - values.mean()) / (values.std() or 1)

    heights = standardised(ranks) + standardised(np.arcsinh((knots - centre) / spread))
    return np.concatenate([[median, unit, pace], standardised(heights)])


def _bulk(ordered: Array) -> tuple[float, float]:
    """Bounds that leave a long tail alone but keep a wild value from setting the spread."""
    trim = min(max(1, len(ordered) // 200), len(ordered) // 4)
    low, high = ordered[trim], ordered[-1 - trim]
    if low == high:
        return ordered[0], ordered[-1]
    return low - 3 * (high - low), high + 3 * (high - low)
