"""Reading ahead and writing behind, so that decoding, computing and encoding overlap."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from operator import call
from threading import Barrier
from typing import TypeVar

import torch

T = TypeVar("T")

_THREADS_A_LANE, _MOST_LANES = 2, 8  # each lane holds a frame's working memory


@contextmanager
def _worker(threads: int = 1) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def read_ahead(items: Iterator[T], *, is_threaded: bool = True) -> Iterator[Iterator[T]]:
    """The same items, each made on another thread while the one before is in use."""

    def one_ahead(pool: ThreadPoolExecutor, pending: Future[T | None]) -> Iterator[T]:
        while (item := pending.result()) is not None:
            pending = pool.submit(next, items, None)
            yield item

    with _worker() as pool:
        yield one_ahead(pool, pool.submit(next, items, None)) if is_threaded else items


@contextmanager
def write_behind(write: Callable[[T], None], *, is_threaded: bool = True) -> Iterator[Callable[[T], None]]:
    """`write`, run on another thread with one item at a time. Its errors surface at the next call, or on exit."""
    pending: deque[Future[None]] = deque()

    def submit(item: T) -> None:
        while pending:
            pending.popleft().result()
        pending.append(pool.submit(write, item))

    with _worker() as pool:
        yield submit if is_threaded else write
        while pending:
            pending.popleft().result()


@contextmanager
def in_lanes(tasks: Iterator[Callable[[], T]], *, is_threaded: bool = True) -> Iterator[Iterator[T]]:
    """Each task's result, in order. Several run at once, as one frame's small steps cannot keep many CPUs busy."""
    threads = torch.get_num_threads()
    lanes = min(threads // _THREADS_A_LANE, _MOST_LANES)
    if lanes < 2 or not is_threaded:
        yield map(call, tasks)
        return

    def take_share() -> None:
        torch.get_num_threads()  # a thread's first call copies the process's count, and would undo the next line
        torch.set_num_threads(threads // lanes)
        all_started.wait()

    def results() -> Iterator[T]:
        pending: deque[Future[T]] = deque()
        for task in tasks:
            pending.append(pool.submit(task))
            if len(pending) > lanes:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    all_started = Barrier(lanes)
    with _worker(lanes) as pool:
        try:
            for started in [pool.submit(take_share) for _ in range(lanes)]:
                started.result()
        finally:
            all_started.abort()
            torch.set_num_threads(threads)  # for threads that start later, such as the encoder's
        yield results()
