"""Link the rows that are near-copies: as a whole, or by an image or a long text alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from labelaudit.auditing.shared_words import SharedWords
from labelaudit.core.hashing import combined_keys
from labelaudit.core.neighbour_search import linked_sets
from labelaudit.core.records import concatenate
from labelaudit.core.rows import Array
from labelaudit.detection.copy_search import CopySearch
from labelaudit.detection.copy_sketch import CopySketch
from labelaudit.detection.features.preprocessing import Blocks
from labelaudit.encoding.encoded_table import EncodedTable
from labelaudit.encoding.marks import Marks
from labelaudit.encoding.roles.image import ImageEncoder
from labelaudit.encoding.roles.text import WordsEncoder
from labelaudit.encoding.table_encoder import Part

SAMPLE_ROWS = 4000
# In words and signs: a column of shorter texts holds names, and a shorter text recurs by chance.
PROSE, LONG_TEXT = 4, 10
# A placeholder is in more than this share of the rows, within these bounds, and in so many times
# as many as is usual.
PLACEHOLDER_SHARE, PLACEHOLDER_ROWS, UNUSUAL = 0.02, (4, 10), 3


@dataclass(frozen=True)
class CopyLinks:
    """Rows are numbered through all the tables, of which the last one has the encoder."""

    tables: Sequence[EncodedTable]
    distinct: Array  # one of each set of identical rows

    def find(self) -> Array:
        """Pairs of near-copies, as two rows of numbers."""
        encoder = self.tables[-1].encoder
        used = ~encoder.learnt_from_labels()
        links = [self._search(self.distinct, encoder.parts, encoder.embeddings(), used)]
        for parts, keys, telling in self._contents():
            if sum(part.encoder.width for part in parts) < encoder.width:
                links.append(self._by_content(parts, keys, self.distinct[telling[self.distinct]]))
        return np.hstack(links)

    @cached_property
    def _marks(self) -> Marks:
        return concatenate([table.marks for table in self.tables])

    def _contents(self) -> Iterator[tuple[list[Part], Array, Array]]:
        """The columns that make a copy by themselves, their hashes, and the rows where they do.

        Each image does. Texts do so together, as one passage may come with many questions.
        """
        kinds, marks, prose = (ImageEncoder, WordsEncoder), self._marks, []
        parts = [p for p in self.tables[-1].encoder.parts if isinstance(p.encoder, kinds)]
        for at, (part, sizes) in enumerate(zip(parts, marks.sizes.T, strict=True)):
            if isinstance(part.encoder, ImageEncoder):
                yield [part], marks.contents[:, at], sizes > 0
            elif sizes.any() and sizes[sizes > 0].mean() >= PROSE:
                prose.append(at)
        if prose:
            keys = combined_keys(marks.contents.T[prose], len(marks))
            yield [parts[at] for at in prose], keys, marks.sizes[:, prose].sum(axis=1) >= LONG_TEXT

    def _by_content(self, parts: list[Part], keys: Array, rows: Array) -> Array:
        """Link those of `rows` that are alike in these columns, unless by a placeholder."""
        if not len(rows):
            return np.empty((2, 0), np.intp)
        _, firsts, same = np.unique(keys[rows], return_index=True, return_inverse=True)
        no_others = np.zeros(self.tables[-1].encoder.width, bool)
        near = self._search(rows[firsts], parts, [part.span for part in parts], no_others)
        links = np.hstack([[rows, rows[firsts][same]], near])
        sets = linked_sets(len(keys), *links)
        sizes = np.bincount(sets[rows])
        many = np.clip(PLACEHOLDER_SHARE * len(self.distinct), *PLACEHOLDER_ROWS)
        most = max(many, UNUSUAL * np.quantile(sizes[sizes > 0], 0.5, method="lower"))
        return links[:, sizes[sets[links[0]]] <= most]

    def _search(self, rows: Array, parts: list[Part], blocks: Blocks, used: Array) -> Array:
        last = self.tables[-1]
        sample = np.unique(last.keys, return_index=True)[1][:SAMPLE_ROWS]
        sketch = last.rows.on_sample(sample, partial(CopySketch.fit, blocks, used))
        sketches = concatenate([table.rows.collect(sketch) for table in self.tables])
        sketches = sketches[rows]
        links = rows[CopySearch(sketch, sketches).links()]
        # A sketch knows only the words that recur, and takes them all for equals.
        return links[:, SharedWords(self.tables, self._marks, parts).agree(*links)]
