"""Measure memory. Prints a Markdown table; needs no peer, and a POSIX system."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from pgmws import LabelModel, synthetic
from pgmws.estimators import EM, InverseCovariance, Triplets

Draw = Callable[[], tuple[Any, np.ndarray]]
MB = 1e6


def dense(n_rows: int, n_lfs: int, n_classes: int = 2) -> tuple[np.ndarray, np.ndarray]:
    planted = synthetic.independent(n_rows, n_lfs, n_classes=n_classes, accuracy=(0.5, 0.7), random_state=0)
    return planted.L, planted.y


def thin(
    n_rows: int, n_lfs: int, n_classes: int, per_row: int, rules: bool = False
) -> tuple[Any, np.ndarray]:
    """Sparse votes, about `per_row` on each row, from workers or from rules for one class each."""
    rng = np.random.default_rng(0)
    y, shape = rng.integers(n_classes, size=n_rows), (n_rows, per_row)
    lfs = rng.integers(n_lfs, size=shape)
    right = rng.random(shape) < rng.uniform(0.3, 0.9, n_lfs)[lfs] + 0.6 / n_classes
    votes = (y[:, None] + ~right * rng.integers(1, n_classes, shape)) % n_classes
    if rules:
        lfs = rng.integers(n_lfs // n_classes, size=shape) * n_classes + votes
    cells, first = np.unique(np.arange(n_rows)[:, None] * n_lfs + lfs, return_index=True)
    states = (votes.ravel()[first] + 1).astype(np.int8)
    return sparse.csr_array((states, np.array(np.divmod(cells, n_lfs), np.int32)), shape=(n_rows, n_lfs)), y


FOUR = [Triplets, InverseCovariance, EM, LabelModel]
JOBS: list[tuple[str, Draw, list[Any]]] = [
    ("100,000 × 50", partial(dense, 100_000, 50), [LabelModel]),
    ("1,000,000 × 50", partial(dense, 1_000_000, 50), FOUR),
    ("10,000,000 × 50", partial(dense, 10_000_000, 50), [LabelModel]),
    ("10,000 × 1,000", partial(dense, 10_000, 1_000), FOUR),
    (
        "1,000,000 items × 10,000 workers, 5 votes each",
        partial(thin, 1_000_000, 10_000, 2, 5),
        [EM, LabelModel],
    ),
    ("100,000 × 1,200 workers, 56 classes, 1%", partial(thin, 100_000, 1_200, 56, 12), [EM, LabelModel]),
    (
        "100,000 × 1,200 rules, 56 classes, 1%",
        partial(thin, 100_000, 1_200, 56, 12, True),
        [Triplets, EM, LabelModel],
    ),
]


def measure(draw: Draw, kind: Any) -> str:
    """Return the table cells of one fit and prediction. It runs in a process of its own."""
    import resource

    warnings.simplefilter("ignore")
    L, y = draw()
    tracemalloc.start()
    accuracy = (kind().fit_predict_proba(L).argmax(axis=1) == y).mean()
    allocated, peak = tracemalloc.get_traced_memory()[1], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"{accuracy:.1%} | {allocated / MB:,.0f} MB | {_bytes(peak) / MB:,.0f} MB"


def in_memory() -> None:
    print("| Votes | Estimator | Accuracy | Allocated | Process peak |\n" + "| --- " * 5 + "|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, draw, kinds in JOBS:
            for kind in kinds:
                print(
                    f"| {name} | `{kind.__name__}` | {pool.submit(measure, draw, kind).result()} |",
                    flush=True,
                )


def streamed(n_rows: int, n_lfs: int = 20, part_rows: int = 1_000_000) -> None:
    """Run ``pgmws label`` on a folder of Parquet files, at its default memory cap."""
    params = synthetic.independent(0, n_lfs, accuracy=(0.55, 0.75), random_state=0).params
    with tempfile.TemporaryDirectory() as scratch:
        folder, out = Path(scratch, "votes"), Path(scratch, "labels.parquet")
        folder.mkdir()
        for part, start in enumerate(range(0, n_rows, part_rows)):
            planted = synthetic.from_params(params, min(part_rows, n_rows - start), random_state=part)
            pq.write_table(
                pa.table({f"lf_{j}": planted.L[:, j] for j in range(n_lfs)}), folder / f"{part:05}.parquet"
            )
        begun = perf_counter()
        command = [sys.executable, "-m", "pgmws", "label", str(folder), "-o", str(out)]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        seconds = perf_counter() - begun
        if status:
            raise SystemExit("pgmws label failed.")
        labels = pq.ParquetFile(out)
        first = next(labels.iter_batches(min(part_rows, n_rows), columns=["p_1"]))["p_1"].to_numpy()
        oracle = synthetic.from_params(params, min(part_rows, n_rows), random_state=0).oracle()[
            : len(first), 1
        ]
        print(
            f"\n`pgmws label` on {labels.metadata.num_rows:,} rows × {n_lfs} LFs of Parquet: {seconds:.0f} s, process peak "
            f"{_bytes(usage.ru_maxrss) / MB:,.0f} MB, mean distance to the oracle {np.abs(first - oracle).mean():.4f}."
        )


def _bytes(max_rss: int) -> int:
    return max_rss if sys.platform == "darwin" else max_rss * 1024


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--only", choices=["memory", "stream"])
    parser.add_argument("--stream-rows", type=int, default=100_000_000)
    arguments = parser.parse_args()
    if arguments.only != "stream":
        in_memory()
    if arguments.only != "memory":
        streamed(arguments.stream_rows)
