"""Robust PCA: the graph is the sparse part of the inverse covariance, and the label is the rest."""

from __future__ import annotations

from functools import partial
from typing import Literal

import numpy as np

from pgmws.structure.base import CalibratedLearner, Threshold, check_positive
from pgmws.structure.columns import Columns, block_norms, sum_by_lf
from pgmws.structure.decomposition import Decomposition
from pgmws.structure.survey import CannotLearnError, Survey

MAX_COLUMNS = 3_000  # a step of the solver multiplies matrices of this order
_MIN_SHRINKAGE = 0.02  # keeps the problem bounded when an LF is a combination of others


class RobustPCA(CalibratedLearner):
    """Split the inverse covariance of the votes into a sparse part and a part of low rank.

    Parameters
    ----------
    n_classes, threshold
        See `StructureLearner`, which also lists the common fitted attributes.
    false_edge_rate : float
        Sets the default threshold as for `ScoreTest`, but only approximately.
    penalty : float, optional
        eta, the weight of both penalties. By default ``2 sqrt(d log(m) / n)``, for d columns.
    gamma : float, optional
        The sparse part's share of it, by default ``1 / sqrt(d)``. With more, the low rank swallows cliques.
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
        The rank of B. The label accounts for k - 1; more means that B has taken a clique from the graph.
    effective_rank_ : float
        tr C / ||C||. The lower it is, the fewer rows the method needs.
    objective_ : float
    n_iter_ : int

    Notes
    -----
    Minimises tr(R C R) / 2 - tr R + eta (gamma sum_{a != b} ||S_ab|| + tr B), with R = S - B and B
    positive semidefinite. An LF has up to k - 1 columns, and S_ab is the block of two LFs.

    Unlike the paper, the diagonal is not penalised, and a pair's score is its partial correlation in S
    with the penalty's shrinkage undone, divided by its own noise. Shrinking C adds to its diagonal
    only, which leaves the graph as it is and lets there be more LFs than rows.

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
        columns, n = Columns.of(survey), survey.n_rows
        sizes, d = columns.sizes, len(columns.lf)
        if d > MAX_COLUMNS:
            raise CannotLearnError(
                f"{len(sizes):,} LFs with {survey.schema.n_classes} classes make {d:,} columns, past the "
                f"{MAX_COLUMNS:,} that RobustPCA takes. Use ScoreTest, or merge classes."
            )
        shrinkage = max(d / (n + d), _MIN_SHRINKAGE)
        covariance = (1 - shrinkage) * survey.source.sum(columns.gram) / n + shrinkage * np.eye(d)
        # The norm of a block of pure noise grows with the root of its entries.
        noise_floor = (np.sqrt(np.outer(sizes, sizes)) - 1) / np.sqrt(n)
        eta = self.penalty or 2 * np.sqrt(d * np.log(len(sizes)) / n)
        sparse_penalties = (eta * (self.gamma or d**-0.5) + noise_floor) * (1 - np.eye(len(sizes)))
        problem = Decomposition(covariance, sizes, sparse_penalties, float(eta))
        split = (
            problem.solve_admm(self.tol, self.max_iter)
            if self.solver == "admm"
            else problem.solve_cvxpy(self.tol)
        )

        self.covariance_, (self.sparse_, self.low_rank_, self.n_iter_) = covariance, split
        self.columns_ = tuple(survey.schema.names[j] for j in columns.lf)
        label_space = split.label_space()
        self.rank_, self.objective_ = label_space.shape[1], problem.objective(split)
        self.effective_rank_ = float(covariance.trace() / np.linalg.eigvalsh(covariance)[-1])

        # The gradient is what the penalties held back: from S, and by eta along the range of B.
        held_back = eta * label_space @ label_space.T - problem.gradient(split)
        precision = split.sparse.diagonal()
        geometric, arithmetic = np.sqrt(np.outer(precision, precision)), (precision[:, None] + precision) / 2
        strength = block_norms(split.sparse / geometric + held_back * geometric / arithmetic, sizes)
        # Residuals that are rare, or large on the same rows, correlate more by chance than 1 / sqrt(n).
        first, second = survey.source.sum(
            partial(columns.residual_sizes, precision=split.sparse - split.low_rank)
        )
        noise = np.sqrt(np.maximum(n * second / np.outer(first, first), 1))
        return np.maximum(strength / noise - noise_floor, 0)

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.solver not in ("admm", "cvxpy"):
            raise ValueError(f"solver must be 'admm' or 'cvxpy', not {self.solver!r}.")
        check_positive(self, ("tol", "max_iter"), optional=("penalty", "gamma"))
