"""One way to time everything."""

from __future__ import annotations

import gc
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from time import perf_counter, sleep
from typing import Any

_BUDGET = 1.5  # seconds of repeats for each side
_MOST_REPEATS = 40
_LONG = 3.0  # seconds; warm-up is then a negligible part, and one run is enough
_COOL_DOWN = 0.2  # seconds, in which the other side's idle threads stop spinning


@dataclass(frozen=True)
class Case:
    """A piece of work done by pgmws and by its peers; `quality` describes a result of either."""

    name: str
    ours: Callable[[], Any]
    peers: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    quality: Callable[[Any], str] = lambda result: ""


@dataclass(frozen=True)
class Timing:
    seconds: float
    quality: str


def time_job(job: Callable[[], Any], quality: Callable[[Any], str]) -> Timing:
    """Return the best of several runs, so that the first one's warm-up does not count."""
    gc.collect()
    sleep(_COOL_DOWN)
    times: list[float] = []
    while len(times) < _MOST_REPEATS and sum(times) < (_LONG if len(times) < 3 else _BUDGET):
        start = perf_counter()
        result = job()
        times.append(perf_counter() - start)
    return Timing(min(times), quality(result))
