"""The features that each view works on, learned once from a sample."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from labelaudit.core.rows import Array, Block, Rows
from labelaudit.detection.curves import Curves
from labelaudit.detection.kernel import KernelMap
from labelaudit.detection.preparation import Preparation

# An exact gain needs every class, at k·d² a row, so it is taken on this many columns.
LEADING_COLUMNS = 32
# In a dense block with more components than this, class ellipsoids bend enough without a kernel.
KERNEL_UP_TO = 128
# Beside such a block or sparse terms, table columns bring one if they carry this much variance.
KERNEL_TABLE_SHARE = 0.1
# The term counts of all classes hold at most this many numbers; rare terms give way first.
TERM_CELLS = 1 << 23
# The constant column that lets an ellipsoid through the origin see a class's mean.
CONSTANT = 0.5


class Space:
    """Maps blocks of raw rows to `Features`."""

    def __init__(
        self,
        sample: Block,
        codes: Array,
        weights: Array,
        n_classes: int,
        embeddings: Any,
        dtype: Any,
    ) -> None:
        self.dtype = dtype
        self.prepare = Preparation(sample, codes, weights, embeddings, dtype)
        prepared = self.prepare(sample[:1000])
        Z, terms = prepared.components, prepared.terms
        self.variances = np.square(Z).mean(axis=0)
        self.n_leading = min(LEADING_COLUMNS, 1 + Z.shape[1])
        self.curves: Curves | None = None
        wide = terms or Z.shape[1] > KERNEL_UP_TO
        bends = not wide or self.prepare.table_share > KERNEL_TABLE_SHARE
        self.kernel = KernelMap(Z, CONSTANT) if bends else None
        self.term_widths = [min(F.shape[1], TERM_CELLS // n_classes // len(terms)) for F in terms]

    def learn_curves(self, rows: Rows) -> None:
        """Place the knots. A larger sample is worth it here, as it shows more recurring values."""
        if len(self.prepare.key_numbers):
            self.curves = Curves(*rows.collect(self.prepare.numbers))

    def __call__(self, block: Block) -> "Features":
        if isinstance(block, Features):
            return block
        prepared = self.prepare(block)
        return Features(self, _with_constant(prepared.components), prepared.numbers, prepared.terms)

    def components(self, block: Block) -> Array:
        return self.prepare(block).components

    def leading(self, block: Block) -> Array:
        """The constant and the leading components: `self(block).leading`, at less cost."""
        return _with_constant(self.prepare(block, self.n_leading - 1).components)


class Features:
    """One block of rows in each form, computed when first asked for."""

    def __init__(self, space: Space, linear: Array, numbers: Array, terms: list[Block]) -> None:
        self.space, self.linear, self._numbers, self._terms = space, linear, numbers, terms

    def __getitem__(self, index: Array) -> "Features":
        terms = [F[index] for F in self._terms]
        return Features(self.space, self.linear[index], self._numbers[index], terms)

    @property
    def leading(self) -> Array:
        return self.linear[:, : self.space.n_leading]

    @cached_property
    def additive(self) -> list[Block]:
        curves = self.space.curves
        return [self.linear] if curves is None else [self.linear, curves(self._numbers)]

    @cached_property
    def similarities(self) -> Array:
        assert self.space.kernel is not None
        return self.space.kernel.similarity(self.linear[:, 1:])

    @cached_property
    def kernel(self) -> Array:
        assert self.space.kernel is not None
        return self.similarities @ self.space.kernel.directions

    @cached_property
    def terms(self) -> Block:
        pairs = zip(self._terms, self.space.term_widths, strict=True)
        cut = [F if width == F.shape[1] else F[:, :width] for F, width in pairs]
        joined = cut[0] if len(cut) == 1 else sparse.hstack(cut, format="csr")
        return abs(joined) if joined.data.min(initial=0) < 0 else joined

    def bits_beyond(self) -> Array:
        """The cost of the components after the leading ones, under one code for all classes."""
        variances = self.space.variances[self.space.n_leading - 1 :]
        precisions = 1 / (variances + variances[:1].sum() + 1e-6)
        return np.square(self.linear[:, self.space.n_leading :]) @ precisions * (0.5 / np.log(2))


def _with_constant(Z: Array) -> Array:
    joined = np.empty((len(Z), 1 + Z.shape[1]), Z.dtype)
    joined[:, 0], joined[:, 1:] = CONSTANT, Z
    return joined
