"""Embed texts of any length with a sentence-embedding model."""

import hashlib
import math
import os
import re
import textwrap
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from labelaudit.core.extras import require, require_installed
from labelaudit.core.rows import Array
from labelaudit.core.strings import encodable
from labelaudit.encoding.embedding_cache import embedded
from labelaudit.encoding.pretrained import Pretrained

# E5 models were trained with a prefix, which their files do not state.
E5_NAME = re.compile(r"(?<![a-z0-9])e5-(?:small|base|large)(?!-instruct)", re.IGNORECASE)
E5_PREFIX = "query: "
# Room for the tokens that mark a text's ends, and for a prefix or the model's default prompt.
RESERVED_TOKENS = 16
# Raise it with any change to prefixes or splitting, so that no cached vector outlives it.
RECIPE = 1
# Texts between two saves to the cache. The model sorts them by length, so more waste less padding.
STEP = 1024

# Tokenizers are not safe in threads, and a Dask worker has several.
_lock = threading.Lock()


def embed_texts(
    model: Any, texts: list[str], report: Callable[[float], None] = lambda share: None
) -> Array:
    """A row for each text. `model` is a name, a folder, or an object with `encode`.

    An object's vectors are not cached, since nothing tells whether its weights have changed.
    """
    if not isinstance(model, str | os.PathLike):
        return _encoded(model, texts)
    require_installed(["sentence_transformers"], "text", "text_model")
    named = Pretrained(os.fspath(model), _load_model, "sentence-transformers")
    digests = [hashlib.sha256(text.encode(errors="replace")).digest() for text in texts]

    def embed(places: list[int]) -> dict[int, Array]:
        return dict(zip(places, _encoded(named.model, [texts[at] for at in places]), strict=True))

    identity = named.identity and f"text {RECIPE} {named.identity}"
    vectors = embedded(identity, digests, embed, STEP, report)
    return np.stack([vectors[digest] for digest in digests])


def _encoded(model: Any, texts: list[str]) -> Array:
    """A model reads only the start of a long text, so such a text gets the mean of its pieces."""
    with _lock:
        tokenizer, prefix = getattr(model, "tokenizer", None), _prefix(model)
        pieces = [[encodable(text)] for text in texts]
        if hasattr(tokenizer, "tokenize") and (limit := getattr(model, "max_seq_length", None)):
            room = max(limit - RESERVED_TOKENS, RESERVED_TOKENS)
            pieces = [_split(text, tokenizer, room) for [text] in pieces]
        flat = [prefix + piece.removeprefix(prefix) for some in pieces for piece in some]
        vectors = np.asarray(model.encode(flat), dtype=np.float32)
    return vectors if len(flat) == len(texts) else _averaged(vectors, pieces)


def _load_model(name: str, snapshot: Path | None) -> Any:
    library = require("sentence_transformers", "text", "text_model")
    return library.SentenceTransformer(name, revision=snapshot.name if snapshot else None)


def _prefix(model: Any) -> str:
    name = getattr(getattr(model, "tokenizer", None), "name_or_path", "")
    has_own = getattr(model, "default_prompt_name", None)
    return E5_PREFIX if E5_NAME.search(name) and not has_own else ""


def _split(text: str, tokenizer: Any, room: float) -> list[str]:
    """`text` in pieces of at most `room` tokens, cut between words where there are any."""
    if len(text.encode()) <= room:  # no token is shorter than a byte
        return [text]
    n_tokens = len(tokenizer.tokenize(text, verbose=False))
    if n_tokens <= room:
        return [text]
    # A tenth to spare, since words vary in their tokens, and lines fall short of the width.
    n_pieces = math.ceil(1.1 * n_tokens / room)
    lines = textwrap.wrap(text, math.ceil(1.05 * len(text) / n_pieces)) or [""]
    return [piece for line in lines for piece in _split(line, tokenizer, room)]


def _averaged(vectors: Array, pieces: list[list[str]]) -> Array:
    """Each text's mean vector, weighted by its pieces' lengths, and as long as theirs are."""
    from sklearn.preprocessing import normalize  # slow to import

    starts = np.cumsum([0, *map(len, pieces[:-1])])
    weights = np.array([len(piece) + 1 for some in pieces for piece in some], np.float32)[:, None]
    sums = np.add.reduceat(weights * vectors, starts)
    norms = np.add.reduceat(weights * np.linalg.norm(vectors, axis=1, keepdims=True), starts)
    directions = normalize(sums)
    return directions * norms / np.add.reduceat(weights, starts)
