"""Votes as numeric columns, whose covariance is a sparse part plus what the label explains."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from pgmws._kernels.views import dense
from pgmws.model.pairs import PairCounts
from pgmws.structure.survey import CannotLearnError, Survey

MAX_COLUMNS = 3_000  # a step of a solver multiplies matrices of this order
_MIN_SHRINKAGE = 0.02  # keeps the inverse bounded when an LF is a combination of others
_NO_VARIANCE = 1e-9  # relative to an LF's largest direction: rounding, and no vote


class Contrasts(NamedTuple):
    """Up to k - 1 uncorrelated columns of mean zero and unit variance for each LF.

    A vote is a corner of the simplex of classes and an abstention is its centre, so with two classes
    the one column is the standardised signed vote. An LF that names one class has one column for any k.
    """

    lf: np.ndarray  # (d,), each column's LF, in rising order
    values: np.ndarray  # (d, n_states), each column's value in each state of that LF

    @classmethod
    def of(cls, survey: Survey) -> Contrasts:
        ballots = survey.schema.ballots
        corners, blocks = ballots - ballots.mean(axis=1, keepdims=True), []
        for p in survey.state_counts / survey.n_rows:
            centred = corners - p @ corners
            _, spreads, axes = np.linalg.svd(np.sqrt(p[p > 0, None]) * centred[p > 0], full_matrices=False)
            kept = spreads**2 > _NO_VARIANCE * spreads[0] ** 2
            axes *= np.where(axes[:, -1:] < 0, -1, 1)  # a vote for the last class counts up
            blocks.append(axes[kept] @ centred.T / spreads[kept, None])
        if (d := sum(map(len, blocks))) > MAX_COLUMNS:
            raise CannotLearnError(
                f"{len(blocks):,} LFs with {survey.schema.n_classes} classes make {d:,} columns, past the "
                f"{MAX_COLUMNS:,} whose covariance can be inverted in time. Use ScoreTest, or merge classes."
            )
        return cls(np.repeat(np.arange(len(blocks)), [len(block) for block in blocks]), np.vstack(blocks))

    def correlations(self, pairs: PairCounts) -> np.ndarray:
        """Return the correlation matrix of the columns, shape (d, d), shrunk a little towards the identity."""
        silent = self.values[:, :1]
        steps = sparse.csr_array((self.values[:, 1 + pairs.vote] - silent) * (self.lf[:, None] == pairs.lf))
        correlations = dense(steps @ (steps @ pairs.joint).T) / pairs.n_rows - silent * silent.T
        shrinkage = max(len(silent) / (pairs.n_rows + len(silent)), _MIN_SHRINKAGE)
        return (1 - shrinkage) * correlations + shrinkage * np.eye(len(silent))


def block_norms(matrix: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the Frobenius norm of each pair of LFs' block of a symmetric matrix, shape (m, m)."""
    squares = sum_by_lf(sum_by_lf(matrix**2, sizes).T, sizes)
    return np.sqrt((squares + squares.T) / 2)  # an iteration would amplify the asymmetry of rounding


def sum_by_lf(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Add up the rows of each LF's columns, from shape (d, ...) to (m, ...)."""
    return values if len(sizes) == len(values) else np.add.reduceat(values, np.cumsum(sizes) - sizes)
