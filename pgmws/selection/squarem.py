"""Leaping ahead along two steps of a fixed-point iteration (SQUAREM; Varadhan and Roland 2008)."""

from __future__ import annotations

import numpy as np

from pgmws.model.params import TINY
from pgmws.model.statistics import Counts

_LEAST_KEPT = 0.25  # of a count in one leap, so that it stays positive


class Path:
    """Three successive counts. `weights`, one for each pattern, say how distances are measured."""

    def __init__(
        self, first: Counts, second: Counts, third: Counts, weights: np.ndarray | None = None
    ) -> None:
        self._end, self._weights = (third.classes, third.patterns), weights
        self._early = second.classes - first.classes, second.patterns - first.patterns
        self._late = third.classes - second.classes, third.patterns - second.patterns
        early, late = self._dot(self._early, self._early), self._dot(self._late, self._late)
        bend = early - 2 * self._dot(self._early, self._late) + late
        self.last_step = late**0.5
        self.steps_to_go = early**0.5 / max(bend, TINY) ** 0.5  # were the steps to shrink at a steady rate

    def ahead(self, length: float) -> Counts:
        """Return the counts after a leap; one of length 1 stays at the third. It uses the path up."""
        for end, early, late in zip(self._end, self._early, self._late, strict=True):
            late *= length**2 - 1
            early *= (length - 1) ** 2
            late -= early
            late += end
            np.maximum(late, np.multiply(end, _LEAST_KEPT, out=early), out=late)
        return Counts(*self._late)

    def _dot(self, a: tuple[np.ndarray, np.ndarray], b: tuple[np.ndarray, np.ndarray]) -> float:
        by_pattern = np.einsum("py,py->p", a[1], b[1])
        return float(
            a[0] @ b[0] + (by_pattern.sum() if self._weights is None else self._weights @ by_pattern)
        )
