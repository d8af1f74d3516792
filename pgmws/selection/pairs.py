"""One correlation for each pair of LFs, as observed and as a model implies it."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pgmws._kernels.gram import dense, vote_gram
from pgmws.data.sources import Source
from pgmws.model.params import Params
from pgmws.selection.census import Census
from pgmws.selection.columns import MIN_OVERLAP, Columns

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
    gram : array of shape (d, d)
        The rows on which both columns' votes are cast.
    selective : ndarray of shape (m,)
        Whether each LF's silence is an observation. The others are observed only where they vote.
    """

    census: Census
    columns: Columns
    gram: Any
    selective: np.ndarray

    @classmethod
    def observe(cls, source: Source, census: Census) -> Pairs:
        """Count the votes that occur together, in one pass."""
        columns = Columns.of(census)
        wanted = np.zeros_like(census.counts[:, 1:], bool)
        wanted[columns.lfs[columns.owner], columns.state - 1] = True
        if len(columns.lfs) > 1:
            gram = source.sum(partial(vote_gram, wanted=wanted)).matrix()
        else:
            gram = np.diag(census.counts[:, 1:][wanted])
        return cls(census, columns, gram.tocsc() if sparse.issparse(gram) else gram, census.rules)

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
        rows_of = partial(self._correlate, self._counted, dense(self.gram.diagonal()))
        correlations = Correlations(*self.columns.stack(rows_of))
        np.fill_diagonal(correlations.together, self.n_votes)
        return correlations

    def implied(self, params: Params) -> np.ndarray:
        """Return the correlations of LFs with these tables, independent given the label."""
        given_class = params.marginals[self.lfs[self.columns.owner], self.columns.state]
        joint = given_class * (self.n_rows * params.class_balance)
        rows_of = partial(self._correlate, lambda run: given_class @ joint[run].T, joint.sum(axis=1))
        return self.columns.stack(lambda band, run: rows_of(band, run)[:1])[0]

    def implied_meetings(self, params: Params) -> np.ndarray:
        """Return the rows on which two such LFs both vote."""
        coverage = params.marginals[self.lfs, 1:].sum(axis=1)
        return self.product(coverage * (self.n_rows * params.class_balance), coverage)

    def product(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Return ``left @ right.T`` for one row or one number of each LF, in the type of the other matrices."""
        left, right = (np.c_[factor].astype(self.columns.dtype) for factor in (left, right))
        return left @ right.T

    @property
    def kappa(self) -> np.ndarray:
        """Cohen's kappa between whole columns of votes, abstention being one more answer."""
        census, columns = self.census, self.columns

        def kappa(band: Columns, run: slice) -> list[np.ndarray]:
            # A row on which both LFs vote counts once, and twice if they agree.
            alike = columns.by_pair(band, self._counted(run) * (1 + (columns.state[:, None] == band.state)))
            differ = census.n_votes[band.lfs, None] + self.n_votes - alike
            # Two workers may agree on a few rows by luck. Rules that fire on the same few rows cannot.
            differ += _UNSEEN_DISSENT * ~np.outer(census.rules[band.lfs], census.rules[self.lfs])
            by_chance = census.counts[band.lfs] / self.n_rows @ census.counts[self.lfs].T
            return [1 - differ / np.maximum(self.n_rows - by_chance, 1e-12)]

        return columns.stack(kappa)[0]

    def _counted(self, run: slice) -> np.ndarray:
        return dense(self.gram[:, run])

    def _correlate(
        self, gram: Callable[[slice], np.ndarray], cast: np.ndarray, band: Columns, run: slice
    ) -> Correlations:
        """Return a band's rows. `gram` gives runs of a Gram matrix's columns, and `cast` its diagonal."""
        columns, block = self.columns, gram(run)
        always, band_always = self.selective[self.lfs], self.selective[band.lfs]
        met = columns.by_lf(block).T
        # How often the band's votes are cast while each LF is observed, and the other way round
        ours = np.where(always, cast[run, None], met)
        n_observed = np.where(always, self.n_rows, columns.by_lf(cast))
        overlap = np.maximum(np.where(band_always[:, None], n_observed, band.by_lf(ours)), 1e-300)
        ours /= overlap[band.owner]
        theirs, variance = ours, band.variances(ours)
        their_variance = variance.T
        if band is not columns:
            theirs = np.where(band_always, cast[:, None], band.by_lf(block.T).T) / overlap.T[columns.owner]
            their_variance = columns.variances(theirs).T
        cosines = columns.cosines[:, band.state][columns.state]
        r = columns.by_pair(band, block * cosines) / overlap
        cosines *= theirs.take(band.owner, axis=1)
        cosines *= ours.T[columns.owner]
        r -= columns.by_pair(band, cosines)
        defined = (variance > 1e-12) & (their_variance > 1e-12) & (band.lfs[:, None] != self.lfs)
        r /= np.sqrt(np.where(defined, variance * their_variance, np.inf))
        return Correlations(r.clip(-1, 1, out=r), overlap * defined, band.by_lf(met))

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
        factor = lift / self._shared_directions
        factor += 1
        lift += 1
        return np.multiply(self.precision, np.divide(lift, factor, out=factor), out=factor)

    @cached_property
    def _shared_directions(self) -> np.ndarray:
        """The mean squared cosine between a vote of one LF and a vote of the other."""
        shares = self.census.counts[self.lfs, 1:] / self.n_votes[:, None]
        return np.maximum(self.product(shares @ self.columns.cosines[1:, 1:] ** 2, shares), 1e-12)
