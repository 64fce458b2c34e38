"""Lay the features of a table's columns side by side."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from labelaudit.core.hashing import combined_keys, matrix_keys, mix
from labelaudit.core.rows import Array, Block
from labelaudit.encoding.marks import Marks
from labelaudit.encoding.roles.number import NumberEncoder
from labelaudit.encoding.roles.own import OwnEncoder
from labelaudit.encoding.roles.role import MAX_FEATURES, ColumnEncoder
from labelaudit.encoding.target_encoding import MAX_OUTPUTS, TargetEncoder
from labelaudit.io.table import Progress, Table
from labelaudit.targets.target import Target

# Columns such as emb_0 ... emb_383 are one embedding if they are this many, and alike in spread.
MIN_NUMBERED = 64
MAX_SPREAD_RATIO = 5
# A column is target encoded on this much evidence; one that could do without, only until there
# are so many such features.
MIN_NEED = 3
MAX_OPTIONAL_FEATURES = 8


@dataclass(frozen=True)
class Part:
    """One column's place among the features: its own, and then any that are target encoded."""

    encoder: ColumnEncoder
    target_encoder: TargetEncoder | None
    span: slice
    in_run: bool  # of numbered columns that make one embedding


class TableEncoder:
    """Fitted to a sample of one table, it encodes chunks of any table that has these columns.

    Single columns come first, then runs and blocks, then the caller's own matrix of `n_extra`
    columns. `target` holds the sample's labels, if features may be learnt from them.
    """

    def __init__(
        self,
        encoders: Sequence[ColumnEncoder],
        sample: pd.DataFrame,
        target: Target | None,
        n_extra: int,
    ) -> None:
        runs = _numbered_runs(encoders)
        in_runs = dict.fromkeys(chain(*runs))
        singles = [e for e in encoders if not e.is_block and e not in in_runs]
        ordered = [*singles, *in_runs, *(e for e in encoders if e.is_block)]
        learnt = _target_encoders(singles, ordered, sample, target) if target and singles else {}
        parts, start = {}, 0
        for encoder in ordered:
            more = learnt.get(encoder)
            stop = start + encoder.width + (more.width if more else 0)
            parts[encoder], start = (
                Part(encoder, more, slice(start, stop), encoder in in_runs),
                stop,
            )
        self.parts, self.width = list(parts.values()), start + n_extra
        self.n_plain = max((p.span.stop for p in self.parts if not p.encoder.is_block), default=0)
        # Blocks of like columns that are no one column of the table.
        self.unnamed_blocks = {
            f"{first.name} to {last.name}": slice(parts[first].span.start, parts[last].span.stop)
            for first, *_, last in runs
        }
        if n_extra:
            self.unnamed_blocks["the features"] = slice(start, self.width)
        self.blocks = [p.span for p in self.parts if p.encoder.is_block]
        self.blocks += self.unnamed_blocks.values()

    def reading(self, table: Table, progress: Progress | None = None) -> "TableEncoder":
        """The encoder for one pass over `table`, whose folder is where its paths start."""
        bound = copy(self)
        bound.parts = [replace(p, encoder=p.encoder.reading(table, progress)) for p in self.parts]
        return bound

    def spans(self) -> dict[str, slice]:
        """The features of each column, or of each block that is no one column, in order."""
        named = {part.encoder.name: part.span for part in self.parts if not part.in_run}
        return dict(sorted((named | self.unnamed_blocks).items(), key=lambda item: item[1].start))

    def embeddings(self) -> list[slice] | str:
        """The blocks of like columns, or "auto" where the auditor can tell better."""
        plain = all(
            type(p.encoder) in (NumberEncoder, OwnEncoder) and not p.target_encoder
            for p in self.parts
        )
        return "auto" if plain and self.blocks in ([], [slice(0, self.width)]) else self.blocks

    def with_encoders(self, encoders: Mapping[str, ColumnEncoder]) -> Self:
        """The same features, with some columns, by name, read by other encoders."""
        other = copy(self)
        other.parts = [
            replace(p, encoder=encoders.get(p.encoder.name, p.encoder)) for p in self.parts
        ]
        return other

    def learnt_from_labels(self) -> Array:
        """Whether each feature is target encoded."""
        learnt = np.zeros(self.width, bool)
        for part in self.parts:
            learnt[part.span.start + part.encoder.width : part.span.stop] = True
        return learnt

    def given_features(self) -> Array:
        """The numbers of the features that come from the caller's encoder or matrix."""
        given = np.ones(self.width, bool)
        for part in self.parts:
            given[part.span] = type(part.encoder) is OwnEncoder
        return np.flatnonzero(given)

    def encode(self, chunk: pd.DataFrame, *extra: Block) -> tuple[Block, Array, Marks]:
        """A chunk's features, a hash of each row's values, and its marks."""
        read = [part.encoder.read(chunk[part.encoder.source]) for part in self.parts]
        keys = combined_keys((keys for _, keys in read), len(chunk))
        of_parts = [part.encoder.marks(*own) for part, own in zip(self.parts, read, strict=True)]
        marks = Marks.beside(of_parts, len(chunk))
        dtype = np.result_type(*{part.encoder.dtype for part in self.parts})
        table, blocks = np.empty((len(chunk), self.n_plain), dtype, order="F"), []
        for part, (values, _) in zip(self.parts, read, strict=True):
            encoder, own = part.encoder, table[:, part.span]
            if encoder.is_block:
                blocks.append(encoder.features(values))
                continue
            own[:, : encoder.width] = encoder.features(values)
            if part.target_encoder:
                own[:, encoder.width :] = part.target_encoder(encoder.levels(values), keys)
        given = [block if sparse.issparse(block) else np.asarray(block) for block in extra]
        keys = reduce(mix, map(matrix_keys, given), keys)
        pieces = [piece for piece in (table, *blocks, *given) if piece.shape[1]]
        if any(map(sparse.issparse, pieces)):
            return sparse.hstack(list(map(sparse.csr_matrix, pieces)), "csr"), keys, marks
        return pieces[0] if len(pieces) == 1 else np.hstack(pieces), keys, marks


def _target_encoders(
    singles: Sequence[ColumnEncoder],
    every: Sequence[ColumnEncoder],
    sample: pd.DataFrame,
    target: Target,
) -> dict[ColumnEncoder, TargetEncoder]:
    """Target encode the columns that need it most."""
    outputs = int(np.clip(MAX_FEATURES // len(singles), 2, MAX_OUTPUTS))
    sample, Y = sample[target.labelled], target[target.labelled].sketch(outputs)
    Y = Y - Y.mean(axis=0)
    read = {encoder: encoder.read(sample[encoder.source]) for encoder in singles}
    hashes = (read[e][1] if e in read else e.keys(sample[e.source]) for e in every)
    keys = combined_keys(hashes, len(sample))
    once = np.unique(keys, return_index=True)[1]  # copies of a row agree whatever a column means
    distinct = Y[once]
    needs = {e: e.need_for_target_encoding(read[e][0][once], distinct) for e in singles}
    learnt, room = {}, MAX_OPTIONAL_FEATURES
    for encoder in sorted(singles, key=lambda encoder: -needs[encoder]):
        if needs[encoder] > MIN_NEED and room > 0:
            levels = encoder.levels(read[encoder][0])
            learnt[encoder] = TargetEncoder(levels, Y, keys, exactly=target.kind == "number")
            room -= Y.shape[1] * np.isfinite(needs[encoder])
    return learnt


def _numbered_runs(encoders: Sequence[ColumnEncoder]) -> list[list[NumberEncoder]]:
    by_stem = defaultdict(list)
    for encoder in encoders:
        if type(encoder) is NumberEncoder and (stem := re.fullmatch(r"(.*?)\d+", encoder.name)):
            by_stem[stem[1]].append(encoder)
    return [
        run
        for run in by_stem.values()
        if len(run) >= MIN_NUMBERED
        and max(e.spread for e in run) <= MAX_SPREAD_RATIO * np.median([e.spread for e in run])
    ]
