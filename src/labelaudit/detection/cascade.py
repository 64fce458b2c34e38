"""Plan a cascade, in which cheap scorers settle the rows that are plainly right.

Each stage has its own calibration, and a limit that the calibration sample shows to be safe.
"""

import numpy as np

from labelaudit.core.records import Array
from labelaudit.detection.detector import Round, Stage
from labelaudit.detection.scorers.protocol import Cost
from labelaudit.targets.classes.calibration import recalibrate
from labelaudit.targets.classes.class_target import ClassTarget
from labelaudit.targets.classes.noise import ClassNoise
from labelaudit.targets.classes.shortlist import ALL_CLASSES_UP_TO

# The share of the rows worth a look that the early stages may settle by mistake, between them.
MISSES = 0.005
# A stage must settle this share of the rows that reach it, to repay its cost.
WORTHWHILE = 0.4


def plan_stages(fitted: Round, target: ClassTarget, weights: Array, bar: float) -> list[Stage]:
    """Stages for the log odds below `bar`, then one for all other rows.

    `target` and `weights` are those of the calibration sample.
    """
    noise = fitted.detector.noise
    scorers = fitted.detector.ensembles[0].scorers
    costs = {name: s.cost for s in scorers for name in s.names if name in noise.names}
    last = _stage(noise, costs, Cost.HIGH, np.inf)
    highest = max(costs[name] for name in last.names)
    levels = sorted({cost for cost in costs.values() if cost < highest})
    is_worth_a_look = fitted.assessment.log_odds > bar
    stages, left = [], np.ones(len(weights), bool)
    for level in levels:
        scores = fitted.scores.only(name for name in costs if costs[name] <= level)
        early = recalibrate(noise, scores, weights)
        log_odds = early.assess(scores, target).log_odds
        lowest = np.append(log_odds[is_worth_a_look], bar)
        limit = min(np.quantile(lowest, MISSES / len(levels), method="lower"), bar)
        unsettled = left & (log_odds > limit)
        if unsettled.sum() <= (1 - WORTHWHILE) * left.sum():
            stages.append(_stage(early, costs, level, float(limit)))
            left = unsettled
    return [*stages, last]


def _stage(noise: ClassNoise, costs: dict[str, Cost], level: Cost, limit: float) -> Stage:
    """Scores without weight are not asked for, unless they help to choose among many classes."""
    noise = noise.pruned()
    shortlists = len(noise.shares) > ALL_CLASSES_UP_TO
    choosing = {name for name in costs if shortlists and costs[name] <= min(level, Cost.MEDIUM)}
    return Stage(frozenset({*noise.names, *choosing}), noise, limit)
