"""Turn free text in any script into TF-IDF of words, pairs of words and pieces of words.

Each distinct word is looked at once and the rest is integer arithmetic. That is why the counting is
written here: scikit-learn analyses text after text, and a whole audit then takes over 1.5 times
as long.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from labelaudit.core.hashing import mix, run_keys
from labelaudit.core.rows import Array
from labelaudit.core.strings import encodable

MAX_TERMS = 20_000  # of each of the three kinds
BATCH_CHARACTERS = 4_000_000
PIECE_LENGTHS = range(3, 6)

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
        """How often each text holds each term; -1 is no term."""
        return _count(owners, terms, (self.n_texts, n_terms))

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
        return run_keys(self.hashes[self.numbers], places, starts)

    def sizes(self) -> Array:
        return np.bincount(self.owners, minlength=self.n_texts)

    @cached_property
    def hashes(self) -> Array:
        """Of the distinct words."""
        return pd.util.hash_array(self.words, categorize=False)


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
        from sklearn.feature_extraction.text import TfidfTransformer  # slow to import

        tokens = Tokens.of(texts)
        words = _common(tokens.word_counts())
        self.n_texts = len(texts)
        self.words = pd.Index(tokens.words[words], dtype=object)
        owners, numbers = tokens.pairs(self.words.get_indexer(tokens.words)[tokens.numbers])
        codes, pairs = pd.factorize(numbers)
        self.pairs = pd.Index(pairs[_common(tokens.count(owners, codes, len(pairs)))])
        self.pieces = pd.Index([], dtype=np.uint64)
        if pieces:
            owners, hashes = _pieces(tokens.words)
            codes, every = pd.factorize(hashes, sort=True)
            in_words = _count(owners, codes, (len(tokens.words), len(every)))
            self.pieces = pd.Index(every[_common(tokens.word_counts() @ in_words)])
        kinds = self._term_counts(tokens)
        self.weights = [TfidfTransformer(sublinear_tf=True).fit(counts) for counts in kinds]
        self.width = sum(counts.shape[1] for counts in kinds)

    def transform(self, tokens: Tokens) -> sparse.csr_matrix:
        """A row for each text, in which each kind of term has unit length."""
        kinds = zip(self.weights, self._term_counts(tokens), strict=True)
        # Unsorted, a row's rounding would depend on the other texts in the chunk.
        weighted = [
            weights.transform(counts.sorted_indices(), copy=False) for weights, counts in kinds
        ]
        return sparse.hstack(weighted or [sparse.csr_matrix((tokens.n_texts, 0))], "csr")

    def _term_counts(self, tokens: Tokens) -> list[sparse.csr_matrix]:
        words = self.words.get_indexer(tokens.words)[tokens.numbers]
        owners, pairs = tokens.pairs(words)
        pairs = self.pairs.get_indexer(pairs)
        terms = np.append(words, np.where(pairs < 0, -1, pairs + len(self.words)))
        width = len(self.words) + len(self.pairs)
        kinds = [tokens.count(np.append(tokens.owners, owners), terms, width)] if width else []
        if len(self.pieces):
            owners, hashes = _pieces(tokens.words)
            shape = len(tokens.words), len(self.pieces)
            in_words = _count(owners, self.pieces.get_indexer(hashes), shape)
            kinds.append(tokens.word_counts() @ in_words)
        return kinds

    def unknown(self, tokens: Tokens) -> tuple[Array, Array]:
        """The hash and the owner of each word that it lacks."""
        lacked = (self.words.get_indexer(tokens.words) < 0)[tokens.numbers]
        return tokens.hashes[tokens.numbers[lacked]], tokens.owners[lacked]

    def rarities(self) -> tuple[Array, float]:
        """The nats of surprise at finding each of its words in a text, and any other word."""
        known = self.weights[0].idf_[: len(self.words)] - 1 if len(self.words) else np.empty(0)
        return known, float(np.log((1 + self.n_texts) / 2))

    def terms(self) -> list[str]:
        """The words and pairs of words that the first columns stand for."""
        first, second = (self.words[part] for part in np.divmod(self.pairs.to_numpy(), MAX_TERMS))
        pairs = zip(first, second, strict=True)
        return [*self.words, *(a + b if SYLLABLE.match(a) else f"{a} {b}" for a, b in pairs)]


def _common(counts: sparse.csr_matrix) -> Array:
    """The terms to keep, commonest first."""
    texts = counts.getnnz(axis=0)
    order = np.argsort(-texts, kind="stable")[:MAX_TERMS]
    return order[texts[order] >= 2]


def _count(owners: Array, terms: Array, shape: tuple[int, int]) -> sparse.csr_matrix:
    known = terms >= 0
    ones = np.ones(known.sum(), dtype=np.float32)
    return sparse.csr_matrix((ones, (owners[known], terms[known])), shape)


def _pieces(words: Array) -> tuple[Array, Array]:
    """The word and the hash of each character n-gram, with a space at either end of a word."""
    padded = [f" {word} " for word in words.tolist()]
    characters = np.frombuffer("".join(padded).encode("utf-32-le"), "<u4").astype(np.uint64)
    owners = np.repeat(np.arange(len(padded)), list(map(len, padded)))
    hashes, found = np.zeros_like(characters), []
    for length in range(1, PIECE_LENGTHS.stop):
        last = slice(length - 1, None)
        count = len(characters[last])
        hashes = mix(hashes[:count], characters[last])
        if length in PIECE_LENGTHS:
            whole = owners[:count] == owners[last]
            found.append((owners[last][whole], hashes[whole]))
    piece_owners, piece_hashes = map(np.concatenate, zip(*found, strict=True))
    return piece_owners, piece_hashes
