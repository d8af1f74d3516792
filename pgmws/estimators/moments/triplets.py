"""Accuracies in closed form, from the agreement within triplets of independent LFs."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from scipy import sparse

from pgmws._kernels.products import leading_eigenpairs
from pgmws.estimators.moments.base import MomentEstimator
from pgmws.estimators.moments.central import CentralMoments
from pgmws.estimators.moments.clique_tables import tables_from_shifts, to_params
from pgmws.estimators.moments.orientation import balance_from_skew
from pgmws.estimators.settings import check_choice
from pgmws.model.params import Params

Aggregate = Literal["median", "mean"]

_MIN_PAIRS = 500  # partner pairs for each LF; a median of more is no steadier, since they share their noise
_STANDARD_ERRORS = 2.0  # a denominator closer to zero than this is noise
_GUESSED_CORRELATION = 0.5  # with its class, for an LF that is in no triplet


class Triplets(MomentEstimator):
    """The triplet method: no iteration, and one pass over the rows.

    Parameters
    ----------
    n_classes, class_balance, graph, random_state
        See `VoteEstimator`. The graph must leave three independent groups of LFs.
    form : {"centred", "published"}
        "published" is the paper's formula on uncentred votes. It is for two classes, takes every LF to beat
        chance, and is biased for LFs that favour a class.
    aggregate : {"median", "mean"}
        Over an LF's triplets. The median resists small denominators and undeclared edges.

    Notes
    -----
    For LFs i, j and l in three groups, C being the covariance of their votes for a class, the loading of i
    is ``sqrt(C_ij C_il / C_jl)``: its covariance with the class's standardised indicator. Centring, which the
    paper does not do, removes the bias for one-class LFs and unequal classes. With more than two classes it
    is assumed that an LF names a class equally often under each of the others; `InverseCovariance` does not.

    References
    ----------
    Fu et al. (2020), Fast and three-rious: speeding up weak supervision with triplet methods.

    Examples
    --------
    >>> from pgmws.synthetic import independent
    >>> L = independent(100_000, 3, accuracy=[0.7, 0.8, 0.9], random_state=0).L
    >>> Triplets().fit(L).accuracies_.round(1).tolist()
    [0.7, 0.8, 0.9]
    """

    def __init__(
        self,
        n_classes: int | None = None,
        class_balance: Any = None,
        graph: Any = None,
        random_state: Any = None,
        *,
        form: Literal["centred", "published"] = "centred",
        aggregate: Aggregate = "median",
    ) -> None:
        super().__init__(n_classes, class_balance, graph, random_state)
        self.form = form
        self.aggregate = aggregate

    def solve(self, moments: CentralMoments, balance: np.ndarray | None) -> Params:
        check_choice("form", self.form, ("centred", "published"))
        check_choice("aggregate", self.aggregate, ("median", "mean"))
        k, basis = moments.schema.n_classes, moments.contrasts
        loadings = lf_loadings(moments, self.aggregate)
        if balance is None:
            balance = balance_from_skew(moments, moments.by_group(loadings))
        if self.form == "published":
            return _published(moments, balance, self.aggregate)
        share = balance[-basis.shape[1] :, None]
        standardised = (np.eye(k)[-basis.shape[1] :] - share) / np.sqrt(
            np.maximum(share * (1 - share), 1e-12)
        )
        return to_params(
            moments, tables_from_shifts(moments, basis, loadings[:, :, None] * standardised, balance), balance
        )


def lf_loadings(moments: CentralMoments, aggregate: Aggregate, *, centred: bool = True) -> np.ndarray:
    """Return each LF's loading on each contrast, shape (m, n_contrasts)."""
    pairs, loadings = moments.pairs, np.zeros((moments.schema.n_lfs, moments.contrasts.shape[1]))
    second = moments.covariance if centred else moments.covariance + np.outer(moments.mean, moments.mean)
    for c, values in enumerate(moments.contrasts[pairs.vote].T):
        if len(used := np.flatnonzero(values)):
            lfs, position = np.unique(pairs.lf[used], return_inverse=True)
            to_lfs = sparse.csr_array((values[used], (position, used)), (len(lfs), len(values)))
            C, group = to_lfs @ (to_lfs @ second).T, moments.tree.component_of_lf[lfs]
            loadings[lfs, c] = triplet_loadings(C, group, moments.n_rows, aggregate)
    return loadings


def triplet_loadings(C: np.ndarray, group: np.ndarray, n_rows: float, aggregate: Aggregate) -> np.ndarray:
    """Return u such that ``C[i, j]`` is about ``u[i] u[j]`` across groups, with a positive total.

    ``|u[i]|`` is the median or mean of ``sqrt|C_ij C_il / C_jl|`` over the most correlated pairs (j, l).
    """
    spread, noise = np.sqrt(np.maximum(C.diagonal(), 0)), _STANDARD_ERRORS / np.sqrt(n_rows)
    scale = np.where(spread > 1e-6, spread, np.inf)
    R = C * (group[:, None] != group) / np.outer(scale, scale)
    strength = np.triu(np.abs(R))
    least = np.sort(strength, axis=None)[-max(_MIN_PAIRS, 2 * len(R)) :][0]
    j, l = np.nonzero(strength >= max(least - 1e-14, 1e-12))  # noqa: E741
    usable = (group[:, None] != group[j]) & (group[:, None] != group[l])
    clear = usable & (strength[j, l] > noise)
    usable = np.where(clear.any(axis=1, keepdims=True), clear, usable)
    size = np.minimum(_aggregated(np.sqrt(np.abs(R[:, j] * R[:, l] / R[j, l])), usable, aggregate), 1)
    leading = leading_eigenpairs(R, 1)[1][:, 0]
    leading *= 1 if leading @ spread >= 0 else -1
    return np.where(R @ leading < -noise, -size, size) * spread  # an LF beats chance until shown otherwise


def _aggregated(estimates: np.ndarray, usable: np.ndarray, aggregate: Aggregate) -> np.ndarray:
    count, result = usable.sum(axis=1), np.full(len(usable), _GUESSED_CORRELATION)
    has = np.flatnonzero(count)
    if aggregate == "mean":
        result[has] = (estimates * usable).sum(axis=1)[has] / count[has]
    else:
        ordered = np.sort(np.where(usable, estimates, np.inf), axis=1)
        result[has] = (ordered[has, (count[has] - 1) // 2] + ordered[has, count[has] // 2]) / 2
    return result


def _published(moments: CentralMoments, balance: np.ndarray, aggregate: Aggregate) -> Params:
    """With signed votes s and a = E[s y], the paper has E[s_i s_j] = a_i a_j and P(s = +-y) = (coverage +- a) / 2."""
    if len(balance) != 2:
        raise ValueError(f"The published form is for two classes, not {len(balance)}. Use form='centred'.")
    tree, y = moments.tree, np.array([-1.0, 1.0])
    a = np.abs(lf_loadings(moments, aggregate, centred=False))
    tables = tables_from_shifts(moments, moments.contrasts, a[:, :, None] * (y - y @ balance), balance)
    coverage = 1 - moments.pairs.state_counts[:, :1, None] / moments.n_rows
    votes = (coverage + a[:, :, None] * np.outer(y, y)) / 2
    lone = tree.product(
        np.concatenate([np.broadcast_to(1 - coverage, (len(a), 1, 2)), votes.clip(0)], axis=1)
    )
    tables[: tree.offsets[tree.n_lone]] = lone[: tree.offsets[tree.n_lone]]
    return to_params(moments, tables, balance)
