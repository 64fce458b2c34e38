"""Whether two rows' texts say much the same, by all their words, each weighed by its rarity."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from labelaudit.core.rows import Array, Block
from labelaudit.encoding.encoded_table import EncodedTable
from labelaudit.encoding.marks import N_HASHES, RARE_WORDS, Marks
from labelaudit.encoding.roles.text import TextEncoder
from labelaudit.encoding.table_encoder import Part

# The words that only one of two near-copies has weigh at most this share of those that both have.
CHANGED = 0.4
PAIRS_AT_ONCE = 20_000


@dataclass(frozen=True)
class SharedWords:
    """Rows are numbered through all the tables."""

    tables: Sequence[EncodedTable]
    marks: Marks
    parts: Sequence[Part]  # the columns that count

    def agree(self, first: Array, second: Array) -> Array:
        """Whether the texts of each pair of rows differ in little of what they say."""
        agree = np.ones(len(first), bool)
        if not len(first) or not any(type(part.encoder) is TextEncoder for part in self.parts):
            return agree
        rows, pairs = np.unique(np.append(first, second), return_inverse=True)
        words, weights = self._words(rows)
        totals, pairs = words @ weights, pairs.reshape(2, -1)
        for start in range(0, len(first), PAIRS_AT_ONCE):
            span = slice(start, start + PAIRS_AT_ONCE)
            one, other = pairs[:, span]
            shared = words[one].multiply(words[other]) @ weights
            agree[span] = np.maximum(totals[one], totals[other]) - shared <= CHANGED * shared
        return agree

    def _words(self, ascending: Array) -> tuple[Block, Array]:
        """Which words these rows have, and their weights."""
        texts = [p for p in self.tables[-1].encoder.parts if type(p.encoder) is TextEncoder]
        rare = self.marks.rare_words[ascending].reshape(-1, len(texts), RARE_WORDS)
        columns, weights, hashed, hash_weights = [], [], [], []
        for at, part in enumerate(texts):
            if isinstance(part.encoder, TextEncoder) and part in self.parts:
                known, unknown = part.encoder.vocabulary.rarities()
                columns.append(part.span.start + np.arange(len(known)))
                weights.append(known)
                hashed.append(_as_columns(rare[:, at]))
                hash_weights.append(np.full(N_HASHES, unknown))
        wanted = np.zeros(len(self.marks), bool)
        wanted[ascending] = True
        by_table = np.split(wanted, [len(self.tables[0].keys)])
        present = partial(_present, np.concatenate(columns))
        found = [
            table.rows.map(present, own) for table, own in zip(self.tables, by_table, strict=False)
        ]
        words = sparse.vstack([block for blocks in found for block in blocks])
        return sparse.hstack([words, *hashed], "csr"), np.concatenate(weights + hash_weights)


def _as_columns(hashes: Array) -> Block:
    filled = hashes > 0
    cells = filled[filled], (np.nonzero(filled)[0], hashes[filled])
    return sparse.csr_matrix(cells, (len(hashes), N_HASHES))


def _present(columns: Array, block: Block, wanted: Array) -> Block:
    return sparse.csr_matrix(block[wanted][:, columns] != 0)
