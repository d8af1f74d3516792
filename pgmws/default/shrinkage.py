"""The M-step: from expected counts to each LF's table, borrowing strength where the counts are thin.

An LF's table is P(state | y) = P(it votes | y) P(vote | y, it votes): its *rates* and its *answers*.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgmws.default.roster import Roster
from pgmws.default.vote import PRIOR_ODDS
from pgmws.model.params import Params
from pgmws.model.statistics import Counts

PRIOR_VOTES = 4.0  # the weight of the prior on a class share, a rate, an accuracy, or one cell of a table
POOLED_VOTES = 15.0  # for each cell of the pooled table, of the prior that errors are spread evenly
USUAL_LIKENESS = 50.0  # in votes; voters who seem no more alike than this may only be poorly told apart
LEAST_RECALL = 0.5  # votes name a class on its rows at least this often, relative to their accuracy


class Estimates(NamedTuple):
    """The parameters of the latent class model."""

    balance: np.ndarray  # P(y), shape (k,)
    rates: np.ndarray  # P(the LF votes | y), shape (m, k)
    answers: np.ndarray  # P(vote | y, the LF votes), shape (m, n_states - 1, k)


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """The priors of the default model.

    Attributes
    ----------
    roster : Roster
    prior_votes : ndarray that broadcasts to shape (m, n_states - 1, k)
        What the user knows, as votes that are added to the counted ones.
    balance : ndarray of shape (k,), or None when it is unknown
    """

    roster: Roster
    prior_votes: np.ndarray
    balance: np.ndarray | None

    def estimate(self, counts: Counts, *, bounded: bool = True) -> Estimates:
        """If `bounded`, a class keeps only as many rows as the votes that name it can account for."""
        votes = self.roster.tree.marginalize(counts.patterns)[:, 1:]
        rates = self.rates(np.einsum("jvy->jy", votes), counts.classes + 1e-9)
        votes = votes + self.prior_votes
        kept = self._plausible_share(votes) if bounded else 1.0
        balance = counts.classes * kept + PRIOR_VOTES if self.balance is None else self.balance + 1e-12
        votes *= np.maximum(self._right, kept)
        return Estimates(balance / balance.sum(), rates, self.answers(votes))

    def rates(self, votes: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return P(the LF votes | y), from its votes by class, shape (m, k), and the rows by class.

        The prior keeps the LF's coverage: a voter's is the same in every class, and a rule's is higher in its own.
        """
        coverage, shares = self.roster.coverage[:, None], classes / classes.sum()
        prior = 1 - (1 - coverage) ** (self._lift / (self._lift @ shares)[:, None])
        prior_rows = PRIOR_VOTES / (coverage * (1 - coverage)) * shares
        votes = votes + self._told_firings
        rows = np.maximum(classes + self._told_firings.sum(axis=1, keepdims=True) / coverage * shares, votes)
        return ((votes + prior_rows * prior) / (rows + prior_rows)).clip(1e-12, 1 - 1e-9)

    def answers(self, votes: np.ndarray) -> np.ndarray:
        """Return P(vote | y, the LF votes), from counts of the same shape, (m, n_states - 1, k).

        A voter's prior is the pooled table, tilted to its own accuracy and then to its own taste for each
        answer. A rule's prior is to give its usual answer, whatever the class.
        """
        by_class = np.einsum("jvy->jy", votes) + 1e-9
        weight = 2.0 * by_class.shape[1]
        if not self.roster.voters.any():
            return _normalised(votes + (weight * self._rule_answers + 1e-12))
        cells, concentration = self._voters_prior(votes, by_class)
        weight += concentration
        cells *= weight * (1 - self.roster.sidedness)[:, None, None]
        cells += weight * self._rule_answers + 1e-12
        cells += votes
        return _normalised(cells)

    def _voters_prior(self, votes: np.ndarray, by_class: np.ndarray) -> tuple[np.ndarray, float]:
        """Return each LF's prior answers if it is a voter, and the votes that they are worth."""
        right, voters = self._right, self.roster.voters
        n_votes, hits = np.einsum("jy->j", by_class), np.einsum("jvy,vy->j", votes, right)
        pooled = self._pool(np.einsum("j,jvy->vy", voters, votes))
        usual = by_class @ (pooled * right).sum(axis=0) / n_votes  # the pool's accuracy on each LF's rows
        record, presumed = (np.stack([x, n - x], axis=1)[..., None] for x, n in ((hits, n_votes), (usual, 1)))
        alike = max(_concentration(record, presumed, voters) - USUAL_LIKENESS, PRIOR_VOTES)
        accuracy = (hits + alike * usual) / (n_votes + alike)
        tilt = accuracy / (1 - accuracy) * (1 - usual) / usual
        prior = _normalised(pooled + np.multiply.outer(tilt - 1, pooled * right))
        taste = (np.einsum("jvy->jv", votes) + alike) / (np.einsum("jvy,jy->jv", prior, by_class) + alike)
        prior = _normalised(prior * taste[..., None])
        return prior, min(_concentration(votes, prior, voters), 6 * right.shape[1] * alike)

    def params(self, counts: Counts) -> Params:
        """Return the estimates to report, from counts under the final prediction."""
        estimates = self.estimate(counts, bounded=False)
        rates, roster = estimates.rates[:, None], self.roster
        tables = np.concatenate([1 - rates, rates * estimates.answers], axis=1)
        return Params.from_weights(roster.schema, roster.tree, estimates.balance, roster.tree.product(tables))

    def _pool(self, votes: np.ndarray) -> np.ndarray:
        """Return the table of all voters together, drawn toward even errors at the same accuracy."""
        right, k = self._right, self._right.shape[1]
        hits = np.vdot(votes, right)
        odds = (hits + PRIOR_ODDS) / (votes.sum() - hits + 1)
        even = right / right.sum(axis=0) * odds + (1 - right) / (1 - right).sum(axis=0)
        return _normalised(votes + POOLED_VOTES * k * _normalised(even))

    def _plausible_share(self, votes: np.ndarray) -> np.ndarray:
        """Return the share of each class's rows that the votes for it can account for."""
        pooled = np.einsum("j,jvy->vy", self.roster.powers, votes)
        pooled /= self._right.sum(axis=1, keepdims=True)  # a set shares its say among its classes
        hits, cast = (pooled * self._right).sum(axis=0) + 1e-3, pooled.sum(axis=0) + 1e-3
        return np.minimum(hits / cast / (LEAST_RECALL * hits.sum() / cast.sum()) + self.roster.unnamed, 1)

    @cached_property
    def _right(self) -> np.ndarray:
        return self.roster.schema.support[1:].astype(float)

    @cached_property
    def _rule_answers(self) -> np.ndarray:
        return (self.roster.sidedness[:, None] * self.roster.habits)[..., None]

    @cached_property
    def _lift(self) -> np.ndarray:
        """How much more often each LF is presumed to vote in each class, shape (m, k)."""
        odds = PRIOR_ODDS * (self._right.shape[1] - 1)
        return 1 + (odds - 1) * self._rule_answers[..., 0] @ self._right

    @cached_property
    def _told_firings(self) -> np.ndarray:
        """The prior votes of rules by class, shape (m, k). Those of voters say nothing of when they vote."""
        return self.roster.sidedness[:, None] * self.prior_votes.sum(axis=1)


def _concentration(counts: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> float:
    """Estimate how closely the LFs' `counts` follow these `shares`, as the votes that a Dirichlet prior is worth.

    By moments: n counts have a chi-square of about 1 + n / concentration for each degree of freedom. Both
    arrays have the shape (m, outcomes, classes). It errs toward a lighter prior by three standard errors.
    """
    n = np.einsum("jvy->jy", counts)[:, None]
    expected = shares * n
    precision = expected + 1
    np.divide(weights[:, None, None], precision, out=precision)
    freedom = np.einsum("jvy,jvy->jy", precision, expected)
    freedom -= np.einsum("jvy,jvy,jvy->jy", precision, expected, shares)
    expected -= counts
    excess = max(np.vdot(precision, np.square(expected, out=expected)) - freedom.sum(), 0)
    return np.vdot(freedom, n) / (excess + 3 * np.sqrt(2 * abs(freedom.sum())) + 1)


def _normalised(tables: np.ndarray) -> np.ndarray:
    """Divide by the sum over the votes, in place, as with many classes the tables are large."""
    tables /= np.einsum("...vy->...y", tables)[..., None, :]
    return tables
