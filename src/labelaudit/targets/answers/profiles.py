"""What can be said of each annotator. These judge people, so every verdict needs evidence."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from labelaudit.core.records import Array
from labelaudit.targets.answers.confusion import RATE_ANSWERS, Confusions, normalised
from labelaudit.targets.classes.class_target import ClassTarget
from labelaudit.targets.classes.evidence import CONTRADICTS

# No verdict rests on fewer answers, or on fewer standard errors.
LEAST_ANSWERS, CLEARLY = 20, 3.0
# An annotator answers at random if they clearly have under this share of the pool's skill, and
# their confusion matrix saves fewer than so many nats.
LITTLE_SKILL, SYSTEMATIC = 0.6, 5.0
ALWAYS = 0.9
# A confusion is typical from so many answers, and this share of the true class's.
TYPICAL_ANSWERS, TYPICAL_SHARE, TYPICAL_SHOWN = 4.0, 0.2, 3
# The true classes are themselves estimated, so no interval is narrower than this share of the
# error rate on either side, times the share of the answers' worth that their doubt takes away.
MODEL_ERROR = 0.5


class Profiles:
    """Compares each answer with the belief about its item that everything else gives."""

    def __init__(self, fit: Confusions) -> None:
        votes, k = fit.votes, fit.votes.n_classes
        self.fit, self.sizes = fit, votes.per_annotator(1)
        _, annotators, given = votes.pairs
        self.usage = np.zeros((votes.n_annotators, k), np.float32)
        self.usage[annotators, given] = fit.counts.sum(axis=1)
        self.usage /= np.maximum(self.sizes, 1)[:, None]
        pool, found = fit.matrix(), np.empty((6, len(votes.codes)), np.float32)
        others_mix = (fit.totals + fit.mix_answers * fit.shares) / (
            self.sizes[:, None] + fit.mix_answers
        )
        ones = np.ones(k, np.float32)  # a product sums short rows faster than `sum`
        for span, _, _ in votes.batches:
            codes, who = votes.codes[span], votes.annotators[span]
            belief, chance = fit.belief.take(votes.items[span], axis=0), fit.likelihoods(span)[0]
            others = normalised(np.log(belief + 1e-30) - votes.weights[span, None] * np.log(chance))
            at = np.arange(len(codes)) * k + codes
            found[:2, span] = belief.take(at), others.take(at)
            for row, weights in enumerate((self.usage[who], chance), 2):
                found[row, span] = np.einsum("ij,ij->i", others, weights)
            # Were they like the pool, their own mix of classes would be that of their items.
            mixed = others * (self.usage[who] + 1e-6) / (others_mix[who] + 1e-6)
            found[4, span] = (mixed * pool.T[codes]) @ ones / (mixed @ ones)
            best = others[np.arange(len(codes)), others.argmax(axis=1)]
            found[5, span] = best * ((CONTRADICTS * others < best[:, None]) @ ones) / (k - 1)
        # For each answer: the chance that it is right; the support for it; the support for a guess
        # by this annotator; and its likelihood under their noise, and under the pool's.
        self.right, self.support, self.guessed, self.own, self.pooled = found[:5]
        self._caught = found[5]

    def reach(self) -> float:
        """The share of random mistakes that the other answers and the features would contradict."""
        return float(np.average(self._caught, weights=self.fit.votes.weights))

    def nats_of_differences(self) -> float:
        """What knowing who answered saves. Each answer is left out, so chance saves nothing."""
        return float(self.fit.votes.weights @ np.log(self.own / self.pooled))

    def accuracies(self) -> tuple[Array, Array, Array]:
        """Each annotator's chance of a right answer, and its 95% interval."""
        total, sizes = self.fit.votes.per_annotator, np.maximum(self.sizes, 1)
        right = total(self.right)
        estimate = (right + RATE_ANSWERS * (1 - self.fit.rate)) / (self.sizes + RATE_ANSWERS)
        # An answer whose truth is in doubt is worth less than one that has been marked. The share
        # is that of Fisher's information which the doubt leaves.
        doubt = total(self.right * (1 - self.right)) / (sizes * estimate * (1 - estimate))
        worth = np.clip(1 - doubt, 0.02, 1)
        seen = right / sizes
        ends = (seen * self.sizes * worth + 0.5, (1 - seen) * self.sizes * worth + 0.5)
        margin = MODEL_ERROR * (1 - worth) * np.minimum(estimate, 1 - estimate)
        low = np.minimum(betaincinv(*ends, 0.025), estimate - margin)
        return estimate, low, np.maximum(betaincinv(*ends, 0.975), estimate + margin)

    def patterns(self) -> Array:
        """ "always alike", "at random" or "" for each annotator."""
        votes, sizes = self.fit.votes, np.maximum(self.sizes, 1)
        total = votes.per_annotator
        skills = self.support - self.guessed
        usual = np.average(skills, weights=votes.weights)
        spread = np.sqrt(np.average((skills - usual) ** 2, weights=votes.weights))
        informed = usual > CLEARLY * spread / np.sqrt(sizes.sum())
        unskilled = total(skills) / sizes + CLEARLY * spread / np.sqrt(sizes) < LITTLE_SKILL * usual
        saved = total(np.log(self.own / self.usage[votes.annotators, votes.codes]))
        # In a batch of one class, or by a rule for one class, alike answers are the right ones.
        mix = self.fit.totals / sizes[:, None]
        random = informed & unskilled & (saved < SYSTEMATIC) & (mix.max(axis=1) < 2 / 3)
        favourite = self.usage.max(axis=1)
        deserved = mix[np.arange(len(mix)), self.usage.argmax(axis=1)]
        alike = (favourite >= ALWAYS) & (favourite - deserved > 0.1 + CLEARLY / 2 / np.sqrt(sizes))
        judged = self.sizes >= LEAST_ANSWERS
        judged[-1] = False  # answers without a name are nobody's
        return np.select([judged & alike, judged & random], ["always alike", "at random"], "")

    def confusions(self, names: list[str]) -> list[str]:
        """Each annotator's typical errors, as "true -> given (share of the true class)"."""
        fit = self.fit
        _, annotators, given = fit.votes.pairs
        pairs, true = np.nonzero(fit.counts >= TYPICAL_ANSWERS)
        who, counts = annotators[pairs], fit.counts[pairs, true]
        shares = counts / fit.totals[who, true]
        typical = (true != given[pairs]) & (shares >= TYPICAL_SHARE)
        typical = np.flatnonzero(typical & (self.sizes[who] >= LEAST_ANSWERS))
        found: list[list[str]] = [[] for _ in self.sizes]
        for at in typical[np.argsort(-counts[typical], kind="stable")].tolist():
            text = f"{names[true[at]]} -> {names[given[pairs[at]]]} ({shares[at]:.0%})"
            found[who[at]].append(text)
        return ["; ".join(texts[:TYPICAL_SHOWN]) for texts in found]

    def table(self, names: ClassTarget, classes: list[str], finding: str) -> pd.DataFrame:
        """A row for each annotator and for the answers without a name. `finding` is the audit's."""
        estimate, low, high = self.accuracies()
        if finding == "cannot check":
            estimate, low, high = estimate * np.nan, low * 0, high * 0 + 1
        # Without evidence of any wrong answer, nobody is said to have given one.
        convinced = finding == "wrong labels"
        numbers = np.append(np.arange(names.n_classes), [-1] * bool(self.sizes[-1])).astype(int)
        patterns = np.where(convinced, self.patterns(), "")
        columns = {
            "accuracy": estimate,
            "low": low,
            "high": high if convinced else np.ones(len(high)),
            "pattern": patterns,
            "confusions": np.where(convinced & (patterns == ""), self.confusions(classes), ""),
        }
        kept = {name: values[numbers] for name, values in columns.items()}
        return pd.DataFrame({"annotator": names.show(numbers), **kept})
