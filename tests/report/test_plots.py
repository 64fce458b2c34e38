import json
import re
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import DBSCAN, KMeans
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from labelaudit import (
    NetRateDisplay,
    NoiseMatrixDisplay,
    RateReductionAuditor,
    RateReductionDisplay,
    RowMapDisplay,
    SuspicionDisplay,
    audit,
    net_rate_reduction,
    rate_reduction,
)
from labelaudit.report import row_map

pytest.importorskip("matplotlib").use("Agg")
pyplot = pytest.importorskip("matplotlib.pyplot")

X, Y = make_blobs(240, centers=[[0, 0, 9], [9, 0, 0], [0, 9, 0]], random_state=0)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def ticks(labels):
    return [label.get_text() for label in labels]


def test_noise_matrix_has_true_classes_as_rows(result):
    display = NoiseMatrixDisplay.from_audit(result)
    drawn = display.im_.get_array()
    np.testing.assert_allclose(drawn.data, 100 * result.auditor.noise_matrix_)
    assert (drawn.mask == np.eye(3)).all()
    assert ticks(display.ax_.get_yticklabels()) == ["ant", "bee", "cicada"]
    assert display.ax_.get_ylabel().startswith("True")


def test_a_large_noise_matrix_shows_its_most_confused_classes():
    matrix = np.eye(77)
    matrix[60, 5], matrix[31, 70] = 0.3, 0.2
    display = NoiseMatrixDisplay(matrix, display_labels=range(77)).plot(max_classes=4)
    assert ticks(display.ax_.get_xticklabels()) == ["60", "5", "31", "70"]
    assert display.im_.get_array()[0, 1] == pytest.approx(30)
    assert "4 most confused of 77" in display.ax_.get_title()


def test_suspicion_bars_count_every_row_once(result):
    display = SuspicionDisplay.from_estimator(result.auditor, bins=10, log=False)
    heights = np.array([[bar.get_height() for bar in bars] for bars in display.bars_])
    expected = np.histogram(result.auditor.suspicion_, np.linspace(0, 1, 11))[0]
    assert heights.sum(axis=0).tolist() == expected.tolist()
    assert (heights[1:].sum(), heights[2].sum()) == (12, result.auditor.likely_wrong_.sum())


def test_page_and_plots_show_the_same_numbers(result, tmp_path):
    text = result.to_html(tmp_path / "page.html").read_text(encoding="utf-8")
    data = json.loads(re.search(r'id="data">(.*?)</script>', text)[1])
    assert SuspicionDisplay.from_audit(result).counts.tolist() == data["histogram"]
    display = RowMapDisplay.from_audit(result)
    drawn = np.vstack([display.scatter_.get_offsets(), display.flagged_.get_offsets()])
    np.testing.assert_allclose(drawn, data["map"]["points"], atol=0.006)


@pytest.mark.parametrize("k", [2, 3, 4, 9])
def test_wrong_rows_are_drawn_among_their_true_class(make_table, k):
    table = make_table(list(range(k)), n=60 * k)
    features, labels = table.drop(columns="kind"), table["kind"]
    auditor = RateReductionAuditor().fit(features, labels)
    display = RowMapDisplay.from_estimator(auditor, features, labels)
    found = display.row_map
    assert set(found.positions[found.flagged]) == set(np.flatnonzero(auditor.flagged_)) != set()
    nearest = np.linalg.norm(found.points[:, None] - found.ellipses[:, :2], axis=2).argmin(axis=1)
    assert (nearest == found.positions % k).all()
    assert len(display.ellipses_) == k
    for code, ellipse in enumerate(display.ellipses_):
        points = display.ax_.transData.transform(
            found.points[(found.codes == code) & ~found.flagged]
        )
        assert ellipse.contains_points(points, radius=0).mean() == pytest.approx(2 / 3, abs=0.06)


def test_the_map_does_not_invent_structure():
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(200, 300)), np.arange(200) % 2
    auditor = RateReductionAuditor().fit(noise, labels)
    found = RowMapDisplay.from_estimator(auditor, noise, labels).row_map
    first, second = (found.points[found.codes == code, 0] for code in (0, 1))
    assert abs(first.mean() - second.mean()) < first.std()


def test_a_large_map_is_a_sample_with_the_worst_rows(many_classes, monkeypatch):
    monkeypatch.setattr(row_map, "MAX_ROWS", 800)
    monkeypatch.setattr(row_map, "MAX_FLAGGED", 30)
    display = RowMapDisplay.from_audit(many_classes)
    found = display.row_map
    assert len(found.points) == 830
    assert found.positions[found.flagged].tolist() == many_classes.worst()[:30].tolist()
    assert len(display.ax_.texts) > 10


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("features", [X[:, :1], np.ones((240, 2)), sparse.csr_matrix(X)])
@pytest.mark.parametrize("method", ["calibrated", "plain"])
def test_the_map_takes_flat_features_rare_classes_and_gaps(features, method):
    labels = np.array(["a", "b", "c"], dtype=object)[Y]
    labels[:3] = ["rare", "single", None]
    auditor = RateReductionAuditor(method=method).fit(features, labels)
    found = RowMapDisplay.from_estimator(auditor, features, labels).row_map
    assert np.isfinite(found.points).all() and 2 not in found.positions


def test_the_map_refuses_other_rows():
    auditor = RateReductionAuditor().fit(X, Y)
    for rows in [slice(100), slice(None, None, -1)]:
        with pytest.raises(ValueError, match="fitted on"):
            RowMapDisplay.from_estimator(auditor, X[rows], Y[rows])


def test_labels_are_never_read_as_mathematics(make_table):
    found = audit(make_table(["$10^$", "_hidden", r"$\nothing$"]), "kind")
    NoiseMatrixDisplay.from_audit(found).figure_.canvas.draw()
    display = RowMapDisplay.from_audit(found)
    display.figure_.canvas.draw()
    assert len(display.ax_.get_legend().get_texts()) == 4


@pytest.mark.parametrize("features", [X, np.random.default_rng(0).normal(size=(240, 100))])
def test_the_curve_is_rate_reduction_at_each_eps(features):
    display = RateReductionDisplay.from_labels(features, Y, eps=[3, 0.1, 1])
    expected = [rate_reduction(features, Y, eps=eps) for eps in (0.1, 1, 3)]
    np.testing.assert_allclose(display.line_.get_ydata(), expected, rtol=1e-9)


def test_the_default_range_follows_the_data_and_chance_is_lower():
    small, large = (RateReductionDisplay.from_labels(X * scale, Y) for scale in (1, 1e6))
    np.testing.assert_allclose(large.eps, 1e6 * small.eps)
    assert (small.chance_line_.get_ydata() < 0.1 * small.rate_reduction).all()
    with pytest.raises(ValueError, match="eps must be a positive number"):
        RateReductionDisplay.from_labels(X, Y, eps=[0, 1])


@pytest.mark.parametrize(
    "clusterer",
    [GaussianMixture(random_state=0), make_pipeline(StandardScaler(), KMeans(random_state=0))],
)
def test_net_rate_peaks_at_the_true_number(clusterer):
    display = NetRateDisplay.from_estimator(clusterer, X, param_range=[5, 1, 3, 2])
    assert display.line_.get_xdata().tolist() == [1, 2, 3, 5]
    assert display.best_n_clusters_ == 3
    assert display.line_.get_ydata()[2] == pytest.approx(net_rate_reduction(X, Y))


def test_curves_share_axes_and_noise_is_no_cluster():
    first = NetRateDisplay.from_labels(X, {"two": Y == 0}, name="first")
    second = NetRateDisplay.from_labels(X, [Y - 1], name="second", ax=first.ax_)
    assert second.figure_ is first.figure_
    assert ticks(first.ax_.get_legend().get_texts()) == ["first: best at 2", "second: best at 2"]
    with pytest.raises(ValueError, match="param_name"):
        NetRateDisplay.from_estimator(DBSCAN(), X)


def test_missing_fit_and_missing_extra(result, monkeypatch):
    with pytest.raises(NotFittedError):
        SuspicionDisplay.from_estimator(RateReductionAuditor())
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="'plot' extra"):
        SuspicionDisplay.from_audit(result)
