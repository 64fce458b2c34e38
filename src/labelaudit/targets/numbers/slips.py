"""The usual ways in which a number is mistyped, and what it was meant to be."""

import numpy as np

from labelaudit.core.records import Array

# What people and programs write where there is no value.
STAND_INS = np.array([sign * (10.0**n - 1) for n in range(2, 10) for sign in (1, -1)])
# The factor that repairs each slip, and its name. The first is no slip that has a name.
SLIPS = (
    (np.nan, ""),
    (np.nan, "a stand-in for a missing value"),
    (-1.0, "the wrong sign"),
    (0.1, "10 times too large"),
    (10.0, "10 times too small"),
    (0.01, "100 times too large"),
    (100.0, "100 times too small"),
    (0.001, "1,000 times too large"),
    (1000.0, "1,000 times too small"),
    (1e-6, "a million times too large"),
    (1e6, "a million times too small"),
)
FACTORS = np.array([factor for factor, _ in SLIPS])
NAMES = np.array([name for _, name in SLIPS], dtype=object)
STAND_IN, FIRST_FACTOR = 1, 2


def is_stand_in(numbers: Array) -> Array:
    return np.isin(numbers, STAND_INS)
