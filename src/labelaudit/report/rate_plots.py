"""Plots of the rates: ΔR against ε, and net rate reduction against the number of clusters."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from labelaudit.core.rows import Array
from labelaudit.core.statistics import class_batches
from labelaudit.core.validation import as_rows
from labelaudit.metrics.clustering.coded_clusters import is_noise
from labelaudit.metrics.clustering.net_rate import net_rate_reduction
from labelaudit.metrics.rates import class_rates, tolerance
from labelaudit.report.display import Display, plain
from labelaudit.targets.classes.class_target import ClassTarget


class RateReductionDisplay(Display):
    """Plain ΔR against the tolerance ε, beside what shuffled labels get by chance.

    Make one with `from_labels`.

    Parameters
    ----------
    eps, rate_reduction, chance : ndarray of shape (m,)
        `chance` may be None.

    Attributes
    ----------
    ax_, figure_, line_, chance_line_
        The axes, the figure and the two lines.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> display = RateReductionDisplay.from_labels(X, y, eps=[0.5, 1])
    >>> (display.rate_reduction > display.chance).tolist()
    [True, True]
    """

    def __init__(self, eps: Array, rate_reduction: Array, *, chance: Array | None = None) -> None:
        self.eps, self.rate_reduction, self.chance = eps, rate_reduction, chance

    @classmethod
    def from_labels(
        cls, X: Any, labels: Any, *, eps: Any = None, chance: bool = True, **options: Any
    ) -> Self:
        """Plot `rate_reduction(X, labels, eps=ε)` for each ε.

        Parameters
        ----------
        X, labels
            As in `rate_reduction`. More values of ε cost no more passes over X.
        eps : array-like, optional
            By default, from a hundredth of the default tolerance to ten times it.
        chance : bool, default=True
            Whether to draw the curve of shuffled labels too.
        **options
            Those of `plot`.
        """
        rows = as_rows(X)
        target = ClassTarget.parse(labels, rows.shape[0], "labels").require_all()
        codes = target.codes
        whole = next(class_batches(rows, np.zeros_like(codes), 1))[1]
        if eps is None:
            eps = tolerance(None, whole) * np.logspace(-2, 1, 46)
        eps = np.sort([tolerance(value, whole) for value in np.ravel(eps)])
        total = class_rates(whole, eps)[0]

        def curve(codes: Array) -> Array:
            batches = (batch for _, batch in class_batches(rows, codes, target.n_classes))
            bits = sum(batch.counts @ class_rates(batch, eps) for batch in batches)
            return np.maximum(total - bits / len(codes), 0)

        shuffled = curve(np.random.default_rng(0).permutation(codes)) if chance else None
        return cls(eps, curve(codes), chance=shuffled).plot(**options)

    def plot(self, *, ax: Any = None, name: str = "Given labels", **line: Any) -> Self:
        """Draw the curve.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        name : str, default="Given labels"
            The curve's name in the legend.
        **line
            Options of matplotlib's `plot`.
        """
        ax = self._start(ax, (6.4, 4))
        (self.line_,) = ax.plot(self.eps, self.rate_reduction, **{"label": plain(name), **line})
        self.chance_line_ = None
        if self.chance is not None:
            style = {"color": self.line_.get_color(), "linestyle": ":"}
            label = f"{plain(name)}, shuffled"
            (self.chance_line_,) = ax.plot(self.eps, self.chance, label=label, **style)
        ax.set(xscale="log", xlabel="Tolerance ε", ylabel="Rate reduction ΔR (bits per row)")
        ax.legend(frameon=False)
        return self


class NetRateDisplay(Display):
    """Net rate reduction against the number of clusters, with the best marked.

    Make one with `from_estimator` or `from_labels`.

    Parameters
    ----------
    n_clusters, scores : ndarray of shape (m,)

    Attributes
    ----------
    ax_, figure_, line_
        The axes, the figure and the line.
    best_n_clusters_ : int

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> NetRateDisplay.from_labels(X, [y == 0, y]).best_n_clusters_
    3
    """

    def __init__(self, n_clusters: Any, scores: Any) -> None:
        self.n_clusters, self.scores = np.asarray(n_clusters), np.asarray(scores)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        param_range: Iterable[Any] = range(1, 11),
        param_name: str | None = None,
        **options: Any,
    ) -> Self:
        """Fit a copy of a clusterer for each value of a parameter, and plot the scores on X.

        Parameters
        ----------
        estimator : clusterer, or a pipeline that ends in one
        X : array-like of shape (n, d)
        param_range : iterable, default=range(1, 11)
        param_name : str, optional
            By default the clusterer's `n_clusters` or `n_components`.
        **options
            Those of `plot`.
        """
        name = param_name or _size_parameter(estimator)
        found = (clone(estimator).set_params(**{name: v}).fit_predict(X) for v in param_range)
        return cls.from_labels(X, found, **options)

    @classmethod
    def from_labels(cls, X: Any, clusterings: Any, **options: Any) -> Self:
        """Plot the scores of clusterings that you have made.

        Parameters
        ----------
        X : array-like of shape (n, d)
        clusterings : list or dict of array-like of shape (n,)
            Each has a label for every row. -1 is noise.
        **options
            Those of `plot`.
        """
        found = clusterings.values() if isinstance(clusterings, Mapping) else clusterings
        scored = [(net_rate_reduction(X, labels), _count(labels)) for labels in found]
        if not scored:
            raise ValueError("There is no clustering to plot.")
        scores, n_clusters = zip(*scored, strict=True)
        return cls(n_clusters, scores).plot(**options)

    def plot(self, *, ax: Any = None, name: str | None = None, **line: Any) -> Self:
        """Draw the curve.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        name : str, optional
            The curve's name in the legend.
        **line
            Options of matplotlib's `plot`.
        """
        ax = self._start(ax, (6.4, 4))
        order = np.argsort(self.n_clusters, kind="stable")
        x, y = self.n_clusters[order], self.scores[order]
        self.best_n_clusters_ = best = int(x[y.argmax()])
        label = f"{plain(name)}: best at {best}" if name else f"Best at {best}"
        ax.axhline(0, color="grey", linewidth=0.6)
        (self.line_,) = ax.plot(x, y, **{"marker": ".", "label": label, **line})
        ax.scatter(best, y.max(), s=120, facecolors="none", edgecolors=self.line_.get_color())
        ax.set(xlabel="Clusters", ylabel="Net rate reduction (bits per row)")
        ax.locator_params(axis="x", integer=True)
        ax.legend(frameon=False)
        return self


def _count(labels: Any) -> int:
    return sum(not is_noise(label) for label in pd.unique(np.asarray(labels)))


def _size_parameter(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return f"{step}__{_size_parameter(last)}"
    for name in ("n_clusters", "n_components"):
        if name in estimator.get_params(deep=False):
            return name
    raise ValueError(
        f"{type(estimator).__name__} has no n_clusters. Name what to vary with param_name and "
        "param_range."
    )
