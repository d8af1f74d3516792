"""Measure memory, and how time and memory grow. Prints Markdown tables; needs no peer, and a POSIX system."""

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
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from pgmws import LabelModel, synthetic
from pgmws.estimators import EM, InverseCovariance, MajorityVote, Triplets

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


def _named(L: np.ndarray) -> np.ndarray:
    return np.array(["ham", "spam", None], object)[L]


def _answers(L: np.ndarray) -> pd.DataFrame:
    item, worker = np.nonzero(L >= 0)
    return pd.DataFrame({"item": item, "worker": worker, "label": L[item, worker].astype(int)})


FORMS: dict[str, Callable[[np.ndarray], Any]] = {
    "int64": lambda L: L.astype(np.int64),
    "floats with NaN": lambda L: np.where(L < 0, np.nan, L),
    "a frame of int8": pd.DataFrame,
    "a frame of nullable Int8": lambda L: pd.DataFrame(L).astype("Int8").mask(L < 0),
    "a frame of categories": lambda L: pd.DataFrame(_named(L)).astype("category"),
    "an array of names": _named,
    "lists of names": lambda L: np.array(["ham", "spam", ""], object)[L].tolist(),
    "a sparse matrix": lambda L: sparse.csr_array(L + 1),
    "a table of answers": _answers,
}


def in_form(form: str, n_rows: int, n_lfs: int) -> tuple[Any, np.ndarray]:
    L, y = dense(n_rows, n_lfs)
    return FORMS[form](L), y


FOUR = [Triplets, InverseCovariance, EM, LabelModel]
JOBS: list[tuple[str, Draw, list[Any]]] = [
    ("1,000 × 30", partial(dense, 1_000, 30), [LabelModel]),
    ("100,000 × 30", partial(dense, 100_000, 30), FOUR),
    ("100,000 × 50", partial(dense, 100_000, 50), [Triplets, LabelModel]),
    ("1,000,000 × 50", partial(dense, 1_000_000, 50), [MajorityVote, *FOUR]),
    ("10,000,000 × 50", partial(dense, 10_000_000, 50), [Triplets, LabelModel]),
    ("1,000,000 × 5", partial(dense, 1_000_000, 5), [LabelModel]),
    *((f"500,000 × 50, {form}", partial(in_form, form, 500_000, 50), [LabelModel]) for form in FORMS),
    ("100,000 × 1,000", partial(dense, 100_000, 1_000), [Triplets, EM, LabelModel]),
    ("10,000 × 1,000", partial(dense, 10_000, 1_000), FOUR),
    ("100,000 × 200, 10 classes", partial(dense, 100_000, 200, 10), FOUR),
    ("1,000,000 × 200, 10 classes", partial(dense, 1_000_000, 200, 10), [LabelModel]),
    ("20,000 × 20, 50 classes", partial(dense, 20_000, 20, 50), FOUR),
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
    ("1,000,000 × 1,200 workers, 56 classes, 1%", partial(thin, 1_000_000, 1_200, 56, 12), [EM, LabelModel]),
    ("1,000,000 × 1,200 rules, 56 classes, 1%", partial(thin, 1_000_000, 1_200, 56, 12, True), [LabelModel]),
]


def allocation(model: Any, L: Any, method: str = "predict_proba") -> tuple[int, int]:
    """Return the most bytes that a fit and prediction hold at once, and those of the input plus the output."""
    model.fit(dense(100, 5)[0])  # imports are no part of a fit
    tracemalloc.start()
    try:
        proba = getattr(model.fit(L), method)(L)
        allocated = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    if isinstance(L, pd.DataFrame):
        return allocated, proba.nbytes + L.memory_usage().sum()
    if isinstance(L, list):
        return allocated, proba.nbytes + sum(map(sys.getsizeof, [L, *L]))
    parts = (L.data, L.indices, L.indptr) if sparse.issparse(L) else (L,)
    return allocated, sum(part.nbytes for part in (*parts, proba))


def measure(draw: Draw, kind: Any) -> str:
    """Return the table cells of one fit and prediction. It runs in a process of its own."""
    import resource

    warnings.simplefilter("ignore")
    L, y = draw()
    allocated, needed = allocation(kind(), L)  # first, or what one fit leaves for the next would not count
    start = perf_counter()
    proba = kind().fit_predict_proba(L)
    seconds, peak = perf_counter() - start, _bytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    accuracy = (proba.argmax(axis=1) == y).mean()
    return f"{seconds:.2f} s | {accuracy:.1%} | {allocated / MB:,.0f} MB | {allocated / needed:.1f} | {peak / MB:,.0f} MB"


def in_memory() -> None:
    print(
        "| Votes | Estimator | Time | Accuracy | Allocated | Over input + output | Process peak |\n"
        + "| --- " * 7
        + "|"
    )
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
