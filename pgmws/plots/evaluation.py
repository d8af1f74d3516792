"""Figures of how well methods do against gold labels."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from pgmws.data.coding import encode_gold
from pgmws.data.grid import plain
from pgmws.data.schema import Schema
from pgmws.estimators.decisions import top_classes
from pgmws.estimators.settings import check_choice
from pgmws.plots.theme import COLORS, GREY, MARKERS, as_text, canvas, legend, log_ticks

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_QUANTILES = {"quartiles": (0.25, 0.75), "range": (0.0, 1.0)}


def calibration(
    proba: Any,
    y: Any,
    ax: Axes | Figure | None = None,
    *,
    classes: Sequence[Hashable] | None = None,
    n_bins: int = 10,
    label: str = "model",
) -> Axes:
    """Draw how often the most probable class is right against its probability.

    A marker's area shows its share of the rows, and the legend gives the expected calibration error (ECE).
    Call it again with the same Axes to add another model.

    Parameters
    ----------
    proba : array-like of shape (n, k)
    y : array-like of shape (n,)
        Gold labels, with -1 or None where unknown.
    ax : matplotlib Axes or empty Figure, optional
    classes : sequence, optional
        The class of each column, such as ``model.classes_``, when `y` holds names.
    n_bins : int
        Equal steps of probability between 1/k and 1.
    label : str

    Examples
    --------
    >>> ax = calibration([[0.2, 0.8]] * 4, [1, 1, 1, 0])
    >>> ax.get_legend().get_texts()[0].get_text()
    'model (ECE 0.050)'
    """
    proba = np.asarray(proba, float)
    if proba.ndim != 2 or len(proba) != len(y):
        raise ValueError(
            f"proba has the shape {proba.shape}. It needs a row for each of the {len(y)} labels and a column "
            "for each class, as predict_proba returns."
        )
    k = proba.shape[1]
    gold = encode_gold(y, Schema((0,), tuple(range(k) if classes is None else map(plain, classes))))
    if (gold < 0).all():
        raise ValueError("y has no known label, so there is nothing to draw.")
    proba, gold = proba[gold >= 0], gold[gold >= 0]
    top, confidence = top_classes(proba), proba.max(axis=1)
    right = top[np.arange(len(gold)), gold] / top.sum(axis=1)  # a tie earns its expected score
    _, bins = np.unique(np.digitize(confidence, np.linspace(1 / k, 1, n_bins + 1)[1:-1]), return_inverse=True)
    rows = np.bincount(bins)
    said, seen = np.bincount(bins, confidence) / rows, np.bincount(bins, right) / rows
    with canvas(ax, (4.2, 4.2)) as ax:
        earlier = [line for line in ax.lines if line.get_gid() == "calibration"]
        if not earlier:
            ax.plot([1 / k, 1], [1 / k, 1], color=GREY, linestyle="--", linewidth=1)
        color = COLORS[len(earlier) % len(COLORS)]
        (line,) = ax.plot(said, seen, color=color, gid="calibration")
        line.set_label(f"{label} (ECE {rows @ np.abs(said - seen) / len(gold):.3f})")
        ax.scatter(said, seen, 8 + 250 * rows / len(gold), color, alpha=0.7, clip_on=False)
        ax.set(xlabel="Probability of the most probable class", ylabel="Share of those rows that are right")
        legend(ax, [*earlier, line], [each.get_label() for each in (*earlier, line)], loc="upper left")
    return ax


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
