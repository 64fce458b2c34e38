"""Records whose fields each have an entry for every row, and are cut and joined together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Index = Array | slice


@dataclass(frozen=True)
class PerRow:
    """Indexing a record indexes each of its fields."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, index: Index) -> Self:
        return type(self)(**{name: values[index] for name, values in vars(self).items()})

    def __setitem__(self, index: Index, other: Self) -> None:
        for name, values in vars(self).items():
            values[index] = getattr(other, name)


Results = TypeVar("Results", bound=Array | PerRow)


def allocate(like: Results, n_rows: int) -> Results:
    """An array or a record of the same form, with room for `n_rows`."""
    if isinstance(like, PerRow):
        return type(like)(**{name: allocate(v, n_rows) for name, v in vars(like).items()})  # type: ignore[return-value]
    return np.zeros((n_rows, *like.shape[1:]), like.dtype)  # type: ignore[return-value]


def concatenate(pieces: Sequence[Results]) -> Results:
    """Join arrays or records, row after row."""
    ends = np.cumsum([len(piece) for piece in pieces])
    joined = allocate(pieces[0], ends[-1])
    for piece, end in zip(pieces, ends, strict=True):
        joined[end - len(piece) : end] = piece  # type: ignore[assignment]
    return joined
