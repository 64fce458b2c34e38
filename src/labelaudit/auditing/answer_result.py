"""What an audit found where it is known who answered."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from labelaudit.auditing import answer_summary
from labelaudit.auditing.answer_source import OF_ANSWER, AnswerSource
from labelaudit.auditing.result import Audit
from labelaudit.auditing.table_fit import TableFit
from labelaudit.core.rows import Array
from labelaudit.core.strings import label_text, one_line, some_of
from labelaudit.encoding.reasons import Explanations
from labelaudit.estimators.answered import crowd_of
from labelaudit.io.nested import DIFFERING
from labelaudit.io.wide import WideTable
from labelaudit.review.sheet_reading import Sheet
from labelaudit.targets.classes.class_target import MISSING

# A reason names so many of the other answers.
NAMED = 5
UNNAMED = "(no name)"


class AnswerAudit(Audit):
    """An `Audit` whose labels are answers. A row with several shows its most suspicious one."""

    def __init__(
        self,
        source: AnswerSource,
        label: str,
        fit: TableFit,
        sample: Array,
        notes: list[str],
        earlier: list[Sheet],
    ) -> None:
        self._source = source
        self._crowd = crowd_of(fit.auditor)
        self._answers = self._crowd.answers
        notes = [note for note in notes if not note.startswith(DIFFERING)]
        notes = [*answer_summary.notes(source, self._crowd), *notes]
        super().__init__(source.table, label, fit, self._answers.first_rows[sample], notes, earlier)

    @cached_property
    def annotators(self) -> pd.DataFrame:
        return self._crowd.annotator_table()

    @cached_property
    def consensus(self) -> pd.DataFrame:
        remaining = np.unique(self._answers.item_of_row[~self._fit.labels.dropped])
        return self._crowd.item_table().iloc[remaining]

    @cached_property
    def answers(self) -> pd.DataFrame:
        flagged, reasons = self._crowd.flagged, np.full(len(self._answers.rows), "", object)
        reasons[flagged] = self._other_answers(np.flatnonzero(flagged))
        return self._of_answers(np.arange(len(flagged))).assign(reason=reasons)

    def answers_with(self, positions: Any) -> pd.DataFrame:
        found = self._answers.of_items(self._answers.item_of_row[self._checked(positions)])
        asked = np.repeat(np.arange(len(found)), list(map(len, found)))
        return self._of_answers(np.concatenate([asked[:0], *found])).assign(asked=asked)

    def _of_answers(self, chosen: Array) -> pd.DataFrame:
        crowd, answers = self._crowd, self._answers
        codes, flagged = answers.given.codes[chosen], crowd.flagged[chosen]
        others = crowd.alternatives(answers.items[chosen], codes)
        return pd.DataFrame(
            {
                "position": answers.rows[chosen],
                "annotator": answers.annotators.show(answers.annotators.codes[chosen]),
                "given_label": answers.given.show(codes),
                "suggested_label": answers.given.show(np.where(flagged, others, codes)),
                "suspicion": crowd.suspicion[chosen],
                "flagged": flagged,
                "likely_wrong": crowd.likely_wrong[chosen],
            }
        )

    def training_table(self) -> pd.DataFrame:
        items = self.consensus[self.consensus["label"].notna()]
        roles = self.columns.set_index("column")
        of_answers = roles.index[roles["why"] == OF_ANSWER]
        left_out = {self.label, self._source.annotator, *of_answers, *self.ignored}
        data = self.table.take(items["position"]).set_axis(items.index)
        data = data[[name for name in data if name not in left_out]]
        wide = isinstance(self.table, WideTable)
        for name, wanted in (("label", "label" if wide else self.label), ("confidence",) * 2):
            while wanted in data:
                wanted = f"consensus_{wanted}"
            data[wanted] = items[name].array
        return data

    def similar(self, positions: Any, n: int = 3) -> pd.DataFrame:
        if n < 1 or self._answers.n_items == self.n_rows:
            return super().similar(positions, n)
        found, items = super().similar(positions, n + 1), self._answers.item_of_row
        found = found[items[found["position"]] != items[found["neighbour"]]]
        return found.groupby(["position", "side"]).head(n).reset_index(drop=True)

    def self_check(self, *, share: float = 0.05, random_state: int | None = 0) -> dict[str, Any]:
        if self._source.several is not None:
            raise ValueError("A self-check needs a table with a row for each answer.")
        return super().self_check(share=share, random_state=random_state)

    def summary(self) -> dict[str, Any]:
        found = super().summary()
        return answer_summary.extended(
            found, self._source, self._crowd, self.annotators, self.consensus
        ) | {"has_features": self._fit.has_features}

    @cached_property
    def _estimate(self) -> dict[str, Any]:
        return self._spot_checks.summary(several=self._source.several is not None)

    def _results(self, positions: Array, *, explain: bool, in_full: bool = False) -> pd.DataFrame:
        found = super()._results(positions, explain=explain, in_full=in_full)
        if self._source.several is not None:
            who = self._answers.annotators
            found.insert(
                0, "annotator", who.show(self._crowd.of_rows(who.codes, MISSING)[positions]).array
            )
        return found

    def _explain(self, positions: Array) -> Explanations:
        found = Explanations.blank(len(positions))
        if self._crowd.has_features:
            found = super()._explain(positions)
        shown = self._crowd.shown[positions]
        for at, said in zip(
            np.flatnonzero(shown >= 0), self._other_answers(shown[shown >= 0]), strict=True
        ):
            found.sentences[at] = "; ".join(filter(None, [said, found.sentences[at]]))
        return found

    def _other_answers(self, wanted: Array) -> list[str]:
        """For each answer: who gave it, and what the others said, by class."""
        answers, names = self._answers, self._names
        classes = [one_line(name, 30) for name in answers.given.names]
        who, codes, sentences = answers.annotators.codes, answers.given.codes, []
        for own, every in zip(
            wanted.tolist(), answers.of_items(answers.items[wanted]), strict=True
        ):
            said: dict[int, list[str]] = {}
            for other in every[every != own].tolist():
                said.setdefault(codes[other], []).append(names[who[other]])
            parts = [
                f"{some_of(people, NAMED, ', ')} said {classes[code]}"
                for code, people in sorted(said.items(), key=lambda pair: -len(pair[1]))
            ]
            sentences.append("; ".join([f"by {names[who[own]]}", *parts[:NAMED]]))
        return sentences

    @cached_property
    def _names(self) -> list[str]:
        return [*(one_line(label_text(n), 30) for n in self._answers.annotators.labels), UNNAMED]
