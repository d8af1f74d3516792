"""Threads over chunks, in place of threads inside each matrix product."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

S = TypeVar("S")
T = TypeVar("T")

_LEAST_WORK_CELLS, _MOST_WORK_CELLS = 2**16, 2**19  # the cache holds that many floats


class _Allowance(threading.local):
    threads = 0  # what BLAS was allowed before `serial_blas`, or 0 outside it


_allowance = _Allowance()


def map_in_threads(function: Callable[[S], T], items: Sequence[S]) -> Iterator[T]:
    """Yield the results in order, on as many threads as BLAS is allowed (see OMP_NUM_THREADS)."""
    if len(items) < 2:
        yield from map(function, items)
        return
    with serial_blas() as threads:
        yield from map(function, items) if threads == 1 else _map_in_pool(function, items, threads)


def row_blocks(n_rows: int, cells_per_row: int, block_cells: int) -> list[slice]:
    """Return runs of rows of about `block_cells` cells, so that work on one needs little room."""
    step = max(block_cells // max(cells_per_row, 1), 1)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def work_blocks(n_rows: int, cells_per_row: int, chunk_cells: int) -> list[slice]:
    """Return runs of a chunk's rows that take, as single-precision floats, about the room of its votes."""
    return row_blocks(n_rows, cells_per_row, min(max(chunk_cells // 4, _LEAST_WORK_CELLS), _MOST_WORK_CELLS))


@contextmanager
def serial_blas() -> Iterator[int]:
    """Keep BLAS on one thread, and give the number it had. Its idle threads spin, and slow the next pass."""
    if _allowance.threads:
        yield _allowance.threads
        return
    threads = max((pool["num_threads"] for pool in _blas().info()), default=1)
    with _blas().limit(limits=1):
        _allowance.threads = threads
        try:
            yield threads
        finally:
            _allowance.threads = 0


def _map_in_pool(function: Callable[[S], T], items: Sequence[S], threads: int) -> Iterator[T]:
    running: deque[Future[T]] = deque()
    # Items under way take memory, so however many cores there are, most of the items wait.
    at_work = max(len(items) // 3, 2)
    most_under_way = threads + 1 if threads <= at_work else at_work
    try:
        for item in items:
            running.append(_pool(threads).submit(function, item))
            if len(running) >= most_under_way:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        wait(running)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # it has a BLAS of its own, which must be loaded to be found

    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    """The threads outlive a pass, which would be over before new ones had spread across the cores.

    Each is allowed only itself, so that none waits for its own pool.
    """
    return ThreadPoolExecutor(threads, "pgmws", setattr, (_allowance, "threads", 1))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits the pool without its threads
