"""Robust PCA: the graph is the sparse part of the inverse covariance, and the label is the rest."""

from __future__ import annotations

from functools import partial
from typing import Literal

import numpy as np

from pgmws._kernels.states import sum_over_states
from pgmws.structure.base import CalibratedLearner, Threshold, check_positive
from pgmws.structure.contrasts import Contrasts, block_norms, sum_by_lf
from pgmws.structure.decomposition import SparseAndLowRank, objective, solve_admm, solve_cvxpy
from pgmws.structure.residuals import z_values
from pgmws.structure.survey import MIN_LFS, Survey
from pgmws.structure.thresholds import MAX_USEFUL_ROWS

_KEPT_SHARE = 0.25  # of a near copy's dependence, which its edges in S must hold together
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

    If B has taken near copies for the label, the problem is solved again with no penalty on their pairs.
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
        contrasts, copies = Contrasts.of(survey), survey.near_copies
        scores = self._decompose(survey, contrasts, np.zeros_like(copies, bool))
        # Near copies are of low rank themselves, so B may have taken them for the label.
        if ((scores * (copies > 0)).sum(axis=1) < _KEPT_SHARE * copies.max(axis=1)).any():
            return self._decompose(survey, contrasts, copies > 0)
        return scores

    def _decompose(self, survey: Survey, contrasts: Contrasts, is_free: np.ndarray) -> np.ndarray:
        """Solve with no penalty on the pairs that are marked free, store the parts, and return the scores."""
        n, m, d, sizes = survey.n_rows, survey.schema.n_lfs, len(contrasts.lf), np.bincount(contrasts.lf)
        C = contrasts.correlations(survey.pairs)
        # Above gamma = 1 / (c - 1), a clique of c LFs passes into B. Below about 4 / m, the label passes into S.
        # LFs with several columns pay `_noise_floor` as well, so their gamma is lower, by a fourth root.
        n_sources = max((1 / (1 + is_free.sum(axis=1))).sum(), MIN_LFS)
        gamma = float(self.gamma or max(m**-0.5, 4 / (2 * n_sources - 5)) * (m / d) ** 0.25)
        eta = float(self.penalty or 2 * np.sqrt(np.log(m) / min(n, MAX_USEFUL_ROWS)) / gamma)
        w = (eta * gamma + _noise_floor(sizes, n)) * (1 - np.eye(m)) * ~is_free
        spectrum = np.linalg.eigh(C)
        if self.solver == "admm":
            S, B, axes, n_iter = solve_admm(spectrum, sizes, w, eta, self.tol, self.max_iter)
        else:
            S, B, axes, n_iter = solve_cvxpy(C, sizes, w, eta, self.tol)
        self.covariance_, self.sparse_, self.low_rank_, self.n_iter_ = C, S, B, n_iter
        self.columns_ = tuple(survey.schema.names[j] for j in contrasts.lf)
        self.rank_, self.effective_rank_ = axes.shape[1], float(d / spectrum[0][-1])
        self.penalty_, self.gamma_, self.objective_ = eta, gamma, objective(S, B, C, sizes, w, eta)

        # Shrinking the label's part and the clear edges leaks into other pairs, so refit with them free.
        unclear = block_norms(S / np.sqrt(np.outer(S.diagonal(), S.diagonal())), sizes) <= w
        start = SparseAndLowRank(S, B, axes[:, 1 - survey.schema.n_classes :], n_iter)
        tol = max(_REFIT_ERRORS / np.sqrt(n), self.tol)
        S, B, *_ = solve_admm(spectrum, sizes, w * unclear, eta, tol, self.max_iter, start)
        return _standardised(S, B, C, start.axes, survey, contrasts)

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.solver not in ("admm", "cvxpy"):
            raise ValueError(f"solver must be 'admm' or 'cvxpy', not {self.solver!r}.")
        check_positive(self, ("tol", "max_iter"), optional=("penalty", "gamma"))


def _standardised(
    S: np.ndarray, B: np.ndarray, C: np.ndarray, axes: np.ndarray, survey: Survey, contrasts: Contrasts
) -> np.ndarray:
    """Return each pair's partial correlation, with what the penalty held back, as z / sqrt(n)."""
    n, sizes, precisions, product = survey.n_rows, np.bincount(contrasts.lf), S.diagonal(), C @ (S - B)
    scales, gradient = np.sqrt(np.outer(precisions, precisions)), (product + product.T) / 2 - np.eye(len(C))
    correlations = S / scales - gradient * scales * 2 / (precisions[:, None] + precisions)
    # Residuals that are large under the same class correlate more by chance, and so do rare ones.
    factors = np.linalg.solve(np.linalg.cholesky(axes.T @ C @ axes), axes.T)
    moments = partial(_residual_moments, sizes=sizes)
    total, along, cubes = survey.source.sum(
        lambda chunk: sum_over_states(moments, chunk, contrasts.lf, S - B, factors, values=contrasts.values)
    )
    slopes, skews = along / total[:, None], cubes / n / (total / n) ** 1.5
    noise = np.sqrt(np.maximum(1 + slopes @ slopes.T, 1))
    excess = np.maximum(block_norms(correlations, sizes) / noise - _noise_floor(sizes, n), 0)
    return z_values(n * excess, n, np.outer(skews, skews) / noise**3) / np.sqrt(n)


def _residual_moments(
    X: np.ndarray, weights: np.ndarray, precision: np.ndarray, factors: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return the sums of s, s ``factors @ x`` and s^1.5, s being each LF's part of ``|precision @ x|^2``."""
    squares = sum_by_lf(np.square(precision @ X), sizes)
    return squares @ weights, squares @ (factors @ X * weights).T, (squares * np.sqrt(squares)) @ weights


def _noise_floor(sizes: np.ndarray, n_rows: float) -> np.ndarray:
    """Return how much larger than a single entry each pair's block of pure noise is."""
    return (np.sqrt(np.outer(sizes, sizes)) - 1) / np.sqrt(n_rows)
