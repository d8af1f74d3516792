"""The one measure of how one-sided an LF is: a rule that casts one vote or none, or a voter that chooses."""

from __future__ import annotations

import numpy as np
from scipy.special import expit, gammaln

_MIXTURE_STEPS = 20  # one parameter, which settles in about five


def one_sidedness(state_counts: np.ndarray) -> np.ndarray:
    """Return for each LF the probability that it casts one kind of vote by design.

    A worker with three answers may be one-sided by chance, so the LFs are read as a mixture of rules and
    voters, whose share is estimated. A voter's habits are Dirichlet around the pooled ones.

    Parameters
    ----------
    state_counts : ndarray of shape (m, n_states)
        How often each LF abstains (state 0) and casts each vote.

    Examples
    --------
    >>> one_sidedness(np.array([[60, 0, 40], [98, 0, 2], *[[0, 50, 50]] * 8])).round(1)[:3].tolist()
    [0.7, 0.2, 0.0]
    """
    votes = np.where(state_counts[:, 1:] > 1e-9, state_counts[:, 1:], 0)  # weights leave rounding dust
    n_votes, is_single = votes.sum(axis=1), np.count_nonzero(votes, axis=1) == 1
    pooled = votes.sum(axis=0) + 1
    weight, habit = len(pooled), (len(pooled) * pooled / pooled.sum())[votes.argmax(axis=1)]
    # The log chance that a voter repeats its first vote throughout
    by_chance = (
        gammaln(habit + n_votes) - gammaln(habit + 1) - gammaln(weight + n_votes) + gammaln(weight + 1)
    )
    share = 0.5
    for _ in range(_MIXTURE_STEPS):
        by_design = is_single * expit(np.log(share / (1 - share)) - by_chance)
        share = (by_design.sum() + 0.5) / (np.count_nonzero(n_votes) + 1)
    return by_design


def one_class_lfs(state_counts: np.ndarray) -> np.ndarray:
    """Return which LFs are more probably rules than voters, so that only their silence can inform."""
    return one_sidedness(state_counts) > 0.5
