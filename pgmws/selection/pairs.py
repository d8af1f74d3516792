"""One correlation for each pair of LFs, as observed and as a model implies it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pgmws.data.sources import Source
from pgmws.model.gram import dense, vote_gram
from pgmws.model.params import Params
from pgmws.selection.census import BROAD_COVERAGE, Census

MIN_OVERLAP = 10  # rows in common, below which a correlation is far from normal
MIN_COLUMNS, MAX_COLUMNS = 256, 2_048  # of the Gram matrix, which then takes 32 MB at most
_UNSEEN_DISSENT = 3  # rows; what the rule of three allows after seeing no disagreement
_MIN_LFS = 16  # compared whatever that costs, within MAX_COLUMNS


class Correlations(NamedTuple):
    """Square arrays over the compared LFs."""

    votes: np.ndarray  # the correlation of the votes, over the rows where both LFs are observed
    overlap: np.ndarray  # how many rows those are; zero where the correlation is undefined
    together: np.ndarray  # the rows on which both vote


@dataclass(frozen=True, eq=False)
class Pairs:
    """The Gram matrix of the most active LFs' votes.

    A vote is the unit vector from the centre of the simplex toward the classes it names, silence is
    zero, and the covariance of two LFs is the trace of the covariance of their vectors.

    Attributes
    ----------
    census : Census
    lfs : ndarray
        The LFs compared.
    owner, state : ndarray
        For each column of `gram`, its LF's position in `lfs` and the vote that it indicates.
    gram : ndarray
    selective : ndarray of shape (m,)
        Whether each LF's silence is an observation. The others are observed only where they vote.
    n_rows : float
        The rows on which a selective LF is observed.
    """

    census: Census
    lfs: np.ndarray
    owner: np.ndarray
    state: np.ndarray
    gram: np.ndarray
    selective: np.ndarray
    n_rows: float

    @classmethod
    def observe(cls, source: Source, census: Census) -> Pairs:
        """Count the votes that occur together, in one pass."""
        lfs = _most_active(census)
        wanted = np.zeros_like(census.counts[:, 1:], bool)
        wanted[lfs] = census.counts[lfs, 1:] > 0
        together = (
            source.sum(partial(vote_gram, wanted=wanted))
            if len(lfs) > 1
            else np.diag(census.counts[:, 1:][wanted])
        )
        owner, code = np.nonzero(wanted[lfs])
        return cls(census, lfs, owner, code + 1, dense(together), census.rules, census.n_rows)

    @cached_property
    def observed(self) -> Correlations:
        return self._correlate(self.gram)

    def implied(self, params: Params) -> Correlations:
        """Return the correlations of LFs with these tables, independent given the label."""
        given_class = params.marginals[self.lfs[self.owner], self.state]
        joint = given_class * (self.n_rows * params.class_balance)
        gram = np.where(self._same_lf, 0, joint @ given_class.T)
        np.fill_diagonal(gram, joint.sum(axis=1))
        return self._correlate(gram)

    def _correlate(self, gram: np.ndarray) -> Correlations:
        """Reduce a Gram matrix of these columns to one correlation for each pair."""
        always, owner, products = self.selective[self.lfs], self.owner, self._products
        with_vote = self._by_lf(gram).T
        seen = np.where(always, gram.diagonal()[:, None], with_vote)  # this vote, while that LF is observed
        together = self._by_lf(with_vote)
        overlap = np.where(
            always[:, None], np.where(always, self.n_rows, together.diagonal()), self._by_lf(seen)
        )
        rows = np.maximum(overlap, 1e-300)
        mean = seen / rows[owner]
        variance = self._by_lf(mean * (products.diagonal()[:, None] - self._own_products @ mean))
        mean = mean[:, owner]
        covariance = self._by_pair(gram * products) / rows - self._by_pair(mean * mean.T * products)
        scale = variance * variance.T
        defined = (np.minimum(variance, variance.T) > 1e-12) & ~np.eye(len(always), dtype=bool)
        scale = np.sqrt(np.where(defined, scale, np.inf))
        return Correlations(np.clip(covariance / scale, -1, 1), overlap * defined, together)

    @cached_property
    def n_votes(self) -> np.ndarray:
        return self.census.n_votes[self.lfs]

    @cached_property
    def both_rules(self) -> np.ndarray:
        return np.outer(*[self.census.rules[self.lfs]] * 2)

    @cached_property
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
        return self.precision * (1 + lift) / (1 + lift / self._shared_directions)

    @cached_property
    def kappa(self) -> np.ndarray:
        """Cohen's kappa between whole columns, abstention being one more answer."""
        n_rows, counts, n_votes = self.census.n_rows, self.census.counts[self.lfs], self.n_votes
        agree = self._by_pair(self.gram * (self.state[:, None] == self.state))
        differ = n_votes[:, None] + n_votes - self.observed.together - agree
        # Two workers may agree on a few rows by luck. Rules that fire on the same few rows cannot.
        differ += _UNSEEN_DISSENT * ~self.both_rules
        return 1 - differ / np.maximum(n_rows - counts @ counts.T / n_rows, 1e-12)

    @cached_property
    def _cosines(self) -> np.ndarray:
        """Between the directions of any two states."""
        directions = self.census.schema.ballots - 1 / self.census.schema.n_classes
        directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-12)
        return directions @ directions.T

    @cached_property
    def _shared_directions(self) -> np.ndarray:
        """The mean squared cosine between a vote of one LF and a vote of the other."""
        shares = self.census.counts[self.lfs, 1:] / self.n_votes[:, None]
        return np.maximum(shares @ self._cosines[1:, 1:] ** 2 @ shares.T, 1e-12)

    @cached_property
    def _products(self) -> np.ndarray:
        return self._cosines[self.state][:, self.state]

    @cached_property
    def _same_lf(self) -> np.ndarray:
        return self.owner[:, None] == self.owner

    @cached_property
    def _own_products(self) -> sparse.csr_array:
        return sparse.csr_array((self._products[self._same_lf], np.nonzero(self._same_lf)), self.gram.shape)

    @cached_property
    def _summer(self) -> sparse.csr_array:
        columns = np.arange(len(self.owner))
        starts = np.searchsorted(self.owner, np.arange(len(self.lfs) + 1))
        return sparse.csr_array((np.ones(len(columns)), columns, starts), (len(self.lfs), len(columns)))

    def _by_lf(self, by_column: np.ndarray) -> np.ndarray:
        return self._summer @ by_column

    def _by_pair(self, symmetric: np.ndarray) -> np.ndarray:
        return self._by_lf(self._by_lf(symmetric).T)


def _most_active(census: Census) -> np.ndarray:
    """Choose LFs to compare, so that the Gram matrix has about as many cells as a pass has work."""
    counts = census.counts[:, 1:]
    eligible = census.rules | (census.voters & (census.n_votes >= MIN_OVERLAP))
    # The second key keeps the choice among equally active LFs independent of their order.
    order = np.lexsort((-(counts**2).sum(axis=1), -census.n_votes))
    order = order[eligible[order]]
    columns = np.count_nonzero(counts[order], axis=1).cumsum()
    # In a sparse crowd all but the busiest workers seldom meet, and the rest of the matrix would be noise.
    is_crowd = not census.rules.any() and census.n_votes.mean() < BROAD_COVERAGE * census.n_rows
    budget = max(
        0 if is_crowd else 2 * np.sqrt(census.n_votes.sum()), MIN_COLUMNS, columns[:_MIN_LFS].max(initial=0)
    )
    return np.sort(order[columns <= min(budget, MAX_COLUMNS)])
