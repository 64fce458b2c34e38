"""What goes into either method, and what comes out."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from labelaudit.core.rows import Array, Rows
from labelaudit.detection.detector import Judgement
from labelaudit.detection.panel import Cases


@dataclass(frozen=True)
class Labelled:
    """Checked input. `judged` marks the rows that may be suspected."""

    rows: Rows
    cases: Cases
    n_classes: int
    weights: Array
    trusted: Array
    judged: Array

    @property
    def inside(self) -> Array:
        return (self.cases.codes >= 0) & (self.weights > 0)


class Findings(NamedTuple):
    """Per-row results, before any rule is applied."""

    gains: Array
    cost: Array  # bits in the cheapest class
    judgement: Judgement

    @classmethod
    def collect(cls, rows: Rows, func: Any, *per_row: Array) -> "Findings":
        gains, cost, *found = rows.collect(func, *per_row)
        return cls(gains, cost, Judgement(*found))


def entropy(shares: Array) -> float:
    return float(-shares @ np.log2(shares))
