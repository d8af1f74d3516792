"""Choosing the default model from the votes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pgmws.estimators.em import EM
from pgmws.model.fit import Fit, Problem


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


def select_model(problem: Problem, hints: Hints) -> Fit:
    """Return the default model for these votes."""
    return EM(abstention=hints.abstention, prior_accuracy=hints.prior_accuracy).estimate(problem)
