"""Figures of a table of benchmark trials."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from pgmws.comparison.scores import LOSSES
from pgmws.comparison.significance import chosen_score
from pgmws.estimators.settings import check_choice
from pgmws.plots.methods import method_styles
from pgmws.plots.theme import as_text, canvas, legend, log_ticks

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_QUANTILES = {"quartiles": (0.25, 0.75), "range": (0.0, 1.0)}
_SIZES = {"n_rows": "rows", "n_lfs": "LFs"}
_PANEL, _LEGEND_WIDTH = (3.6, 2.7), 2.0  # inches
_DODGE, _ALL_DODGES = 0.055, 0.36  # inches between neighbouring curves, and at most from first to last


def benchmark_curves(
    table: pd.DataFrame,
    x: str,
    y: str,
    group: str | None = None,
    ax: Axes | Figure | None = None,
    *,
    spread: Literal["sd", "se", "quartiles", "range"] | None = "sd",
    log_x: bool = False,
    log_y: bool = False,
    styles: dict[Any, dict[str, Any]] | None = None,
) -> Axes:
    """Draw a curve of `y` against `x` for each group, with bars for the spread over trials.

    Parameters
    ----------
    table : DataFrame
        One row for each trial, as `pgmws.comparison` returns. Rows where `y` is missing are skipped.
    x, y, group : str
        Column names. Groups take their colours from `method_styles`.
    ax : matplotlib Axes or empty Figure, optional
    spread : {"sd", "se", "quartiles", "range"} or None
        The mean with a standard deviation or a standard error each way, kept within the values seen;
        the median with the quartiles or the extremes; or the mean alone.
    log_x, log_y : bool
    styles : dict, optional
        For each group, a "color" and any other keywords of matplotlib's ``plot``.

    Examples
    --------
    >>> import pandas as pd
    >>> trials = pd.DataFrame({"n": [10, 10, 99, 99], "error": [4, 6, 1, 2], "method": "EM"})
    >>> benchmark_curves(trials, "n", "error", "method").lines[0].get_ydata().tolist()
    [5.0, 1.5]
    """
    if absent := [column for column in (x, y, group) if column is not None and column not in table]:
        raise ValueError(f"The table has no column {absent[0]!r}. Its columns are {list(table.columns)}.")
    groups = [y] if group is None else table[group].dropna().unique()
    with canvas(ax) as ax:
        lines = _draw_curves(ax, table, x, y, group, styles or method_styles(groups), spread)
        _scale(ax, log_x, log_y)
        ax.set(xlabel=as_text(x, 60), ylabel=as_text(y, 60))
        if group is not None:
            legend(ax, list(lines.values()), list(lines))
    return ax


def benchmark_facets(
    results: pd.DataFrame,
    score: str | None = None,
    x: str = "n_rows",
    figure: Figure | None = None,
) -> Figure:
    """Draw each method's curve in a grid of panels, a row for each generator and a column for each graph.

    Points are means over the repeats, with one standard error each way. Losses and times are on a log scale.

    Parameters
    ----------
    results : DataFrame
        From `pgmws.comparison.compare_estimators` or `compare_learners`.
    score : str, optional
        By default each set's usual score, or the edges' F1.
    x : {"n_rows", "n_lfs"}
        Each value of the other one gets its own rows of panels.
    figure : empty matplotlib Figure, optional
    """
    check_choice("x", x, tuple(_SIZES))
    score, method = chosen_score(results, score), "learner" if "learner" in results else "estimator"
    other = next(size for size in _SIZES if size != x)
    results = results if "graph" in results else results.assign(graph="")
    rows = list(results[results[score].notna()].groupby(["generator", other], sort=False))
    graphs, styles = results["graph"].unique(), method_styles(sorted(results[method].unique()))
    lines: dict[Any, Any] = {}
    if not rows:
        raise ValueError(f"No run has the score {score!r}, so there is nothing to draw.")
    width, height = (
        _PANEL[0] * len(graphs) + _LEGEND_WIDTH,
        max(_PANEL[1] * len(rows), 0.2 * len(styles) + 0.5),
    )
    with canvas(figure, (width, height)) as whole:
        drawing: Any = whole.figure
        whole.remove()
        panels = drawing.subplots(len(rows), len(graphs), sharey="row", squeeze=False)
        for axes, ((generator, size), runs) in zip(panels, rows, strict=True):
            for ax, graph in zip(axes, graphs, strict=True):
                lines |= _draw_curves(ax, runs[runs["graph"] == graph], x, score, method, styles, "se")
                title = f"{as_text(generator)}, {size:,} {_SIZES[other]}"
                ax.set(title=f"{title}, graph: {graph}" if len(graphs) > 1 else title, xlabel=_SIZES[x])
                if not ax.lines:
                    ax.set(xticks=[], xlabel="no scores")
            for ax in axes:
                _scale(ax, bool(ax.lines), score in LOSSES and bool((runs[score].dropna() > 0).all()))
            axes[0].set_ylabel(
                as_text(runs["metric"].iloc[0] if score == "score" else score).replace("_", " ")
            )
        shown = [name for name in styles if name in lines]
        place = {"loc": "upper left", "bbox_to_anchor": (1.02, 1), "handlelength": 3}
        legend(panels[0, -1], [lines[name] for name in shown], shown, **place)
        panels[0, -1].get_legend().set_in_layout(False)  # a long legend runs down beside the other rows
        drawing.get_layout_engine().set(rect=(0, 0, 1 - _LEGEND_WIDTH / width, 1))
    return drawing


def edge_curves(learners: Mapping[Any, Any], truth: Any, ax: Axes | Figure | None = None) -> Axes:
    """Draw each structure learner's precision against its recall, as its threshold falls.

    Parameters
    ----------
    learners : dict from name to fitted learner
        Or to anything else that `pgmws.structure.edge_curve` takes.
    truth : nx.Graph or iterable of pairs
    ax : matplotlib Axes or empty Figure, optional
    """
    from pgmws.structure import edge_curve

    lines, names = [], []
    with canvas(ax, (6.5, 3.8)) as ax:
        for i, (name, style) in enumerate(method_styles(learners).items()):
            curve = edge_curve(learners[name], truth)
            width = 1 + 0.9 * (len(learners) - 1 - i)  # so that equal curves show as stripes
            steps = np.r_[0, curve.recall], np.r_[curve.precision[0], curve.precision]
            lines += ax.step(*steps, where="pre", color=style["color"], linewidth=width)
            names.append(f"{name} (AP {curve.average_precision:.2f})")
        ax.set(xlabel="Recall of the true edges", ylabel="Precision", ylim=(0, 1.04))
        legend(ax, lines, names, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _draw_curves(
    ax: Axes,
    table: pd.DataFrame,
    x: str,
    y: str,
    group: str | None,
    styles: dict[Any, Any],
    spread: str | None,
) -> dict[Any, Any]:
    """Return each group's line. Groups are drawn a little to one side of each other, so that none is hidden."""
    from matplotlib.transforms import ScaledTranslation

    if spread is not None:
        check_choice("spread", spread, ("sd", "se", *_QUANTILES))
    levels = {} if table[x].dtype.kind in "iuf" else {level: i for i, level in enumerate(table[x].unique())}
    groups = {name: table if group is None else table[table[group] == name] for name in styles}
    groups = {name: rows for name, rows in groups.items() if rows[y].notna().any()}
    lines = {}
    for i, (name, rows) in enumerate(groups.items()):
        places, style = rows[x].map(levels).astype(int) if levels else rows[x], styles[name]
        centre, low, high = _band(rows[y].astype(float).groupby(places), spread)
        (lines[name],) = drawn = ax.plot(
            centre.index, centre, label=as_text(name, 48), linewidth=1.2, **style
        )
        bars = [ax.vlines(centre.index, low, high, color=style["color"], linewidth=0.8)] if spread else []
        inches = (i - (len(groups) - 1) / 2) * min(_DODGE, _ALL_DODGES / len(groups))
        for artist in (*drawn, *bars):
            artist.set_transform(ax.transData + ScaledTranslation(inches, 0, ax.figure.dpi_scale_trans))
    ax.margins(x=0.08)
    if levels:
        ax.set_xticks(range(len(levels)), [as_text(level, 20) for level in levels], rotation=30, ha="right")
    return lines


def _scale(ax: Axes, log_x: bool, log_y: bool) -> None:
    for axis, is_log in (("x", log_x), ("y", log_y)):
        if is_log:
            ax.set(**{f"{axis}scale": "log"})
    log_ticks(ax.xaxis)
    log_ticks(ax.yaxis)


def _band(trials: Any, spread: str | None) -> tuple[pd.Series, pd.Series, pd.Series]:
    if spread in _QUANTILES:
        return trials.median(), *map(trials.quantile, _QUANTILES[spread])
    mean, width = trials.mean(), (trials.sem() if spread == "se" else trials.std()).fillna(0)
    return mean, np.maximum(mean - width, trials.min()), np.minimum(mean + width, trials.max())
