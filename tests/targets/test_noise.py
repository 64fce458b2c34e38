"""The noise model of classes, on scores whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from labelaudit.targets.classes.calibration import LabelLikelihood, calibrate
from labelaudit.targets.classes.shortlist import Scores, choose_candidates, rank_bands


def scored(T, n, seed=0):
    """Scores of which "true" is the log of the true class's probability, and labels through T."""
    rng, k = np.random.default_rng(seed), len(T)
    logits = 4 * rng.normal(size=(n, k))
    true = (logits + rng.gumbel(size=(n, k))).argmax(axis=1)
    given = (rng.random((n, 1)) > np.cumsum(T, axis=1)[true]).sum(axis=1)
    candidates, bands = choose_candidates([logits], given, logits.shape[1], every_class=False)
    values = np.array([a[np.arange(n), candidates] for a in (logits, rng.normal(size=(n, k)))])
    return Scores(("true", "noise"), values, candidates, bands), given, true


def even(k, rate):
    return np.where(np.eye(k), 1 - rate, rate / (k - 1))


@pytest.mark.parametrize("k", [2, 4, 30])
@pytest.mark.parametrize("uneven", [False, True])
def test_the_gradient_is_that_of_the_loss(k, uneven):
    scores, given, _ = scored(even(k, 0.2), 300)
    rng = np.random.default_rng(1)
    likelihood = LabelLikelihood(scores, rng.random(300) + 0.5, np.bincount(given, minlength=k))
    model, _ = likelihood.fit_even()
    model = replace(model, errors=rng.random((k, k)) if uneven else None)
    directions = model.directions(*model.support(scores.candidates))
    point = likelihood.start + 0.3 * rng.normal(size=len(likelihood.start))
    free = slice(None if uneven else -k)  # even noise leaves the classes' offsets alone
    numeric = approx_fprime(point, lambda p: likelihood.loss(p, model, directions)[0], 1e-6)
    assert_allclose(likelihood.loss(point, model, directions)[1][free], numeric[free], atol=2e-3)


def test_the_weights_and_the_noise_matrix_are_recovered():
    T = np.array([[0.7, 0.3, 0], [0, 0.98, 0.02], [0.02, 0, 0.98]])
    scores, given, true = scored(T, 6000)
    noise, found = calibrate(scores, np.ones(6000), np.bincount(given))
    assert noise.score_weights() == pytest.approx({"true": 1, "noise": 0}, abs=0.15)
    assert_allclose(noise.matrix(), T, atol=0.03)
    sure = found.log_odds > 2
    assert (found.alternative == true)[sure].mean() > 0.9


def test_scores_are_weighed_by_name_in_any_order():
    scores, given, _ = scored(even(3, 0.1), 500)
    noise, _ = calibrate(scores, np.ones(500), np.bincount(given))
    swapped = scores.only(["noise", "true"])
    assert_allclose(noise.belief(swapped).posterior, noise.belief(scores).posterior)


@pytest.mark.parametrize("k", [2, 10, 11, 77, 5000])
def test_bands_cover_every_rank_once(k):
    starts, sizes = rank_bands(k)
    assert [*starts, k] == [0, *np.cumsum(sizes)]
    assert len(starts) <= 12


def test_candidates_are_the_given_class_then_the_likeliest():
    screen = np.arange(30.0)[None].repeat(2, axis=0)
    candidates, bands = choose_candidates(
        [screen], np.array([28, 0]), screen.shape[1], every_class=False
    )
    assert candidates[:5].T.tolist() == [[28, 29, 27, 26, 25], [0, 29, 28, 27, 26]]
    assert bands.tolist() == [0, len(candidates) - 1]
