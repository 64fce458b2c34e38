"""The fit behind net rate reduction: a code for each cluster, and the bits that it saves."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from labelaudit.core.rows import Array, Block, Rows, dense, sample_of
from labelaudit.core.statistics import check_size, runs
from labelaudit.core.threads import serial_blas
from labelaudit.core.validation import as_rows, check_cells
from labelaudit.metrics.clustering.cluster_code import ClusterCode
from labelaudit.metrics.clustering.projection import Projection
from labelaudit.metrics.clustering.separation import separation
from labelaudit.metrics.clustering.student_t import pool, whitener
from labelaudit.metrics.moves import BITS
from labelaudit.targets.classes.class_target import ClassTarget

# Everything is fitted on a sample, so that more rows of the same groups give the same score.
SAMPLE_ROWS = 2048
# A cluster of which the sample holds fewer rows is topped up to this many.
LEAST_ROWS = 16


def is_noise(label: object) -> bool:
    """Whether this is the label -1, as a number or as the text that a file gives back."""
    return str(label).strip() in ("-1", "-1.0")


class CodedClusters:
    """The clusters of X, each with its code. Arrays have an entry for each of the `names`."""

    def __init__(self, X: Any, labels: Any) -> None:
        self.rows = as_rows(X)
        n = self.rows.shape[0]
        target = ClassTarget.parse(labels, n, "labels").require_all()
        self.names, self.numbers = target.classes, target.codes
        self.counts = np.bincount(self.numbers)
        self.shares = self.counts / n
        # Noise keeps the code of all rows, and so does a single cluster.
        apart = np.array([not is_noise(name) for name in self.names.tolist()]) & (self.counts < n)
        self.label_bits = _label_bits(self.shares, apart)

        self.codes: dict[int, ClusterCode] = {}
        self.separations = np.zeros(len(self.counts))
        with serial_blas():
            saved = self._fit(apart & (self.counts > 1))
        # A saving counts only as far as there are gaps. A loss counts in full.
        if saved @ self.shares > 0:
            saved *= np.average(self.separations, weights=self.counts * apart) ** 2
        self.net_bits = saved - self.label_bits
        # Cutting off a few rows loses next to nothing, and would beat every clustering of groups
        # that overlap. So a loss is given as a share of what the labels cost.
        if self.net_bits @ self.shares < 0:
            self.net_bits /= self.label_bits @ self.shares

    def by_row(self) -> Array:
        """Each row's saving, shifted so that the mean over a cluster is its `net_bits`."""
        if not self.codes:
            return self.net_bits[self.numbers]
        job = partial(_row_savings, self.projection, self.whole, self.codes)
        saved = self.rows.collect(job, self.numbers)
        means = np.bincount(self.numbers, saved) / self.counts
        return saved + (self.net_bits - means)[self.numbers]

    def curved(self) -> list[bool]:
        """Whether each cluster's code follows an arc."""
        codes = map(self.codes.get, range(len(self.counts)))
        return [code is not None and code.arc is not None for code in codes]

    def _fit(self, coded: Array) -> Array:
        """Fit the codes and `separations` of these clusters, and return their bits saved a row."""
        rows, saved = self.rows, np.zeros(len(self.counts))
        sample = sample_of(np.arange(rows.shape[0]), SAMPLE_ROWS)
        check_size(rows.shape, min(len(sample), rows.shape[1]), rows.shape[1])
        if rows.shape[0] == rows.shape[1]:
            rows.on_sample(sample, partial(_refuse_pairwise, sample))
        self.projection = rows.on_sample(sample, partial(Projection, rows.names))
        drawn = _topped_up(sample, self.numbers)
        Y = _projected(rows, self.projection, drawn)
        blur, numbers = self.projection.blur, self.numbers[drawn]
        clusters = {number: Y[places] for number, places in _members(numbers) if coded[number]}
        if not clusters or not len(blur):
            return saved

        Y, numbers = Y[np.searchsorted(drawn, sample)], self.numbers[sample]
        self.whole = ClusterCode(Y, pool([Y], blur), blur)
        pooled = pool(list(clusters.values()), blur)
        # Neighbours are found by the Mahalanobis distance, so that long clusters keep their gaps.
        metric = whitener(pooled.covariance + blur)
        Z = Y @ metric
        for number, members in clusters.items():
            self.codes[number] = code = ClusterCode(members, pooled, blur)
            saved[number] = BITS * np.mean(self.whole.lengths(members) - code.lengths(members))
            self.separations[number] = separation(members @ metric, Z[numbers != number])
        return saved


def _label_bits(shares: Array, apart: Array) -> Array:
    """What naming each cluster costs its rows. They pay for marking the noise too."""
    bits = -np.log2(shares)
    marking = (bits @ (shares * ~apart)) / (shares @ apart) if apart.any() else 0
    return np.where(apart, bits + marking, 0)


def _refuse_pairwise(sample: Array, block: Block) -> None:
    pairs = dense(block[:, sample])
    between = pairs[np.triu_indices(len(pairs), 1)]
    if len(np.unique(between)) > 1 and np.abs(pairs - pairs.T).max() <= 1e-4 * np.ptp(between):
        raise ValueError(
            "X is square and symmetric, so it holds distances or similarities between rows. "
            "Pass the features that they were computed from."
        )


def _topped_up(sample: Array, numbers: Array) -> Array:
    """The sample, with more rows of each cluster that it nearly missed."""
    drawn = np.bincount(numbers[sample], minlength=numbers.max() + 1)
    rare = np.flatnonzero((drawn < LEAST_ROWS)[numbers])
    rare = np.setdiff1d(rare, sample, assume_unique=True)
    more = [
        sample_of(rare[places], LEAST_ROWS - drawn[number])
        for number, places in _members(numbers[rare])
    ]
    return np.sort(np.concatenate([sample, *more]))


def _projected(rows: Rows, projection: Projection, positions: Array) -> Array:
    """The components of these rows. The same pass checks the cells of all rows."""
    wanted = np.zeros(rows.shape[0], bool)
    wanted[positions] = True
    return np.concatenate(rows.map(partial(_project, rows.names, projection), wanted))


def _project(
    names: Sequence[str] | None, projection: Projection, block: Block, wanted: Array
) -> Array:
    check_cells(block, names)
    return projection(block[wanted])


def _row_savings(
    projection: Projection,
    whole: ClusterCode,
    codes: dict[int, ClusterCode],
    block: Block,
    numbers: Array,
) -> Array:
    saved = np.zeros(len(numbers))
    for number, places in _members(numbers):
        if number in codes:
            Y = projection(block[places])
            saved[places] = BITS * (whole.lengths(Y) - codes[number].lengths(Y))
    return saved


def _members(numbers: Array) -> Iterator[tuple[int, Array]]:
    """Each cluster's number, with the places of its rows."""
    order = np.argsort(numbers, kind="stable")
    return ((number, order[span]) for number, span in runs(numbers[order]))
