"""Robust PCA: the graph is the sparse part of the inverse covariance, and the label is the rest."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from pgmws.structure.base import CalibratedLearner, Threshold, check_positive
from pgmws.structure.columns import Columns, block_norms
from pgmws.structure.decomposition import Decomposition, Split
from pgmws.structure.residuals import z_values
from pgmws.structure.survey import CannotLearnError, Survey
from pgmws.structure.thresholds import MAX_USEFUL_ROWS

MAX_COLUMNS = 3_000  # a step of the solver multiplies matrices of this order
_MIN_SHRINKAGE = 0.02  # keeps the problem bounded when an LF is a combination of others
_REFIT_ERRORS = 0.05  # standard errors of a score; finer steps change no edge


class RobustPCA(CalibratedLearner):
    """Split the inverse covariance of the votes into a sparse part and a part of low rank.

    Parameters
    ----------
    n_classes, threshold
        See `StructureLearner`, which also lists the common fitted attributes.
    false_edge_rate : float
        Sets the default threshold as for `ScoreTest`, but only approximately.
    penalty : float, optional
        eta, the weight of both penalties. By default ``2 sqrt(log(m) / n) / gamma``.
    gamma : float, optional
        The sparse part's share of it. By default ``(m d)^(-1/4)`` for d columns, and more below nine LFs.
        With too much, the low rank swallows cliques.
    solver : {"admm", "cvxpy"}
        "cvxpy" is the slow reference.
    tol : float
        The accuracy of the entries of both parts.
    max_iter : int
        The most steps of ADMM.

    Attributes
    ----------
    covariance_ : ndarray of shape (d, d)
        C, the correlation matrix of the votes, shrunk a little towards the identity.
    sparse_, low_rank_ : ndarray of shape (d, d)
        S and B; their difference estimates the inverse of C.
    columns_ : tuple
        The LF that each of the d columns belongs to. Constant LFs and second copies have none.
    rank_ : int
        The rank of B. The label accounts for k - 1; more means that B has taken part of a clique or,
        with ten classes or more, some noise.
    effective_rank_ : float
        tr C / ||C||. The lower it is, the fewer rows the method needs.
    penalty_, gamma_, objective_ : float
    n_iter_ : int

    Notes
    -----
    Minimises tr(R C R) / 2 - tr R + eta (gamma sum_{a != b} ||S_ab|| + tr B), with R = S - B and B
    positive semidefinite. An LF has up to k - 1 columns, and S_ab is the block of two LFs.

    Unlike the paper, the diagonal is not penalised, and a pair's score is its partial correlation in S
    after a short refit that undoes the penalties' bias, divided by its own noise. Shrinking C adds to
    its diagonal only, which leaves the graph as it is and lets there be more LFs than rows.

    Zeros of S are exact between groups of LFs. Within a chain or a star they are approximate.

    References
    ----------
    Varma et al. (2019), Learning dependency structures for weak supervision models.

    Examples
    --------
    >>> from pgmws import synthetic
    >>> learner = RobustPCA().fit(synthetic.cliques(5_000, 15, sizes=[3], random_state=0).L)
    >>> list(learner.graph_.edges), learner.rank_
    ([(0, 1), (0, 2), (1, 2)], 1)
    """

    def __init__(
        self,
        n_classes: int | None = None,
        *,
        threshold: Threshold = None,
        false_edge_rate: float = 0.01,
        penalty: float | None = None,
        gamma: float | None = None,
        solver: Literal["admm", "cvxpy"] = "admm",
        tol: float = 1e-4,
        max_iter: int = 1_000,
    ) -> None:
        super().__init__(n_classes, threshold=threshold, false_edge_rate=false_edge_rate)
        self.penalty = penalty
        self.gamma = gamma
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter

    def pair_scores(self, survey: Survey) -> np.ndarray:
        columns = Columns.of(survey)
        problem = self._pose(survey, columns)
        split = (
            problem.solve_admm(self.tol, self.max_iter)
            if self.solver == "admm"
            else problem.solve_cvxpy(self.tol)
        )
        self.covariance_, self.sparse_, self.low_rank_ = problem.covariance, split.sparse, split.low_rank
        self.columns_ = tuple(survey.schema.names[j] for j in columns.lf)
        self.rank_, self.effective_rank_ = (
            split.axes.shape[1],
            float(len(columns.lf) / problem.spectrum[0][-1]),
        )
        self.penalty_, self.objective_, self.n_iter_ = (
            problem.trace_penalty,
            problem.objective(split),
            split.n_iter,
        )

        # Shrinking the label's part and the clear edges leaks into other pairs, so refit with them free.
        unclear = block_norms(split.sparse / _scales(split)[0], columns.sizes) <= problem.sparse_penalties
        label_axes = split.axes[:, 1 - survey.schema.n_classes :]
        relaxed = replace(problem, sparse_penalties=problem.sparse_penalties * unclear, free=label_axes)
        tol = max(_REFIT_ERRORS / np.sqrt(survey.n_rows), self.tol)
        return _standardised(relaxed, relaxed.solve_admm(tol, self.max_iter, split), survey, columns)

    def _pose(self, survey: Survey, columns: Columns) -> Decomposition:
        n, m, d = survey.n_rows, survey.schema.n_lfs, len(columns.lf)
        if d > MAX_COLUMNS:
            raise CannotLearnError(
                f"{m:,} LFs with {survey.schema.n_classes} classes make {d:,} columns, past the "
                f"{MAX_COLUMNS:,} that RobustPCA takes. Use ScoreTest, or merge classes."
            )
        shrinkage = max(d / (n + d), _MIN_SHRINKAGE)
        covariance = (1 - shrinkage) * survey.source.sum(columns.gram) / n + shrinkage * np.eye(d)
        # S keeps a clique of c LFs while gamma < 1 / (c - 1), but it takes the label's part as well
        # unless gamma passes about 4 / m, which is what decides among few LFs.
        # With w columns to an LF, both limits grow as sqrt(w). The noise floor adds to a block's price
        # about w / 3 times its penalty, and the fourth root keeps their sum in step with the limits.
        gamma = self.gamma or max(m**-0.5, 4 / (2 * m - 5)) * (m / d) ** 0.25
        eta = float(self.penalty or 2 * np.sqrt(np.log(m) / min(n, MAX_USEFUL_ROWS)) / gamma)
        sparse_penalties = (eta * gamma + _noise_floor(columns, n)) * (1 - np.eye(m))
        self.gamma_ = float(gamma)
        return Decomposition(
            covariance, np.linalg.eigh(covariance), columns.sizes, sparse_penalties, eta, np.empty((d, 0))
        )

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.solver not in ("admm", "cvxpy"):
            raise ValueError(f"solver must be 'admm' or 'cvxpy', not {self.solver!r}.")
        check_positive(self, ("tol", "max_iter"), optional=("penalty", "gamma"))


def _standardised(problem: Decomposition, split: Split, survey: Survey, columns: Columns) -> np.ndarray:
    """Return each pair's partial correlation, with what the penalty held back, as z / sqrt(n)."""
    n, (geometric, arithmetic) = survey.n_rows, _scales(split)
    correlations = split.sparse / geometric - problem.gradient(split) * geometric / arithmetic
    # Residuals that are large under the same class correlate more by chance, and so do rare ones.
    axes = problem.free
    factors = np.linalg.solve(np.linalg.cholesky(axes.T @ problem.covariance @ axes), axes.T)
    moments = partial(columns.residual_moments, precision=split.sparse - split.low_rank, factors=factors)
    total, along, cubes = survey.source.sum(moments)
    slopes, skews = along / total[:, None], cubes / n / (total / n) ** 1.5
    noise = np.sqrt(np.maximum(1 + slopes @ slopes.T, 1))
    excess = np.maximum(block_norms(correlations, columns.sizes) / noise - _noise_floor(columns, n), 0)
    return z_values(n * excess, n, np.outer(skews, skews) / noise**3) / np.sqrt(n)


def _scales(split: Split) -> tuple[np.ndarray, np.ndarray]:
    """Return the geometric and the arithmetic mean of every two diagonal entries of S."""
    precisions = split.sparse.diagonal()
    return np.sqrt(np.outer(precisions, precisions)), (precisions[:, None] + precisions) / 2


def _noise_floor(columns: Columns, n_rows: float) -> np.ndarray:
    """Return how much larger than a single entry each pair's block of pure noise is."""
    return (np.sqrt(np.outer(columns.sizes, columns.sizes)) - 1) / np.sqrt(n_rows)
