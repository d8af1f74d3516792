"""Real vote sets: fitted on every row without gold, and scored on the rows with gold and a vote."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from pgmws import Votes, as_votes
from pgmws.estimators import VoteEstimator


class VoteSet:
    """An npz file of votes ``L``, gold ``y``, the number of classes ``k`` and the usual ``metric``."""

    def __init__(self, path: Path) -> None:
        with np.load(path) as file:
            self.votes: Votes = as_votes(file["L"], int(file["k"]))
            self.gold: np.ndarray = file["y"].astype(int)
            self.metric = str(file["metric"])

    def score(self, model: VoteEstimator) -> float:
        """Fit `model`, and return the set's metric, accuracy or F1, in percent."""
        gold = np.where(self.votes.covered, self.gold, -1)
        return 100 * model.fit(self.votes).score(self.votes, gold)[self.metric]
