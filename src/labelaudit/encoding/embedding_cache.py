"""Embeddings on disk, by content and model, so that nothing is embedded twice."""

import hashlib
import os
import sqlite3
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from labelaudit.core.rows import Array

FOLDER_VARIABLE, SIZE_VARIABLE = "LABELAUDIT_CACHE", "LABELAUDIT_CACHE_GB"
DEFAULT_GB = 4
# Another audit waits for the cache while so many rows are looked up.
ROWS_A_TRANSACTION = 1000


def cache_folder() -> Path:
    import platformdirs

    chosen = os.environ.get(FOLDER_VARIABLE) or platformdirs.user_cache_dir("labelaudit", False)
    return Path(chosen).expanduser() / "embeddings"


def cache_bytes() -> int:
    setting = os.environ.get(SIZE_VARIABLE) or DEFAULT_GB
    try:
        return max(int(float(setting) * 1e9), 0)
    except (ValueError, OverflowError):
        raise ValueError(f"{SIZE_VARIABLE} must be a number, not {setting!r}.") from None


def embedded(
    model: str | None,
    digests: Sequence[bytes],
    embed: Callable[[list[int]], Mapping[int, Array]],
    step: int,
    report: Callable[[float], None] = lambda share: None,
) -> dict[bytes, Array]:
    """The vector of each distinct digest, from the cache or else from `embed`.

    `embed` gets up to `step` places in `digests`, and returns a vector for those that have one.
    Each step is saved at once, so an interrupted run resumes. `model` must change with anything
    that changes the vectors; with None, nothing is cached.
    """
    places = {digest: place for place, digest in enumerate(digests)}
    cache = EmbeddingCache(model)
    vectors = cache.get(list(places))
    missing = [place for digest, place in places.items() if digest not in vectors]
    for start in range(0, len(missing), step):
        report(1 - (len(missing) - start) / len(places))
        made = {digests[at]: row for at, row in embed(missing[start : start + step]).items()}
        cache.put(made)
        vectors |= made
    report(1.0)
    return vectors


class EmbeddingCache:
    """One model's vectors. Processes can share the cache, and the longest unused make room.

    A cache that cannot be used costs time, not the audit.
    """

    def __init__(self, model: str | None) -> None:
        self._size = 0 if model is None else cache_bytes()
        self._prefix = hashlib.sha256(ascii(model).encode()).digest()[:16]

    def get(self, digests: list[bytes]) -> dict[bytes, Array]:
        found = {}

        def read(some: list[bytes], store: Any) -> None:
            for digest in some:
                if (stored := store.get(self._prefix + digest)) is not None:
                    found[digest] = np.frombuffer(stored, "<f4")

        for start in range(0, len(digests), ROWS_A_TRANSACTION):
            self._transact(partial(read, digests[start : start + ROWS_A_TRANSACTION]))
        return found

    def put(self, vectors: Mapping[bytes, Array]) -> None:
        def write(store: Any) -> None:
            for digest, vector in vectors.items():
                store.set(self._prefix + digest, np.asarray(vector, "<f4").tobytes())

        self._transact(write)

    def _transact(self, work: Callable[[Any], None]) -> None:
        if not self._size:
            return
        import diskcache

        settings = {"size_limit": self._size, "eviction_policy": "least-recently-used"}
        try:
            cache_folder().mkdir(0o700, parents=True, exist_ok=True)  # embeddings tell of the data
            with diskcache.Cache(cache_folder(), cull_limit=0, **settings) as store:
                with store.transact():
                    work(store)
                store.cull(retry=True)  # within a transaction, freed space would not count yet
        except (OSError, sqlite3.Error, diskcache.Timeout) as error:
            self._size = 0
            warnings.warn(
                f"Embeddings are not cached, since {cache_folder()} cannot be used ({error}). "
                f"Delete it, or set {FOLDER_VARIABLE} to another folder.",
                stacklevel=1,
            )
