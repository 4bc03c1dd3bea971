"""How many threads a fit takes."""

import os

import pytest
from joblib import Parallel, delayed, parallel_config
from joblib.externals.loky import get_reusable_executor

from whytree.threads import thread_count


def threads_on_eight_cores(n_jobs=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
        return thread_count(n_jobs)


@pytest.fixture(autouse=True)
def no_limit(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


def test_it_takes_every_core_when_it_is_alone():
    assert [threads_on_eight_cores(n_jobs) for n_jobs in (None, -1, -2, 3)] == [8, 8, 7, 3]
    assert Parallel(1)([delayed(threads_on_eight_cores)()]) == [8]


@pytest.mark.parametrize(("n_jobs", "expected"), [(None, 2), (-1, 2), (5, 5)])
def test_a_worker_process_takes_its_share_unless_it_is_given_a_number(n_jobs, expected):
    def in_worker():  # a local function is sent whole, so the worker need not find this file
        os.sched_getaffinity = lambda _: range(8)
        return thread_count(n_jobs)

    with parallel_config("loky", inner_max_num_threads=2):
        assert Parallel(2)([delayed(in_worker)()]) == [expected]
    get_reusable_executor().shutdown()  # no later test should meet these workers


def test_a_worker_thread_takes_one():
    assert Parallel(2, backend="threading")([delayed(threads_on_eight_cores)()]) == [1]
