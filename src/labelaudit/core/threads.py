"""Work on several blocks at once, with one BLAS thread each.

Half of a pass is element-wise work that BLAS threads cannot share, so whole blocks in parallel
are faster than parallel products. The number of threads is the one that BLAS was allowed, so
`threadpoolctl`, `OMP_NUM_THREADS` and joblib's workers all keep their say.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

# Every thread holds its own statistics, so memory grows with their number.
MAX_THREADS = 8

_lock = threading.Lock()
_users = 0
_allowed = 1
_limit: Any = None
_inside = threading.local()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and yield the number of threads to use in its place."""
    global _users, _allowed, _limit
    # The limit is process-wide: the first caller sets it and the last one lifts it.
    with _lock:
        if _users == 0:
            _allowed = min((pool["num_threads"] for pool in _blas().info()), default=1)
            _limit = _blas().limit(limits=1)
        _users += 1
    try:
        yield 1 if getattr(_inside, "worker", False) else min(_allowed, MAX_THREADS)
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _limit.restore_original_limits()


@contextmanager
def working_alone() -> Iterator[None]:
    """Say that this thread is one of many already, and should start none of its own."""
    before = getattr(_inside, "worker", False)
    _inside.worker = True
    try:
        yield
    finally:
        _inside.worker = before


def parallel_map(
    func: Callable[[T], R], items: Sequence[T], on_error: Callable[[], None] = lambda: None
) -> list[R]:
    """Return `[func(item) for item in items]`, computed by a pool of threads.

    After an error or Ctrl-C, `on_error` can tell calls that are under way to stop.
    """
    if len(items) < 2:
        return [func(item) for item in items]
    with serial_blas() as threads:
        if threads == 1:
            return [func(item) for item in items]
        with ThreadPoolExecutor(threads) as pool:
            try:
                return list(pool.map(working_alone()(func), items))
            except BaseException:
                on_error()
                raise
