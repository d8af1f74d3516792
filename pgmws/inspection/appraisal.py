"""What the LF table and the fit report both need, so that a page with both computes it once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pgmws.data.votes import Votes
from pgmws.estimators.base import VoteEstimator
from pgmws.inspection.agreement import originals_of
from pgmws.inspection.intervals import Intervals, intervals


class Appraisal(NamedTuple):
    """The intervals of a fitted model, and for each LF the first one that it copies."""

    accuracies: Intervals
    balance: Intervals
    originals: np.ndarray

    @classmethod
    def of(cls, model: VoteEstimator, sample: Votes | None, level: float = 0.95) -> Appraisal:
        fit = model.fitted()
        accuracies, balance = intervals(model, sample, level)
        originals = np.arange(len(fit.state_counts)) if sample is None else originals_of(fit, sample)
        return cls(accuracies, balance, originals)
