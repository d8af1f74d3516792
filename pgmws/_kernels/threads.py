"""Threads over chunks, in place of threads inside each matrix product."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

S = TypeVar("S")
T = TypeVar("T")

_BLOCK_CELLS = 2**17  # a few work arrays of this many numbers stay in the second-level cache


class _BlasLimit:
    """BLAS has one setting for the whole process, so the first fit to start lowers it and the last restores it."""

    def __init__(self) -> None:
        self.lock, self.restore = threading.Lock(), ExitStack()
        self.n_holders = self.threads = 0


_limit = _BlasLimit()
_this_thread = threading.local()


def map_in_threads(function: Callable[[S], T], items: Sequence[S]) -> Iterator[T]:
    """Yield the results in order, on as many threads as BLAS is allowed (see OMP_NUM_THREADS)."""
    if len(items) < 2 or getattr(_this_thread, "is_worker", False):  # a worker must not wait for its own pool
        yield from map(function, items)
        return
    with serial_blas() as threads:
        yield from map(function, items) if threads == 1 else _map_in_pool(function, items, threads)


def row_blocks(n_rows: int, cells_per_row: int, block_cells: int = _BLOCK_CELLS) -> list[slice]:
    """Return runs of rows that are short enough for the work on one to stay in the cache."""
    step = max(block_cells // max(cells_per_row, 1), 1)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


@contextmanager
def serial_blas() -> Iterator[int]:
    """Keep BLAS on one thread, and give the number it had. Its idle threads spin, and slow the next pass."""
    limit = _limit
    with limit.lock:
        if not limit.n_holders:
            blas = _blas("scipy.linalg" in sys.modules)
            limit.threads = max((pool["num_threads"] for pool in blas.info()), default=1)
            limit.restore.enter_context(blas.limit(limits=1))
        limit.n_holders += 1
    try:
        yield limit.threads
    finally:
        with limit.lock:
            limit.n_holders -= 1
            if not limit.n_holders:
                limit.restore.close()


def _map_in_pool(function: Callable[[S], T], items: Sequence[S], threads: int) -> Iterator[T]:
    running: deque[Future[T]] = deque()
    try:
        for item in items:
            running.append(_pool(threads).submit(function, item))
            if len(running) > threads:  # results that nobody has taken yet would pile up
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        wait(running)


@cache
def _blas(has_scipy: bool) -> ThreadpoolController:
    """SciPy has a BLAS of its own, which is found only once it is loaded."""
    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    """The threads outlive a pass, which would be over before new ones had spread across the cores."""
    return ThreadPoolExecutor(threads, "pgmws", setattr, (_this_thread, "is_worker", True))


def _after_fork() -> None:
    """A child inherits the pool without its threads, and perhaps a lock that nobody will release."""
    _pool.cache_clear()
    _limit.lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
