"""The label model as a low-rank completion of the inverse covariance."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from pgmws._kernels.threads import row_blocks
from pgmws.estimators.moments.base import MomentEstimator
from pgmws.estimators.moments.central import CentralMoments, leading_eigenpairs
from pgmws.estimators.moments.orientation import orient
from pgmws.estimators.moments.tables import tables_from_shifts, to_params
from pgmws.model.params import Params

# Added to the correlation's diagonal, it acts as more noise within groups, which biases nothing. Without it the
# matrix is singular when an LF never abstains, and one undeclared edge outweighs the label in the inverse.
# Anything from 1 to 10 does as well.
_RIDGE = 3.0
_MAX_STEPS = 5_000
_BLOCK_CELLS = 2**16  # worked on at a time, so that there is one large matrix


class InverseCovariance(MomentEstimator):
    """Complete the inverse covariance of the votes and the label, where the graph says it is zero.

    Parameters
    ----------
    n_classes, class_balance, graph, random_state
        See `VoteEstimator`. The graph must leave three independent groups of LFs.

    Notes
    -----
    With S the covariance of the vote indicators, ``inv(S) + Z Z'`` is zero between groups for a Z of rank
    k - 1, which is fitted by least squares. Then ``F = S Z inv(I + Z' S Z)^(1/2)`` has ``F F'`` equal to the
    covariance that the label causes. The paper masks every non-edge, but with a hidden label only the
    entries between components are exactly zero. F is known up to a rotation, which third moments settle
    together with the class balance, so any confusion matrices are recovered.

    References
    ----------
    Ratner et al. (2019), Training complex models with multi-task weak supervision.

    Examples
    --------
    >>> from pgmws.synthetic import cliques
    >>> planted = cliques(50_000, 6, sizes=[3], n_classes=3, strength=2.0, random_state=0)
    >>> model = InverseCovariance(graph=planted.graph).fit(planted.L)
    >>> bool(abs(model.accuracies_ - planted.accuracies).max() < 0.02)
    True
    """

    def solve(self, moments: CentralMoments, balance: np.ndarray | None) -> Params:
        schema = moments.schema
        factor = label_factor(moments, schema.n_classes - 1)
        column_shifts, balance = orient(moments, factor, balance)
        shifts = np.zeros((schema.n_lfs * (schema.n_states - 1), schema.n_classes))
        shifts[moments.columns] = column_shifts
        by_lf = shifts.reshape(schema.n_lfs, -1, schema.n_classes)
        return to_params(
            moments, tables_from_shifts(moments, np.eye(schema.n_states - 1), by_lf, balance), balance
        )


def estimate_balance(L: Any, n_classes: int | None = None, graph: Any = None) -> np.ndarray:
    """Return the class balance that the second and third moments of the votes imply, without labels.

    Examples
    --------
    >>> from pgmws.synthetic import independent
    >>> estimate_balance(independent(20_000, 8, class_balance=[0.8, 0.2], random_state=0).L).round(1).tolist()
    [0.8, 0.2]
    """
    return InverseCovariance(n_classes, graph=graph).fit(L).class_balance_


def label_factor(moments: CentralMoments, rank: int) -> np.ndarray:
    """Return F, shape (d, rank), such that ``F F'`` is the covariance that the label causes."""
    d, spread = len(moments.columns), np.sqrt(np.maximum(moments.variance, 0))
    scale = np.where(spread > 1e-6, spread, np.inf)[:, None] * np.sqrt(1 + _RIDGE)
    ridge = _RIDGE / (1 + _RIDGE)
    S = np.empty((d, d))
    for rows, covariance in moments.covariance_rows():
        S[rows] = covariance / scale[rows] / scale.T
    S[np.diag_indices(d)] += ridge
    target, (a, b) = _identity_less_inverse(S), moments.within
    own_target = target[a, b]
    target[a, b] = 0
    values, vectors = leading_eigenpairs(target, rank)
    start = np.pad(vectors * np.sqrt(np.maximum(values, 1e-12)), ((0, 0), (max(rank - d, 0), 0)))
    size = max(values[-1] ** 2, 1e-12)  # makes the tolerances relative
    squares = np.vdot(target, target)
    within, blocks = sparse.csr_array((own_target, (a, b)), (d, d)), row_blocks(len(a), rank, _BLOCK_CELLS)

    def misfit(flat: np.ndarray) -> tuple[float, np.ndarray]:
        """The squared distance from `target` to Z Z' across groups, multiplied out so that Z Z' is never made."""
        Z = flat.reshape(d, rank)
        pull, ZZ = target @ Z, Z.T @ Z
        own = np.concatenate([np.vecdot(Z[a[pairs]], Z[b[pairs]]) for pairs in blocks])
        loss = squares - 2 * np.vdot(Z, pull) + np.vdot(ZZ, ZZ) - own @ own
        # Within groups the completed matrix is free. Drawing it to the identity with the weight of one row
        # keeps an LF from running off to zero noise when the graph lacks an edge.
        gap = own_target - own
        loss += gap @ gap / moments.n_rows
        within.data = own + gap / moments.n_rows
        return float(loss) / size, -4 * (pull - Z @ ZZ + within @ Z).ravel() / size

    options = {"ftol": 1e-13, "gtol": 1e-13, "maxiter": _MAX_STEPS}
    result = minimize(misfit, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    if result.nit >= _MAX_STEPS:
        message = "The completion did not settle, so the votes barely identify the model. Try LabelModel."
        warnings.warn(message, ConvergenceWarning, stacklevel=6)
    Z = result.x.reshape(d, rank)
    SZ = moments.covariances(Z / scale) / scale + ridge * Z
    values, vectors = np.linalg.eigh(np.eye(rank) + Z.T @ SZ)
    return np.sqrt(1 + _RIDGE) * spread[:, None] * (SZ @ vectors / np.sqrt(values))


def _identity_less_inverse(S: np.ndarray) -> np.ndarray:
    """Return ``I - inv(S)`` for a positive definite S, in its place."""
    root = linalg.cholesky(S.T, overwrite_a=True, check_finite=False)
    result = linalg.lapack.dpotri(root, overwrite_c=True)[0].T  # its lower triangle
    for rows in row_blocks(len(S), len(S), _BLOCK_CELLS):
        result[rows] += np.triu(result[:, rows].T, rows.start + 1)
    result *= -1
    result[np.diag_indices(len(S))] += 1
    return result
