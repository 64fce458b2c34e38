"""Turn free text in any script into TF-IDF of words, pairs of words and pieces of words.

Each distinct word is looked at once and the rest is integer arithmetic. That is why the counting is
written here: scikit-learn analyses text after text, which takes a whole audit over twice as long.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from labelaudit.core.hashing import run_keys
from labelaudit.core.rows import Array
from labelaudit.core.strings import encodable

MAX_TERMS = 20_000  # of each of the three kinds
BATCH_CHARACTERS = 4_000_000
PIECE_LENGTHS = (3, 4, 5)

# Here a character is a word, so that pairs of words need no spaces to be found.
_SYLLABLES = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
# Accents and vowel signs belong to their word, but are not matched by \w.
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u109f\u1780-\u17d3"
_WORD = re.compile(rf"(?:[^\W_{_SYLLABLES}]|[{_MARKS}])+|\S")
_BREAK = "\uffff"  # not a character, so no loss to any text
SYLLABLE = re.compile(f"[{_SYLLABLES}]")


@dataclass(frozen=True)
class Tokens:
    """Texts as one run of word numbers, with the text that each belongs to."""

    words: Array
    numbers: Array
    owners: Array
    n_texts: int

    @classmethod
    def of(cls, texts: list[str]) -> "Tokens":
        # One long string splits far faster than many short ones.
        joined = f" {_BREAK} ".join([text.replace(_BREAK, " ") for text in texts])
        codes, spaced = _number([_BREAK, *encodable(joined).split()])
        owners = np.cumsum(codes == 0, dtype=np.int32) - 1
        split = [_WORD.findall(unicodedata.normalize("NFKC", s).casefold()) for s in spaced[1:]]
        numbers, words = _number(list(chain.from_iterable(split)))
        # Replace each run of characters between spaces by the words in it.
        sizes = np.array([0, *map(len, split)])
        lengths = sizes[codes]
        shifts = (np.cumsum(sizes) - sizes)[codes] - (np.cumsum(lengths) - lengths)
        places = np.repeat(shifts, lengths) + np.arange(lengths.sum())
        return cls(words, numbers[places], np.repeat(owners, lengths), len(texts))

    def count(self, owners: Array, terms: Array, n_terms: int) -> sparse.csr_matrix:
        return _counts(owners, terms, (self.n_texts, n_terms))

    def word_counts(self) -> sparse.csr_matrix:
        return self.count(self.owners, self.numbers, len(self.words))

    def pairs(self, terms: Array) -> tuple[Array, Array]:
        """The owner and number of each pair of adjacent known words."""
        first, second = terms[:-1], terms[1:]
        usable = (self.owners[:-1] == self.owners[1:]) & (first >= 0) & (second >= 0)
        return self.owners[1:][usable], first[usable] * MAX_TERMS + second[usable]

    def keys(self) -> Array:
        """A hash of each text's words, in order."""
        starts = np.searchsorted(self.owners, np.arange(self.n_texts + 1))
        places = np.arange(len(self.owners)) - starts[self.owners]
        hashes = pd.util.hash_array(self.words, categorize=False)[self.numbers]
        return run_keys(hashes, places, starts)


def in_batches(texts: list[str]) -> Iterator[Tokens]:
    """The tokens of the texts, a few at a time: split into words, text is ten times its size."""
    batches = np.cumsum(list(map(len, texts))) // BATCH_CHARACTERS
    cuts = [0, *(np.flatnonzero(np.diff(batches)) + 1), len(texts)]
    return (Tokens.of(texts[start:stop]) for start, stop in pairwise(cuts))


def _number(items: list[str]) -> tuple[Array, Array]:
    return pd.factorize(np.fromiter(items, object, len(items)))


class Vocabulary:
    """The terms that occur in at least two of some texts, and their weights.

    Pieces of words make up for typing mistakes and inflection, at several times the cost.
    """

    def __init__(self, texts: list[str], *, pieces: bool) -> None:
        tokens = Tokens.of(texts)
        counts = tokens.word_counts()
        common, frequencies = _common(counts)
        self.words = pd.Index(tokens.words[common], dtype=object)
        owners, numbers = tokens.pairs(self.words.get_indexer(tokens.words)[tokens.numbers])
        codes, pairs = pd.factorize(numbers)
        common, of_pairs = _common(tokens.count(owners, codes, len(pairs)))
        self.pairs = pd.Index(pairs[common])
        kinds = [np.append(frequencies, of_pairs)]
        self.pieces = None
        if pieces:
            within, found = _cut(tokens.words)
            common, frequencies = _common(counts @ within)
            self.pieces = pd.Index(found[common], dtype=object)
            kinds.append(frequencies)
        self.weights = [(np.log((1 + len(texts)) / (1 + n)) + 1).astype(np.float32) for n in kinds]
        self.width = sum(map(len, self.weights))

    def transform(self, tokens: Tokens) -> sparse.csr_matrix:
        """A row for each text, in which each kind of term has unit length."""
        parts = self._term_counts(tokens)
        for part, weights in zip(parts, self.weights, strict=True):
            part.sort_indices()  # or rounding would depend on the other texts in the chunk
            part.data = (1 + np.log(part.data)) * weights[part.indices]
        return sparse.hstack([normalize(p, copy=False) if p.nnz else p for p in parts], "csr")

    def _term_counts(self, tokens: Tokens) -> list[sparse.csr_matrix]:
        terms = self.words.get_indexer(tokens.words)[tokens.numbers]
        owners, pairs = tokens.pairs(terms)
        pairs = self.pairs.get_indexer(pairs)
        parts = [
            tokens.count(
                np.concatenate([tokens.owners, owners]),
                np.concatenate([terms, np.where(pairs < 0, -1, pairs + len(self.words))]),
                len(self.words) + len(self.pairs),
            )
        ]
        if self.pieces is not None:
            within, _ = _cut(tokens.words, self.pieces)
            parts.append(tokens.word_counts() @ within)
        return parts

    def terms(self) -> list[str]:
        """The words and pairs of words that the first columns stand for."""
        first, second = (self.words[part] for part in np.divmod(self.pairs.to_numpy(), MAX_TERMS))
        pairs = zip(first, second, strict=True)
        return [*self.words, *(a + b if SYLLABLE.match(a) else f"{a} {b}" for a, b in pairs)]


def _counts(owners: Array, terms: Array, shape: tuple[int, int]) -> sparse.csr_matrix:
    """How often each owner holds each term; -1 is no term."""
    known = terms >= 0
    ones = np.ones(known.sum(), dtype=np.float32)
    return sparse.csr_matrix((ones, (owners[known], terms[known])), shape)


def _common(counts: sparse.csr_matrix) -> tuple[Array, Array]:
    """The terms to keep, and how many texts hold each."""
    texts = counts.getnnz(axis=0)
    order = np.argsort(-texts, kind="stable")[:MAX_TERMS]
    order = order[texts[order] >= 2]
    return order, texts[order]


def _cut(words: Array, known: pd.Index | None = None) -> tuple[sparse.csr_matrix, Array]:
    """How often each word holds each piece, of the `known` ones or of all, and the pieces."""
    padded = [f" {word} " for word in words]
    cuts = [[w[i : i + n] for n in PIECE_LENGTHS for i in range(len(w) - n + 1)] for w in padded]
    owners = np.repeat(np.arange(len(words)), np.array(list(map(len, cuts)), dtype=np.intp))
    codes, pieces = _number(list(chain.from_iterable(cuts)))
    if known is not None:
        codes, pieces = known.get_indexer(pieces)[codes], known.to_numpy()
    return _counts(owners, codes, (len(words), len(pieces))), pieces
