"""The features that each scorer works on, learned once from a sample."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from labelaudit.core.rows import Array, Block, Rows
from labelaudit.detection.features.nystroem import NystroemMap
from labelaudit.detection.features.plain_columns import PlainColumns
from labelaudit.detection.features.preprocessing import Preprocessor
from labelaudit.detection.features.splines import LinearSplines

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
CENTRES = 64


@dataclass(frozen=True)
class FeatureSpace:
    """Maps blocks of raw rows to `Features`."""

    prepare: Preprocessor
    variances: Array  # of the components
    splines: LinearSplines | None
    nystroem: NystroemMap | None
    term_widths: list[int]
    centres: Array  # the components of a few rows, which divide the space into cells
    plain: PlainColumns | None = None

    @classmethod
    def fit(cls, prepare: Preprocessor, rows: Rows, first: Array, n_outputs: int) -> "FeatureSpace":
        """The knots come from all `rows`, which show more recurring values than the `first`."""
        splines = LinearSplines(rows.collect(prepare.numbers)) if len(prepare.key_numbers) else None
        return rows.on_sample(first, partial(cls._of_sample, prepare, splines, n_outputs))

    @classmethod
    def _of_sample(
        cls, prepare: Preprocessor, splines: LinearSplines | None, n_outputs: int, sample: Block
    ) -> "FeatureSpace":
        Z, _, terms = prepare(sample)
        wide = terms or Z.shape[1] > KERNEL_UP_TO
        bends = not wide or prepare.table_share > KERNEL_TABLE_SHARE
        return cls(
            prepare=prepare,
            variances=np.square(Z).mean(axis=0),
            splines=splines,
            nystroem=NystroemMap(Z, CONSTANT) if bends else None,
            term_widths=[min(F.shape[1], TERM_CELLS // n_outputs // len(terms)) for F in terms],
            centres=Z[:CENTRES].copy(),
        )

    def with_plain_columns(self, sample: Block) -> "FeatureSpace":
        return replace(self, plain=PlainColumns.fit(self.prepare, sample))

    @property
    def n_leading(self) -> int:
        return min(LEADING_COLUMNS, 1 + len(self.variances))

    def __call__(self, block: "Block | Features") -> "Features":
        if isinstance(block, Features):
            return block
        prepared = self.prepare(block)
        linear = _with_constant(prepared.components)
        plain = self.plain(block) if self.plain else linear[:, :0]
        return Features(self, linear, prepared.numbers, prepared.terms, plain)

    def components(self, block: Block) -> Array:
        return self.prepare(block).components

    def leading(self, block: Block) -> Array:
        """The constant and the leading components: `self(block).leading`, at less cost."""
        return _with_constant(self.prepare(block, self.n_leading - 1).components)


class Features:
    """One block of rows in each form, computed when first asked for."""

    def __init__(
        self, space: FeatureSpace, linear: Array, numbers: Array, terms: list[Block], plain: Array
    ) -> None:
        self.plain = plain
        self.space, self.linear, self._numbers, self._terms = space, linear, numbers, terms

    def __getitem__(self, index: Array) -> "Features":
        terms = [F[index] for F in self._terms]
        chosen = Features(
            self.space, self.linear[index], self._numbers[index], terms, self.plain[index]
        )
        if "similarities" in vars(self):  # copying them is quicker than computing them again
            chosen.similarities = self.similarities.take(index, axis=0)
        return chosen

    @property
    def leading(self) -> Array:
        return self.linear[:, : self.space.n_leading]

    @cached_property
    def additive(self) -> list[Block]:
        splines = self.space.splines
        return [self.linear] if splines is None else [self.linear, splines(self._numbers)]

    @cached_property
    def similarities(self) -> Array:
        assert self.space.nystroem is not None
        return self.space.nystroem.kernel(self.linear[:, 1:])

    @cached_property
    def kernel(self) -> Array:
        assert self.space.nystroem is not None
        return self.similarities @ self.space.nystroem.directions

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
