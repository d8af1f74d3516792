"""The latent class model: how its tables are read as evidence, and its fit by EM."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pgmws.data.chunked import Source
from pgmws.default.roster import Roster
from pgmws.default.shrinkage import Estimates, Shrinkage
from pgmws.model.em import run_em
from pgmws.model.inference import Evidence
from pgmws.model.statistics import Counts, expected_counts

_TOLERANCES = (0.05, 0.2)  # in sampling errors, for uneven and even classes: EM creeps toward a rare one


@dataclass(frozen=True, eq=False)
class LatentModel:
    """LFs that are independent given the label, except that those which repeat each other share their weight.

    Attributes
    ----------
    roster : Roster
    shrinkage : Shrinkage
    vote_shares : Counts
        The counts if each row is shared out by its votes.
    abstention : {"auto", "evidence", "missing"}
    """

    roster: Roster
    shrinkage: Shrinkage
    vote_shares: Counts
    abstention: str

    def fit(
        self,
        source: Source,
        counts: Counts,
        read: Callable[[Estimates], Evidence],
        tether: float,
        *,
        max_passes: int,
    ) -> Counts:
        """Run EM from `counts`, until they are well within a sampling error of where they are heading.

        `read` turns estimates into the E-step's evidence. The share `tether` of the counts stays with the vote
        shares, so that EM cannot drift far from them.
        """
        # Each LF's counts have a sampling error of about the root of its votes.
        sampling_error = np.sqrt(self.roster.powers @ self.roster.n_votes)
        evenness = counts.classes.min() / counts.classes.mean()
        weights = np.outer(self.roster.powers, np.arange(self.roster.schema.n_states) > 0).ravel()
        return run_em(
            counts,
            lambda counts: counts,  # the evidence is as large as they are, and is not kept
            lambda counts: self._tethered(self.expect(source, read(self.shrinkage.estimate(counts))), tether),
            tol=float(np.interp(evenness, (0.55, 0.85), _TOLERANCES) * sampling_error),
            max_passes=max_passes,
            # Votes measure a step. Silence would count the same rows again for each LF.
            norm=lambda change: float(np.sqrt((weights @ change.patterns**2).sum())),
        ).counts

    def expect(self, source: Source, evidence: Evidence) -> Counts:
        """The E-step."""
        return source.sum(partial(expected_counts, evidence=evidence, likelihood=False))

    def _tethered(self, counts: Counts, tether: float) -> Counts:
        """Return `counts`, moved this share of the way back to the vote shares."""
        if not tether:
            return counts
        tied = self.vote_shares
        classes = counts.classes + tether * (tied.classes - counts.classes)
        return Counts(classes, counts.patterns + tether * (tied.patterns - counts.patterns))

    def blend(self, estimates: Estimates, vote: Evidence, trust: float) -> Evidence:
        """Return the model's log odds times `trust`, plus those of the `vote` for the rest."""
        fitted = self.evidence(estimates)
        prior = trust * fitted.prior + (1 - trust) * vote.prior
        return Evidence(vote.tree, prior, trust * fitted.terms + (1 - trust) * vote.terms)

    def evidence(self, estimates: Estimates) -> Evidence:
        """Return each LF's log likelihood, times its power. Its rates count by `silence_powers`."""
        roster, rates = self.roster, estimates.rates[:, None]
        heard = self.silence_powers(estimates)[:, None, None]
        terms = np.concatenate([heard * np.log1p(-rates), np.log(estimates.answers)], axis=1)
        terms[:, 1:] += heard * np.log(rates)
        terms *= roster.powers[:, None, None]
        return Evidence(roster.tree, np.log(estimates.balance), roster.tree.spread(terms))

    def silence_powers(self, estimates: Estimates) -> np.ndarray:
        """Return how far it is evidence that each LF votes or not: in full for a rule.

        Who answered a row is design. It may tell which batch the row came from, but that is one fact for
        the row, and not one for each voter. So voters share it by how much their coverages correlate.
        """
        roster = self.roster
        if self.abstention != "auto":
            return np.full(len(roster.powers), float(self.abstention == "evidence"))
        design = _selectivity(roster, estimates) if roster.voters.any() else 0.0
        if design:
            design /= 1 + _repeats_of_coverage(roster, estimates)
        return roster.sidedness + (1 - roster.sidedness) * design


def _selectivity(roster: Roster, estimates: Estimates) -> float:
    """Return the James-Stein factor of the voters' rates: zero if they differ by class no more than by luck."""
    voters, coverage = (1 - roster.sidedness) * roster.is_live, roster.coverage
    gaps = estimates.rates - (estimates.rates @ estimates.balance)[:, None]
    chi_square = roster.n_rows * (voters / (coverage * (1 - coverage) + 1e-6)) @ (gaps**2 @ estimates.balance)
    by_luck = voters.sum() * (len(estimates.balance) - 1)
    return 1 - by_luck / max(chi_square, by_luck)


def _repeats_of_coverage(roster: Roster, estimates: Estimates) -> float:
    """Return the sum of an average LF's correlations with the others in voting at all, given the label."""
    lfs, coverage = roster.compared, roster.coverage[roster.compared]
    residual = roster.pairs.overlap / roster.n_rows - np.outer(coverage, coverage)
    residual -= rate_covariance(estimates, lfs)
    spread = np.sqrt(residual.diagonal().clip(0) + 1 / roster.n_rows)
    np.fill_diagonal(residual, 0)
    repeats, weights = np.abs(residual) @ (roster.powers[lfs] / spread) / spread, coverage * (1 - coverage)
    # Each vote on the row by an LF that was not compared is presumed to be a repeat.
    return weights @ repeats / (weights.sum() + 1e-12) + np.delete(roster.powers * roster.coverage, lfs).sum()


def rate_covariance(estimates: Estimates, lfs: np.ndarray) -> np.ndarray:
    """Return the covariance between these LFs' voting at all that the label explains."""
    rates = estimates.rates[lfs]
    centred = rates - (rates @ estimates.balance)[:, None]
    return (centred * estimates.balance) @ centred.T


def oriented(counts: Counts, roster: Roster, gold: np.ndarray | float) -> Counts:
    """Return the counts with the classes in the order that most LFs, and the `gold` rows, speak for.

    The likelihood is blind to that order. Each LF has one voice, so a busy contrarian does not settle it.
    `gold`, of shape (k, k), is the share of the gold rows of each class that fall in each fitted class.
    """
    votes = roster.tree.marginalize(counts.patterns)[:, 1:]
    surplus = votes - roster.state_counts[:, 1:, None] * counts.classes / counts.n_rows
    clarity = np.abs(surplus).sum(axis=(1, 2)) + 2 * np.sqrt(roster.n_votes + 1)
    support = roster.schema.ballots[1:].T @ np.einsum("j,jvy->vy", roster.powers / clarity, surplus)
    support += gold
    if support.diagonal().clip(max=0).sum() >= -0.1:  # no class is spoken against
        return counts
    from scipy.optimize import linear_sum_assignment

    order = linear_sum_assignment(support, maximize=True)[1]
    return Counts(counts.classes[order], counts.patterns[:, order])
