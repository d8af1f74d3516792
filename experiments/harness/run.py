"""What an experiment is told: how large to be, where the data is, and how many processes to use."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import pandas as pd

from pgmws.comparison import Progress, run_grid

T = TypeVar("T")
Size = Literal["full", "quick", "tiny"]
Rows = Iterable[dict[str, Any]]
CHECKOUT = Path(__file__).resolve().parents[2]


class MissingData(Exception):
    """A data file or a language model is missing, so the experiment is skipped."""


@dataclass(frozen=True)
class Run:
    """The settings of one run. A tiny run only shows that the code works."""

    size: Size = "full"
    data: Path = CHECKOUT.parent / "shared" / "data"
    jobs: int = 1
    progress: Progress | None = None

    def pick(self, full: T, *, quick: T | None = None, tiny: T) -> T:
        """Return the value for this size; a quick run takes the full one unless it has its own."""
        return {"full": full, "quick": full if quick is None else quick, "tiny": tiny}[self.size]

    def seeds(self, full: int = 20, quick: int = 5) -> range:
        """Return one seed for each trial."""
        return range(self.pick(full, quick=quick, tiny=1))

    def grid(self, trial: Callable[..., Rows], **axes: Iterable[Any]) -> pd.DataFrame:
        """Return the rows that `trial` yields at every combination of the axes."""
        return run_grid(trial, axes, n_jobs=self.jobs, progress=self.progress)

    def file(self, name: str) -> Path:
        """Return a path in the data folder, or raise `MissingData`."""
        if not (self.data / name).exists():
            raise MissingData(f"{self.data / name} is missing. docs/experiments.md says where to get it.")
        return self.data / name
