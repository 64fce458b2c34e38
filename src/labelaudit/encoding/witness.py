"""What a column's witness provides, and the one for features that mean nothing singly.

A witness weighs its column alone, by how much likelier a row's value is in one class than in
another. Class `MISSING`, the last row of every table here, is all rows.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import pandas as pd
from scipy import sparse

from labelaudit.core.rows import Array, Block, dense
from labelaudit.core.strings import one_line
from labelaudit.targets.classes.class_target import MISSING, ClassTarget
from labelaudit.targets.tags.tag_target import TagTarget

# A value must be about 1.5 times as likely in the other class to be worth a mention.
MIN_EVIDENCE = 0.4
MAX_NAME = 40


class Witness(Protocol):
    def weigh(self, block: Block, given: Array, other: Array) -> Array:
        """The log of how much likelier each row's value is in `other` than in `given`."""

    def say(self, block: Block, given: Array, other: Array) -> list[str]: ...


class ClassProfile:
    """The classes or tags of a sample, and all of it as one more."""

    def __init__(self, target: ClassTarget | TagTarget) -> None:
        self.names = [*map(short, target.names), "all rows"]
        self.members = sparse.vstack([target.matrix().T, np.ones((1, len(target)))], "csr", float)
        self.sizes = np.maximum(np.diff(self.members.indptr), 1)[:, None]

    def count(self, bins: Array, n_bins: int) -> Array:
        """The rows of each class in each bin."""
        return dense(self.members @ ClassTarget(np.arange(n_bins), bins).matrix())

    def medians(self, values: Array) -> Array:
        """Each class's median of the values that are not NaN."""
        members = self.members[:-1].tocoo()
        found = pd.Series(values[members.col]).groupby(members.row).median()
        return found.reindex(range(members.shape[0])).to_numpy()

    def log_shares(self, counts: Array) -> Array:
        """Shrunk toward the share among all rows, so that a small class claims little."""
        overall = (counts[-1] + 1) / (self.sizes[-1] + 1)
        return np.log((counts + 2 * overall) / (self.sizes + 2))

    def compare(self, shares: Array, given: int, other: int) -> str:
        return ", ".join(f"{shares[code]:.0%} of {self.names[code]}" for code in (other, given))


class DirectionWitness:
    """Compares a row's direction from the centre with those of the classes' means."""

    def __init__(self, name: str, sample: Block, classes: ClassProfile) -> None:
        self.name, self.names = short(name), classes.names
        means = dense(classes.members @ _filled(sample)) / classes.sizes
        self.centre = means[-1]
        self.directions = means - self.centre
        self.lengths = np.linalg.norm(self.directions, axis=1)

    def weigh(self, block: Block, given: Array, other: Array) -> Array:
        to_given, to_other = self._cosines(block, given, other)
        return np.where(to_other > to_given + 0.01, MIN_EVIDENCE + 3 * (to_other - to_given), 0)

    def say(self, block: Block, given: Array, other: Array) -> list[str]:
        names = self.names
        return [
            f"{self.name}: closer to the average {names[b]} row (similarity {y:.2f}"
            + (")" if a == MISSING else f", against {x:.2f} for {names[a]})")
            for x, y, a, b in zip(*self._cosines(block, given, other), given, other, strict=True)
        ]

    def _cosines(self, block: Block, *classes: Array) -> list[Array]:
        block = _filled(block)
        squares = block.multiply(block) if sparse.issparse(block) else block.astype(float) ** 2
        spread = (
            np.ravel(squares.sum(axis=1)) - 2 * (block @ self.centre) + self.centre @ self.centre
        )
        products = block @ self.directions.T - self.directions @ self.centre
        sizes = np.sqrt(np.maximum(spread, 0))[:, None] * self.lengths
        cosines = np.divide(products, sizes, out=np.zeros_like(products), where=sizes > 0)
        return [cosines[np.arange(len(c)), c] for c in classes]


def by_case(phrase: Callable[..., str], *codes: Array) -> Array:
    """`phrase` of each row's codes, which start from -1, made once for each distinct case."""
    shifted = [column.astype(np.intp) + 1 for column in codes]
    sizes = [column.max(initial=0) + 1 for column in shifted]
    places, cases = pd.factorize(np.ravel_multi_index(shifted, sizes))
    arguments = np.column_stack(np.unravel_index(cases, sizes)) - 1
    return np.array([phrase(*case) for case in arguments.tolist()], dtype=object)[places]


def _filled(block: Block) -> Block:
    if not sparse.issparse(block):
        return np.nan_to_num(block)
    return sparse.csr_matrix((np.nan_to_num(block.data), block.indices, block.indptr), block.shape)


def short(text: str) -> str:
    return one_line(text, MAX_NAME)
