"""Lay rows out in two dimensions, so that a wrong label shows as a row among another class."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.manifold import TSNE
from sklearn.utils.extmath import randomized_svd

from labelaudit.core.rows import Array
from labelaudit.core.threads import serial_blas
from labelaudit.estimators.auditor import RateReductionAuditor
from labelaudit.report.audit_view import AuditView

MAX_ROWS = 5000
MAX_FLAGGED = 300
# With fewer rows for each dimension, even random labels would seem to separate.
ROWS_PER_DIMENSION = 15
MAX_DIMENSIONS = 128
SHRINKAGE = 0.05
# The least distance between islands, in standard deviations of the rows on them.
SPACING = 7.0
ELLIPSE_SHARE = 2 / 3


class RowMap(NamedTuple):
    """Some rows of an audit, on a plane.

    `ellipses[c]` is the x, y, half-width, half-height and angle in degrees of an ellipse around
    the rows of class c that are not flagged (with `islands`, and on their own island); NaN if
    there are too few.
    """

    positions: Array
    points: Array
    codes: Array
    flagged: Array
    ellipses: Array
    islands: bool


def map_audit(audit: AuditView) -> RowMap:
    """Map the rows of a table's audit."""
    return map_rows(audit.auditor, audit.given, partial(audit.features, full=True))


def map_rows(
    auditor: RateReductionAuditor, codes: Array, features: Callable[[Array], Array]
) -> RowMap:
    """Map a sample of the labelled rows. `features(positions)` gives their prepared features."""
    positions = _choose(auditor, codes)
    flagged, shown = auditor.flagged_[positions], codes[positions]
    # Flagged rows have no say in the layout, so nothing pulls them toward their given class.
    sound = ~flagged if not flagged.all() else flagged
    classes, members = np.unique(shown[sound], return_inverse=True)
    Z = np.asarray(features(positions), dtype=np.float64)
    with serial_blas():
        W, centres = _whiten(Z, sound, members)
        # Up to three class means lie in a plane. More cannot, and each gets an island instead.
        if islands := len(classes) > 3:
            points, homes = _on_islands(W, centres, np.bincount(members))
            sound = sound & (classes[homes] == shown)
        else:
            points = _on_plane(W, centres)
    ellipses = np.full((codes.max() + 1, 5), np.nan)
    for code in classes:
        ellipses[code] = _ellipse(points[sound & (shown == code)])
    return RowMap(positions, points, shown, flagged, ellipses, islands)


def _choose(auditor: RateReductionAuditor, codes: Array) -> Array:
    """The worst flagged rows, and a sample of the others that favours small classes."""
    worst = auditor.ranking_[auditor.flagged_[auditor.ranking_]][:MAX_FLAGGED]
    others = np.flatnonzero((codes >= 0) & ~auditor.flagged_)
    if len(others) > MAX_ROWS:
        sizes = np.bincount(codes[others])[codes[others]]
        lots = np.random.default_rng(0).random(len(others)) * np.sqrt(sizes)
        others = np.sort(others[np.argpartition(lots, MAX_ROWS)[:MAX_ROWS]])
    return np.concatenate([others, worst])


def _whiten(Z: Array, sound: Array, members: Array) -> tuple[Array, Array]:
    """The rows and the class means, in units of the spread within classes."""
    Z = Z - Z[sound].mean(axis=0)
    width = int(np.clip(sound.sum() // ROWS_PER_DIMENSION, 4, MAX_DIMENSIONS))
    if Z.shape[1] > width:
        Z = Z @ _leading(Z[sound], width)
    Z = np.pad(Z, [(0, 0), (0, max(0, 2 - Z.shape[1]))])
    sizes = np.bincount(members)
    means = np.zeros((len(sizes), Z.shape[1]))
    np.add.at(means, members, Z[sound] / sizes[members, None])
    within = Z[sound] - means[members]
    values, vectors = np.linalg.eigh(within.T @ within / len(within))
    whiten = vectors / np.sqrt(np.maximum(values, 0) + (SHRINKAGE * Z.var(axis=0).mean() or 1))
    return Z @ whiten, means @ whiten


def _on_plane(W: Array, centres: Array) -> Array:
    across = _leading(centres - centres.mean(axis=0), 2)[:, : max(len(centres) - 1, 1)]
    rest = W - W @ across @ across.T
    return np.hstack([W @ across, _spread(rest @ _leading(rest, 1))])[:, :2]


def _on_islands(W: Array, centres: Array, sizes: Array) -> tuple[Array, Array]:
    """Each row's point and island: that of its nearest class, on the side of the runner-up."""
    costs = cdist(W, centres, "sqeuclidean") / 2 - np.log(sizes)
    first, second = np.argpartition(costs, 1, axis=1)[:, :2].T
    every = np.arange(len(W))
    doubt = expit((costs[every, first] - costs[every, second]) / 2)
    places = _islands(centres)
    way = places[second] - places[first]
    way *= SPACING / np.maximum(np.linalg.norm(way, axis=1, keepdims=True), SPACING)
    # On its island a row is placed by the linear map that comes closest to the islands' layout.
    directions = np.linalg.lstsq(centres - centres.mean(axis=0), places, rcond=0.1)[0]
    offsets = _spread((W - centres[first]) @ directions)
    return places[first] + 0.7 * doubt[:, None] * way + offsets, first


def _leading(Z: Array, count: int) -> Array:
    return randomized_svd(Z, count, random_state=0)[2].T


def _spread(Z: Array) -> Array:
    """Columns at unit scale, with their tails drawn in so that a few rows do not fill the map."""
    return 3 * np.tanh((Z - Z.mean(axis=0)) / np.maximum(Z.std(axis=0), 1e-3) / 3)


def _islands(centres: Array) -> Array:
    """A place for each class: near the classes that it resembles, but clear of them all."""
    k = len(centres)
    start = np.random.default_rng(0).normal(size=(k, 2))
    places = TSNE(perplexity=min(8, k / 3), init=1e-4 * start, max_iter=300).fit_transform(centres)
    places = places - places.mean(axis=0)
    places = places @ _leading(places, 2)
    places *= 0.25 * SPACING * np.sqrt(k) * np.array([1.3, 0.75]) / (places.std(axis=0) + 1e-12)
    places += 0.01 * start
    for _ in range(60):
        push = np.maximum(SPACING / np.maximum(cdist(places, places), 1e-3) - 1, 0)
        np.fill_diagonal(push, 0)
        places += 0.4 * (push.sum(axis=1, keepdims=True) * places - push @ places)
    return places


def _ellipse(points: Array) -> Array:
    """The ellipse that holds `ELLIPSE_SHARE` of the points."""
    if len(points) < 3:
        return np.full(5, np.nan)
    core = points
    for _ in range(3):  # refitted to the points inside, so that stragglers do not stretch it
        centre = core.mean(axis=0)
        values, vectors = np.linalg.eigh(np.cov(core.T) + 1e-6 * np.eye(2))
        squares = (((points - centre) @ vectors) ** 2 / values).sum(axis=1)
        limit = np.quantile(squares, ELLIPSE_SHARE, method="higher")
        core = points[squares <= limit]
    angle = np.degrees(np.arctan2(vectors[1, 1], vectors[0, 1]))
    return np.array([*centre, *np.sqrt(limit * values[::-1]), angle])
