"""The role "text"."""

import re
import string

import numpy as np
import pandas as pd
from scipy import sparse

from labelaudit.core.records import concatenate
from labelaudit.core.rows import Array, Block, dense
from labelaudit.encoding.cell_text import distinct_texts
from labelaudit.encoding.marks import Marks, lowest_hashes
from labelaudit.encoding.roles.role import (
    Column,
    ColumnEncoder,
    ColumnSample,
    Context,
    ModelEncoder,
)
from labelaudit.encoding.sentence_model import embed_texts
from labelaudit.encoding.tfidf import Tokens, Vocabulary, in_batches
from labelaudit.encoding.witness import MIN_EVIDENCE, ClassProfile, short

# A vocabulary is learnt from this many characters at most. Pieces of words help where a column has
# fewer in all, and cost too much where it has more.
MAX_CHARACTERS = 10_000_000
# The words that a reason quotes.
WORDS = 3
_SIGN = re.compile(f"[{re.escape(string.punctuation)}\\x00-\\x1f\\x7f]")


class WordsEncoder(ColumnEncoder):
    """What the encoders of text share. They read features and marks at once, to split it once."""

    def keys(self, cells: pd.Series) -> Array:
        return _text_marks(cells).keys

    def features(self, values: tuple[Block, Marks]) -> Block:
        return values[0]

    def marks(self, values: tuple[Block, Marks], keys: Array) -> Marks:
        return values[1]


class TextEncoder(WordsEncoder):
    """TF-IDF."""

    is_block = True

    @staticmethod
    def recognise(cells: ColumnSample) -> Column | None:
        codes = cells.share(lambda cell: " " not in cell and re.search(r"[\d/\\@]", cell)) > 0.5
        if codes and not cells.asked and not cells.are_phrases:
            return Column(cells.name, "id", "codes, addresses or paths that seldom repeat")
        return Column(cells.name, "text", f"{cells.n_values:,} different texts")

    def __init__(self, column: Column, context: Context) -> None:
        self.name = column.name
        places, texts = distinct_texts(context.sample[self.name])
        texts = [texts[place] for place in places]
        size = sum(map(len, texts))
        self.vocabulary = Vocabulary(
            [text[:MAX_CHARACTERS] for text in texts[:: 1 + size // MAX_CHARACTERS]],
            pieces=size * context.n_rows / len(texts) <= MAX_CHARACTERS,
        )
        self.width = self.vocabulary.width

    def read(self, cells: pd.Series) -> tuple[tuple[Block, Marks], Array]:
        places, texts = distinct_texts(cells)
        blocks, pieces = zip(*map(self._read, in_batches(texts)), strict=True)
        marks = concatenate(pieces)[places]
        return (sparse.vstack(blocks, "csr")[places], marks), marks.keys

    def _read(self, tokens: Tokens) -> tuple[Block, Marks]:
        rare = lowest_hashes(*self.vocabulary.unknown(tokens), tokens.n_texts)
        marks = Marks.of_content(tokens.keys(), tokens.sizes(), rare_words=rare)
        return self.vocabulary.transform(tokens), marks

    def witness(self, sample: Block, classes: ClassProfile) -> "WordWitness":
        return WordWitness(self, sample, classes)


class SentenceEncoder(WordsEncoder, ModelEncoder):
    """Text through a sentence-embedding model: a name, a folder, or an object with `encode`."""

    stage = "Embedding the texts"

    def __init__(self, column: Column, context: Context) -> None:
        self.name, self.model = column.name, context.text_model
        self.width = embed_texts(self.model, [""]).shape[1]

    def read(self, cells: pd.Series) -> tuple[tuple[Block, Marks], Array]:
        places, texts = distinct_texts(cells)
        block, marks = embed_texts(self.model, texts, self.reporter(cells)), _text_marks(cells)
        return (block[places], marks), marks.keys


def _text_marks(cells: pd.Series) -> Marks:
    places, texts = distinct_texts(cells)
    found = [Marks.of_content(tokens.keys(), tokens.sizes()) for tokens in in_batches(texts)]
    return concatenate(found)[places]


class WordWitness:
    """Quotes the words of a row that most favour the other class."""

    def __init__(self, encoder: TextEncoder, sample: Block, classes: ClassProfile) -> None:
        self.name, self.names = short(encoder.name), classes.names
        terms = encoder.vocabulary.terms()
        self.kept = np.flatnonzero([not _SIGN.search(term) for term in terms])
        self.terms = np.array(terms, dtype=object)[self.kept]
        counts = dense(classes.members @ (sample[:, self.kept] != 0), np.float32)
        self.logs = classes.log_shares(counts).astype(np.float32)
        # A word seen once in a class may be this very row, or chance.
        self.attested = counts >= 2

    def weigh(self, block: Block, given: Array, other: Array) -> Array:
        rows, _, evidence = self._telling(block, given, other)
        return np.bincount(rows, evidence, minlength=len(given)) / 2

    def say(self, block: Block, given: Array, other: Array) -> list[str]:
        rows, terms, _ = self._telling(block, given, other)
        quoted: list[list[str]] = [[] for _ in given]
        for row, term in zip(rows.tolist(), self.terms[terms].tolist(), strict=True):
            if not any(term in known or known[1:-1] in term for known in quoted[row]):
                quoted[row].append(f'"{term}"')
        return [
            f"{self.name} has {', '.join(words)} (more usual for {self.names[b]})"
            for words, b in zip(quoted, other.tolist(), strict=True)
        ]

    def _telling(self, block: Block, given: Array, other: Array) -> tuple[Array, Array, Array]:
        """The row, term and evidence of the few terms in each row that most favour `other`."""
        cells = block[:, self.kept].tocoo()
        logs = self.logs[other[cells.row], cells.col]
        evidence = logs - self.logs[given[cells.row], cells.col]
        good = (evidence >= MIN_EVIDENCE) & self.attested[other[cells.row], cells.col]
        rows, terms, evidence = cells.row[good], cells.col[good], evidence[good]
        # Of two telling words, the one that more of the class has is the better reason.
        order = np.lexsort((-(evidence + logs[good] / 2), rows))
        rows = rows[order]
        first = np.arange(len(rows)) - np.searchsorted(rows, rows) < WORDS
        return rows[first], terms[order][first], evidence[order][first]
