"""Plots of an audit, in the style of scikit-learn's Display classes."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from labelaudit.core.extras import require
from labelaudit.core.rows import Array, Rows
from labelaudit.core.validation import as_rows
from labelaudit.estimators.auditor import RateReductionAuditor
from labelaudit.report import overview
from labelaudit.report.audit_view import AuditView
from labelaudit.report.display import Display, plain
from labelaudit.report.row_map import RowMap, map_audit, map_rows

LEVEL_COLOURS = ("#c3cad4", "#6fb3e6", "#0b4f86")
# Past this many classes, numbers and names no longer fit.
MAX_NUMBERED, MAX_NAMED = 12, 20


class NoiseMatrixDisplay(Display):
    """The estimated chance that a row of each true class gets each label.

    Make one with `from_audit` or `from_estimator`. The diagonal is left blank of colour, so that
    the scale serves the mistakes.

    Parameters
    ----------
    noise_matrix : ndarray of shape (k, k)
        Indexed [true, given].
    display_labels : array-like of shape (k,)

    Attributes
    ----------
    ax_, figure_, im_
        The axes, the figure and the image.
    shown_ : ndarray
        The classes drawn, as row numbers of `noise_matrix`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from labelaudit import audit
    >>> iris = load_iris(as_frame=True).frame
    >>> NoiseMatrixDisplay.from_audit(audit(iris, "target")).shown_
    array([0, 1, 2])
    """

    def __init__(self, noise_matrix: Array, *, display_labels: Any) -> None:
        self.noise_matrix, self.display_labels = np.asarray(noise_matrix), list(display_labels)

    @classmethod
    def from_audit(cls, audit: AuditView, **options: Any) -> Self:
        """Plot the noise matrix of a table's audit.

        Parameters
        ----------
        audit : Audit
        **options
            Those of `plot`.
        """
        return cls.from_estimator(audit.auditor, **options)

    @classmethod
    def from_estimator(cls, auditor: RateReductionAuditor, **options: Any) -> Self:
        """Plot the noise matrix of a fitted auditor.

        Parameters
        ----------
        auditor : RateReductionAuditor
        **options
            Those of `plot`.
        """
        check_is_fitted(auditor)
        overview.require_classes(auditor, "A noise matrix")
        return cls(auditor.noise_matrix_, display_labels=auditor.classes_).plot(**options)

    def plot(self, *, ax: Any = None, max_classes: int = 20, cmap: Any = "Blues") -> Self:
        """Draw the matrix.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        max_classes : int, default=20
            Of more classes than this, the most confused are drawn.
        cmap : str or Colormap, default="Blues"
        """
        if max_classes < 2:
            raise ValueError(f"max_classes must be at least 2, got {max_classes}.")
        self.shown_ = shown = self._choose(max_classes)
        k, n_classes = len(shown), len(self.noise_matrix)
        names = [plain(self.display_labels[code]) for code in shown]
        longest = max(map(len, names))
        side = max(4.0, 0.45 * min(k, MAX_NUMBERED), 0.16 * k) + 0.06 * longest
        ax = self._start(ax, (side + 1.4, side + 0.3))
        percents = 100 * self.noise_matrix[np.ix_(shown, shown)]
        mistakes = np.ma.masked_array(percents, np.eye(k, dtype=bool))
        # Even noise stays pale: a dark cell is a pair that stands out.
        darkest = max(mistakes.max(), 3 * np.ma.median(mistakes), 0.1)
        self.im_ = ax.imshow(mistakes, cmap=cmap, vmin=0, vmax=darkest, aspect="auto")
        ax.figure.colorbar(self.im_, ax=ax, label="% of the true class", shrink=0.7)
        size = None if k <= MAX_NUMBERED else "small"
        upright = longest * k > 45
        ax.set_xticks(range(k), names, rotation=90 if upright else 0, fontsize=size)
        ax.set_yticks(range(k), names, fontsize=size)
        ax.set(xlabel="Given label", ylabel="True class (estimated)")
        ax.spines[:].set_visible(False)
        if k < n_classes:
            ax.set_title(f"The {k} most confused of {n_classes:,} classes")
        if k <= MAX_NUMBERED:
            self._write_numbers(percents)
        return self

    def _choose(self, max_classes: int) -> Array:
        k = len(self.noise_matrix)
        if k <= max_classes:
            return np.arange(k)
        mistakes = self.noise_matrix * (1 - np.eye(k))
        pairs = np.column_stack(np.divmod(np.argsort(-mistakes, axis=None, kind="stable"), k))
        return overview.confused_first(pairs, k)[:max_classes]

    def _write_numbers(self, percents: Array) -> None:
        for (true, given), value in np.ndenumerate(percents):
            dark = np.mean(self.im_.to_rgba(value)[:3]) < 0.55
            colour = "grey" if true == given else "white" if dark else "black"
            style = {"ha": "center", "va": "center", "fontsize": "small", "color": colour}
            self.ax_.text(given, true, f"{value:.1f}", **style)


class SuspicionDisplay(Display):
    """How many rows have each level of suspicion, and which of them are flagged.

    Make one with `from_audit` or `from_estimator`.

    Parameters
    ----------
    edges : ndarray of shape (bins + 1,)
    counts : ndarray of shape (3, bins)
        Rows that are not flagged, only worth a look, and likely wrong.

    Attributes
    ----------
    ax_, figure_, bars_
        The axes, the figure, and the three sets of bars.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from labelaudit import audit
    >>> iris = load_iris(as_frame=True).frame
    >>> int(SuspicionDisplay.from_audit(audit(iris, "target")).counts.sum())
    150
    """

    def __init__(self, edges: Array, counts: Array) -> None:
        self.edges, self.counts = np.asarray(edges), np.asarray(counts)

    @classmethod
    def from_audit(cls, audit: AuditView, *, bins: int = 20, **options: Any) -> Self:
        """Plot a table's audit, without its unlabelled rows and those that a review has decided.

        Parameters
        ----------
        audit : Audit
        bins : int, default=20
        **options
            Those of `plot`.
        """
        checked = audit.worst(audit.n_rows)
        return cls(*overview.suspicion_histogram(audit.auditor, checked, bins)).plot(**options)

    @classmethod
    def from_estimator(
        cls, auditor: RateReductionAuditor, *, bins: int = 20, **options: Any
    ) -> Self:
        """Plot all rows of a fitted auditor.

        Parameters
        ----------
        auditor : RateReductionAuditor, RegressionAuditor or MultiLabelAuditor
        bins : int, default=20
        **options
            Those of `plot`.
        """
        check_is_fitted(auditor)
        return cls(*overview.suspicion_histogram(auditor, bins=bins)).plot(**options)

    def plot(self, *, ax: Any = None, log: bool = True) -> Self:
        """Draw the histogram.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        log : bool, default=True
            Whether the counts are on a logarithmic scale.
        """
        ax = self._start(ax, (6.4, 4))
        # Flagged rows lie lowest, where a logarithmic scale leaves them room.
        bottoms = self.counts[::-1].cumsum(axis=0)[::-1] - self.counts
        middles, widths = (self.edges[1:] + self.edges[:-1]) / 2, 0.92 * np.diff(self.edges)
        self.bars_ = [
            ax.bar(middles, counts, widths, bottom, color=colour, label=name)
            for name, counts, bottom, colour in zip(
                overview.LEVELS, self.counts, bottoms, LEVEL_COLOURS, strict=True
            )
        ]
        if log:
            ax.set(yscale="log", ylim=(0.5, 2 * max(self.counts.sum(axis=0).max(), 5)))
            ax.yaxis.set_major_formatter("{x:,.0f}")
        ax.set(xlabel="Suspicion", ylabel="Rows", xlim=(0, 1))
        ax.legend(frameon=False, loc="upper center")
        return self


class RowMapDisplay(Display):
    """The rows on a plane, coloured by given label, with class ellipses and the flagged marked.

    Make one with `from_audit` or `from_estimator`. Large audits are sampled.

    Parameters
    ----------
    row_map : named tuple
        The `positions`, `points`, class `codes` and `flagged` mask of the rows drawn, each class's
        `ellipses`, and whether classes are drawn as `islands`.
    display_labels : array-like of shape (k,)

    Attributes
    ----------
    ax_, figure_, scatter_, flagged_, ellipses_
        The axes, the figure, the dots, the diamonds, and the list of ellipses.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from labelaudit import audit
    >>> iris = load_iris(as_frame=True).frame
    >>> len(RowMapDisplay.from_audit(audit(iris, "target")).ellipses_)
    3
    """

    def __init__(self, row_map: RowMap, *, display_labels: Any) -> None:
        self.row_map, self.display_labels = row_map, list(display_labels)

    @classmethod
    def from_audit(cls, audit: AuditView, *, ax: Any = None) -> Self:
        """Plot a table's audit: the same map as on its review page.

        Parameters
        ----------
        audit : Audit
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        """
        return cls(map_audit(audit), display_labels=audit.classes["label"]).plot(ax=ax)

    @classmethod
    def from_estimator(
        cls, auditor: RateReductionAuditor, X: Any, y: Any, *, ax: Any = None
    ) -> Self:
        """Plot the rows of a fitted auditor.

        Parameters
        ----------
        auditor : RateReductionAuditor
        X, y
            What it was fitted on, in the same order.
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        """
        check_is_fitted(auditor)
        rows = as_rows(X)
        codes = auditor.target_.parse_more(y, rows.shape[0]).codes
        if not np.array_equal(codes, auditor.target_.codes):
            raise ValueError("X and y must be the rows that the auditor was fitted on, in order.")

        def features(positions: Array) -> Array:
            return rows.on_sample(
                positions, lambda block: auditor.prepare(Rows([block], rows.names), full=True)
            )

        return cls(map_rows(auditor, codes, features), display_labels=auditor.classes_).plot(ax=ax)

    def plot(self, *, ax: Any = None) -> Self:
        """Draw the map.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        """
        found, k = self.row_map, len(self.display_labels)
        ax = self._start(ax, (7, 5) if k <= MAX_NAMED else (11, 7))
        palette = np.resize(overview.PALETTE, k)
        colours, flagged = palette[found.codes], found.flagged
        size = np.clip(8000 / len(colours), 4, 18)
        self.scatter_ = ax.scatter(
            *found.points[~flagged].T, s=size, c=colours[~flagged], alpha=0.5, linewidths=0
        )
        diamond = {"marker": "D", "edgecolors": "black", "linewidths": 0.7, "zorder": 3}
        self.flagged_ = ax.scatter(
            *found.points[flagged].T, s=14 + size, c=colours[flagged], **diamond
        )
        ellipse = require("matplotlib.patches", "plot", "Plotting").Ellipse
        self.ellipses_ = [
            ax.add_patch(ellipse((x, y), 2 * a, 2 * b, angle=angle, fill=False, color=colour))
            for (x, y, a, b, angle), colour in zip(found.ellipses, palette, strict=False)
            if np.isfinite(x)
        ]
        ax.set(xticks=[], yticks=[])
        ax.spines[:].set_visible(False)
        keys = [(ax.scatter([], [], c="white", **diamond), "Flagged (colour: given label)")]
        if k <= len(overview.PALETTE):
            names = map(plain, self.display_labels)
            keys += zip((ax.scatter([], [], c=colour) for colour in palette), names, strict=True)
        else:
            self._name_islands()
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 4}
        ax.legend(*zip(*keys, strict=True), frameon=False, handletextpad=0.1, **place)
        return self

    def _name_islands(self) -> None:
        """Name the classes with the most flags, unless a name would cover another."""
        found = self.row_map
        flags = np.bincount(found.codes[found.flagged], minlength=len(found.ellipses))
        backing = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
        style = {"ha": "center", "va": "bottom", "fontsize": "small", "color": "black"}
        self.ax_.autoscale_view()
        boxes: list[Any] = []
        for code in np.argsort(-flags, kind="stable")[: 3 * MAX_NAMED]:
            x, y, a, b, _ = found.ellipses[code]
            if np.isfinite(x):
                name = plain(self.display_labels[code])
                text = self.ax_.text(x, y + np.sqrt(a * b), name, bbox=backing, zorder=4, **style)
                box = text.get_window_extent().padded(3)
                if box.count_overlaps(boxes):
                    text.remove()
                else:
                    boxes.append(box)
