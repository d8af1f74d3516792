"""The few kinds of panel that the figures are made of, in the style of `pgmws.plots`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pgmws import plots

_AXIS_LABELS = {
    "n": "Rows, n",
    "m": "Labeling functions, m",
    "error": "RMSE of E[vote × label]",
    "accuracy": "Label accuracy",
    "exact": "Share of trials with the exact graph",
    "seconds": "Seconds to fit",
}


def panels(columns: int, rows: int = 1, *, width: float = 4.2, height: float = 3.4) -> tuple[Figure, Any]:
    """Return a figure and its Axes in reading order; `width` and `height` are one panel's, in inches."""
    figure = Figure((width * columns, height * rows))
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def curves(
    ax: Axes, results: pd.DataFrame, x: str, y: str, by: str = "method", *, log: str = "", **settings: Any
) -> None:
    """Draw the mean and the spread of `y` against `x` for each group. `log` names the logarithmic axes."""
    spread: Any = "se" if y == "exact" else "sd"
    plots.benchmark_curves(results, x, y, by, ax, spread=spread, log_x="x" in log, log_y="y" in log)
    ax.set(**{"xlabel": _AXIS_LABELS.get(x, x), "ylabel": _AXIS_LABELS.get(y, y)} | settings)
    for name in log:  # plain numbers, at 1, 2 and 5 where there is room
        axis = getattr(ax, f"{name}axis")
        low, high = axis.get_view_interval()
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
        axis.set_major_formatter("{x:,g}")
        axis.set_minor_formatter(ticker.NullFormatter())


def reference(ax: Axes, x: Any, y: Any, label: str, linestyle: str = "--") -> None:
    """Draw a curve of theory or of the oracle."""
    ax.plot(x, y, linestyle=linestyle, color=plots.GREY, linewidth=1.2, label=label)
    ax.legend()


def published(ax: Axes, x: Any, y: Any, label: str = "published") -> None:
    """Mark single published or expected values."""
    ax.plot(x, y, "k*", markersize=7, markerfacecolor="white", zorder=3, label=label)
    ax.legend()


def rate(ax: Axes, means: pd.Series, exponent: float = -0.5) -> None:
    """Draw a power law in n, a little below the curve `means` so as not to hide it."""
    n = means.index.to_numpy(float)
    level = 0.75 * np.exp(np.mean(np.log(means.to_numpy()) - exponent * np.log(n)))
    reference(ax, n, level * n**exponent, f"$n^{{{exponent:g}}}$")


def bars(
    ax: Axes,
    results: pd.DataFrame,
    x: str,
    y: str,
    marks: Mapping[tuple[str, str], float] | None = None,
    **settings: Any,
) -> None:
    """Draw a bar for each method at each `x`, with any published `marks` by (x, method)."""
    table = results.pivot_table(y, x, "method", ["mean", "std"], sort=False, dropna=False)
    methods = results["method"].unique()
    places: dict[tuple[str, str], float] = {}
    width = 0.8 / len(methods)
    for i, method in enumerate(methods):
        centres = np.arange(len(table)) + (i - (len(methods) - 1) / 2) * width
        spread = table["std"][method].replace(0, np.nan)
        ax.bar(centres, table["mean"][method], width, yerr=spread, label=method, error_kw={"linewidth": 0.8})
        places |= {(level, method): centre for level, centre in zip(table.index, centres, strict=True)}
    if shown := [key for key in marks or {} if key in places]:
        published(ax, [places[key] for key in shown], [(marks or {})[key] for key in shown])
    ax.set_xticks(range(len(table)), table.index)
    ax.grid(False, axis="x")
    ax.set(**settings)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
