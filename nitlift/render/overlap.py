"""A job's threads. One reads ahead and one writes behind, in order. All else runs in lanes, a frame to each."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import islice
from operator import call
from threading import Barrier
from typing import NoReturn, TypeVar

import torch

from nitlift.media.frame_source import Source
from nitlift.render.threads import on_threads

T = TypeVar("T")

IN_ORDER = "nitlift in order"
"""How the names of the reader's and the writer's threads start."""
_MOST_LANES = 32  # more would only wait for the GIL
_MOST_PIXELS_A_THREAD = 4096 * 2160  # each lane holds a frame's working memory, so larger frames get fewer


@contextmanager
def _worker() -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(1, IN_ORDER)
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


def lanes_for(source: Source) -> int:
    """How many of its frames to work on at once. One frame's small steps cannot keep many CPUs busy."""
    threads = torch.get_num_threads()
    if threads == 1 or source.is_tiny or len(source.numbers) == 1:
        return 1
    return max(1, min(threads, threads * _MOST_PIXELS_A_THREAD // source.frame_pixels, _MOST_LANES))


def in_lanes(tasks: Iterator[Callable[[], T]], lanes: int) -> Iterator[T]:
    """Each task's result or error, in order. The first runs alone, so it may set up what the others share."""
    with joined_lanes(tasks, lanes) as results:
        yield from results


@contextmanager
def joined_lanes(tasks: Iterator[Callable[[], T]], lanes: int) -> Iterator[Iterator[T]]:
    """As `in_lanes`, for tasks that write: none runs on after the block."""
    pending: deque[Future[T]] = deque()

    def results() -> Iterator[T]:
        yield from map(call, islice(tasks, 1))
        for task in _with_error_last(tasks):
            pending.append(_pool(lanes, max(1, torch.get_num_threads() // lanes)).submit(task))
            while len(pending) > lanes or (pending and pending[0].done()):
                yield oldest()
        while pending:
            yield oldest()

    def oldest() -> T:
        pending[0].exception()  # it stays pending while Ctrl-C may come
        return pending.popleft().result()

    try:
        yield results() if lanes > 1 else map(call, tasks)
    except GeneratorExit:  # the collector may close `in_lanes` on a lane, which must not wait for itself
        while pending:
            pending.pop().cancel()
        raise
    finally:
        wait([future for future in reversed(pending) if not future.cancel()])


def _with_error_last(tasks: Iterator[Callable[[], T]]) -> Iterator[Callable[[], T]]:
    """So that the frames before a bad one are finished."""

    def fail(error: Exception) -> NoReturn:
        raise error

    try:
        yield from tasks
    except Exception as error:
        yield partial(fail, error)


@lru_cache(maxsize=1)
def _pool(lanes: int, threads_a_lane: int) -> ThreadPoolExecutor:
    """All stages of a job share it, so no more frames are in work than there are lanes."""

    def take_share() -> None:
        torch.get_num_threads()  # a thread's first call copies the process's count, and would undo the next line
        torch.set_num_threads(threads_a_lane)
        all_started.wait()

    pool, all_started = ThreadPoolExecutor(lanes, "nitlift lane"), Barrier(lanes)
    with on_threads(torch.get_num_threads()):  # it restores the count, for threads that start later
        try:
            for started in [pool.submit(take_share) for _ in range(lanes)]:
                started.result()
        finally:
            all_started.abort()
    return pool


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of its threads
