"""Say what in a row speaks for another class, in terms that a person can check.

Each column is weighed alone. That shows what to look at; the auditor's verdict comes from all the
columns together.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labelaudit.core.records import PerRow
from labelaudit.core.rows import Array, Block, dense
from labelaudit.encoding.table_encoder import TableEncoder
from labelaudit.encoding.witness import MIN_EVIDENCE, ClassProfile, DirectionWitness, Witness
from labelaudit.targets.classes.class_target import ClassTarget

CLAUSES = 2


@dataclass(frozen=True)
class Explanations(PerRow):
    sentences: Array
    columns: Array  # (n, CLAUSES) names of the columns that each cites, or ""

    @classmethod
    def blank(cls, n_rows: int) -> "Explanations":
        return cls(np.full(n_rows, "", dtype=object), np.full((n_rows, CLAUSES), "", dtype=object))


class _Called(NamedTuple):
    column: str
    span: slice
    witness: Witness


class Reasons:
    """The witnesses of a table, learnt from a sample of its features and classes."""

    def __init__(self, encoder: TableEncoder, target: ClassTarget, sample: Block) -> None:
        classes = ClassProfile(target)
        self.names, self.n_plain = classes.names, encoder.n_plain
        plain = dense(sample[:, : self.n_plain], np.float32)
        self.witnesses: list[_Called] = [
            _Called(name, span, DirectionWitness(name, sample[:, span], classes))
            for name, span in encoder.unnamed_blocks.items()
        ]
        for part in encoder.parts:
            if not part.in_run:
                features = (sample if part.encoder.is_block else plain)[:, part.span]
                witness = part.encoder.witness(features, classes)
                self.witnesses.append(_Called(part.encoder.name, part.span, witness))

    def explain(self, given: Array, other: Array, block: Block) -> Explanations:
        """For each row, why it may belong to class `other` rather than `given`."""
        plain = dense(block[:, : self.n_plain], np.float32)
        views = [
            (plain[:, span] if span.stop <= self.n_plain else block[:, span], witness)
            for _, span, witness in self.witnesses
        ]
        evidence = np.column_stack([w.weigh(part, given, other) for part, w in views])
        best = np.argsort(-evidence, axis=1, kind="stable")[:, :CLAUSES]
        best[~(np.take_along_axis(evidence, best, axis=1) >= MIN_EVIDENCE)] = -1
        clauses = np.full(best.shape, "", dtype=object)
        for number in np.unique(best[best >= 0]):
            rows, places = np.nonzero(best == number)
            part, witness = views[number]
            clauses[rows, places] = witness.say(part[rows], given[rows], other[rows])
        together = [f"no single column, but together they suggest {name}" for name in self.names]
        reasons = np.where(best[:, 0] < 0, np.array(together, dtype=object)[other], clauses[:, 0])
        for place in range(1, best.shape[1]):
            more = best[:, place] >= 0
            reasons[more] += "; " + clauses[more, place]
        columns = np.array([*(called.column for called in self.witnesses), ""], dtype=object)
        return Explanations(reasons, columns[best])
