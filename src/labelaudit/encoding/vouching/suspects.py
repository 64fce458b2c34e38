"""Find the columns that all but determine a class, alone or a few together.

Each may be an honest, decisive feature, or made from the label. They come in tiers, the nearest to
perfect first, so that an honest strong column is not taken out along with a leak.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from labelaudit.core.records import Array
from labelaudit.encoding.cell_text import FEW_VALUES
from labelaudit.encoding.vouching.impurity import Impurity
from labelaudit.encoding.vouching.profile import Profile

# A column is suspect from this impurity down: of two even classes, 1 exception in 10.
SUSPECT = 0.36
# Nothing made from the label is both many-valued and that rough.
SUSPECT_IF_MANY_VALUED = 0.15
# Many an honest measurement sets one class apart. Several are suspect if they do so for this share
# of the rows between them, as counts of votes do.
COVERED = 0.7
# A tier holds the columns up to so many times its least impurity, plus a little for chance.
TIER_WIDTH, TIER_SLACK = 1.6, 0.03
MAX_TIERS = 3
# A few columns together: so many, chosen among the best few, if one alone is this good.
TOGETHER, AMONG, WORTH_JOINING = 5, 12, 0.92
JOINED_ROWS = 4000


class Tier(NamedTuple):
    names: list[str]
    impurity: float
    graded: bool  # measurements or texts, which tell all classes


def find_tiers(
    profiles: Sequence[Profile], texts: Mapping[str, Impurity], keys: Mapping[str, float]
) -> list[Tier]:
    """`texts` has the impurity of the text columns by their terms."""
    if not profiles:
        return []
    sizes = np.bincount(profiles[0].codes)
    impurities = {p.column.name: min(p.by_form, 3 * p.one_sided) for p in profiles}
    graded = {p.column.name: p.by_size for p in profiles if p.numbers is not None} | dict(texts)
    by_form, few = (
        dict(impurities),
        {p.column.name for p in profiles if len(p.values) <= FEW_VALUES},
    )
    covering = {
        name: impurity
        for name, impurity in _covering(graded, sizes).items()
        if name in few or impurity <= SUSPECT_IF_MANY_VALUED
    }
    for name, impurity in [*covering.items(), *keys.items()]:
        impurities[name] = min(impurities[name], impurity)
    names, joint = _together(profiles)
    if joint <= min(SUSPECT, *impurities.values()) / 2:
        # Of counts that add up, the search needs all but one. That one would still tell.
        weakest = max(p.by_value.overall for p in profiles if p.column.name in names)
        alike = [
            p.column.name for p in _few_valued(profiles) if p.by_value.overall <= weakest + 0.1
        ]
        impurities |= dict.fromkeys([*names, *alike], joint)
    left = {name: impurity for name, impurity in impurities.items() if impurity <= SUSPECT}
    tiers: list[Tier] = []
    while left and len(tiers) < MAX_TIERS:
        least = min(left.values())
        names = [name for name in left if left[name] <= TIER_WIDTH * least + TIER_SLACK]
        tiers.append(Tier(names, least, all(by_form[name] > SUSPECT for name in names)))
        left = {name: left[name] for name in left if name not in names}
    return tiers


def _covering(graded: Mapping[str, Impurity], sizes: Array) -> dict[str, float]:
    """The measurements and texts that tell most rows' classes, each at the level where they do."""
    if not graded:
        return {}
    ratios = np.array([impurity.by_class for impurity in graded.values()])
    best = ratios.min(axis=0)
    order = np.argsort(best)
    level = best[order[np.searchsorted(np.cumsum(sizes[order]), COVERED * sizes.sum() - 1e-9)]]
    return dict(zip(graded, np.maximum(ratios.min(axis=1), level).tolist(), strict=True))


def _few_valued(profiles: Sequence[Profile]) -> list[Profile]:
    few = [p for p in profiles if len(p.values) <= 2 * FEW_VALUES]
    return sorted(few, key=lambda p: p.by_value.overall)[:AMONG]


def _together(profiles: Sequence[Profile]) -> tuple[list[str], float]:
    """The few columns whose values together determine the label best, by forward selection."""
    left = _few_valued(profiles)
    if len(left) < 2 or left[0].by_value.overall > WORTH_JOINING:
        return [], 1.0
    first = left.pop(0)
    rows = slice(None, None, 1 + len(first.cells) // JOINED_ROWS)
    names, cells, steps = [first.column.name], first.cells[rows], []
    while left and len(names) < TOGETHER:
        joined = [pd.factorize(cells * len(p.values) + p.cells[rows])[0] for p in left]
        found = [Impurity.of(more, first.codes[rows]).overall for more in joined]
        best = int(np.argmin(found))
        names, cells = [*names, left.pop(best).column.name], joined[best]
        steps.append((names, found[best]))
    # A column that adds next to nothing is not part of it.
    least = min(impurity for _, impurity in steps)
    return next(step for step in steps if step[1] <= least + TIER_SLACK)
