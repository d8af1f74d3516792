"""Time pgmws beside its peers, in one process with the same threads, and print Markdown tables."""

from __future__ import annotations

import argparse
import statistics
import tempfile
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks.speed.cases import SUITES, Folders
from benchmarks.speed.timing import Case, Timing, time_job


def report(cases: Iterable[Case]) -> list[float]:
    """Print one row for each case, against its fastest peer, and return the ratios."""
    print("| Work | pgmws | Quality | Fastest peer | Time | Quality | Ratio |\n" + "| --- " * 7 + "|")
    ratios: list[float] = []
    known: dict[Callable, Timing | None] = {}  # cases may share a peer's job
    for case in cases:
        ours, cells = time_job(case.ours, case.quality), [""] * 4
        for job in case.peers.values():
            if job not in known:
                known[job] = _try(job, case.quality)
        if peers := {name: timing for name, job in case.peers.items() if (timing := known[job])}:
            name = min(peers, key=lambda name: peers[name].seconds)
            ratios.append(peers[name].seconds / ours.seconds)
            cells = [name, _duration(peers[name].seconds), peers[name].quality, f"{ratios[-1]:.1f}×"]
        elif case.peers:
            cells[0] = f"{', '.join(case.peers)} failed"
        print("|", " | ".join([case.name, _duration(ours.seconds), ours.quality, *cells]), "|", flush=True)
    return ratios


def _try(job: Callable, quality: Callable) -> Timing | None:
    try:
        return time_job(job, quality)
    except Exception:  # Snorkel raises a bare Exception when its loss is NaN
        return None


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; by default all"
    )
    parser.add_argument(
        "--data", type=Path, default=Path("../shared/data"), help="the folder of real vote sets"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite is called {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.suites or SUITES:
            print(f"\n### {name}\n")
            if ratios := report(SUITES[name](Folders(arguments.data, Path(scratch)))):
                print(f"\nMedian ratio {statistics.median(ratios):.1f}×, lowest {min(ratios):.1f}×.")


if __name__ == "__main__":
    main()
