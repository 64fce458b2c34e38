"""How likely each tag is to apply, and how tags go missing or are added.

One logistic calibration serves all (row, tag) cells. A tag that applies is left off at one rate,
and one that does not is given at another.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import expit, logit

from labelaudit.core.records import Array
from labelaudit.targets.regressed import Fits
from labelaudit.targets.tags.cell_model import CellModel, soft_logit
from labelaudit.targets.tags.company import Company
from labelaudit.targets.tags.swaps import NO_TAG, Swaps
from labelaudit.targets.target import TOO_RARE, Assessment

if TYPE_CHECKING:
    from labelaudit.targets.tags.tag_target import TagTarget

# Besides a row's own tags, so many of the likeliest others are looked at.
SHORTLIST = 12
# A suggestion changes at most so many tags. Each change alters what the others look like.
MOST_CHANGES = 4
# The first terms of a calibration may have either sign.
N_FREE = 4


@dataclass(frozen=True)
class TagDoubts(Assessment):
    changes: Array  # (n, m) tags to switch, surest first, then `NO_TAG`
    chances: Array  # that each of them applies, going by the features and the other tags


class _Own(NamedTuple):
    """The labels and weights with which rows are in the `Company`."""

    Y: Array
    weights: Array


class _Cells(NamedTuple):
    tags: Array  # (n, m)
    given: Array
    terms: Array  # (terms, n, m)


@dataclass(frozen=True)
class TagNoise:
    shares: Array  # of the rows that have each tag
    variances: Array  # of each tag's residuals
    judged: Array  # for each tag: it is not too rare
    width: int  # of the shortlist
    needs_tag: bool  # every row has one, so no suggestion may be empty
    company: Company
    own: _Own
    model: CellModel  # with the other tags as evidence
    alone: CellModel  # from the features alone
    swaps: Swaps | None
    bar = float(logit(0.2))

    @classmethod
    def fit(cls, fits: Fits, target: "TagTarget", weights: Array, trust: Array) -> "TagNoise":
        Y = _indicators(target)
        residuals, own = Y - _mean_fit(fits), _Own(Y, weights * trust)
        shares = weights / weights.sum()
        noise = cls(
            shares=(weights @ Y + 0.5) / (weights.sum() + 1),
            variances=shares @ np.square(residuals) + 1 / weights.sum(),
            judged=Y.sum(axis=0) > TOO_RARE,
            width=min(Y.shape[1], int(Y.sum(axis=1).max()) + SHORTLIST),
            needs_tag=bool(Y[target.labelled].any(axis=1).all()),
            company=Company.fit(Y, residuals, own.weights),
            own=own,
            model=CellModel.blank(N_FREE),
            alone=CellModel.blank(2),
            swaps=Swaps.fit(fits.views, Y, weights),
        )
        cells = noise._cells(fits, Y, own)
        weights = weights[:, None] * noise.judged[cells.tags]
        return replace(
            noise,
            model=noise.model.fitted(cells.terms, cells.given, weights),
            alone=noise.alone.fitted(_of_features(cells.terms), cells.given, weights),
        )

    @property
    def rates(self) -> Array:
        return self.model.rates

    def assess(self, fits: Fits, target: "TagTarget") -> TagDoubts:
        return self._assess(fits, target, None)

    def assess_own(self, fits: Fits, target: "TagTarget") -> TagDoubts:
        return self._assess(fits, target, self.own)

    def preference(self, fits: Fits, target: "TagTarget") -> Array:
        return self._odds(self._cells(fits, _indicators(target), self.own))[1].max(axis=1)

    def evidence(self, fits: Fits, target: "TagTarget", weights: Array) -> float:
        cells = self._cells(fits, self.own.Y, self.own)
        weights = weights[:, None] * self.judged[cells.tags]
        nats = self.model.evidence(cells.terms, cells.given, weights)
        return max(nats, self.swaps.nats) if self.swaps else nats

    def predict(self, fits: Fits) -> Array:
        n, _, k = fits.views.shape
        return self._chances(fits, np.broadcast_to(np.arange(k), (n, k)))

    def _assess(self, fits: Fits, target: "TagTarget", own: _Own | None) -> TagDoubts:
        Y, n = _indicators(target), len(target)
        cells = self._cells(fits, Y, own)
        odds, against = self._odds(cells)
        total = np.exp(odds).sum(axis=1) + 1e-300
        alone = self.alone.chances(_of_features(cells.terms), cells.given)
        by_share = np.where(cells.given, self.shares[cells.tags], 1 - self.shares[cells.tags])
        # A row without a label may be given as many tags as the fullest one has.
        most = max(MOST_CHANGES, self.width - SHORTLIST, min(self.width, SHORTLIST))
        found = TagDoubts(
            log_odds=np.log(total),
            preference=against.max(axis=1),
            explained=(np.log(alone / by_share) * self.judged[cells.tags]).sum(axis=1),
            confidence=np.exp(odds.max(axis=1)) / (1 + total),
            alternative=target.encoded,
            changes=np.full((n, most), NO_TAG, np.int16),
            chances=np.zeros((n, MOST_CHANGES), np.float32),
        )
        self._choose_changes(found, fits, Y, own, cells)
        if self.swaps:
            self._swap(found, fits, *self.swaps.assess(fits.views, Y, own=own is not None))
        if not (labelled := target.labelled).all():
            self._suggest(found, fits, np.flatnonzero(~labelled))
        return replace(found, alternative=target.switched(found.changes))

    def _choose_changes(
        self, found: TagDoubts, fits: Fits, Y: Array, own: _Own | None, cells: _Cells
    ) -> None:
        """Switch the worst tag of each row, then any other that still looks more wrong than right.

        Of two tags that exclude each other, both look extra until one has gone.
        """
        rows, Y = np.arange(len(Y)), Y.copy()
        for step in range(MOST_CHANGES):
            odds, logits = self._odds(cells)[0], self.model.logits(cells.terms)
            odds[(cells.tags[:, :, None] == found.changes[rows, None, :step]).any(axis=2)] = -np.inf
            n_tags = Y[rows].sum(axis=1)
            if self.needs_tag:  # the last tag can go only if another can take its place
                last = ~(np.isfinite(odds) & ~cells.given).any(axis=1) | (step == MOST_CHANGES - 1)
                odds[cells.given & (last & (n_tags == 1))[:, None]] = -np.inf
            worst = np.arange(len(rows)), odds.argmax(axis=1)
            forced = (step == 0) | (self.needs_tag & (n_tags == 0))
            taken = odds[worst] > np.where(forced, -np.inf, 0)
            found.changes[rows[taken], step] = cells.tags[worst][taken]
            found.chances[rows[taken], step] = expit(logits[worst][taken])
            Y[rows, cells.tags[worst]] ^= True
            emptied = self.needs_tag & ~Y[rows].any(axis=1)
            rows = rows[taken & (emptied | (found.log_odds[rows] > self.bar))]
            if not len(rows):
                break
            cells = self._cells(fits[rows], Y[rows], own and _Own(own.Y[rows], own.weights[rows]))

    def _swap(
        self, found: TagDoubts, fits: Fits, rows: Array, as_classes: Assessment, tags: Array
    ) -> None:
        """Where another tag in place of the row's own is the likelier mistake, suggest that."""
        likelier = as_classes.log_odds > found.log_odds[rows]
        rows, as_classes, tags = rows[likelier], as_classes[likelier], tags[likelier]
        tags = np.where(tags[:, :1] == NO_TAG, tags[:, ::-1], tags)
        found.log_odds[rows], found.confidence[rows] = as_classes.log_odds, as_classes.confidence
        found.changes[rows] = NO_TAG
        found.changes[rows, :2], found.chances[rows, :2] = tags, self._chances(fits[rows], tags)

    def _chances(self, fits: Fits, tags: Array) -> Array:
        """That each of the (n, m) tags applies, going by the features alone."""
        return expit(self.alone.logits(np.array(self._feature_terms(fits, tags))))

    def _suggest(self, found: TagDoubts, fits: Fits, rows: Array) -> None:
        """The likely tags of rows that were not labelled."""
        chances = self.predict(fits[rows])
        best = np.argsort(-chances, axis=1, kind="stable")[:, : found.changes.shape[1]]
        likeliest = np.take_along_axis(chances, best, axis=1)
        found.changes[rows], found.chances[rows] = NO_TAG, 0
        chosen = likeliest > 0.5
        chosen[:, 0] |= self.needs_tag
        found.changes[rows, : best.shape[1]] = np.where(chosen, best, NO_TAG)
        found.chances[rows, : best.shape[1]] = likeliest[:, :MOST_CHANGES]
        found.confidence[rows] = np.maximum(chances, 1 - chances).prod(axis=1)

    def _odds(self, cells: _Cells) -> tuple[Array, Array]:
        """The log odds that each cell is wrong; and the nats against it, the tag's share aside."""
        logits, signs = self.model.logits(cells.terms).astype(float), np.where(cells.given, -1, 1)
        missing, extra = self.rates
        prior = np.where(cells.given, np.log(extra / (1 - missing)), np.log(missing / (1 - extra)))
        judged = self.judged[cells.tags]
        against = np.minimum(signs * (logits - logit(self.shares)[cells.tags]), signs * logits + 2)
        return np.where(judged, signs * logits + prior, -np.inf), against * judged

    def _cells(self, fits: Fits, Y: Array, own: _Own | None) -> _Cells:
        mean = _mean_fit(fits)
        residuals = Y - mean
        before = None if own is None else residuals if np.array_equal(own.Y, Y) else own.Y - mean
        left_out = np.zeros(0) if own is None else own.weights
        joint = mean + self.company.shifts(residuals, before, left_out)
        tags = np.broadcast_to(np.arange(Y.shape[1]), Y.shape)
        if self.width < Y.shape[1]:
            costs = np.where(Y, -np.inf, -joint)  # a row's own tags come first
            tags = np.argpartition(costs, self.width, axis=1)[:, : self.width]
        given, joint, mean = (np.take_along_axis(a, tags, axis=1) for a in (Y, joint, mean))
        others = Y.sum(axis=1, keepdims=True) - given
        ones, shares, *views = self._feature_terms(fits, tags)
        terms = [ones, shares, others == 0, np.log1p(others), *views]
        terms += [
            joint,
            soft_logit(joint),
            self.company.set_odds(Y, tags, own and own.Y, left_out),
        ]
        return _Cells(tags, given, np.array(terms, np.float32))

    def _feature_terms(self, fits: Fits, tags: Array) -> list[Array]:
        views = np.take_along_axis(fits.views, tags[:, None, :], axis=2).swapaxes(0, 1)
        shares = self.shares[tags].astype(np.float32)
        # As a discriminant would: in units of the tag's own residual variance.
        sharp = (views.mean(axis=0) - shares) / np.sqrt(self.variances, dtype=np.float32)[tags]
        return [np.ones(tags.shape, np.float32), logit(shares), *views, *soft_logit(views), sharp]


def _of_features(terms: Array) -> Array:
    """The terms that the row's other tags have no part in."""
    return np.concatenate([terms[:2], terms[N_FREE:-3]])


def _indicators(target: "TagTarget") -> Array:
    return target.matrix().astype(bool).toarray()


def _mean_fit(fits: Fits) -> Array:
    return np.clip(fits.views.mean(axis=1, dtype=np.float32), 0, 1)
