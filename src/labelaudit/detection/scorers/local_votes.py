"""The labels of a row's nearest rows, which see a small subgroup that every smooth fit misses.

The search stays inside the row's own cell of an inverted file, so its cost does not grow with the
number of rows. Votes fall to 0 at the last neighbour, so ties cannot matter.
"""

from dataclasses import dataclass

import numpy as np

from labelaudit.core.rows import Array, square_lengths
from labelaudit.core.sorting import stable_order
from labelaudit.core.statistics import runs
from labelaudit.detection.features.space import Features, FeatureSpace
from labelaudit.detection.scorers.protocol import Cost, Metadata, Opinion, pick
from labelaudit.targets.classes.class_target import ClassTarget

NAME = "neighbours"
NEIGHBOURS = 16
COLUMNS = 32
CELL_ROWS = 256
HUBS_FROM = 16  # columns
# A subgroup that the first round doubted as a whole must still be heard.
LEAST_VOTE = 0.25
# Added to a class's share of the votes, so that no class is ruled out.
FLOOR = 0.03
# Rows that are compared with a cell at once.
BATCH_ROWS = 512


@dataclass(frozen=True)
class Cell:
    points: Array  # (d + 1, m): −2z, then |z|²
    classes: Array
    votes: Array  # (m, classes)

    def shares(self, Z: Array, inside: Array) -> Array:
        """Each class's share of the votes. A row `inside` the cell does not vote on itself."""
        distances = Z @ self.points[:-1]
        distances += self.points[-1]  # |z|² is the same along a row, so it is left out
        members = np.flatnonzero(inside)
        distances[members, distances.argmin(axis=1)[members]] = distances.max()
        last = min(NEIGHBOURS, distances.shape[1] - 1)
        bound = np.partition(distances, last, axis=1)[:, last, None]
        votes = (
            np.maximum(np.subtract(bound, distances, out=distances), 0, out=distances) @ self.votes
        )
        return votes / np.maximum(votes.sum(axis=1, keepdims=True), 1e-9)


@dataclass(frozen=True)
class NeighbourScorer:
    centres: Array
    cells: dict[int, Cell]
    n_classes: int

    names = (NAME,)
    cost = Cost.HIGH

    def __call__(self, features: Features, metadata: Metadata) -> Opinion:
        Z = _points(features)
        shares = np.zeros((len(Z), self.n_classes), Z.dtype)
        for number, members in _by_cell(Z, self.centres):
            if cell := self.cells.get(number):
                for rows in np.array_split(members, 1 + len(members) // BATCH_ROWS):
                    found = cell.shares(Z[rows], metadata.left_out[rows] > 0)
                    shares[rows[:, None], cell.classes] = found
        return Opinion(lambda chosen: [np.log(pick(shares, chosen) + FLOOR)])


class NeighbourFit:
    def __init__(self, space: FeatureSpace, n_classes: int) -> None:
        self.centres, self.n_classes = space.centres[:, :COLUMNS], n_classes
        self.blocks: list[tuple[Array, Array, Array]] = []

    def add(self, features: Features, target: ClassTarget, weights: Array) -> None:
        used = weights > 0
        self.blocks.append((_points(features)[used], target.codes[used], weights[used]))

    def merge(self, other: "NeighbourFit") -> None:
        self.blocks += other.blocks

    def solve(self) -> NeighbourScorer:
        Z, codes, weights = map(np.concatenate, zip(*self.blocks, strict=True))
        self.blocks.clear()  # or the rows would be held three times over
        centres, cells = self.centres[: max(1, len(Z) // CELL_ROWS)], {}
        if Z.shape[1] > HUBS_FROM:  # or the shortest centre would be the nearest to most rows
            centres = centres / np.sqrt(square_lengths(centres) + 1e-12)[:, None]
        for number, rows in _by_cell(Z, centres):
            classes, places = np.unique(codes[rows], return_inverse=True)
            votes = np.zeros((len(rows), len(classes)), Z.dtype)
            votes[np.arange(len(rows)), places] = np.maximum(weights[rows], LEAST_VOTE)
            cells[number] = Cell(
                np.vstack([-2 * Z[rows].T, square_lengths(Z[rows])]), classes, votes
            )
        return NeighbourScorer(centres, cells, self.n_classes)


def _points(features: Features) -> Array:
    return features.linear[:, 1 : 1 + COLUMNS]


def _by_cell(Z: Array, centres: Array) -> list[tuple[int, Array]]:
    """The rows that are nearest to each centre."""
    nearest = (square_lengths(centres) - 2 * Z @ centres.T).argmin(axis=1)
    order = stable_order(nearest)
    return [(number, order[span]) for number, span in runs(nearest[order])]
