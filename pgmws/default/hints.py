"""What the user tells the default model, beside the votes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pgmws.model.fit import Problem
from pgmws.model.params import TINY

NO_VOTES = np.zeros((1, 1, 1))
STATED_VOTES = 30.0  # the weight of a stated accuracy
EARLIER_VOTES = 200.0  # the most weight of an earlier model's table, so that a rewritten LF is soon relearned


class Hints(NamedTuple):
    """The settings of `pgmws.LabelModel` that `Problem` does not hold."""

    learns_edges: bool
    abstention: str
    accuracies: np.ndarray  # stated for each LF, or NaN
    gold_is_random: bool


def prior_votes(problem: Problem, hints: Hints, habits: np.ndarray) -> np.ndarray:
    """Return the stated accuracies and the earlier model as votes by LF, vote and class, as if they were seen.

    `habits`, of shape (m, n_states - 1), is the share of each vote among an LF's own.
    """
    if problem.start is None and np.isnan(hints.accuracies).all():
        return NO_VOTES
    right, accuracy = problem.schema.support[1:], hints.accuracies[:, None, None]
    n_right = right.sum(axis=1, keepdims=True)
    classes = np.where(right, accuracy / n_right, (1 - accuracy) / np.maximum(right.shape[1] - n_right, 1))
    votes = np.nan_to_num(STATED_VOTES * habits[..., None] * classes)
    if (start := problem.start) is not None:
        joint = start.marginals[:, 1:] * start.class_balance
        weights = np.full(len(joint), EARLIER_VOTES)
        if (earlier := problem.earlier) is not None:
            seen = dict(
                zip(earlier.params.schema.names, earlier.state_counts[:, 1:].sum(axis=1), strict=True)
            )
            weights = np.minimum([seen.get(name, 0.0) for name in problem.schema.names], weights)
        votes += (
            joint * (weights * (start.coverages > 1e-12) / np.maximum(start.coverages, TINY))[:, None, None]
        )
    return votes
