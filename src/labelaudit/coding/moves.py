"""The exact change in code length when one row joins or leaves a class.

With G the Gram matrix of a class of m rows, its length is L(G, m) = (m/2) log₂ det(I + αG), where
α = d/(m ε²). A move changes m, and so α, as well as G. One eigendecomposition of G serves every
α, and det(A ± α zzᵀ) = det(A) (1 ± α zᵀA⁻¹z) does the rest.
"""

import numpy as np

from labelaudit.coding.rows import Array
from labelaudit.coding.statistics import ClassStatistics, Gram, runs
from labelaudit.coding.threads import parallel_map

BITS = 1 / np.log(2)


class _Resized:
    """A class's code with its scale set for one row more (`step` 1) or fewer (-1)."""

    def __init__(self, values: Array, count: float, precision: float, step: int) -> None:
        self.size = max(count + step, 0)
        self.scale = step * precision / self.size if self.size else 0.0
        self.inverse = 1 / (1 + abs(self.scale) * values)
        self.fixed = _length(values, self.size, precision) - _length(values, count, precision)

    def change(self, quadratic: Array) -> Array:
        """Bits added to the class's length, given zᵀA⁻¹z."""
        # Rounding can take the factor to 0 for a row alone in its direction under a tiny ε.
        update = np.maximum(self.scale * quadratic.astype(np.float64), np.finfo(float).eps - 1)
        return self.fixed + 0.5 * BITS * self.size * np.log1p(update)


def _length(values: Array, size: float, precision: float) -> float:
    return 0.5 * BITS * size * np.log1p(precision / size * values).sum() if size else 0.0


class Moves:
    """What each class's length gains or loses with one row. `precision` is d/ε²."""

    def __init__(self, statistics: ClassStatistics, precision: float) -> None:
        spectra = parallel_map(Gram.spectrum, statistics.grams)
        self.vectors = [vectors for _, vectors in spectra]
        pairs = [(values, m) for (values, _), m in zip(spectra, statistics.counts, strict=True)]
        self.joined = [_Resized(values, m, precision, 1) for values, m in pairs]
        self.left = [_Resized(values, m, precision, -1) for values, m in pairs]

    def joining(self, Z: Array) -> Array:
        """(n, k) bits that each class would grow by if it took in each row."""
        lengths = np.einsum("ij,ij->i", Z, Z)
        costs = np.empty((len(self.vectors), len(Z)))
        for code, (vectors, joined) in enumerate(zip(self.vectors, self.joined, strict=True)):
            squares = np.square(Z @ vectors.astype(Z.dtype, copy=False))
            quadratic = squares @ joined.inverse.astype(Z.dtype)
            if vectors.shape[1] < Z.shape[1]:  # A is the identity outside the class's span
                quadratic += np.maximum(lengths - squares.sum(axis=1), 0)
            costs[code] = joined.change(quadratic)
        return costs.T

    def leaving(self, Z: Array, codes: Array) -> Array:
        """(n,) bits that each row's own class would shrink by without it; 0 if not one of these."""
        savings = np.zeros(len(Z))
        order = np.argsort(codes, kind="stable")
        for code, span in runs(codes[order]):
            if 0 <= code < len(self.vectors):
                members, left = order[span], self.left[code]
                savings[members] = -left.change(
                    np.square(Z[members] @ self.vectors[code]) @ left.inverse
                )
        return savings
