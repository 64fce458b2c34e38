"""BLAS is held to one thread while blocks run in parallel, and gets its threads back."""

import os
import subprocess
import sys
import textwrap

import pytest
from threadpoolctl import ThreadpoolController

from labelaudit.core import threads

# Which thread controls BLAS is the state of a process, so each case gets a process of its own.
PRELUDE = """
from concurrent.futures import ThreadPoolExecutor
import numpy
from threadpoolctl import threadpool_info, threadpool_limits
from labelaudit.core.threads import parallel_map, serial_blas

def now(_=None):
    return max((p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas"), default=0)

if now() != 2:
    raise SystemExit(77)
first, second = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
"""
CASES = {
    "the first of two fits ends first": """
        a, b = serial_blas(), serial_blas()
        assert first.submit(a.__enter__).result() == 2
        assert second.submit(b.__enter__).result() == 2
        assert second.submit(now).result() == 1
        first.submit(a.__exit__, None, None, None).result()
        assert second.submit(parallel_map, now, range(4)).result() == [1] * 4
        second.submit(b.__exit__, None, None, None).result()
        assert (now(), first.submit(now).result(), second.submit(now).result()) == (2, 2, 2)
    """,
    "another thread can set limits after a fit": """
        assert first.submit(parallel_map, now, range(4)).result() == [1] * 4
        with threadpool_limits(1):
            assert now() == 1
        assert now() == 2
    """,
    "a limit of the caller is kept": """
        with threadpool_limits(1):
            with serial_blas() as allowed:
                assert allowed == 1
            assert now() == 1
        assert now() == 2
    """,
}


@pytest.mark.parametrize("case", CASES)
def test_blas_threads_are_restored(case):
    program = PRELUDE + textwrap.dedent(CASES[case])
    env = {**os.environ, "OPENBLAS_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}
    done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    if done.returncode == 77:
        pytest.skip("BLAS cannot run on two threads here")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({}, 6), ({"VECLIB_MAXIMUM_THREADS": "3"}, 3), ({"OMP_NUM_THREADS": "1"}, 1)],
)
def test_a_blas_that_cannot_be_asked_still_gets_threads(monkeypatch, settings, expected):
    nothing = ThreadpoolController().select(user_api="none")
    monkeypatch.setattr(threads, "_blas", lambda: nothing)
    monkeypatch.setattr(threads, "_cores", lambda: 6)
    monkeypatch.setattr(os, "environ", settings)
    with threads.serial_blas() as allowed:
        assert allowed == expected
