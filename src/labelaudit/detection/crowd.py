"""From a fit to the items and their answers: a consensus, and findings for every answer."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import entr, expit

from labelaudit.core.records import Array
from labelaudit.core.sorting import stable_order
from labelaudit.detection import verdict
from labelaudit.detection.findings import LIKELY_WRONG, Findings
from labelaudit.detection.model import ClassModel
from labelaudit.targets.answers.confusion import Confusions, fit_confusions
from labelaudit.targets.answers.layout import Answers
from labelaudit.targets.answers.profiles import Profiles
from labelaudit.targets.classes.class_target import MISSING

# An answer is worth a look from this suspicion.
WORTH_A_LOOK = 0.35
# Where the features alone are not convinced of wrong labels, so many nats saved by knowing who
# answered are: one careless annotator among many hardly shows in the pool.
ANNOTATORS_DIFFER = 10.0


@dataclass(frozen=True)
class Crowd:
    answers: Answers
    fit: Confusions
    model: ClassModel  # of the items
    of_items: Findings
    open: Array  # for each row: whether its answers may be flagged

    @classmethod
    def weigh(
        cls, answers: Answers, model: ClassModel, of_items: Findings, trusted: Array
    ) -> "Crowd":
        fit = fit_confusions(answers.votes, model.priors, answers.known)
        return cls(answers, fit, replace(model, priors=None), of_items, ~trusted)

    @property
    def has_features(self) -> bool:
        return self.model.verdict.finding != "cannot check"

    @cached_property
    def profiles(self) -> Profiles:
        return Profiles(self.fit)

    @cached_property
    def compared(self) -> Array:
        """Whether each item has something besides its features to check an answer against."""
        votes = self.fit.votes
        return (votes.sizes > 1) | votes.contested | (self.answers.known != MISSING)

    @cached_property
    def checked(self) -> Array:
        """Whether each answer could be checked at all."""
        rules, answers = self.model.rules, self.answers
        by_features = (rules.checked & ~rules.too_rare)[answers.given.codes]
        return by_features | self.compared[answers.items]

    @cached_property
    def convinced(self) -> bool:
        """Whether some answers are wrong. Of two that differ, one is."""
        if self.fit.votes.contested.any() or self.model.verdict.finding == "wrong labels":
            return True
        return self.has_features and self.profiles.nats_of_differences() > ANNOTATORS_DIFFER

    @cached_property
    def finding(self) -> verdict.Finding:
        if self.convinced and self.flagged.any():
            return "wrong labels"
        # A few items that were answered twice do not vouch for the rest.
        return "no evidence" if self.has_features or self.checked.mean() > 0.5 else "cannot check"

    @cached_property
    def best(self) -> Array:
        return self.fit.belief.argmax(axis=1).astype(np.int32)

    @cached_property
    def log_odds(self) -> Array:
        """That each answer is wrong."""
        answers, belief = self.answers, self.fit.belief
        right = belief[answers.items, answers.given.codes]
        # One less the largest probability would round to 0, and the ranking would lose its tail.
        best, rest = self.best, belief.copy()
        rest[np.arange(len(best)), best] = 0
        agrees = best[answers.items] == answers.given.codes
        wrong = np.where(agrees, rest.sum(axis=1)[answers.items], 1 - right)
        log_odds = np.log(wrong + 1e-30) - np.log(right + 1e-30)
        too_rare = self.model.rules.too_rare[answers.given.codes] & ~self.checked
        return np.where(self.open[answers.rows] & ~too_rare, log_odds, -np.inf)

    @cached_property
    def suspicion(self) -> Array:
        return expit(self.log_odds.astype(float))

    @cached_property
    def flagged(self) -> Array:
        answers = self.answers
        flagged = self.checked & (self.suspicion > WORTH_A_LOOK) & self.convinced
        # Where answers differ, the others bring the item to review, all with one suggestion.
        leads = self.best[answers.items] == answers.given.codes
        flagged &= ~(leads & self.fit.votes.contested[answers.items])
        # An item's only answer is checked as any label is, so its queue is at least that long.
        alone = np.flatnonzero(self.checked & ~self.compared[answers.items])
        if n_flagged := np.count_nonzero(self.of_items.flagged[answers.items[alone]]):
            flagged[alone] |= self.log_odds[alone] >= np.sort(self.log_odds[alone])[-n_flagged]
        return flagged & self.open[answers.rows]

    @cached_property
    def likely_wrong(self) -> Array:
        return self.flagged & (self.suspicion > LIKELY_WRONG) & self.convinced

    @cached_property
    def consensus(self) -> Array:
        """Each item's likeliest class. Only a flag overrules an answer that nobody disputes."""
        answers, best = self.answers, self.best.copy()
        votes = self.fit.votes
        undisputed = ~votes.contested & (answers.known == MISSING)
        undisputed[answers.items[self.flagged & self.convinced]] = False
        kept = undisputed[votes.items]
        best[votes.items[kept]] = votes.codes[kept]
        nothing_known = (votes.sizes == 0) & (answers.known == MISSING) & (not self.has_features)
        return np.where(nothing_known, MISSING, best)

    @cached_property
    def shown(self) -> Array:
        """The answer that stands for each row, which is its most suspicious one; -1 for none."""
        rows, shown = self.answers.rows, np.full(len(self.open), -1)
        several = (np.diff(rows) == 0).any()
        order = np.lexsort((self.log_odds, self.flagged, rows)) if several else np.arange(len(rows))
        last = order[np.diff(rows, append=-1) != 0]
        shown[rows[last]] = last
        return shown

    def typical_rows(self) -> Array:
        """A row of each item: one that holds its consensus, if any does."""
        answers, rows = self.answers, self.answers.first_rows.copy()
        agrees = answers.given.codes == self.consensus[answers.items]
        rows[answers.items[agrees]] = answers.rows[agrees]
        return rows

    def of_rows(self, per_answer: Array, blank: float) -> Array:
        return np.append(per_answer, np.array(blank, per_answer.dtype))[self.shown]

    def alternatives(self, items: Array, codes: Array) -> Array:
        """Each item's likeliest class other than the one in `codes`."""
        belief = self.fit.belief.copy()
        best = self.best
        belief[np.arange(len(best)), best] = -1
        return np.where(best[items] == codes, belief.argmax(axis=1)[items], best[items])

    def findings(self) -> Findings:
        """For the rows of the input."""
        items, codes = self.answers.item_of_row, self.of_rows(self.answers.given.codes, MISSING)
        flagged, alternatives = self.of_rows(self.flagged, False), self.alternatives(items, codes)
        suggested = np.where(flagged | (codes == MISSING), alternatives, codes)
        return Findings(
            suspicion=self.of_rows(self.suspicion, 0),
            flagged=flagged,
            likely_wrong=self.of_rows(self.likely_wrong, False),
            ranking=stable_order(-self.of_rows(self.log_odds, -np.inf)),
            suggested_labels=suggested,
            alternative_labels=alternatives,
            confidence=self.fit.belief[items, suggested],
            gains=self.of_items.gains[items],
            novelty=self.of_items.novelty[items],
            outliers=self.of_items.outliers[items],
        )

    def model_of_answers(self) -> ClassModel:
        """The items' model, with the verdict and the noise of their answers."""
        found = self.model.verdict
        nats = max(found.nats, verdict.CONVINCING) if self.convinced else found.nats
        reach = self.profiles.reach() if self.compared.any() else found.reach
        reach = 0.0 if self.finding == "cannot check" else reach
        found = replace(found, finding=self.finding, nats=nats, reach=reach)
        rules = self.model.rules
        if self.compared.any():
            checked = self.classes_checked()
            rules = replace(rules, checked=checked, too_rare=rules.too_rare & ~checked)
        return replace(self.model, verdict=found, rules=rules, noise_matrix=self.fit.matrix())

    def classes_checked(self) -> Array:
        """Whether most answers of each class could be checked."""
        given = self.answers.given
        return 2 * given[self.checked].counts() > given.counts()

    def annotator_table(self) -> pd.DataFrame:
        who = self.answers.annotators
        # Errors that a review has corrected still count, though none may be left to find.
        finding = "wrong labels" if self.convinced else self.finding
        table = self.profiles.table(who, self.answers.given.names, finding)
        numbers = np.where(who.labelled, who.codes, who.n_classes)
        for at, (name, counted) in enumerate({"answers": None, "flagged": self.flagged}.items(), 1):
            counts = np.bincount(numbers, counted, who.n_classes + 1).astype(np.int64)
            table.insert(at, name, counts[: len(table)])
        table = table[table["answers"] > 0]
        return table.sort_values("high", kind="stable", ignore_index=True)

    def item_table(self) -> pd.DataFrame:
        """`next_answer` is the bits that one more answer from the pool would tell of the class."""
        answers, belief, noise = self.answers, self.fit.belief, self.fit.matrix()
        items, consensus = np.arange(answers.n_items), self.consensus
        bits = (entr(belief @ noise).sum(axis=1) - belief @ entr(noise).sum(axis=1)) / np.log(2)
        checked = self.compared | (self.finding != "cannot check")
        checked &= consensus != MISSING
        agreeing = answers.given.codes == consensus[answers.items]
        names = answers.item_names
        return pd.DataFrame(
            {
                **({} if names is None else {"item": names.show(names.codes)}),
                "position": answers.first_rows,
                "label": answers.given.show(consensus),
                "confidence": np.where(checked, belief[items, consensus], np.nan),
                "answers": np.bincount(answers.items, minlength=len(items)),
                "agreeing": np.bincount(answers.items[agreeing], minlength=len(items)),
                "next_answer": np.maximum(bits, 0),
            }
        )
