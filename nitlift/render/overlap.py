"""Reading ahead and writing behind, so that decoding, computing and encoding overlap."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def _worker() -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(1)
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
