"""The one measure of how one-sided an LF is: a rule that casts one vote or none, or a voter that chooses."""

from __future__ import annotations

import numpy as np
from scipy.special import betaln, expit

# The share of a rule's votes that stray from its usual one: at least the first, plus the second times the
# share of such votes among all LFs. So a crowd in which everybody finds few positives is no set of rules.
_STRAYS = (0.003, 0.06)
_RULE_SHARES = (
    0.25,
    0.6,
)  # as the share of one-sided LFs grows between these, a crowd becomes a set of rules
_MIXTURE_STEPS = 20  # one parameter, which settles in about five


def one_sidedness(state_counts: np.ndarray) -> np.ndarray:
    """Return for each LF the probability that it casts one kind of vote by design.

    A worker with three answers may be one-sided by chance, and a rule may have a few stray votes. So the
    LFs are read as a mixture of two beta-binomials, whose share is estimated: the other votes of a rule
    are rare, and those of a voter about as common as among all LFs. A rule's usual alternative is silence.

    Parameters
    ----------
    state_counts : ndarray of shape (m, n_states)
        How often each LF abstains (state 0) and casts each vote.

    Examples
    --------
    >>> counts = np.array([[600, 0, 400], [600, 396, 4], [998, 0, 2], [0, 500, 500], [300, 400, 300]])
    >>> one_sidedness(counts).round(1).tolist()
    [1.0, 1.0, 0.7, 0.0, 0.0]
    """
    silent, votes = state_counts[:, 0], state_counts[:, 1:]
    usual = votes.max(axis=1)
    other = votes.sum(axis=1) - usual
    varies = (usual > 0) & (silent + other > 1e-9)
    pooled = varies @ votes + 1
    pooled_other = 1 - (pooled / pooled.sum())[votes.argmax(axis=1)]

    def log_likelihood(a: np.ndarray, b: np.ndarray | float) -> np.ndarray:
        return betaln(a + usual, b + other) - betaln(a, b)

    as_rule = log_likelihood(0.5 / (_STRAYS[0] + _STRAYS[1] * pooled_other), 0.25)
    habit = 0.5 + 2 * (1 - pooled_other), 1 + 2 * pooled_other
    # Which vote is the usual one says nothing, so a voter's first vote is taken as given.
    log_ratio = as_rule - log_likelihood(*habit) + np.log(habit[0] / sum(habit))
    abstains = (silent + 1e-6) / (silent + other + 1e-6)
    share = 0.5
    for _ in range(_MIXTURE_STEPS):
        by_design = (usual > 0) * abstains * expit(np.log(share / (1 - share)) + log_ratio)
        share = (by_design @ varies + 0.5) / (varies.sum() + 1)
    return by_design


def ruleness(sidedness: np.ndarray, weights: np.ndarray) -> float:
    """Return how far LFs this one-sided are a set of rules, and not a crowd with some lazy workers."""
    return float(np.interp(sidedness @ weights / max(weights.sum(), 1e-9), _RULE_SHARES, (0, 1)))


def one_class_lfs(state_counts: np.ndarray) -> np.ndarray:
    """Return which LFs are more probably rules than voters, so that only their silence can inform.

    Stray votes are forgiven only in a set of rules.
    """
    sidedness, n_kinds = one_sidedness(state_counts), np.count_nonzero(state_counts[:, 1:] > 1e-9, axis=1)
    return sidedness * np.where(n_kinds == 1, 1, ruleness(sidedness, n_kinds > 0)) > 0.5
