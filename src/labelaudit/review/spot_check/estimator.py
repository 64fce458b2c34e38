"""The number of wrong labels, from a stratified sample and the other rows that were decided.

The page repeats this in assets/review/estimate.js, and a test holds the two together.
"""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from labelaudit.core.records import Array
from labelaudit.review.spot_check.draw import Draw

Z = 1.96
# One wrong row that stands for many may be bad luck, where a score interval is too sure. So the
# lower limit gives back this share of them: a continuity correction.
CONTINUITY = 0.25


class Tally(NamedTuple):
    """What is known of a stratum. Its head, the rows decided from the top, needs no sample."""

    in_head: int  # wrong labels
    size: int  # the rest are of the rows after the head
    sampled: int
    sampled_wrong: int
    undecided: int
    found: int

    @classmethod
    def of(cls, sample: Sequence[Draw], decided: Mapping[int, bool]) -> "Tally":
        """`decided` says by place whether a label was wrong, for the sample's rows too."""
        size = sample[0].size
        head = next(place for place in count() if place not in decided)
        if head < size and sum(draw.place >= head for draw in sample) < 2:
            head = 0
        outcomes = [decided[draw.place] for draw in sample if draw.place >= head]
        in_head = sum(decided[place] for place in range(head))
        found = sum(decided.values()) - in_head
        return cls(in_head, size - head, len(outcomes), sum(outcomes), size - len(decided), found)

    @property
    def remaining(self) -> float:
        """The wrong labels among the undecided rows.

        Only the sample sets the rate: a queue picks the rows that are likely to be wrong.
        """
        expected = self.size * self.sampled_wrong / max(self.sampled, 1)
        return min(max(expected - self.found, 0), self.undecided)


def estimate(
    sample: Sequence[Draw],
    decided: Mapping[tuple[int, int], bool],
    n_labelled: int,
    found_before: int = 0,
    found_since: int = 0,
) -> dict[str, float]:
    """The result of `Audit.estimate_errors`.

    `decided` is by stratum and place. The wrong labels `found_before` the sample was drawn are in
    no stratum. Those `found_since`, under another ranking, are in strata that nobody can name.
    """
    strata = range(sample[0].n_strata)
    by_place: list[dict[int, bool]] = [{} for _ in strata]
    for (stratum, place), wrong in decided.items():
        by_place[stratum][place] = wrong
    drawn = [[draw for draw in sample if draw.stratum == stratum] for stratum in strata]
    tallies = list(map(Tally.of, drawn, by_place))
    flagged = [tallies[stratum] for stratum in strata if drawn[stratum][0].flagged]
    found = sum(decided.values()) + found_before + found_since
    remaining = max(sum(tally.remaining for tally in tallies) - found_since, 0)
    below, above = _margins([tally for tally in tallies if tally.undecided])
    undecided = max(sum(tally.undecided for tally in tallies) - found_since, 0)
    left = {
        "remaining": int(remaining + 0.5),
        "remaining_low": max(int(np.floor(remaining - below)), 0),
        "remaining_high": min(int(np.ceil(remaining + above)), undecided),
    }
    counts = {name.replace("remaining", "count"): found + n for name, n in left.items()}
    n_rows = max(n_labelled, counts["count_high"])
    return {
        "share": (found + remaining) / n_rows,
        "low": counts["count_low"] / n_rows,
        "high": counts["count_high"] / n_rows,
        **counts,
        "in_flags": int(sum(t.in_head + t.found + t.remaining for t in flagged) + 0.5),
        "found": found,
        **left,
        "checked": len(sample),
    }


def _margins(tallies: list[Tally]) -> tuple[float, float]:
    """How far the 95% interval reaches below and above the estimate."""
    if not tallies:
        return 0.0, 0.0
    _, size, sampled, wrong, undecided, _ = np.array(tallies, float).T
    rate, unsampled = wrong / sampled, (size - sampled) / sampled
    # The variance of a stratum's count is this times rate * (1 - rate).
    scale = np.minimum(size * unsampled, undecided**2)
    correction = CONTINUITY * np.max(unsampled * (wrong > 0))
    return _reach(rate, size, scale) + correction, _reach(1 - rate, size, scale)


def _reach(share: Array, size: Array, scale: Array) -> float:
    """How many of this `share` of each stratum's rows could in truth be of the other kind.

    It is Wilson's score interval, taken to strata: turn a part t of them, until the change is Z
    standard errors at the new rates. That is a quadratic equation in t.
    """
    rows = size @ share
    if not rows:
        return 0.0
    a = rows**2 + Z**2 * scale @ share**2
    b = Z**2 * scale @ (share * (2 * share - 1))
    c = Z**2 * scale @ (share * (1 - share))
    return float(rows * (b + np.sqrt(b**2 + 4 * a * c)) / (2 * a))
