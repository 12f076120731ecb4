import itertools
import os

import pytest

from hpcscope import workers
from hpcscope.errors import HpcscopeError
from hpcscope.workers import parallel_map, worker_count


def test_little_work_stays_in_this_process():
    assert worker_count(8, tasks=100, seconds=0.2) == worker_count(8, tasks=1, seconds=100) == 1
    assert list(parallel_map(lambda _: os.getpid(), range(2), 1)) == [os.getpid()] * 2


def test_cores_and_memory_set_the_default_and_jobs_overrides_them(monkeypatch):
    assert 1 <= worker_count(None, tasks=10_000, seconds=1e6) <= len(os.sched_getaffinity(0))
    assert worker_count(None, tasks=100, seconds=100, task_bytes=1 << 60) == 1
    monkeypatch.setattr(workers, "available_cores", lambda: 1)
    assert worker_count(7, tasks=100, seconds=100) == 7


def test_results_stream_in_order():
    results = parallel_map(hex, itertools.count(), 2)
    assert list(itertools.islice(results, 20)) == [hex(number) for number in range(20)]
    results.close()


def test_a_workers_error_reaches_the_caller():
    with pytest.raises(ValueError, match="invalid literal"):
        list(parallel_map(int, ["1", "x"], 2))


def test_a_dead_worker_is_explained():
    with pytest.raises(HpcscopeError, match="-j 1"):
        list(parallel_map(os._exit, [1], 2))
