"""``pgmws benchmark``: estimators and structure learners compared on planted models."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from pgmws.cli.console import complain, say, show_table, working
from pgmws.cli.figures import FigureFormat, figure
from pgmws.cli.reading import listed
from pgmws.io import write_table
from pgmws.io.outputs import check_outputs

if TYPE_CHECKING:
    import pandas as pd

_PANEL = (3.6, 2.7)  # inches


def benchmark(
    *,
    output: Annotated[Path, Parameter(alias="-o")] = Path("results"),
    estimators: Sequence[str] = (),
    learners: Sequence[str] = (),
    generators: Sequence[str] = (),
    sizes: Sequence[str] = (),
    n_lfs: Sequence[str] = (),
    graphs: Sequence[str] = (),
    repeats: int | None = None,
    only: Literal["estimators", "learners"] | None = None,
    jobs: Annotated[int, Parameter(alias="-j")] = 1,
    seed: int = 0,
    figure_format: FigureFormat = "png",
    names: Annotated[bool, Parameter(name="--list")] = False,
) -> None:
    """Compare estimators and structure learners on planted models, whose truth is known.

    Parameters
    ----------
    output
        The folder for the CSV files and the figures, by default results.
    estimators
        The estimators, as in MajorityVote,EM.
    learners
        The structure learners.
    generators
        The planted models.
    sizes
        The numbers of rows, as in 1000,10000.
    n_lfs
        The numbers of LFs.
    graphs
        What each estimator is told of the dependencies: any of none, learned and true.
    repeats
        The number of planted models for each setting.
    only
        Compare only the estimators or only the learners.
    jobs
        The number of processes, or -1 for one on each core. Only the times depend on it.
    seed
        Seeds the planted models and the fits.
    figure_format
        The figures' file type.
    names
        List the names that can be chosen, and the default grid.
    """
    from pgmws import comparison
    from pgmws.comparison.choices import choose

    if names:
        _list_choices()
        return
    grid: dict[str, Any] = {
        "generators": listed(generators) or comparison.DEFAULT_GENERATORS,
        "sizes": _numbers("--sizes", sizes) or comparison.DEFAULT_SIZES,
        "n_lfs": _numbers("--n-lfs", n_lfs) or comparison.DEFAULT_N_LFS,
        "repeats": comparison.DEFAULT_REPEATS if repeats is None else repeats,
        "n_jobs": jobs,
        "random_state": seed,
    }
    parts: dict[str, tuple[Any, Any, dict[str, Any]]] = {
        "estimator": (
            comparison.compare_estimators,
            choose("estimator", listed(estimators) or comparison.DEFAULT_ESTIMATORS, comparison.ESTIMATORS),
            {"graphs": listed(graphs) or comparison.GRAPHS},
        ),
        "learner": (
            comparison.compare_learners,
            choose("learner", listed(learners) or comparison.DEFAULT_LEARNERS, comparison.LEARNERS),
            {},
        ),
    }
    paths = {
        kind: [output / f"{kind}s.{end}" for end in ("csv", figure_format)]
        for kind in parts
        if only in (None, f"{kind}s")
    }
    output.mkdir(parents=True, exist_ok=True)
    written = [path for pair in paths.values() for path in pair]
    check_outputs(written, [])
    for kind, (table_path, figure_path) in paths.items():
        compare, methods, more = parts[kind]
        with working(f"Comparing {kind}s") as advance:
            results = compare(methods, **grid, **more, progress=advance)
        if (results["reason"] != "").all():
            raise ValueError(f"No run of the {kind}s could be done. {results['reason'].iloc[0]}")
        write_table(results, table_path)
        _show(results if sizes else results[results["n_rows"] == results["n_rows"].max()], kind)
        with working("Drawing"):
            _draw(results, kind, figure_path)
    say(f"Wrote {', '.join(map(str, written))}. The CSV files have every run at every size.")


def _list_choices() -> None:
    from pgmws import comparison

    for kind in ("ESTIMATORS", "LEARNERS", "GENERATORS"):
        known, default = getattr(comparison, kind), getattr(comparison, f"DEFAULT_{kind}")
        say(f"--{kind.lower()}: {', '.join(name + '*' * (name in default) for name in known)}")
    say(
        f"The default grid has those marked *, --sizes {','.join(map(str, comparison.DEFAULT_SIZES))}, "
        f"--n-lfs {comparison.DEFAULT_N_LFS} and --repeats {comparison.DEFAULT_REPEATS}."
    )


def _numbers(option: str, values: Sequence[str]) -> list[int]:
    try:
        numbers = [float(value) for value in listed(values)]
    except ValueError:
        numbers = [math.nan]
    if not all(number >= 1 and number.is_integer() for number in numbers):
        raise ValueError(f"{option} takes whole numbers from 1 up, as in 1000,10000, not {' '.join(values)}.")
    return list(map(int, numbers))


def _show(results: pd.DataFrame, kind: str) -> None:
    from pgmws.comparison import ESTIMATOR_SCORES, LEARNER_SCORES, summarize

    keys, scores = ([kind, "graph"], ESTIMATOR_SCORES) if kind == "estimator" else ([kind], LEARNER_SCORES)
    header, summary = [*keys, *(score.replace("_", " ") for score in scores)], summarize(results)
    repeats = results["repeat"].nunique()
    for (generator, n_rows, n_lfs), group in summary.groupby(["generator", "n_rows", "n_lfs"], sort=False):
        say(f"{kind.title()}s on {generator}: {n_rows:,} rows, {n_lfs} LFs, mean ± sd of {repeats} repeat(s)")
        rows = (
            [*(row[key] for key in keys), *(_spread(row[score], row[f"{score}_sd"]) for score in scores)]
            for _, row in group.iterrows()
        )
        show_table(header, rows, words=keys)
    for column, what in (("reason", "could not be done"), ("warning", "warned")):
        for method, messages in results[results[column] != ""].groupby(kind, sort=False)[column]:
            complain("warning", f"{len(messages)} run(s) of {method} {what}: {messages.iloc[0]}")


def _spread(mean: float, sd: float) -> str:
    return "-" if math.isnan(mean) else f"{mean:.3f}" if math.isnan(sd) else f"{mean:.3f} ±{sd:.3f}"


def _draw(results: pd.DataFrame, kind: str, path: Path) -> None:
    """Draw a row of panels for each generator: the scores against the size, the first for each graph."""
    from pgmws.plots import benchmark_curves

    if kind == "estimator":
        graphs = list(results["graph"].unique())
        usual = "learned" if "learned" in graphs else graphs[0]
        panels = [("oracle_distance", graph) for graph in graphs] + [
            ("parameter_error", usual),
            ("seconds", usual),
        ]
    else:
        panels = [(score, None) for score in ("precision", "recall", "exact", "seconds")]
    settings = results.groupby(["generator", "n_lfs"], sort=False)
    with figure(path, (_PANEL[0] * len(panels), _PANEL[1] * len(settings) + 0.4)) as drawing:
        axes = drawing.subplots(len(settings), len(panels), squeeze=False)
        for row, ((generator, n_lfs), runs) in zip(axes, settings, strict=True):
            for ax, (score, graph) in zip(row, panels, strict=True):
                if score == panels[0][0] and ax is not row[0]:
                    ax.sharey(row[0])
                shown = runs if graph is None else runs[runs["graph"] == graph]
                log_y = (kind == "estimator" or score == "seconds") and bool((shown[score] > 0).any())
                benchmark_curves(shown, "n_rows", score, kind, ax, log_x=True, log_y=log_y)
                title = f"{generator}, {n_lfs} LFs" + ("" if graph is None else f", graph: {graph}")
                ax.set(title=title, xlabel="rows", ylabel=score.replace("_", " "))
                if ax.get_legend() is not None:
                    ax.get_legend().remove()
            row[0].autoscale(axis="y")  # now that the panels which share its scale are drawn
        drawing.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
