"""The evidence that one row's numbers are another's, rounded."""

import numpy as np

from labelaudit.core.rows import Array, sample_of

SAMPLE_ROWS = 5000
# Features are in single precision.
PRECISION = 2e-7


def rounding_nats(numbers: Array, rows: Array, others: Array) -> Array:
    """For each pair, how surprising it is that the row's numbers are as round as that takes.

    It is 0 unless each of them is the same as the other row's, or a rounding of it.
    """
    usual = numbers[sample_of(np.arange(len(numbers)), SAMPLE_ROWS)].astype(float)
    nats, possible = np.zeros(len(rows)), np.ones(len(rows), bool)
    for column, values in enumerate(usual.T):
        own, other = (numbers[at, column].astype(float) for at in (rows, others))
        possible &= np.isnan(own) == np.isnan(other)
        apart = np.abs(own - other) - PRECISION * np.abs(own)
        differ = np.flatnonzero(possible & (apart > 0))
        # The finest decimal place at which rounding moves a number so far.
        places = np.ceil(np.log10(2 * apart[differ]))
        possible[differ] = _is_round(own[differ], places)
        for place in np.unique(places):
            share = (np.count_nonzero(_is_round(values, place)) + 1) / (len(values) + 1)
            nats[differ[places == place]] -= np.log(share)
    return nats * possible


def _is_round(values: Array, place: Array) -> Array:
    units = values / 10.0**place
    return np.abs(units - np.round(units)) <= PRECISION * np.abs(units)
