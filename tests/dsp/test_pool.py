from concurrent.futures import ThreadPoolExecutor

import pytest

from unbabble.dsp.pool import ordered_map, thread_count, workers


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
