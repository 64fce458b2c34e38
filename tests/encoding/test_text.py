import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from labelaudit.encoding import tfidf
from labelaudit.encoding.tfidf import Tokens, Vocabulary


def words_of(texts):
    tokens = Tokens.of(texts)
    return [tokens.words[tokens.numbers[tokens.owners == i]].tolist() for i in range(len(texts))]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Where's my  CARD?", ["where", "'", "s", "my", "card", "?"]),
        ("退款ＡＴＭ。", ["退", "款", "atm", "。"]),
        ("카드 분실", ["카", "드", "분", "실"]),
        ("मेरा कार्ड", ["मेरा", "कार्ड"]),
        ("Где Cafe\u0301", ["где", "café"]),
        ("cut \ud83d off", ["cut", "?", "off"]),
        (" ", []),
    ],
)
def test_words_in_any_script(text, words):
    assert words_of(["", text, "x"]) == [[], words, ["x"]]


@given(st.lists(st.text(max_size=20), min_size=1, max_size=8))
def test_a_text_is_encoded_alike_whatever_is_beside_it(texts):
    vocabulary = Vocabulary(texts * 2, pieces=True)
    together = Tokens.of(texts)
    features = vocabulary.transform(together).toarray()
    for i, text in enumerate(texts):
        alone = Tokens.of([text])
        assert_allclose(vocabulary.transform(alone).toarray()[0], features[i], rtol=1e-5)
        assert alone.keys()[0] == together.keys()[i]


def test_keys_ignore_case_and_spacing_but_not_order():
    keys = Tokens.of(["man bites dog", "Man  bites DOG ", "dog bites man", "man bites"]).keys()
    assert keys[0] == keys[1]
    assert len(set(keys)) == 3


def test_words_and_pairs_match_scikit_learn():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{i}" for i in rng.zipf(1.5, rng.integers(1, 9))) for _ in range(200)]
    vocabulary = Vocabulary(texts, pieces=False)
    reference = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit(texts)
    assert sorted(vocabulary.terms()) == sorted(reference.vocabulary_)
    order = [reference.vocabulary_[term] for term in vocabulary.terms()]
    expected = reference.transform(texts)[:, order].toarray()
    assert_allclose(vocabulary.transform(Tokens.of(texts)).toarray(), expected, atol=1e-6)


def test_pieces_of_words_are_the_character_ngrams_of_scikit_learn():
    words = np.array(["a", "an", "banana", "bandana", "größe", "漢", "x" * 9], dtype=object)
    owners, hashes = tfidf._pieces(words)
    ours = pd.crosstab(owners, hashes).to_numpy()
    theirs = CountVectorizer(analyzer="char_wb", ngram_range=(3, 5)).fit_transform(words).toarray()
    assert sorted(map(tuple, ours.T)) == sorted(map(tuple, theirs.T))
