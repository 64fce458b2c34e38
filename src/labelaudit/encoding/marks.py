"""What the search for copies must know of each row, and its features do not tell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from labelaudit.core.hashing import combined_keys
from labelaudit.core.records import Array, PerRow

# From here on, single precision loses differences that people write down, such as cents.
LARGE = 1e5
# So many of a text's words outside the vocabulary are noted, each as one of so many hashes.
RARE_WORDS, N_HASHES = 8, 1 << 16


@dataclass(frozen=True)
class Marks(PerRow):
    """Of one column, or of several side by side."""

    keys: Array  # a hash of all but `numbers`, in which other numbers have single precision
    numbers: Array  # the columns that need double precision
    contents: Array  # a hash of each text and image
    sizes: Array  # of each text in words and signs; 1 for an image; 0 for a gap
    rare_words: Array  # `RARE_WORDS` hashes for each text that has a vocabulary

    @classmethod
    def of(cls, keys: Array, **more: Array) -> "Marks":
        none = np.empty((len(keys), 0), np.uint8)
        return replace(cls(keys, none, none, none, none), **more)

    @classmethod
    def of_content(cls, keys: Array, sizes: Array, **more: Array) -> "Marks":
        sizes = np.minimum(sizes, 255).astype(np.uint8)
        return cls.of(keys, contents=keys[:, None], sizes=sizes[:, None], **more)

    @classmethod
    def beside(cls, columns: Sequence["Marks"], n_rows: int) -> "Marks":
        names = ("numbers", "contents", "sizes", "rare_words")
        parts = {name: [getattr(column, name) for column in columns] for name in names}
        keys = combined_keys((column.keys for column in columns), n_rows)
        return cls.of(keys, **{name: np.hstack(found) for name, found in parts.items() if found})


def lowest_hashes(hashes: Array, owners: Array, n_texts: int) -> Array:
    """The lowest few 16-bit hashes of each text's words, padded with 0: like texts keep alike."""
    short = (hashes % np.uint64(N_HASHES - 1)).astype(np.int64) + 1
    owners, short = np.divmod(np.unique(owners.astype(np.int64) * N_HASHES + short), N_HASHES)
    places = np.arange(len(owners)) - np.searchsorted(owners, owners)
    found, kept = np.zeros((n_texts, RARE_WORDS), np.uint16), places < RARE_WORDS
    found[owners[kept], places[kept]] = short[kept]
    return found
