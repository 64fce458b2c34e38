"""A stable `argsort` for long arrays and for many short rows."""

import numpy as np

from labelaudit.core.records import Array


def stable_order(values: Array) -> Array:
    """The order along the last axis, of values that are compared in 32 bits. None may be NaN.

    numpy sorts values several times faster than it orders them, so each carries its place along.
    """
    if values.dtype.kind == "f":
        bits = np.add(values, 0, dtype=np.float32).view(np.int32)  # the sum turns -0 into 0
        values = bits ^ ((bits >> 31) & 0x7FFFFFFF)  # negative floats then rise as integers do
    keys = values.astype(np.int64)
    keys <<= 32
    keys |= np.arange(values.shape[-1])
    keys.sort()
    keys &= 0xFFFFFFFF
    return keys
