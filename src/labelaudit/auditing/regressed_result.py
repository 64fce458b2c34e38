"""What an audit of numbers or of tags found, beyond what every audit has."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.auditing.result import Audit
from labelaudit.core.rows import Array
from labelaudit.encoding.reasons import Explanations
from labelaudit.encoding.witness import short
from labelaudit.targets.classes.class_target import MISSING
from labelaudit.targets.numbers import slips
from labelaudit.targets.tags.tag_target import objects


class RegressedAudit(Audit):
    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Only classes are confused in pairs, so this has no rows."""
        return pd.DataFrame(columns=["first", "second", "overlap", "verdict"])

    @cached_property
    def outliers(self) -> Any:
        raise ValueError(f"Outliers are rows that fit no class, and the kind is {self.kind!r}.")

    def _with_clauses(self, positions: Array, said: list[str], sides: Array) -> Explanations:
        """Each sentence, then the columns that speak for the second of its `sides`."""
        found, asked = Explanations.blank(len(positions)), np.flatnonzero(sides[0] != sides[1])
        if len(asked):
            clauses = partial(self._reasons.explain, together=False)
            given, other = sides[:, asked]
            found[asked] = self._in_batches(positions[asked], given, other, clauses)
        pairs = zip(said, found.sentences.tolist(), strict=True)
        return Explanations(objects("; ".join(filter(None, p)) for p in pairs), found.columns)


class NumberAudit(RegressedAudit):
    """Its rows have `expected`, `expected_low`, `expected_high` and `slip` in place of `gain`."""

    @cached_property
    def classes(self) -> pd.DataFrame:
        """For each band of about equally many labels: its rows and flags."""
        bands, auditor = self._fit.given.as_classes(), self.auditor
        too_high = auditor.flagged_ & (self.given > self.suggested)
        found = {
            "label": [name.removeprefix("labels ") for name in bands.names],
            "rows": bands.counts(),
            "flagged": bands[auditor.flagged_].counts(),
            "likely_wrong": bands[auditor.likely_wrong_].counts(),
            "too_high": bands[too_high].counts(),
            "too_low": bands[auditor.flagged_ & ~too_high].counts(),
        }
        return pd.DataFrame(found)

    def _measures(self, positions: Array, *, in_full: bool) -> dict[str, Any]:
        doubts = self.auditor.findings_.doubts[positions]
        return {
            "expected": doubts.expected,
            "expected_low": doubts.low,
            "expected_high": doubts.high,
            "slip": slips.NAMES[doubts.slip * (in_full | self.auditor.flagged_[positions])],
        }

    def _explain(self, positions: Array) -> Explanations:
        target, doubts = self._fit.given, self.auditor.findings_.doubts[positions]
        brief = target.form.brief
        cases = zip(doubts.expected, doubts.low, doubts.high, slips.NAMES[doubts.slip], strict=True)
        said = [
            f"expected {brief(middle)} ({brief(low)} to {brief(high)})"
            + f", so perhaps {slip}" * bool(slip)
            for middle, low, high, slip in cases
        ]
        sides = [target.as_classes(x).codes for x in (self.given[positions], doubts.expected)]
        return self._with_clauses(positions, said, np.array(sides))


class TagAudit(RegressedAudit):
    """Its rows have `missing_tags` and `extra_tags` in place of `gain`."""

    @cached_property
    def classes(self) -> pd.DataFrame:
        """For each tag: its rows, and the flagged rows in which it is missing or extra."""
        given, flagged = self._fit.given, self.auditor.flagged_
        changes = given.with_encoded(self.suggested[flagged]).matrix() - given[flagged].matrix()
        judged = self.auditor.model_.detector.noise.judged & self.auditor.checkable_
        found = {
            "label": given.tags,
            "rows": given.counts(),
            "missing": (changes > 0).sum(axis=0),
            "extra": (changes < 0).sum(axis=0),
            "checked": np.pad(
                judged, (0, len(given.tags) - len(judged))
            ),  # a reference may lack some
        }
        return pd.DataFrame(found)

    def _measures(self, positions: Array, *, in_full: bool) -> dict[str, Any]:
        proposed = (self.alternatives if in_full else self.suggested)[positions]
        missing, extra = self._fit.given[positions].differences(proposed)
        return {"missing_tags": missing, "extra_tags": extra}

    def _explain(self, positions: Array) -> Explanations:
        doubts, names = self.auditor.findings_.doubts[positions], self._fit.given.names
        cases = zip(
            self.given[positions], doubts.changes.tolist(), doubts.chances.tolist(), strict=True
        )
        said, sides = [], np.full((2, len(positions)), MISSING)
        for at, (given, changes, chances) in enumerate(cases):
            changed = [
                (t, t in (given or ()), p) for t, p in zip(changes, chances, strict=False) if t >= 0
            ]
            clauses = [
                f"{'extra' if has else 'missing'} {short(names[tag])} ({p:.0%} likely to apply)"
                for tag, has, p in changed
            ]
            said.append(", ".join(clauses) or "no tag is likely to apply")
            # The columns can speak for a tag, but seldom for its absence.
            sides[1, at] = next((tag for tag, has, _ in changed if not has), MISSING)
            sides[0, at] = next(
                (t for t, has, _ in changed if has and sides[1, at] != MISSING), MISSING
            )
        return self._with_clauses(positions, said, sides)

    def _profiled(self, target: Any) -> Any:
        return target
