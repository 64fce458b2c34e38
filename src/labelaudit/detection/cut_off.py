"""Set the cut-off for flags from decisions on rows all along the ranking, as in a spot check.

The usual bar is low, because suspicion understates real mistakes. Such decisions correct that, and
the same bar would then flag far too much.
"""

import numpy as np
from scipy.special import expit

from labelaudit.core.records import Array

# Decisions span the ranking if so many are on its less suspicious half.
FEWEST_LOW = 5
# A wrong label that is missed counts as so many false alarms: β² of the F-score.
MISS = 3.0


def spans_ranking(decided: Array, others: Array) -> bool:
    """Both are log odds, from before the decisions are learnt from."""
    return len(others) > 0 and int(np.sum(decided <= np.median(others))) >= FEWEST_LOW


def best_bar(log_odds: Array) -> float:
    """The log odds above which flags have the best expected F-score, if the odds are true."""
    ranked = np.sort(log_odds)[::-1].astype(float)
    found = np.cumsum(expit(ranked))
    scores = found / (np.arange(1, len(ranked) + 1) + MISS * found[-1])
    return float(np.append(ranked, -np.inf)[scores.argmax() + 1])
