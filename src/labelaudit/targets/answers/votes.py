"""The answers to a set of items, as a sparse list: nothing here has a cell for every annotator."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from labelaudit.core.records import Array

# Answers times classes in one batch, which then fits in a processor's cache.
BATCH_CELLS = 1 << 16


@dataclass(frozen=True)
class Votes:
    """The distinct (item, annotator, class) answers, in the order of their items.

    An annotator's answers to one item share a weight of 1, so a repeated one counts once.
    """

    items: Array
    annotators: Array
    codes: Array
    weights: Array
    n_items: int
    n_annotators: int
    n_classes: int

    @classmethod
    def count(
        cls, items: Array, annotators: Array, codes: Array, sizes: tuple[int, int, int]
    ) -> Self:
        """An annotator of -1 has no name. Such answers are pooled last, and each counts in full."""
        _, n_annotators, k = sizes
        named = annotators >= 0
        annotators = np.where(named, annotators, n_annotators - 1)
        keys = (items.astype(np.int64) * n_annotators + annotators) * k + codes
        order = np.argsort(keys, kind="stable")
        keys, named = keys[order], named[order]
        new_answer = (np.diff(keys, prepend=-1) > 0) | ~named
        voice = np.cumsum((np.diff(keys // k, prepend=-1) > 0) | ~named) - 1
        starts = np.flatnonzero(new_answer)
        weights = np.diff(starts, append=len(keys)) / np.bincount(voice)[voice[starts]]
        kept = order[starts]
        return cls(items[kept], annotators[kept], codes[kept], weights.astype(np.float32), *sizes)

    def of_items(self, ascending: Array) -> Self:
        """The answers to these items, which are numbered afresh."""
        places = np.full(self.n_items, -1)
        places[ascending] = np.arange(len(ascending))
        kept = np.flatnonzero(places[self.items] >= 0)
        return replace(
            self,
            items=places[self.items[kept]],
            annotators=self.annotators[kept],
            codes=self.codes[kept],
            weights=self.weights[kept],
            n_items=len(ascending),
        )

    @cached_property
    def sizes(self) -> Array:
        """How many annotators answered each item."""
        return np.bincount(self.items, self.weights, self.n_items).round().astype(np.int32)

    @cached_property
    def by_item(self) -> sparse.csr_array:
        """(items, classes): the weight of the answers."""
        shape = (self.n_items, self.n_classes)
        return sparse.csr_array((self.weights, (self.items, self.codes)), shape)

    @cached_property
    def contested(self) -> Array:
        """Whether each item has answers that differ."""
        return np.diff(self.by_item.indptr) > 1

    @cached_property
    def pairs(self) -> tuple[Array, Array, Array]:
        """Each answer's (annotator, class) pair, and the annotator and class of each pair."""
        keys = self.annotators.astype(np.int64) * self.n_classes + self.codes
        of_answer, found = pd.factorize(keys, sort=True)
        return of_answer, *np.divmod(found, self.n_classes)

    @cached_property
    def by_pair(self) -> sparse.csc_array:
        """(pairs, items): the weight of the answers."""
        of_answer, annotators, _ = self.pairs
        starts = np.append(0, np.cumsum(np.bincount(self.items, minlength=self.n_items)))
        return sparse.csc_array((self.weights, of_answer, starts), (len(annotators), self.n_items))

    @cached_property
    def batches(self) -> list[tuple[slice, slice, sparse.csr_array]]:
        """Runs of whole items: their answers, the items, and the matrix that sums by item."""
        step = max(256, BATCH_CELLS // self.n_classes)
        edges = np.unique([0, *self.items[step::step], self.n_items])
        starts, found = self.by_pair.indptr, []
        for first, end in pairwise(edges):
            span = slice(starts[first], starts[end])
            within = starts[first : end + 1] - span.start
            cells = (self.weights[span], np.arange(within[-1]), within)
            found.append(
                (span, slice(first, end), sparse.csr_array(cells, (end - first, within[-1])))
            )
        return found

    def per_annotator(self, values: Array | float) -> Array:
        """The weighted sum of a value of each answer."""
        return np.bincount(self.annotators, self.weights * values, self.n_annotators)

    def alpha(self) -> float:
        """Krippendorff's alpha for nominal classes. NaN if no two annotators can be compared."""
        paired = self.sizes > 1
        counts, sizes = self.by_item[paired].astype(float), self.sizes[paired].astype(float)
        # Where an annotator's own answers differ, that is no disagreement between annotators.
        own = sizes - np.bincount(self.items, self.weights**2, self.n_items)[paired]
        observed = ((sizes**2 - counts.power(2).sum(axis=1) - own) / (sizes - 1)).sum()
        total, by_class = sizes.sum(), counts.sum(axis=0)
        expected = (total**2 - by_class @ by_class) / max(total - 1, 1)
        return float(1 - observed / expected) if expected > 1e-9 else float("nan")
