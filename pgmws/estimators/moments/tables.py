"""From how single LFs respond to the label, to the table of every clique."""

from __future__ import annotations

import numpy as np

from pgmws._kernels.threads import map_in_threads, row_blocks
from pgmws.estimators.moments.central import CentralMoments
from pgmws.model.factors import calibrate
from pgmws.model.params import TINY, Params

_RANK_TOLERANCE = 1e-9  # relative; smaller eigenvalues are rounding error
_BLOCK_CELLS = 2**16  # of the tables at a time, so that a large model's temporaries stay small


def tables_from_shifts(
    moments: CentralMoments, basis: np.ndarray, shifts: np.ndarray, balance: np.ndarray
) -> np.ndarray:
    """Return P(pattern | Y), shape (n_patterns, k), exact for exact moments and not yet kept positive.

    Parameters
    ----------
    moments : CentralMoments
    basis : ndarray of shape (n_states - 1, t)
        The values that t *features* of an LF take for each vote; they are zero when it abstains.
    shifts : ndarray of shape (m, t, k)
        E[feature | Y] - E[feature], for each LF.
    balance : ndarray of shape (k,)

    Notes
    -----
    With e = shifts * sqrt(balance), a pattern f and a feature s of another group have Cov(f, s) = e_f . e_s,
    so e_f is a regression on the other groups' features. The result is then moved, along the regression of f
    on its own LFs' features, until those have exactly the given shifts.
    """
    tree, k = moments.tree, len(balance)
    effects = shifts * np.sqrt(balance)
    shares = moments.state_counts[:, 1:] / moments.n_rows
    variances = shares @ basis**2 - (shares @ basis) ** 2
    weighted = effects / np.maximum(variances, 1 / moments.n_rows)[:, :, None]
    information = moments.lfs_by_group(weighted.mT @ effects)
    total = information.sum(axis=0)
    tables = moments.pattern_covariance((basis @ weighted).reshape(-1, k)[moments.columns])

    def regress(which: np.ndarray) -> None:
        """Turn the covariances of these cliques, which have one size, into their tables."""
        lfs = np.array([tree.cliques[c] for c in which])
        size = lfs.shape[1]
        rows = tree.offsets[which, None] + np.arange(tree.n_states**size)
        outside = total - information[tree.component_of_lf[lfs[:, 0]]]
        share = moments.pattern_shares[rows, None]
        effect = tables[rows] @ _inverse(outside, _RANK_TOLERANCE * np.trace(total))
        states = np.indices((tree.n_states,) * size).reshape(size, -1).T
        features = np.vstack([np.zeros(basis.shape[1]), basis])[states].reshape(len(states), -1)
        centred = features - share.mT @ features
        gap = effects[lfs].reshape(len(which), -1, k) - features.T @ effect
        effect += share * centred @ (_inverse(centred.mT @ (share * centred), _RANK_TOLERANCE) @ gap)
        tables[rows] = share + effect / np.sqrt(np.maximum(balance, TINY))

    for size in np.unique(tree.sizes):
        which = np.flatnonzero(tree.sizes == size)
        blocks = row_blocks(len(which), tree.n_states**size * k, _BLOCK_CELLS)
        list(map_in_threads(regress, [which[block] for block in blocks]))
    return tables


def to_params(moments: CentralMoments, tables: np.ndarray, balance: np.ndarray) -> Params:
    """Return proper parameters from estimates that sampling noise may have pushed below zero.

    No cell goes under half its standard error, since the sample cannot show that it is smaller; a floor
    near zero would let one vote overrule all others.
    """
    schema, tree, share = moments.schema, moments.tree, moments.pattern_shares[:, None]
    error = np.sqrt(share * (1 - np.minimum(share, 1)) / np.maximum(moments.n_rows * balance, 1))
    params = Params.from_weights(schema, tree, balance, np.maximum(tables, np.minimum(error, share) / 2))
    if tree.n_lone == len(tree.cliques):
        return params
    # One imaginary row of independent LFs gives a meaning to the patterns that never occurred.
    backed = Params.from_weights(
        schema, tree, balance, params.tables + tree.product(params.marginals) / moments.n_rows
    )
    return Params(schema, tree, params.class_balance, calibrate(tree, np.log(backed.conditionals()))[0])


def _inverse(matrices: np.ndarray, cutoff: float) -> np.ndarray:
    """Return the pseudo-inverses of symmetric matrices, with one absolute cutoff for all."""
    values, vectors = np.linalg.eigh(matrices)
    return vectors / np.where(values > max(cutoff, TINY), values, np.inf)[:, None, :] @ vectors.mT
