"""Net rate reduction: the bits that a clustering saves, after paying for itself."""

from typing import Any

import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.metrics.clustering.coded_clusters import CodedClusters


def net_rate_reduction(X: Any, labels: Any) -> float:
    """Bits per row that a clustering saves, after paying for its labels and its shapes.

    Higher is better. The saving counts only as far as there are gaps between the clusters, so
    cutting up one skewed or heavy-tailed group does not pay. The score needs no tuning, and does
    not depend on the columns' units or origins. It is estimated from 2,048 rows, with a few more
    from small clusters. Compare scores only on the same X.

    Parameters
    ----------
    X : array-like, sparse matrix, memory map or Dask array of shape (n, d)
        The features, without gaps. A matrix of distances between rows is refused.
    labels : array-like of shape (n,)
        Each row's cluster. Rows labelled -1, as a number or as text, are noise and save nothing.

    Returns
    -------
    float
        Above 0, the bits saved per row. One cluster scores 0. Below 0, the clusters overlap or
        are cut from one cloud, and the score is the loss as a share of what the labels cost:
        -1 means that they save nothing.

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
    clusters = CodedClusters(X, labels)
    return float(clusters.net_bits @ clusters.shares)


def net_rate_samples(X: Any, labels: Any) -> Array:
    """The bits that each row saves by being coded with its cluster.

    Their mean is `net_rate_reduction`. The rows that fit their cluster worst have the lowest
    values in it. A cluster's rows share its costs equally, and noise rows get 0.

    Parameters
    ----------
    X : array-like, sparse matrix, memory map or Dask array of shape (n, d)
        The features, without gaps. A matrix of distances between rows is refused.
    labels : array-like of shape (n,)
        Each row's cluster. Rows labelled -1, as a number or as text, are noise and save nothing.

    Returns
    -------
    ndarray of shape (n,)
        Each row's saving, in the units of `net_rate_reduction`.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> y[0] = (y[0] + 1) % 3
    >>> int(net_rate_samples(X, y).argmin())
    0
    """
    return CodedClusters(X, labels).by_row()


def net_rate_clusters(X: Any, labels: Any) -> pd.DataFrame:
    """What each cluster adds to `net_rate_reduction`.

    Parameters
    ----------
    X : array-like, sparse matrix, memory map or Dask array of shape (n, d)
        The features, without gaps. A matrix of distances between rows is refused.
    labels : array-like of shape (n,)
        Each row's cluster. Rows labelled -1, as a number or as text, are noise and save nothing.

    Returns
    -------
    pandas.DataFrame
        One row for each cluster, with these columns:

        - `rows`: its size.
        - `label_bits`: what naming it costs each of its rows.
        - `net_bits`: what each of its rows saves after all costs, in the units of the score.
        - `contribution`: `net_bits` times its share of the rows. These add up to the score.
        - `curved`: whether it follows an arc, as a crescent or a ring does.
        - `separation`: the share of its rows' nearest neighbours that are in it too, rescaled
          so that chance is 0 and a clear gap all round is 1. Noise has 0.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> net_rate_clusters(X, y)["rows"].tolist()
    [100, 100, 100]
    """
    clusters = CodedClusters(X, labels)
    return pd.DataFrame(
        {
            "rows": clusters.counts,
            "label_bits": clusters.label_bits,
            "net_bits": clusters.net_bits,
            "contribution": clusters.net_bits * clusters.shares,
            "curved": clusters.curved(),
            "separation": clusters.separations,
        },
        index=pd.Index(clusters.names, name="cluster"),
    )
