"""Figures of a table of benchmark trials."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from pgmws.estimators.settings import check_choice
from pgmws.plots.theme import COLORS, MARKERS, as_text, canvas, legend, log_ticks

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_QUANTILES = {"quartiles": (0.25, 0.75), "range": (0.0, 1.0)}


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
) -> Axes:
    """Draw a curve of `y` against `x` for each group, with a band for the spread over trials.

    Parameters
    ----------
    table : DataFrame
        One row for each trial, as `pgmws.comparison` returns. Rows where `y` is missing are skipped.
    x, y, group : str
        Column names. Groups take their colours in the order in which they first appear.
    ax : matplotlib Axes or empty Figure, optional
    spread : {"sd", "se", "quartiles", "range"} or None
        The mean with a standard deviation or a standard error each way, kept within the values seen;
        the median with the quartiles or the extremes; or the mean alone.
    log_x, log_y : bool

    Examples
    --------
    >>> import pandas as pd
    >>> trials = pd.DataFrame({"n": [10, 10, 99, 99], "error": [4, 6, 1, 2], "method": "EM"})
    >>> benchmark_curves(trials, "n", "error", "method").lines[0].get_ydata().tolist()
    [5.0, 1.5]
    """
    if spread is not None:
        check_choice("spread", spread, ("sd", "se", *_QUANTILES))
    for column in (x, y, group):
        if column is not None and column not in table.columns:
            raise ValueError(f"The table has no column {column!r}. Its columns are {list(table.columns)}.")
    is_numeric = table[x].dtype.kind in "iuf"
    levels = {level: i for i, level in enumerate(table[x].unique())}
    table = table.assign(**{y: table[y].astype(float)})
    groups = [(y, table)] if group is None else list(table.groupby(group, sort=False, observed=True))
    with canvas(ax) as ax:
        lines = []
        for i, (name, rows) in enumerate(groups):
            trials = rows[y].groupby(rows[x] if is_numeric else rows[x].map(levels).astype(int))
            centre, low, high = _band(trials, spread)
            color, marker = COLORS[i % len(COLORS)], MARKERS[i % len(MARKERS)]
            lines += ax.plot(
                centre.index, centre.to_numpy(), color=color, marker=marker, label=as_text(name, 48)
            )
            if spread is not None:
                ax.fill_between(centre.index, low, high, color=color, alpha=0.15, linewidth=0)
        ax.set(xlabel=as_text(x, 60), ylabel=as_text(y, 60))
        ax.set(xscale="log" if log_x else "linear", yscale="log" if log_y else "linear")
        log_ticks(ax.xaxis)
        log_ticks(ax.yaxis)
        if not is_numeric:
            ax.set_xticks(
                range(len(levels)), [as_text(level, 20) for level in levels], rotation=30, ha="right"
            )
        if group is not None:
            legend(ax, lines, [name for name, _ in groups])
    return ax


def _band(trials: Any, spread: str | None) -> tuple[pd.Series, pd.Series, pd.Series]:
    if spread in _QUANTILES:
        return trials.median(), *map(trials.quantile, _QUANTILES[spread])
    mean, width = trials.mean(), (trials.sem() if spread == "se" else trials.std()).fillna(0)
    return mean, np.maximum(mean - width, trials.min()), np.minimum(mean + width, trials.max())
