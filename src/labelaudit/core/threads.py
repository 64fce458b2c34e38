"""Work on several blocks at once, with one BLAS thread each.

Half of a pass is element-wise work that BLAS threads cannot share, so whole blocks in parallel
are faster than parallel products. The number of threads is the one that BLAS was allowed, so
`threadpoolctl`, `OMP_NUM_THREADS` and joblib's workers all keep their say.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

import joblib
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

# Every thread holds its own statistics, so memory grows with their number.
MAX_THREADS = 8

_lock = threading.Lock()
# For each caller that now holds BLAS to one thread, the number that BLAS had before.
_taken: list[int] = []
_inside = threading.local()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and yield the number of threads to use in its place."""
    with ExitStack() as limit:
        with _lock:
            allowed = _take_threads(limit)
        try:
            yield 1 if getattr(_inside, "worker", False) else min(allowed, MAX_THREADS)
        finally:
            with _lock:
                limit.close()


def _take_threads(limit: ExitStack) -> int:
    """Hold BLAS to one thread until `limit` closes, and return the number it was allowed.

    Each thread lifts its own limit. Some libraries keep one for each thread, and threadpoolctl lets
    only the thread that limited OpenBLAS change it again.
    """
    before = _blas_threads()
    if not before:
        return _threads_without_blas_control()
    if max(before) == 1:
        return max(_taken, default=1)
    limit.enter_context(_blas().limit(limits=1))
    if _blas_threads() == before:  # another thread of the program is in control of them
        limit.close()
    else:
        _taken.append(min(before))
        limit.callback(_taken.remove, min(before))
    return min(before)


def _blas_threads() -> list[int]:
    return [pool["num_threads"] for pool in _blas().info()]


def _threads_without_blas_control() -> int:
    """Apple's Accelerate cannot be asked, so go by the settings that it and joblib use."""
    settings = [os.environ.get(name, "") for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS")]
    asked = [int(setting) for setting in settings if setting.isdecimal()]
    return max(1, min([_cores(), *asked]))


@cache
def _cores() -> int:
    return joblib.cpu_count()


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

        def work(item: T) -> R:
            with working_alone(), serial_blas():
                return func(item)

        with ThreadPoolExecutor(threads) as pool:
            try:
                return list(pool.map(work, items))
            except BaseException:
                on_error()
                raise
