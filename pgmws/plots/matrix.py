"""A heat map with a cell for each two LFs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from pgmws.plots.theme import GREY, LARGEST_FONT, SMALLEST_FONT, as_text, points

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_matrix(
    ax: Axes, matrix: np.ndarray, owners: Sequence[Hashable], colors: str = "RdBu_r", signed: bool = True
) -> None:
    """Draw a matrix in which an LF has a run of columns: one with two classes, and more with more."""
    from matplotlib import colormaps

    runs = Counter(owners)
    names, widths = list(runs), np.array(list(runs.values()))
    lf = np.repeat(np.arange(len(names)), widths)
    pairs = np.ma.masked_array(matrix, lf[:, None] == lf)
    limit = np.abs(pairs.filled(0)).max() or 1
    shades = colormaps[colors].with_extremes(bad="#BBBBBB")
    image = ax.imshow(pairs, shades, vmin=-limit if signed else 0, vmax=limit, interpolation="none")
    ax.figure.colorbar(image, ax.inset_axes((1.03, 0, 0.04, 1))).ax.tick_params(labelsize=7)
    room = min(points(ax)) / len(names)
    step = int(np.ceil(SMALLEST_FONT / room))
    ticks, labels = (
        (widths.cumsum() - (widths + 1) / 2)[::step],
        [as_text(name, 22) for name in names[::step]],
    )
    ax.set_xticks(ticks, labels, rotation=90)
    ax.set_yticks(ticks, labels)
    ax.tick_params(labelsize=min(room * step, LARGEST_FONT), length=0)
    ax.grid(False)
    ax.spines[:].set(visible=True, color=GREY, linewidth=0.5)
