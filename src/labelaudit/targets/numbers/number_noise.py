"""How numbers scatter about their fits, and how they go wrong.

A right value is the fit plus Student's t, with a spread that depends on the row. A wrong one is
another row's value, or far off the fit. Expectation-maximisation learns the weights of the
regressions, the spread, the tails, and how often each happens.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit, logit, stdtr, stdtrit

from labelaudit.core.records import Array
from labelaudit.targets.numbers import slips, student
from labelaudit.targets.numbers.scales import KNEES, Marginal, Scales, weighted_quantiles
from labelaudit.targets.regressed import Fits
from labelaudit.targets.target import Assessment

if TYPE_CHECKING:
    from labelaudit.targets.numbers.number_target import NumberTarget


# Degrees of freedom. Tails up to the first count as the labels' own, and not as mistakes.
TAILS = (4.0, 6.0, 10.0, 30.0)
# A value that is far off has a Cauchy distribution, so many spreads wide.
WIDE = 4.0
# Besides, this share of such values are a stand-in.
STAND_IN_SHARE = 0.1
# Within so many spreads, nothing speaks against a value.
NEAR = 2.0
# Nor against the spike, or against its absence, from this probability on.
RARE = 0.05
# A spike that lies apart is a stand-in, unless its fit is so correlated with it, or it has so
# many of the rows.
PREDICTED, MOST_STAND_INS = 0.25, 0.4
# The features speak for the spike in a row if they multiply its odds by this.
SPEAKS_FOR = 2.0
# Rows' worth of prior on the rates of other rows' values and of values far off, and their limit.
PRIOR_WRONG, HIGHEST_RATE = np.array([0.02, 0.25]), 0.2
# The spread is at least this share of a step, so that a neighbouring value is never ruled out.
STEP_SPREAD = 0.25
# Rows' worth of shrinkage of the spread's dependence on the fit, and on each feature.
SPREAD_PENALTY, FEATURE_PENALTY = 10.0, 300.0
# And on each column's gaps. It is light and fixed, as a few rows may need a far wider range.
GAP_PENALTY = 2.0
# The spread learns from the uncertainty of the fits up to this quantile. Otherwise a row with a
# wild feature would teach it to excuse that very row.
USUAL_UNCERTAINTY = 0.95
TRIAL_ROWS, TRIAL_STEPS, STEPS = 2000, 4, 12
# The expected range holds this share of right values.
RANGE = 0.95


@dataclass(frozen=True)
class NumberDoubts(Assessment):
    expected: Array
    low: Array
    high: Array
    slip: Array  # its place in `slips.SLIPS`
    pull: Array  # below 1 for a value so far out in the tails that least squares would overrate it
    unchecked: Array  # it is the spike, which the features neither expect nor rule out

    @property
    def trust(self) -> Array:
        return super().trust * self.pull


class _Belief(NamedTuple):
    """Where right values lie, on the scale of the fit."""

    mean: Array
    spread: Array
    spike: Array  # the probability of the spike
    beyond: Array  # how far above the mean, or below it, a straight line would put them

    def spread_on(self, side: Array | int) -> Array:
        """The spread above the mean where `side` is positive, and otherwise below it."""
        return np.hypot(self.spread, self.beyond / 2 * (side * self.beyond > 0))

    def standardised(self, heights: Array) -> Array:
        return (heights - self.mean) / self.spread_on(heights - self.mean)


class _Chances(NamedTuple):
    """The probability of each value if it is right, and under each way of being wrong."""

    z: Array
    near: Array
    right: Array
    wrong: Array  # (2, n)
    marginal: Array
    stand_in: Array  # the probability of the labels' own stand-in, where it is that


@dataclass(frozen=True)
class NumberNoise:
    scales: Scales
    scale: int
    marginal: Marginal
    stacking: Array  # the weight of each regression, then the intercept
    knots: Array  # of the spread, along the fit
    norms: Array  # of the leading features
    typical: float  # the distance of a value from its fit
    usual_uncertainty: float
    spread_weights: Array
    tails: float
    rates: Array
    highest_rates: Array
    spike_curve: Array  # (2, m) fits of the spike, and how often it came with each
    blind: "NumberNoise | None" = None  # the same model without features
    bar = float(logit(0.3))

    @classmethod
    def fit(cls, fits: Fits, target: "NumberTarget", weights: Array, trust: Array) -> "NumberNoise":
        """On the scale that codes the labels in the fewest bits."""
        if _spike_stands_in(fits, target, weights):
            target = replace(target, scales=target.scales.with_spike_as_stand_in())
        # Stand-ins are a mistake of their own, and say nothing of the other values.
        few, weights = slice(TRIAL_ROWS), weights * ~target.scales.stands_in(target.encoded)
        tried = [
            cls._start(fits, target, weights, trust, scale)._improved(
                fits[few], target.encoded[few], weights[few], TRIAL_STEPS
            )
            for scale in range(len(KNEES))
        ]
        best = max(tried, key=lambda noise: noise._nats(fits, target.encoded, weights))
        blank = best._blank(fits)
        blind = cls._start(blank, target, weights, trust, best.scale)
        return replace(
            best._improved(fits, target.encoded, weights, STEPS),
            blind=blind._improved(blank, target.encoded, weights, STEPS),
        )

    def assess(self, fits: Fits, target: "NumberTarget") -> NumberDoubts:
        labelled, belief = target.labelled, self._belief(fits)
        numbers = np.where(labelled, target.encoded, self.scales.centre)
        chances = self._chances(belief, numbers)
        # That a value is rare among all labels is no reason to trust it.
        wrong = np.maximum(chances.wrong, [[1], [0]] * chances.right)
        mistaken = self.rates @ wrong + chances.stand_in
        log_odds = np.log(mistaken / ((1 - self.rates.sum()) * chances.right))
        log_odds = np.where(chances.near, np.minimum(log_odds, self.bar), log_odds)
        reach = stdtrit(self.tails, (1 + RANGE) / 2)
        low, high = (
            self._number(belief.mean + side * reach * belief.spread_on(side)) for side in (-1, 1)
        )
        possible = belief.spike > 1 - RANGE
        blind = self.blind or self
        unseen = blind._chances(blind._belief(self._blank(fits)), numbers)
        slip, sureness = self._slips(belief, numbers)
        expected, z = self._expected(belief), chances.z * (numbers != self.scales.spike)
        return NumberDoubts(
            log_odds=log_odds,
            alternative=target.alternatives(expected, slip * labelled),
            preference=np.log(chances.marginal / chances.right),
            explained=np.log(self._mixed(chances) / blind._mixed(unseen))
            * (slip != slips.STAND_IN),
            confidence=np.where(labelled, expit(log_odds) * sureness, np.nan),
            expected=expected,
            low=np.where(possible, np.fmin(low, self.scales.spike), low),
            high=np.where(possible, np.fmax(high, self.scales.spike), high),
            slip=slip * labelled,
            pull=np.minimum(1, (self.tails + 4) / (self.tails + z**2)),
            unchecked=labelled & self._is_unchecked(belief, numbers, chances.z),
        )

    assess_own = assess

    def preference(self, fits: Fits, target: "NumberTarget") -> Array:
        chances = self._chances(self._belief(fits), target.encoded)
        return np.log(chances.marginal / chances.right)

    def predict(self, fits: Fits) -> Array:
        return self._expected(self._belief(fits))

    def evidence(self, fits: Fits, target: "NumberTarget", weights: Array) -> float:
        numbers = target.encoded
        clean = replace(self, rates=np.zeros(2))._improved(fits, numbers, weights, STEPS)
        saved = self._nats(fits, numbers, weights) - clean._nats(fits, numbers, weights)
        return max(saved, self._lone_nats(fits, numbers, weights))

    def _lone_nats(self, fits: Fits, numbers: Array, weights: Array) -> float:
        """The surprise that any row is as far off as the farthest, even with the heaviest tails.

        A rate of mistakes gains little from a single one, however blatant. It is less a nat, so
        that chance convinces in 1 table of 50.
        """
        ends = self._belief(fits).standardised(self.scales.interval(numbers, self.scale))
        distances = np.maximum(ends[0], -ends[1])[(weights > 0) & (numbers != self.scales.spike)]
        chance = 2 * stdtr(TAILS[0], -distances.max(initial=0)) * weights.sum()
        return float(-np.log(chance + 1e-300) - 1)

    @classmethod
    def _start(
        cls, fits: Fits, target: "NumberTarget", weights: Array, trust: Array, scale: int
    ) -> "NumberNoise":
        scales, numbers = target.scales, target.encoded
        spike_curve = _calibration(_spike_fit(fits), numbers == scales.spike, weights)
        heights = scales.forward(numbers, scale)
        weights = weights * (numbers != scales.spike) + 1e-12
        views = _views(fits, scale)
        stacking = _stack(views, heights, weights * trust)
        mean = _stacked(views, stacking)
        (typical,) = weighted_quantiles(np.abs(heights - mean), weights, [0.68])
        knots = np.array(weighted_quantiles(mean, weights, [0.02, 0.25, 0.5, 0.75, 0.98]))
        # Few fits lie between two levels of the label, and those are the least sure.
        widest = np.diff(knots).argmax()
        knots = np.insert(knots, widest + 1, knots[widest : widest + 2].mean())
        norms = np.sqrt(np.average(fits.leading[:, 1:] ** 2, axis=0, weights=weights)) + 1e-3
        spread_weights = np.zeros(2 + len(knots) + len(norms) + fits.gaps.shape[1])
        spread_weights[0] = np.log(max(typical, 1e-5))
        step = float(scales.width(np.array(scales.centre), scale))
        marginal = Marginal.fit(heights, weights, step)
        knots += 1e-9 * np.arange(len(knots))
        # Where the features narrow the labels down little, another row's value cannot be told
        # from the shape of the noise.
        deviations = np.abs([heights - mean, scales.centred(numbers, scale)]) @ (weights * trust)
        told = np.clip(2 - 3 * deviations[0] / (deviations[1] + 1e-12), 1e-4, 1)
        highest = HIGHEST_RATE * np.array([told, 1])
        return cls(
            scales=scales,
            scale=scale,
            marginal=marginal,
            stacking=stacking,
            knots=knots,
            norms=norms,
            typical=max(typical, 1e-5),
            usual_uncertainty=weighted_quantiles(fits.uncertainty, weights, [USUAL_UNCERTAINTY])[0],
            spread_weights=spread_weights,
            tails=6.0,
            rates=np.minimum(0.01, highest),
            highest_rates=highest,
            spike_curve=spike_curve,
        )

    def _improved(self, fits: Fits, numbers: Array, weights: Array, steps: int) -> "NumberNoise":
        views, heights = _views(fits, self.scale), self.scales.forward(numbers, self.scale)
        sizes = [1, 1, len(self.knots), len(self.norms), fits.gaps.shape[1]]
        penalties = [1e-6, SPREAD_PENALTY, SPREAD_PENALTY, FEATURE_PENALTY, GAP_PENALTY]
        penalty, ends = np.repeat(penalties, sizes), np.cumsum(sizes)
        noise, terms = self, self._spread_terms(fits, _stacked(views, self.stacking))
        for _ in range(steps):
            belief = noise._belief(fits)
            chances = noise._chances(belief, numbers)
            wrong = noise.rates[:, None] * chances.wrong / noise._mixed(chances)
            right = weights * np.maximum(1 - wrong.sum(axis=0), 0) * (numbers != self.scales.spike)
            z, tails = chances.z, noise.tails
            pull = (tails + 1) / (tails + z**2)
            # One step of Fisher scoring for the logarithm of the spread.
            information = (terms.T * (right * 2 * tails / (tails + 3))) @ terms + np.diag(penalty)
            slope = terms.T @ (right * (pull * z**2 - 1)) - penalty * noise.spread_weights
            change = np.linalg.solve(information, slope)
            # MacKay's update: a dependence that chance could give is shrunk to nothing.
            fitted = noise.spread_weights + change
            determined = 1 - penalty * np.linalg.inv(information).diagonal()
            for block in (slice(*ends[1:3]), slice(*ends[2:4])):
                size = fitted[block] @ fitted[block] + 1e-12
                penalty[block] = np.clip(2 * determined[block].sum() / size, 3, 1e6)
            rates = (wrong @ weights + PRIOR_WRONG) / (weights.sum() + 50)
            spread = belief.spread_on(z)
            noise = replace(
                noise,
                stacking=_stack(views, heights, right * pull / spread**2),
                spread_weights=noise.spread_weights + change / max(1, np.abs(change).max()),
                tails=max(TAILS, key=lambda tails: student.best_nats(z, right, tails)),
                rates=np.minimum(rates, self.highest_rates) * (noise.rates > 0),
            )
        return noise

    def _blank(self, fits: Fits) -> Fits:
        """The fits that features would give if they said nothing."""
        n, _, k = fits.views.shape
        views = np.zeros((n, 1, k))
        views[:, :, -1] = self.scales.spike_share
        zeros = np.zeros((n, k))
        return Fits(views, zeros, np.zeros(n), zeros[:, :1], zeros[:, :0], zeros)

    def _belief(self, fits: Fits) -> _Belief:
        scales, scale = self.scales, self.scale
        mean = _stacked(_views(fits, scale), self.stacking)
        spread = np.exp(np.clip(self._spread_terms(fits, mean) @ self.spread_weights, -12, 5))
        spread *= np.sqrt(1 + fits.lost[:, scale] / self.typical**2)
        spread *= np.sqrt(np.maximum((1 + fits.uncertainty) / (1 + self.usual_uncertainty), 1))
        rounding = STEP_SPREAD * scales.width(scales.backward(mean, scale), scale)
        # Where a straight line leaves the usual values, curves cannot follow. Either may be right.
        line = scales.forward(scales.centre + scales.unit * fits.line[:, 0], scale)
        above, below = line - np.maximum(mean, 1), np.minimum(mean, 0) - line
        beyond = np.maximum(above, 0) - np.maximum(below, 0) * (scale == 0)
        spike = np.zeros(len(mean))
        if scales.spike_share:
            spike = np.interp(_spike_fit(fits), *self.spike_curve)
        return _Belief(mean, np.maximum(spread, rounding), spike, beyond)

    def _spread_terms(self, fits: Fits, mean: Array) -> Array:
        """The logarithm of the spread is linear in these."""
        hats = [np.interp(mean, self.knots, corner) for corner in np.eye(len(self.knots))]
        features = np.clip(fits.leading[:, 1:] / self.norms, -3, 3)
        uncertainty = np.minimum(fits.uncertainty, self.usual_uncertainty)
        return np.column_stack(
            [np.ones(len(mean)), 3 * np.log1p(uncertainty), *hats, features, fits.gaps]
        )

    def _chances(self, belief: _Belief, numbers: Array) -> _Chances:
        scales = self.scales
        heights, spiked = scales.forward(numbers, self.scale), numbers == scales.spike
        z = belief.standardised(heights)
        ends = scales.interval(numbers, self.scale)
        low, high = belief.standardised(ends)
        right = student.between(low, high, self.tails) * (1 - belief.spike)
        far = student.between(low / WIDE, high / WIDE, 1)
        marginal = self.marginal.between(*ends) * (1 - scales.spike_share)
        right = np.where(spiked, belief.spike, right) + 1e-300
        marginal = np.where(spiked, scales.spike_share, marginal) + 1e-300
        # Otherwise any shape that the t lacks, such as two humps, would pass for mistakes.
        near = np.where(
            spiked, belief.spike > RARE, (low < NEAR) & (high > -NEAR) & (belief.spike < 1 - RARE)
        )
        far += STAND_IN_SHARE * (scales.stands_in(numbers) & ~near)
        others = np.where(near, np.minimum(marginal, right), marginal)
        stand_in = scales.stand_in_share * (numbers == scales.stand_in) * self.rates.any()
        return _Chances(z, near, right, np.stack([others, far * ~spiked]), marginal, stand_in)

    def _is_unchecked(self, belief: _Belief, numbers: Array, z: Array) -> Array:
        """Rows whose spike is far from their fit, and passes only because it is common."""
        expected = logit(belief.spike) > max(logit(self.scales.spike_share) + np.log(SPEAKS_FOR), 0)
        passes = (numbers == self.scales.spike) & (belief.spike > RARE)
        return passes & ~expected & (np.abs(z) > NEAR)

    def _mixed(self, chances: _Chances) -> Array:
        return (
            (1 - self.rates.sum()) * chances.right + self.rates @ chances.wrong + chances.stand_in
        )

    def _nats(self, fits: Fits, numbers: Array, weights: Array) -> float:
        return float(weights @ np.log(self._mixed(self._chances(self._belief(fits), numbers))))

    def _number(self, heights: Array) -> Array:
        """Labels that are never negative are not expected to be."""
        numbers = self.scales.backward(heights, self.scale)
        never_negative = min(self.scales.origin, self.scales.lowest) >= 0
        return np.maximum(numbers, 0) if never_negative else numbers

    def _expected(self, belief: _Belief) -> Array:
        return np.where(belief.spike > 0.5, self.scales.spike, self._number(belief.mean))

    def _slips(self, belief: _Belief, numbers: Array) -> tuple[Array, Array]:
        """The slip whose repair brings each value into range, and its share of the explanations."""
        chances = self._chances(belief, numbers)
        odds = np.zeros((len(slips.SLIPS), len(numbers)))
        odds[0] = chances.wrong.mean(axis=0)
        far = np.flatnonzero(~chances.near & (numbers != 0))
        there = _Belief(*(part[far] for part in belief))
        for slip in range(slips.FIRST_FACTOR, len(odds)):
            factor = slips.FACTORS[slip]
            repaired = self._chances(there, numbers[far] * factor)
            fitting = np.abs(repaired.z) < 1.5 * NEAR
            odds[slip, far] = 0.1 * abs(factor) * repaired.right * fitting
        odds[slips.STAND_IN] = self.scales.stands_in(numbers) & ~chances.near
        slip = odds.argmax(axis=0)
        return slip, np.where(slip >= slips.FIRST_FACTOR, odds.max(axis=0) / odds.sum(axis=0), 1)


def _views(fits: Fits, scale: int) -> Array:
    """Each regression's fit of the values other than the spike."""
    return fits.views[:, :, scale].astype(float) / np.clip(1 - fits.views[:, :, -1], 0.15, 1)


def _spike_fit(fits: Fits) -> Array:
    return np.clip(fits.views[:, :, -1], -0.2, 1.2).mean(axis=1, dtype=float)


def _spike_stands_in(fits: Fits, target: "NumberTarget", weights: Array) -> bool:
    """Whether the spike lies far from all other values, and the features do not predict it."""
    scales = target.scales
    if not scales.spike_is_apart or scales.spike_share > MOST_STAND_INS:
        return False
    moments = np.cov(_spike_fit(fits), target.encoded == scales.spike, aweights=weights, ddof=0)
    least = max(PREDICTED, 2 / np.sqrt(weights.sum()))
    return bool(moments[0, 1] <= least * np.sqrt(moments[0, 0] * moments[1, 1]))


def _calibration(fit: Array, happened: Array, weights: Array) -> Array:
    """The mean fit and the frequency in each of a few bins."""
    bins = np.searchsorted([0.05, 0.15, 0.35, 0.65, 0.85, 0.95], fit)
    sizes, fits, counts = (np.bincount(bins, weights * values) for values in (1, fit, happened))
    used = sizes > 0
    return np.array([fits[used] / sizes[used], (counts[used] + 0.5) / (sizes[used] + 1)])


def _stacked(views: Array, stacking: Array) -> Array:
    return views @ stacking[:-1] + stacking[-1]


def _stack(views: Array, heights: Array, weights: Array) -> Array:
    """Weights of the regressions, and an intercept. A negative one could undo the leave-one-out."""
    shares = (weights + 1e-300) / (weights + 1e-300).sum()
    centres, centre = shares @ views, shares @ heights
    centred = views - centres
    gram = (centred.T * shares) @ centred
    root = np.linalg.cholesky(gram + (1e-7 * np.trace(gram) + 1e-12) * np.eye(len(gram)))
    moments = centred.T @ (shares * (heights - centre))
    found = nnls(root.T, np.linalg.solve(root, moments), maxiter=1000)[0]
    return np.append(found, centre - centres @ found)
