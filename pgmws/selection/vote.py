"""The weighted vote: what to believe when the votes cannot vouch for a fitted model."""

from __future__ import annotations

import numpy as np

from pgmws.graph import CliqueTree
from pgmws.model.inference import Evidence
from pgmws.selection.census import Census
from pgmws.selection.dependence import SIGNIFICANCE
from pgmws.selection.shrinkage import PRIOR_ACCURACY, prior_odds

WIDEST_CLASS = 2.0  # no class is presumed to hold more than this many even shares of the rows
_RAREST = 1e-12  # stands in for a class that is said never to occur
BALANCE_HINT = 0.1  # how much the rules' output says about the class balance, as an exponent
VOTE_CORRELATION = 0.3  # assumed between the errors of any two votes on a row


def votes_per_row(census: Census, exponents: np.ndarray) -> float:
    """Return the mean number of other votes that a vote meets on its row, plus one; copies count once."""
    coverage = census.n_votes / census.n_rows
    total = exponents @ coverage
    return float(1 + max(total - exponents @ coverage**2 / total, 0))


def weighted_vote(
    census: Census,
    tree: CliqueTree,
    exponents: np.ndarray,
    accuracies: np.ndarray,
    balance: np.ndarray | None,
) -> Evidence:
    """Return the evidence of votes that are all right equally often, unless `accuracies` says otherwise.

    A class for which rules fire more is presumed a little more common. A vote that is right as often
    about a rarer class says more, so a tie goes to the class with fewer votes overall, and a row without
    votes to the class with more. A known `balance` is the prior, and among rules a vote for a rare class
    makes up for it in full.
    """
    k, support = census.schema.n_classes, census.schema.support
    prior = _balance_hint(census, exponents)
    # A rule cannot be right on more rows than its class has.
    room = WIDEST_CLASS * support[census.usual_state].mean(axis=1) * census.n_rows / (census.n_votes + 1e-12)
    presumed = np.where(census.rules, np.minimum(PRIOR_ACCURACY, room), PRIOR_ACCURACY)
    weights = np.log(prior_odds(np.where(np.isnan(accuracies), presumed, accuracies), k))
    weights = weights[:, None] - prior * (k / (k - 1))
    if balance is not None:
        rarity = np.log(balance.max() / np.maximum(balance, _RAREST))
        prior, weights = prior - rarity, weights + census.rules.any() * rarity
    terms = exponents[:, None, None] * support * weights[:, None]
    temperature = 1 + VOTE_CORRELATION * (votes_per_row(census, exponents) - 1)
    return Evidence(tree, prior / temperature, tree.spread(terms / temperature))


def vote_balance(census: Census, exponents: np.ndarray) -> np.ndarray:
    """Return each class's share of all the votes."""
    return _with_unvoted(census, exponents @ census.counts @ census.schema.ballots)


def _with_unvoted(census: Census, output: np.ndarray) -> np.ndarray:
    """Normalise the votes for each class. One that nothing votes for is the default, and so the commonest."""
    output = np.where(census.counts.sum(axis=0) @ census.schema.support > 0, output + 1e-12, 2 * output.max())
    return output / output.sum()


def _balance_hint(census: Census, exponents: np.ndarray) -> np.ndarray:
    """Return centred log odds of the classes, from how often rules fire for each."""
    k, cast = census.schema.n_classes, exponents[:, None] * census.counts
    fired = cast[census.rules].sum(axis=0) @ census.schema.ballots
    chi_square = ((fired - fired.mean()) ** 2).sum() / max(fired.mean(), 1e-12)
    if np.sqrt(chi_square) < np.sqrt(k - 1) + SIGNIFICANCE:
        fired[:] = fired.mean()  # breaking ties on so little would only add noise
    # A voter's choices are its opinion of each row, and not of the balance.
    log_shares = np.log(_with_unvoted(census, fired + cast[census.voters, 1:].sum() / k))
    return BALANCE_HINT * (log_shares - log_shares.mean())
