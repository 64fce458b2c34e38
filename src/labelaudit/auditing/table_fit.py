"""The auditor fitted to an encoded table, with all that it was fitted on."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from labelaudit.auditing.copies import Copies
from labelaudit.auditing.job import Job
from labelaudit.auditing.labels import Labels
from labelaudit.core.rows import Array
from labelaudit.encoding.encoded_table import EncodedTable
from labelaudit.encoding.roles.role import Column
from labelaudit.targets.classes.class_target import MISSING

if TYPE_CHECKING:
    from labelaudit.auditing.reference.comparison import Comparison

# Near-copies are sought among so many rows at the head of the queue.
QUEUE_HEAD = 2000


@dataclass(frozen=True)
class TableFit:
    job: Job
    auditor: Any  # of the labels' kind
    encoded: EncodedTable
    columns: list[Column]
    labels: Labels
    options: dict[str, Any]  # of the auditor's `fit`
    # Columns that all but determine the labels, where no others can show that they are honest.
    rests_on: tuple[str, ...] = ()
    has_features: bool = True  # answers can be audited without any
    of_items: "TableFit | None" = None  # if the rows hold answers, the fit that came before
    comparison: "Comparison | None" = None  # if the auditor was fitted to a reference

    @property
    def given(self) -> Any:
        return self.labels.given

    @property
    def settled(self) -> Array:
        return self.labels.settled

    @property
    def open(self) -> Array:
        """The rows that a review may still ask about."""
        return self.given.labelled & ~self.settled

    def rows_of(self, items: Array) -> Array:
        """The first row of each of these items. Without annotators, an item is a row."""
        return items if self.job.answers is None else self.job.answers.first_rows[items]

    def items_of(self, rows: Array) -> Array:
        return rows if self.job.answers is None else self.job.answers.item_of_row[rows]

    @cached_property
    def copies(self) -> Copies:
        """Among the items."""
        if self.comparison is not None:
            return self.comparison.copies
        if not self.has_features:
            raise ValueError("Duplicates are found by the other columns, and none was used.")
        return Copies.find((self.of_items or self).encoded)

    @cached_property
    def compared(self) -> Array:
        """The classes by which rows are compared. An item takes part once, with its consensus."""
        crowd = getattr(self.auditor, "crowd_", None)
        if crowd is None or not crowd.compared.any():
            return self.auditor.target_.codes
        codes = np.full(len(self.given), MISSING, np.int32)
        if self.has_features:
            codes[crowd.typical_rows()] = crowd.consensus
        return codes

    @cached_property
    def queue(self) -> Array:
        """The open rows, flagged ones first. Near-copies wait until the different rows are done."""
        ranking = self.auditor.ranking_[self.open[self.auditor.ranking_]]
        flagged, repeats = self.auditor.flagged_[ranking], np.zeros(len(self.given), bool)
        for _, *copies in self.near_copy_sets(ranking[flagged][:QUEUE_HEAD]):
            repeats[copies] = len(copies) >= 2
        return ranking[np.lexsort((repeats[ranking], ~flagged))]

    def near_copy_sets(self, positions: Array) -> list[list[int]]:
        """A few thousand rows, in sets of near-copies that share a label and a suggestion."""
        near, crowd = self.auditor.model_.near_copies, getattr(self.auditor, "crowd_", None)
        if crowd is not None and crowd.compared.any():  # then a set is the rows of one item
            items = pd.Series(positions).groupby(crowd.answers.item_of_row[positions], sort=False)
            return [positions[at].tolist() for at in sorted(items.indices.values(), key=min)]
        if near is None or not len(positions):
            return [[position] for position in positions.tolist()]
        sketches = self.encoded.rows.on_sample(positions, near.sketch)
        pairs = [
            self.given.codes[positions],
            self.given.with_encoded(self.auditor.findings_.alternative_labels[positions]).codes,
        ]
        kinds = np.unique(np.column_stack(pairs), axis=0, return_inverse=True)[1].ravel()
        return [positions[members].tolist() for members in near.sets(sketches, kinds)]

    @cached_property
    def importance(self) -> dict[str, float]:
        """How much each column counts in the check, most first. The shares add up to 1."""
        crowd = getattr(self.auditor, "crowd_", None)
        if crowd is not None and crowd.compared.any() and not crowd.has_features:
            return {}
        spans = self.encoded.encoder.spans()
        starts, shares = np.array([span.start for span in spans.values()]), np.zeros(len(spans))
        found = self.auditor.model_.importance
        # The auditor may have taken all columns as one block, in which none counts more.
        for feature, share in found.items() if len(found) > 1 or len(spans) == 1 else ():
            shares[np.searchsorted(starts, feature, side="right") - 1] += share
        return dict(sorted(zip(spans, shares.tolist(), strict=True), key=lambda item: -item[1]))

    def features(self, positions: Array, *, full: bool) -> Array:
        return self.encoded.rows.on_sample(
            positions, partial(self.auditor.model_.prepare, full=full)
        )
