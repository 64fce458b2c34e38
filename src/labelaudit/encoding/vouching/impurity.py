"""How nearly a column determines the labels: 0 without exception, and about 1 by chance.

The measure is Gini impurity, counted over pairs of different rows so that it is unbiased: how
often two rows with one value have different labels, over how often any two rows do.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from labelaudit.core.rows import Array, Block

# A ratio counts only if chance would have given this many exceptions.
LEAST_EXPECTED = 10.0


@dataclass(frozen=True)
class Impurity:
    """For each class, the exceptions that there are, and those that chance would give."""

    observed: Array
    expected: Array

    @classmethod
    def of(cls, cells: Array, codes: Array) -> "Impurity":
        """Both number the rows' values from 0. A value that is in one row only counts as chance."""
        k, sizes = int(codes.max(initial=0)) + 1, np.bincount(cells)
        places, pairs = pd.factorize(cells.astype(np.int64) * k + codes)
        counts, totals = np.bincount(places), sizes[pairs // k]
        observed = np.bincount(pairs % k, counts * (totals - counts) / np.maximum(totals - 1, 1), k)
        shares = np.bincount(codes, minlength=k) / max(len(codes), 1)
        by_chance = shares * (1 - shares)
        return cls(observed + by_chance * np.count_nonzero(sizes == 1), by_chance * len(codes))

    @classmethod
    def of_terms(cls, terms: Block, codes: Array) -> "Impurity":
        """For each class, that of the term whose presence tells it best."""
        n, k = len(codes), int(codes.max()) + 1
        members = sparse.csr_array((np.ones(n, np.float32), (codes, np.arange(n))), (k, n))
        present = sparse.csr_array(terms != 0, dtype=np.float32)
        both, sizes = (members @ present).tocoo(), np.bincount(codes, minlength=k)
        having = np.bincount(present.indices, minlength=terms.shape[1])[both.col]
        rest = sizes[both.row] - both.data
        mixed = both.data * (having - both.data) / np.maximum(having - 1, 1)
        mixed += rest * (n - having - rest) / np.maximum(n - having - 1, 1)
        expected = sizes * (1 - sizes / n)
        observed = expected.copy()
        np.minimum.at(observed, both.row, mixed)
        return cls(observed, expected)

    @property
    def overall(self) -> float:
        total = self.expected.sum()
        return float(self.observed.sum() / total) if total >= LEAST_EXPECTED else 1.0

    @property
    def by_class(self) -> Array:
        enough = self.expected >= LEAST_EXPECTED
        return np.where(enough, self.observed / np.maximum(self.expected, 1), 1.0)


def in_bins(numbers: Array) -> Array:
    """Number the rows by small bins of neighbouring values. Equal values share one, as gaps do."""
    ranks = np.searchsorted(np.sort(numbers), numbers)
    return ranks // int(np.clip(len(numbers) / 200, 5, 50))
