"""An inverse covariance as sparse minus low rank: the convex problem, a fast solver and a reference."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from pgmws.structure.columns import block_norms

_SPARE_DIRECTIONS = 2  # tracked beyond the rank, so that the rank can grow between eigendecompositions
_SINGLE_PRECISION_TOL = 1e-5  # float32 is twice as fast, and its rounding stays below this
_BRISK_PENALTY = 0.1  # a step then trades enough between S and B, whose entries are of order 1
_RANK_TOLERANCE = 1e-3  # of an eigenvalue of B, whose scale is 1; the solvers are accurate to about 1e-4


class Split(NamedTuple):
    """S, and B as its eigenvalues in rising order with their eigenvectors."""

    sparse: np.ndarray
    values: np.ndarray
    vectors: np.ndarray
    n_iter: int

    @property
    def low_rank(self) -> np.ndarray:
        return (self.vectors * self.values) @ self.vectors.T

    @property
    def axes(self) -> np.ndarray:
        """An orthonormal basis of the range of B, the strongest direction last."""
        return self.vectors[:, self.values > _RANK_TOLERANCE]


@dataclass(frozen=True, eq=False)
class Decomposition:
    """Minimise tr(R C R) / 2 - tr R + sum_ab w_ab ||S_ab|| + eta tr((I - F F') B), R = S - B, B >= 0.

    Attributes
    ----------
    covariance : ndarray of shape (d, d)
        C, which is positive definite.
    spectrum : tuple of ndarray
        Its eigenvalues and eigenvectors.
    sizes : ndarray of shape (m,)
        The columns of each LF. S_ab is the block of LFs a and b.
    sparse_penalties : ndarray of shape (m, m)
        w, with a zero diagonal.
    trace_penalty : float
        eta.
    free : ndarray of shape (d, r)
        F, orthonormal directions in which B is not penalised. The published problem has none.
    """

    covariance: np.ndarray
    spectrum: tuple[np.ndarray, np.ndarray]
    sizes: np.ndarray
    sparse_penalties: np.ndarray
    trace_penalty: float
    free: np.ndarray

    def objective(self, split: Split) -> float:
        B = split.low_rank
        R = split.sparse - B
        penalties = np.vdot(self.sparse_penalties, block_norms(split.sparse, self.sizes))
        return float(np.vdot(self.covariance @ R, R) / 2 - R.trace() + penalties + np.vdot(self._prices, B))

    def gradient(self, split: Split) -> np.ndarray:
        """Return the gradient of the loss in S."""
        product = self.covariance @ (split.sparse - split.low_rank)
        return (product + product.T) / 2 - np.eye(len(product))

    def solve_admm(self, tol: float, max_iter: int, start: Split | None = None) -> Split:
        """Solve by ADMM, until a step moves no entry by more than `tol`.

        The loss is diagonal in the eigenbasis of C. The few eigenvectors of B are tracked by one Krylov
        step in each iteration; only a step that is to be the last finds them exactly.
        """
        spread, V = self.spectrum
        # Between the flattest and the usual curvature; less where small penalties would move S and B too slowly.
        rho = float(np.sqrt(spread[0] * np.median(spread)) * min(self.trace_penalty / _BRISK_PENALTY, 1))
        identity, cut = np.eye(len(V)), self.trace_penalty / rho
        S, B = (identity, 0 * identity) if start is None else (start.sparse, start.low_rank)
        damping, rebate = rho / ((spread[:, None] + spread) / 2 + rho), cut * self.free @ self.free.T
        dtype: Any = np.float32 if tol >= _SINGLE_PRECISION_TOL else np.float64
        V, damping, cuts, pull, rebate, S, B = (
            matrix.astype(dtype)
            for matrix in (V, damping, self.sparse_penalties / rho, identity / rho, rebate, S, B)
        )
        U = np.zeros_like(V)
        vectors = V[:, -(int((spread > 1 + self.trace_penalty).sum()) + _SPARE_DIRECTIONS) :]
        n_iter, settled, exact = 0, False, False
        while not (settled and exact) and n_iter < max_iter:
            n_iter, exact = n_iter + 1, settled
            R = V @ (damping * (V.T @ (pull + S - B - U) @ V)) @ V.T
            R = (R + R.T) / 2
            next_S = self._shrink_blocks(R + B + U, cuts)
            values, vectors = _shrink_spectrum(next_S - R - U + rebate, cut, None if exact else vectors)
            next_B = (vectors * values) @ vectors.T
            gap = R - next_S + next_B
            settled = max(np.abs(step).max() for step in (gap, next_S - S, next_B - B)) < tol
            S, B, U = next_S, next_B, U + gap
        if not settled:
            message = f"RobustPCA did not settle in {max_iter} steps. Raise max_iter or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return Split((S + S.T).astype(float) / 2, values.astype(float), vectors.astype(float), n_iter)

    def solve_cvxpy(self, tol: float) -> Split:
        """Solve with cvxpy and SCS: the problem as it is written, to check the fast solver against."""
        import cvxpy as cp

        shape = self.covariance.shape
        S, B = cp.Variable(shape, symmetric=True), cp.Variable(shape, PSD=True)
        loss = cp.sum_squares((S - B) @ np.linalg.cholesky(self.covariance)) / 2 - cp.trace(S - B)
        entries, n_blocks = cp.vec(S, order="C"), self.sparse_penalties.size
        if self.sizes.max() == 1:
            norms: cp.Expression = cp.abs(entries)
        else:
            norms = cp.norm(cp.reshape(self._block_gatherer() @ entries, (n_blocks, -1), "C"), axis=1)
        penalty = self.sparse_penalties.ravel() @ norms + cp.sum(cp.multiply(self._prices, B))
        problem = cp.Problem(cp.Minimize(loss + penalty))
        try:
            problem.solve(
                solver=cp.SCS, eps_abs=tol / 10, eps_rel=tol / 10
            )  # SCS bounds residuals, not entries
        except cp.SolverError as error:
            raise RuntimeError(f"cvxpy failed ({error}). Use solver='admm'.") from error
        if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
            raise RuntimeError(f"cvxpy ended with the status {problem.status!r}. Use solver='admm'.")
        if problem.status == cp.OPTIMAL_INACCURATE:
            message = "cvxpy stopped short of its tolerance. Raise tol, or use solver='admm'."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        values, vectors = np.linalg.eigh(np.asarray(B.value))
        return Split(np.asarray(S.value), np.maximum(values, 0), vectors, problem.solver_stats.num_iters or 0)

    @property
    def _prices(self) -> np.ndarray:
        """The penalty on each entry of B."""
        return self.trace_penalty * (np.eye(len(self.free)) - self.free @ self.free.T)

    def _shrink_blocks(self, matrix: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        """The proximal step of the sparse penalty."""
        if len(self.sizes) == len(matrix):
            return matrix - np.clip(matrix, -cuts, cuts)
        norms = np.maximum(block_norms(matrix, self.sizes), np.finfo(matrix.dtype).eps)
        return matrix * np.maximum(1 - cuts / norms, 0).repeat(self.sizes, axis=0).repeat(self.sizes, axis=1)

    def _block_gatherer(self) -> sparse.csr_array:
        """Return the matrix that lists the entries of S block by block, padded with zeros to one length."""
        m, widest = len(self.sizes), self.sizes.max()
        lf, place = np.nonzero(np.arange(widest) < self.sizes[:, None])
        rows = (((lf[:, None] * m + lf) * widest + place[:, None]) * widest + place).ravel()
        return sparse.csr_array(
            (np.ones(len(rows)), (rows, np.arange(len(rows)))), shape=((m * widest) ** 2, len(rows))
        )


def _shrink_spectrum(
    matrix: np.ndarray, cut: float, near: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The proximal step of the trace penalty, as eigenpairs: sought from the vectors `near`, or exactly."""
    if near is None:
        values, vectors = np.linalg.eigh(matrix)
    else:
        basis = np.linalg.qr(np.hstack([near, matrix @ near]))[0]
        values, rotation = np.linalg.eigh(basis.T @ matrix @ basis)
        vectors = basis @ rotation
    kept = int((values > cut).sum()) + _SPARE_DIRECTIONS
    return np.maximum(values[-kept:] - cut, 0), vectors[:, -kept:]
