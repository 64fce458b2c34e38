import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from labelaudit.core.strings import fold
from labelaudit.encoding.date_style import DateStyle, looks_like_date
from labelaudit.encoding.number_style import NumberStyle

NAN = np.nan


def read_numbers(cells, dtype=object):
    return NumberStyle.of([fold(cell) for cell in cells]).read(pd.Series(cells, dtype=dtype))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1", " 2.5", "", "-3e2"], [1, 2.5, NAN, -300]),
        (["12,5", "1.234,75", "-0,5", "1.000"], [12.5, 1234.75, -0.5, 1000]),
        (["$1,234.50", "-$3", "($20.00)", "$1,000"], [1234.5, -3, -20, 1000]),
        (["1\u202f234,5 €", "7,25 EUR"], [1234.5, 7.25]),
        (["1,234", "12,345,678", "1,23,456"], [1234, 12345678, 123456]),
        (["1'234.5", "−2"], [1234.5, -2]),
        (["45%", "3.5 %"], [45, 3.5]),
        (["12 kg", "7.5kg"], [12, 7.5]),
        (["12 kg", "7 lb", "3"], [NAN, NAN, 3]),
        (["12,5", "3,25", "7.5"], [12.5, 3.25, 7.5]),
        (["4", "unknown", "inf", "1.2.3"], [4, NAN, NAN, NAN]),
        (["14:30", "9:15:36"], [14.5, 9.26]),
        (["59:30", "1:02:15"], [59.5, 62.25]),
    ],
)
def test_numbers_are_read_as_people_write_them(cells, numbers, dtype):
    assert_allclose(read_numbers(cells, dtype), numbers)


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.booleans())
def test_formatted_amounts_come_back(cents, continental):
    cells = [f"{amount / 100:,.2f}" for amount in cents]
    if continental:
        cells = [cell.translate(str.maketrans(",.", ".,")) for cell in cells]
    assert_allclose(read_numbers(cells), np.array(cents) / 100)


@given(st.lists(st.text("0123456789.,-+e$%( )':/ax", max_size=12), min_size=1))
def test_any_cells_give_numbers_and_dates_or_gaps(cells):
    assert not np.isinf(read_numbers(cells)).any()
    assert not np.isinf(DateStyle.of(cells, None).read(pd.Series(cells))).any()


DAYS = [
    datetime.datetime(2024, 3, 4),
    datetime.datetime(1999, 12, 25),
    datetime.datetime(2021, 1, 2),
]
FORMS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%m/%d/%y"),
    *("%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%a, %d %b %Y", "%Y-%m-%dT%H:%M:%SZ"),
    *("%m/%d/%Y %I:%M %p", "%Y-%m-%d %H:%M:%S+00:00"),
]


def as_days(dates):
    return [(date - datetime.datetime(1970, 1, 1)).days for date in dates]


@pytest.mark.parametrize("form", FORMS)
def test_dates_in_common_spellings(form):
    cells = [day.strftime(form) for day in DAYS]
    assert all(looks_like_date(fold(cell)) for cell in cells)
    style = DateStyle.of(cells, None)
    assert style.ambiguous is None
    assert_array_equal(style.read(pd.Series([*cells, "", "soon"])), [*as_days(DAYS), NAN, NAN])


def test_spellings_can_differ_within_a_column():
    cells = ["2024-03-04", "25/12/1999", "2 Jan 2021", "2021/01/02", "02/01/2021"]
    days = DateStyle.of(cells, None).read(pd.Series(cells))
    assert_array_equal(days, as_days([*DAYS, DAYS[2], DAYS[2]]))


def test_day_first_settles_an_ambiguous_column():
    cells = ["04/03/2024", "02/01/2021"]
    assert DateStyle.of(cells, None).ambiguous == "04/03/2024"
    style = DateStyle.of(cells, True)
    assert style.ambiguous is None
    assert_array_equal(style.read(pd.Series(cells)), as_days(DAYS[::2]))
