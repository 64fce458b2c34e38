"""Put table columns of any unit and skew on one scale."""

from typing import Any

import numpy as np

from labelaudit.coding.rows import Array

KNOTS = 33
# Values this many spreads from the centre all look alike.
FARTHEST = 30.0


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
        steps = (np.diff(ordered, axis=1) > 0).sum(axis=1)
        self.numbers, self.flags = np.flatnonzero(steps > 1), np.flatnonzero(steps == 1)
        self.gaps = np.flatnonzero((present > 0) & (present < len(sample)))
        self.gap_shares = 1 - present[self.gaps] / len(sample)
        self.curves = [_curve(ordered[j, : present[j]]) for j in self.numbers]
        self.flag_means = np.nanmean(ordered[self.flags], axis=1)
        self.flag_steps = ordered[self.flags, present[self.flags] - 1] - ordered[self.flags, 0]
        self.n_columns = len(self.numbers) + len(self.flags) + len(self.gaps)

    def transform(self, X: Array, dtype: Any) -> Array:
        """The numbers first, then the two-valued columns, then the marks of gaps."""
        X = np.asfortranarray(X)
        scaled: Array = np.empty((self.n_columns, len(X)), dtype)
        numbers, flags, gaps = np.split(scaled, np.cumsum([len(self.numbers), len(self.flags)]))
        numbers[:] = self.scale_numbers(X, np.arange(len(numbers)), dtype)
        # A large offset must come off in the data's own precision.
        exact = np.result_type(X.dtype, dtype)
        centred = X.T[self.flags].astype(exact, copy=False)
        centred -= self.flag_means.astype(exact)[:, None]
        centred /= self.flag_steps.astype(exact)[:, None]
        np.clip(centred, -2, 2, out=flags, casting="same_kind")
        np.copyto(flags, 0, where=np.isnan(flags))
        gaps[:] = np.isnan(X.T[self.gaps]) - self.gap_shares[:, None]
        return scaled.T

    def scale_numbers(self, X: Array, which: Array, dtype: Any) -> Array:
        """Some of the number columns, each as a row."""
        scaled: Array = np.empty((len(which), len(X)), dtype)
        for out, j in zip(scaled, which, strict=True):
            out[:] = np.interp(X[:, self.numbers[j]], *self.curves[j])
        np.copyto(scaled, 0, where=np.isnan(scaled))
        return scaled


def _curve(ordered: Array) -> tuple[Array, Array]:
    """The scaling of one column, as points to interpolate between."""
    n = len(ordered)
    tame = np.clip(ordered, *_bulk(ordered))
    centre, spread = tame.mean(), tame.std()
    reach = centre + spread * np.sinh(np.linspace(-1, 1, 17) * np.arcsinh(FARTHEST))
    quantiles = ordered[np.linspace(0, n - 1, KNOTS).astype(int)]
    knots = np.unique(np.append(np.clip(quantiles, reach[0], reach[-1]), reach))
    ranks = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, side="right")

    def standardised(heights: Array) -> Array:
        values = np.interp(ordered, knots, heights)
        return (heights - values.mean()) / (values.std() or 1)

    return knots, standardised(
        standardised(ranks) + standardised(np.arcsinh((knots - centre) / spread))
    )


def _bulk(ordered: Array) -> tuple[float, float]:
    """Bounds that leave a long tail alone but keep a wild value from setting the spread."""
    trim = min(max(1, len(ordered) // 200), len(ordered) // 4)
    low, high = ordered[trim], ordered[-1 - trim]
    if low == high:
        return ordered[0], ordered[-1]
    return low - 3 * (high - low), high + 3 * (high - low)
