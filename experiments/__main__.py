"""Run the experiments, and write each one's figure, numbers and verdicts."""

from __future__ import annotations

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from time import perf_counter

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from experiments import NAMES
from experiments.harness import gallery
from experiments.harness.run import CHECKOUT, MissingData, Run
from experiments.harness.runner import load, perform

_INTERRUPTED = 130  # what a shell reports for Ctrl-C


def main(arguments: list[str] | None = None) -> int:
    """Return the exit status: 0 even if a claim differs or data is missing, and 1 if an experiment crashed."""
    options = _parse(arguments)
    console = Console(highlight=False, markup=False, soft_wrap=True)
    if options.list:
        for name in NAMES:
            console.print(f"{name:28}{str(load(name).__doc__).splitlines()[0]}")
        return 0
    names = list(dict.fromkeys(options.names or NAMES))
    if options.resume:
        kept = [name for name, entry in gallery.finished(options.out).items() if entry.size == options.size]
        names = [name for name in names if name not in kept]
    run, crashed = Run(options.size, options.data, options.jobs), []
    for position, name in enumerate(names, start=1):
        label = f"[{position}/{len(names)}] {name}"
        try:
            _perform_aloud(name, label, run, options.out, console)
        except MissingData as missing:
            console.print(f"{label}: skipped. {missing}")
        except KeyboardInterrupt:
            console.print(f"Interrupted. What has finished is in {options.out}; --resume runs the rest.")
            return _INTERRUPTED
        except Exception:  # one broken experiment does not cost the others their run
            console.print_exception()
            crashed.append(name)
    console.print(f"Crashed: {', '.join(crashed)}." if crashed else f"Done. See {options.out / 'README.md'}.")
    return 1 if crashed else 0


def _perform_aloud(name: str, label: str, run: Run, out: Path, console: Console) -> None:
    start = perf_counter()
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        shown = replace(run, progress=lambda done, total: bar.update(task, completed=done, total=total))
        checks = perform(name, shown, out)
    console.print(f"{label} ({perf_counter() - start:.0f} s)")
    for check in checks:
        console.print(f"    {check.verdict}: {check.claim} Ours: {check.ours}")


def _parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m experiments", description=__doc__)
    add, size = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("names", nargs="*", metavar="NAME", help="the experiments to run (default: all)")
    add("--list", action="store_true", help="describe the experiments")
    size("--quick", dest="size", action="store_const", const="quick", help="fewer trials")
    size("--tiny", dest="size", action="store_const", const="tiny", help="only enough to show that it runs")
    add("--data", type=Path, default=Run.data, help="the folder of real data (default: ../shared/data)")
    add(
        "--out", type=Path, default=CHECKOUT / "paper_figures", help="where to write (default: paper_figures)"
    )
    add("--jobs", type=int, default=-1, help="the number of processes (default: one on each core)")
    add("--resume", action="store_true", help="leave out what has already finished at this size")
    parser.set_defaults(size="full")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.names if name not in NAMES]:
        parser.error(f"there is no experiment called {unknown[0]!r}. Choose from {', '.join(NAMES)}.")
    if options.jobs == 0:
        parser.error("--jobs takes a number of processes, or -1 for one on each core.")
    if options.out.exists() and not options.out.is_dir():
        parser.error(f"--out takes a folder, and {options.out} is a file.")
    if (options.out / "README.md").exists() and not gallery.wrote_readme(options.out):
        parser.error(f"{options.out} has a README.md of its own, which would be lost. Choose another --out.")
    return options


if __name__ == "__main__":
    sys.exit(main())
