"""Time pgmws beside its peers, in one process with the same threads. Each suite rewrites its rows of the CSV."""

from __future__ import annotations

import argparse
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.speed.cases import SUITES
from benchmarks.speed.timing import Case, Timing, time_job

RESULTS = Path(__file__).parents[1] / "results" / "speed.csv"


def measure(cases: Iterable[Case]) -> Iterator[dict[str, Any]]:
    """Yield one row for each case, against its fastest peer."""
    known: dict[Callable, Timing | None] = {}  # cases may share a peer's job
    for case in cases:
        ours = time_job(case.ours, case.quality)
        row = {"work": case.name, "seconds": ours.seconds, "quality": ours.quality}
        known |= {job: _try(job, case.quality) for job in case.peers.values() if job not in known}
        if peers := {name: timing for name, job in case.peers.items() if (timing := known[job])}:
            name, best = min(peers.items(), key=lambda peer: peer[1].seconds)
            row |= {"peer": name, "peer_seconds": best.seconds, "peer_quality": best.quality}
            row["ratio"] = best.seconds / ours.seconds
        print(
            *(f"{cell:.3g}" if isinstance(cell, float) else cell for cell in row.values()),
            sep=" | ",
            flush=True,
        )
        yield row


def _try(job: Callable, quality: Callable) -> Timing | None:
    try:
        return time_job(job, quality)
    except Exception:  # Snorkel raises a bare Exception when its loss is NaN
        return None


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; by default all"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite is called {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.suites or SUITES:
            rows = pd.DataFrame({"suite": name} | row for row in measure(SUITES[name](Path(scratch))))
            others = pd.read_csv(RESULTS).query("suite != @name") if RESULTS.exists() else None
            table = pd.concat([others, rows]).sort_values("suite", kind="stable")
            table.to_csv(RESULTS, index=False, float_format="%.3g")


if __name__ == "__main__":
    main()
