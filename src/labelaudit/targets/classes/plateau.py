"""Count the contradicted rows that lie in the heart of another class, not near its border.

A likelihood cannot tell two tight clusters with some labels flipped from classes that overlap, but
their shape can. If the log odds t of a given label are calibrated, their density f has
f(−t) = exp(−t) f(t), so f(t) exp(−t/2) is symmetric. For classes that overlap it peaks at 0, which
bounds the rows at −t by exp(−t/2) times those on the border. Mistakes break that bound.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from labelaudit.core.records import Array
from labelaudit.targets.classes.shortlist import rank_bands

# Where more rows than this are contradicted, the features do not have a heart of the class.
# Columns with few values have no border at all, and being right 4 times in 5 is usual for them.
MOST_CONTRADICTED, MOST_IF_COARSE = 0.3, 0.12
LEEWAY = 4.0


class Plateau(NamedTuple):
    nats: float  # against the bound
    contradicted: float  # the weight of the contradicted rows in the hearts of the classes
    rows: float  # that of all rows there

    @classmethod
    def of(
        cls, prior: Array, candidates: Array, shares: Array, weights: Array, coarse: bool
    ) -> "Plateau":
        sizes = rank_bands(len(shares))[1][:, None]
        lifts = prior / (shares.take(candidates) * sizes).astype(prior.dtype)
        best, everyone = lifts.argmax(axis=0), np.arange(len(weights))
        highest = lifts[best, everyone]
        lifts[best, everyone] = 0
        margins = np.log(highest / lifts.max(axis=0))
        favoured = candidates[best, everyone]
        return cls.of_margins(margins, favoured, candidates[0], weights, shares, coarse)

    @classmethod
    def of_margins(
        cls,
        margins: Array,
        favoured: Array,
        given: Array,
        weights: Array,
        shares: Array,
        coarse: bool,
    ) -> "Plateau":
        """The features favour one class by a margin in nats, class sizes aside."""
        typical = pd.Series(margins).where(favoured == given).groupby(favoured).transform("median")
        depth = margins / np.maximum(typical.to_numpy(), 1e-9)
        # Two bands of one width: across the border, and around the typical margin.
        heart, border = np.abs(depth - 1) < 1 / 3, float(weights @ (depth < 1 / 3))
        wrong = heart & (favoured != given)
        contradicted, rows = float(weights @ wrong), float(weights @ heart)
        # The odds t leave class sizes aside, so the largest class counts only as the next one does.
        balanced = weights * np.minimum(1, np.sort(shares)[-2] / shares[given])
        share = (balanced @ wrong) / max(balanced @ heart, 1e-12)
        if not 0 < share <= (MOST_IF_COARSE if coarse else MOST_CONTRADICTED):
            return cls(0.0, contradicted, rows)
        # exp(−t/2), with room for scores that level off, which matters where they say little.
        bound = np.sqrt(share / (1 - share)) * (1 + LEEWAY * share)
        counts = np.array([contradicted, border])
        expected = counts.sum() * np.array([bound, 1]) / (1 + bound)
        nats = rel_entr(counts, expected).sum() if counts[0] > expected[0] else 0.0
        return cls(float(nats), contradicted, rows)
