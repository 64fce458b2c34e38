"""Texts reach a sentence-embedding model whole, once, and in the form that it expects."""

from types import SimpleNamespace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from labelaudit import audit
from labelaudit.encoding.sentence_model import embed_texts


class WordCounts:
    """Like a real model, it refuses half characters and reads only its first tokens."""

    max_seq_length = 64

    def __init__(self, name="counts"):
        self.tokenizer = SimpleNamespace(name_or_path=name, tokenize=lambda text, **_: text.split())
        self.seen = []

    def encode(self, texts):
        self.seen += texts
        read = [text.encode().decode().split()[: self.max_seq_length] for text in texts]
        counts = np.array([[words.count("cat"), words.count("dog"), 1] for words in read])
        return counts / np.linalg.norm(counts, axis=1, keepdims=True)


def test_a_cut_off_emoji_is_embedded():
    vectors = embed_texts(WordCounts(), ["cat \ud83d", "cat"])
    np.testing.assert_array_equal(vectors[0], vectors[1])


def test_the_end_of_a_long_text_counts():
    model, start = WordCounts(), "word " * 300
    vectors = embed_texts(model, [start + "cat", "dog", start + "dog"])
    assert (vectors[:, :2] > 0).tolist() == [[True, False], [False, True], [False, True]]
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)
    assert " ".join(model.seen).split() == f"{start}cat dog {start}dog".split()


@pytest.mark.parametrize(
    ("name", "seen"),
    [
        ("intfloat/e5-small-v2", "query: cat"),
        ("intfloat/multilingual-e5-large", "query: cat"),
        ("intfloat/multilingual-e5-large-instruct", "cat"),
        ("sentence-transformers/all-MiniLM-L6-v2", "cat"),
    ],
)
def test_e5_gets_its_prefix_once(name, seen):
    model = WordCounts(name)
    embed_texts(model, ["cat", seen])
    assert model.seen == [seen, seen]


def test_a_dask_frame_is_embedded_once():
    labels = ["cat", "dog"] * 30
    frame = pd.DataFrame({"text": [f"a {x} is here {n}" for n, x in enumerate(labels)]})
    frame["label"] = ["dog", *labels[1:]]
    model = WordCounts()
    result = audit(dd.from_pandas(frame, 3), "label", text_model=model)
    assert result.top(1)["suggested_label"].tolist() == ["cat"]
    assert sorted(filter(None, model.seen)) == sorted(frame["text"])
