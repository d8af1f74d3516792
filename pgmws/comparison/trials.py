"""Running a trial at every point of a grid, with the same results for any number of jobs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]
Trial = Callable[..., Iterable[Row]]
Progress = Callable[[int, int], object]


def run_grid(
    trial: Trial, grid: Mapping[str, Iterable[Any]], *, n_jobs: int = 1, progress: Progress | None = None
) -> pd.DataFrame:
    """Call ``trial(**point)`` at every point of a grid, and gather the rows that it yields.

    Parameters
    ----------
    trial : callable
        Yields dicts. It takes its randomness from the point alone, such as from a "seed" axis.
    grid : mapping from name to values
        The axes; every combination is a point.
    n_jobs : int
        The number of processes, or -1 for one on each core.
    progress : callable, optional
        Called with the points done and the points in all, at the start and after each point.

    Returns
    -------
    DataFrame
        The point's columns and then the row's, in the order of the grid.

    Examples
    --------
    >>> run_grid(lambda a, b: [{"total": a + b}], {"a": [1, 2], "b": [10]})
       a   b  total
    0  1  10     11
    1  2  10     12
    """
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    return run_points(trial, points, n_jobs, progress)


def run_points(trial: Trial, points: list[Row], n_jobs: int, progress: Progress | None) -> pd.DataFrame:
    """As `run_grid`, for points that need not form a grid."""
    import pandas as pd
    from joblib import Parallel, delayed

    if n_jobs == 0:
        raise ValueError("n_jobs is 0. Give a number of processes, or -1 for one on each core.")
    report = progress or (lambda done, total: None)
    report(0, len(points))
    rows: list[Row] = []
    batches = Parallel(n_jobs, return_as="generator")(delayed(_run)(trial, point) for point in points)
    for done, batch in enumerate(batches, start=1):
        rows += batch
        report(done, len(points))
    return pd.DataFrame(rows)


def _run(trial: Trial, point: Row) -> list[Row]:
    # The number of threads changes the order of floating-point sums, and what a timing means.
    with threadpool_limits(1):
        return [point | row for row in trial(**point)]
