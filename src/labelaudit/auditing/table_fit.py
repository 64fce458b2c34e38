"""The auditor fitted to an encoded table, with all that it was fitted on."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from labelaudit.core.rows import Array
from labelaudit.encoding.encoded_table import EncodedTable
from labelaudit.estimators.auditor import RateReductionAuditor
from labelaudit.targets.classes.class_target import ClassTarget


@dataclass(frozen=True)
class TableFit:
    auditor: RateReductionAuditor
    encoded: EncodedTable
    given: ClassTarget  # as in the table; the auditor's `target_` follows earlier decisions
    settled: Array  # the rows that have such a decision
    options: dict[str, Any]  # of the auditor's `fit`

    @property
    def open(self) -> Array:
        """The rows that a review may still ask about."""
        return self.given.labelled & ~self.settled

    def features(self, positions: Array, *, full: bool) -> Array:
        return self.encoded.rows.on_sample(
            positions, partial(self.auditor.model_.prepare, full=full)
        )
