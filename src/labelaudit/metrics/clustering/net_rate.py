"""Net rate reduction: the bits that a clustering saves, after paying for itself."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.core.rows import Array, Block, dense, sample_of
from labelaudit.core.statistics import class_batches, runs
from labelaudit.core.threads import parallel_map, serial_blas
from labelaudit.core.validation import as_rows
from labelaudit.metrics.clustering.arcs import Arc, fit_arc
from labelaudit.metrics.clustering.cluster_code import Ellipsoid
from labelaudit.metrics.clustering.whitening import Frame, Whitening
from labelaudit.metrics.moves import BITS
from labelaudit.targets.classes.class_target import ClassTarget

NOISE = -1
# The columns' scales and the arcs are found on this many rows at most.
SAMPLE_ROWS = 8192
# Arcs are sought among this many principal axes.
ARC_AXES = 8


def net_rate_reduction(X: Any, labels: Any) -> float:
    """Bits per row that a clustering saves, after paying for its labels and its shapes.

    Higher is better. One cluster scores 0, and clusters cut from structureless data score about
    0 or less. The score needs no tuning, does not depend on the columns' units or origins, and
    takes time linear in the rows. Compare scores only on the same X.

    Parameters
    ----------
    X : array-like, sparse matrix, memory map or Dask array of shape (n, d)
    labels : array-like of shape (n,)
        Each row's cluster. Rows labelled -1 are noise, and save nothing.

    See Also
    --------
    net_rate_samples : The saving of each row.
    net_rate_clusters : The saving of each cluster.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> net_rate_reduction(X, y) > net_rate_reduction(X, y == 0) > 0
    True
    """
    clustering = _Clustering(X, labels)
    return float(clustering.savings() @ clustering.shares)


def net_rate_samples(X: Any, labels: Any) -> Array:
    """The bits that each row saves by being coded with its cluster.

    Their mean is `net_rate_reduction`. The rows that fit their cluster worst have the lowest
    values in it. A cluster's rows share its costs equally, and noise rows get 0.

    Parameters
    ----------
    X, labels
        As in `net_rate_reduction`.

    Returns
    -------
    ndarray of shape (n,)

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> y[0] = (y[0] + 1) % 3
    >>> int(net_rate_samples(X, y).argmin())
    0
    """
    clustering = _Clustering(X, labels)
    codes, saved = clustering.codes, np.zeros(len(clustering.counts))
    per_row = np.zeros(len(codes))
    for ellipsoids in clustering.batches():
        for code, ellipsoid in ellipsoids.items():
            saved[code] = clustering.net(code, ellipsoid)
        job = partial(_row_savings, clustering.whitening.within, ellipsoids, clustering.arcs)
        per_row += BITS * clustering.rows.collect(job, codes)
    return per_row + (saved - np.bincount(codes, per_row) / clustering.counts)[codes]


def net_rate_clusters(X: Any, labels: Any) -> pd.DataFrame:
    """What each cluster adds to `net_rate_reduction`.

    Parameters
    ----------
    X, labels
        As in `net_rate_reduction`.

    Returns
    -------
    pandas.DataFrame
        Indexed by cluster, with its number of `rows`, the `label_bits` that naming it costs each
        of them, the `net_bits` that each saves after all costs, its `contribution` to the score,
        and whether it is `curved`: cheaper to code along an arc than in an ellipsoid.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> net_rate_clusters(X, y)["rows"].tolist()
    [100, 100, 100]
    """
    clustering = _Clustering(X, labels)
    saved = clustering.savings()
    return pd.DataFrame(
        {
            "rows": clustering.counts,
            "label_bits": clustering.label_bits,
            "net_bits": saved,
            "contribution": saved * clustering.shares,
            "curved": [code in clustering.arcs.of_clusters for code in range(len(saved))],
        },
        index=pd.Index(clustering.classes, name="cluster"),
    )


class _Clustering:
    """Rows, their clusters, and what the clusters' codes have in common."""

    def __init__(self, X: Any, labels: Any) -> None:
        self.rows = as_rows(X)
        n = self.rows.shape[0]
        target = ClassTarget.parse(labels, n, "labels").require_all()
        self.classes, self.codes = target.classes, target.codes
        self.counts = np.bincount(self.codes)
        self.shares = self.counts / n
        # A single cluster's code is the code of all rows.
        self.coded = np.array([label != NOISE for label in self.classes.tolist()])
        self.coded &= self.counts < n
        # Clustered rows also pay for marking the others as noise, so that noise is never free.
        label_bits = -np.log2(self.shares)
        marking = (label_bits * self.counts)[~self.coded].sum() / max(self.counts @ self.coded, 1)
        self.label_bits = np.where(self.coded, label_bits + marking, 0)
        sample = sample_of(np.arange(n), SAMPLE_ROWS)
        with serial_blas():
            self.whitening = Whitening(self.rows, self.codes, len(self.counts), sample)
            frame = self.whitening.principal
            frame = frame.then(np.eye(len(frame.blur))[:, :ARC_AXES])
            fit = partial(_Arcs, frame, self.codes[sample], self.counts * self.coded)
            self.arcs = self.rows.on_sample(sample, fit)

    def batches(self) -> Iterator[dict[int, Ellipsoid]]:
        """The clusters' codes, as many at a time as fit in memory."""
        frame, k = self.whitening.within, len(self.counts)
        if not self.coded.any():
            return
        codes = np.where(self.coded[self.codes], self.codes, -1)
        for span, statistics in class_batches(self.rows, codes, k, frame, len(frame.blur)):
            places = np.flatnonzero(self.coded[span]).tolist()
            found = parallel_map(partial(Ellipsoid, statistics, whitening=self.whitening), places)
            yield {span.start + place: code for place, code in zip(places, found, strict=True)}

    def net(self, code: int, ellipsoid: Ellipsoid) -> float:
        """Bits saved by each row of a cluster, after all costs."""
        saved = ellipsoid.saved / self.counts[code] + self.arcs.saved[code]
        return BITS * saved - self.label_bits[code]

    def savings(self) -> Array:
        saved = np.zeros(len(self.counts))
        for ellipsoids in self.batches():
            saved[list(ellipsoids)] = [self.net(*pair) for pair in ellipsoids.items()]
        return saved


class _Arcs:
    """The arcs of all rows and of the clusters that are curved, fitted on a sample.

    `saved` is what they add to the saving of each cluster's rows, in nats.
    """

    def __init__(self, frame: Frame, codes: Array, counts: Array, sample: Block) -> None:
        self.frame, self.saved = frame, np.zeros(len(counts))
        self.of_clusters: dict[int, Arc] = {}
        starts = range(0, len(codes), 1024)
        Y = np.concatenate([frame(dense(sample[i : i + 1024])) for i in starts])
        self.of_all, shared = fit_arc(Y, frame.blur, max(counts.sum(), len(Y)))
        together = self.of_all.savings(Y) if self.of_all else np.zeros(len(Y))
        together += shared - together.mean()
        for code, members in _members(codes):
            if counts[code]:
                arc, saved = fit_arc(Y[members], frame.blur, counts[code])
                self.saved[code] = saved - together[members].mean()
                if arc:
                    self.of_clusters[code] = arc

    def savings(self, X: Array, code: int) -> Array:
        """What the arcs add for each of a cluster's rows, up to a constant."""
        own, saved = self.of_clusters.get(code), np.zeros(len(X))
        for arc, sign in [(own, 1), (self.of_all, -1)]:
            if arc:
                saved += sign * arc.savings(self.frame(X))
        return saved


def _row_savings(
    frame: Frame, ellipsoids: dict[int, Ellipsoid], arcs: _Arcs, block: Block, codes: Array
) -> Array:
    saved = np.zeros(len(codes))
    for code, members in _members(codes):
        if code in ellipsoids:
            X = dense(block[members])
            saved[members] = ellipsoids[code].savings(frame(X)) + arcs.savings(X, code)
    return saved


def _members(codes: Array) -> Iterator[tuple[int, Array]]:
    order = np.argsort(codes, kind="stable")
    return ((code, order[span]) for code, span in runs(codes[order]))
