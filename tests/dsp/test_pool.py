import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from unbabble.dsp.pool import ordered_map, side_by_side, thread_count, workers


@pytest.mark.parametrize(("count", "each"), [(1, 6), (2, 3), (4, 1), (9, 1)])
def test_workers_divide_the_threads_among_them(monkeypatch, count, each):
    monkeypatch.setenv("UNBABBLE_THREADS", "6")
    with workers(count) as pool:
        assert pool.submit(thread_count).result() == each
    assert thread_count() == 6


def test_a_map_inside_a_map_starts_no_threads_and_a_thread_s_name_changes_nothing(monkeypatch):
    monkeypatch.setenv("UNBABBLE_THREADS", "2")
    assert list(ordered_map(lambda _: thread_count(), range(4))) == [1] * 4
    with ThreadPoolExecutor(1, "unbabble") as theirs:
        assert theirs.submit(thread_count).result() == 2


def test_tasks_side_by_side_run_at_once_and_keep_their_order(monkeypatch):
    monkeypatch.setenv("UNBABBLE_THREADS", "4")
    both = threading.Barrier(2, timeout=20)
    assert side_by_side(lambda k: (both.wait() * 0 + k, thread_count()), range(2)) == [(0, 2), (1, 2)]
    assert side_by_side(lambda k: sum(side_by_side(abs, range(k))), range(40)) == [sum(range(k)) for k in range(40)]
    assert thread_count() == 4


@pytest.mark.parametrize("failing", [0, 1, 7])
def test_a_failure_side_by_side_reaches_the_caller(monkeypatch, failing):
    monkeypatch.setenv("UNBABBLE_THREADS", "3")
    with pytest.raises(IndexError, match="range"):
        side_by_side(lambda k: range(k != failing)[0], range(8))
    assert thread_count() == 3
