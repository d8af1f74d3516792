"""The one set of pair statistics: how often each two votes are cast on the same row, and what follows from it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from pgmws._kernels.gram import Gram, vote_gram
from pgmws._kernels.views import dense
from pgmws.data.chunked import Source
from pgmws.data.votes import Votes
from pgmws.graph import group_sums


@dataclass(frozen=True, eq=False)
class PairCounts:
    """Joint counts of *columns*, a column being the indicator that one LF casts one vote.

    Attributes
    ----------
    n_rows : float
    cast : ndarray of bool, shape (m, n_states - 1)
        The votes of each LF that have a column. The d columns go LF by LF.
    joint : ndarray or csr_array of shape (d, d)
        The rows on which both columns' votes are cast; sparse if it is large and mostly zero.

    Examples
    --------
    >>> from pgmws.data.sources import as_source
    >>> pairs = count_pairs(as_source([[1, 1], [0, 1], [-1, 0]]))
    >>> pairs.overlap.tolist(), pairs.agreement.tolist()
    ([[2.0, 2.0], [2.0, 3.0]], [[2.0, 1.0], [1.0, 3.0]])
    """

    n_rows: float
    cast: np.ndarray
    joint: Any

    @classmethod
    def of(cls, n_rows: float, cast: np.ndarray, joint: Any) -> PairCounts:
        """Return these counts without the columns whose vote never occurs."""
        return cls(n_rows, cast, joint)._restricted(joint.diagonal() > 0)

    @cached_property
    def lf(self) -> np.ndarray:
        """Each column's LF, shape (d,)."""
        return np.nonzero(self.cast)[0]

    @cached_property
    def vote(self) -> np.ndarray:
        """Each column's vote, shape (d,)."""
        return np.nonzero(self.cast)[1]

    @cached_property
    def state_counts(self) -> np.ndarray:
        """How often each LF abstains (state 0) and casts each vote, shape (m, n_states)."""
        votes = np.zeros(self.cast.shape)
        votes[self.cast] = self.joint.diagonal()
        return np.column_stack([np.maximum(self.n_rows - votes.sum(axis=1), 0), votes])

    @cached_property
    def n_votes(self) -> np.ndarray:
        """The rows on which each LF votes, shape (m,)."""
        return self.state_counts[:, 1:].sum(axis=1)

    @cached_property
    def overlap(self) -> np.ndarray:
        """The rows on which two LFs both vote, shape (m, m)."""
        return self.by_pair(self.joint)

    @cached_property
    def agreement(self) -> np.ndarray:
        """The rows on which two LFs cast the same vote, shape (m, m)."""
        return self.total(np.eye(self.cast.shape[1]))

    @cached_property
    def silence(self) -> np.ndarray:
        """The rows on which two LFs both abstain, shape (m, m)."""
        return np.maximum(self.n_rows - self.n_votes - self.n_votes[:, None] + self.overlap, 0)

    @cached_property
    def kappa(self) -> np.ndarray:
        """How far two LFs are copies: Cohen's kappa, abstention being one more answer, shape (m, m).

        It is 1 for LFs that do the same on every row, and 0 for a pair with an LF that never varies.
        """
        differ = self.n_rows - self.agreement - self.silence
        by_chance = self.n_rows - self.state_counts @ self.state_counts.T / max(self.n_rows, 1e-300)
        is_defined = by_chance > 1e-12 * self.n_rows
        return np.where(is_defined, 1 - differ / np.where(is_defined, by_chance, 1), 0)

    def total(self, values: np.ndarray) -> np.ndarray:
        """Return the sum of ``values[vote of i, vote of j]`` over the rows where both vote, shape (m, m)."""
        if not sparse.issparse(self.joint):
            return self.by_pair(self.joint * values[:, self.vote][self.vote])
        cells = self.joint.tocoo()
        return self.by_pair(
            sparse.csr_array(
                (cells.data * values[self.vote[cells.row], self.vote[cells.col]], cells.coords), cells.shape
            )
        )

    def by_lf(self, by_column: Any) -> Any:
        """Add up the rows of each LF's columns, from shape (d, ...) to (m, ...)."""
        return self._summer @ by_column

    def by_pair(self, by_columns: Any) -> np.ndarray:
        """Add up each pair of LFs' block, from shape (d, d) to (m, m)."""
        return dense(self.by_lf(self.by_lf(by_columns).T).T)

    def covariance(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the covariance of the columns, (d, d), and the number of rows behind it for each pair, (m, m)."""
        mean = self.joint.diagonal() / self.n_rows
        return dense(self.joint) / self.n_rows - np.outer(mean, mean), np.full(
            (len(self.cast),) * 2, self.n_rows
        )

    def select(self, lfs: np.ndarray) -> PairCounts:
        """Return the counts of the LFs at these positions, given in rising order."""
        kept = self._restricted(np.isin(self.lf, lfs))
        return PairCounts(self.n_rows, kept.cast[lfs], kept.joint)

    def _restricted(self, columns: np.ndarray) -> PairCounts:
        if columns.all():
            return self
        cast = self.cast.copy()
        cast[self.cast] = columns
        return PairCounts(self.n_rows, cast, self.joint[columns][:, columns])

    @cached_property
    def _summer(self) -> sparse.csr_array:
        return group_sums(self.lf, len(self.cast))


def count_pairs(source: Source, wanted: np.ndarray | None = None) -> PairCounts:
    """Count the votes that occur together, in one pass.

    The work grows with the square of the columns. `wanted`, a mask of shape (m, n_states - 1), spares
    those that are known not to occur, or whole LFs, which then seem silent.
    """
    cast = np.ones((source.schema.n_lfs, source.schema.n_states - 1), bool) if wanted is None else wanted
    n_rows, gram = source.sum(partial(_pair_sums, wanted=cast))
    return PairCounts.of(n_rows, cast, gram.matrix())


def _pair_sums(chunk: Votes, wanted: np.ndarray) -> tuple[float, Gram]:
    return chunk.total_weight, vote_gram(chunk, wanted)
