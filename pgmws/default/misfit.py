"""How the LFs agree in ways that a latent class model does not explain: in pairs, and on whole rows."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from pgmws._kernels.indicators import indicators
from pgmws.data.chunked import Source
from pgmws.data.votes import Votes
from pgmws.default.latent import rate_covariance
from pgmws.default.roster import Roster
from pgmws.default.shrinkage import Estimates
from pgmws.model.inference import Evidence, posterior

MARGIN = 2.0  # the standard errors of a misfit that are put down to luck


class PairFit(NamedTuple):
    """A correlation for each pair of the w compared LFs. Every field has the shape (w, w)."""

    seen: np.ndarray
    expected: np.ndarray  # by the model
    n_rows: np.ndarray  # on which it is measured
    noise: np.ndarray  # its sampling variance times those rows, which is about 1
    weights: np.ndarray  # how far the pair counts; each stands once, above the diagonal

    @property
    def unexplained(self) -> float:
        """The chi-square of the pairs, less what luck would give."""
        luck = self.weights * self.noise
        chi_square = np.vdot(self.weights * self.n_rows, (self.seen - self.expected) ** 2)
        return max(chi_square - luck.sum() - MARGIN * np.sqrt(2 * np.vdot(luck, luck)), 0)

    @property
    def explained(self) -> float:
        """The chi-square that the model accounts for."""
        return np.vdot(self.weights * self.n_rows, self.expected**2)

    @property
    def n_clear(self) -> float:
        """The pairs whose expected correlation stands out from the noise."""
        signal = self.n_rows * self.expected**2
        return np.vdot(self.weights, signal / (signal + MARGIN**2))


def firing_fit(roster: Roster, estimates: Estimates) -> PairFit:
    """Compare how often each two rules fire together with what the model expects, as Pearson's phi."""
    lfs, n, seen = roster.compared, roster.n_rows, roster.pairs.overlap / roster.n_rows
    own, other = roster.coverage[lfs, None], roster.coverage[lfs]
    chance, variance = own * other, own * (1 - own) * other * (1 - other) + 1 / n
    expected = np.maximum(chance + rate_covariance(estimates, lfs), 1e-12)
    cells = expected, own - expected, other - expected, 1 - own - other + expected
    noise = 1 / sum(1 / np.maximum(cell, 1e-12) for cell in cells) / variance
    # "Above a threshold" and "below it" are two halves of one LF, and never fire together.
    opposed = 1 - roster.habits[lfs] @ roster.habits[lfs].T
    halves = opposed * (1 - seen / expected).clip(0) ** 4 * -np.expm1(-n * expected / 20)
    weights = (
        np.outer(roster.sidedness[lfs], roster.sidedness[lfs]) * (1 - halves) ** 2 * _pair_weights(roster)
    )
    scale = np.sqrt(variance)
    return PairFit(
        (seen - chance) / scale, (expected - chance) / scale, np.full_like(seen, n), noise, weights
    )


def agreeing_fit(roster: Roster, estimates: Estimates, silence_powers: np.ndarray) -> PairFit:
    """Compare how often each two LFs agree, where both vote, with what the model expects.

    Votes for sets of classes agree in part, by the product of their ballots.
    """
    lfs, pairs, balance, ballots = roster.compared, roster.pairs, estimates.balance, roster.schema.ballots[1:]
    matches, rates = ballots @ ballots.T, estimates.rates[lfs] ** silence_powers[lfs, None]
    votes = estimates.answers[lfs] * rates[:, None]
    flat = (ballots.T @ votes * np.sqrt(balance)).reshape(len(lfs), len(balance) ** 2)
    seen = pairs.total(matches) / np.maximum(pairs.overlap, 1e-9)
    expected = flat @ flat.T / ((rates * balance) @ rates.T)
    habits = votes @ balance / (rates @ balance)[:, None]
    chance, squares = (habits @ values @ habits.T for values in (matches, matches**2))
    variance = squares - chance**2 + 0.01
    noise = expected * (squares / np.maximum(chance, 1e-12) - expected).clip(0) / variance
    sidedness, scale = roster.sidedness[lfs], np.sqrt(variance)
    weights = (1 - np.outer(sidedness, sidedness)) * (pairs.overlap > 0) * _pair_weights(roster)
    return PairFit((seen - chance) / scale, (expected - chance) / scale, pairs.overlap, noise, weights)


def _pair_weights(roster: Roster) -> np.ndarray:
    """Dependent pairs are modelled by their powers, and hardly count."""
    powers = roster.powers[roster.compared]
    return np.triu(np.outer(powers, powers) * (1 - roster.repetition) ** 8, 1)


def shared_error(source: Source, roster: Roster, estimates: Estimates, evidence: Evidence) -> float:
    """Return the correlation between two voters' being right on one row, given its class, beyond luck.

    This finds rows that are hard for everyone, which leave no trace in the pairs.
    """
    if not roster.voters.any():
        return 0.0
    support, tree = roster.schema.support, roster.tree
    recall = np.einsum("jvy,vy->jy", estimates.answers, support[1:])[:, None]
    # A voter that guesses has no errors to share, and would only dilute the others'.
    chance = roster.habits @ support[1:] @ estimates.balance
    skill = (recall[:, 0] @ estimates.balance - chance).clip(0) + 1e-3
    skill = (skill / np.average(skill, weights=roster.powers * roster.n_votes))[:, None, None]
    surprise, voters = skill * (support - recall), roster.voters[:, None, None]
    surprise[:, 0] = 0
    terms = tree.spread(voters * surprise)
    of_sums, counts = source.sum(partial(_squares, evidence=evidence, terms=terms))
    votes = tree.marginalize(counts)[:, 1:]
    votes *= voters
    of_votes = np.einsum("jvy,jvy,jvy->", votes, surprise[:, 1:], surprise[:, 1:])
    expected = np.vdot(votes.sum(axis=1), skill**2 * recall * (1 - recall))
    excess = (of_sums - of_votes) / (expected + 0.05 * roster.n_rows) - np.sqrt(2 / roster.n_rows)
    return float(np.clip(excess / max(roster.votes_per_row - 1, 0.5), 0, 1))


def _squares(chunk: Votes, evidence: Evidence, terms: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the expected square of each row's sum of `terms`, added up, and the expected counts of the votes."""
    shares, votes = posterior(evidence, chunk).by_class * chunk.row_weights, indicators(chunk, evidence.tree)
    return np.vdot(shares, votes.scores(terms) ** 2), votes.counts(shares)
