"""The views that suit a data set, fitted and scored together."""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from labelaudit.coding.rows import Array, Block
from labelaudit.detection.kernel import KernelMap
from labelaudit.detection.preparation import Preparation, Ramps
from labelaudit.detection.views import ClassEllipsoids, SharedEllipsoid

LANDMARKS = 512
KERNEL_COLUMNS = 256
CLASS_COLUMNS = 96
# An exact gain needs every class, at k·d² a row, so it is taken on this many columns.
LEADING_COLUMNS = 32
# All class ellipsoids of a view hold at most this many numbers; more classes get fewer columns.
CLASS_CELLS = 1 << 22
TERM_COLUMNS = 2048
# The constant column that lets an ellipsoid through the origin see a class's mean.
CONSTANT = 0.5
SHARED_TOLERANCES = {"linear": 3.0, "kernel": 0.3, "terms": 0.5}
CLASS_TOLERANCES = {"linear": (0.3, 2.0), "kernel": (0.05, 1.0)}
# Classes after these few likeliest are represented by one from each band of ranks.
SHORTLIST = 4
# With more components than this and no table columns, class ellipsoids bend enough already.
KERNEL_UP_TO = 128


class Scores(NamedTuple):
    """What the views say about n rows and s candidate classes, the given class first."""

    values: Array  # (views, s, n)
    candidates: Array  # (s, n)
    novelty: Array  # (n,) bits in the cheapest candidate class


class Space:
    """Maps a block of raw rows to the features of each view. Learned once, from a sample."""

    def __init__(
        self, sample: Block, codes: Array, weights: Array, embeddings: Any, dtype: Any
    ) -> None:
        self.dtype = dtype
        self.prepare = Preparation(sample, codes, weights, embeddings, dtype)
        prepared = self.prepare(sample[:2000])
        self.variances = np.square(prepared.components).mean(axis=0)
        self.ramps = Ramps(prepared.numbers)
        self.kernel = None
        if self.prepare.has_table or len(self.variances) <= KERNEL_UP_TO:
            self.kernel = KernelMap(prepared.components, LANDMARKS, KERNEL_COLUMNS)
        self.widths = {name: F.shape[1] for name, F in self(sample[:1]).items()}

    @property
    def n_leading(self) -> int:
        return min(LEADING_COLUMNS, 1 + len(self.variances))

    def components(self, block: Block) -> Array:
        return self.prepare(block).components

    def leading(self, block: Block) -> Array:
        """The constant and the leading components, in float64."""
        Z = np.full((block.shape[0], self.n_leading), CONSTANT)
        Z[:, 1:] = self.prepare(block, self.n_leading - 1).components
        return Z

    def __call__(self, block: Block) -> dict[str, Block]:
        prepared = self.prepare(block)
        Z = prepared.components
        constant = np.full((len(Z), 1), CONSTANT, Z.dtype)
        features = {"linear": np.hstack([constant, Z, self.ramps(prepared.numbers)])}
        if self.kernel is not None:
            features["kernel"] = np.hstack([constant, self.kernel(Z)])
        if prepared.terms:
            share = TERM_COLUMNS // len(prepared.terms)
            terms = [sparse.csr_array(constant), *(t[:, :share] for t in prepared.terms)]
            features["terms"] = sparse.csr_array(sparse.hstack(terms))
        return features


@dataclass(frozen=True)
class Layout:
    """Everything needed to start an empty `Panel`."""

    space: Space
    n_classes: int
    eps: float | None = None
    class_weight: float = 1.0


class Panel:
    """A shared ellipsoid for each kind of feature, and class ellipsoids for the dense kinds."""

    def __init__(self, layout: Layout) -> None:
        self.space, k = layout.space, layout.n_classes
        self.n_classes = k
        self.shared = {
            name: SharedEllipsoid(k, width, SHARED_TOLERANCES[name])
            for name, width in self.space.widths.items()
        }
        most = int(np.sqrt(CLASS_CELLS / k))
        self.columns = {"linear": 1 + min(len(self.space.variances), CLASS_COLUMNS, most)}
        if "kernel" in self.shared:
            self.columns["kernel"] = min(self.space.widths["kernel"], most)
        tolerances: dict[str, tuple[float, ...]] = dict(CLASS_TOLERANCES)
        # λ plays the part of n ε²/d for a class of n rows in d columns.
        self.per_square_eps = layout.class_weight / self.space.n_leading
        if layout.eps is not None:
            tolerances["linear"] = (layout.eps**2 * self.per_square_eps,)
        self.separate = {
            name: ClassEllipsoids(k, width, tolerances[name])
            for name, width in self.columns.items()
        }

    def add(self, block: Block, codes: Array, weights: Array) -> None:
        for name, F in self.space(block).items():
            self.shared[name].add(F, codes, weights)
            if name in self.separate:
                self.separate[name].add(F[:, : self.columns[name]], codes, weights)

    def merge(self, other: "Panel") -> None:
        for view, more in zip(self._views(), other._views(), strict=True):
            view.merge(more)

    def finish(self) -> "Panel":
        for view in self._views():
            view.finish(self.space.dtype)
        return self

    def scores(
        self,
        block: Block,
        codes: Array,
        own: Array,
        outside: Array | None = None,
        shortlist: bool = True,
    ) -> Scores:
        """Score rows. `outside` is (n, k) probabilities from elsewhere: the last view, if given."""
        features = self.space(block)
        fits = [view.scores(features[name], codes, own) for name, view in self.shared.items()]
        screen = np.sum(fits if outside is None else [*fits, outside], axis=0)
        candidates = _candidates(screen, codes, shortlist)
        cells = candidates + self.n_classes * np.arange(len(codes))
        distances = {
            name: view.distances(features[name][:, : self.columns[name]], candidates, own)
            for name, view in self.separate.items()
        }
        values = [-np.log(q) for found in distances.values() for q in found]
        for fit in fits:
            listed = fit.take(cells)
            # A ridge fit is a rough probability; its softened logarithm is a rough code length.
            values += [listed, np.log(0.5 * (listed + np.sqrt(listed**2 + SOFT)) + FLOOR)]
        if outside is not None:
            values.append(np.log(outside.take(cells) + 1e-3).astype(self.space.dtype))
        novelty = self._novelty(features["linear"], distances["linear"][-1], candidates)
        return Scores(np.array(values), candidates, novelty)

    def tolerance(self, view_weights: Array) -> float:
        """The ε that the linear class ellipsoids amount to, as the calibration has weighed them."""
        tolerances = self.separate["linear"].tolerances
        mean = np.average(np.log(tolerances), weights=view_weights[: len(tolerances)] + 1e-9)
        return float(np.sqrt(np.exp(mean) / self.per_square_eps))

    def _novelty(self, F: Array, q: Array, candidates: Array) -> Array:
        """Half the squared Mahalanobis distance, in bits, from the nearest candidate class."""
        counts = np.maximum(self.separate["linear"].counts, 1)[candidates]
        variances = self.space.variances[self.columns["linear"] - 1 :]
        rest = F[:, self.columns["linear"] : 1 + len(self.space.variances)]
        beyond = np.square(rest) @ (1 / (variances + variances[:1].sum()))
        typical = np.median(counts)
        return 0.5 / np.log(2) * ((np.maximum(counts, typical) * q).min(axis=0) + beyond)

    def _views(self) -> list[Any]:
        return [*self.shared.values(), *self.separate.values()]


SOFT = 0.005
FLOOR = 0.003


@cache
def rank_bands(n_classes: int) -> tuple[Array, Array]:
    """The ranks that are scored (0 is the given class), and how many classes each stands for."""
    if n_classes <= SHORTLIST + 3:
        return np.arange(n_classes), np.ones(n_classes)
    edges = list(range(SHORTLIST + 2))
    while edges[-1] < n_classes:
        edges.append(n_classes if edges[-1] * 8 > n_classes else edges[-1] * 4)
    starts, sizes = np.array(edges[:-1]), np.diff(edges)
    # Probability falls with rank, so a band's mean lies nearer its start than its middle.
    return starts + (sizes - 1) // 3, sizes


def _candidates(screen: Array, codes: Array, shortlist: bool) -> Array:
    np.negative(screen, out=screen)
    screen[np.arange(len(codes)), codes] = -np.inf
    ranked = np.argsort(screen, axis=1).T
    return np.ascontiguousarray(ranked[rank_bands(len(ranked))[0]] if shortlist else ranked)
