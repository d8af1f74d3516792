"""An inverse covariance as sparse minus low rank: the convex problem, a fast solver and a reference."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from pgmws.structure.columns import block_norms

_SPARE_DIRECTIONS = 4  # tracked beyond the rank, so that the rank can grow between eigendecompositions
_SINGLE_PRECISION_TOL = 1e-5  # float32 is twice as fast, and its rounding stays below this
_RANK_TOLERANCE = 1e-3  # of an eigenvalue of B, whose scale is 1; the solvers are accurate to about 1e-4


class Split(NamedTuple):
    sparse: np.ndarray
    low_rank: np.ndarray
    n_iter: int

    def label_space(self) -> np.ndarray:
        """Return an orthonormal basis of the range of the low-rank part, shape (d, rank)."""
        values, vectors = np.linalg.eigh(self.low_rank)
        return vectors[:, values > _RANK_TOLERANCE]


@dataclass(frozen=True, eq=False)
class Decomposition:
    """Minimise tr(R C R) / 2 - tr R + sum_ab w_ab ||S_ab|| + eta tr B, with R = S - B and B >= 0.

    Attributes
    ----------
    covariance : ndarray of shape (d, d)
        C, which is positive definite.
    sizes : ndarray of shape (m,)
        The columns of each LF. S_ab is the block of LFs a and b.
    sparse_penalties : ndarray of shape (m, m)
        w, with a zero diagonal.
    trace_penalty : float
        eta.
    """

    covariance: np.ndarray
    sizes: np.ndarray
    sparse_penalties: np.ndarray
    trace_penalty: float

    def objective(self, split: Split) -> float:
        R = split.sparse - split.low_rank
        penalties = np.vdot(self.sparse_penalties, block_norms(split.sparse, self.sizes))
        loss = np.vdot(self.covariance @ R, R) / 2 - R.trace()
        return float(loss + penalties + self.trace_penalty * split.low_rank.trace())

    def gradient(self, split: Split) -> np.ndarray:
        """Return the gradient of the loss in S."""
        product = self.covariance @ (split.sparse - split.low_rank)
        return (product + product.T) / 2 - np.eye(len(product))

    def solve_admm(self, tol: float, max_iter: int) -> Split:
        """Solve by ADMM, until a step moves no entry by more than `tol`.

        The loss is diagonal in the eigenbasis of C, which is found once. The few eigenvectors of B are
        tracked by one power step in each iteration; only a step that is to be the last finds them exactly.
        """
        dtype = np.float32 if tol >= _SINGLE_PRECISION_TOL else np.float64
        spectrum, V = np.linalg.eigh(self.covariance)
        rho = float(
            np.sqrt(spectrum[0] * np.median(spectrum))
        )  # between the flattest and the usual curvature
        V, cuts = V.astype(dtype), (self.sparse_penalties / rho).astype(dtype)
        damping = (rho / ((spectrum[:, None] + spectrum) / 2 + rho)).astype(dtype)
        pull = np.eye(len(V), dtype=dtype) / rho
        S, B, U = np.eye(len(V), dtype=dtype), np.zeros_like(V), np.zeros_like(V)
        basis = V[:, -(int((spectrum > 1 + self.trace_penalty).sum()) + _SPARE_DIRECTIONS) :]
        settled, n_iter = False, 0
        for n_iter in range(1, max_iter + 1):  # noqa: B007
            R = V @ (damping * (V.T @ (pull + S - B - U) @ V)) @ V.T
            R = (R + R.T) / 2
            next_S = self._shrink_blocks(R + B + U, cuts)
            next_B, basis = _shrink_spectrum(
                next_S - R - U, self.trace_penalty / rho, None if settled else basis
            )
            gap = R - next_S + next_B
            change = max(np.abs(step).max() for step in (gap, next_S - S, next_B - B))
            S, B, U = next_S, next_B, U + gap
            if settled and change < tol:
                break
            settled = change < tol
        else:
            message = f"RobustPCA did not settle in {max_iter} steps. Raise max_iter or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return Split(S.astype(float), B.astype(float), n_iter)

    def solve_cvxpy(self, tol: float) -> Split:
        """Solve with cvxpy and SCS: the problem as it is written, to check the fast solver against."""
        import cvxpy as cp

        shape = self.covariance.shape
        S, B = cp.Variable(shape, symmetric=True), cp.Variable(shape, PSD=True)
        loss = cp.sum_squares((S - B) @ np.linalg.cholesky(self.covariance)) / 2 - cp.trace(S - B)
        if self.sizes.max() == 1:
            norms = cp.abs(cp.vec(S, order="C"))
        else:
            blocks = cp.reshape(
                self._block_gatherer() @ cp.vec(S, order="C"), (len(self.sizes) ** 2, -1), "C"
            )
            norms = cp.norm(blocks, axis=1)
        problem = cp.Problem(
            cp.Minimize(loss + self.sparse_penalties.ravel() @ norms + self.trace_penalty * cp.trace(B))
        )
        try:
            problem.solve(solver=cp.SCS, eps_abs=tol / 10, eps_rel=tol / 10)
        except cp.SolverError as error:
            raise RuntimeError(f"cvxpy failed ({error}). Use solver='admm'.") from error
        if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
            raise RuntimeError(f"cvxpy ended with the status {problem.status!r}. Use solver='admm'.")
        if problem.status == cp.OPTIMAL_INACCURATE:
            message = "cvxpy stopped short of its tolerance. Raise tol, or use solver='admm'."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return Split(np.asarray(S.value), np.asarray(B.value), problem.solver_stats.num_iters or 0)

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
    matrix: np.ndarray, cut: float, basis: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The proximal step of the trace penalty, near `basis` or else exactly; and the basis for the next."""
    if basis is None:
        values, vectors = np.linalg.eigh(matrix)
    else:
        basis = np.linalg.qr(matrix @ basis)[0]
        values, rotation = np.linalg.eigh(basis.T @ matrix @ basis)
        vectors = basis @ rotation
    kept = values > cut
    factor = vectors[:, kept] * np.sqrt(values[kept] - cut)
    return factor @ factor.T, vectors[:, -(kept.sum() + _SPARE_DIRECTIONS) :]
