"""How far the fit is trusted over the vote: by how well it explains the way in which the LFs agree."""

from __future__ import annotations

import numpy as np

from pgmws.default.misfit import PairFit
from pgmws.default.roster import Roster
from pgmws.default.vote import PRIOR_ODDS

PANEL_DENSITY = 0.4  # voters of whom this share is on every row are a panel; far fewer are a crowd

# Each of these alone halves the trust.
HALF_MISFIT = 0.007  # the share of the LFs' correlation that is unexplained
HALF_SIGNAL = 20.0  # the chi-square of all that it explains, if it is no more
HALF_TANGLE = 0.25  # the loose dependence of an LF on all others
HALF_SHARED = 0.0025  # the correlation of errors on a row, for each pair of LFs that tests the fit
HALF_CONFLICT = 0.25  # minus the covariance of the stated and the fitted log odds of being right

LEAST_TRUST = 0.1  # even a refuted fit breaks ties better than a coin
MOST_TETHER = 1 / 3
TETHER_SHARED, TETHER_VOTES = 0.015, 50.0  # a correlation of errors, or votes for each LF, at half of that
TETHER_SIGNAL = 5.0  # the same, of the explained chi-square for each cell of the voters' tables


def trust_in(roster: Roster, firing: PairFit, agreeing: PairFit, shared: float, conflict: float) -> float:
    """Return the fit's share of the log odds, from its misfit and from how few pairs could test it.

    A fit bends to errors that the same few LFs always share. In a crowd each worker meets many others,
    and those errors average out, so the doubts count as far as the LFs are a panel or a set of rules.
    """
    panel = min(roster.votes_per_row / roster.powers.sum() / PANEL_DENSITY, 1) ** 3
    unexplained = roster.ruleness * firing.unexplained + panel * agreeing.unexplained
    signal = firing.explained + agreeing.explained + 1e-6
    # Sharing weight repairs copies, but not a web of loose dependence.
    powers, repetition = roster.powers[roster.compared], roster.repetition
    tangle = powers @ (repetition * (1 - repetition) ** 2).sum(axis=1) / roster.powers.sum()
    # Rules must prove the model, unless a class has none: a vote cannot weigh them against silence.
    rules = roster.ruleness * max(1 - (roster.unnamed.sum() / (len(roster.unnamed) - 1)) ** 2, 0)
    n_named = (1 - roster.unnamed).sum()
    n_pairs = firing.n_clear + agreeing.n_clear + 0.1
    spent = max(powers.sum(), 1) / n_pairs  # the fit spends about one pair on each LF, and the rest test it
    doubt = (
        unexplained / signal / HALF_MISFIT
        + HALF_SIGNAL / signal * roster.compared_share
        + max(panel, roster.ruleness) * (tangle / HALF_TANGLE) ** 2
        + panel * shared / (n_pairs + 1) / HALF_SHARED
        + 1.8 * rules * spent**2
        + panel * spent / 6
        + 1.6 * roster.unnamed.max() * np.clip((n_named - 1) / 3, 0, 1)  # it may collect any misfit
        + conflict / HALF_CONFLICT
    )
    # Two sources fit any votes, and cannot say which of them is better.
    can_learn = roster.maturity * np.interp(roster.powers.sum(), (2.1, 2.6), (0, 1))
    return float(can_learn * (LEAST_TRUST + (1 - LEAST_TRUST) / (1 + doubt**4)))


def tether_for(roster: Roster, signal: float, shared: float) -> float:
    """Return the share of the counts that stays with the vote shares: more if errors are shared or evidence is thin.

    `signal` is the chi-square of the pairs that the fit explains.
    """
    usual_votes = np.average(roster.n_votes, weights=roster.powers * roster.n_votes)
    pull = shared / TETHER_SHARED + (TETHER_VOTES / usual_votes) ** 2
    k = roster.schema.n_classes
    n_cells = roster.voters[roster.compared].sum() * k * (k - 1)
    pull += roster.compared_share * (TETHER_SIGNAL * n_cells / (signal + 1e-6)) ** 3
    return float(MOST_TETHER * pull / (1 + pull))


def conflict_with(roster: Roster, prior_votes: np.ndarray, votes: np.ndarray) -> float:
    """Return how far the counted `votes` rank the LFs against the user's word. Agreement cannot outweigh it."""
    if not prior_votes.any():
        return 0.0
    right = roster.schema.support[1:]

    def log_odds(counts: np.ndarray) -> np.ndarray:
        hits = np.einsum("jvy,vy->j", counts, right)
        odds = np.log((hits + 0.1 * PRIOR_ODDS) / (counts.sum(axis=(1, 2)) - hits + 0.1))
        return odds - np.average(odds, weights=roster.powers)

    return max(-float(np.average(log_odds(prior_votes) * log_odds(votes), weights=roster.powers)), 0)
