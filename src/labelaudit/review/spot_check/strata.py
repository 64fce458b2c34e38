"""Cut a ranking into strata, and draw rows from each in turn."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from numbers import Integral

import numpy as np
import pandas as pd

from labelaudit.core.records import Array
from labelaudit.review.keys import Key
from labelaudit.review.spot_check.draw import BITS, NO_VERDICT, Draw

N_STRATA = 10
# An estimate needs two rows of each stratum.
FEWEST, MOST = 2 * N_STRATA, 10_000
# A row is taken to be wrong with its suspicion, plus this chance and this share of the mean
# suspicion, since real mistakes also hide where nothing is suspected. No row is taken as certain.
HIDDEN, HIDDEN_SHARE, SUREST = 0.01, 0.2, 0.8


@dataclass(frozen=True)
class Strata:
    """Runs of the `ranking` that deserve about equal shares of a sample. Some hold the flags."""

    ranking: Array  # positions, flagged rows first
    edges: Array  # where each stratum starts in the ranking, and where the last ends
    n_flagged: int

    @classmethod
    def cut(cls, ranking: Array, suspicion: Array, flagged: Array) -> "Strata":
        """Neyman's allocation: a row deserves a share in proportion to its standard deviation."""
        if not len(ranking):
            return cls(ranking, np.zeros(1, int), 0)
        doubt, n_flagged = suspicion[ranking], int(flagged[ranking].sum())
        chance = np.minimum(doubt + HIDDEN + HIDDEN_SHARE * doubt.mean(), SUREST)
        so_far = np.append(0, np.cumsum(np.sqrt(chance * (1 - chance)), dtype=float))
        of_flags, of_all = so_far[n_flagged], so_far[-1]
        n_first = int(np.clip(round(N_STRATA * of_flags / of_all), n_flagged > 0, N_STRATA - 1))
        first = np.linspace(0, of_flags, n_first + 1)
        rest = np.linspace(of_flags, of_all, N_STRATA - n_first + 1)
        return cls(ranking, np.unique(np.searchsorted(so_far, [*first, *rest])), n_flagged)

    def sample(self, n: int, random_state: int | None, found_before: int = 0) -> dict[int, Draw]:
        """`n` rows by position, in an order of which any first part is a stratified sample too."""
        if not (isinstance(n, Integral) and FEWEST <= n <= MOST):
            raise ValueError(f"A spot check takes from {FEWEST} to {MOST:,} rows, got {n!r}.")
        rng, sizes = np.random.default_rng(random_state), np.diff(self.edges).tolist()
        seed = int(rng.integers(1 << BITS["seed"]))
        # Nothing depends on n, so that a larger check goes on where a smaller one ended.
        places = [rng.choice(size, min(size, MOST), replace=False) for size in sizes]
        strata = np.repeat(np.arange(len(sizes)), list(map(len, places)))
        rounds = np.concatenate([np.arange(len(each)) for each in places] or [strata])
        # Each round is shuffled, or a row's turn would give its suspicion away.
        order = np.argsort(rounds + rng.random(len(rounds)))[:n]
        drawn = {}
        for turn, at in enumerate(order, 1):
            stratum = int(strata[at])
            start, place = int(self.edges[stratum]), int(places[stratum][rounds[at]])
            design = (seed, len(sizes), start < self.n_flagged, sizes[stratum], found_before)
            drawn[int(self.ranking[start + place])] = Draw(self.name, stratum, place, turn, *design)
        return drawn

    def draws(self, positions: Iterable[int]) -> list[int]:
        """The last numbers for the keys of rows that are reviewed, but not in the sample."""
        ranks = pd.Index(self.ranking).get_indexer(list(positions))
        strata = np.searchsorted(self.edges, ranks, side="right") - 1
        places = ranks - self.edges[strata]
        return [
            NO_VERDICT if stratum < 0 else int(Draw(self.name, stratum, place))
            for stratum, place in zip(strata.tolist(), places.tolist(), strict=True)
        ]

    def stamp(self, keys: Iterable[str], drawn: dict[int, Draw] | None = None) -> list[str]:
        """Keys that say where their rows stand, or how they were `drawn`."""
        parsed = list(map(Key.parse, keys))
        rows = [key.row for key in parsed]
        draws = [int(drawn[row]) for row in rows] if drawn else self.draws(rows)
        return [str(key._replace(draw=draw)) for key, draw in zip(parsed, draws, strict=True)]

    @cached_property
    def name(self) -> int:
        """A hash of which rows are in which stratum."""
        members = (np.sort(self.ranking[a:b]).astype("<i8") for a, b in pairwise(self.edges))
        digest = zlib.crc32(b"".join(rows.tobytes() + b"|" for rows in members))
        return max(digest % (1 << BITS["ranking"]), NO_VERDICT + 1)
