"""Threads over chunks, in place of threads inside each matrix product."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

S = TypeVar("S")
T = TypeVar("T")


def map_in_threads(function: Callable[[S], T], items: Sequence[S]) -> Iterator[T]:
    """Yield the results in order, on as many threads as BLAS is allowed (see OMP_NUM_THREADS)."""
    threads = (
        min(len(items), max((pool["num_threads"] for pool in _blas().info()), default=1)) if items[1:] else 1
    )
    if threads == 1:
        yield from map(function, items)
        return
    with serial_blas(), ThreadPoolExecutor(threads) as pool:
        running: deque[Future[T]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > threads:  # bounds the results that wait in memory
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def serial_blas() -> AbstractContextManager:
    """Keep BLAS on one thread. After a threaded call its threads spin for a while, and slow the next pass."""
    return _blas().limit(limits=1)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
