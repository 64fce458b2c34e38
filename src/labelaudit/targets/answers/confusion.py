"""Each annotator's noise, and from it the true class of each item.

This is Dawid and Skene's model with a prior for each item. An annotator's confusion matrix is
shrunk toward their own error rate and habits, and those toward the pool's. Every count leaves out
the answer that it judges (collapsed variational Bayes), so no answer vouches for its annotator.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from labelaudit.core.records import Array
from labelaudit.core.threads import parallel_map
from labelaudit.targets.answers.votes import Votes

# The fit starts from this error rate for everyone. From too little noise it would never leave.
FIRST_RATE = 0.2
SWEEPS = 4
# Pseudo-counts that pull each estimate toward the one above it.
POOL_ANSWERS = 15.0  # the pool's rate, toward `FIRST_RATE`
CLASS_ANSWERS = 1000.0  # a class's rate, toward the pool's
DIRECTION_ERRORS = 30.0  # where a class's errors go, toward anywhere alike
RATE_ANSWERS = 6.0  # an annotator's rate, toward the pool's
HABIT_ERRORS = 2.0  # how often they err toward a class, toward how often others do
ROW_ANSWERS = 20.0  # a row of their confusion matrix, toward what rate and habits give
MIX_ANSWERS = (15.0, 1000.0)  # the classes of their items, toward those of all; found in this range
# People err on the same hard items, which the model takes for evidence. So even noise keeps this
# share of each answer's log likelihood.
HEDGE = 0.2
# For the same reason, the final log odds are scaled down by this.
TEMPER = 0.65


@dataclass(frozen=True)
class Confusions:
    """What the answers say about the annotators, given the (items, k) `belief` about the items."""

    votes: Votes
    belief: Array
    counts: Array  # (pairs, k): the true classes behind each annotator's answers of each class
    totals: Array  # (annotators, k): the true classes of their items
    errors: Array  # (annotators,)
    rate: float  # of the pool
    class_odds: Array  # (k,): a factor on the odds of an error
    directions: Array  # [true, given]: where the pool's errors go
    habits: Array  # (2, pairs): the errors toward that class, as seen and as expected
    scales: Array  # (annotators, k): what the habits add up to, for each true class

    @classmethod
    def count(cls, votes: Votes, belief: Array) -> "Confusions":
        _, annotators, given = votes.pairs
        k, pairs = votes.n_classes, np.arange(len(given))
        counts = votes.by_pair @ belief
        wrong = counts.copy()
        wrong[pairs, given] = 0
        totals, lost = (_add_up(annotators, c, votes.n_annotators) for c in (counts, wrong))
        pooled = _add_up(given, wrong, k).T
        rate = (lost.sum() + POOL_ANSWERS * FIRST_RATE) / (totals.sum() + POOL_ANSWERS)
        rates = (lost.sum(axis=0) + CLASS_ANSWERS * rate) / (totals.sum(axis=0) + CLASS_ANSWERS)
        directions = pooled + DIRECTION_ERRORS / (k - 1)
        np.fill_diagonal(directions, 0)
        directions /= directions.sum(axis=1, keepdims=True)
        seen, expected = np.full(lost.shape, HABIT_ERRORS, np.float32), lost @ directions
        seen[annotators, given] += wrong.sum(axis=1)
        expected += HABIT_ERRORS
        return cls(
            votes=votes,
            belief=belief,
            counts=counts,
            totals=totals,
            errors=lost.sum(axis=1),
            rate=float(rate),
            class_odds=rates / (1 - rates) * (1 - rate) / rate,
            directions=directions,
            habits=np.array([seen[annotators, given], expected[annotators, given]]),
            scales=(seen / expected) @ directions.T,
        )

    @cached_property
    def shares(self) -> Array:
        """Of the true classes."""
        totals = self.totals.sum(axis=0) + 1
        return totals / totals.sum()

    @cached_property
    def mix_answers(self) -> float:
        """The more the annotators' items differ in class, the fewer: a Dirichlet's moments."""
        sizes = self.sizes
        expected = (sizes[:, None] * self.shares)[sizes > 0]
        chi_square = ((self.totals[sizes > 0] - expected) ** 2 / expected).sum()
        excess = chi_square / (len(self.shares) - 1) - len(expected) + 1
        correlation = max(excess / max(sizes.sum() - len(expected), 1), 1e-9)
        return float(np.clip(1 / correlation - 1, *MIX_ANSWERS))

    @cached_property
    def sizes(self) -> Array:
        return self.totals.sum(axis=1)

    def matrix(self) -> Array:
        """T[true, given] of the pool."""
        odds = self.class_odds * self.rate / (1 - self.rate)
        return (np.eye(len(odds)) + odds[:, None] * self.directions) / (1 + odds[:, None])

    def likelihoods(self, span: slice) -> tuple[Array, Array]:
        """For each answer and true class: the answer's chance, and the lift for who gave it.

        The lift lets a rule speak only of one class, and a batch hold mostly one.
        """
        votes, k = self.votes, self.votes.n_classes
        who, given, pair = votes.annotators[span], votes.codes[span], votes.pairs[0][span]
        weights, at = votes.weights[span], np.arange(len(who)) * k + given
        own = self.belief.take(votes.items[span], axis=0) * weights[:, None]
        own_error = weights - own.take(at)
        others = self.sizes.take(who) - weights
        rate = self.errors.take(who) - own_error + RATE_ANSWERS * self.rate
        rate = np.clip(rate / (others + RATE_ANSWERS), 1e-6, 0.999)

        odds = (rate / (1 - rate))[:, None] * self.class_odds
        seen, expected = self.habits.take(pair, axis=1)
        toward = self.directions.T.take(given, axis=0)
        scales = self.scales.take(who, axis=0) - toward * (own_error / expected)[:, None]
        usual = odds * toward * ((seen - own_error) / expected)[:, None] / scales
        usual.put(at, 1)
        usual /= 1 + odds

        totals = np.maximum(self.totals.take(who, axis=0) - own, 0)
        chance = np.maximum(self.counts.take(pair, axis=0) - own, 0) + ROW_ANSWERS * usual
        chance /= totals + ROW_ANSWERS
        return chance, totals / self.shares + self.mix_answers

    def evidence(self) -> Array:
        """(items, k): the log likelihood of each item's answers."""
        votes = self.votes
        found = np.empty_like(self.belief)

        def add(batch: tuple[slice, slice, sparse.csr_array]) -> None:
            span, items, by_item = batch
            chance, lift = self.likelihoods(span)
            # An item's annotators were all given it for the same reason, which counts once.
            lifts = by_item @ np.log(lift) / np.maximum(votes.sizes[items, None], 1)
            found[items] = by_item @ np.log(chance) + lifts

        parallel_map(add, votes.batches)
        return (1 - HEDGE) * found + even_evidence(votes, self.rate) * np.float32(HEDGE)


def even_evidence(votes: Votes, rate: float = FIRST_RATE) -> Array:
    """The log likelihood of each item's answers, if all annotators err alike and anywhere."""
    weight = np.log((1 - rate) * (votes.n_classes - 1) / rate)
    return votes.by_item.toarray() * np.float32(max(weight, 0.1))


def fit_confusions(votes: Votes, log_prior: Array | None, known: Array) -> Confusions:
    """`known` holds the class of each item that a person has verified, and else -1.

    Without a `log_prior` from features, every item has the shares of the classes.
    """
    evidence, shares = even_evidence(votes), np.ones(votes.n_classes, np.float32)
    for sweep in range(SWEEPS + 1):
        logits = evidence + (np.log(shares) if log_prior is None else log_prior)
        belief = normalised(logits if sweep < SWEEPS else TEMPER * logits)
        verified = np.flatnonzero(known >= 0)
        belief[verified] = 0
        belief[verified, known[verified]] = 1
        found = Confusions.count(votes, belief)
        if sweep < SWEEPS:
            evidence, shares = found.evidence(), found.shares
    return found


def first_consensus(votes: Votes) -> Array:
    """Each item's likeliest answer from the answers alone, or -1 if it has none."""
    counts = votes.by_item.toarray()
    contested = np.flatnonzero(votes.contested)
    if len(contested):
        # A vote weighs the log odds that the annotator's answers are shared by the others.
        others = votes.sizes[votes.items] - 1
        alike = (counts[votes.items, votes.codes] - votes.weights) / np.maximum(others, 1)
        agreed, compared = (votes.per_annotator(v * (others > 0)) for v in (alike.clip(0, 1), 1))
        pool = (agreed.sum() + 1) / (compared.sum() + 2)
        share = (agreed + RATE_ANSWERS * pool) / (compared + RATE_ANSWERS)
        weights = np.maximum(np.log(share / (1 - share) * (votes.n_classes - 1)), 0) + share
        cells = (votes.weights * weights[votes.annotators], (votes.items, votes.codes))
        counts = sparse.coo_array(cells, counts.shape).toarray()
    return np.where(votes.sizes > 0, counts.argmax(axis=1), -1).astype(np.int32)


def normalised(logits: Array) -> Array:
    """The softmax of each row, with a floor that keeps away from slow subnormal numbers."""
    by_class = np.ascontiguousarray(logits.T)  # numpy reduces short rows slowly
    by_class = np.exp(np.maximum(by_class - by_class.max(axis=0), -40))
    return np.ascontiguousarray((by_class / by_class.sum(axis=0)).T)


def _add_up(groups: Array, values: Array, n_groups: int) -> Array:
    cells = (np.ones(len(groups), values.dtype), groups, np.arange(len(groups) + 1))
    return sparse.csc_array(cells, (n_groups, len(groups))) @ values
