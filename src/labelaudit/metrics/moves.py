"""The exact change in code length when one row joins or leaves a class.

With G the Gram matrix of a class of m rows, its length is L(G, m) = (m/2) log₂ det(I + αG), where
α = d/(m ε²). A move changes m, and so α, as well as G. One eigendecomposition of G serves every
α, and det(A ± α zzᵀ) = det(A) (1 ± α zᵀA⁻¹z) does the rest.
"""

import math

import numpy as np

from labelaudit.core.rows import Array
from labelaudit.core.sorting import stable_order
from labelaudit.core.statistics import ClassStatistics, Gram, runs
from labelaudit.core.threads import parallel_map

# Bits in a nat.
BITS = 1 / math.log(2)
# With many classes of few columns, one product over all pairs of columns beats one for each class.
MANY_CLASSES, FEW_COLUMNS = 12, 48


class _Resized:
    """A class's code with its scale set for one row more (`step` 1) or fewer (-1)."""

    def __init__(self, values: Array, count: float, precision: float, step: int) -> None:
        self.size = float(max(count + step, 0))
        self.scale = float(step * precision / self.size) if self.size else 0.0
        self.inverse = 1 / (1 + abs(self.scale) * values)
        self.fixed = _length(values, self.size, precision) - _length(values, count, precision)


def _length(values: Array, size: float, precision: float) -> float:
    """L(G, m) for a Gram matrix with these eigenvalues."""
    return 0.5 * BITS * size * float(np.log1p(precision / size * values).sum()) if size else 0.0


class Moves:
    """What each class's length gains or loses with one row. `precision` is d/ε²."""

    def __init__(self, statistics: ClassStatistics, precision: float) -> None:
        spectra = parallel_map(Gram.spectrum, statistics.grams)
        self.vectors = [vectors for _, vectors in spectra]
        pairs = [(values, m) for (values, _), m in zip(spectra, statistics.counts, strict=True)]
        self.joined = [_Resized(values, m, precision, 1) for values, m in pairs]
        self.left = [_Resized(values, m, precision, -1) for values, m in pairs]
        self._joining, self._leaving = (
            np.array([(r.scale, r.size, r.fixed) for r in side]).T
            for side in (self.joined, self.left)
        )
        d = statistics.sums.shape[1]
        self.forms = None
        if len(spectra) >= MANY_CLASSES and d <= FEW_COLUMNS:
            upper, twice = np.triu_indices(d), 2 - np.eye(d)
            inverses = [
                np.eye(d) - (V * (1 - joined.inverse)) @ V.T
                if V.shape[1] < d
                else (V * joined.inverse) @ V.T
                for V, joined in zip(self.vectors, self.joined, strict=True)
            ]
            self.forms = np.array([(inverse * twice)[upper] for inverse in inverses])

    def joining(self, Z: Array) -> Array:
        """(k, n) bits that each class would grow by if it took in each row."""
        quadratic = self._by_class(Z) if self.forms is None else self._by_pairs(Z, self.forms)
        return _change(quadratic, self._joining[:, :, None])

    def _by_pairs(self, Z: Array, forms: Array) -> Array:
        """(k, n) zᵀA⁻¹z, from the products of each pair of columns."""
        columns = np.ascontiguousarray(Z.T)
        products = np.empty((forms.shape[1], len(Z)), Z.dtype)
        start = 0
        for i, column in enumerate(columns):
            np.multiply(columns[i:], column, out=products[start : start + len(columns) - i])
            start += len(columns) - i
        return forms.astype(Z.dtype, copy=False) @ products

    def _by_class(self, Z: Array) -> Array:
        """(k, n) zᵀA⁻¹z, from each class's eigenvectors."""
        lengths = np.einsum("ij,ij->i", Z, Z)
        found = np.empty((len(self.vectors), len(Z)), Z.dtype)
        for code, (vectors, joined) in enumerate(zip(self.vectors, self.joined, strict=True)):
            squares = np.square(Z @ vectors.astype(Z.dtype, copy=False))
            found[code] = squares @ joined.inverse.astype(Z.dtype)
            if vectors.shape[1] < Z.shape[1]:  # A is the identity outside the class's span
                found[code] += np.maximum(lengths - squares.sum(axis=1), 0)
        return found

    def leaving(self, Z: Array, codes: Array) -> Array:
        """(n,) bits that each row's own class would shrink by without it; 0 if not one of these."""
        order = np.flatnonzero((codes >= 0) & (codes < len(self.vectors)))
        order = order[stable_order(codes[order])]
        members, quadratic = Z[order].astype(np.float64), np.empty(len(order))
        for code, span in runs(codes[order]):
            quadratic[span] = (
                np.square(members[span] @ self.vectors[code]) @ self.left[code].inverse
            )
        savings = np.zeros(len(Z))
        savings[order] = -_change(quadratic, self._leaving[:, codes[order]])
        return savings


def _change(quadratic: Array, terms: Array) -> Array:
    """Bits added to a class's length, given zᵀA⁻¹z, which is overwritten."""
    scale, size, fixed = terms.astype(quadratic.dtype)
    quadratic *= scale
    # Rounding can take the factor to 0 for a row alone in its direction under a tiny ε.
    np.log1p(np.maximum(quadratic, np.finfo(quadratic.dtype).eps - 1, out=quadratic), out=quadratic)
    quadratic *= 0.5 * BITS * size
    quadratic += fixed
    return quadratic
