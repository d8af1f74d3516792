"""Saving a figure to a file, with no window and no pyplot."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pgmws.atomic import atomic_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FigureFormat = Literal["png", "svg", "pdf"]


@contextmanager
def figure(path: Path, size: tuple[float, float] | None = None) -> Iterator[Figure]:
    """Yield a figure of `size` inches in the shared style, and save it when the block ends."""
    from matplotlib.figure import Figure

    from pgmws.plots import style

    with style():
        drawing = Figure(figsize=size, layout="constrained")
        yield drawing
        with atomic_path(path) as draft:
            drawing.savefig(draft)
