"""What a user may tell the default model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True, eq=False)
class Hints:
    """What the user said beyond the `Problem`.

    Attributes
    ----------
    learn_edges : bool
        Whether dependencies may be added to those in ``problem.graph``.
    abstention : {"auto", "evidence", "missing"}
    prior_accuracy : ndarray of shape (m,)
        NaN where nothing was said.
    """

    learn_edges: bool
    abstention: Literal["auto", "evidence", "missing"]
    prior_accuracy: np.ndarray
