"""An audit's spot check: its rows, its sheet, and the estimate in words."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.io.table import Table
from labelaudit.review.sheet_reading import Sheet, read_sheets
from labelaudit.review.sheets import review_sheet
from labelaudit.review.spot_check import outcomes
from labelaudit.review.spot_check.draw import Draw
from labelaudit.review.spot_check.strata import Strata

# These would lead the reviewer.
LEADING = ["suggested_label", "suspicion", "reason"]


@dataclass(frozen=True)
class SpotChecks:
    table: Table
    label: str
    strata: Strata
    earlier: list[Sheet]
    n_labelled: int
    kind: str

    def sample(self, n: int, random_state: int | None = 0) -> dict[int, Draw]:
        found = sum(outcomes.outcomes(self.table, self.label, self.earlier).values())
        return self.strata.sample(n, random_state, found)

    def sheet(self, drawn: dict[int, Draw], given: pd.Series, hidden: list[str]) -> pd.DataFrame:
        """The rows with their `given` labels. Nothing is suggested, so "accept" is "keep"."""
        blind = pd.DataFrame({"given_label": given, "suggested_label": given})
        sheet = review_sheet(
            self.table, self.label, blind.assign(suspicion=np.nan, reason=""), hidden, self.kind
        )
        return sheet.drop(columns=LEADING).assign(key=self.strata.stamp(sheet["key"], drawn))

    def estimate(self, decisions: Any) -> dict[str, float]:
        new = read_sheets(decisions)
        sheets = [*(sheet for sheet in self.earlier if sheet not in new), *new]
        return outcomes.estimate_errors(self.table, self.label, sheets, self.n_labelled)

    def summary(self, *, several: bool = False) -> dict[str, Any]:
        """What a spot check among the audit's own decisions says, or why it says nothing yet.

        Where a row holds `several` answers, the check counts rows, and not labels.
        """
        if not outcomes.has_spot_check(self.earlier):
            return {"estimate": None, "estimate_text": ""}
        try:
            found = self.estimate(None)
        except outcomes.NoEstimateError as error:
            return {"estimate": None, "estimate_text": f"No estimate yet. {error}"}
        what = "rows had a wrong answer" if several else "labels were wrong"
        return {"estimate": found, "estimate_text": _in_words(what, **found)}


def _in_words(what: str, **found: float) -> str:
    return (
        "By a spot check of {checked:,} rows, {share:.1%} of the {what} (95%: {low:.1%} "
        "to {high:.1%}): about {count:,}, with {in_flags:,} among the flags of that audit. Review "
        "has found {found:,}, and about {remaining:,} remain ({remaining_low:,} to "
        "{remaining_high:,})."
    ).format(what=what, **found)
