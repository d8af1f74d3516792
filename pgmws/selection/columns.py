"""The columns of the Gram matrix that the default model reads, and its sums over each pair of LFs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from pgmws._kernels.threads import row_blocks
from pgmws.graph import group_pairs, group_sums
from pgmws.selection.census import BROAD_COVERAGE, Census

MIN_OVERLAP = 10  # rows in common, below which a correlation is far from normal
MIN_COLUMNS, MAX_COLUMNS = 256, 2_048  # of the Gram matrix, which then takes 32 MB at most
_MIN_LFS = 16  # compared whatever that costs, within MAX_COLUMNS
_BLOCK_CELLS = 2**16  # of a matrix of columns at a time, so that none is made whole in floats
_DOUBLE_PRECISION_LFS = 256  # matrices over more LFs are held in single precision, as they take megabytes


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

    @property
    def dtype(self) -> type:
        """The type of matrices with an entry for each pair of LFs."""
        return np.float64 if len(self.lfs) <= _DOUBLE_PRECISION_LFS else np.float32

    def stack(self, rows_of: Callable[[Columns, slice], Sequence[np.ndarray]]) -> list[np.ndarray]:
        """Return matrices over the pairs of LFs, from their rows for each band of LFs and its run of columns."""
        matrices: list[np.ndarray] = []
        for lfs, band, run in self._bands:
            parts = rows_of(band, run)
            matrices = matrices or [np.empty((len(self.lfs),) * 2, self.dtype) for _ in parts]
            for matrix, part in zip(matrices, parts, strict=True):
                matrix[lfs] = part
        return matrices

    def by_lf(self, by_column: np.ndarray) -> np.ndarray:
        """Add up the rows of each LF's columns."""
        return by_column if len(self.owner) == len(self.lfs) else self._summer @ by_column

    def by_pair(self, band: Columns, block: np.ndarray) -> np.ndarray:
        """Add up a `block` of these columns by those of a `band`, to the band's LFs by these."""
        return band.by_lf(self.by_lf(block).T)

    def variances(self, shares: np.ndarray) -> np.ndarray:
        """Return the variance of each LF's vector, (n_lfs, n), when it casts its votes with these shares, (d, n)."""
        terms = self._own_cosines @ shares
        np.subtract(1, terms, out=terms)
        terms *= shares
        return self.by_lf(terms)

    @cached_property
    def _bands(self) -> list[tuple[slice, Columns, slice]]:
        """Runs of LFs, their own columns, and where those lie among all."""
        n_lfs, bands = len(self.lfs), []
        for lfs in row_blocks(max(n_lfs, 1), len(self.owner) ** 2 // max(n_lfs, 1), _BLOCK_CELLS):
            run = slice(*self.owner.searchsorted([lfs.start, lfs.stop]))
            band = replace(self, lfs=self.lfs[lfs], owner=self.owner[run] - lfs.start, state=self.state[run])
            bands.append((lfs, self if len(band.lfs) == n_lfs else band, run))
        return bands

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
