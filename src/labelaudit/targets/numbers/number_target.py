"""Numbers as labels."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from labelaudit.core.records import Array
from labelaudit.targets.classes.class_target import MISSING, ClassTarget, as_vector
from labelaudit.targets.numbers import slips
from labelaudit.targets.numbers.number_form import NumberForm
from labelaudit.targets.numbers.number_noise import NumberDoubts, NumberNoise
from labelaudit.targets.numbers.scales import KNEES, Scales, weighted_quantiles
from labelaudit.targets.regressed import Fits, RegressedTarget

# As classes, the numbers fall into so many bands of about equal size.
BANDS = 8
# A suggestion has at most so many digits of the labels' range.
DIGITS = 5


@dataclass(frozen=True)
class NumberTarget(RegressedTarget):
    """The `Target` with one number for each row, and NaN for none."""

    scales: Scales
    form: NumberForm
    edges: Array  # between the bands
    kind: ClassVar[str] = "number"
    n_outputs: ClassVar[int] = len(KNEES) + 1
    second_round: ClassVar[bool] = True

    @classmethod
    def parse(cls, labels: Any, n_rows: int, weights: Array | None = None) -> "NumberTarget":
        """Encode the labels. A target passes through, so none is encoded twice."""
        if isinstance(labels, NumberTarget):
            return labels
        numbers = _as_numbers(labels, n_rows)
        return cls.of(numbers, NumberForm.of(numbers), weights)

    @classmethod
    def of(cls, numbers: Array, form: NumberForm, weights: Array | None = None) -> "NumberTarget":
        weights = (np.ones(len(numbers)) if weights is None else weights) * ~np.isnan(numbers)
        values, places = np.unique(numbers[weights > 0], return_inverse=True)
        if not len(values):
            raise ValueError("No row has a label: every entry of y is missing or NaN.")
        if len(values) == 1:
            raise ValueError(
                f"y is {values[0]:g} in all {len(places)} samples; an audit needs it to vary."
            )
        counts = np.bincount(places, weights[weights > 0])
        edges = np.unique(weighted_quantiles(values, counts, [*np.arange(1, BANDS) / BANDS]))
        edges = edges[edges < values[-1]] if edges[0] < values[-1] else values[-2:-1]
        scales = Scales.fit(values, counts)
        decimals = min(form.decimals, DIGITS - int(np.log10(scales.unit)))
        return cls(numbers, scales, replace(form, decimals=decimals), edges)

    def parse_more(self, labels: Any, n_rows: int) -> Self:
        labels = labels.encoded if isinstance(labels, NumberTarget) else labels
        return self.with_encoded(_as_numbers(labels, n_rows))

    @property
    def codes(self) -> Array:
        return pd.factorize(self.encoded, sort=True)[0]

    def matrix(self) -> Array:
        return self.scales.matrix(self.encoded)

    def sketch(self, max_columns: int) -> Array:
        """Normal scores, on which neither skew nor a wild value has any hold."""
        ranks = pd.Series(self.encoded).rank().to_numpy()
        return np.nan_to_num(ndtri(ranks / (self.labelled.sum() + 1)))[:, None]

    def as_classes(self, encoded: Array | None = None) -> ClassTarget:
        numbers = self.encoded if encoded is None else encoded
        codes = np.where(np.isnan(numbers), MISSING, np.searchsorted(self.edges, numbers))
        ends = [self.form.brief(edge) for edge in self.edges]
        names = [f"{low} to {high}" for low, high in pairwise(ends)]
        names = [f"up to {ends[0]}", *names, f"over {ends[-1]}"]
        return ClassTarget(np.array([f"labels {name}" for name in names]), codes.astype(np.int32))

    def with_mistakes(self, positions: Array, rng: np.random.Generator) -> Self:
        """These rows take the value of a random row in another band."""
        bands, numbers = self.as_classes().codes, self.encoded.copy()
        for band in np.unique(bands[positions]):
            rows, others = positions[bands[positions] == band], self.labelled & (bands != band)
            if others.any():
                numbers[rows] = rng.choice(self.encoded[others], len(rows))
        return self.with_encoded(numbers)

    def first_trust(self) -> Array:
        """Values far outside the bulk count for little, until the features have explained them."""
        distances = np.abs(np.nan_to_num(self.scales.forward(self.encoded, 2)) - 0.5)
        trust = np.minimum(1, np.maximum(distances, 1e-3) ** -4.0)
        return np.where(
            self.encoded == self.scales.spike, 1, trust * ~self.scales.stands_in(self.encoded)
        )

    def fit_noise(self, fits: Fits, weights: Array, trust: Array) -> NumberNoise:
        return NumberNoise.fit(fits, self, weights, trust)

    def mistakes(self, found: NumberDoubts) -> tuple[Array, Array]:
        """Each value's slip, or else whether it is too high or too low; and its band."""
        way = np.where(found.slip, found.slip, -1 - (self.encoded > found.expected))
        return way, self.as_classes().codes

    def alternatives(self, expected: Array, slip: Array) -> Array:
        """The value with its slip repaired, or else the expected one, rounded as the labels are."""
        repaired = self.encoded * slips.FACTORS[slip]
        found = self.form.rounded(expected)
        at = np.flatnonzero(~np.isnan(repaired))
        found[at] = self.form.repaired(repaired[at])
        return found

    def decode(self, encoded: Array) -> Array:
        return encoded

    def show(self, encoded: Array) -> pd.Series:
        return self.form.show(encoded)


def _as_numbers(labels: Any, n_rows: int) -> Array:
    values = pd.Series(as_vector(labels, "y"))
    if len(values) != n_rows:
        raise ValueError(
            f"Inconsistent numbers of samples: X has {n_rows} rows but y has {len(values)}."
        )
    if values.dtype.kind in "cmM":
        raise ValueError(f"y must hold real numbers, but has the type {values.dtype}.")
    try:
        numbers = pd.to_numeric(values).to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"y must hold numbers: {error}.") from None
    if np.isinf(numbers).any():
        raise ValueError("y contains infinity. Use NaN for a row without a label.")
    return numbers
