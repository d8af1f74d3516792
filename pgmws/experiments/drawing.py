"""The few kinds of panel that the figures are made of, in the style of `pgmws.plots`."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.container import BarContainer
from matplotlib.figure import Figure
from matplotlib.legend_handler import HandlerTuple

from pgmws import plots
from pgmws.experiments.claims import Estimate

_AXIS_LABELS = {
    "n": "Rows, n",
    "m": "Labeling functions, m",
    "error": "RMSE of the LFs' accuracies",
    "accuracy": "Label accuracy, %",
    "exact": "Share of trials with the exact graph",
    "seconds": "Seconds to fit",
}
_HATCHES = {"-": "", "--": "////", ":": "....", "-.": "xxxx"}  # a method's variants, as bars
_ERROR_BARS = {"linewidth": 0.8, "ecolor": "#555555"}
_INCHES_PER_LETTER = 0.068  # of a legend's text


def panels(columns: int, rows: int = 1, *, width: float = 4.2, height: float = 3.4) -> tuple[Figure, Any]:
    """Return a figure and its Axes in reading order; `width` and `height` are one panel's, in inches."""
    figure = Figure((width * columns, height * rows + 0.4))
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def gather_legends(figure: Figure) -> None:
    """Replace the panels' legends by one below them, where it covers no data."""
    entries: dict[str, dict[bool, Any]] = {}  # a method may be a bar in one panel and a line in another
    for ax in figure.axes:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            entries.setdefault(label, {})[isinstance(handle, BarContainer)] = handle
        if legend := ax.get_legend():
            legend.remove()
    if entries:
        room = max(int(figure.get_figwidth() / (0.75 + _INCHES_PER_LETTER * max(map(len, entries)))), 1)
        columns = int(np.ceil(len(entries) / np.ceil(len(entries) / room)))
        handles: list[Any] = [tuple(kinds.values()) for kinds in entries.values()]
        side_by_side = {tuple: HandlerTuple(None)}
        figure.legend(
            handles,
            entries,
            loc="outside lower center",
            ncols=columns,
            handlelength=3,
            handler_map=side_by_side,
        )


def curves(
    ax: Axes, results: pd.DataFrame, x: str, y: str, by: str = "method", *, log: str = "", **settings: Any
) -> None:
    """Draw the mean and the standard error of `y` against `x` for each group. `log` names the logarithmic axes.

    Groups other than methods take shades of one scale, so that a colour always stands for the same method.
    """
    styles = plots.method_styles(results[by].unique())
    if by != "method":
        for style, shade in zip(styles.values(), np.linspace(0.1, 0.9, len(styles)), strict=True):
            style["color"] = colormaps["copper"](shade)
    plots.benchmark_curves(
        results, x, y, by, ax, spread="se", log_x="x" in log, log_y="y" in log, styles=styles
    )
    ax.set(**{"xlabel": _AXIS_LABELS.get(x, x), "ylabel": _AXIS_LABELS.get(y, y)} | settings)
    for name in log:
        getattr(ax, f"{name}axis").set_major_formatter("{x:,g}")


def reference(ax: Axes, values: pd.Series, label: str, linestyle: str = "-") -> None:
    """Draw a curve of theory or of the oracle, under the methods and wide enough to show beside them."""
    ax.plot(
        values.index, values, linestyle=linestyle, color="#CCCCCC", linewidth=4.5, zorder=1.5, label=label
    )


def mark(ax: Axes, x: Any, y: Any, label: str = "published") -> None:
    """Mark single values."""
    ax.plot(x, y, "k*", markersize=9, markerfacecolor="white", zorder=3, label=label)


def rate(ax: Axes, means: pd.Series, exponent: float = -0.5) -> None:
    """Draw a power law in n, a little below the curve `means` so as not to hide it."""
    n = means.index.to_numpy(float)
    level = 0.6 * np.exp(np.mean(np.log(means.to_numpy()) - exponent * np.log(n)))
    reference(ax, pd.Series(level * n**exponent, n), f"$n^{{{exponent:g}}}$", ":")


def bars(ax: Axes, heights: Estimate, published: pd.Series | None = None, **settings: Any) -> None:
    """Draw a bar with its standard error for each (group, method) of `heights`, and mark the `published` ones."""
    index = heights.value.index
    groups, styles = index.unique(0), plots.method_styles(index.unique(1))
    width = 0.8 / len(styles)
    turns = index.unique(1).get_indexer(index.get_level_values(1)) - (len(styles) - 1) / 2
    places = pd.Series(groups.get_indexer(index.get_level_values(0)) + width * turns, index)
    for method, style in styles.items():
        x, value, error = (series.xs(method, level=1) for series in (places, heights.value, heights.error))
        look = {"color": style["color"], "hatch": _HATCHES[style["linestyle"]], "edgecolor": "white"}
        ax.bar(x, value, width, yerr=error, label=method, error_kw=_ERROR_BARS, **look)
    if published is not None and len(shown := published.index.intersection(index)):
        mark(ax, places[shown], published[shown])
    ax.set_xticks(range(len(groups)), groups)
    ax.grid(False, axis="x")
    ax.set(**settings)
