import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from labelaudit.core.sorting import stable_order

shapes = array_shapes(max_dims=2, min_side=0, max_side=20)
floats = arrays(np.float32, shapes, elements=st.floats(width=32, allow_nan=False))


@given(floats | arrays(np.int32, shapes))
def test_the_order_is_that_of_a_stable_argsort(values):
    assert np.array_equal(stable_order(values), np.argsort(values, kind="stable"))
