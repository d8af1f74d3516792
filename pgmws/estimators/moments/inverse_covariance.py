"""The label model as a low-rank completion of the inverse covariance."""

from __future__ import annotations

from typing import Any

import numpy as np

from pgmws._kernels.products import leading_eigenpairs, positive_inverse, weighted_cube
from pgmws.estimators.moments.base import MomentEstimator
from pgmws.estimators.moments.central import CentralMoments
from pgmws.estimators.moments.clique_tables import tables_from_shifts, to_params
from pgmws.estimators.moments.orientation import orient
from pgmws.model.em import warn_unsettled
from pgmws.model.params import Params

# Added to the correlation's diagonal, it acts as more noise within groups, which biases nothing. Without it the
# matrix is singular when an LF never abstains, and one undeclared edge outweighs the label in the inverse.
# Anything from 1 to 10 does as well.
_RIDGE = 3.0
_MAX_STEPS = 5_000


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
        spread = np.sqrt(np.maximum(moments.variance, 0))[:, None]
        scale = 1 / np.where(spread > 1e-6, spread, np.inf)
        # Within groups the completed matrix is free. Drawing it to the identity with the weight of one row
        # keeps an LF from running off to zero noise when the graph lacks an edge.
        weights = np.where(moments.apart, 1, 1 / moments.n_rows)
        rank, lf = moments.schema.n_classes - 1, moments.pairs.lf
        factor = spread * label_factor(moments.covariance * scale * scale.T, weights, lf, rank)
        shifts, balance = orient(moments, factor, balance)
        tables = tables_from_shifts(
            moments, np.eye(moments.schema.n_states - 1), moments.by_lf(shifts), balance
        )
        return to_params(moments, tables, balance)


def estimate_balance(L: Any, n_classes: int | None = None, graph: Any = None) -> np.ndarray:
    """Return the class balance that the second and third moments of the votes imply, without labels.

    Examples
    --------
    >>> from pgmws.synthetic import independent
    >>> estimate_balance(independent(20_000, 8, class_balance=[0.8, 0.2], random_state=0).L).round(1).tolist()
    [0.8, 0.2]
    """
    return InverseCovariance(n_classes, graph=graph).fit(L).class_balance_


def label_factor(correlation: np.ndarray, weights: np.ndarray, lf: np.ndarray, rank: int) -> np.ndarray:
    """Return F, shape (d, rank), such that ``F F'`` is the correlation that the label causes.

    With S the correlation plus a ridge, ``inv(S) + Z Z'`` is zero between groups for some Z, and
    ``F = S Z inv(I + Z' S Z)^(1/2)``. `weights` and `lf` say which entries those are, as in `complete`.
    """
    S = correlation / (1 + _RIDGE)
    S[np.diag_indices_from(S)] += _RIDGE / (1 + _RIDGE)
    target = -positive_inverse(S)
    target[np.diag_indices_from(S)] += 1
    SZ = S @ (Z := complete(target, weights, lf, rank))
    values, vectors = np.linalg.eigh(np.eye(rank) + Z.T @ SZ)
    return np.sqrt(1 + _RIDGE) * SZ @ vectors / np.sqrt(values)


def complete(target: np.ndarray, weights: np.ndarray, lf: np.ndarray, rank: int) -> np.ndarray:
    """Return the Z, shape (d, rank), that minimises the sum of ``W * (target - Z Z')^2``.

    W has one weight for each pair of LFs: ``W[a, b] = weights[lf[a], lf[b]]``.
    """
    from scipy.optimize import minimize

    weighted = weights[:, lf][lf] * target
    values, vectors = leading_eigenpairs(weighted, rank)
    start = np.pad(vectors * np.sqrt(np.maximum(values, 1e-12)), ((0, 0), (rank - len(values), 0)))
    squares, size = np.vdot(weighted, target), max(values[-1] ** 2, 1e-12)

    def misfit(flat: np.ndarray) -> tuple[float, np.ndarray]:
        Z = flat.reshape(start.shape)
        seen, fitted = weighted @ Z, weighted_cube(Z, weights, lf)
        return (squares + np.vdot(Z, fitted - 2 * seen)) / size, 4 * (fitted - seen).ravel() / size

    options = {"ftol": 1e-13, "gtol": 1e-13, "maxiter": _MAX_STEPS}
    result = minimize(misfit, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    if result.nit >= _MAX_STEPS:
        warn_unsettled(
            "The completion did not settle, so the votes barely identify the model. Try LabelModel."
        )
    return result.x.reshape(start.shape)
