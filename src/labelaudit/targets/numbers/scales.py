"""The scales on which numbers may be fitted: as they are, or bent like a logarithm.

Everything here is set by the labels' own quantiles, so their unit and origin have no say.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from labelaudit.core.records import Array
from labelaudit.targets.numbers import student
from labelaudit.targets.numbers.slips import is_stand_in

# Each scale is log(1 + u/knee), where u runs from 0 to 1 between the 5% and 95% quantiles. The
# first is a straight line for all purposes.
KNEES = (1e6, 1.5, 0.4, 0.1, 0.025)
# Y is cut off here, in units of that range.
FARTHEST = 100.0
# A value is a spike if this share of the rows have it, and so many times more than have any other.
SPIKE_SHARE, SPIKE_RATIO = 0.08, 2.5
# A value lies apart if so many ranges separate it from the others. Less will do for 0 and -1, which
# people write for "none", than for any other, which may be a cap such as "18 years or more".
APART, APART_IF_NONE = 3.0, 0.5
# Then this share of the rows, and so many, make it a spike.
APART_SHARE, APART_ROWS = 0.02, 5
BINS = 160


@dataclass(frozen=True)
class Scales:
    origin: float
    unit: float
    centre: float  # the median
    step: float  # between neighbouring values, such as 1 for counts
    spike: float  # a value that is a case of its own, such as 0 for "bought nothing"; or NaN
    spike_share: float
    lowest: float
    usual: list[float]  # the range of all but the outermost labels
    spike_is_apart: bool
    stand_in: float = np.nan  # a spike that turned out to stand for a missing value
    stand_in_share: float = 0.0

    @classmethod
    def fit(cls, values: Array, counts: Array) -> "Scales":
        """From distinct values in order, and the weight of the rows that have each."""
        total, usable = counts.sum(), (counts > 0) & ~is_stand_in(values)
        usable = usable if usable.sum() >= 2 else counts > 0
        values, counts = values[usable], counts[usable]
        usual = weighted_quantiles(values, counts, [0.02, 0.98])
        lowest, spike, share = values[0], np.nan, 0.0
        place, apart = _find_spike(values, counts, total)
        if place is not None:
            spike, share = values[place], counts[place] / total
            values, counts = values[values != spike], counts[values != spike]
        low, centre, high = weighted_quantiles(values, counts, [0.05, 0.5, 0.95])
        gaps = np.diff(values, prepend=values[0], append=values[-1])
        (step,) = weighted_quantiles(np.maximum(gaps[1:], gaps[:-1]), counts, [0.4])
        unit = (high - low) or step or 1.0
        return cls(low, unit, centre, min(step, unit), spike, share, lowest, usual, apart)

    def with_spike_as_stand_in(self) -> "Scales":
        moved = replace(self, stand_in=self.spike, stand_in_share=self.spike_share)
        return replace(moved, spike=np.nan, spike_share=0.0, spike_is_apart=False)

    def stands_in(self, numbers: Array) -> Array:
        """Whether each is a value such as 999, beyond the usual labels."""
        beyond = (numbers < self.usual[0]) | (numbers > self.usual[1])
        return (is_stand_in(numbers) & beyond) | (numbers == self.stand_in)

    def forward(self, numbers: Array, scale: int) -> Array:
        """The numbers on a scale. Well below the bulk it goes on straight."""
        knee = KNEES[scale]
        x = np.clip((numbers - self.origin) / self.unit, -1e12, 1e12) / knee
        return (np.log1p(np.maximum(x, -0.5)) + 2 * np.minimum(x + 0.5, 0)) / np.log1p(1 / knee)

    def backward(self, heights: Array, scale: int) -> Array:
        knee, bend = KNEES[scale], np.log(0.5)
        logs = np.minimum(heights * np.log1p(1 / knee), 50)
        x = np.expm1(np.maximum(logs, bend)) + np.minimum(logs - bend, 0) / 2
        return self.origin + self.unit * knee * x

    def interval(self, numbers: Array, scale: int) -> Array:
        """(2, n) the ends of what is rounded to each number."""
        half = max(self.step, 1e-6 * self.unit) / 2
        return self.forward(np.array([numbers - half, numbers + half]), scale)

    def width(self, numbers: Array, scale: int) -> Array:
        low, high = self.interval(numbers, scale)
        return high - low

    def centred(self, numbers: Array, scale: int) -> Array:
        return self.forward(numbers, scale) - self.forward(np.array(self.centre), scale)

    def matrix(self, numbers: Array) -> Array:
        """A column for each scale, 0 at the median and the spike; then one that marks the spike."""
        columns = [self.centred(numbers, scale) for scale in range(len(KNEES))]
        Y = np.clip(np.nan_to_num(np.column_stack(columns)), -FARTHEST, FARTHEST)
        spiked = numbers == self.spike
        Y[spiked] = 0
        return np.column_stack([Y, spiked])


@dataclass(frozen=True)
class Marginal:
    """The density of all labels on one scale, whatever the features: a smoothed histogram."""

    heights: Array
    below: Array  # the share of the labels under each

    @classmethod
    def fit(cls, heights: Array, weights: Array, step: float) -> "Marginal":
        totals, edges = np.histogram(heights, BINS, (-1.5, 2.5), weights=weights)
        size = edges[1] - edges[0]
        blur = max(0.3 * weights.sum() ** -0.2, 0.6 * step)
        smooth = gaussian_filter1d(totals / weights.sum() / size, blur / size, mode="constant")
        return cls(edges, np.append(0, np.cumsum(smooth * size)))

    def between(self, low: Array, high: Array) -> Array:
        inside = np.interp(high, self.heights, self.below) - np.interp(
            low, self.heights, self.below
        )
        return 0.99 * inside + 0.01 * student.between(low - 0.5, high - 0.5, 1)


def _find_spike(values: Array, counts: Array, total: float) -> tuple[int | None, bool]:
    """The place of the value that is a case of its own, if any, and whether it lies apart."""
    if len(values) <= 4:
        return None, False
    first, second = np.argsort(-counts, kind="stable")[:2]
    if counts[first] > max(SPIKE_SHARE * total, SPIKE_RATIO * counts[second]):
        return int(first), _lies_apart(values, counts, first)
    repeated = np.flatnonzero(counts >= max(APART_SHARE * total, APART_ROWS))
    ends = sorted({*repeated[:1], *repeated[-1:]}, key=lambda place: -counts[place])
    found = next((int(place) for place in ends if _lies_apart(values, counts, place)), None)
    return found, found is not None


def _lies_apart(values: Array, counts: Array, place: int) -> bool:
    """As 0 does from body masses, and not from amounts spent, which run down towards it."""
    others = np.delete(values, place)
    levels = [0.01, 0.05, 0.95, 0.99]
    least, low, high, most = weighted_quantiles(others, np.delete(counts, place), levels)
    distance = max(least - values[place], values[place] - most) - np.median(np.diff(others))
    needed = APART_IF_NONE if values[place] in (0, -1) else APART
    return bool(distance > needed * (high - low))


def weighted_quantiles(values: Array, weights: Array, levels: list[float]) -> list[float]:
    """The quantiles that the values would have if each were repeated as often as its weight."""
    order = np.argsort(values, kind="stable")
    totals = np.cumsum(weights[order])
    return values[order][
        np.searchsorted(totals, np.array(levels) * totals[-1] * (1 - 1e-9))
    ].tolist()
