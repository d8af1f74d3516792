"""Votes as numeric columns, whose covariance is a sparse part plus what the label explains."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pgmws.data.votes import Votes
from pgmws.structure.survey import Survey, state_blocks

_NO_VARIANCE = 1e-9  # relative to an LF's largest direction: rounding, and no vote


@dataclass(frozen=True, eq=False)
class Columns:
    """Up to k - 1 uncorrelated columns of unit variance for each LF.

    A vote is a corner of the simplex of classes and an abstention is its centre, so with two classes
    the one column is the standardised signed vote. An LF that names one class has one column for any k.

    Attributes
    ----------
    lf : ndarray of shape (d,)
        Each column's LF, in rising order.
    values : ndarray of shape (d, n_states)
        Each column's value in each state of that LF.
    """

    lf: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, survey: Survey) -> Columns:
        ballots, shares = survey.schema.ballots, survey.state_counts / survey.n_rows
        corners = ballots - ballots.mean(axis=1, keepdims=True)
        blocks = []
        for p in shares:
            seen = np.flatnonzero(p)
            centred = corners[seen] - p[seen] @ corners[seen]
            _, spreads, axes = np.linalg.svd(np.sqrt(p[seen, None]) * centred, full_matrices=False)
            kept = spreads**2 > _NO_VARIANCE * spreads[0] ** 2
            axes *= np.where(axes[:, -1:] < 0, -1, 1)  # a vote for the last class counts up
            blocks.append(np.zeros((kept.sum(), len(p)), np.float32))
            blocks[-1][:, seen] = axes[kept] @ centred.T / spreads[kept, None]
        return cls(np.repeat(np.arange(len(blocks)), [len(block) for block in blocks]), np.vstack(blocks))

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.lf)

    def gram(self, chunk: Votes) -> np.ndarray:
        """Return sum_i x_i x_i^T, shape (d, d)."""
        total = np.zeros((len(self.lf),) * 2)
        for X, weights in self._blocks(chunk):
            total += (X if weights is None else X * weights) @ X.T
        return total

    def residual_moments(
        self, chunk: Votes, precision: np.ndarray, factors: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Return the sums of s, s ``factors @ x`` and s^1.5, s being each LF's part of ``|precision @ x|^2``."""
        sizes, precision, factors = self.sizes, precision.astype(np.float32), factors.astype(np.float32)
        total, along, cubes = np.zeros(len(sizes)), np.zeros((len(sizes), len(factors))), np.zeros(len(sizes))
        for X, weights in self._blocks(chunk):
            squares = _sum_by_lf(np.square(precision @ X), sizes)
            weighted = squares if weights is None else squares * weights
            total += weighted.sum(axis=1)
            along += weighted @ (factors @ X).T
            cubes += np.einsum("ji,ji->j", weighted, np.sqrt(squares))
        return total, along, cubes

    def _blocks(self, chunk: Votes) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        starts = np.arange(len(self.lf))[:, None] * self.values.shape[1]
        for rows, states in state_blocks(chunk, len(self.lf)):
            yield (
                self.values.take(states[self.lf] + starts),
                None if chunk.weights is None else chunk.weights[rows],
            )


def block_norms(matrix: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the Frobenius norm of each pair of LFs' block of a symmetric matrix, shape (m, m)."""
    squares = _sum_by_lf(_sum_by_lf(matrix**2, sizes).T, sizes)
    return np.sqrt((squares + squares.T) / 2)  # an iteration would amplify the asymmetry of rounding


def _sum_by_lf(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return values if len(sizes) == len(values) else np.add.reduceat(values, np.cumsum(sizes) - sizes)
