"""The views that suit a data set, fitted and scored together."""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from labelaudit.core.rows import Array, Block
from labelaudit.detection.space import Features, Space
from labelaudit.detection.views import ClassEllipsoids, SharedEllipsoid, TermFrequencies

LINEAR_CLASS_COLUMNS = 128
# All class ellipsoids of a view hold at most this many numbers; more classes get fewer columns.
CLASS_CELLS = 1 << 22
SHARED_LINEAR_TOLERANCE = 2.0
SHARED_KERNEL_TOLERANCE = 0.2
CLASS_KERNEL_TOLERANCE = 0.04
TERM_SMOOTHING = 0.03
# Classes after these few likeliest are represented by one from each band of ranks.
SHORTLIST = 4
ALL_CLASSES_UP_TO = 10


class Cases(NamedTuple):
    """What goes with each row into a pass."""

    codes: Array
    own: Array  # its weight in the statistics
    parts: Array  # the part of the groups that it is in
    outside: Array  # (n, k) probabilities from the user's model, or (n, 0)

    @classmethod
    def new(cls, codes: Array, outside: Array | None = None) -> "Cases":
        """For rows that are in no statistics and no group."""
        n = len(codes)
        outside = np.empty((n, 0)) if outside is None else outside
        return cls(codes, np.zeros(n, np.float32), np.zeros(n, np.int8), outside)

    def at(self, index: Array) -> "Cases":
        return Cases(*(values[index] for values in self))


class Scores(NamedTuple):
    """What the views say about n rows and s candidate classes, the given class first."""

    values: Array  # (views, s, n), higher for a cheaper class
    candidates: Array  # (s, n)
    bands: Array  # (n,) the candidate whose band the given class is in, or 0

    def blind(self) -> "Scores":
        """The scores with each given class outside the shortlist replaced by its band's.

        A calibration needs these. Otherwise such a class meets one rival where there are many,
        and erratic scores would seem to save bits even on pure noise.
        """
        rows = np.flatnonzero(self.bands)
        values, candidates = self.values.copy(), self.candidates.copy()
        values[:, 0, rows] = values[:, self.bands[rows], rows]
        candidates[0, rows] = candidates[self.bands[rows], rows]
        return Scores(values, candidates, self.bands)


@dataclass(frozen=True)
class Layout:
    """Everything needed to start an empty `Panel`."""

    space: Space
    n_classes: int
    tolerances: tuple[float, ...]  # of the linear class ellipsoids
    stiffness: float = 1.0  # a factor on the tolerances of the shared ellipsoids


class Panel:
    """The views of one fit.

    The quick ones cost little for each class, and name a shortlist; class ellipsoids then score
    only that, so their cost does not grow with the number of classes.
    """

    def __init__(self, layout: Layout) -> None:
        self.space, self.n_classes = space, k = layout.space, layout.n_classes
        width, most = 1 + len(space.variances), int(np.sqrt(CLASS_CELLS / k))
        curves = [] if space.curves is None else [space.curves.penalty]
        penalty = layout.stiffness * SHARED_LINEAR_TOLERANCE * block_diag(np.eye(width), *curves)
        self.additive = SharedEllipsoid(k, penalty)
        self.linear = ClassEllipsoids(k, min(width, LINEAR_CLASS_COLUMNS, most), layout.tolerances)
        self.terms = self.shared_kernel = self.class_kernel = None
        if space.term_widths:
            self.terms = TermFrequencies(k, sum(space.term_widths), TERM_SMOOTHING)
        if space.kernel is not None:
            width = space.kernel.directions.shape[1]
            penalty = layout.stiffness * SHARED_KERNEL_TOLERANCE * np.eye(width)
            self.shared_kernel = SharedEllipsoid(k, penalty)
            self.class_kernel = ClassEllipsoids(k, min(width, most), [CLASS_KERNEL_TOLERANCE])

    def add(self, block: Block, codes: Array, weights: Array) -> None:
        features = self.space(block)
        self.additive.add(features.additive, codes, weights)
        self.linear.add(features.linear, codes, weights)
        if self.terms:
            self.terms.add(features.terms, codes, weights)
        if self.shared_kernel and self.class_kernel:
            self.shared_kernel.add([features.kernel], codes, weights)
            self.class_kernel.add(features.kernel, codes, weights)

    def merge(self, other: "Panel") -> None:
        for view, more in zip(self._views(), other._views(), strict=True):
            view.merge(more)

    def finish(self) -> "Panel":
        for view in self._views():
            view.finish(self.space.dtype)
        if self.shared_kernel and self.space.kernel:
            self.shared_kernel.absorb(self.space.kernel.directions)
        return self

    def scores(
        self,
        features: Features,
        cases: Cases,
        *,
        quick: bool = False,
        shortlist: bool = True,
    ) -> Scores:
        """Score rows.

        The views come in this order: outside, the quick ones, then the class ellipsoids, linear
        first. With `quick`, they stop after the quick ones.
        """
        codes, own, outside = cases.codes, cases.own, cases.outside
        fit = self.additive.scores(features.additive, codes, own)
        screen = fit + outside if outside.shape[1] else fit.copy()
        if self.terms:
            saved = self.terms.scores(features.terms, codes, own)
            screen += np.exp(0.2 * (saved - saved.max(axis=1, keepdims=True)))
        if self.shared_kernel:
            kernel_fit = self.shared_kernel.scores([features.similarities], codes, own)
            screen += kernel_fit
        candidates, bands = _candidates(screen, codes, shortlist)
        cells = candidates + self.n_classes * np.arange(len(codes))

        values = [np.log(outside.take(cells) + 1e-3)] if outside.shape[1] else []
        values += _with_logarithm(fit.take(cells))
        if self.terms:
            values.append(saved.take(cells))
        if self.shared_kernel:
            values += _with_logarithm(kernel_fit.take(cells))
        if not quick:
            values.extend(self.linear.scores(features.linear, candidates, own))
            if self.class_kernel:
                values.extend(self.class_kernel.scores(features.kernel, candidates, own))
        stacked = np.array(values, self.space.dtype)
        stacked -= stacked.mean(axis=1, keepdims=True)
        return Scores(stacked, candidates, bands)

    def n_quick(self, outside: Array) -> int:
        """How many of the views are scored with `quick`."""
        return bool(outside.shape[1]) + 2 + bool(self.terms) + 2 * bool(self.shared_kernel)

    def _views(self) -> list[Any]:
        views = (self.additive, self.linear, self.terms, self.shared_kernel, self.class_kernel)
        return [view for view in views if view]


def _with_logarithm(fit: Array) -> list[Array]:
    """A ridge fit is a rough probability, so its softened logarithm is a rough code length."""
    return [fit, np.log(0.5 * (fit + np.sqrt(fit**2 + 0.015)) + 0.003)]


@cache
def rank_bands(n_classes: int) -> tuple[Array, Array]:
    """The first rank of each band (0 is the given class), and how many classes it holds."""
    if n_classes <= ALL_CLASSES_UP_TO:
        return np.arange(n_classes), np.ones(n_classes, int)
    edges = list(range(SHORTLIST + 2))
    while edges[-1] < n_classes:
        edges.append(n_classes if edges[-1] * 8 > n_classes else edges[-1] * 4)
    return np.array(edges[:-1]), np.diff(edges)


def is_single(candidates: Array, n_classes: int) -> Array:
    """(s, 1): whether each candidate stands for itself alone, not for a band."""
    s = len(candidates)
    return (np.arange(s) <= (s if s == n_classes else SHORTLIST))[:, None]


def _candidates(screen: Array, codes: Array, shortlist: bool) -> tuple[Array, Array]:
    """(s, n) classes to score: the given one, the shortlist, and one from each further band.

    Also returns the band that each given class falls in, or 0 if it is as good as shortlisted.
    """
    n, k = screen.shape
    starts, sizes = rank_bands(k)
    if not shortlist or len(starts) == k:
        return (codes + np.arange(k)[:, None]) % k, np.zeros(n, np.int8)
    np.negative(screen, out=screen)
    given = screen[np.arange(n), codes]
    screen[np.arange(n), codes] = -np.inf
    ranked = np.argsort(screen, axis=1)
    # Probability falls with rank, so a band's mean lies nearer its start than its middle.
    candidates = np.ascontiguousarray(ranked[:, starts + (sizes - 1) // 3].T)
    heads = np.take_along_axis(screen, ranked[:, starts[SHORTLIST + 1 :]], axis=1)
    passed = (heads <= given[:, None]).sum(axis=1)
    return candidates, np.where(passed > 0, SHORTLIST + passed, 0).astype(np.int8)
