"""Threads over chunks, in place of threads inside each matrix product."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from functools import cache
from threading import current_thread
from typing import TypeVar

from threadpoolctl import ThreadpoolController

S = TypeVar("S")
T = TypeVar("T")

_WORKER = "pgmws-worker"


def map_in_threads(function: Callable[[S], T], items: Sequence[S]) -> Iterator[T]:
    """Yield the results in order, on as many threads as BLAS is allowed (see OMP_NUM_THREADS)."""
    is_nested = current_thread().name.startswith(_WORKER)  # it would wait for its own pool
    threads = (
        1 if is_nested or len(items) < 2 else max((pool["num_threads"] for pool in _blas().info()), default=1)
    )
    if threads == 1:
        yield from map(function, items)
        return
    running: deque[Future[T]] = deque()
    with serial_blas():
        try:
            for item in items:
                running.append(_pool(threads).submit(function, item))
                if len(running) > threads:  # bounds the results that wait in memory
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            wait(running)


def serial_blas() -> AbstractContextManager:
    """Keep BLAS on one thread. After a threaded call its threads spin for a while, and slow the next pass."""
    return _blas().limit(limits=1)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    """The threads outlive a pass, which would be over before new ones had spread across the cores."""
    return ThreadPoolExecutor(threads, _WORKER)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits the pool without its threads
