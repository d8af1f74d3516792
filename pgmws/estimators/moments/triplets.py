"""Accuracies in closed form, from the agreement within triplets of independent LFs."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from pgmws._kernels.threads import row_blocks
from pgmws.estimators.moments.balance import balance_from_skew
from pgmws.estimators.moments.base import MomentEstimator
from pgmws.estimators.moments.central import CentralMoments, leading_eigenpairs
from pgmws.estimators.moments.gather import contrasts
from pgmws.estimators.moments.tables import tables_from_shifts, to_params
from pgmws.estimators.settings import check_choice
from pgmws.model.params import Params

Aggregate = Literal["median", "mean"]

_MIN_PAIRS = 500  # partner pairs for each LF; a median of more is no steadier, since they share their noise
_STANDARD_ERRORS = 2.0  # a denominator closer to zero than this is noise
_GUESSED_CORRELATION = 0.5  # with its class, for an LF that is in no triplet
_BLOCK_CELLS = 2**16  # triplets at a time, which then stay in the cache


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
        k, basis = moments.schema.n_classes, contrasts(moments.schema)
        loadings = lf_loadings(moments, self.aggregate)
        if balance is None:
            by_group = moments.lfs_by_group(loadings)
            balance = balance_from_skew(moments, by_group[: moments.group.max() + 1])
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
    loadings = np.zeros((moments.schema.n_lfs, moments.contrast.shape[1]))
    for c in np.flatnonzero(moments.contrast.any(axis=0)).tolist():
        lfs, C = moments.contrast_products(c, centred=centred)
        group = moments.tree.component_of_lf[lfs]
        loadings[lfs, c] = triplet_loadings(C, group, moments.n_rows, aggregate, overwrite=True)
    return loadings


def triplet_loadings(
    C: np.ndarray, group: np.ndarray, n_rows: float, aggregate: Aggregate, *, overwrite: bool = False
) -> np.ndarray:
    """Return u such that ``C[i, j]`` is about ``u[i] u[j]`` across groups, with a positive total."""
    spread = np.sqrt(np.maximum(C.diagonal(), 0))
    scale, R = np.where(spread > 1e-6, spread, np.inf), C if overwrite else C.copy()
    for lfs in row_blocks(len(R), len(R), _BLOCK_CELLS):
        R[lfs] *= (group[lfs, None] != group) / np.outer(scale[lfs], scale)
    j, l = _strongest_pairs(R, max(_MIN_PAIRS, 2 * len(R)))  # noqa: E741
    strength = np.abs(R[j, l])
    is_clear = strength > _STANDARD_ERRORS / np.sqrt(n_rows)

    def correlation_with_class(lfs: slice) -> np.ndarray:
        usable = (group[lfs, None] != group[j]) & (group[lfs, None] != group[l])
        clear = usable & is_clear
        usable = np.where(clear.any(axis=1, keepdims=True), clear, usable)
        estimates = np.sqrt(np.abs(R[lfs].take(j, axis=1) * R[lfs].take(l, axis=1)) / strength)
        return np.minimum(_aggregated(estimates, usable, aggregate), 1)

    size = np.concatenate(list(map(correlation_with_class, row_blocks(len(C), len(j), _BLOCK_CELLS))))
    leading = leading_eigenpairs(R, 1)[1][:, 0]
    leading *= 1 if leading @ spread >= 0 else -1
    contrary = R @ leading < -_STANDARD_ERRORS / np.sqrt(n_rows)  # an LF beats chance until shown otherwise
    return np.where(contrary, -size, size) * spread


def _strongest_pairs(R: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `count` pairs that are most correlated, and any that tie with the last."""
    cells, least = np.empty(0, int), 1e-12
    for lfs in row_blocks(len(R), len(R), _BLOCK_CELLS):
        found = np.flatnonzero(np.triu(np.abs(R[lfs]) >= least, lfs.start))
        if len(cells := np.append(cells, lfs.start * len(R) + found)) > count:
            strength = np.abs(R.take(cells))
            least = np.partition(strength, -count)[-count]
            cells = cells[strength >= least]
    return np.divmod(cells, len(R))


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
    tables = tables_from_shifts(
        moments, contrasts(moments.schema), a[:, :, None] * (y - y @ balance), balance
    )
    coverage = 1 - moments.state_counts[:, :1, None] / moments.n_rows
    votes = (coverage + a[:, :, None] * np.outer(y, y)) / 2
    lone = tree.product(
        np.concatenate([np.broadcast_to(1 - coverage, (len(a), 1, 2)), votes.clip(0)], axis=1)
    )
    tables[: tree.offsets[tree.n_lone]] = lone[: tree.offsets[tree.n_lone]]
    return to_params(moments, tables, balance)
