"""How a table differs from its reference and repeats it, in figures and in words."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.auditing.copies import Copies
from labelaudit.auditing.reference.judgement import Judgement
from labelaudit.auditing.reference.shifts import Shift
from labelaudit.auditing.skipped import count_uncompared, file_notes, skipped_table
from labelaudit.auditing.table_fit import TableFit
from labelaudit.core.rows import Array
from labelaudit.core.strings import label_name, label_text, one_line, plural, some_of
from labelaudit.io.table import Table

NAMED = 3
NEW_GAP = "a gap in a main column, where the reference has none"
# Rows repeat by chance if this share of the reference's own rows do, and about as many.
COARSE = 0.2


@dataclass(frozen=True)
class Comparison:
    table: Table  # of the reference
    judgement: Judgement
    missing: list[str]
    shifts: list[Shift]
    left_out: list[str]  # the shifted columns that the check does without
    shared_groups: dict[str, int]  # by column: the rows whose group the reference has too
    obstacle: str = ""  # why the reference cannot judge these labels
    caution: str = ""

    @property
    def fit(self) -> TableFit:
        return self.judgement.fit

    @property
    def copies(self) -> Copies:
        return self.judgement.copies

    @cached_property
    def new_labels(self) -> list[dict[str, Any]]:
        """Each `label` that the reference lacks, with its `rows`, commonest first."""
        target, k = self.judgement.labels.target, self.fit.auditor.target_.n_outputs
        if target.kind == "number":
            return []
        pairs = zip(_labels(target)[k:], target.counts()[k:].tolist(), strict=True)
        found = [{"label": label, "rows": rows} for label, rows in pairs if rows]
        return sorted(found, key=lambda entry: -entry["rows"])

    @cached_property
    def lost_labels(self) -> list[dict[str, Any]]:
        """Each `label` that few `rows` have, though many more look like it, most first."""
        judgement = self.judgement
        if not judgement.lost:
            return []
        labels, counts = _labels(judgement.labels.target), judgement.target.counts().tolist()
        found = [
            {"label": labels[code], "rows": counts[code], "look_like_it": len(rows)}
            for code, rows in judgement.lost.items()
        ]
        return sorted(found, key=lambda entry: -entry["look_like_it"])

    def twins(self, items: Array) -> pd.DataFrame:
        """The `position` and `label` of the reference's row that each item repeats, or gaps."""
        twins, fitted = self.copies.twins[items], self.fit.auditor.target_
        has_twin = twins >= 0
        labels = self.judgement.labels.given.show(fitted.encoded[twins[has_twin]])
        found = {"position": pd.array(self.fit.rows_of(twins[has_twin]), "Int64"), "label": labels}
        found["label"] = labels.convert_dtypes() if labels.dtype.kind in "iub" else labels
        return pd.DataFrame(found).set_axis(np.flatnonzero(has_twin)).reindex(range(len(items)))

    def with_remarks(self, reasons: Array, items: Array) -> Array:
        """The `reasons` for these items, each with what else the reference has to say."""
        reasons = np.where(self.judgement.is_new[items], "the reference lacks this label", reasons)
        reasons[self.judgement.has_new_gap[items]] = f"not checked: it has {NEW_GAP}"
        copies = np.flatnonzero(self.copies.twins[items] >= 0)
        for at, position, label in self.twins(items[copies]).set_axis(copies).itertuples():
            labelled = f", labelled {one_line(_text(label), 30)}" if _text(label) else ""
            remark = f"repeats the reference's row at position {position}{labelled}"
            reasons[at] = "; ".join(filter(None, [reasons[at], remark]))
        return reasons

    def summary(self) -> dict[str, Any]:
        judgement, copies = self.judgement, self.copies
        is_copy = copies.twins >= 0
        both = judgement.labels.target.labelled & self.fit.auditor.target_.labelled[copies.twins]
        found = {
            "name": self.table.name if self.table.path else "the reference",
            "rows": len(self.fit.encoded.keys),
            "likely_wrong": int(self.fit.auditor.likely_wrong_.sum()),
            "copies": int(is_copy.sum()),
            "identical": int((is_copy & copies.is_identical).sum()),
            "labelled_otherwise": int((is_copy & both & ~judgement.as_twin).sum()),
            "uncompared": count_uncompared(self.fit.encoded),
            "skipped": skipped_table(self.table, self.fit).to_dict("records"),
            "new_labels": self.new_labels,
            "lost_labels": self.lost_labels,
            "rows_with_new_gaps": int(judgement.has_new_gap.sum()),
            "missing_columns": self.missing,
            "shifted_columns": [
                {
                    "column": shift.column,
                    "size": shift.size,
                    "how": shift.how,
                    "factor": shift.factor,
                    "left_out": shift.column in self.left_out,
                }
                for shift in self.shifts
            ],
            "shared_groups": self.shared_groups,
        }
        return found | {"facts": [[h, fact] for h, fact in self._facts(found).items() if fact]}

    def _facts(self, found: dict[str, Any]) -> dict[str, str]:
        new = [
            f"{label_name(e['label'], 30)!r} ({plural(e['rows'], 'row')})" for e in self.new_labels
        ]
        lost = [
            f"{e['look_like_it']:,} rows look like {label_name(e['label'], 30)!r}, but the table "
            f"gives that label to {plural(e['rows'], 'row') if e['rows'] else 'none'}."
            for e in self.lost_labels
        ]
        skipped = " ".join(file_notes(self.table, self.fit))
        missing = some_of([repr(one_line(name, 30)) for name in self.missing], 5, ", ")
        shifted = [
            f"{one_line(s.column, 30)!r}{' (left out)' * (s.column in self.left_out)}: {s.how}"
            for s in sorted(self.shifts, key=lambda shift: shift.column not in self.left_out)
        ]
        n_wrong = found["likely_wrong"]
        own = f", of which {plural(n_wrong, 'looks', 'look')} wrong" * bool(n_wrong)
        n_gaps = found["rows_with_new_gaps"]
        groups = [
            f"{plural(n, 'row shares its', 'rows share their')} {one_line(name, 30)!r} with rows "
            "of the reference, which may vouch for them."
            for name, n in self.shared_groups.items()
        ]
        return {
            "Reference": f"Judged by a fit to the {found['rows']:,} rows of {found['name']}{own}.",
            "Skipped": skipped and f"In the reference: {skipped}",
            "Copies": self._copies(found) + self._uncompared(found),
            "Groups": " ".join(groups),
            "New": f"Labels that the reference lacks: {some_of(new, 5, ', ')}." * bool(new),
            "Lost": some_of(lost, NAMED, " "),
            "Missing": missing and f"{missing}. The reference was fitted again without.",
            "Gaps": f"Not checked: {plural(n_gaps, 'row')} with {NEW_GAP}." * bool(n_gaps),
            "Shifted": some_of(shifted, NAMED, "; "),
        }

    def _uncompared(self, found: dict[str, Any]) -> str:
        counts = {
            "table": count_uncompared(self.judgement.encoded),
            "reference": found["uncompared"],
        }
        rows = " and ".join(f"{plural(n, 'row')} of the {name}" for name, n in counts.items() if n)
        return rows and f" But {rows} could not be compared, for lack of a readable image."

    def _copies(self, found: dict[str, Any]) -> str:
        n, identical, otherwise = found["copies"], found["identical"], found["labelled_otherwise"]
        if not n:
            return "No row repeats a row of the reference."
        said = (
            f"{plural(n, 'row')} ({n / self.copies.n_own:.1%}) also in the reference: "
            f"{identical:,} identical, {n - identical:,} nearly so, "
            f"{otherwise:,} with another label."
        )
        usual = self.copies.repeated_in_reference
        if usual >= COARSE and abs(n / self.copies.n_own - usual) < COARSE:
            said += f" This may be chance: {usual:.0%} of its own rows repeat each other."
        return said


def _labels(target: Any) -> list[Any]:
    return target.labels if target.kind == "class" else target.tags


def _text(label: Any) -> str:
    return "|".join(map(str, label)) if isinstance(label, list | tuple) else label_text(label)
