"""Figures of where each two LFs vote together, and where they disagree."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pgmws.labeling.analysis import conflict_matrix, overlap_matrix
from pgmws.plots.matrix import draw_matrix
from pgmws.plots.theme import canvas

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def overlaps(L: Any, ax: Axes | Figure | None = None) -> Axes:
    """Draw the share of the rows on which both of two LFs vote.

    Examples
    --------
    >>> overlaps([[1, 1], [1, 0], [0, -1]]).get_title()
    'Share of rows on which both LFs vote'
    """
    return _draw(overlap_matrix(L), ax, "Blues", "Share of rows on which both LFs vote")


def conflicts(L: Any, ax: Axes | Figure | None = None) -> Axes:
    """Draw the share of the rows on which two LFs vote against each other.

    Examples
    --------
    >>> conflicts([[1, 1], [1, 0], [0, -1]]).get_title()
    'Share of rows on which the LFs disagree'
    """
    return _draw(conflict_matrix(L), ax, "Oranges", "Share of rows on which the LFs disagree")


def _draw(shares: pd.DataFrame, ax: Axes | Figure | None, colors: str, title: str) -> Axes:
    side = float(np.clip(len(shares) / 6, 3.2, 7))
    with canvas(ax, (side + 2.5, side + 1.5)) as ax:
        draw_matrix(ax, shares.to_numpy(), list(shares.index), colors, signed=False)
        ax.set_title(title)
    return ax
