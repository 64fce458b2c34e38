"""Tell a leak from an honest, decisive column, by auditing a sample without it.

An honest column contradicts the wrong labels, so the first audit has flagged them, and the other
columns find no more. A leak agrees with them, so they are still there to be found.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from labelaudit.auditing.table_fit import TableFit
from labelaudit.core.rows import Array, Block
from labelaudit.detection.verdict import CONVINCING, FAIR, STRONG
from labelaudit.encoding.roles.text import TextEncoder
from labelaudit.encoding.vouching.impurity import Impurity
from labelaudit.encoding.vouching.plain_cases import may_mark_batch
from labelaudit.encoding.vouching.profile import Profile
from labelaudit.encoding.vouching.suspects import Tier, find_tiers
from labelaudit.estimators.auditor import RateReductionAuditor

TRIAL_ROWS = 6000
TERM_ROWS = 1000
# From this impurity down, a check may rest on a tier alone.
DECISIVE = 0.1
# A column matters from this importance. So few, which explain so much, are too perfect.
MATTERS, FEW, PERFECT = 0.08, 3, 0.8
# A leak hides at least this share of the rows, which are so many times as suspicious without it.
LEAST_HIDDEN, PLAINER = 0.002, 8
HINT = 1.0  # nats
# A trial gives chance a second go, with worse columns. So it takes more to overrule a measurement.
OVERRULING = 2 * CONVINCING


@dataclass(frozen=True)
class Trials:
    fit: TableFit
    positions: Array  # of the rows in the profiles
    tried: Array  # which of those to audit
    profiles: Sequence[Profile]
    keys: Mapping[str, float]

    def run(self) -> tuple[list[str], tuple[str, ...]]:
        """The columns that leak; and those that decide the check, though they were not cleared."""
        spans = self.fit.encoded.encoder.spans()
        profiles = [profile for profile in self.profiles if profile.column.name in spans]
        keys = {name: impurity for name, impurity in self.keys.items() if name in spans}
        tiers = find_tiers(profiles, self._text_impurities(), keys)
        tiers = tiers or self._too_perfect(profiles)
        flagged = self.fit.auditor.flagged_[self.positions[self.tried]]
        excuses = self._excuses(profiles, flagged)
        leaks: list[str] = []
        removed: list[str] = []
        reach = 0.0  # of the columns outside the first tier
        for tier in tiers:
            removed = [*removed, *tier.names]
            trial = self._without(removed, flagged)
            if trial is None or not trial.checkable_:
                break
            reach = max(reach, trial.reach_)
            if self._can_convict(trial, tier) and self._shows_leak(trial, flagged, tier.graded):
                leaks, flagged = removed, flagged | trial.flagged_
        made = self._looking_made(tiers[0]) if tiers and not leaks else []
        if not made:
            return [*leaks, *excuses], ()
        # If they have caught nothing, they add only a certainty that may be false.
        if reach >= FAIR and self.fit.auditor.finding_ != "wrong labels":
            return [*made, *excuses], ()
        return excuses, () if reach >= STRONG else tuple(tiers[0].names)

    def _too_perfect(self, profiles: Sequence[Profile]) -> list[Tier]:
        """A few columns that give the labels between them, as two dates can by their distance."""
        auditor, names = self.fit.auditor, {profile.column.name for profile in profiles}
        few = [name for name, share in self.fit.importance.items() if share > MATTERS]
        if auditor.kind == "class":
            perfect = auditor.explained_bits_ > PERFECT * auditor.label_bits_
        else:  # their bits have no upper limit to compare with
            perfect = auditor.reach_ > PERFECT
        enough = sum(self.fit.importance[name] for name in few) > PERFECT
        if (
            perfect
            and enough
            and len(few) <= FEW
            and names >= set(few)
            and auditor.finding_ != "wrong labels"
        ):
            return [Tier(few, 1.0, graded=True)]
        return []

    def _excuses(self, profiles: Sequence[Profile], flagged: Array) -> list[str]:
        """Dates, people and sources, if they only mark a batch in which the labels went wrong."""
        names = [
            profile.column.name
            for profile in profiles
            if may_mark_batch(profile.column)
            and self.fit.importance[profile.column.name] > MATTERS / 2
        ]
        trial = self._without(names, flagged) if names else None
        # Such a column is seldom a loss, so a hint of evidence will do.
        if trial is None or not trial.evidence_ > HINT:
            return []
        return names if self._was_hidden(trial, flagged) else []

    def _can_convict(self, trial: RateReductionAuditor, tier: Tier) -> bool:
        """Without their best predictor, right numbers scatter in lumps that pass for mistakes.

        So it takes a strong check to drop a column that follows them only roughly.
        """
        jointly = tier.graded and len(tier.names) > 1
        is_rough = trial.kind == "number" and tier.impurity > DECISIVE and not jointly
        return not is_rough or trial.reach_ >= STRONG

    def _shows_leak(self, trial: RateReductionAuditor, flagged: Array, graded: bool) -> bool:
        if trial.finding_ != "wrong labels" or not self._was_hidden(trial, flagged):
            return False
        if not graded:
            return True
        # A measurement that caught most of what the others see is honest: the rest is their error.
        doubts = trial.suspicion_ * trial.flagged_
        return trial.evidence_ >= OVERRULING and doubts[~flagged].sum() > doubts[flagged].sum()

    def _was_hidden(self, trial: RateReductionAuditor, flagged: Array) -> bool:
        """Without a good column, some right rows look doubtful. A leak hides plain errors."""
        before = self.fit.auditor.suspicion_[self.positions[self.tried]]
        hidden = trial.flagged_ & ~flagged & (trial.suspicion_ > PLAINER * np.maximum(before, 0.05))
        enough = hidden.sum() >= max(3, LEAST_HIDDEN * len(hidden))
        return bool(enough) and not trial.model_.verdict.by_exceptions

    def _looking_made(self, tier: Tier) -> list[str]:
        """Measurements that lie in clusters apart are taken as honest, however decisive."""
        measured = {
            p.column.name
            for p in self.profiles
            if p.numbers is not None and p.has_many_values and p.by_form > DECISIVE and not p.is_cut
        }
        return [name for name in tier.names if name not in measured and tier.impurity <= DECISIVE]

    def _text_impurities(self) -> dict[str, Impurity]:
        names = {profile.column.name for profile in self.profiles}
        parts = self.fit.encoded.encoder.parts
        spans = {p.encoder.name: p.span for p in parts if isinstance(p.encoder, TextEncoder)}
        if not names & spans.keys():
            return {}
        codes = self.profiles[0].codes
        # The last class is among them, so that all impurities have one length.
        rows = np.union1d(np.arange(0, len(codes), 1 + len(codes) // TERM_ROWS), [codes.argmax()])
        measure = partial(_of_terms, {n: spans[n] for n in spans if n in names}, codes[rows])
        return self.fit.encoded.rows.on_sample(self.positions[rows], measure)

    def _without(self, names: list[str], flagged: Array) -> Any:
        """An audit of the rows that are not `flagged`. None if nothing is left to audit with."""
        fit, positions = self.fit, self.positions[self.tried]
        kept = np.ones(fit.encoded.rows.shape[1], bool)
        for name in names:
            kept[fit.encoded.encoder.spans()[name]] = False
        target, weights = fit.auditor.target_[positions], (~flagged).astype(float)
        if fit.options["sample_weight"] is not None:
            weights *= fit.options["sample_weight"][positions]
        sizes = target.as_classes()[weights > 0].counts()
        if not kept.any() or not 2 <= np.count_nonzero(sizes) <= sizes.sum() / 2:
            return None
        groups = None if fit.options["groups"] is None else fit.options["groups"][positions]
        for profile in self.profiles:
            if groups is None and profile.column.name in self.keys.keys() & names:
                groups = np.where(profile.filled, profile.cells, np.nan)[self.tried]
        auditor = clone(fit.auditor)
        if not isinstance(auditor.embeddings, str):
            places = [(np.cumsum(kept) - 1)[block][kept[block]] for block in auditor.embeddings]
            auditor.set_params(embeddings=[slice(at[0], at[-1] + 1) for at in places if len(at)])
        X = fit.encoded.rows.on_sample(positions, partial(_columns, np.flatnonzero(kept)))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # given once already
            return auditor.fit(X, target, sample_weight=weights, groups=groups)


def _of_terms(spans: dict[str, slice], codes: Array, block: Block) -> dict[str, Impurity]:
    return {name: Impurity.of_terms(block[:, span], codes) for name, span in spans.items()}


def _columns(kept: Array, block: Block) -> Block:
    return block[:, kept]
