"""Find rows that are all but identical, such as frames of one video or edits of one text.

They share their label, right or wrong, so they must not vouch for each other. What marks them is a
gap: a few rows lie very close, and then nothing for a long way.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from labelaudit.core.neighbour_search import linked_sets, nearest, tree_orders
from labelaudit.core.rows import Array, Block, dense, square_lengths
from labelaudit.detection.features.pca import TermPCA
from labelaudit.detection.features.preprocessing import Preprocessor

SKETCH_COLUMNS = 64
# Each part of a sketch has a variance of 1, so unrelated rows are about 1.4 apart.
NEAR = 0.17
# Dense rows may be this far apart, if a gap sets them off.
NEAR_WITH_GAP = 0.3
# One changed word moves a text a long way. With this factor, texts are near from a cosine of 0.64.
TERM_SCALE = 0.2
PROBES, MOST_COPIES = 100, 64
# A gap counts if it is this wide, and if rows spread by chance would have one this seldom.
GAP, CHANCE = 1.8, 0.005
# All rows are searched if this share of the probes have such a gap.
COMMON = 0.15
# If so many sets hold several labels, their rows were labelled one by one, and may vouch.
LABELLED_APART = 0.08
# From so many dimensions on, chance does not bring rows `NEAR` each other even without a gap.
ROOMY = 6
# Each row is linked to so many neighbours at most, which so many trees find.
LINKS, TREES = 6, 4


@dataclass(frozen=True)
class NearCopies:
    """Rows are near-copies if their sketches are within `radius`."""

    prepare: Preprocessor
    scales: Array
    radius: float
    common: bool

    @classmethod
    def fit(cls, prepare: Preprocessor, sample: Block, codes: Array) -> "NearCopies":
        """Look for gaps around the first rows of a sample of distinct rows, with these labels."""
        parts = _parts(prepare, sample)
        spreads = np.sqrt([square_lengths(part - part.mean(axis=0)).mean() for part in parts])
        scales = 1 / np.maximum(spreads, 1e-12)
        scales[1:][[isinstance(r, TermPCA) for _, r in prepare.reducers]] = TERM_SCALE
        # Columns are seldom independent, so each counts as half a dimension.
        dimensions = max(1, len(prepare.scaler.numbers) / 2 + 16 * len(prepare.reducers))
        near = cls(prepare, scales, NEAR if dimensions >= ROOMY else 1e-4, common=False)
        Z = near._joined(parts).astype(np.float64)
        most = min(MOST_COPIES, len(Z) // 4)
        if most < 2 or not Z.size:
            return near
        squares = square_lengths(Z)
        distances = np.sqrt(np.maximum(squares[:PROBES, None] + squares - 2 * Z[:PROBES] @ Z.T, 0))
        closest = np.sort(np.partition(distances, most, axis=1)[:, : most + 1])[:, 1:] + 1e-6
        inner, ratios = closest[:, :-1], closest[:, 1:] / closest[:, :-1]
        # In d dimensions, the m nearest rows are all r times closer than the next once in r^(dm).
        surprise = np.log(ratios) * dimensions * np.arange(1, most)
        farthest = NEAR if TERM_SCALE in scales else NEAR_WITH_GAP
        gaps = (inner < farthest) & (ratios > GAP) & (surprise > -np.log(CHANCE))
        found = np.flatnonzero(gaps.any(axis=1))
        if len(found) < COMMON * len(closest):
            return near
        reaches = inner[found, (ratios * gaps)[found].argmax(axis=1)]
        # If the probes show already that copies were labelled one by one, no search is needed.
        mixed = ((distances[found] <= reaches[:, None]) & (codes != codes[found, None])).any(axis=1)
        apart = mixed.sum() >= max(3, 1.5 * LABELLED_APART * len(found))
        return replace(
            near, radius=min(farthest, 1.5 * np.quantile(reaches, 0.75)), common=not apart
        )

    def sketch(self, block: Block) -> Array:
        """A few columns in which distances are about those between the unweighted features."""
        return self._joined(_parts(self.prepare, block))

    def link(self, Z: Array) -> Array:
        """Number the sets of near-copies among any number of sketches, in n log n time."""
        distances, found = nearest(Z, min(LINKS, len(Z) - 1), tree_orders(Z, TREES))
        rows, places = np.nonzero(distances < self.radius)
        return linked_sets(len(Z), rows, found[rows, places])

    def sets(self, Z: Array, kinds: Array) -> list[Array]:
        """Split a few thousand sketches into sets of one kind, each near its first member."""
        Z, sets = Z.astype(np.float64), []
        for kind in np.unique(kinds):
            members = np.flatnonzero(kinds == kind)
            points, free = Z[members], np.ones(len(members), bool)
            squares = square_lengths(points)
            for first in range(len(members)):
                if free[first]:
                    apart = squares + squares[first] - 2 * (points @ points[first])
                    near = free & (apart < self.radius**2)
                    near[first] = True
                    sets.append(members[near])
                    free &= ~near
        return sorted(sets, key=lambda rows: rows[0])

    def _joined(self, parts: list[Array]) -> Array:
        scaled = [part * np.float32(scale) for part, scale in zip(parts, self.scales, strict=True)]
        return folded(np.hstack(scaled)).astype(np.float32, copy=False)


def _parts(prepare: Preprocessor, block: Block) -> list[Array]:
    """The table and each block. Components would blur texts, so their terms stand for them."""
    of_terms = [isinstance(reducer, TermPCA) for _, reducer in prepare.reducers]
    parts, terms = prepare.parts(block, 1 if all(of_terms) else SKETCH_COLUMNS)
    for place, counts in zip(np.flatnonzero(of_terms), terms, strict=True):
        parts[1 + place] = folded(counts)
    return parts


def folded(Z: Block, width: int = SKETCH_COLUMNS) -> Array:
    """A count sketch: each column is added, with a random sign, to one of a few."""
    d = Z.shape[1]
    if d <= width:
        return dense(Z, None)
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), d)
    fold = sparse.csr_array((signs, np.arange(d) % width, np.arange(d + 1)))
    return dense(Z @ fold, None)
