"""The number columns in their own scale, along which a fit can go beyond the usual values.

All other features draw a column's tails in, so they cannot explain an extreme label.
"""

from dataclasses import dataclass
from functools import reduce
from itertools import combinations_with_replacement
from math import comb

import numpy as np

from labelaudit.core.rows import Array, Block, dense
from labelaudit.detection.features.preprocessing import Preprocessor

MAX_COLUMNS, MAX_PRODUCTS, MAX_GAPPED = 64, 160, 16
# In spreads. Beyond this, squares would swamp the other rows in the normal equations.
FARTHEST = 1000.0


@dataclass(frozen=True)
class PlainColumns:
    columns: Array
    centres: Array
    spreads: Array
    gapped: Array  # the places among them of the most important ones with gaps

    @classmethod
    def fit(cls, prepare: Preprocessor, sample: Block) -> "PlainColumns":
        scaler = prepare.scaler
        columns = np.arange(sample.shape[1])[prepare.table][np.append(scaler.numbers, scaler.flags)]
        importance = np.array([prepare.importance.get(column, 0.0) for column in columns])
        ranked = columns[np.argsort(-importance, kind="stable")[:MAX_COLUMNS]]
        columns = np.sort(ranked)
        if not len(columns):
            return cls(columns, np.zeros(0), np.ones(0), columns)
        low, middle, high = np.nanquantile(dense(sample[:, columns]), [0.02, 0.5, 0.98], axis=0)
        with_gaps = ranked[np.isnan(dense(sample[:, ranked])).any(axis=0)]
        gapped = np.searchsorted(columns, with_gaps[:MAX_GAPPED])
        return cls(columns, np.nan_to_num(middle), np.where(high > low, high - low, 1), gapped)

    def __call__(self, block: Block) -> Array:
        """A constant, then the columns, with NaN for gaps."""
        scaled = (dense(block[:, self.columns]) - self.centres) / self.spreads
        return np.column_stack([np.ones(len(scaled)), np.clip(scaled, -FARTHEST, FARTHEST)])


def polynomial(plain: Array) -> Array:
    """Their products, up to the highest degree at which there are few. Most laws are near one."""
    d = plain.shape[1] - 1
    degree = next((g for g in (3, 2) if comb(d + g, g) <= MAX_PRODUCTS), 1)
    # Powers of a far value would decide the fit alone.
    tame = np.clip(plain, -1.5, 1.5).T.copy()
    terms = combinations_with_replacement(tame, degree)
    return np.array([reduce(np.multiply, factors) for factors in terms]).T
