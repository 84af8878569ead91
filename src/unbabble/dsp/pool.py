"""The package's threads. Work is split by the data alone, so results do not depend on the number of cores."""

import contextlib
import functools
import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from unbabble.errors import UnbabbleError

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 8  # each thread holds a window of sound, so memory grows with their number

_granted: ContextVar[int | None] = ContextVar("threads", default=None)  # by the pool that this thread works for
_blas_lock = threading.Lock()
_blas_users = 0
_blas_limit: Any = None


def thread_count() -> int:
    """The threads that the caller may use: what its pool granted, `UNBABBLE_THREADS`, or else the process's cores."""
    if granted := _granted.get():
        return granted
    if wanted := os.environ.get("UNBABBLE_THREADS"):
        if not wanted.isdecimal() or int(wanted) < 1:
            raise UnbabbleError(f"UNBABBLE_THREADS is {wanted!r}; set it to a whole number from 1 up")
        return int(wanted)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MAX_THREADS)


def workers(count: int) -> ThreadPoolExecutor:
    """A pool that divides the caller's threads among its tasks, so that their own pools do not multiply them."""
    return ThreadPoolExecutor(count, "unbabble", _granted.set, (max(1, thread_count() // count),))


@functools.cache
def _controller() -> Any:
    return ThreadpoolController()


@functools.cache
def _keep_freed_memory() -> None:
    """Free one large, untouched array. glibc then keeps twice as much for reuse (see mallopt(3), M_MMAP_THRESHOLD).

    It would otherwise hand back each window's arrays and fault them in again, which costs a fifth of the time.
    """
    np.empty(31 << 20, np.uint8)


class _BlasLimit(threading.Thread):
    """Holds the limit. threadpoolctl lets only the thread that set one lift it, and callers leave in any order."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self._held, self._wanted = threading.Event(), threading.Lock()
        self._controller = _controller()
        self._wanted.acquire()
        self.start()
        self._held.wait()

    def run(self) -> None:
        with self._controller.limit(limits=1, user_api="blas"):
            self._held.set()
            self._wanted.acquire()

    def lift(self) -> None:
        self._wanted.release()
        self.join()


@contextlib.contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread. The limit is process-wide, so the last caller to leave lifts it."""
    global _blas_users, _blas_limit
    with _blas_lock:
        if not _blas_users:
            _blas_limit = _BlasLimit()
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.lift()


@functools.cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """Threads that stay, since starting one takes as long as many a task. A forked process needs its own."""
    return ThreadPoolExecutor(8 * MAX_THREADS, "unbabble-helper")


def side_by_side(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map` over a few brief tasks. The caller works too, so it never waits for a thread to be free."""
    if len(items) < 2 or (threads := thread_count()) < 2:
        return [function(item) for item in items]
    count, waiting, results = min(threads, len(items)), deque(enumerate(items)), dict[int, Result]()

    def work() -> None:
        token = _granted.set(None)
        try:
            while True:
                try:
                    k, item = waiting.popleft()
                except IndexError:
                    return
                _granted.set(threads // min(count, len(items) - k // count * count))  # a last round has fewer tasks
                results[k] = function(item)
        finally:
            waiting.clear()
            _granted.reset(token)

    helping = [_helpers(os.getpid()).submit(work) for _ in range(count - 1)]
    try:
        work()
    finally:
        for helper in [helper for helper in helping if not helper.cancel()]:
            helper.result()
    return [results[k] for k in range(len(items))]


def ordered_map(function: Callable[[Item], Result], items: Iterable[Item], most: int = MAX_THREADS) -> Iterator[Result]:
    """`map` on at `most` so many of the package's threads, reading a little ahead. With one, it runs in place."""
    _keep_freed_memory()
    items = iter(items)
    threads = min(thread_count(), most)
    head = list(itertools.islice(items, 2 if threads > 1 else 0))
    alone = len(head) < 2
    items = itertools.chain((head.pop(0) for _ in range(len(head))), items)
    with serial_blas():
        if alone:
            yield from map(function, items)
            return
        pool = workers(threads)
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
