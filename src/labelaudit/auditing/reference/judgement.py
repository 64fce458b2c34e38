"""What a fit to the reference says of a table's labels, with no refit."""

from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import expit, logit

from labelaudit.auditing.copies import Copies
from labelaudit.auditing.labels import Labels
from labelaudit.auditing.reference.shared_labels import as_fitted
from labelaudit.auditing.table_fit import TableFit
from labelaudit.core.rows import Array, Block, Rows, dense, sample_of
from labelaudit.core.threads import serial_blas
from labelaudit.detection import verdict
from labelaudit.detection.checkable import SIGNIFICANCE
from labelaudit.detection.findings import ClassRules, Measures
from labelaudit.detection.new_rows import BatchRate, Mix
from labelaudit.detection.scorers.protocol import Metadata
from labelaudit.detection.verdict import CountBound, RateBound
from labelaudit.encoding.encoded_table import EncodedTable
from labelaudit.targets.classes.evidence import CONTRADICTS

SAMPLE_ROWS = 3000
# The reach is measured on at least so many mistakes, however small the batch.
MISTAKES = 200
# The check relies on a column of this importance.
RELIED_ON = 0.1
# Numbers within this share of each other are one label, since a copy's may have been rounded.
SAME_NUMBER = 0.01
# A table has lost a label that so many accused rows look like, if it has under this share as many.
LOST_ROWS, LOST_SHARE = 5, 0.25


@dataclass(frozen=True)
class Judgement:
    fit: TableFit  # to the reference
    encoded: EncodedTable
    labels: Labels
    copies: Copies

    @classmethod
    def of(cls, fit: TableFit, encoded: EncodedTable, labels: Labels) -> "Judgement":
        return cls(fit, encoded, labels, Copies.find(encoded, fit.encoded))

    @property
    def model(self) -> Any:
        return self.fit.auditor.model_

    @cached_property
    def target(self) -> Any:
        """The labels as the fit knows them."""
        return as_fitted(self.labels.target, self.fit.auditor.target_)[0]

    @cached_property
    def is_new(self) -> Array:
        """Whether each row has a label that the reference lacks."""
        return as_fitted(self.labels.target, self.fit.auditor.target_)[1]

    @cached_property
    def has_new_gap(self) -> Array:
        """Whether each row lacks a value that the check relies on, and the reference never does."""
        fit, spans = self.fit, self.fit.encoded.encoder.spans()
        main = [spans[name].start for name, share in fit.importance.items() if share >= RELIED_ON]
        gaps = partial(_gaps, np.array(main, int))
        never = ~fit.encoded.rows.collect(gaps).any(axis=0)
        return self.encoded.rows.collect(gaps)[:, never].any(axis=1) & self.target.labelled

    @cached_property
    def is_beyond(self) -> Array:
        """The rows about which the fit has learnt nothing."""
        return self.is_new | self.has_new_gap

    @cached_property
    def judged(self) -> Array:
        return self.model.rules.can_flag(self.target) & ~self.is_beyond

    @cached_property
    def as_twin(self) -> Array:
        """Whether each row repeats a row of the reference, and has its label."""
        twins = self.copies.twins
        ours, theirs = self.target.encoded, self.fit.auditor.target_.encoded[twins]
        same = (
            np.isclose(ours, theirs, SAME_NUMBER, 0) if ours.dtype.kind == "f" else ours == theirs
        )
        return same & (twins >= 0) & self.target.labelled & ~self.is_new

    @cached_property
    def measures(self) -> Measures:
        """With log odds at the reference's rate of wrong labels."""
        measures = self._by_model
        found = deepcopy(measures.assessment)
        # The fit has learnt a twin's label. Its own audit left it out, and so judges its copies.
        auditor, rows = self.fit.auditor, np.flatnonzero(self.as_twin)
        twins = self.copies.twins[rows]
        odds = logit(np.minimum(auditor.suspicion_[twins], 1 - 1e-15))
        raised = odds > found.log_odds[rows]
        rows, twins, odds = rows[raised], twins[raised], odds[raised]
        if self.target.kind != "class":
            found[rows] = auditor.findings_.doubts[twins]
        else:
            found.preference[rows] += odds - found.log_odds[rows]
            found.log_odds[rows] = odds
            found.alternative[rows] = auditor.findings_.alternative_labels[twins]
            found.confidence[rows] = np.minimum(expit(odds), auditor.confidence_[twins])
            lifts = self._lifts[found.alternative] - self._lifts[self.target.codes]
            found.log_odds[:] += lifts * self.target.labelled
        return replace(measures, assessment=found)

    @cached_property
    def batch(self) -> BatchRate:
        labels, fit = self.labels, self.fit
        log_odds = self.measures.assessment.log_odds.astype(float)
        log_odds[labels.trusted] = np.where(self._corrected, np.inf, -np.inf)[labels.trusted]
        fitted = fit.auditor.suspicion_[self.model.rules.can_flag(fit.auditor.target_) & fit.open]
        counted = self.judged & (labels.trusted | ~labels.settled)
        batch = BatchRate.weigh(log_odds[counted], fitted, self.model.verdict.nats)
        if (mix := self._mix) is None:
            return batch
        # The fit may have taken overlap for noise, so only its odds of the given labels are sound.
        given = replace(mix, probabilities=mix.probabilities @ self.model.noise_matrix)
        by_mix = given.saved_by_choice(self._lifts) * counted.sum() / len(mix.codes)
        return replace(batch, n_fitted=batch.n_fitted / mix.imbalance, by_mix=by_mix)

    @property
    def excused_by_mix(self) -> bool:
        """Whether the labels would seem wrong, had the table to have the reference's mix."""
        return self.nats < verdict.CONVINCING <= replace(self.batch, by_mix=0.0).nats

    @property
    def nats(self) -> float:
        """A wrong label that a person has found settles it."""
        return (
            max(self.batch.nats, verdict.CONVINCING) if self._corrected.any() else self.batch.nats
        )

    @cached_property
    def accused(self) -> Array:
        """The positions of the most suspicious rows, as many as it is convinced are wrong."""
        rows = np.flatnonzero(self.judged & ~self.labels.settled)
        log_odds = self.measures.assessment.log_odds[rows]
        count = round(float(expit(log_odds + self.batch.shift).sum()))
        return rows[
            np.argsort(-log_odds, kind="stable")[: count * (self.batch.nats >= verdict.CONVINCING)]
        ]

    @cached_property
    def lost(self) -> dict[int, Array]:
        """The classes or tags that the table all but lacks, and the accused rows like each."""
        target, rows = self.target, self.accused
        if target.kind == "number" or not len(rows):
            return {}
        found = self.measures.assessment
        if target.kind == "class":
            wanted = found.alternative[rows]
        else:
            tags, is_extra = target[rows].mistakes(found[rows])
            rows, wanted = rows[~is_extra], tags[~is_extra]
        counts = np.bincount(wanted, minlength=target.n_outputs)
        is_lost = (counts >= LOST_ROWS) & (target.counts() < LOST_SHARE * counts)
        return {code: rows[wanted == code] for code in np.flatnonzero(is_lost).tolist()}

    def restored(self) -> Any:
        """The `target`, with the lost labels given back."""
        encoded, of_classes = self.target.encoded.copy(), self.target.kind == "class"
        for code, rows in self.lost.items():
            changes = np.full((len(rows), 1), code)
            encoded[rows] = code if of_classes else self.target[rows].switched(changes)
        return self.target.with_encoded(encoded)

    @cached_property
    def explained_bits(self) -> float:
        """Of each label, with wrong ones at the table's own rate."""
        explained = self.measures.assessment.explained[self.judged]
        return float((explained.sum() + self.batch.saved) / max(len(explained), 1) / np.log(2))

    @property
    def is_unexplained(self) -> bool:
        """Whether the fit does clearly worse on the labels than one without features."""
        nats = self.measures.assessment.explained[self.judged]
        return bool(nats.sum() < -SIGNIFICANCE * np.linalg.norm(nats))

    def measured_reach(self) -> float:
        """The share of random mistakes in these rows that the fit contradicts."""
        positions, fitted = (
            sample_of(np.flatnonzero(self.judged), SAMPLE_ROWS),
            self.fit.auditor.target_,
        )
        if not len(positions):
            return 0.0
        rows = self.encoded.rows.select(positions)
        if (n_times := MISTAKES // len(positions)) > 1:
            block = self.encoded.rows.on_sample(positions, copy)
            again = np.arange(len(positions)).repeat(n_times)
            rows, positions = Rows([block[again]]), positions[again]
        # Among the reference's labels, as a batch may have too few to choose from.
        pool = fitted.with_encoded(np.append(self.target.encoded[positions], fitted.encoded))
        own = np.arange(len(positions))
        mistaken = Metadata.of_new_rows(pool.with_mistakes(own, np.random.default_rng(0))[own])
        with serial_blas():
            found = self.model.measure(rows, mistaken).assessment
        return float(np.mean(found.preference > np.log(CONTRADICTS)))

    def auditor(self, reach: float, *, checkable: bool, with_priors: bool = False) -> Any:
        """A copy of the reference's auditor, whose findings are those for this table."""
        target, found = self.labels.target, self.measures.assessment
        is_open = self.judged & ~self.labels.settled
        log_odds = found.log_odds + np.float32(self.batch.shift)
        # Where the reference cannot judge, a high suspicion would only accuse.
        blank = self.is_beyond | (self.fit.auditor.checkable_ and not checkable)
        found = replace(found, log_odds=np.where(blank, -np.inf, log_odds))
        nats = self.nats if checkable else 0.0
        bar = self.model.verdict.queue.warranted_bar(log_odds[is_open], nats, new_rows=True)
        rules = replace(self._rules, bar=bar, checked=self._rules.checked & checkable)
        convinced = nats >= verdict.CONVINCING
        measures = replace(self.measures, assessment=found)
        findings = rules.apply(measures, target, self.labels.trusted, convinced=convinced)
        judged = replace(
            self.model.verdict,
            finding=verdict.find(checkable, convinced, findings.flagged),
            nats=nats,
            reach=reach * checkable,
            evidence=self._bound(reach),
            n_merged=0,
            n_excused=0,
        )
        bits = max(self.explained_bits, 0.0)
        model = replace(self.model, rules=rules, verdict=judged, explained_bits=bits)
        auditor = copy(self.fit.auditor)
        if target.kind == "class":
            priors = self._priors() if with_priors and checkable else None
            matrices = {
                n: _widened(getattr(model, n), target.n_classes)
                for n in ("overlap", "noise_matrix")
            }
            model = replace(model, priors=priors, **matrices)
            auditor.classes_, auditor.class_counts_ = np.asarray(target.classes), target.counts()
            auditor.classes_checked_ = rules.checked & ~rules.too_rare
        auditor._report(model, findings, target)
        return auditor

    def _bound(self, reach: float) -> RateBound:
        """The odds of numbers and tags cover only the ways of going wrong that the reference shows.

        So their random mistakes are also counted, as in an audit without a reference.
        """
        if self.target.kind == "class" or not self.judged.any():
            return self.batch
        is_contradicted = self.measures.assessment.preference[self.judged] > np.log(CONTRADICTS)
        counted = CountBound(self.nats, reach, 1.0, is_contradicted.mean(), len(is_contradicted))
        return counted if counted.highest_rate > self.batch.highest_rate else self.batch

    @cached_property
    def _by_model(self) -> Measures:
        with serial_blas():
            return self.model.measure(self.encoded.rows, Metadata.of_new_rows(self.target))

    @cached_property
    def _corrected(self) -> Array:
        labels = self.labels
        before = labels.target if labels.earlier is None else labels.earlier
        return labels.trusted & before.labelled & (before.encoded != labels.target.encoded)

    @cached_property
    def _lifts(self) -> Array:
        return np.zeros(self.target.n_classes) if self._mix is None else self._mix.lifts()

    @cached_property
    def _mix(self) -> Mix | None:
        positions = sample_of(np.flatnonzero(self.judged), SAMPLE_ROWS)
        if self.target.kind != "class" or not len(positions):
            return None
        probabilities = self.encoded.rows.on_sample(positions, self.model.probabilities)
        shares = np.maximum(self.model.rules.shares, 1e-9)
        return Mix(probabilities, self.target.codes[positions], shares)

    @cached_property
    def _rules(self) -> Any:
        """The reference's, with the table's new classes as too rare to check."""
        rules = self.model.rules
        if not isinstance(rules, ClassRules):
            return rules
        more = (0, self.labels.target.n_classes - self.target.n_classes)
        return replace(
            rules,
            checked=np.pad(rules.checked, more),
            too_rare=np.pad(rules.too_rare, more, constant_values=True),
            shares=np.pad(rules.shares, more, constant_values=1e-12),
        )

    def _priors(self) -> Array:
        """For annotators: each item's logits of the true class. A new class has only its share."""
        target, k = self.labels.target, self.target.n_classes
        logits = np.log(self.encoded.rows.collect(self.model.probabilities) + 1e-12) + self._lifts
        rows = np.flatnonzero(self.as_twin)
        raised = self.measures.assessment.preference - self._by_model.assessment.preference
        logits[rows, target.codes[rows]] -= raised[rows]
        new = np.log((target.counts()[k:] + 1) / len(target))
        return np.hstack([logits, np.tile(new, (len(target), 1))]).astype(np.float32)


def _gaps(columns: Array, block: Block) -> Array:
    return np.isnan(dense(block[:, columns]))


def _widened(matrix: Array, k: int) -> Array:
    """A matrix of classes, in which each new one is confused with no other."""
    wide = np.eye(k)
    wide[: len(matrix), : len(matrix)] = matrix
    return wide
