"""How far the fit is trusted over the vote: by how well it explains the way in which the LFs agree."""

from __future__ import annotations

import numpy as np

from pgmws.default.misfit import PairFit
from pgmws.default.roster import Roster
from pgmws.default.vote import PRIOR_ODDS

# Each of these alone halves the trust.
HALF_MISFIT = 0.008  # the share of the LFs' correlation that is unexplained
HALF_SHARED_ERROR = 0.015  # the correlation of errors on a row, where no pair is left over to test the fit
HALF_CONFLICT = 0.25  # minus the covariance of the stated and the fitted log odds of being right
MOST_TETHER = 0.4
TETHER_VOTES = 50.0  # for each LF, at which the tether is half its most
LEAST_TRUST = 0.06  # even a refuted fit breaks ties better than a coin
RULE_SUSPICION = 1.3


def trust_in(roster: Roster, firing: PairFit, agreeing: PairFit, shared: float, conflict: float) -> float:
    """Return the fit's share of the log odds, from its misfit and from how little the pairs could test it.

    A fit bends to errors that the same few LFs always share. In a crowd each worker meets many others,
    and those errors average out, so the voters' misfit counts by the share of them that is on a row.
    """
    density = min(roster.votes_per_row / roster.powers.sum(), 1)
    misfit = (firing.unexplained + density**3 * agreeing.unexplained) / (
        firing.explained + agreeing.explained + 1e-6
    )
    # The fit spends about one pair on each LF, and only the others test it.
    untested = max(roster.powers[roster.compared].sum(), 1) / (firing.n_clear + agreeing.n_clear + 0.1)
    # A vote cannot weigh rules against silence, so it is less of a refuge where a class has no rule.
    rules = roster.ruleness * max(1 - roster.unnamed.sum() / (len(roster.unnamed) - 1), 0)
    suspicion = 0.03 + RULE_SUSPICION * rules + density * shared / HALF_SHARED_ERROR
    doubt = misfit / HALF_MISFIT + untested * suspicion + conflict / HALF_CONFLICT
    return float(LEAST_TRUST + (1 - LEAST_TRUST) / (1 + doubt**4))


def tether_for(roster: Roster, shared: float) -> float:
    """Return the share of the counts that stays with the vote shares: more if errors are shared or votes few."""
    pull = shared / HALF_SHARED_ERROR + TETHER_VOTES / np.average(roster.n_votes, weights=roster.n_votes)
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
