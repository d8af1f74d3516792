"""The columns of the Gram matrix that the default model reads, and its sums over each pair of LFs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pgmws.data.parallel import row_blocks
from pgmws.graph import group_pairs, group_sums
from pgmws.selection.census import BROAD_COVERAGE, Census

MIN_OVERLAP = 10  # rows in common, below which a correlation is far from normal
MIN_COLUMNS, MAX_COLUMNS = 256, 2_048  # of the Gram matrix, which then takes 32 MB at most
_MIN_LFS = 16  # compared whatever that costs, within MAX_COLUMNS
_BLOCK_CELLS = 2**16  # of a matrix of columns at a time, so that none is made whole

Block = Callable[[slice], np.ndarray]  # gives these columns of a symmetric matrix, as a new array


class Meetings(NamedTuple):
    """What correlations need of a Gram matrix."""

    with_lf: np.ndarray  # the rows with this vote on which that LF votes, shape (d, n_lfs)
    alignment: np.ndarray  # the sum of the cosines between two LFs' votes, shape (n_lfs, n_lfs)


@dataclass(frozen=True, eq=False)
class Columns:
    """One column for each vote that the most active LFs cast.

    A vote is the unit vector from the centre of the simplex toward the classes it names.

    Attributes
    ----------
    lfs : ndarray
        The LFs compared.
    owner, state : ndarray of shape (d,)
        Each column's LF, as a position in `lfs`, and its vote.
    cosines : ndarray of shape (n_states, n_states)
        Between the directions of any two votes.
    """

    lfs: np.ndarray
    owner: np.ndarray
    state: np.ndarray
    cosines: np.ndarray

    @classmethod
    def of(cls, census: Census) -> Columns:
        lfs = most_active(census)
        owner, code = np.nonzero(census.counts[lfs, 1:])
        directions = census.schema.ballots - 1 / census.schema.n_classes
        directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-12)
        return cls(lfs, owner, code + 1, directions @ directions.T)

    def meetings(self, gram: Block) -> Meetings:
        with_lf = np.empty((len(self.owner), len(self.lfs)))

        def noting_sums(columns: slice) -> np.ndarray:
            block = gram(columns)
            with_lf[columns] = self.by_lf(block).T
            return block

        return Meetings(with_lf, self.by_pair(noting_sums, self.cosines))

    def by_lf(self, by_column: np.ndarray) -> np.ndarray:
        """Add up the rows of each LF's columns."""
        return by_column if len(self.owner) == len(self.lfs) else self._summer @ by_column

    def by_pair(self, matrix: Block, factors: np.ndarray) -> np.ndarray:
        """Add up each two LFs' entries of a symmetric matrix, times `factors` for their two states."""
        sums, factors = np.empty((len(self.lfs),) * 2), factors[self.state]
        for lfs, columns, starts in self._blocks:
            block = matrix(columns)
            block *= factors.take(self.state[columns], axis=1)
            halfway = self.by_lf(block).T
            sums[lfs] = halfway if len(halfway) == len(starts) else np.add.reduceat(halfway, starts)
        return sums

    def variances(self, shares: np.ndarray) -> np.ndarray:
        """Return the variance of each LF's vector, (n_lfs, n), when it casts its votes with these shares, (d, n)."""
        terms = self._own_cosines @ shares
        np.subtract(1, terms, out=terms)
        terms *= shares
        return self.by_lf(terms)

    @cached_property
    def _blocks(self) -> list[tuple[slice, slice, np.ndarray]]:
        """Runs of LFs, their columns, and where each LF's start among those."""
        n_lfs, blocks = len(self.lfs), []
        for lfs in row_blocks(n_lfs, len(self.owner) ** 2 // max(n_lfs, 1), _BLOCK_CELLS):
            starts = self._summer.indptr[lfs.start : lfs.stop + 1]
            blocks.append((lfs, slice(starts[0], starts[-1]), starts[:-1] - starts[0]))
        return blocks

    @cached_property
    def _summer(self) -> sparse.csr_array:
        return group_sums(self.owner)

    @cached_property
    def _own_cosines(self) -> sparse.csr_array:
        d, (a, b) = len(self.owner), group_pairs(self.owner)
        row_starts = np.searchsorted(a, np.arange(d + 1))
        return sparse.csr_array((self.cosines[self.state[a], self.state[b]], b, row_starts), (d, d))


def most_active(census: Census) -> np.ndarray:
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
