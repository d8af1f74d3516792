"""One correlation for each pair of LFs, as observed and as a model implies it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pgmws.data.sources import Source
from pgmws.model.gram import dense, vote_gram
from pgmws.model.params import Params
from pgmws.selection.census import Census
from pgmws.selection.columns import MIN_OVERLAP, Columns, Meetings

_UNSEEN_DISSENT = 3  # rows; what the rule of three allows after seeing no disagreement


class Correlations(NamedTuple):
    """Square arrays over the compared LFs."""

    votes: np.ndarray  # the correlation of the votes, over the rows where both LFs are observed
    overlap: np.ndarray  # how many rows those are; zero where the correlation is undefined
    together: np.ndarray  # the rows on which both vote


@dataclass(frozen=True, eq=False)
class Pairs:
    """How the most active LFs' votes occur together.

    A vote is a vector, as in `Columns`, silence is zero, and the covariance of two LFs is the trace of the
    covariance of their vectors.

    Attributes
    ----------
    census : Census
    columns : Columns
    meetings : Meetings
    kappa : ndarray
        Cohen's kappa between whole columns of votes, abstention being one more answer.
    selective : ndarray of shape (m,)
        Whether each LF's silence is an observation. The others are observed only where they vote.
    """

    census: Census
    columns: Columns
    meetings: Meetings
    kappa: np.ndarray
    selective: np.ndarray

    @classmethod
    def observe(cls, source: Source, census: Census) -> Pairs:
        """Count the votes that occur together, in one pass."""
        columns = Columns.of(census)
        wanted = np.zeros_like(census.counts[:, 1:], bool)
        wanted[columns.lfs[columns.owner], columns.state - 1] = True
        if len(columns.lfs) > 1:
            gram = dense(source.sum(partial(vote_gram, wanted=wanted)).matrix())
        else:
            gram = np.diag(census.counts[:, 1:][wanted])

        def block(run: slice) -> np.ndarray:
            return gram[:, run].copy()

        meetings, alike = columns.meetings(block), columns.by_pair(block, np.eye(census.schema.n_states))
        alike += columns.by_lf(meetings.with_lf)
        return cls(census, columns, meetings, _kappa(census, columns.lfs, alike), census.rules)

    @property
    def lfs(self) -> np.ndarray:
        return self.columns.lfs

    @property
    def names(self) -> list[Hashable]:
        return [self.census.schema.names[j] for j in self.lfs]

    @property
    def n_rows(self) -> float:
        return self.census.n_rows

    @cached_property
    def observed(self) -> Correlations:
        return self._correlate(Meetings(*map(np.copy, self.meetings)))

    def implied(self, params: Params) -> Correlations:
        """Return the correlations of LFs with these tables, independent given the label."""
        columns = self.columns
        given_class = params.marginals[self.lfs[columns.owner], columns.state]
        joint = given_class * (self.n_rows * params.class_balance)
        meetings = columns.meetings(lambda rows: given_class @ joint[rows].T)
        meetings.with_lf[np.arange(len(joint)), columns.owner] = joint.sum(axis=1)  # an LF meets itself
        return self._correlate(meetings)

    def _correlate(self, meetings: Meetings) -> Correlations:
        """Reduce `meetings`, which are overwritten: with a thousand LFs, each array here takes megabytes."""
        columns, always = self.columns, self.selective[self.lfs]
        owner, (seen, r) = columns.owner, meetings
        together = columns.by_lf(seen).copy()
        seen[:, always] = seen[np.arange(len(owner)), owner][:, None]  # this vote, while that LF is observed
        overlap = np.maximum(columns.by_lf(seen), 1e-300)
        overlap[always] = np.where(always, self.n_rows, np.maximum(together.diagonal(), 1e-300))
        mean = np.divide(seen, overlap[owner], out=seen)
        r /= overlap
        r -= columns.by_pair(lambda b: mean.take(owner[b], axis=1) * mean[b].T[owner], columns.cosines)
        variance = columns.variances(mean)
        defined = variance > 1e-12
        defined = defined & defined.T
        np.fill_diagonal(defined, False)
        variance[~defined] = np.inf
        spread = np.sqrt(variance, out=variance)
        r /= spread
        r /= spread.T
        overlap *= defined
        return Correlations(r.clip(-1, 1, out=r), overlap, together)

    @cached_property
    def n_votes(self) -> np.ndarray:
        return self.census.n_votes[self.lfs]

    @cached_property
    def both_rules(self) -> np.ndarray:
        return np.outer(*[self.census.rules[self.lfs]] * 2)

    @property
    def affinity(self) -> np.ndarray:
        """The correlation of two flawless LFs that cast these kinds of vote: low for rules of different classes."""
        size = np.sqrt(self._shared_directions.diagonal())
        return self._shared_directions / np.outer(size, size)

    @cached_property
    def precision(self) -> np.ndarray:
        """One over the variance of each observed correlation, were the pair unrelated."""
        overlap = self.observed.overlap
        return np.where(overlap >= MIN_OVERLAP, (overlap - 2) / self._shared_directions, 0.0)

    def precision_given(self, r: np.ndarray) -> np.ndarray:
        """The same for pairs correlated by `r`: among many classes, agreement that is not rare varies more."""
        lift = np.where(self.both_rules, 0, np.maximum(r, 0))
        factor = lift / self._shared_directions + 1
        lift += 1
        return np.multiply(self.precision, np.divide(lift, factor, out=factor), out=factor)

    @cached_property
    def _shared_directions(self) -> np.ndarray:
        """The mean squared cosine between a vote of one LF and a vote of the other."""
        shares = self.census.counts[self.lfs, 1:] / self.n_votes[:, None]
        return np.maximum(shares @ self.columns.cosines[1:, 1:] ** 2 @ shares.T, 1e-12)


def _kappa(census: Census, lfs: np.ndarray, alike: np.ndarray) -> np.ndarray:
    """`alike` counts a row on which both LFs vote once, and twice if they agree."""
    counts, n_votes, rules = census.counts[lfs], census.n_votes[lfs], census.rules[lfs]
    differ = n_votes[:, None] + n_votes - alike
    # Two workers may agree on a few rows by luck. Rules that fire on the same few rows cannot.
    differ += _UNSEEN_DISSENT * ~np.outer(rules, rules)
    differ /= np.maximum(census.n_rows - counts / census.n_rows @ counts.T, 1e-12)
    return 1 - differ
