"""Net rate reduction: the bits that a clustering saves, after paying for itself."""

from typing import Any

import pandas as pd

from labelaudit.core.rows import Array
from labelaudit.metrics.clustering.coded_clusters import CodedClusters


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
    clusters = CodedClusters(X, labels)
    return float(clusters.net_bits @ clusters.shares)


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
    return CodedClusters(X, labels).by_row()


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
