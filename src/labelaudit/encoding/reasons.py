"""Say what in a row speaks for another class, in terms that a person can check.

Each column is weighed alone, by how much likelier its value is in one class than in the other.
That shows what to look at; the auditor's verdict comes from all the columns together.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import pandas as pd
from scipy import sparse

from labelaudit.core.rows import Array, Block, dense
from labelaudit.core.strings import one_line
from labelaudit.encoding.encoders import CategoryEncoder, DateEncoder, NumberEncoder, TextEncoder
from labelaudit.encoding.table_encoder import Layout
from labelaudit.targets.classes import MISSING

CLAUSES = 2
WORDS = 3
BINS = 12
# A value must be about 1.5 times as likely in the other class to be worth a mention.
MIN_EVIDENCE = 0.4
MAX_NAME = 40


class Witness(Protocol):
    """One column's view. Class `MISSING`, the last row of every table here, is all rows."""

    def weigh(self, block: Block, given: Array, other: Array) -> Array:
        """The log of how much likelier each row's value is in `other` than in `given`."""

    def say(self, block: Block, given: Array, other: Array) -> list[str]: ...


class Reasons:
    """The witnesses of a table, learnt from a sample of its features and classes."""

    def __init__(self, layout: Layout, names: Sequence[str], codes: Array, sample: Block) -> None:
        self.names = [*map(_short, names), "all rows"]
        self.n_plain = sum(encoder.width for encoder in layout.singles)
        classes = _Classes(codes, self.names)
        plain = dense(sample[:, : self.n_plain], np.float32)
        self.witnesses: list[tuple[slice, Witness]] = [
            (span, _Directions(name, sample[:, span], classes)) for name, span in layout.opaque
        ]
        for encoder in (*layout.singles, *layout.blocks):
            span = layout.spans[encoder]
            if isinstance(encoder, NumberEncoder):
                self.witnesses.append((span, _Numbers(encoder, plain[:, span], classes)))
            elif isinstance(encoder, CategoryEncoder):
                self.witnesses.append((span, _Categories(encoder, plain[:, span], classes)))
            elif isinstance(encoder, TextEncoder):
                self.witnesses.append((span, _Words(encoder, sample[:, span], classes)))

    def explain(self, given: Array, other: Array, block: Block) -> Array:
        """For each row, why it may belong to class `other` rather than `given`."""
        plain = dense(block[:, : self.n_plain], np.float32)
        views = [
            (plain[:, span] if span.stop <= self.n_plain else block[:, span], witness)
            for span, witness in self.witnesses
        ]
        evidence = np.column_stack([w.weigh(part, given, other) for part, w in views])
        best = np.argsort(-evidence, axis=1, kind="stable")[:, :CLAUSES]
        best[~(np.take_along_axis(evidence, best, axis=1) >= MIN_EVIDENCE)] = -1
        clauses = np.full(best.shape, "", dtype=object)
        for number in np.unique(best[best >= 0]):
            rows, places = np.nonzero(best == number)
            part, witness = views[number]
            clauses[rows, places] = witness.say(part[rows], given[rows], other[rows])
        together = [f"no single column, but together they suggest {name}" for name in self.names]
        reasons = np.where(best[:, 0] < 0, np.array(together, dtype=object)[other], clauses[:, 0])
        for place in range(1, best.shape[1]):
            more = best[:, place] >= 0
            reasons[more] += "; " + clauses[more, place]
        return reasons


class _Classes:
    """The classes of the sample, and all of it as one more."""

    def __init__(self, codes: Array, names: list[str]) -> None:
        self.codes, self.names = codes, names
        labelled = np.flatnonzero(codes != MISSING)
        rows = np.append(codes[labelled], np.full(len(codes), len(names) - 1))
        places = (rows, np.append(labelled, np.arange(len(codes))))
        self.members = sparse.csr_matrix((np.ones(len(rows)), places), (len(names), len(codes)))
        self.sizes = np.maximum(self.members.getnnz(axis=1), 1)[:, None]

    def count(self, bins: Array, n_bins: int) -> Array:
        cells = self.members.tocoo()
        counts = np.bincount(
            cells.row * n_bins + bins[cells.col], minlength=len(self.names) * n_bins
        )
        return counts.reshape(-1, n_bins)

    def log_shares(self, counts: Array) -> Array:
        """Shrunk toward the share among all rows, so that a small class claims little."""
        overall = (counts[-1] + 1) / (self.sizes[-1] + 1)
        return np.log((counts + 2 * overall) / (self.sizes + 2))


class _Numbers:
    def __init__(self, encoder: NumberEncoder, sample: Array, classes: _Classes) -> None:
        self.encoder, self.names = encoder, classes.names
        values = sample[:, 0]
        known = values[~np.isnan(values)]
        # A value on an edge gets a bin of its own, so a frequent 0 is apart from the rest.
        edges = np.unique(np.quantile(known, np.arange(1, BINS) / BINS, method="lower"))
        frequent = edges[np.array([np.mean(known == edge) > 1 / BINS for edge in edges])]
        self.edges = np.sort(np.append(edges, np.nextafter(frequent, np.float32("inf"))))
        counts = classes.count(self._bins(sample), len(self.edges) + 2)
        self.logs = classes.log_shares(counts)
        self.gaps = counts[:, -1] / classes.sizes[:, 0]
        medians = pd.Series(values).groupby(classes.codes).median()
        medians = medians.reindex(range(len(self.names) - 1)).to_numpy()
        self.medians = np.append(medians, np.median(known))
        self.typical = self._show(self.medians, 4)

    def weigh(self, block: Array, given: Array, other: Array) -> Array:
        bins = self._bins(block)
        evidence = self.logs[other, bins] - self.logs[given, bins]
        # The medians are what is shown, so they must bear the claim out.
        to_other, to_given = (np.abs(block[:, 0] - self.medians[c]) for c in (other, given))
        return np.where(to_other > to_given, 0, evidence)

    def say(self, block: Array, given: Array, other: Array) -> list[str]:
        values, places = np.unique(block[:, 0], return_inverse=True)
        shown = np.array(self._show(values, 7), dtype=object)[places]
        cases = list(zip((shown == "").tolist(), given.tolist(), other.tolist(), strict=True))
        comparisons = {case: self._compare(*case) for case in set(cases)}
        name = _short(self.encoder.name)
        return [
            f"{name} = {value} {comparisons[case]}" if value else f"{name} {comparisons[case]}"
            for value, case in zip(shown, cases, strict=True)
        ]

    def _compare(self, empty: bool, given: int, other: int) -> str:
        names, typical = self.names, self.typical
        if empty:
            return f"is empty ({_shares(self.gaps, names, given, other)})"
        if typical[given] in ("", typical[other]) or not typical[other]:
            return f"(more usual for {names[other]} than for {names[given]})"
        return f"(median {typical[other]} for {names[other]}, {typical[given]} for {names[given]})"

    def _bins(self, block: Array) -> Array:
        bins = np.searchsorted(self.edges, block[:, 0], side="right")
        return np.where(np.isnan(block[:, 0]), len(self.edges) + 1, bins)

    def _show(self, features: Array, digits: int) -> list[str]:
        numbers = self.encoder.restore(features)
        if isinstance(self.encoder, DateEncoder):
            dates = np.floor(numbers).astype("datetime64[D]").astype(str)
            return np.where(np.isnan(numbers), "", dates).tolist()
        digits = 7 if self.encoder.offset else digits
        return [
            "" if n != n else f"{n:.0f}" if 10**digits <= abs(n) < 1e15 else f"{n:.{digits}g}"
            for n in numbers.tolist()
        ]


class _Categories:
    def __init__(self, encoder: CategoryEncoder, sample: Array, classes: _Classes) -> None:
        name = _short(encoder.name)
        self.n_hot, self.names = encoder.n_hot, classes.names
        shown = encoder.shown[: self.n_hot]
        self.facts = [f"{name} = {_short(v)}" if v else f"{name} is empty" for v in shown]
        self.facts.append(f"{name} is none of its {self.n_hot} most common values")
        counts = classes.count(self._bins(sample), self.n_hot + 1)
        self.logs, self.shares = classes.log_shares(counts), counts / classes.sizes

    def weigh(self, block: Array, given: Array, other: Array) -> Array:
        bins = self._bins(block)
        return self.logs[other, bins] - self.logs[given, bins]

    def say(self, block: Array, given: Array, other: Array) -> list[str]:
        cases = list(zip(self._bins(block).tolist(), given.tolist(), other.tolist(), strict=True))
        said = {case: self._compare(*case) for case in set(cases)}
        return [said[case] for case in cases]

    def _compare(self, level: int, given: int, other: int) -> str:
        return f"{self.facts[level]} ({_shares(self.shares[:, level], self.names, given, other)})"

    def _bins(self, block: Array) -> Array:
        hot = block[:, : self.n_hot]
        return np.where(hot.any(axis=1), hot.argmax(axis=1), self.n_hot)


class _Words:
    def __init__(self, encoder: TextEncoder, sample: Block, classes: _Classes) -> None:
        self.name, self.names = _short(encoder.name), classes.names
        terms = encoder.vocabulary.terms()
        self.kept = np.flatnonzero([not any(map(str.isascii, _signs(term))) for term in terms])
        self.terms = np.array(terms, dtype=object)[self.kept]
        counts = dense(classes.members @ (sample[:, self.kept] != 0), np.float32)
        self.logs = classes.log_shares(counts).astype(np.float32)
        # A word seen once in a class may be this very row, or chance.
        self.attested = counts >= 2

    def weigh(self, block: Block, given: Array, other: Array) -> Array:
        rows, _, evidence = self._telling(block, given, other)
        return np.bincount(rows, evidence, minlength=len(given)) / 2

    def say(self, block: Block, given: Array, other: Array) -> list[str]:
        rows, terms, _ = self._telling(block, given, other)
        quoted: list[list[str]] = [[] for _ in given]
        for row, term in zip(rows.tolist(), self.terms[terms].tolist(), strict=True):
            if not any(term in known or known[1:-1] in term for known in quoted[row]):
                quoted[row].append(f'"{term}"')
        return [
            f"{self.name} has {', '.join(words)} (more usual for {self.names[b]})"
            for words, b in zip(quoted, other.tolist(), strict=True)
        ]

    def _telling(self, block: Block, given: Array, other: Array) -> tuple[Array, Array, Array]:
        """The row, term and evidence of the few terms in each row that most favour `other`."""
        cells = block[:, self.kept].tocoo()
        logs = self.logs[other[cells.row], cells.col]
        evidence = logs - self.logs[given[cells.row], cells.col]
        good = (evidence >= MIN_EVIDENCE) & self.attested[other[cells.row], cells.col]
        rows, terms, evidence = cells.row[good], cells.col[good], evidence[good]
        # Of two telling words, the one that more of the class has is the better reason.
        order = np.lexsort((-(evidence + logs[good] / 2), rows))
        rows = rows[order]
        first = np.arange(len(rows)) - np.searchsorted(rows, rows) < WORDS
        return rows[first], terms[order][first], evidence[order][first]


class _Directions:
    """A block of features whose single columns mean nothing to a person."""

    def __init__(self, name: str, sample: Block, classes: _Classes) -> None:
        self.name, self.names = _short(name), classes.names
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


def _filled(block: Block) -> Block:
    if not sparse.issparse(block):
        return np.nan_to_num(block)
    return sparse.csr_matrix((np.nan_to_num(block.data), block.indices, block.indptr), block.shape)


def _signs(term: str) -> list[str]:
    return [char for char in term if not char.isalnum() and char != " "]


def _shares(shares: Array, names: list[str], given: int, other: int) -> str:
    return f"{shares[other]:.0%} of {names[other]}, {shares[given]:.0%} of {names[given]}"


def _short(text: str) -> str:
    return one_line(text, MAX_NAME)
