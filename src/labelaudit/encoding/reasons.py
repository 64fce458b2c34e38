"""Say what in a row speaks for another class, in terms that a person can check.

Each column is weighed alone. That shows what to look at; the auditor's verdict comes from all the
columns together.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from labelaudit.core.records import PerRow
from labelaudit.core.rows import Array, Block, dense
from labelaudit.encoding.table_encoder import TableEncoder
from labelaudit.encoding.witness import MIN_EVIDENCE, ClassProfile, DirectionWitness, short
from labelaudit.targets.classes.class_target import ClassTarget
from labelaudit.targets.tags.tag_target import TagTarget

CLAUSES = 2


@dataclass(frozen=True)
class Explanations(PerRow):
    sentences: Array
    columns: Array  # (n, CLAUSES) names of the columns that each cites, or ""

    @classmethod
    def blank(cls, n_rows: int) -> "Explanations":
        return cls(np.full(n_rows, "", dtype=object), np.full((n_rows, CLAUSES), "", dtype=object))


class Reasons:
    """The witnesses of a table, learnt from a sample of its features and classes."""

    def __init__(
        self,
        encoder: TableEncoder,
        names: list[str],
        target: ClassTarget | TagTarget,
        sample: Block,
    ) -> None:
        classes = ClassProfile(target)
        self.names, self.n_plain = classes.names, encoder.n_plain
        makers = {
            p.encoder.name: (p.span, p.encoder.witness) for p in encoder.parts if not p.in_run
        }
        for name, span in encoder.unnamed_blocks.items():
            makers[name] = (span, partial(DirectionWitness, name))
        makers = {name: makers[name] for name in makers if name in names}
        self.columns = np.array([*makers, ""], dtype=object)
        self.spans, make = zip(*makers.values(), strict=True)
        self.witnesses = [m(part, classes) for m, part in zip(make, self._cut(sample), strict=True)]

    def explain(
        self, given: Array, other: Array, block: Block, *, together: bool = True
    ) -> Explanations:
        """For each row, why it may belong to class `other` rather than `given`."""
        parts = self._cut(block)
        pairs = zip(self.witnesses, parts, strict=True)
        evidence = np.column_stack([witness.weigh(part, given, other) for witness, part in pairs])
        best = np.argsort(-evidence, axis=1, kind="stable")[:, :CLAUSES]
        best[~(np.take_along_axis(evidence, best, axis=1) >= MIN_EVIDENCE)] = -1
        clauses = np.full(best.shape, "", dtype=object)
        for at in np.unique(best[best >= 0]):
            rows, places = np.nonzero(best == at)
            clauses[rows, places] = self.witnesses[at].say(
                parts[at][rows], given[rows], other[rows]
            )
        whole = "no single column, but together they suggest"
        if len(self.witnesses) == 1:
            whole = f"nothing stands out, but {short(self.columns[0])} as a whole suggests"
        jointly = np.array([f"{whole} {name}" * together for name in self.names], dtype=object)
        said = np.where(best[:, 0] < 0, jointly[other], clauses[:, 0])
        for place in range(1, best.shape[1]):
            more = best[:, place] >= 0
            said[more] += "; " + clauses[more, place]
        return Explanations(said, self.columns[best])

    def _cut(self, block: Block) -> list[Block]:
        plain = dense(block[:, : self.n_plain], None)
        return [(plain if span.stop <= self.n_plain else block)[:, span] for span in self.spans]
