"""Decide which rows are near-copies: those that are close, and closer than chance would bring them.

Among rows that are spread at random, the log volume from one neighbour to the next is exponential.
Its scale is read off each row's further neighbours, so crowded regions, few dimensions and columns
that move together raise the bar by themselves.
"""

from dataclasses import dataclass

import numpy as np

from labelaudit.core.neighbour_search import hash_orders, linked_sets, nearest, tree_orders
from labelaudit.core.rows import Array, square_lengths
from labelaudit.detection.copy_sketch import CopySketch, Sketches
from labelaudit.detection.features.preprocessing import EMBEDDING_COLUMNS
from labelaudit.detection.rounding import rounding_nats

NEIGHBOURS = 12
# Sets up to this size show as a gap among a row's neighbours. The rest give the scale.
SMALL_SET = 6
# Fewer trees do where near-copies are very close, as in a table, or where MinHashes help.
TREES, FEWER_TREES, TREES_BESIDE_HASHES = 20, 12, 4
# Texts are edits of each other within this distance, if a word makes less than that.
EDITED, LONG_TEXT = 0.72, 0.6
# However round its numbers, a row is this many nats closer to its twin than chance has it.
ROUNDED = 1.5
# Chance may pair off one row in so many, and no more than so many rows in all.
CHANCE, FALSE_ROWS = 1 / 3000, 10
# A row's own scale comes from a few neighbours, so only this share of it is believed.
BELIEVED = 0.75
# A set with more than this share of the rows is a cluster of the data.
LARGEST_SET = 0.05
# The rows of a large set are linked within this share of its greatest width.
LINKED = 0.7


@dataclass(frozen=True)
class CopySearch:
    """Among the sketches of distinct rows."""

    sketch: CopySketch
    rows: Sketches

    def links(self) -> Array:
        """Pairs of near-copies, as two rows of numbers."""
        n = len(self.rows)
        if n <= NEIGHBOURS or not self.rows.points.size:
            return np.empty((2, 0), np.intp)
        distances, found = _nearest(self.rows, NEIGHBOURS)
        volumes = self.sketch.log_volume(distances, self.rows.blur)
        scales = _scales(volumes)
        most = int(np.clip(LARGEST_SET * n, 2, SMALL_SET))
        inner, outer = slice(most - 1), slice(1, most)
        surprise = (volumes[:, outer] - volumes[:, inner]) / scales[:, inner]
        gaps = self._set_off(distances[:, inner], distances[:, outer], surprise)
        gaps[:, 0] |= self._rounded(found[:, 0], surprise[:, 0])
        gaps &= distances[:, inner] <= 1
        # A row is linked to all its neighbours up to its last gap.
        linked = self._edited(distances, found)
        linked[:, inner] |= np.logical_or.accumulate(gaps[:, ::-1], axis=1)[:, ::-1]
        rows, places = np.nonzero(linked)
        members, leaders = self._large_sets(distances, found, scales[:, 0])
        return np.array([np.append(rows, members), np.append(found[rows, places], leaders)])

    def _rounded(self, nearest: Array, surprise: Array) -> Array:
        """The rows that are their `nearest` with rounded numbers. Those need less of a gap."""
        rows, nats = np.flatnonzero(surprise > ROUNDED), np.zeros(len(nearest))
        nats[rows] = rounding_nats(self.rows.numbers, rows, nearest[rows])
        return (nats > 0) & (nats + surprise > self._needed)

    @property
    def _needed(self) -> float:
        """The nats of surprise that make a near-copy."""
        return float(-np.log(min(CHANCE, FALSE_ROWS / len(self.rows))))

    def _edited(self, distances: Array, found: Array) -> Array:
        """The neighbours that differ in nothing but a few of many terms. They need no gap."""
        if not len(self.sketch.terms):
            return np.zeros(found.shape, bool)
        rest, long = self.rows.rest, self.rows.blur < LONG_TEXT
        return (distances < EDITED) & (rest[found] == rest[:, None]) & long[found] & long[:, None]

    def _set_off(self, inner: Array, outer: Array, surprise: Array) -> Array:
        return (outer > self.sketch.limits.gap * inner) & (surprise > self._needed)

    def _large_sets(self, distances: Array, found: Array, scales: Array) -> tuple[Array, Array]:
        """The members of sets that fill their own lists of neighbours, and each set's first."""
        n, points = len(self.rows), self.rows.points
        widest = self.sketch.limits.large_set / self.sketch.limits.pair
        rows, places = np.nonzero(distances <= LINKED * widest)
        sets = linked_sets(n, rows, found[rows, places])
        _, firsts, sizes = np.unique(sets, return_index=True, return_counts=True)
        members = np.flatnonzero(((sizes > SMALL_SET) & (sizes <= LARGEST_SET * n))[sets])
        widths = np.zeros(len(sizes))
        to_first = np.sqrt(square_lengths(points[members] - points[firsts[sets[members]]]))
        np.maximum.at(widths, sets[members], to_first)
        members = members[widths[sets[members]] <= widest]
        tried = np.unique(sets[members])
        if not len(tried):
            return members, members
        # With one row for each such set, its nearest row is outside it.
        others = np.union1d(np.setdiff1d(np.arange(n), members), firsts[tried])
        outside = _nearest(self.rows[others], 1, np.searchsorted(others, firsts[tried]))[0][:, 0]
        ends = np.column_stack([widths[tried], outside])
        volumes = self.sketch.log_volume(ends, self.rows.blur[firsts[tried]])
        surprise = (volumes[:, 1] - volumes[:, 0]) / np.median(scales)
        members = members[
            np.isin(sets[members], tried[self._set_off(widths[tried], outside, surprise)])
        ]
        return members, firsts[sets[members]]


def _nearest(rows: Sketches, k: int, asked: Array | None = None) -> tuple[Array, Array]:
    by_hashes = hash_orders(rows.hashes)
    count = TREES if rows.points.shape[1] >= EMBEDDING_COLUMNS else FEWER_TREES
    by_trees = tree_orders(rows.points, TREES_BESIDE_HASHES if by_hashes else count)
    return nearest(rows.points, k, by_hashes + by_trees, asked)


def _scales(volumes: Array) -> Array:
    """For each gap, the scale of chance: by the neighbours beyond it, or as is usual if more.

    This is Hill's estimator. It is 1 if the columns are independent, and never less.
    """
    spacings = np.diff(volumes) * np.arange(1, volumes.shape[1])
    beyond = np.cumsum(spacings[:, :0:-1], axis=1) / np.arange(1, spacings.shape[1])
    beyond = beyond[:, ::-1]
    return np.maximum(BELIEVED * beyond, max(np.median(beyond[:, SMALL_SET - 2]), 1))
